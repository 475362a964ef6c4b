// The operators. Parser, printer, binary formats, checks and the reference page all read the
// table behind Definition().
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/attribute.h"
#include "ir/dtype.h"

namespace moose {

// clang-format off
enum class Op : uint8_t {
  // Moose's 81, numbered as in its binary files.
  kAbs, kAdd, kAnd, kAtLeast2D, kBitExtract, kBroadcast, kCast, kConcat, kConstant, kDecrypt,
  kDeriveSeed, kDiv, kDiag, kDot, kExpandDims, kIdentity, kIndexAxis, kInverse, kInput, kLoad,
  kMul, kMean, kOutput, kOnes, kOr, kPrfKeyGen, kReshape, kReceive, kRelu, kRingFixedpointArgmax,
  kRingFixedpointDecode, kRingFixedpointEncode, kRingInject, kRingFixedpointMean, kSample,
  kSampleSeeded, kSelect, kSend, kSave, kShape,
  kShl, kShr, kSign, kSlice, kSqrt, kSqueeze, kSub, kSum, kTranspose, kXor,
  kZeros, kEqual, kEqualZero, kExp, kFixedpointEncode, kFixedpointDecode, kGreater, kLess, kNeg,
  kPow2,
  kSigmoid, kAdtToRep, kAddN, kArgmax, kBitDecompose, kBitCompose, kFill, kIndex, kLog2, kLog,
  kMaximum, kMsb, kMux, kRepToAdt, kReveal, kShare, kSoftmax, kShlDim, kTruncPr, kDemirror,
  kMirror,
  // Further operators of the language.
  kReciprocal, kRsqrt, kTanh, kErf, kGelu, kFloor,
  kPermute, kRegroup, kTake, kPad, kMatMul, kConv, kMax, kForest,
  // Host operators that lowering emits.
  kView, kDraw, kExtract, kSar, kPack, kUnpack, kToPlanes, kFromPlanes, kCircuit, kTableSum,
  kFold, kTag, kRequire, kAfter, kAwait, kAsFixed, kGcm,
  kPick, kPlace, kPermutation, kPositions, kDigitRanks, kPseudonyms, kMatch,
  // Stored approvals hold digests of these numbers, so new operators go last.
  kLoop, kLoopOver, kCarry, kNext, kRepeat, kFinal, kSliceAt, kSetAt,
  kSort, kArgsort, kSortBy, kGather, kShuffle, kCumSum, kJoin, kGroupBy, kAddNoise,
  kCount, kIota, kSumTo, kScatter, kAdjoint, kCheck,
};
// clang-format on

inline constexpr int kMooseOpCount = static_cast<int>(Op::kMirror) + 1;

// clang-format off
enum class OpFamily : uint8_t {
  kInputAndOutput, kMovement, kArithmetic, kOrder, kRealFunctions, kConversion, kBitwise,
  kArrangement, kRandomness, kLoops, kSorting, kTables, kLowered,
};
// clang-format on

struct OpDef {
  Op op;
  std::string_view name;
  // One letter for each operand, then ">" and one for the result; "T*" is one or more operands.
  //   T the operator's dtype   B bits    S a shape   s a string   U the unit
  //   K a PRF key              E a seed  R a ring    W bits or a ring
  //   ? any, checked when lowering
  std::string_view signature;
  DTypeSet on_host;                      // What T may be on a host or a mirrored placement.
  DTypeSet on_shares;                    // What T may be on a replicated or additive placement.
  std::vector<AttributeDef> attributes;  // In printed and binary order.
  std::string_view summary;
  OpFamily family{};

  bool variadic() const { return signature.find('*') != std::string_view::npos; }
  // Of an operator that is not variadic.
  int arity() const { return static_cast<int>(signature.find('>')); }
  char letter(size_t operand) const { return signature[variadic() ? 0 : operand]; }
};

// What a letter of a signature allows; empty for T and ?.
DTypeSet DTypesOfLetter(char letter);

const OpDef& Definition(Op op);
inline std::string_view Name(Op op) { return Definition(op).name; }
std::span<const OpDef> AllOps();

// Knows the old spellings too.
std::optional<Op> OpNamed(std::string_view name);

// Exp to Softmax: the functions of real numbers that are approximated on shares.
constexpr bool IsRealFunction(Op op) {
  using enum Op;
  for (const Op each : {kExp, kPow2, kLog, kLog2, kSqrt, kRsqrt, kReciprocal, kSigmoid, kTanh, kErf,
                        kGelu, kSoftmax}) {
    if (op == each) return true;
  }
  return false;
}

// What a tagged Decrypt says, on a host and on shares.
inline constexpr std::string_view kForgedCiphertext =
    "a tag does not match: the ciphertext was changed, or the key is not the one that made it";

// Whether an operation counts although nothing uses its result.
constexpr bool IsRoot(Op op) { return op == Op::kOutput || op == Op::kSave || op == Op::kAwait; }

constexpr bool IsLoop(Op op) { return op == Op::kLoop || op == Op::kLoopOver; }

// Whether the result follows from the program and its shapes, so that every member of a placement
// knows it, even of one that holds shares.
constexpr bool IsPublic(Op op) {
  using enum Op;
  return IsLoop(op) || op == kConstant || op == kFill || op == kOnes || op == kZeros ||
         op == kCount || op == kIota || op == kRepeat;
}

// What a Join says of an id that one table has twice, on a host and on shares.
inline constexpr std::string_view kDuplicateIds = "a table has the same id in two rows";

}  // namespace moose
