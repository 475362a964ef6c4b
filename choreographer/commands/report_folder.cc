#include <unistd.h>

#include <algorithm>

#include "choreographer/commands/report.h"
#include "ir/crypto.h"
#include "worker/data_file.h"
#include "worker/files.h"

namespace moose {
namespace {

// One harmless file name for each text, and different names for different texts: `%` only ever
// starts an escape, or `%%` the digest that stands for the end of a text too long for a name.
std::string FileName(std::string_view text, std::string_view also_escaped = "") {
  constexpr size_t kLongest = 240;
  std::string name;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte < ' ' || byte == 127 || c == '/' || c == '%' ||
        also_escaped.find(c) != std::string_view::npos) {
      name += fmt::format("%{:02X}", byte);
    } else {
      name += c;
    }
  }
  if (name.size() <= kLongest) return name;
  const std::string digest = "%%" + ToHex(Sha256().Add(text).Finish());
  return name.substr(0, kLongest - digest.size()) + digest;
}

Status WriteValue(const std::filesystem::path& path, DataFormat format, const Tensor& value) {
  const StatusOr<std::vector<Buffer>> parts = EncodeData(format, value);
  if (!parts.ok()) return At(path.string(), parts.status());
  unlink(path.c_str());  // A link of that name would lead out of the folder.
  return WriteFile(path, *parts);
}

// A key keeps its own name and format where it has one that fits the value.
Status WriteSaved(const std::filesystem::path& folder, const NamedTensors& saved) {
  for (const auto& [key, value] : saved) {
    if (value.dtype() == DType::kUnit) continue;
    std::string name = FileName(key);
    StatusOr<DataFormat> format = DataFormatOf(name);
    if (!format.ok() || !CheckEncodable(*format, value.type()).ok()) {
      name += saved.contains(key + ".npy") ? "%.npy" : ".npy";
      format = DataFormat::kNpy;
    }
    RETURN_IF_ERROR(WriteValue(folder / name, *format, value));
  }
  return OkStatus();
}

}  // namespace

Status WriteOutputFolder(const RunResult& result, const std::filesystem::path& folder) {
  for (const auto& [tag, value] : result.outputs) {
    RETURN_IF_ERROR(WriteValue(folder / (FileName(tag) + ".npy"), DataFormat::kNpy, value));
  }
  for (const auto& [role, values] : result.saved) {
    // Without a dot, a role's folder is neither ".." nor an output's file.
    const std::filesystem::path own = folder / (role.empty() ? "%" : FileName(role, "."));
    std::error_code error;
    std::filesystem::create_directory(own, error);
    if (error) return InvalidArgument("{}: {}", own.string(), error.message());
    RETURN_IF_ERROR(WriteSaved(own, values));
  }
  return OkStatus();
}

}  // namespace moose
