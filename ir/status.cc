#include "ir/status.h"

#include <absl/strings/cord.h>

#include <cstdio>
#include <cstdlib>

namespace moose {
namespace {

constexpr char kPrivateDetail[] = "moose/private-detail";

}  // namespace

Status FormatError(StatusCode code, fmt::string_view format, fmt::format_args args) {
  return Status(code, fmt::vformat(format, args));
}

std::string Message(const Status& status) { return std::string(status.message()); }

Status At(std::string_view where, const Status& status) {
  if (status.ok()) return status;
  return WithPrivateDetail(Error(status.code(), "{}: {}", where, Message(status)),
                           PrivateDetail(status));
}

Status WithPrivateDetail(Status status, std::string_view detail) {
  if (!detail.empty())
    status.SetPayload(kPrivateDetail, absl::Cord(absl::string_view(detail.data(), detail.size())));
  return status;
}

std::string PrivateDetail(const Status& status) {
  return std::string(status.GetPayload(kPrivateDetail).value_or(absl::Cord()));
}

void BrokenInvariant(const char* condition, const char* file, int line) {
  fmt::print(stderr, "{}:{}: broken invariant: {}\n", file, line, condition);
  std::abort();
}

}  // namespace moose
