#include "worker/data_file.h"

#include <absl/strings/ascii.h>

#include "ir/quoting.h"
#include "worker/csv/csv.h"
#include "worker/npy.h"

namespace moose {

StatusOr<DataFormat> DataFormatOf(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  if (lower.ends_with(".npy")) return DataFormat::kNpy;
  if (lower.ends_with(".csv")) return DataFormat::kCsv;
  if (lower.ends_with(".shares")) return DataFormat::kShares;
  return InvalidArgument("the name of a data file must end in .npy or .csv");
}

Status CheckKeyFitsPlacement(std::string_view key, bool on_shares) {
  if ((DataFormatOf(key).value_or(DataFormat::kNpy) == DataFormat::kShares) == on_shares) {
    return OkStatus();
  }
  return InvalidArgument("{}: a key ends in .shares on a replicated placement, and only there",
                         Excerpt(key));
}

StatusOr<Tensor> DecodeData(DataFormat format, const Buffer& file, std::string_view query,
                            DType dtype) {
  if (format == DataFormat::kShares) {
    return Tensor::Create({DType::kUint8, {static_cast<int64_t>(file.size())}}, file);
  }
  return format == DataFormat::kNpy ? ReadNpy(file, dtype) : ReadCsv(file.view(), query, dtype);
}

Status CheckEncodable(DataFormat format, const TensorType& type) {
  if (format == DataFormat::kShares) return OkStatus();
  return format == DataFormat::kNpy ? CheckNpyType(type) : CheckCsvType(type);
}

StatusOr<std::vector<Buffer>> EncodeData(DataFormat format, const Tensor& tensor) {
  if (format == DataFormat::kShares) return std::vector{tensor.buffer()};
  return format == DataFormat::kNpy ? WriteNpy(tensor) : WriteCsv(tensor);
}

}  // namespace moose
