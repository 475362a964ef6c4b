// Bad input from a user, file or peer gives a Status. Only our own broken invariants abort.
// A message says where, what and why, and never holds a tensor's contents, a share or a key.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace moose {

using absl::OkStatus;
using absl::Status;
using absl::StatusCode;
using absl::StatusOr;

Status FormatError(StatusCode code, fmt::string_view format, fmt::format_args args);

template <typename... Args>
Status Error(StatusCode code, fmt::format_string<Args...> format, const Args&... args) {
  return FormatError(code, format, fmt::make_format_args(args...));
}

template <typename... Args>
Status InvalidArgument(fmt::format_string<Args...> format, const Args&... args) {
  return FormatError(StatusCode::kInvalidArgument, format, fmt::make_format_args(args...));
}

std::string Message(const Status& status);

// Puts "`where`: " before the message. OK stays OK.
Status At(std::string_view where, const Status& status);

// A detail that only the party which met the error may see, such as the row of a bad value. It
// goes to that party's log, and never to a peer or the choreographer.
Status WithPrivateDetail(Status status, std::string_view detail);
std::string PrivateDetail(const Status& status);

[[noreturn]] void BrokenInvariant(const char* condition, const char* file, int line);

}  // namespace moose

#define MOOSE_CHECK(condition) \
  ((condition) ? void() : ::moose::BrokenInvariant(#condition, __FILE__, __LINE__))

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (::absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define MOOSE_PASTE_(a, b) a##b
#define MOOSE_PASTE(a, b) MOOSE_PASTE_(a, b)
#define MOOSE_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                              \
  if (!result.ok()) return std::move(result).status();     \
  target = *std::move(result)
#define ASSIGN_OR_RETURN(target, expression) \
  MOOSE_ASSIGN_OR_RETURN(MOOSE_PASTE(result_, __LINE__), target, expression)
