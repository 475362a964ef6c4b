#include "worker/csv/csv.h"
#include "worker/csv/rows.h"
#include "worker/elements.h"

namespace moose {
namespace {

int64_t ColumnCount(const Dims& dims) { return dims.size() == 2 ? dims[1] : 1; }

}  // namespace

Status CheckCsvType(const TensorType& type) {
  const int64_t columns = ColumnCount(type.dims);
  if (kNumbers.Has(type.dtype) && type.dims.size() <= 2 && columns > 0 &&
      columns <= kMaxCsvColumns) {
    return OkStatus();
  }
  return InvalidArgument(
      "a .csv file holds numbers of rank 2 at most, in 1 to {} columns, not {}; save it as .npy",
      kMaxCsvColumns, ToString(type));
}

StatusOr<std::vector<Buffer>> WriteCsv(const Tensor& tensor) {
  constexpr size_t kPartBytes = 1 << 20;
  RETURN_IF_ERROR(CheckCsvType(tensor.type()));
  const int64_t columns = ColumnCount(tensor.dims());
  std::vector<Buffer> parts;
  std::string text;
  for (int64_t column = 0; column < columns; ++column) text += fmt::format("col_{},", column);
  text.back() = '\n';
  for (int64_t row = 0, count = tensor.type().count(); row < count; row += columns) {
    for (int64_t column = 0; column < columns; ++column) {
      AppendElement(tensor, row + column, text);
      text += ',';
    }
    text.back() = '\n';
    if (text.size() >= kPartBytes) {
      parts.push_back(Buffer::CopyOf(text));
      text.clear();
    }
  }
  parts.push_back(Buffer::CopyOf(text));
  return parts;
}

}  // namespace moose
