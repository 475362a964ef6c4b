// Operations in the clear at one host. Most are kernel calls as they stand.
#include <cmath>

#include "compiler/lowering/forest.h"
#include "compiler/lowering/loop_slices.h"
#include "compiler/lowering/picking.h"
#include "compiler/lowering/rows.h"
#include "compiler/lowering/values.h"

namespace moose {
namespace {

Wire Real(Builder& builder, RoleId host, double value) {
  return builder.Constant(host, Tensor::Of({DType::kFloat64, Dims()}, std::array{value}));
}

// The scalar of a Fill, Ones or Zeros, in the declared type.
Clear FillValue(Builder& builder, const Node& node, RoleId host) {
  const DType dtype = Stored(node.result.dtype);
  std::optional<Precision> precision = PrecisionOf(node.result);
  Wire value = Real(builder, host, node.op == Op::kOnes ? 1 : 0);
  if (const Literal* literal = node.GetIf<Literal>("value")) {
    if (literal->kind == Literal::Kind::kHost)
      Refuse(InvalidArgument("the value must be a scalar"));
    value = builder.Constant(host, literal->value);
    if (literal->kind == Literal::Kind::kFixed) {
      if (kRings.Has(dtype)) {
        return Clear::Plain(
            Emit(Op::kRingFixedpointEncode, {value}, {2, literal->fractional}, dtype));
      }
      const double magnitude = std::abs(literal->value.elements<double>()[0]);
      const int integral = magnitude > 1 && magnitude < 0x1p127 ? std::ilogb(magnitude) + 2 : 2;
      precision = precision.value_or(Precision{integral, literal->fractional});
    }
  }
  if (!kFixed.Has(dtype)) return Clear::Plain(Cast(value, dtype));
  if (!precision) Refuse(InvalidArgument("the result must state its precision"));
  return Encode(Cast(value, DType::kFloat64), dtype, *precision);
}

Clear Constant(Builder& builder, const Node& node, RoleId host) {
  const Tensor& value = node.Get<Literal>("value").value;
  if (!kFixed.Has(value.dtype())) return Clear::Plain(builder.Constant(host, value));
  const DType ring = value.dtype() == DType::kFixed64 ? DType::kRing64 : DType::kRing128;
  const Tensor units({ring, value.dims()}, value.buffer());
  const Clear x{
      builder.Constant(host, units), value.dtype(), {0, value.type().bits}, BoundOf(units)};
  CheckPrecision(x.dtype, x.precision);
  return CastFixed(x, node.result);
}

// A Count or an Iota, in the declared type.
Clear Counted(Builder& builder, const Node& node, RoleId host, const Dims& dims) {
  const DType dtype = node.result.dtype;
  if (dtype == DType::kUnknown) Refuse(InvalidArgument("the result must state its dtype"));
  const int64_t* axis = node.GetIf<int64_t>("axis");
  const Wire words =
      node.op == Op::kIota
          ? Iota(builder, host, dims, node.Int("start"))
          : builder.Scalar(host, DType::kRing64,
                           axis ? dims[OrRefuse(ResolveAxis(*axis, dims))] : ElementCount(dims));
  if (dtype == DType::kRing64 || dtype == DType::kUint64) return Clear::Plain(Cast(words, dtype));
  const Wire real = Emit(Op::kRingFixedpointDecode, {words}, {2, 0}, DType::kFloat64);
  return kFixed.Has(dtype) ? CastFixed(Clear::Plain(real), node.result)
                           : Clear::Plain(Cast(real, dtype));
}

Clear Arranged(const Node& node, std::span<const Clear> operands) {
  const bool shape_first = node.op == Op::kBroadcast;
  Clear x = operands[shape_first];
  if (x.dtype == DType::kShape) {
    const Dims dims = ShapeValue(x);
    const Layout layout = OrRefuse(LayoutOf(node, {static_cast<int64_t>(dims.size())}));
    Dims picked;
    for (int64_t i = 0; i < layout.dims[0]; ++i) {
      picked.push_back(dims[layout.offset + i * layout.strides[0]]);
    }
    return Clear::Plain(ConstantBeside(x.wire, Tensor::OfShape(picked)));
  }
  const Dims shape = operands.size() == 2 ? ShapeValue(operands[!shape_first]) : Dims();
  x.wire = View(x.wire, OrRefuse(LayoutOf(node, x.wire.dims(), shape)));
  return x;
}

// Comparisons give bits, unless the program declares a ring.
Wire AsDeclared(const Node& node, Wire bits) {
  return kRings.Has(node.result.dtype) ? Cast(bits, node.result.dtype) : bits;
}

Wire Sum(const Node& node, Wire x) {
  const int64_t* axis = node.GetIf<int64_t>("axis");
  return Emit(Op::kSum, {x}, axis ? Attributes{*axis} : Attributes{});
}

Wire ShiftRows(const Node& node, Wire bits) {
  Dims zeros = bits.dims();
  const int64_t rows = ShiftedRows(node, zeros);
  const Wire kept = View(bits, Layout::Range(zeros, 0, 0, zeros[0] - rows));
  zeros[0] = rows;
  return Emit(Op::kConcat, {bits.builder().Solid({}, bits.host(), DType::kBit, zeros), kept}, {0});
}

Wire LowerPlain(Builder& builder, const Node& node, RoleId host, const std::vector<Wire>& wires) {
  const Wire x = wires.empty() ? Wire() : wires[0];
  const DType result = Stored(node.result.dtype);
  const auto fresh = [&](DType dtype) { return builder.Draw(host, host, dtype, {}, 128)[0]; };
  const auto bits = [&](std::string_view attribute) {
    return BitPosition(node, attribute, x.dtype());
  };
  switch (node.op) {
    case Op::kPrfKeyGen: return fresh(DType::kPrfKey);
    case Op::kSample:
    case Op::kSampleSeeded: {
      const Wire operands[] = {x, node.op == Op::kSample ? fresh(DType::kSeed) : wires[1]};
      return builder.Emit(Op::kSampleSeeded, host, operands, node.attributes,
                          {result, ShapeValue(Clear::Plain(x))});
    }
    case Op::kAddN:
    case Op::kMaximum: {
      Wire all = x;
      for (size_t i = 1; i < wires.size(); ++i) {
        all = Emit(node.op == Op::kAddN ? Op::kAdd : Op::kMaximum, {all, wires[i]});
      }
      return all;
    }
    case Op::kMean: {
      const auto count = static_cast<double>(TermCount(node, x.dims()));
      const Wire sum = Sum(node, Cast(x, DType::kFloat64));
      return Cast(Emit(Op::kDiv, {sum, Real(builder, host, count)}), x.dtype());
    }
    case Op::kRingFixedpointMean:
      return Sum(node, x) *
             builder.Scalar(host, x.dtype(), MeanFactor(node, TermCount(node, x.dims())));
    case Op::kMatMul:
    case Op::kConv: return BilinearOf(node, x.dims(), wires[1].dims())(x, wires[1]);
    case Op::kAdjoint:
      return BilinearOf(node, wires[1].dims(), wires[2].dims(), ShapeValue(Clear::Plain(x)))(
          wires[1], wires[2]);
    case Op::kTake:
    case Op::kPad: return Copied(node, x);
    case Op::kMax: return MaxOnHost(node, x);
    case Op::kCast:
      if (kRings.Has(x.dtype()) && kFloats.Has(result)) {  // Rings are signed.
        return Emit(Op::kRingFixedpointDecode, {x}, {2, 0}, result);
      }
      return Cast(x, result);
    case Op::kDot:
      if (!kInts.Has(x.dtype())) return Dot(x, wires[1]);
      return Cast(Dot(Cast(x, DType::kRing64), Cast(wires[1], DType::kRing64)), x.dtype());
    case Op::kEqual: return AsDeclared(node, Emit(Op::kEqual, {x, wires[1]}));
    case Op::kEqualZero: {
      const bool is_array = x.dtype() == DType::kBit;
      const Wire number = is_array ? Emit(Op::kSum, {Cast(x, DType::kRing64)}, {0}) : x;
      return AsDeclared(node, Emit(Op::kEqual, {number, builder.Scalar(host, number.dtype(), 0)}));
    }
    case Op::kMsb:
      if (x.dtype() == DType::kBit) {
        return AsDeclared(node, View(x, OrRefuse(Layout::Index(x.dims(), 0, -1))));
      }
      return AsDeclared(node, Extract(x, WordBits(x.dtype()) - 1, 1, DType::kBit));
    case Op::kMux: {
      const Wire one = builder.Scalar(host, x.dtype(), 1);
      return Emit(Op::kMux,
                  {kRings.Has(x.dtype()) ? Emit(Op::kEqual, {x, one}) : x, wires[1], wires[2]});
    }
    case Op::kTruncPr: return Emit(Op::kSar, {x}, {bits("amount")});
    case Op::kBitExtract: return Extract(x, bits("bit_idx"), 1, DType::kBit);
    case Op::kBitDecompose: return AsDeclared(node, Emit(Op::kBitDecompose, {x}));
    case Op::kRingInject: return Cast(x, result) << BitPosition(node, "bit_idx", result);
    case Op::kShlDim: return ShiftRows(node, x);
    case Op::kRequire: {  // If another run may follow, nobody can leave this one before.
      const Wire passed = Emit(Op::kRequire, {x}, node.attributes);
      for (RoleId role = 0; node.Flag("retry") && role < builder.graph().roles.size(); ++role) {
        Emit(Op::kAwait, {passed.MoveTo(role)});
      }
      return passed;
    }
    default: return builder.Emit(node.op, host, wires, node.attributes, {result});
  }
}

}  // namespace

Clear LowerOnHost(Builder& builder, const Node& node, RoleId host,
                  std::span<const Clear> operands) {
  if (IsArrangement(node.op)) return Arranged(node, operands);
  if (node.op == Op::kCarry) return operands.back();
  if (IsLoopSlice(node.op)) return LoopSliceOnHost(node, operands);
  if (IsOnRows(node.op)) return RowsOnHost(node, operands);
  std::vector<Wire> wires;
  for (const Clear& operand : operands) wires.push_back(operand.wire);
  switch (node.op) {
    case Op::kConstant: return Constant(builder, node, host);
    case Op::kFill:
    case Op::kOnes:
    case Op::kZeros: {
      Clear filled = FillValue(builder, node, host);
      filled.wire = BroadcastTo(filled.wire, ShapeValue(operands[0]));
      return filled;
    }
    case Op::kCount:
    case Op::kIota: return Counted(builder, node, host, ShapeValue(operands[0]));
    case Op::kIdentity:
    case Op::kShare:  // Of a shape, which is public.
    case Op::kReveal:
    case Op::kMirror:
    case Op::kDemirror:
    case Op::kReceive:
    case Op::kAfter: {
      Clear x = operands[0];
      const bool arrives = builder.graph()[x.wire.id()].host() != host;
      if (arrives || (node.op == Op::kAfter && x.dtype != DType::kShape)) {
        x.wire = builder.Emit(node.op == Op::kAfter ? node.op : Op::kIdentity, host, wires);
      }
      return x;
    }
    case Op::kCheck: {
      Clear x = operands[1];
      const Wire passed = Emit(Op::kRequire, {wires[0] + 1}, {node.Get<std::string>("error"), 0});
      x.wire = Emit(Op::kAfter, {x.wire, passed});
      return x;
    }
    case Op::kForest: return ForestOnHost(operands);
    case Op::kDecrypt: return DecryptOnHost(node, wires[0], wires[1]);
    case Op::kOutput:
      Emit(Op::kOutput, {Exported(operands[0])}, node.attributes);
      return operands[0];
    case Op::kSave: return Clear::Plain(Emit(Op::kSave, {wires[0], Exported(operands[1])}));
    default:
      if (kFixed.Has(node.result.dtype) || std::ranges::any_of(operands, &Clear::is_fixed)) {
        return LowerFixedOnHost(node, operands);
      }
      return Clear::Plain(LowerPlain(builder, node, host, wires));
  }
}

}  // namespace moose
