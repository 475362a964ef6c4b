// The header of a NumPy file, as `numpy.lib.format` describes it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "ir/tensor.h"

namespace moose {

struct NpyElement {
  // NumPy's letter: b, i, u, f, c, S or U. V is our record of two 64-bit halves, `low` and `high`.
  char kind = 'f';
  size_t size = 8;  // In bytes.
  bool big_endian = false;
};

struct NpyHeader {
  NpyElement element;
  Dims dims;
  bool fortran_order = false;
  size_t data_offset = 0;
};

// Reads versions 1 to 3, and checks that `file` holds exactly the elements that it announces.
StatusOr<NpyHeader> ReadNpyHeader(std::string_view file);

// For little-endian elements in row-major order.
std::string WriteNpyHeader(const NpyElement& element, const Dims& dims);

}  // namespace moose
