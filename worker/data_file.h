// Tensors as files of the kind that the file's name says: `.npy` or `.csv`, in any letter case.
// A `.shares` file is passed on as its bytes.
#pragma once

#include <string_view>
#include <vector>

#include "ir/tensor.h"

namespace moose {

enum class DataFormat : uint8_t { kNpy, kCsv, kShares };

StatusOr<DataFormat> DataFormatOf(std::string_view name);

// Refuses a `.shares` file to a host, which could pass its part on, and any other to a trio.
Status CheckKeyFitsPlacement(std::string_view key, bool on_shares);

// Only CSV files have a use for the query.
StatusOr<Tensor> DecodeData(DataFormat format, const Buffer& file, std::string_view query,
                            DType dtype);

Status CheckEncodable(DataFormat format, const TensorType& type);
StatusOr<std::vector<Buffer>> EncodeData(DataFormat format, const Tensor& tensor);

}  // namespace moose
