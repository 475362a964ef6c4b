// bincode: the fields in turn, little-endian, without names or padding.
#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/codec.h"

namespace moose {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == sizeof(uint64_t));

constexpr uint32_t kExtendedIndex = 0xffffffff;

class Writer final : public Codec {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  void Record(size_t) override {}
  void Length(size_t& length) override { Numbers(DType::kUint64, &length, 1); }
  void Variant(const Alternatives& alternatives, std::string& name) override {
    const auto& names = alternatives.names;
    uint32_t index = kExtendedIndex;
    if (name != kExtended) index = std::ranges::find(names, name) - names.begin();
    Numbers(DType::kUint32, &index, 1);
  }
  void Present(bool& present) override { Bool(present); }
  void Bool(bool& value) override { out_ += static_cast<char>(value); }
  void String(std::string& text) override {
    size_t length = text.size();
    Length(length);
    out_ += text;
  }
  void Numbers(DType dtype, void* elements, size_t count) override {
    out_.append(static_cast<const char*>(elements), count * ElementSize(dtype));
  }

 private:
  std::string& out_;
};

class Reader final : public Codec {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  void Record(size_t) override {}
  void Length(size_t& length) override {
    uint64_t claimed = 0;
    Numbers(DType::kUint64, &claimed, 1);
    if (Has(claimed)) length = claimed;
  }
  void Variant(const Alternatives& alternatives, std::string& name) override {
    uint32_t index = 0;
    Numbers(DType::kUint32, &index, 1);
    if (!ok()) return;
    if (index < alternatives.names.size()) {
      name = alternatives.names[index];
    } else {
      name = index == kExtendedIndex ? std::string(kExtended) : fmt::format("#{}", index);
    }
  }
  void Present(bool& present) override { Bool(present); }
  void Bool(bool& value) override {
    uint8_t byte = 0;
    Numbers(DType::kUint8, &byte, 1);
    if (byte > 1) Fail("expected a byte of 0 or 1");
    if (ok()) value = byte == 1;
  }
  void String(std::string& text) override {
    size_t length = 0;
    Length(length);
    if (ok()) text = Take(length);
  }
  void Numbers(DType dtype, void* elements, size_t count) override {
    const size_t size = count * ElementSize(dtype);
    if (Has(size)) std::ranges::copy(Take(size), static_cast<char*>(elements));
  }
  void Finish() override {
    if (!rest_.empty()) Fail("more bytes follow the last operation");
  }

 private:
  bool Has(size_t size) {
    if (size > rest_.size()) Fail("the file is cut short");
    return ok();
  }
  std::string_view Take(size_t size) {
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  std::string_view rest_;
};

}  // namespace

std::unique_ptr<Codec> BincodeReader(std::string_view bytes) {
  return std::make_unique<Reader>(bytes);
}

std::unique_ptr<Codec> BincodeWriter(std::string& out) { return std::make_unique<Writer>(out); }

}  // namespace moose
