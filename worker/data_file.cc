#include "worker/data_file.h"

#include <absl/strings/ascii.h>

#include "worker/csv/csv.h"
#include "worker/npy.h"

namespace moose {

StatusOr<DataFormat> DataFormatOf(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  if (lower.ends_with(".npy")) return DataFormat::kNpy;
  if (lower.ends_with(".csv")) return DataFormat::kCsv;
  return InvalidArgument("the name of a data file must end in .npy or .csv");
}

StatusOr<Tensor> DecodeData(DataFormat format, const Buffer& file, std::string_view query,
                            DType dtype) {
  return format == DataFormat::kNpy ? ReadNpy(file, dtype) : ReadCsv(file.view(), query, dtype);
}

Status CheckEncodable(DataFormat format, const TensorType& type) {
  return format == DataFormat::kNpy ? CheckNpyType(type) : CheckCsvType(type);
}

StatusOr<std::vector<Buffer>> EncodeData(DataFormat format, const Tensor& tensor) {
  return format == DataFormat::kNpy ? WriteNpy(tensor) : WriteCsv(tensor);
}

}  // namespace moose
