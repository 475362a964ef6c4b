#include "ir/text_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <optional>
#include <vector>

#include "ir/crypto.h"
#include "ir/quoting.h"
#include "ir/type.h"

namespace moose {
namespace {

constexpr DTypeSet kKeys{DType::kSeed, DType::kPrfKey};
// These are written as a flat list of their 64-bit words.
constexpr DTypeSet kDense{DType::kPacked, DType::kPlanes};

DType WrittenElement(DType dtype) { return kDense.Has(dtype) ? DType::kUint64 : dtype; }

Dims ReadIntList(Scanner& in) {
  Dims list;
  in.Expect("[");
  in.Items(']', [&] { list.push_back(in.Number<int64_t>()); });
  return list;
}

bool ReadBool(Scanner& in) {
  const size_t start = in.Position();
  const std::string_view word = in.Word();
  if (word != "true" && word != "false") in.Fail(start, "expected true or false");
  return word == "true";
}

// Hex digits or a list of bytes, at least `fewest` bytes, padded with zeros.
Key ReadKey(Scanner& in, size_t fewest) {
  const size_t start = in.Position();
  std::string bytes;
  if (in.Take('[')) {
    in.Items(']', [&] { bytes += static_cast<char>(in.Number<uint8_t>()); });
  } else {
    const std::string digits(in.Word());
    if (digits.size() % 2 != 0 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
      in.Fail(start, "expected pairs of hex digits");
    }
    if (in.ok()) bytes = absl::HexStringToBytes(digits);
  }
  Key key{};
  if (bytes.size() < fewest || bytes.size() > key.size()) {
    in.Fail(start, "a key has {} bytes, not {}", key.size(), bytes.size());
  }
  if (in.ok()) std::ranges::copy(bytes, key.begin());
  return key;
}

SliceRange ReadRange(Scanner& in) {
  std::optional<int64_t> start;
  SliceRange range;
  in.Expect("{");
  while (in.ok() && !in.Take('}')) {
    const size_t at = in.Position();
    const std::string_view name = in.Word();
    auto& part = name == "end" ? range.end : name == "step" ? range.step : start;
    if (part || (&part == &start && name != "start")) {
      in.Fail(at, "expected start, end or step, each at most once");
    }
    in.Expect("=");
    part = in.Number<int64_t>();
    in.Take(',');
  }
  range.start = start.value_or(0);
  return range;
}

Slices ReadSlices(Scanner& in) {
  if (!in.Take('[')) return {ReadRange(in)};
  Slices slices;
  in.Items(']', [&] { slices.push_back(ReadRange(in)); });
  return slices;
}

// Reads a number, or lists of equal lengths nested to any rank.
class ElementReader {
 public:
  ElementReader(Scanner& in, DType dtype) : in_(in), dtype_(dtype) { Read(0); }

  Dims dims;
  std::string bytes;

 private:
  void Read(size_t depth) {
    const size_t start = in_.Position();
    const bool is_list = in_.Take('[');
    // The first number, or the end of the first list, settles the rank.
    if (is_list && !has_rank_) dims.push_back(-1);
    if (dims.size() > kMaxRank) {
      return in_.Fail(start, "the literal is past the limit of {} axes", kMaxRank);
    }
    if (is_list != (depth < dims.size())) return in_.Fail(start, "the literal mixes ranks");
    if (!is_list) return ReadNumber();
    int64_t length = 0;
    in_.Items(']', [&] {
      Read(depth + 1);
      ++length;
    });
    has_rank_ = true;
    if (dims[depth] < 0) dims[depth] = length;
    if (dims[depth] != length) {
      in_.Fail(start, "this row has length {}, but the first has length {}", length, dims[depth]);
    }
  }

  void ReadNumber() {
    has_rank_ = true;
    VisitElement(dtype_, [&]<typename T>(T) {
      T number = in_.Number<T>();
      if (dtype_ == DType::kBit) number = number != 0;
      bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
    });
  }

  Scanner& in_;
  DType dtype_;
  bool has_rank_ = false;
};

int ReadBitCount(Scanner& in, int most) {
  const size_t start = in.Position();
  const int bits = in.Number<int32_t>();
  if (bits < 0 || bits > most) in.Fail(start, "expected a number of bits from 0 to {}", most);
  return bits;
}

// elements ["," "shape" "=" list] ["," "bits" "=" int]
Tensor ReadNumbers(Scanner& in, DType dtype) {
  constexpr int kMostPlanes = 1 << 24;
  const size_t start = in.Position();
  const ElementReader elements(in, WrittenElement(dtype));
  TensorType type{dtype, elements.dims};
  while (in.Take(',')) {
    const size_t at = in.Position();
    const std::string_view option = in.Word();
    if (option != "shape" && option != "bits") in.Fail(at, "expected shape or bits");
    in.Expect("=");
    if (option == "shape") type.dims = ReadIntList(in);
    if (option == "bits") type.bits = ReadBitCount(in, kMostPlanes);
  }
  in.Check(start, CheckDims(type.dims));
  if (in.ok() && type.ByteSize() != elements.bytes.size()) {
    in.Fail(start, "the elements do not fill the shape {}", ToString(type.dims));
  }
  if (!in.ok()) return {};
  if (kDense.Has(dtype)) return Tensor::Of(type, elements.bytes);
  return in.ValueOf(start, Tensor::Create(type, Buffer::CopyOf(elements.bytes)));
}

Tensor ReadHostValue(Scanner& in, DType dtype) {
  if (dtype == DType::kUnit) return {};
  if (dtype == DType::kString) return Tensor::OfString(in.String());
  if (kKeys.Has(dtype)) return Tensor::Of({dtype}, ReadKey(in, sizeof(Key)));
  if (dtype != DType::kShape) return ReadNumbers(in, dtype);
  const size_t start = in.Position();
  const Dims extents = ReadIntList(in);
  in.Check(start, CheckDims(extents));
  return Tensor::OfShape(extents);
}

Literal ReadLiteral(Scanner& in) {
  if (in.Sees('"')) return {Tensor::OfString(in.String())};
  const size_t start = in.Position();
  const std::string_view name = in.Word();
  const auto host = TypeNamed(name == "Shape" ? "HostShape" : name);
  const auto scalar = TypeNamed(fmt::format("Host{}Tensor", name));
  Literal literal;
  if (name.empty()) in.FailExpecting("a literal such as HostFloat64Tensor([1, 2])");
  in.Expect("(");
  if (name == "Fixed") {
    literal = {Tensor::Of({DType::kFloat64}, std::array{in.Number<double>()}),
               Literal::Kind::kFixed};
    in.Expect(",");
    literal.fractional = ReadBitCount(in, kMostFractionalBits);
  } else if (scalar && kNumbers.Has(scalar->dtype)) {
    literal = {ReadNumbers(in, scalar->dtype), Literal::Kind::kScalar};
    if (!literal.value.dims().empty()) in.Fail(start, "{} takes a single number", name);
  } else if (host && host->family == Family::kHost && Stored(host->dtype) == host->dtype) {
    literal = {ReadHostValue(in, host->dtype)};
  } else {
    in.Fail(start, "unknown literal {}; a tensor is written like HostFloat64Tensor([1, 2])",
            Excerpt(name));
  }
  in.Expect(")");
  return literal;
}

// The shortest digits that read back exactly, spelled as Moose does: 1e-7, 1e16, NaN.
template <typename T>
void AppendNumber(std::string& out, T number, bool with_point) {
  char buffer[48];
  const std::string_view text(buffer, fmt::format_to(buffer, "{}", number));
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) {
      out += "NaN";
    } else if (const size_t e = text.find('e'); e != std::string_view::npos) {
      out += text.substr(0, text[e + 1] == '-' ? e + 2 : e + 1);
      out += text.substr(text.find_first_not_of('0', e + 2));
    } else {
      out += text;
      if (with_point && std::isfinite(number) && text.find('.') == text.npos) out += ".0";
    }
  } else {
    out += text;
  }
}

template <typename T>
void AppendNested(std::string& out, std::span<const int64_t> dims, const T*& next,
                  bool with_point) {
  if (dims.empty()) return AppendNumber(out, *next++, with_point);
  out += '[';
  for (int64_t i = 0; i < dims[0]; ++i) {
    if (i > 0) out += ", ";
    AppendNested(out, dims.subspan(1), next, with_point);
  }
  out += ']';
}

void AppendNumbers(std::string& out, const Tensor& tensor, bool with_point) {
  VisitElement(WrittenElement(tensor.dtype()), [&]<typename T>(T) {
    const std::span<const T> elements = tensor.elements<const T>();
    const bool flat = elements.empty() || kDense.Has(tensor.dtype());
    const Dims written = flat ? Dims{static_cast<int64_t>(elements.size())} : tensor.dims();
    const T* next = elements.data();
    AppendNested(out, {written.data(), written.size()}, next, with_point);
    if (written != tensor.dims()) {
      out += fmt::format(", shape = [{}]", fmt::join(tensor.dims(), ", "));
    }
  });
  if (tensor.type().bits != 0) out += fmt::format(", bits = {}", tensor.type().bits);
}

void AppendLiteral(std::string& out, const Literal& literal) {
  const Tensor& value = literal.value;
  switch (literal.kind) {
    case Literal::Kind::kHost: out += ToString(Type::Host(value.dtype())); break;
    case Literal::Kind::kScalar: out += Name(value.dtype()); break;
    case Literal::Kind::kFixed: out += "Fixed"; break;
  }
  out += '(';
  if (value.dtype() == DType::kString) {
    out += Quote(value.AsString());
  } else if (kKeys.Has(value.dtype())) {
    out += ToHex(value.buffer().view());
  } else if (value.dtype() != DType::kUnit) {
    AppendNumbers(out, value, /*with_point=*/literal.kind == Literal::Kind::kHost);
  }
  if (literal.kind == Literal::Kind::kFixed) out += fmt::format(", {}", literal.fractional);
  out += ')';
}

void AppendSlices(std::string& out, const Slices& slices) {
  std::vector<std::string> ranges;
  for (const SliceRange& range : slices) {
    ranges.push_back(fmt::format("{{start = {}{}{}}}", range.start,
                                 range.end ? fmt::format(", end = {}", *range.end) : "",
                                 range.step ? fmt::format(", step = {}", *range.step) : ""));
  }
  out += ranges.size() == 1 ? ranges[0] : fmt::format("[{}]", fmt::join(ranges, ", "));
}

}  // namespace

Attribute ReadAttribute(Scanner& in, AttributeKind kind) {
  switch (kind) {
    case AttributeKind::kInt: return in.Number<int64_t>();
    case AttributeKind::kInt32: return int64_t{in.Number<int32_t>()};
    case AttributeKind::kBool: return int64_t{ReadBool(in)};
    case AttributeKind::kString: return in.String();
    case AttributeKind::kKey: return ReadKey(in, /*fewest=*/0);
    case AttributeKind::kIntList: return ReadIntList(in);
    case AttributeKind::kSlices: return ReadSlices(in);
    case AttributeKind::kLiteral: return ReadLiteral(in);
  }
  return {};
}

void AppendAttribute(std::string& out, const Attribute& value, AttributeKind kind) {
  switch (kind) {
    case AttributeKind::kInt:
    case AttributeKind::kInt32: out += std::to_string(std::get<int64_t>(value)); break;
    case AttributeKind::kBool: out += std::get<int64_t>(value) != 0 ? "true" : "false"; break;
    case AttributeKind::kString: out += Quote(std::get<std::string>(value)); break;
    case AttributeKind::kKey:
      out += ToHex({reinterpret_cast<const char*>(std::get<Key>(value).data()), sizeof(Key)});
      break;
    case AttributeKind::kIntList:
      out += fmt::format("[{}]", fmt::join(std::get<Dims>(value), ", "));
      break;
    case AttributeKind::kSlices: AppendSlices(out, std::get<Slices>(value)); break;
    case AttributeKind::kLiteral: AppendLiteral(out, std::get<Literal>(value)); break;
  }
}

}  // namespace moose
