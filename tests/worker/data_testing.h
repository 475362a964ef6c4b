// Tensors and errors, as the tests of data files look at them.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "ir/tensor.h"
#include "worker/elements.h"

namespace moose {

// "Float64[1,2] 1 2.5", or the error's message.
inline std::string Shown(const StatusOr<Tensor>& tensor) {
  if (!tensor.ok()) return "error: " + Message(tensor.status());
  std::string text = ToString(tensor->type());
  for (int64_t i = 0; i < tensor->type().count(); ++i) AppendElement(*tensor, i, text += ' ');
  return text;
}

inline auto IsError(const std::string& words) {
  return testing::AllOf(testing::StartsWith("error: "), testing::HasSubstr(words));
}

inline std::string Joined(const StatusOr<std::vector<Buffer>>& parts) {
  if (!parts.ok()) return "error: " + Message(parts.status());
  std::string bytes;
  for (const Buffer& part : *parts) bytes += part.view();
  return bytes;
}

}  // namespace moose
