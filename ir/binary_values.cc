#include "ir/binary_values.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "ir/quoting.h"
#include "ir/text.h"
#include "ir/text_values.h"

namespace moose {
namespace {

using enum DType;

// Moose's lists, in the order of its indices.
// clang-format off
const Alternatives& Types() {
  static const auto& types = *new Alternatives{{
      "Unknown", "HostUnit", "HostShape", "HostSeed", "HostPrfKey", "HostString", "Shape", "Tensor",
      "HostBitTensor", "HostBitArray64", "HostBitArray128", "HostBitArray224", "HostBitArray256",
      "HostRing64Tensor", "HostRing128Tensor", "HostFixed64Tensor", "HostFixed128Tensor",
      "HostFloat32Tensor", "HostFloat64Tensor",
      "HostInt8Tensor", "HostInt16Tensor", "HostInt32Tensor", "HostInt64Tensor",
      "HostUint8Tensor", "HostUint16Tensor", "HostUint32Tensor", "HostUint64Tensor",
      "HostFixed128AesTensor", "HostAesKey", "BooleanTensor",
      "Fixed64Tensor", "Fixed128Tensor", "Float32Tensor", "Float64Tensor", "Uint64Tensor",
      "ReplicatedRing64Tensor", "ReplicatedRing128Tensor", "ReplicatedBitTensor",
      "ReplicatedBitArray64", "ReplicatedBitArray128", "ReplicatedBitArray224",
      "ReplicatedFixed64Tensor", "ReplicatedFixed128Tensor", "ReplicatedUint64Tensor",
      "ReplicatedAesKey", "ReplicatedShape",
      "Mirrored3Ring64Tensor", "Mirrored3Ring128Tensor", "Mirrored3BitTensor",
      "Mirrored3Fixed64Tensor", "Mirrored3Fixed128Tensor", "Mirrored3Float32", "Mirrored3Float64",
      "AdditiveBitTensor", "AdditiveRing64Tensor", "AdditiveRing128Tensor", "AdditiveShape",
      "Fixed128AesTensor", "AesKey", "AesTensor",
      "Bit", "Float32", "Float64", "Ring64", "Ring128", "Fixed"},
      [](std::string_view name) { return name == "Shape" || name == "Tensor"; }};
  return types;
}

constexpr std::pair<std::string_view, Family> kShapeKinds[] = {
    {"Host", Family::kHost}, {"Replicated", Family::kReplicated}, {"Additive", Family::kAdditive},
    {"Mirrored", Family::kMirrored}, {"Unknown", Family::kOpen}};

constexpr std::pair<std::string_view, DType> kTensorDTypes[] = {
    {"Fixed64", kFixed64}, {"Fixed128", kFixed128}, {"Float32", kFloat32}, {"Float64", kFloat64},
    {"Bool", kBit}, {"Uint64", kUint64}, {"Unknown", kUnknown}};

using ConstantForm = std::pair<Literal::Kind, DType>;
constexpr auto kHost = Literal::Kind::kHost;
constexpr auto kScalar = Literal::Kind::kScalar;
constexpr std::pair<std::string_view, ConstantForm> kConstants[] = {
    {"RawShape", {kHost, kShape}}, {"RawSeed", {kHost, kSeed}}, {"RawPrfKey", {kHost, kPrfKey}},
    {"String", {kHost, kString}}, {"HostBitTensor", {kHost, kBit}},
    {"HostRing64Tensor", {kHost, kRing64}}, {"HostRing128Tensor", {kHost, kRing128}},
    {"HostFloat32Tensor", {kHost, kFloat32}}, {"HostFloat64Tensor", {kHost, kFloat64}},
    {"HostInt8Tensor", {kHost, kInt8}}, {"HostInt16Tensor", {kHost, kInt16}},
    {"HostInt32Tensor", {kHost, kInt32}}, {"HostInt64Tensor", {kHost, kInt64}},
    {"HostUint8Tensor", {kHost, kUint8}}, {"HostUint16Tensor", {kHost, kUint16}},
    {"HostUint32Tensor", {kHost, kUint32}}, {"HostUint64Tensor", {kHost, kUint64}},
    {"Bit", {kScalar, kBit}}, {"Float32", {kScalar, kFloat32}}, {"Float64", {kScalar, kFloat64}},
    {"Ring64", {kScalar, kRing64}}, {"Ring128", {kScalar, kRing128}},
    {"Fixed", {Literal::Kind::kFixed, kFloat64}}};
// clang-format on

// A variant whose alternatives stand for the values in `kTable`. False if it is kExtended, which
// is what a writer picks for a value that the table lacks.
template <const auto& kTable, typename T>
bool CodeChoice(Codec& codec, std::string_view what, bool (*has_payload)(std::string_view),
                T& value) {
  static const Alternatives& alternatives = *[&] {
    auto* const made = new Alternatives{{}, has_payload};
    for (const auto& row : kTable) made->names.emplace_back(row.first);
    return made;
  }();
  const auto* const row = std::ranges::find(kTable, value, [](const auto& r) { return r.second; });
  std::string name(row == std::end(kTable) ? kExtended : row->first);
  const int index = CodeVariant(codec, alternatives, what, name);
  if (index >= 0) value = kTable[index].second;
  return index >= 0;
}

// An unsigned field, which here may be at most `most`.
template <typename T>
void CodeBounded(Codec& codec, DType width, T& value,
                 uint64_t most = std::numeric_limits<T>::max()) {
  uint64_t wide = value;  // Little-endian, so a narrower field is its start.
  codec.Numbers(width, &wide, 1);
  if (wide > most) codec.Fail("a number is out of range");
  if (codec.ok()) value = static_cast<T>(wide);
}

void CodeInts(Codec& codec, Dims& list) {
  CodeList(codec, list, [&](int64_t& item) { codec.Numbers(kInt64, &item, 1); });
}

void CodeDims(Codec& codec, Dims& dims) {
  CodeInts(codec, dims);
  codec.Check(CheckDims(dims));
}

void CodeKey(Codec& codec, Key& key) {
  codec.Record(key.size());
  codec.Numbers(kUint8, key.data(), key.size());
}

void CodeOptional(Codec& codec, std::optional<int64_t>& value) {
  bool present = value.has_value();
  codec.Present(present);
  if (present) codec.Numbers(kInt64, value ? &*value : &value.emplace(), 1);
}

void CodeTensorDType(Codec& codec, Type& type) {
  const auto is_fixed = [](std::string_view name) { return name.starts_with("Fixed"); };
  if (!CodeChoice<kTensorDTypes>(codec, "dtype", is_fixed, type.dtype)) codec.Fail("unknown dtype");
  if (!kFixed.Has(type.dtype)) return;
  codec.Record(2);
  CodeBounded(codec, kUint32, type.integral);
  CodeBounded(codec, kUint32, type.fractional);
}

std::string VariantName(const Type& type) {
  if (type.family != Family::kLogical) {
    std::string name = ToString(type);
    if (std::ranges::find(Types().names, name) != Types().names.end()) return name;
  } else if (type.dtype == kShape) {
    return "Shape";
  } else if (std::ranges::count(kTensorDTypes, type.dtype,
                                [](const auto& r) { return r.second; })) {
    return "Tensor";
  }
  return std::string(kExtended);
}

// A writer's tensor already has the type. A reader's is made, with all elements still to read.
void CodeElements(Codec& codec, const TensorType& type, Tensor& tensor) {
  if (!codec.ok()) return;
  if (tensor.type() != type) tensor = Tensor::Allocate(type);
  codec.Numbers(type.dtype, tensor.buffer().data(), type.count());
}

// (version, extents, elements)
void CodeArray(Codec& codec, DType dtype, Tensor& tensor) {
  uint8_t version = 1;
  TensorType type{dtype, tensor.dims()};
  size_t count = type.count();
  codec.Record(3);
  codec.Numbers(kUint8, &version, 1);
  if (version != 1) codec.Fail("unknown version {} of an array", version);
  CodeDims(codec, type.dims);
  codec.Length(count);
  if (codec.ok() && count != type.count()) {
    codec.Fail("{} elements do not fill the shape {}", count, ToString(type.dims));
  }
  CodeElements(codec, type, tensor);
}

// ((order, (word width, first bit), bit count, bytes), extents)
void CodeBits(Codec& codec, Tensor& tensor) {
  constexpr std::string_view kLowestFirst = "bitvec::order::Lsb0";
  const std::span<const uint8_t> given = tensor.elements<const uint8_t>();
  std::string order(kLowestFirst);
  uint8_t width_and_head[] = {8, 0};
  uint64_t count = given.size();
  std::vector<uint8_t> bytes((count + 7) / 8);
  for (size_t i = 0; i < count; ++i) bytes[i / 8] |= given[i] << i % 8;
  Dims dims = tensor.dims();

  codec.Record(2);
  codec.Record(4);
  codec.String(order);
  codec.Record(2);
  codec.Numbers(kUint8, width_and_head, 2);
  codec.Numbers(kUint64, &count, 1);
  CodeList(codec, bytes, [&](uint8_t& byte) { codec.Numbers(kUint8, &byte, 1); });
  CodeDims(codec, dims);

  const auto [width, head] = width_and_head;
  if (order != kLowestFirst || width != 8 || head >= 8) codec.Fail("unknown layout of bits");
  if (codec.ok() &&
      (count != ElementCount(dims) || (count > 0 && head + count > 8 * bytes.size()))) {
    codec.Fail("the bits do not fill the shape {}", ToString(dims));
  }
  if (!codec.ok()) return;
  tensor = Tensor::Allocate({kBit, dims});
  for (size_t i = head; uint8_t& bit : tensor.elements<uint8_t>()) {
    bit = bytes[i / 8] >> i % 8 & 1;
    ++i;
  }
}

// A reader's `tensor` starts as the unit, which has no extents and no bytes.
void CodeHostValue(Codec& codec, DType dtype, Tensor& tensor) {
  if (dtype == kShape) {
    Dims extents = tensor.AsShape();
    CodeDims(codec, extents);
    tensor = Tensor::OfShape(extents);
  } else if (dtype == kString) {
    std::string text(tensor.AsString());
    CodeText(codec, text);
    tensor = Tensor::OfString(text);
  } else if (dtype == kSeed || dtype == kPrfKey) {
    Key key{};
    std::ranges::copy(tensor.elements<uint8_t>(), key.begin());
    CodeKey(codec, key);
    tensor = Tensor::Of({dtype}, key);
  } else {
    std::string role = "TODO";  // The dummy role that Moose writes in a constant, and ignores.
    codec.Record(2);
    dtype == kBit ? CodeBits(codec, tensor) : CodeArray(codec, dtype, tensor);
    codec.Record(1);
    codec.String(role);
  }
}

// What Moose has no form for is stored as its text.
void CodeLiteralAsText(Codec& codec, Literal& literal) {
  std::string text;
  AppendAttribute(text, literal, AttributeKind::kLiteral);
  CodeText(codec, text);
  Scanner in(text, "literal");
  literal = std::get<Literal>(ReadAttribute(in, AttributeKind::kLiteral));
  if (!in.AtEnd()) in.FailExpecting("the end");
  codec.Check(in.status());
}

void CodeLiteral(Codec& codec, Literal& literal) {
  ConstantForm form{literal.kind, literal.value.dtype()};
  if (!CodeChoice<kConstants>(codec, "constant", [](std::string_view) { return true; }, form)) {
    return CodeLiteralAsText(codec, literal);
  }
  const DType dtype = form.second;
  literal.kind = form.first;
  if (literal.kind == kHost) return CodeHostValue(codec, dtype, literal.value);
  if (literal.kind == Literal::Kind::kFixed) codec.Record(2);
  CodeElements(codec, {dtype}, literal.value);
  if (literal.kind == Literal::Kind::kFixed) {
    CodeBounded(codec, kUint64, literal.fractional, kMostFractionalBits);
  }
  if (codec.ok() && dtype == kBit && literal.value.elements<uint8_t>()[0] > 1) {
    literal.value.elements<uint8_t>()[0] = 1;
  }
}

template <typename T>
T& Holding(Attribute& value) {
  return std::holds_alternative<T>(value) ? std::get<T>(value) : value.emplace<T>();
}

}  // namespace

void CodeText(Codec& codec, std::string& text) {
  codec.String(text);
  if (!IsUtf8(text)) codec.Fail("a string is not UTF-8");
}

int CodeVariant(Codec& codec, const Alternatives& alternatives, std::string_view what,
                std::string& name) {
  codec.Variant(alternatives, name);
  if (!codec.ok() || name == kExtended) return -1;
  const auto found = std::ranges::find(alternatives.names, name);
  if (found != alternatives.names.end())
    return static_cast<int>(found - alternatives.names.begin());
  codec.Fail("unknown {} {}", what, IsUtf8(name) ? Excerpt(name) : "that is not text");
  return -1;
}

void CodeType(Codec& codec, Type& type) {
  std::string name = VariantName(type);
  if (CodeVariant(codec, Types(), "type", name) < 0) {
    std::string text = ToString(type);
    CodeText(codec, text);
    const std::optional<Type> parsed = ParseType(text);
    if (!parsed) codec.Fail("unknown type {}", Excerpt(text));
    type = parsed.value_or(Type{});
  } else if (name == "Shape") {
    type.family = Family::kLogical;
    type.dtype = kShape;
    if (!CodeChoice<kShapeKinds>(
            codec, "kind of shape", [](std::string_view) { return false; }, type.shape_family)) {
      codec.Fail("unknown kind of shape");
    }
  } else if (name == "Tensor") {
    type.family = Family::kLogical;
    CodeTensorDType(codec, type);
  } else {
    type = TypeNamed(name).value();
  }
}

void CodeAttribute(Codec& codec, AttributeKind kind, Attribute& value) {
  switch (kind) {
    case AttributeKind::kInt: return codec.Numbers(kInt64, &Holding<int64_t>(value), 1);
    case AttributeKind::kInt32: {
      auto narrow = static_cast<int32_t>(Holding<int64_t>(value));
      if (narrow != std::get<int64_t>(value)) codec.Fail("an attribute does not fit 32 bits");
      codec.Numbers(kInt32, &narrow, 1);
      value = int64_t{narrow};
      return;
    }
    case AttributeKind::kBool: {
      bool flag = Holding<int64_t>(value) != 0;
      codec.Bool(flag);
      value = int64_t{flag};
      return;
    }
    case AttributeKind::kString: return CodeText(codec, Holding<std::string>(value));
    case AttributeKind::kKey: return CodeKey(codec, Holding<Key>(value));
    case AttributeKind::kIntList: return CodeInts(codec, Holding<Dims>(value));
    case AttributeKind::kSlices:
      return CodeList(codec, Holding<Slices>(value), [&](SliceRange& range) {
        codec.Record(3);
        codec.Numbers(kInt64, &range.start, 1);
        CodeOptional(codec, range.end);
        CodeOptional(codec, range.step);
      });
    case AttributeKind::kLiteral: return CodeLiteral(codec, Holding<Literal>(value));
  }
}

}  // namespace moose
