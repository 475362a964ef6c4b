// The two encodings of Moose's binary files, behind one interface that runs in both directions.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"
#include "ir/status.h"

namespace moose {

// Every variant has this alternative besides Moose's. It holds what Moose has no form for.
inline constexpr std::string_view kExtended = "Extended";

struct Alternatives {
  std::vector<std::string> names;  // In the order of Moose's indices.
  bool (*has_payload)(std::string_view name) = [](std::string_view) { return true; };

  bool HasPayload(std::string_view name) const { return name == kExtended || has_payload(name); }
};

// A writer takes each argument's value, and a reader sets it. So one function describes a piece
// of the file for both. A codec keeps its first error; after it, a reader changes nothing.
class Codec {
 public:
  virtual ~Codec() = default;

  // Starts a record or a fixed array.
  virtual void Record(size_t fields) = 0;
  // Starts a list. A reader refuses more items than the rest of its input could hold.
  virtual void Length(size_t& length) = 0;
  // Starts a variant. A reader may yield a name that is none of the alternatives.
  virtual void Variant(const Alternatives& alternatives, std::string& name) = 0;
  // Starts an optional value.
  virtual void Present(bool& present) = 0;
  virtual void Bool(bool& value) = 0;
  virtual void String(std::string& text) = 0;
  // `count` elements of the type that VisitElement gives for `dtype`.
  virtual void Numbers(DType dtype, void* elements, size_t count) = 0;
  // A reader refuses input that is left over.
  virtual void Finish() {}

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }
  void Check(const Status& status) { status_.Update(status); }
  template <typename... Args>
  void Fail(fmt::format_string<Args...> format, const Args&... args) {
    if (ok()) status_ = InvalidArgument<Args...>(format, args...);
  }

 private:
  Status status_;
};

// A codec refers to its argument, which must outlive it.
std::unique_ptr<Codec> BincodeReader(std::string_view bytes);
std::unique_ptr<Codec> BincodeWriter(std::string& out);
std::unique_ptr<Codec> MsgpackReader(std::string_view bytes);
std::unique_ptr<Codec> MsgpackWriter(std::string& out);

}  // namespace moose
