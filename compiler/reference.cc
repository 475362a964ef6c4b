#include "compiler/reference.h"

#include <algorithm>
#include <vector>

#include "compiler/derivatives.h"
#include "compiler/operator_cost.h"
#include "ir/tensor_maps.h"

namespace moose {
namespace {

constexpr Type kNarrow{Family::kLogical, DType::kFixed64, Family::kOpen, 15, 16};
constexpr Type kWide{Family::kLogical, DType::kFixed128, Family::kOpen, 24, 40};

constexpr std::string_view kIntroduction = R"(# Operators

`moose operators` prints this page.

- Elementwise operators broadcast as in NumPy. A negative axis or index counts from the end.
- **Host** and **Shares** list what `T` may be on a host or mirrored placement, and on a replicated or
  additive one. `numbers` are bits, rings, fixed point, floats and integers. `words` are bits or
  rings, and a result of `?` is the type that the operation declares.
- An attribute marked `?` is optional. `saturate = true` gives an extreme value
  [in place of an error](precision.md#errors-in-a-branch).
- **Derivative** is that of z by x and then by y, for [`pm.grad`](gradients.md), which refuses an
  operator that has none.
- Rings and integers wrap. Rings are signed, but for `Div`, `Shr` and a `Cast` to a wider ring.
)";

constexpr std::string_view kCostIntroduction = R"(
## Range, error and cost on shares

An operand outside the **range** ends the run with an error; "type" is the whole
[range of the type](precision.md#choosing-a-type), k the ring's bits and f the fractional bits.
The **error** is in units of 2^-f, for the exact result y.

A cost is rounds / bytes for each element, among all three parties, from masked operands to a masked
result and without the guard's checks. Only the bits that the result can have are sent, so one that
feeds a product costs more. A chain of operations often needs fewer rounds than their sum.
It is counted on two operands at most, of shape {0}x{0}, along one axis, in `{1}` (narrow) and
`{2}` (wide). An operator without fixed point takes their rings; `And`, `Or` and `Xor` take bits.
`Cast` halves f, shifts are by f, and `Decrypt` has one key. Arrangement operators cost nothing.
`Conv` has the range and error of `MatMul`. For the cost of an operator that is not listed, and of a
sort of another length, use `moose explain`.

| Operator | Range | Error | Narrow | Wide |
|---|---|---|---|---|
)";

// In the order of OpFamily.
constexpr std::string_view kHeadings[] = {
    "Input and output", "Movement", "Arithmetic",          "Order",      "Real functions",
    "Conversion",       "Bitwise",  "Arrangement",         "Randomness", "Loops",
    "Sorting",          "Tables",   "In compiled programs"};

std::string Spell(DTypeSet dtypes) {
  constexpr std::pair<DTypeSet, std::string_view> kGroups[] = {{kNumbers, "numbers"},
                                                               {kBits, "bits"},
                                                               {kRings, "rings"},
                                                               {kFixed, "fixed"},
                                                               {kFloats, "floats"},
                                                               {kInts, "integers"},
                                                               {kSignedInts, "signed integers"},
                                                               {kBitArrays, "bit arrays"},
                                                               {kAesTypes, "AES types"}};
  std::vector<std::string> names;
  for (const auto& [group, name] : kGroups) {
    if (!group.Without(dtypes).empty()) continue;
    names.emplace_back(name);
    dtypes = dtypes.Without(group);
  }
  if (!dtypes.empty()) names.push_back(dtypes.ToString());
  return names.empty() ? "no" : fmt::to_string(fmt::join(names, ", "));
}

std::string SpellLetter(char letter) {
  const DTypeSet dtypes = DTypesOfLetter(letter);
  return letter == 'W' ? "words" : dtypes.empty() ? std::string(1, letter) : Spell(dtypes);
}

std::string SpellSignature(const OpDef& def) {
  std::vector<std::string> attributes, operands;
  for (const AttributeDef& attribute : def.attributes) {
    const bool required = attribute.presence == Presence::kRequired;
    attributes.push_back(fmt::format("{}{}", attribute.name, required ? "" : "?"));
  }
  for (int i = 0; i < def.arity(); ++i) {
    operands.push_back(def.signature[i] == '*' ? "..." : SpellLetter(def.signature[i]));
  }
  const std::string braces =
      attributes.empty() ? "" : fmt::format("{{{}}}", fmt::join(attributes, ", "));
  return fmt::format("`{}{}` | `({}) -> {}`", def.name, braces, fmt::join(operands, ", "),
                     SpellLetter(def.signature.back()));
}

std::string_view RangeOf(const OpDef& def) {
  switch (def.op) {
    case Op::kMul:
    case Op::kMatMul:
    case Op::kDot: return "type; product below 2^(k - 5 - 2f)";
    case Op::kDiv: return "type; divisor not 0; result in the type";
    case Op::kReciprocal: return "type, not 0; result in the type";
    case Op::kExp:
    case Op::kPow2: return "type; result in the type";
    case Op::kLog:
    case Op::kLog2:
    case Op::kRsqrt: return "type, above 0";
    case Op::kSqrt: return "type, from 0";
    default: return def.on_shares.Meets(kFixed) ? "type" : "any";
  }
}

std::string_view ErrorOf(Op op) {
  if (IsRealFunction(op) || op == Op::kDiv || op == Op::kMean) return "2 + \\|y\\|";
  const bool rounds = op == Op::kMul || IsBilinear(op) || op == Op::kTruncPr || op == Op::kCast;
  return rounds ? "under 1" : "0";
}

std::string Spell(const OperatorCost& cost) {
  const int decimals = cost.bytes > 0 && cost.bytes < 10 ? 1 : 0;
  return fmt::format("{} / {:.{}f}", cost.rounds, cost.bytes, decimals);
}

}  // namespace

std::string OperatorReference() {
  std::vector<OpDef> ops(AllOps().begin(), AllOps().end());
  std::ranges::sort(ops, {}, [](const OpDef& def) { return std::pair(def.family, def.name); });
  std::string tables(kIntroduction);
  std::string costs =
      fmt::format(kCostIntroduction, kCostedExtent, ToString(kNarrow), ToString(kWide));
  std::optional<OpFamily> family;
  for (const OpDef& def : ops) {
    if (std::exchange(family, def.family) != def.family) {
      tables += fmt::format(
          "\n## {}\n\n| Operator | Signature | Meaning | Host | Shares | Derivative "
          "|\n|---|---|---|---|---|---|\n",
          kHeadings[static_cast<int>(def.family)]);
    }
    const bool has_dtype = def.signature.find('T') != std::string_view::npos;
    tables += fmt::format("| {} | {} | {} | {} | {} |\n", SpellSignature(def), def.summary,
                          has_dtype ? Spell(def.on_host) : "yes", Spell(def.on_shares),
                          def.arity() == 0 || IsPublic(def.op) ? "" : DerivativeOf(def.op).formula);
    if (const std::optional<OperatorCost> narrow = CostOnShares(def, kNarrow)) {
      costs +=
          fmt::format("| `{}` | {} | {} | {} | {} |\n", def.name, RangeOf(def), ErrorOf(def.op),
                      Spell(*narrow), Spell(CostOnShares(def, kWide).value()));
    }
  }
  return tables + costs;
}

}  // namespace moose
