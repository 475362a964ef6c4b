#include "compiler/lowering/forest.h"

#include "protocols/forest.h"

namespace moose {
namespace {

struct Encoding {
  DType held_in;
  int fractional;
};

void CheckForestEncodings(const std::vector<Encoding>& operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool is_whole = i == 1 || i == 4;
    const int fractional = is_whole ? 0 : operands[0].fractional;
    if (operands[i].held_in != operands[0].held_in || operands[i].fractional != fractional) {
      Refuse(
          InvalidArgument("operand {} must be held in {}, like the rows, with {} fractional bits",
                          i + 1, Name(operands[0].held_in), fractional));
    }
  }
}

}  // namespace

Clear ForestOnHost(std::span<const Clear> operands) {
  std::vector<Encoding> encodings;
  std::vector<Wire> wires;
  for (const Clear& x : operands) {
    encodings.push_back({x.wire.dtype(), x.precision.fractional});
    wires.push_back(x.wire);
  }
  CheckForestEncodings(encodings);
  const Wire values = Forest(wires);
  Clear result = operands[3];
  result.wire = values;
  return result;
}

Number ForestOnShares(std::span<const Number> operands) {
  std::vector<Encoding> encodings;
  for (const Number& x : operands) encodings.push_back({x.ring(), x.fractional()});
  CheckForestEncodings(encodings);
  return Forest(operands);
}

}  // namespace moose
