#include "ir/op.h"

#include <absl/container/flat_hash_map.h>

#include <string>

namespace moose {
namespace {

using enum AttributeKind;
using enum Presence;
using Ops = std::vector<OpDef>;

constexpr DTypeSet kNone;
constexpr DTypeSet kShapes{DType::kShape};
constexpr DTypeSet kUnits{DType::kUnit};
constexpr DTypeSet kIndices{DType::kUint64};
constexpr DTypeSet kRings64{DType::kRing64};
constexpr DTypeSet kPlaneSets{DType::kPlanes};
constexpr DTypeSet kReals = kFixed | kFloats;
constexpr DTypeSet kWords = kBits | kRings;
constexpr DTypeSet kSigned = kRings | kFixed;
constexpr DTypeSet kOrdered = kSigned | DTypeSet{DType::kUint64};
constexpr DTypeSet kArithmetic = kRings | kReals | kInts;
constexpr DTypeSet kShareable = kWords | kFixed | DTypeSet{DType::kUint64};
constexpr DTypeSet kBitTensors = kBits | kBitArrays;
constexpr DTypeSet kComposable{DType::kBit, DType::kBitArray64, DType::kBitArray128};
constexpr DTypeSet kSharedArrays{DType::kBitArray64, DType::kBitArray128, DType::kBitArray224};
constexpr DTypeSet kSecrets = kShareable | kSharedArrays | kAesTypes;
constexpr DTypeSet kAnyShared = kSecrets | kShapes;
constexpr DTypeSet kData = kAnyShared | kBitArrays | kNumbers |
                           DTypeSet{DType::kUnit, DType::kString, DType::kSeed, DType::kPrfKey};
constexpr DTypeSet kAny = kData | kPlaneSets | DTypeSet{DType::kPacked};

constexpr AttributeDef kAxis{"axis"};
constexpr AttributeDef kSaturate{"saturate", kBool, kExtension};
constexpr AttributeDef kKnownShape{"shape", kIntList, kExtension};

// clang-format off
Ops InputAndOutput() { return {
  {Op::kInput, "Input", ">T", kData, kSecrets, {{"arg_name", kString}, kKnownShape},
   "The argument of that name. With `shape`, any other shape is refused."},
  {Op::kOutput, "Output", "T>T", kData, kNone, {{"tag", kString}},
   "Hands the value to the choreographer under `tag`."},
  {Op::kLoad, "Load", "ss>T", kData, kShareable, {kKnownShape},
   "Reads the file `key` from the host's storage, given (key, query). On shares, each party reads "
   "its own part."},
  {Op::kSave, "Save", "sT>U", kData, kShareable, {{"stored_as", kIntList, kExtension}},
   "Writes the value to the file `key` in the host's storage, given (key, value). On shares, each "
   "party writes its own part, and lowering sets `stored_as`."},
  {Op::kConstant, "Constant", ">T", kAny, kShareable, {{"value", kLiteral}}, "The literal."},
  {Op::kFill, "Fill", "S>T", kNumbers, kShareable, {{"value", kLiteral}},
   "A tensor of the shape, with the scalar literal everywhere."},
  {Op::kOnes, "Ones", "S>T", kNumbers, kShareable, {}, "A tensor of the shape, all 1."},
  {Op::kZeros, "Zeros", "S>T", kNumbers, kShareable, {}, "A tensor of the shape, all 0."},
  {Op::kCount, "Count", "S>T", kArithmetic, kOrdered, {{"axis", kInt, kOptional}},
   "The shape's extent along `axis`, or its number of elements, as a scalar."},
  {Op::kIota, "Iota", "S>T", kArithmetic, kOrdered, {{"start"}},
   "A tensor of the shape that counts up from `start`, in row-major order."},
}; }

Ops Movement() { return {
  {Op::kIdentity, "Identity", "T>T", kAny, kAnyShared, {}, "Moves the value to the placement."},
  {Op::kSend, "Send", "T>U", kAny, kNone, {{"rendezvous_key", kKey}, {"receiver", kString}},
   "Sends the value to the Receive with the same key."},
  {Op::kReceive, "Receive", ">T", kAny, kNone, {{"rendezvous_key", kKey}, {"sender", kString}},
   "The value of the Send with the same key."},
  {Op::kShare, "Share", "T>T", kNone, kAnyShared, {}, "Secret-shares a clear value."},
  {Op::kReveal, "Reveal", "T>T", kAnyShared, kNone, {}, "Discloses a secret to the placement."},
  {Op::kMirror, "Mirror", "T>T", kNumbers, kNone, {}, "Copies a host's value to three hosts."},
  {Op::kDemirror, "Demirror", "T>T", kNumbers, kNone, {}, "A host's copy of a mirrored value."},
  {Op::kRepToAdt, "RepToAdt", "T>T", kNone, kWords, {}, "From replicated to additive shares."},
  {Op::kAdtToRep, "AdtToRep", "T>T", kNone, kWords, {}, "From additive to replicated shares."},
}; }

Ops Arithmetic() { return {
  {Op::kAdd, "Add", "TT>T", kNumbers, kShareable, {}, "x + y; XOR on bits."},
  {Op::kSub, "Sub", "TT>T", kNumbers, kShareable, {}, "x - y; XOR on bits."},
  {Op::kMul, "Mul", "TT>T", kNumbers, kShareable, {}, "x * y; AND on bits."},
  {Op::kDiv, "Div", "TT>T", kArithmetic, kFixed, {kSaturate},
   "x / y. Integers round toward zero, and rings divide unsigned."},
  {Op::kNeg, "Neg", "T>T", kNumbers, kShareable, {}, "-x; NOT on bits."},
  {Op::kAddN, "AddN", "T*>T", kNumbers, kShareable, {}, "The sum of the operands."},
  {Op::kDot, "Dot", "TT>T", kArithmetic, kOrdered, {},
   "The product of vectors or matrices, rounded once."},
  {Op::kMatMul, "MatMul", "TT>T", kRings | kReals, kSigned, {},
   "NumPy's matmul: Dot on the last two axes, while the axes before them broadcast."},
  {Op::kConv, "Conv", "TT>T", kRings | kReals, kSigned,
   {{"strides", kIntList}, {"dilations", kIntList}, {"before", kIntList}, {"after", kIntList},
    {"groups"}},
   "The cross-correlation of images [rows, channels, ...], padded with zeros, with filters "
   "[filters, channels / groups, ...], rounded once. Each list has an entry for each further axis."},
  {Op::kSum, "Sum", "T>T", kArithmetic, kOrdered, {{"axis", kInt, kOptional}},
   "The sum along `axis`, or of everything."},
  {Op::kCumSum, "CumSum", "T>T", kArithmetic, kOrdered, {kAxis}, "The running sum along `axis`."},
  {Op::kSumTo, "SumTo", "ST>T", kArithmetic, kOrdered, {},
   "The sum along the axes that broadcasting the shape to x's would add or stretch; (shape, x)."},
  {Op::kScatter, "Scatter", "S?T>T", kArithmetic, kOrdered, {},
   "Adds each element of x to the one with that number in a tensor of the shape, counting from 1; "
   "0 drops it. Given (shape, numbers, x), and the numbers are public."},
  {Op::kAdjoint, "Adjoint", "STT>T", kRings | kReals, kSigned, {{"of_right", kBool}},
   "The derivative of a MatMul by one factor, given (its shape, the other factor, the derivative "
   "by the product)."},
  {Op::kMean, "Mean", "T>T", kReals, kFixed, {{"axis", kInt32, kOptional}},
   "The mean along `axis`, or of everything."},
  {Op::kInverse, "Inverse", "T>T", kFloats, kNone, {}, "The inverse of a square matrix."},
}; }

Ops Order() { return {
  {Op::kLess, "Less", "TT>B", kArithmetic, kOrdered, {}, "x < y. Rings are signed."},
  {Op::kGreater, "Greater", "TT>B", kArithmetic, kOrdered, {}, "x > y. Rings are signed."},
  {Op::kEqual, "Equal", "TT>?", kNumbers, kShareable, {}, "x = y, as bits or as a ring's 0 and 1."},
  {Op::kEqualZero, "EqualZero", "T>?", kBitArrays | kArithmetic, kSharedArrays | kOrdered, {},
   "Whether a number, or all the bits of a bit array, are 0."},
  {Op::kMsb, "Msb", "T>?", kSigned | kBitArrays, kSigned | kSharedArrays, {}, "The top bit."},
  {Op::kSign, "Sign", "T>T", kRings | kReals | kSignedInts, kSigned, {},
   "-1 where x < 0, otherwise 1."},
  {Op::kAbs, "Abs", "T>T", kArithmetic, kSigned, {}, "The absolute value."},
  {Op::kRelu, "Relu", "T>T", kArithmetic, kSigned, {}, "max(x, 0)."},
  {Op::kMux, "Mux", "WTT>T", kNumbers, kShareable, {}, "x where s is 1, otherwise y; (s, x, y)."},
  {Op::kCheck, "Check", "BT>T", kNumbers, kShareable, {{"error", kString}},
   "x, but the run fails with `error` unless all the bits are 1; (bits, x). On shares it is one of "
   "the guard's checks."},
  {Op::kMaximum, "Maximum", "T*>T", kArithmetic, kOrdered, {}, "The largest operand, elementwise."},
  {Op::kMax, "Max", "T>T", kArithmetic, kSigned, {kAxis}, "The largest value along `axis`."},
  {Op::kForest, "Forest", "T*>T", kReals, kFixed, {},
   "The leaf that each row reaches in each decision tree, as [rows, trees, outputs], given "
   "(rows, features, thresholds, leaves) and perhaps paths. A node sends a row left if the feature "
   "that it marks with a 1 is below its threshold."},
  {Op::kArgmax, "Argmax", "T>?", kArithmetic, kSigned, {kAxis, {"upmost_index"}},
   "The first position of the largest value along `axis`. On shares only the first "
   "`upmost_index` positions count, or all if it is -1."},
  {Op::kRingFixedpointArgmax, "RingFixedpointArgmax", "T>R", kRings, kRings,
   {kAxis, {"upmost_index"}}, "Argmax on rings."},
}; }

Ops RealFunctions() { return {
  {Op::kExp, "Exp", "T>T", kReals, kFixed, {kSaturate}, "e^x."},
  {Op::kPow2, "Pow2", "T>T", kReals, kFixed, {kSaturate}, "2^x."},
  {Op::kLog, "Log", "T>T", kReals, kFixed, {kSaturate}, "The natural logarithm."},
  {Op::kLog2, "Log2", "T>T", kReals, kFixed, {kSaturate}, "The logarithm to base 2."},
  {Op::kSqrt, "Sqrt", "T>T", kReals, kFixed, {kSaturate}, "The square root."},
  {Op::kRsqrt, "Rsqrt", "T>T", kReals, kFixed, {kSaturate}, "1 / sqrt(x)."},
  {Op::kReciprocal, "Reciprocal", "T>T", kReals, kFixed, {kSaturate}, "1 / x."},
  {Op::kSigmoid, "Sigmoid", "T>T", kReals, kFixed, {}, "1 / (1 + e^-x)."},
  {Op::kTanh, "Tanh", "T>T", kReals, kFixed, {}, "The hyperbolic tangent."},
  {Op::kErf, "Erf", "T>T", kReals, kFixed, {}, "The error function."},
  {Op::kGelu, "Gelu", "T>T", kReals, kFixed, {}, "x (1 + erf(x / sqrt(2))) / 2."},
  {Op::kFloor, "Floor", "T>T", kReals, kFixed, {}, "The largest whole number not above x, exactly."},
  {Op::kSoftmax, "Softmax", "T>T", kReals, kFixed, {kAxis, {"upmost_index"}},
   "e^x, scaled to add up to 1 along `axis`."},
}; }

Ops Conversion() {
  const std::vector<AttributeDef> scaling = {{"scaling_base"}, {"scaling_exp", kInt32}};
  return {
  {Op::kCast, "Cast", "T>?", kNumbers, kShareable, {}, "Converts to the declared result."},
  {Op::kFixedpointEncode, "FixedpointEncode", "T>?", kFloats, kNone,
   {{"fractional_precision", kInt32}, {"integral_precision", kInt32}},
   "From floats to fixed point, toward zero."},
  {Op::kFixedpointDecode, "FixedpointDecode", "T>?", kFixed, kNone,
   {{"fractional_precision", kInt32}}, "From fixed point to floats."},
  {Op::kRingFixedpointEncode, "RingFixedpointEncode", "T>R", kFloats, kNone,
   {scaling[0], scaling[1], {"signed_bits", kInt, kExtension}},
   "x * base^exp toward zero, which must fit `signed_bits` or the ring."},
  {Op::kRingFixedpointDecode, "RingFixedpointDecode", "T>?", kRings, kNone, scaling,
   "The signed value / base^exp."},
  {Op::kRingFixedpointMean, "RingFixedpointMean", "T>T", kRings, kRings,
   {{"axis", kInt32, kOptional}, scaling[0], scaling[1]}, "The sum * trunc(base^exp / count)."},
  {Op::kTruncPr, "TruncPr", "T>T", kSigned, kSigned, {{"amount", kInt32}},
   "x / 2^amount, rounded up or down; fixed point loses that many fractional bits."},
}; }

Ops Bitwise() { return {
  {Op::kAnd, "And", "TT>T", kWords | kPlaneSets | DTypeSet{DType::kPacked}, kWords, {}, "Bitwise AND."},
  {Op::kOr, "Or", "TT>T", kWords, kWords, {}, "Bitwise OR."},
  {Op::kXor, "Xor", "TT>T", kWords | kPlaneSets | DTypeSet{DType::kPacked}, kWords, {},
   "Bitwise XOR."},
  {Op::kShl, "Shl", "T>T", kRings, kRings, {{"amount"}}, "Shifts left."},
  {Op::kShr, "Shr", "T>T", kRings, kRings, {{"amount"}}, "Shifts right, filling with zeros."},
  {Op::kBitExtract, "BitExtract", "T>B", kRings, kRings, {{"bit_idx"}}, "One bit; 0 is the lowest."},
  {Op::kBitDecompose, "BitDecompose", "T>?", kRings, kRings, {},
   "The bits along a new first axis, lowest first."},
  {Op::kBitCompose, "BitCompose", "T>R", kComposable, kComposable, {}, "Undoes BitDecompose."},
  {Op::kRingInject, "RingInject", "T>R", kBits, kBits, {{"bit_idx"}}, "The bit * 2^bit_idx."},
  {Op::kShlDim, "ShlDim", "T>T", kBitTensors, kBits | kSharedArrays, {{"amount"}, {"bit_length"}},
   "Shifts along axis 0, filling with zeros."},
  {Op::kIndex, "Index", "T>B", kBitTensors, kBits | kSharedArrays, {{"index"}}, "One row of a bit array."},
  {Op::kDecrypt, "Decrypt", "T?>?", {DType::kAesKey}, {DType::kAesKey}, {{"tagged", kBool, kExtension}},
   "Decrypts one AES-128-GCM block for each element, given (key, ciphertext). Along axis 0 the "
   "key has 128 bits, and the ciphertext 96 of nonce, 128 of block and, if `tagged`, 128 of tag."},
}; }

Ops Arrangement() { return {
  {Op::kShape, "Shape", "T>S", kNumbers | kBitArrays, kShareable | kSharedArrays, {}, "The extents."},
  {Op::kReshape, "Reshape", "TS>T", kNumbers, kShareable, {}, "The same elements in row-major order."},
  {Op::kBroadcast, "Broadcast", "ST>T", kNumbers, kShareable, {}, "NumPy's broadcast_to; (shape, x)."},
  {Op::kTranspose, "Transpose", "T>T", kNumbers, kShareable, {}, "Reverses the axes."},
  {Op::kPermute, "Permute", "T>T", kNumbers, kShareable, {{"axes", kIntList}},
   "Axis i of the result is axis `axes[i]` of the operand."},
  {Op::kRegroup, "Regroup", "T>T", kNumbers, kShareable, {{"shape", kIntList}},
   "Reshape to `shape`, in which 0 keeps that axis's extent and one -1 takes what is left."},
  {Op::kTake, "Take", "T>T", kNumbers, kShareable, {kAxis, {"indices", kIntList}},
   "These positions along `axis`, in this order. Negative ones count from the end."},
  {Op::kPad, "Pad", "T>T", kNumbers, kShareable, {{"before", kIntList}, {"after", kIntList}},
   "Puts that many zeros before and after each axis."},
  {Op::kExpandDims, "ExpandDims", "T>T", kNumbers, kShareable, {{"axis", kIntList}},
   "Inserts axes of extent 1 at these positions of the result."},
  {Op::kSqueeze, "Squeeze", "T>T", kNumbers, kShareable, {{"axis", kInt, kOptional}},
   "Removes that axis of extent 1, or all of them."},
  {Op::kAtLeast2D, "AtLeast2D", "T>T", kNumbers, kShareable, {{"to_column_vector", kBool}},
   "Makes a scalar or vector a matrix."},
  {Op::kIndexAxis, "IndexAxis", "T>T", kNumbers, kShareable, {kAxis, {"index"}},
   "One position along `axis`, which is removed."},
  {Op::kSlice, "Slice", "T>T", kNumbers | kShapes, kShareable | kShapes,
   {{"slice", kSlices}, {"numpy", kBool, kExtension}, {"ellipsis", kInt, kExtension}},
   "A range of each leading axis. A negative step walks the same range backwards; with `numpy`, "
   "steps and bounds are NumPy's. The ranges from number `ellipsis` on are of the last axes."},
  {Op::kDiag, "Diag", "T>T", kNumbers, kShareable, {}, "The elements x[j, j, ...]."},
  {Op::kConcat, "Concat", "T*>T", kNumbers, kShareable, {{"axis", kInt32}}, "Joins along `axis`."},
  {Op::kSelect, "Select", "BT>T", kNumbers, kNone, {kAxis, {"count", kInt, kExtension}},
   "Keeps the positions along `axis` whose mask bit is 1; (mask, x). All parties learn how many."},
}; }

Ops Randomness() { return {
  {Op::kPrfKeyGen, "PrfKeyGen", ">K", kAny, kNone, {}, "A fresh random key."},
  {Op::kDeriveSeed, "DeriveSeed", "K>E", kAny, kNone, {{"sync_key", kKey}},
   "A seed from the key, the session and `sync_key`."},
  {Op::kSample, "Sample", "S>T", kWords, kNone, {{"max_value", kInt, kOptional}},
   "Fresh uniform values, or with `max_value = 1` each 0 or 1."},
  {Op::kSampleSeeded, "SampleSeeded", "SE>T", kWords, kNone, {{"max_value", kInt, kOptional}},
   "As Sample, from a seed."},
}; }

Ops Loops() { return {
  {Op::kLoop, "Loop", ">T", kIndices, kIndices, {{"count"}},
   "Counts from 0 to `count` - 1. Whatever depends on it runs once for each value."},
  {Op::kLoopOver, "LoopOver", "S*>T", kIndices, kIndices, {{"size"}},
   "A Loop with one iteration for each `size` positions of the shapes' first axis, which must agree."},
  {Op::kCarry, "Carry", "?T>T", kNumbers | kUnits, kShareable, {},
   "x in the first iteration, and then what Next was given in the one before; (loop, x)."},
  {Op::kNext, "Next", "TT>U", kNumbers | kUnits, kShareable, {},
   "Sets what a Carry is in the next iteration; (carry, value)."},
  {Op::kRepeat, "Repeat", "U*>U", kUnits, kUnits, {}, "Ends a loop, given each Next of it."},
  {Op::kFinal, "Final", "UT>T", kNumbers | kUnits, kShareable, {},
   "What a Carry is after the last iteration; (repeat, carry)."},
  {Op::kSliceAt, "SliceAt", "?T>T", kNumbers, kShareable, {kAxis, {"size", kInt, kOptional}},
   "The position along `axis` that the loop has reached; (loop, x). With `size`, the batch of that "
   "many positions: zeros fill up the last, and the first follows it again."},
  {Op::kSetAt, "SetAt", "?TT>T", kNumbers, kShareable, {kAxis},
   "x with the position along `axis` that the loop has reached replaced; (loop, x, value)."},
}; }

Ops Sorting() {
  constexpr AttributeDef kDescending{"descending", kBool, kExtension};
  return {
  {Op::kSort, "Sort", "T>T", kNumbers, kShareable, {kAxis, kDescending}, "Sorts along `axis`."},
  {Op::kArgsort, "Argsort", "T>?", kNumbers, kShareable, {kAxis, kDescending},
   "The positions that sort x along `axis`. Equal values keep their order."},
  {Op::kSortBy, "SortBy", "?T>T", kNumbers, kShareable, {kAxis, kDescending},
   "Orders x along `axis` as Argsort orders the keys, a vector or of x's shape; (keys, x)."},
  {Op::kGather, "Gather", "?T>T", kNumbers, kShareable, {kAxis},
   "The positions along `axis` that Uint64 indices name, which may be secret; (indices, x)."},
  {Op::kShuffle, "Shuffle", "T>T", kNumbers, kShareable, {kAxis},
   "Puts the positions along `axis` in a uniformly random order. On shares no party knows it."},
}; }

Ops Tables() { return {
  {Op::kJoin, "Join", "?*>T", kReals, kFixed, {{"by_tags", kBool, kExtension}},
   "The inner join of matrices, given (ids, rows, ids, rows, ...). It has as many rows as the "
   "shortest: a 1 and each table's columns for a match, and otherwise zeros."},
  {Op::kGroupBy, "GroupBy", "BTT>T", kReals | kRings, kFixed, {{"minima"}, {"maxima"}, {"min_count"}},
   "For each distinct row of keys, in order: the count, the keys, and each column's sum, or for "
   "the last ones its minimum and then its maximum. Given (valid, keys, values). Groups below "
   "`min_count` are left out, and zeros fill the result up to as many rows as there were."},
  {Op::kAddNoise, "AddNoise", "T>T", kNone, kFixed, {{"distribution", kString}, {"scale", kLiteral}},
   "Adds \"laplace\" or \"gaussian\" noise that no party knows."},
}; }

Ops Lowered() {
  constexpr DTypeSet kPacks{DType::kPacked};
  return {
  {Op::kView, "View", "T>T", kNumbers, kNone, {{"shape", kIntList}, {"strides", kIntList}, {"offset"}},
   "The elements at offset + index * strides."},
  {Op::kDraw, "Draw", ">T", kWords | kPlaneSets | kPacks | DTypeSet{DType::kPrfKey, DType::kSeed}, kNone,
   {{"with", kString}, {"stream"}, {"shape", kIntList}, {"width"}},
   "`width` uniform bits for each element, from a stream of the key shared with that role."},
  {Op::kExtract, "Extract", "T>?", kRings, kNone, {{"first"}, {"width"}},
   "`width` bits, from bit `first` up."},
  {Op::kSar, "Sar", "T>T", kRings, kNone, {{"amount"}}, "Shifts right, filling with the sign."},
  {Op::kPack, "Pack", "T>?", kWords, kNone, {{"width"}}, "The low `width` bits, without gaps."},
  {Op::kUnpack, "Unpack", "T>?", kPacks, kNone, {}, "Undoes Pack."},
  {Op::kToPlanes, "ToPlanes", "T>?", kWords, kNone, {{"width"}},
   "The low `width` bits, each as a plane of 64 elements to a word."},
  {Op::kFromPlanes, "FromPlanes", "T>?", kPlaneSets, kNone, {{"first"}, {"width"}},
   "The number that `width` planes spell, from plane `first` up."},
  {Op::kCircuit, "Circuit", "T*>T", kPlaneSets, kNone, {{"gates", kLiteral}, {"outputs", kLiteral}},
   "Runs gates of the form (a AND b) XOR c on planes."},
  {Op::kTableSum, "TableSum", "T>R", kPlaneSets, kNone, {{"table", kLiteral}},
   "The sum of table[j] over the planes j whose bit is 1."},
  {Op::kFold, "Fold", "RT>R", kPacks, kNone, {}, "A polynomial hash at a point; (point, bits)."},
  {Op::kTag, "Tag", "KT>T", {DType::kRing128}, kNone, {}, "HMAC-SHA-256 cut to 128 bits; (key, digest)."},
  {Op::kRequire, "Require", "T>U", kBits, kNone, {{"error", kString}, {"retry", kBool}},
   "Ends the run if any bit is 1. With `retry`, a careful run follows."},
  {Op::kAfter, "After", "T?>T", kAny, kNone, {}, "The first operand, once the second is there."},
  {Op::kAwait, "Await", "U>U", kAny, kNone, {}, "Keeps a party in the run until the unit is there."},
  {Op::kAsFixed, "AsFixed", "T>?", kRings, kNone, {{"fractional_precision"}},
   "The ring elements, read as fixed point."},
  {Op::kGcm, "Gcm", "T*>T", {DType::kRing128}, kNone, {},
   "Decrypts AES-128-GCM; (key, nonce, block) and perhaps a tag, as big-endian numbers."},
  {Op::kPick, "Pick", "RT>T", kNumbers, kNone, {},
   "x[indices] along the last axis; (indices, x). The lines of indices repeat."},
  {Op::kPlace, "Place", "RT>T", kNumbers, kNone, {{"extent"}},
   "Adds x to zeros at the indices, along the last axis. It undoes a Pick by a permutation."},
  {Op::kPermutation, "Permutation", "T>T", kRings64, kNone, {},
   "A uniform permutation of each line, from uniform words."},
  {Op::kPositions, "Positions", "TT>T", kRings64, kNone, {{"width"}, {"by_xor", kBool}},
   "A permutation of each line, from two shares of it."},
  {Op::kDigitRanks, "DigitRanks", "T*>T", {DType::kUint32}, kNone, {},
   "Where a stable sort would put each row for each mask of its digit; (masked digits, one-hot)."},
  {Op::kPseudonyms, "Pseudonyms", "KT>R", kRings, kNone, {},
   "AES-128 of each id, none of which may repeat; (key, ids)."},
  {Op::kMatch, "Match", "T*>R", kRings, kNone, {},
   "For each list of ids a permutation that puts those common to all first, in the order of the "
   "first list, and then a 1 for each of them."},
}; }
// clang-format on

Ops InOrder() {
  Ops all;
  // In the order of OpFamily.
  const Ops families[] = {InputAndOutput(), Movement(),   Arithmetic(), Order(),
                          RealFunctions(),  Conversion(), Bitwise(),    Arrangement(),
                          Randomness(),     Loops(),      Sorting(),    Tables(),
                          Lowered()};
  for (size_t i = 0; i < std::size(families); ++i) {
    for (const OpDef& def : families[i]) all.emplace_back(def).family = static_cast<OpFamily>(i);
  }
  std::ranges::sort(all, {}, &OpDef::op);
  for (size_t i = 0; i < all.size(); ++i) MOOSE_CHECK(all[i].op == static_cast<Op>(i));
  return all;
}

absl::flat_hash_map<std::string_view, Op> ByName() {
  absl::flat_hash_map<std::string_view, Op> ops = {{"PrimDeriveSeed", Op::kDeriveSeed},
                                                   {"PrimPrfKeyGen", Op::kPrfKeyGen},
                                                   {"HostMean", Op::kMean},
                                                   {"FixedpointMeanOp", Op::kMean},
                                                   {"FloatingpointMeanOp", Op::kMean},
                                                   {"RepFixedpointMean", Op::kMean}};
  for (const OpDef& def : AllOps()) ops.emplace(def.name, def.op);
  return ops;
}

}  // namespace

std::span<const OpDef> AllOps() {
  static const Ops& ops = *new Ops(InOrder());
  return ops;
}

DTypeSet DTypesOfLetter(char letter) {
  switch (letter) {
    case 'B': return kBits;
    case 'S': return {DType::kShape};
    case 's': return {DType::kString};
    case 'U': return {DType::kUnit};
    case 'K': return {DType::kPrfKey};
    case 'E': return {DType::kSeed};
    case 'R': return kRings;
    case 'W': return kWords;
    default: return {};
  }
}

const OpDef& Definition(Op op) { return AllOps()[static_cast<size_t>(op)]; }

std::optional<Op> OpNamed(std::string_view name) {
  static const auto& ops = *new auto(ByName());
  const auto found = ops.find(name);
  return found == ops.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace moose
