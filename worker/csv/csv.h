// Tables as people save them. docs/data-files.md lists what is understood and what is refused.
// Messages may leave the party, so lines, cells and the file's other columns are PrivateDetail.
#pragma once

#include <string_view>
#include <vector>

#include "ir/tensor.h"

namespace moose {

// A matrix of the columns that the query selects. The query is empty or JSON; see CsvQuery.
StatusOr<Tensor> ReadCsv(std::string_view text, std::string_view query, DType dtype);

// Whether WriteCsv accepts values of this type.
Status CheckCsvType(const TensorType& type);

// The file's bytes, in parts. The columns are named col_0, col_1 and so on.
StatusOr<std::vector<Buffer>> WriteCsv(const Tensor& tensor);

}  // namespace moose
