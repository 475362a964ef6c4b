// msgpack as Moose uses it: records are arrays, and a variant is a name or a map of one entry.

#include <msgpack.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>

#include "ir/codec.h"
#include "ir/memory.h"

namespace moose {
namespace {

static_assert(std::endian::native == std::endian::little);

class Writer final : public Codec {
 public:
  explicit Writer(std::string& out) : sink_{out} {}

  void Record(size_t fields) override { packer_.pack_array(fields); }
  void Length(size_t& length) override { packer_.pack_array(length); }
  void Variant(const Alternatives& alternatives, std::string& name) override {
    if (alternatives.HasPayload(name)) packer_.pack_map(1);
    String(name);
  }
  void Present(bool& present) override {
    if (!present) packer_.pack_nil();
  }
  void Bool(bool& value) override { value ? packer_.pack_true() : packer_.pack_false(); }
  void String(std::string& text) override {
    packer_.pack_str(text.size()).pack_str_body(text.data(), text.size());
  }
  void Numbers(DType dtype, void* elements, size_t count) override {
    VisitElement(dtype, [&]<typename T>(T) {
      for (size_t i = 0; i < count; ++i) Put(static_cast<const T*>(elements)[i]);
    });
  }

 private:
  struct Sink {
    void write(const char* bytes, size_t size) { out.append(bytes, size); }
    std::string& out;
  };

  template <typename T>
  void Put(T number) {
    if constexpr (std::is_floating_point_v<T>) {
      // The library would write a whole number as an integer, and so lose the sign of -0.0.
      sink_.out += sizeof(T) == 4 ? '\xca' : '\xcb';
      PutBigEndian(number);
    } else if constexpr (sizeof(T) == 16) {
      packer_.pack_bin(sizeof(T));
      PutBigEndian(number);
    } else if constexpr (std::is_signed_v<T>) {
      packer_.pack_int64(number);
    } else {
      packer_.pack_uint64(number);
    }
  }
  template <typename T>
  void PutBigEndian(T number) {
    const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(number);
    sink_.out.append(bytes.rbegin(), bytes.rend());
  }

  Sink sink_;
  msgpack::packer<Sink> packer_{sink_};
};

struct Token {
  enum Kind : uint8_t {
    kNil,
    kBool,
    kUnsigned,
    kSigned,
    kFloat32,
    kFloat64,
    kStr,
    kBin,
    kArray,
    kMap
  };
  Kind kind = kNil;
  uint32_t size = 0;  // Of a str, bin, array or map.
  uint64_t bits = 0;  // The value, or the offset of a str or bin.
};

// Lists the values in order. Unlike msgpack::unpack, it allocates nothing for a claimed length.
class Tokenizer : public msgpack::null_visitor {
 public:
  Tokenizer(std::string_view bytes, std::deque<Token>& tokens) : bytes_(bytes), tokens_(tokens) {}

  bool visit_nil() { return Add({Token::kNil}); }
  bool visit_boolean(bool value) { return Add({Token::kBool, 0, value}); }
  bool visit_positive_integer(uint64_t value) { return Add({Token::kUnsigned, 0, value}); }
  bool visit_negative_integer(int64_t value) {
    return Add({Token::kSigned, 0, std::bit_cast<uint64_t>(value)});
  }
  bool visit_float32(float value) {
    return Add({Token::kFloat32, 0, std::bit_cast<uint32_t>(value)});
  }
  bool visit_float64(double value) {
    return Add({Token::kFloat64, 0, std::bit_cast<uint64_t>(value)});
  }
  bool visit_str(const char* data, uint32_t size) { return AddBytes(Token::kStr, data, size); }
  bool visit_bin(const char* data, uint32_t size) { return AddBytes(Token::kBin, data, size); }
  bool visit_ext(const char*, uint32_t) { return false; }
  bool start_array(uint32_t size) { return ++depth_ <= kMaxDepth && Add({Token::kArray, size}); }
  bool start_map(uint32_t size) { return ++depth_ <= kMaxDepth && Add({Token::kMap, size}); }
  bool end_array() { return --depth_ >= 0; }
  bool end_map() { return --depth_ >= 0; }
  void insufficient_bytes(size_t, size_t) { cut_short_ = true; }

  // Why it stopped.
  std::string Fault() const {
    if (depth_ > kMaxDepth) return fmt::format("it is past the limit of {} levels", kMaxDepth);
    return cut_short_ ? "the file is cut short" : "the encoding is not Moose's";
  }

 private:
  static constexpr int kMaxDepth = 32;  // A computation needs 12.

  bool Add(Token token) {
    Charge(sizeof(Token));
    tokens_.push_back(token);
    return true;
  }
  bool AddBytes(Token::Kind kind, const char* data, uint32_t size) {
    return Add({kind, size, size == 0 ? 0 : static_cast<uint64_t>(data - bytes_.data())});
  }

  std::string_view bytes_;
  std::deque<Token>& tokens_;
  int depth_ = 0;
  bool cut_short_ = false;
};

class Reader final : public Codec {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {
    Tokenizer tokenizer(bytes, tokens_);
    if (!msgpack::parse(bytes.data(), bytes.size(), parsed_, tokenizer)) {
      Fail("{}", tokenizer.Fault());
    }
  }

  void Record(size_t fields) override {
    const Token array = Take(Token::kArray, "a record");
    if (array.size != fields) Fail("expected {} fields, found {}", fields, array.size);
  }
  void Length(size_t& length) override {
    const Token array = Take(Token::kArray, "a list");
    if (ok()) length = array.size;
  }
  void Variant(const Alternatives& alternatives, std::string& name) override {
    const bool is_map = Sees(Token::kMap);
    if (is_map && Take(Token::kMap, "a map").size != 1) Fail("expected a map of one entry");
    String(name);
    if (is_map != alternatives.HasPayload(name)) Fail("a name is unknown or has the wrong form");
  }
  void Present(bool& present) override {
    if (!ok()) return;
    present = !Sees(Token::kNil);
    if (!present) tokens_.pop_front();
  }
  void Bool(bool& value) override {
    const Token token = Take(Token::kBool, "true or false");
    if (ok()) value = token.bits != 0;
  }
  void String(std::string& text) override {
    const Token token = Take(Token::kStr, "a string");
    if (ok()) text = bytes_.substr(token.bits, token.size);
  }
  void Numbers(DType dtype, void* elements, size_t count) override {
    VisitElement(dtype, [&]<typename T>(T) {
      for (size_t i = 0; i < count; ++i) {
        const T number = Get<T>();
        if (!ok()) return;
        static_cast<T*>(elements)[i] = number;
      }
    });
  }
  void Finish() override {
    if (parsed_ < bytes_.size()) Fail("more bytes follow the last operation");
  }

 private:
  bool Sees(Token::Kind kind) const { return !tokens_.empty() && tokens_.front().kind == kind; }

  Token Take(Token::Kind kind, std::string_view what) {
    if (!Sees(kind)) Fail("expected {}", what);
    if (!ok()) return {};
    const Token token = tokens_.front();
    tokens_.pop_front();
    return token;
  }

  int128 Integer() {
    if (Sees(Token::kSigned)) return std::bit_cast<int64_t>(Take(Token::kSigned, "").bits);
    return Take(Token::kUnsigned, "a number").bits;
  }

  template <typename T>
  T Get() {
    if constexpr (std::is_floating_point_v<T>) {
      if (Sees(Token::kFloat64)) return std::bit_cast<double>(Take(Token::kFloat64, "").bits);
      if (!Sees(Token::kFloat32)) return static_cast<T>(Integer());
      return std::bit_cast<float>(static_cast<uint32_t>(Take(Token::kFloat32, "").bits));
    } else if constexpr (sizeof(T) == 16) {
      const Token token = Take(Token::kBin, "a number of 16 bytes");
      if (token.size != sizeof(T)) Fail("expected a number of 16 bytes");
      std::array<char, sizeof(T)> bytes{};
      if (ok()) std::ranges::reverse_copy(bytes_.substr(token.bits, sizeof(T)), bytes.begin());
      return std::bit_cast<T>(bytes);
    } else {
      const int128 number = Integer();
      if (number != static_cast<T>(number)) Fail("a number is out of range");
      return static_cast<T>(number);
    }
  }

  std::string_view bytes_;
  size_t parsed_ = 0;
  std::deque<Token> tokens_;
};

}  // namespace

std::unique_ptr<Codec> MsgpackReader(std::string_view bytes) {
  return std::make_unique<Reader>(bytes);
}

std::unique_ptr<Codec> MsgpackWriter(std::string& out) { return std::make_unique<Writer>(out); }

}  // namespace moose
