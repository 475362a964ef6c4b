#include "compiler/signatures.h"

namespace moose {
namespace {

using enum DType;

// What the table leaves to lowering, where a front end can tell at once.
DTypeSet AllowedOperand(const OpDef& def, char letter) {
  if (def.op == Op::kDecrypt) {
    return letter == 'T' ? DTypeSet{kAesKey} : DTypeSet{kAesTensor, kFixed128AesTensor};
  }
  return letter == 'T' ? def.on_host | def.on_shares : DTypesOfLetter(letter);
}

// Returns the type that T stands for, or null if no operand says.
StatusOr<const Type*> CheckOperands(const OpDef& def, std::span<const Type> operands) {
  if (def.variadic() ? operands.empty() : operands.size() != def.arity()) {
    return InvalidArgument("{} takes {} operands, not {}", def.name,
                           def.variadic() ? "one or more" : fmt::to_string(def.arity()),
                           operands.size());
  }
  const Type* main = nullptr;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Type& type = operands[i];
    const char letter = def.letter(i);
    const DTypeSet allowed = AllowedOperand(def, letter);
    if (!allowed.empty() && !allowed.Has(type.dtype) && type.dtype != kUnknown) {
      return InvalidArgument("operand {} of {} is {}, but must be one of {}", i + 1, def.name,
                             ToString(type), allowed.ToString());
    }
    if (letter != 'T') continue;
    if (main == nullptr) main = &type;
    if (type != *main) {
      return InvalidArgument("the operands of {} must have one type, but have {} and {}; cast one",
                             def.name, ToString(*main), ToString(type));
    }
  }
  return main;
}

std::optional<Type> UsualResult(const OpDef& def, std::span<const Type> operands,
                                const Type* main) {
  switch (def.op) {
    case Op::kEqual:
    case Op::kEqualZero:
    case Op::kMsb: return LogicalType(kBit);
    case Op::kLoop:
    case Op::kLoopOver:
    case Op::kArgsort:
    case Op::kArgmax: return LogicalType(kUint64);
    case Op::kDecrypt: return LogicalType(kFixed128, operands[1].integral, operands[1].fractional);
    default: break;
  }
  switch (def.signature.back()) {
    case 'T': return main ? std::optional(*main) : std::nullopt;
    case 'B': return LogicalType(kBit);
    case 'S': return LogicalType(kShape);
    case 'U': return LogicalType(kUnit);
    case 'K': return LogicalType(kPrfKey);
    case 'E': return LogicalType(kSeed);
    default: return std::nullopt;
  }
}

}  // namespace

Type LogicalType(DType dtype, int16_t integral, int16_t fractional) {
  if (dtype == kShape) return {Family::kLogical, dtype, Family::kHost};
  if (kNumbers.Has(dtype)) return {Family::kLogical, dtype, Family::kOpen, integral, fractional};
  if (dtype != kUnknown && !kAesTypes.Has(dtype)) return Type::Host(dtype);
  return {Family::kOpen, dtype, Family::kOpen, integral, fractional};
}

StatusOr<Type> ResultType(Op op, std::span<const Type> operands,
                          const std::optional<Type>& declared) {
  const OpDef& def = Definition(op);
  ASSIGN_OR_RETURN(const Type* main, CheckOperands(def, operands));
  if (declared) return *declared;
  if (const std::optional<Type> usual = UsualResult(def, operands, main)) return *usual;
  return InvalidArgument("{} must be told the dtype of its result", def.name);
}

}  // namespace moose
