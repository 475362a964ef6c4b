// Tensors as NumPy files. docs/data-files.md has the table of types.
#pragma once

#include <vector>

#include "ir/tensor.h"

namespace moose {

// Reads every version, order, byte order and numeric dtype. Converts to `dtype` where no value
// changes, and between widths of floats. The result may share the bytes of `file`.
StatusOr<Tensor> ReadNpy(const Buffer& file, DType dtype);

// Whether WriteNpy accepts values of this type.
Status CheckNpyType(const TensorType& type);

// The file's bytes, in parts that may share the tensor's.
StatusOr<std::vector<Buffer>> WriteNpy(const Tensor& tensor);

}  // namespace moose
