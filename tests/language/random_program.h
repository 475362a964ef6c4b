// Random well-typed programs, each with the values that its outputs may have.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/language/clear_model.h"
#include "tests/language/sweep.h"
#include "tests/support/program_text.h"

namespace moose::test {

class RandomProgram {
 public:
  enum class Magnitudes : uint8_t { kModest, kHostile };

  RandomProgram(uint64_t seed, Magnitudes magnitudes);

  const ProgramText& program() const { return program_; }
  // Whether every value stays well within its type, so that the run must succeed.
  bool in_range() const { return in_range_; }

  // Names the first element that cannot be right; empty if there is none.
  std::string FindMistake(const NamedTensors& outputs) const;
  // With its arguments.
  std::string ToString() const;

 private:
  struct Kind {
    DType dtype;
    int integral = 0, fractional = 0;

    bool is_fixed() const { return kFixed.Has(dtype); }
    bool is_word() const { return kRings.Has(dtype); }
    int ring_bits() const;
    int range_bits() const { return std::max(integral + fractional, ring_bits() / 2); }
    std::string Type() const;
    bool operator==(const Kind&) const = default;
  };
  struct Value {
    ProgramText::Value text;
    Kind kind;
    Array array;
  };
  using Values = std::vector<Value>;
  using CellFunction = std::function<Cell(const std::vector<Cell>&)>;

  // random_program.cc: where operands come from.
  std::string RandomPlacement();
  Kind RandomKind(DTypeSet among);
  Dims RandomDims();
  Real RandomUnits(Kind kind);
  Value Fresh(Kind kind, const Dims& dims);
  Value Any(DTypeSet among);
  Value Partner(Kind kind, const Dims& dims);
  Values Partners(const Value& x, int64_t count);
  ProgramText::Value ShapeOf(const Dims& dims);
  int64_t Spelled(int64_t position, size_t extent);
  Kind Align(Values& operands);
  void NoteProduct(Kind kind, Real magnitude);
  void Emit(const std::string& op, const std::vector<ProgramText::Value>& operands, Kind kind,
            Array array);
  void Emit(const std::string& op, const Values& operands, Kind kind, Array array);
  void Elementwise(const std::string& op, const Values& operands, Kind kind,
                   const CellFunction& function);

  // random_operations.cc: each adds an operation, unless its operands turn out not to suit.
  void Arithmetic();
  void Dot();
  void Reduce();
  void Compare();
  void Choose();
  void Unary();
  void RealFunction();
  void Cast();
  void Bitwise();
  void Rearrange();
  void Slice();
  void Concat();

  Dice dice_;
  Magnitudes magnitudes_;
  std::vector<std::string> placements_;
  std::vector<Kind> fixed_kinds_;
  ProgramText program_;
  Values values_;
  std::map<std::string, Value> outputs_;
  bool in_range_ = true;
};

}  // namespace moose::test
