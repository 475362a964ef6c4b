#include "tests/language/random_program.h"

#include <cmath>

#include "ir/text_values.h"
#include "kernels/families.h"

namespace moose::test {
namespace {

const std::vector<std::string> kRoles = {"alice", "bob", "carole", "dave", "erin", "frank"};

std::string ThreeRoles(Dice& dice) {
  std::vector<std::string> roles = kRoles;
  const int64_t among = dice.Between(3, 6);
  for (int i = 0; i < 3; ++i) std::swap(roles[i], roles[dice.Between(i, among - 1)]);
  return fmt::format("({}, {}, {})", roles[0], roles[1], roles[2]);
}

std::string LiteralText(const Tensor& value) {
  std::string text;
  AppendAttribute(text, Literal{value}, AttributeKind::kLiteral);
  return text;
}

}  // namespace

int RandomProgram::Kind::ring_bits() const {
  return dtype == DType::kFixed64 && integral + fractional > 32 ? 128 : WordBits(dtype);
}

std::string RandomProgram::Kind::Type() const {
  if (is_fixed()) return FixedType(WordBits(dtype), integral, fractional);
  return dtype == DType::kBit ? kBool : fmt::format("Tensor<{}>", Name(dtype));
}

RandomProgram::RandomProgram(uint64_t seed, Magnitudes magnitudes)
    : dice_(seed), magnitudes_(magnitudes) {
  const std::string other_trio = "@Replicated" + ThreeRoles(dice_);
  placements_ = {kTrio, kTrio, kTrio, kTrio, kTrio, other_trio, "@Mirrored3" + ThreeRoles(dice_)};
  placements_.push_back(Host(dice_.Pick(kRoles)));
  if (dice_.OneIn(3)) placements_ = {kTrio};
  using enum DType;
  const Kind kinds[] = {{kFixed64, 15, 16},  {kFixed64, 8, 20},   {kFixed64, 22, 6},
                        {kFixed64, 14, 23},  {kFixed64, 24, 40},  {kFixed64, 20, 0},
                        {kFixed128, 24, 40}, {kFixed128, 14, 23}, {kFixed128, 8, 27},
                        {kFixed128, 8, 52},  {kFixed128, 60, 20}, {kFixed128, 40, 1}};
  const Kind usual = dice_.Pick(kinds);
  fixed_kinds_ = {usual, usual, usual, dice_.Pick(kinds)};

  using R = RandomProgram;
  constexpr void (R::* kSteps[])() = {
      &R::Arithmetic, &R::Arithmetic, &R::Arithmetic, &R::Arithmetic,  &R::Dot,     &R::Reduce,
      &R::Compare,    &R::Choose,     &R::Unary,      &R::Cast,        &R::Bitwise, &R::Rearrange,
      &R::Slice,      &R::Concat,     &R::Choose,     &R::RealFunction};
  Fresh(usual, RandomDims());
  for (int64_t steps = dice_.Between(2, 14); steps > 0; --steps) (this->*dice_.Pick(kSteps))();
  const int64_t odds = dice_.Between(1, 5);
  for (const Value& value : values_) {
    if (&value != &values_.back() && !dice_.OneIn(odds)) continue;
    // Fixed64 may be computed on the wide ring, but is put out on the narrow one.
    in_range_ &= value.kind.dtype != kFixed64 || value.array.magnitude() < 0x1p62L;
    program_.Output(value.text, value.text.name, dice_.Pick(kRoles));
    outputs_[value.text.name] = value;
  }
}

std::string RandomProgram::RandomPlacement() { return dice_.Pick(placements_); }

RandomProgram::Kind RandomProgram::RandomKind(DTypeSet among) {
  using enum DType;
  while (true) {
    const DType dtype = dice_.Pick({kFixed64, kFixed64, kBit, kRing64, kRing128, kUint64});
    if (among.Has(dtype)) return dtype == kFixed64 ? dice_.Pick(fixed_kinds_) : Kind{dtype};
  }
}

Dims RandomProgram::RandomDims() {
  Dims dims(dice_.Pick({0, 1, 1, 2, 2, 2, 3}));
  for (int64_t& extent : dims) extent = dice_.OneIn(25) ? 0 : dice_.Between(1, 4);
  if (dims.size() == 1 && dice_.OneIn(6)) dims[0] = dice_.Pick({7, 63, 65, 130});
  return dims;
}

// Of a number that a Float64 holds exactly.
Real RandomProgram::RandomUnits(Kind kind) {
  const int most = kind.is_fixed() ? kind.range_bits() - 1 : 64;
  const bool hostile = magnitudes_ == Magnitudes::kHostile && !dice_.OneIn(4);
  const int64_t bits = hostile ? most - dice_.Pick<int64_t>({0, 0, 1, 2, 3, dice_.Below(most)})
                               : std::min<int64_t>(kind.fractional + 2, most);
  const int sign = kind.is_fixed() && dice_.OneIn(2) ? -1 : 1;
  const Real share =
      dice_.Pick<Real>({Real(dice_.Word() >> 11) * 0x1p-53L, 0.5L, 1 - 0x1p-53L,
                        Real(dice_.Word() >> 11) * 0x1p-53L, Real(dice_.Below(4)) / 4});
  if (dice_.OneIn(12)) return sign < 0 && hostile ? -std::ldexp(1.0L, most) : sign;
  return sign * std::floor(std::ldexp(share, static_cast<int>(bits)));
}

RandomProgram::Value RandomProgram::Fresh(Kind kind, const Dims& dims) {
  const Array array = Array::Of(dims, [&](const Index&) {
    if (kind.dtype == DType::kBit) return Cell::Exactly(dice_.OneIn(2));
    if (!kind.is_word()) return Cell::Exactly(RandomUnits(kind));
    const uint128 top = uint128{1} << (kind.ring_bits() - 1), high = dice_.Word();
    const uint128 near = dice_.Pick({uint128{0}, top, top / 2, high << 64 | dice_.Word()});
    return Cell::Word(near + dice_.Between(-2, 2));
  });
  const Kind fed = kind.is_fixed() ? Kind{DType::kFloat64} : kind;
  const Tensor tensor = Tensor::Allocate({fed.dtype, dims});
  VisitElement(fed.dtype, [&]<typename T>(T) {
    std::ranges::transform(array.cells, tensor.elements<T>().begin(), [&](const Cell& cell) {
      return kind.is_word() ? static_cast<T>(cell.word)
                            : static_cast<T>(std::ldexp(cell.low, -kind.fractional));
    });
  });

  ProgramText::Value text;
  if (dice_.OneIn(4)) {
    const std::string where = dice_.Pick({kMirror, kMirror, Host("bob"), Host("dave")});
    text = program_.Add(fmt::format("Constant{{value = {}}}", LiteralText(tensor)), {}, fed.Type(),
                        where);
    if (kind.is_fixed()) text = program_.Add("Cast", {text}, kind.Type(), where);
  } else {
    text = program_.Input(tensor, kRoles[dice_.Below(4)], kind.Type());
  }
  return values_.emplace_back(Value{text, kind, array});
}

// Mostly a recent value, so that chains grow long.
RandomProgram::Value RandomProgram::Any(DTypeSet among) {
  for (size_t i = values_.size(); i-- > 0;) {
    if (among.Has(values_[i].kind.dtype) && !dice_.OneIn(3)) return values_[i];
  }
  const Kind kind = RandomKind(among);
  return Fresh(kind, RandomDims());
}

// A value of that dtype whose shape broadcasts with `dims`.
RandomProgram::Value RandomProgram::Partner(Kind kind, const Dims& dims) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    Value other = dice_.Pick(values_);
    const std::optional<Dims> joint = JointDims(other.array.dims, dims);
    if (other.kind.dtype == kind.dtype && joint && ElementCount(*joint) < 600) return other;
  }
  Dims own(dims.begin() + (dice_.OneIn(3) ? dice_.Between(0, std::ssize(dims)) : 0), dims.end());
  for (int64_t& extent : own) extent = dice_.OneIn(5) ? 1 : extent;
  return Fresh(kind, own);
}

RandomProgram::Values RandomProgram::Partners(const Value& x, int64_t count) {
  Values operands = {x};
  for (Dims dims = x.array.dims; std::ssize(operands) < count;) {
    dims = JointDims(dims, operands.emplace_back(Partner(x.kind, dims)).array.dims).value();
  }
  if (dice_.OneIn(2)) std::ranges::reverse(operands);
  return operands;
}

ProgramText::Value RandomProgram::ShapeOf(const Dims& dims) {
  for (const Value& value : values_) {
    if (value.array.dims != dims) continue;
    return program_.Add("Shape", {value.text}, "Shape<Host>", RandomPlacement());
  }
  return program_.Add(fmt::format("Constant{{value = {}}}", LiteralText(Tensor::OfShape(dims))), {},
                      "Shape<Host>", Host("bob"));
}

int64_t RandomProgram::Spelled(int64_t position, size_t extent) {
  return position < extent && dice_.OneIn(2) ? position - static_cast<int64_t>(extent) : position;
}

// Operands of different precisions meet at the one that covers them all.
RandomProgram::Kind RandomProgram::Align(Values& operands) {
  Kind kind = operands[0].kind;
  for (const Value& x : operands) {
    kind.integral = std::max(kind.integral, x.kind.integral);
    kind.fractional = std::max(kind.fractional, x.kind.fractional);
  }
  for (Value& x : operands) {
    in_range_ &= x.kind == kind;
    for (Cell& cell : x.array.cells) cell = Shifted(cell, kind.fractional - x.kind.fractional);
  }
  return kind;
}

void RandomProgram::NoteProduct(Kind kind, Real magnitude) {
  in_range_ &= !kind.is_fixed() || magnitude < std::ldexp(1.0L, kind.ring_bits() - 5);
}

void RandomProgram::Emit(const std::string& op, const std::vector<ProgramText::Value>& operands,
                         Kind kind, Array array) {
  // Uint64 wraps, which intervals cannot follow.
  const auto wraps = [](const Cell& cell) { return cell.low < 0 || cell.high >= 0x1p64L; };
  if (kind.dtype == DType::kUint64 && std::ranges::any_of(array.cells, wraps)) return;
  if (!(array.magnitude() < 0x1p1000L)) return;
  in_range_ &= !kind.is_fixed() || array.magnitude() < std::ldexp(1.0L, kind.range_bits() - 2);
  values_.push_back(
      {program_.Add(op, operands, kind.Type(), RandomPlacement()), kind, std::move(array)});
}

void RandomProgram::Emit(const std::string& op, const Values& operands, Kind kind, Array array) {
  std::vector<ProgramText::Value> texts;
  for (const Value& x : operands) {
    texts.push_back(x.text);
    in_range_ &=
        !x.kind.is_fixed() || x.array.magnitude() < std::ldexp(1.0L, x.kind.range_bits() - 2);
  }
  Emit(op, texts, kind, std::move(array));
}

void RandomProgram::Elementwise(const std::string& op, const Values& operands, Kind kind,
                                const CellFunction& function) {
  Dims dims;
  for (const Value& x : operands) dims = JointDims(dims, x.array.dims).value();
  Emit(op, operands, kind, Array::Of(dims, [&](const Index& index) {
         std::vector<Cell> cells;
         for (const Value& x : operands) cells.push_back(x.array.At(index));
         return function(cells);
       }));
}

std::string RandomProgram::FindMistake(const NamedTensors& outputs) const {
  for (const auto& [tag, value] : outputs_) {
    const Tensor& got = outputs.at(tag);
    const TensorType type{value.kind.dtype, value.array.dims, value.kind.fractional};
    if (got.type() != type) return fmt::format("{} is {}", tag, moose::ToString(got.type()));
    std::string mistake;
    VisitElement(type.dtype, [&]<typename T>(T) {
      for (size_t i = 0; i < value.array.cells.size() && mistake.empty(); ++i) {
        const Cell& cell = value.array.cells[i];
        const T x = got.elements<T>()[i];
        const auto real = static_cast<Real>(x);
        if (value.kind.is_word() ? x != static_cast<T>(cell.word)
                                 : real < cell.low || real > cell.high) {
          mistake = fmt::format("{}[{}] is {}, not word {} or from {} to {}", tag, i, x,
                                static_cast<T>(cell.word), cell.low, cell.high);
        }
      }
    });
    if (!mistake.empty()) return mistake;
  }
  return "";
}

std::string RandomProgram::ToString() const {
  std::string text = program_.text();
  for (const auto& [name, value] : program_.arguments()) {
    text += fmt::format("// {} = {}\n", name, LiteralText(value));
  }
  return text;
}

}  // namespace moose::test
