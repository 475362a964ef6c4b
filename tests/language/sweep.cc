#include "tests/language/sweep.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <map>

namespace moose::test {
namespace {

std::string shown_on_crash;

void ShowAndCrash(int signal) {
  std::ignore = write(STDERR_FILENO, shown_on_crash.data(), shown_on_crash.size());
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

}  // namespace

std::ranges::iota_view<uint64_t, uint64_t> NextSeeds(uint64_t count) {
  static std::map<std::string, uint64_t> used;
  uint64_t& end = used[testing::UnitTest::GetInstance()->current_test_info()->name()];
  end += count;
  return {end - count, end};
}

void ShowOnCrash(std::string text) {
  shown_on_crash = std::move(text);
  for (const int signal : {SIGABRT, SIGSEGV, SIGFPE})
    std::ignore = std::signal(signal, ShowAndCrash);
}

}  // namespace moose::test
