#include "ir/infer.h"

#include "ir/infer_rows.h"
#include "ir/shapes.h"

namespace moose {
namespace {

using enum DType;
using Operands = std::span<const TensorType* const>;

constexpr DTypeSet kWords = kBits | kRings;
constexpr int64_t kMaxPlanes = 1 << 16;

Status CheckRange(std::string_view what, int64_t value, int64_t lowest, int64_t highest) {
  if (value >= lowest && value <= highest) return OkStatus();
  return InvalidArgument("{} is {}, but must be from {} to {}", what, value, lowest, highest);
}

Status CheckAmong(std::string_view what, DType dtype, DTypeSet allowed) {
  if (allowed.Has(dtype)) return OkStatus();
  return InvalidArgument("{} is {}, but must be one of {}", what, Name(dtype), allowed.ToString());
}

DTypeSet Allowed(char letter, const OpDef& def) {
  if (letter == 'W') return kBits;  // Lowering has turned a ring into bits.
  // But for what an After waits for, only a loop's index is left open.
  if (letter == '?') return def.op == Op::kAfter ? def.on_host : DTypeSet{kUint64, kRing64};
  return letter == 'T' ? def.on_host : DTypesOfLetter(letter);
}

// Returns the operand that gives the operator its dtype, or null if there is none.
StatusOr<const TensorType*> CheckOperands(const OpDef& def, Operands operands) {
  if (def.variadic() ? operands.empty() : operands.size() != def.arity()) {
    const int wanted = def.variadic() ? 1 : def.arity();
    return InvalidArgument("{} takes {}{} operand{}, not {}", def.name,
                           def.variadic() ? "at least " : "", wanted, wanted == 1 ? "" : "s",
                           operands.size());
  }
  const TensorType* main = nullptr;
  for (size_t i = 0; i < operands.size(); ++i) {
    const TensorType& type = *operands[i];
    const char letter = def.letter(i);
    RETURN_IF_ERROR(CheckAmong("an operand", type.dtype, Allowed(letter, def)));
    if (letter == 'T' && main == nullptr) main = &type;
    const bool same_bits = def.op == Op::kCircuit || letter != 'T' || type.bits == main->bits;
    const bool same_dims = !IsElementwise(def.op) || type.dims == operands[0]->dims;
    if ((letter == 'T' && type.dtype != main->dtype) || !same_bits || !same_dims) {
      return InvalidArgument("operands {} and {} do not match", ToString(*operands[0]),
                             ToString(type));
    }
  }
  return main;
}

StatusOr<TensorType> Converted(const TensorType& x, DType to, DTypeSet allowed, int64_t bits = 0) {
  RETURN_IF_ERROR(CheckAmong("the result", to, allowed));
  return TensorType{to, x.dims, static_cast<int>(bits)};
}

// A word made of the bits [first, first + width) out of `available`.
StatusOr<TensorType> BitField(const Node& node, const TensorType& x, int64_t available, DType to) {
  ASSIGN_OR_RETURN(TensorType result, Converted(x, to, kWords));
  RETURN_IF_ERROR(CheckRange("first", node.Int("first"), 0, available - 1));
  RETURN_IF_ERROR(CheckRange("width", node.Int("width"), 1,
                             std::min<int64_t>(available - node.Int("first"), WordBits(to))));
  return result;
}

StatusOr<TensorType> Drawn(const Node& node, DType dtype) {
  RETURN_IF_ERROR(CheckAmong("the result", dtype, Definition(Op::kDraw).on_host));
  TensorType result{dtype, node.Get<Dims>("shape")};
  RETURN_IF_ERROR(CheckDims(result.dims));
  RETURN_IF_ERROR(CheckRange("stream", node.Int("stream"), 0, int64_t{1} << 62));
  const int64_t most = dtype == kPlanes ? kMaxPlanes : dtype == kPacked ? 128 : WordBits(dtype);
  RETURN_IF_ERROR(CheckRange("width", node.Int("width"), 1, most));
  if (dtype == kPlanes || dtype == kPacked) result.bits = static_cast<int>(node.Int("width"));
  if ((dtype == kSeed || dtype == kPrfKey) && !result.dims.empty()) {
    return InvalidArgument("a key or seed has no axes");
  }
  return result;
}

StatusOr<TensorType> Concatenated(const Node& node, Operands operands) {
  TensorType result = *operands[0];
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(node.Int("axis"), result.dims));
  for (const TensorType* part : operands.subspan(1)) {
    Dims others = part->dims;
    if (others.size() == result.dims.size()) others[axis] = result.dims[axis];
    if (others != result.dims) {
      return InvalidArgument("cannot join shapes {} and {} along axis {}",
                             ToString(operands[0]->dims), ToString(part->dims), axis);
    }
    result.dims[axis] += part->dims[axis];
    RETURN_IF_ERROR(CheckDims(result.dims));
  }
  return result;
}

StatusOr<TensorType> Selected(const Node& node, const TensorType& mask, TensorType x) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(node.Int("axis"), x.dims));
  if (mask.count() != x.dims[axis]) {
    return InvalidArgument("the mask has {} elements, but axis {} of shape {} has {}", mask.count(),
                           axis, ToString(x.dims), x.dims[axis]);
  }
  const int64_t* count = node.GetIf<int64_t>("count");
  RETURN_IF_ERROR(CheckRange("count", count ? *count : -1, 0, mask.count()));
  x.dims[axis] = *count;
  return x;
}

// Lowering leaves only this form of MatMul.
StatusOr<Dims> StackedProductDims(const Dims& x, const Dims& y) {
  if (x.size() != 3 || y.size() != 3 || x[0] != y[0] || x[2] != y[1]) {
    return InvalidArgument("{} and {} are not two stacks of matrices", ToString(x), ToString(y));
  }
  const Dims result = {x[0], x[1], y[2]};
  RETURN_IF_ERROR(CheckDims(result));
  return result;
}

StatusOr<int64_t> ListLength(const Node& node, std::string_view attribute, DType dtype) {
  const TensorType& type = node.Get<Literal>(attribute).value.type();
  RETURN_IF_ERROR(CheckAmong(attribute, type.dtype, {dtype}));
  return type.count();
}

StatusOr<TensorType> InferOnBits(const Node& node, const TensorType& x, DType to) {
  switch (node.op) {
    case Op::kShl:
    case Op::kShr:
    case Op::kSar:
      RETURN_IF_ERROR(CheckRange("amount", node.Int("amount"), 0, WordBits(x.dtype) - 1));
      return x;
    case Op::kExtract: return BitField(node, x, WordBits(x.dtype), to);
    case Op::kFromPlanes: return BitField(node, x, x.bits, to);
    case Op::kPack:
    case Op::kToPlanes:
      RETURN_IF_ERROR(CheckRange("width", node.Int("width"), 1, WordBits(x.dtype)));
      return TensorType{node.op == Op::kPack ? kPacked : kPlanes, x.dims,
                        static_cast<int>(node.Int("width"))};
    case Op::kUnpack:
      RETURN_IF_ERROR(CheckAmong("the result", to, kWords));
      RETURN_IF_ERROR(CheckRange("the packed width", x.bits, 1, WordBits(to)));
      return TensorType{to, x.dims};
    case Op::kCircuit: {
      RETURN_IF_ERROR(ListLength(node, "gates", kInt32).status());
      ASSIGN_OR_RETURN(const int64_t planes, ListLength(node, "outputs", kInt32));
      RETURN_IF_ERROR(CheckRange("the number of outputs", planes, 1, kMaxPlanes));
      return TensorType{kPlanes, x.dims, static_cast<int>(planes)};
    }
    case Op::kTableSum: {
      ASSIGN_OR_RETURN(const int64_t rows, ListLength(node, "table", kInt64));
      RETURN_IF_ERROR(CheckRange("the table's length", rows, x.bits, x.bits));
      return Converted(x, to, kRings);
    }
    case Op::kBitDecompose: {
      TensorType bits{kBit, x.dims};
      bits.dims.insert(bits.dims.begin(), WordBits(x.dtype));
      RETURN_IF_ERROR(CheckDims(bits.dims));
      return bits;
    }
    case Op::kBitCompose:
      RETURN_IF_ERROR(CheckAmong("the result", to, kRings));
      RETURN_IF_ERROR(
          CheckRange("the first extent", x.dims.empty() ? 0 : x.dims[0], 1, WordBits(to)));
      return TensorType{to, Dims(x.dims.begin() + 1, x.dims.end())};
    default:
      if (IsElementwise(node.op)) return x;
      return InvalidArgument("{} must be lowered before it can run", Name(node.op));
  }
}

StatusOr<TensorType> InferOnNumbers(const Node& node, Operands operands, const TensorType& x,
                                    DType to) {
  const auto with_dims = [](DType dtype, const StatusOr<Dims>& dims) -> StatusOr<TensorType> {
    RETURN_IF_ERROR(dims.status());
    return TensorType{dtype, *dims};
  };
  switch (node.op) {
    case Op::kLess:
    case Op::kGreater:
    case Op::kEqual: return TensorType{kBit, x.dims};
    case Op::kCast: return Converted(x, to, kWords | kFloats | kInts);
    case Op::kRingFixedpointDecode: return Converted(x, to, kFloats);
    case Op::kRingFixedpointEncode:
      RETURN_IF_ERROR(CheckAmong("the result", to, kRings));
      if (const int64_t* bits = node.GetIf<int64_t>("signed_bits")) {
        RETURN_IF_ERROR(CheckRange("signed_bits", *bits, 1, WordBits(to)));
      }
      return TensorType{to, x.dims};
    case Op::kAsFixed:
      RETURN_IF_ERROR(CheckRange("fractional_precision", node.Int("fractional_precision"), 0, 127));
      return Converted(x, to, {x.dtype == kRing64 ? kFixed64 : kFixed128},
                       node.Int("fractional_precision"));
    case Op::kDot: return with_dims(x.dtype, DotDims(x.dims, operands[1]->dims));
    case Op::kMatMul: return with_dims(x.dtype, StackedProductDims(x.dims, operands[1]->dims));
    case Op::kTake: return with_dims(x.dtype, TakenDims(node, x.dims));
    case Op::kSum: return with_dims(x.dtype, ReducedDims(x.dims, node.GetIf<int64_t>("axis")));
    case Op::kArgmax:
    case Op::kRingFixedpointArgmax: {
      ASSIGN_OR_RETURN(const int axis, ResolveAxis(node.Int("axis"), x.dims));
      if (x.dims[axis] == 0) return InvalidArgument("an empty axis has no largest value");
      return with_dims(node.op == Op::kArgmax ? kUint64 : kRing64,
                       ReducedDims(x.dims, node.GetIf<int64_t>("axis")));
    }
    case Op::kSoftmax: RETURN_IF_ERROR(ResolveAxis(node.Int("axis"), x.dims).status()); return x;
    case Op::kInverse:
      if (x.dims.size() == 2 && x.dims[0] == x.dims[1]) return x;
      return InvalidArgument("shape {} is not that of a square matrix", ToString(x.dims));
    case Op::kConcat: return Concatenated(node, operands);
    case Op::kSelect: return Selected(node, *operands[0], x);
    case Op::kView: {
      ASSIGN_OR_RETURN(const Layout layout, LayoutOf(node, x.dims));
      return TensorType{x.dtype, layout.dims, x.bits};
    }
    default:
      if (std::optional<StatusOr<TensorType>> rows = InferOnRows(node, operands, x)) return *rows;
      return InferOnBits(node, x, to);
  }
}

}  // namespace

bool IsElementwise(Op op) {
  using enum Op;
  static constexpr auto kTable = [] {
    std::array<bool, 256> table{};
    for (const Op each : {kAdd,
                          kSub,
                          kMul,
                          kDiv,
                          kNeg,
                          kAnd,
                          kOr,
                          kXor,
                          kLess,
                          kGreater,
                          kEqual,
                          kSign,
                          kAbs,
                          kRelu,
                          kMux,
                          kMaximum,
                          kExp,
                          kPow2,
                          kLog,
                          kLog2,
                          kSqrt,
                          kRsqrt,
                          kReciprocal,
                          kSigmoid,
                          kTanh,
                          kErf,
                          kGelu,
                          kFloor,
                          kCast,
                          kShl,
                          kShr,
                          kSar,
                          kExtract,
                          kPack,
                          kUnpack,
                          kCircuit,
                          kAsFixed,
                          kGcm,
                          kTableSum,
                          kToPlanes,
                          kFromPlanes,
                          kRingFixedpointEncode,
                          kRingFixedpointDecode}) {
      table[static_cast<size_t>(each)] = true;
    }
    return table;
  }();
  return kTable[static_cast<size_t>(op)];
}

StatusOr<TensorType> InferResult(const Node& node, Operands operands, const TensorType& wanted) {
  ASSIGN_OR_RETURN(const TensorType* x, CheckOperands(Definition(node.op), operands));
  switch (node.op) {
    case Op::kInput:
    case Op::kLoad:
    case Op::kReceive: RETURN_IF_ERROR(CheckDims(wanted.dims)); return wanted;
    case Op::kConstant: return node.Get<Literal>("value").value.type();
    case Op::kOutput:
    case Op::kIdentity:
    case Op::kCarry:
    case Op::kFinal:
    case Op::kAfter: return *x;
    case Op::kLoop: return TensorType{kUint64};
    case Op::kIota:
      RETURN_IF_ERROR(CheckDims(wanted.dims));
      return TensorType{kRing64, wanted.dims};
    case Op::kNext:
      if (*operands[0] == *operands[1]) return TensorType{kUnit};
      return InvalidArgument("a carried value must keep its shape, but {} becomes {}",
                             ToString(operands[0]->dims), ToString(operands[1]->dims));
    case Op::kSend:
    case Op::kSave:
    case Op::kRequire:
    case Op::kAwait: return TensorType{kUnit};
    case Op::kDraw: return Drawn(node, wanted.dtype);
    case Op::kDeriveSeed: return TensorType{kSeed};
    case Op::kSampleSeeded:
      RETURN_IF_ERROR(CheckDims(wanted.dims));
      if (const int64_t* max_value = node.GetIf<int64_t>("max_value")) {
        RETURN_IF_ERROR(CheckRange("max_value", *max_value, 1, 1));
      }
      return Converted(wanted, wanted.dtype, kWords);
    case Op::kFold:
    case Op::kTag: {
      const TensorType digest{kRing128};
      if (*operands[node.op == Op::kFold ? 0 : 1] == digest) return digest;
      return InvalidArgument("{} needs one Ring128", Name(node.op));
    }
    default:
      if (x == nullptr) return InvalidArgument("{} must be lowered first", Name(node.op));
      return InferOnNumbers(node, operands, *x, wanted.dtype);
  }
}

}  // namespace moose
