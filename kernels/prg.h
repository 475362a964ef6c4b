#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/attribute.h"
#include "kernels/cpu.h"

namespace moose {

// AES-128 in counter mode. Block j of stream s is the encryption of j and s, as two little-endian
// 64-bit words in that order. Every CPU gives the same bytes. Immutable and cheap to create.
class Prg {
 public:
  Prg(const Key& key, Cpu cpu);

  // Writes `size` bytes, any number, from the start of block `first_block`.
  void Fill(uint64_t stream, uint64_t first_block, std::byte* out, size_t size) const;

  // An independent generator, whose key is that block of that stream.
  Prg Derived(uint64_t stream, uint64_t block) const;

 private:
  Cpu cpu_;
  alignas(16) std::array<Key, 11> round_keys_;
};

}  // namespace moose
