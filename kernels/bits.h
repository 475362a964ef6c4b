// Kernels on values narrower than a word. Each call handles one tile of `count` <= kTile elements.
// A tensor is its tiles in a row, all full but the last, so a tile starts at
// TensorType::ByteSize(first element). Layouts are the same on every CPU, pointers need only their
// element's alignment, and no kernel reads or writes past its tile.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "ir/dtype.h"
#include "ir/status.h"
#include "kernels/cpu.h"

namespace moose {

inline constexpr int64_t kTile = 1024;

// T is uint8_t (bits, with `width` 1), uint64_t or uint128; 1 <= width <= the bits of T.
template <typename T>
struct BitKernels {
  // Packed: the low `width` bits of each element in ceil(count·width / 64) words. Unused bits are
  // zero, and packing commutes with XOR. Unpacking ignores the unused bits.
  void (*pack)(const T* x, int64_t count, int width, uint64_t* packed);
  void (*unpack)(const uint64_t* packed, int64_t count, int width, T* x);

  // Planes: plane j is ceil(count / 64) words, and its bit i is bit j of element i. The planes lie
  // in a row. Unused bits are written as zero and ignored when read.
  void (*to_planes)(const T* x, int64_t count, int width, uint64_t* planes);
  void (*from_planes)(const uint64_t* planes, int64_t count, int width, T* x);
};

template <typename T>
const BitKernels<T>& ChooseBitKernels(Cpu cpu);

// sums[i] is the wrapping sum of table[j] over the planes j whose bit i is 1.
using TableSum = void(const uint64_t* planes, int64_t count, std::span<const int64_t> table,
                      int64_t* sums);

Variant<TableSum> ChooseTableSum(Cpu cpu);

// A straight-line program on planes. Signal 0 is all zeros and 1 is all ones; then come the planes
// of each input in turn; then gate g, which is (a AND b) XOR c of the earlier signals
// gates[3g], gates[3g + 1] and gates[3g + 2]. Immutable.
class Circuit {
 public:
  // Refuses a signal that is not defined where it is used.
  static StatusOr<Circuit> Create(std::span<const int> input_widths, std::span<const int32_t> gates,
                                  std::span<const int32_t> outputs, Cpu cpu);

  // Writes one plane for each of `outputs`, with unused bits zero. `planes` overlaps no input.
  void Run(const uint64_t* const* inputs, int64_t count, uint64_t* planes) const;

 private:
  struct Program;
  explicit Circuit(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  std::shared_ptr<const Program> program_;
};

}  // namespace moose
