// Workers with files, and the `moose` commands of their owners and their choreographer.
#pragma once

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/programs/cluster.h"

namespace moose {

// Alice's column `x` times the submitter's `y`, in secret, into a file of Carole's.
inline constexpr char kFileProgram[] =
    R"(key = Constant{value = HostString("table.csv")}: () -> HostString () @Host(alice)
query = Constant{value = HostString("{\"select_columns\": [\"x\"]}")}: () -> HostString () @Host(alice)
x = Load: (HostString, HostString) -> Tensor<Float64> (key, query) @Host(alice)
y = Input{arg_name = "y"}: () -> Tensor<Float64> () @Host(bob)
a = Cast: (Tensor<Float64>) -> Tensor<Fixed128(24, 40)> (x) @Host(alice)
b = Cast: (Tensor<Float64>) -> Tensor<Fixed128(24, 40)> (y) @Host(bob)
c = Mul: (Tensor<Fixed128(24, 40)>, Tensor<Fixed128(24, 40)>) -> Tensor<Fixed128(24, 40)> (a, b) @Replicated(alice, bob, carole)
d = Cast: (Tensor<Fixed128(24, 40)>) -> Tensor<Float64> (c) @Host(carole)
to = Constant{value = HostString("result.csv")}: () -> HostString () @Host(carole)
saved = Save: (HostString, Tensor<Float64>) -> HostUnit (to, d) @Host(carole)
)";

class ConsentFixture : public testing::Test {
 protected:
  ConsentFixture() {
    folder_.Write("job.moose", kFileProgram);
    folder_.Write("alice/table.csv", "x,salary\n7654321,1234567\n");
  }

  // Words are split at spaces.
  Finished Moose(const std::string& line) const {
    std::vector<std::string> command = absl::StrSplit("moose " + line, ' ', absl::SkipEmpty());
    command[0] = ProgramPath("moose");
    return RunCommand(command, {.folder = folder_.path()});
  }

  std::string Succeed(const std::string& line) const {
    const Finished done = Moose(line);
    EXPECT_EQ(done.status, 0) << line << ": " << done.err;
    return done.out;
  }

  std::string Fail(const std::string& line) const {
    const Finished done = Moose(line);
    EXPECT_EQ(done.status, 1) << line << ": " << done.out << done.err;
    return done.err;
  }

  std::string Approve(const std::string& role, const std::string& flags = "",
                      const std::string& program = "job.moose") const {
    return Succeed(fmt::format("approve {} --session cluster.session --state {}-state {}", program,
                               role, flags));
  }

  static std::string RunLine(const std::string& flags = "",
                             const std::string& program = "job.moose") {
    return fmt::format(
        "run {} --session cluster.session --certs certs --identity analyst --input y=2 {}", program,
        flags);
  }

  Cluster cluster_;
  const TempFolder& folder_ = cluster_.folder();
};

}  // namespace moose
