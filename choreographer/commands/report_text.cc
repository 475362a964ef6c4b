#include <algorithm>

#include "choreographer/commands/report.h"
#include "ir/crypto.h"
#include "worker/elements.h"

namespace moose {
namespace {

constexpr int64_t kMostElementsShown = 1000;
constexpr int64_t kShownAtEachEnd = 3;
constexpr size_t kLineWidth = 90;
constexpr size_t kIndent = 2;

// Nested lists, as NumPy prints them.
class ArrayPrinter {
 public:
  explicit ArrayPrinter(const Tensor& tensor) : tensor_(tensor) {}

  std::string Print() && {
    if (tensor_.type().count() == 0) return "[]";
    Append(0, 0);
    return std::move(text_);
  }

 private:
  // Appends the `position`th of the arrays that start at `axis`.
  void Append(size_t axis, int64_t position) {
    if (axis == tensor_.dims().size()) {
      AppendElement(tensor_, position, text_);
      ++shown_;
      return;
    }
    const int64_t extent = tensor_.dims()[axis];
    const bool abbreviate =
        tensor_.type().count() > kMostElementsShown && extent > 2 * kShownAtEachEnd;
    text_ += '[';
    for (int64_t i = 0; i < extent; ++i) {
      if (i > 0) Separate(axis);
      if (shown_ >= kMostElementsShown) {  // Many short axes.
        text_ += "...";
        break;
      }
      if (abbreviate && i == kShownAtEachEnd) {
        text_ += "...";
        i = extent - kShownAtEachEnd - 1;
      } else {
        Append(axis + 1, position * extent + i);
      }
    }
    text_ += ']';
  }

  void Separate(size_t axis) {
    if (axis + 1 == tensor_.dims().size() && text_.size() - line_start_ < kLineWidth) {
      text_ += ", ";
      return;
    }
    text_ += ",\n";
    line_start_ = text_.size();
    text_.append(kIndent + axis + 1, ' ');
  }

  const Tensor& tensor_;
  std::string text_;
  size_t line_start_ = 0;
  int64_t shown_ = 0;
};

// Names and strings are other people's text, which must not drive the terminal.
std::string Printable(const std::string& name) {
  std::string quoted = fmt::format("{:?}", name);
  return !name.empty() && quoted.size() == name.size() + 2 ? name : quoted;
}

void PrintValue(const std::string& label, const Tensor& value, std::ostream& out) {
  std::string type = ToString(Type::Host(value.dtype()));
  std::string text;
  if (value.dtype() == DType::kString) {
    text = fmt::format("{:?}", value.AsString());
  } else if (kNumbers.Has(value.dtype()) || value.dtype() == DType::kShape) {
    text = ArrayPrinter(value).Print();
    if (value.dtype() != DType::kShape) type += ToString(value.dims());
  } else {
    text = ToHex(value.buffer().view());
  }
  out << fmt::format("{}: {}\n{:{}}{}\n", label, type, "", kIndent, text);
}

}  // namespace

void PrintReadably(const RunResult& result, std::span<const std::string> tags, std::ostream& out) {
  if (tags.empty()) {
    for (const auto& [tag, value] : result.outputs) PrintValue(Printable(tag), value, out);
  }
  for (const std::string& tag : tags) {
    const auto output = result.outputs.find(tag);
    if (output != result.outputs.end()) PrintValue(Printable(tag), output->second, out);
  }
  for (const auto& [role, values] : result.saved) {
    for (const auto& [key, value] : values) {
      PrintValue(fmt::format("{} saved {}", Printable(role), Printable(key)), value, out);
    }
  }
  if (result.outputs.empty() && result.saved.empty()) out << "Finished, with no outputs.\n";
}

}  // namespace moose
