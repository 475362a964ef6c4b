#include "worker/state/share_file.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "ir/crypto.h"
#include "worker/stored_json.h"

namespace moose {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kMagic = "moose-shares ";
constexpr std::string_view kVersion = "1";
constexpr size_t kLongestHeader = 1 << 16;
constexpr size_t kDigestSize = 32;

Status Damaged() {
  return Error(StatusCode::kDataLoss, "the file is damaged; restore it, or save again");
}

// Without its line feed. Empty if there is none.
std::string_view TakeLine(std::string_view& text) {
  const size_t end = text.substr(0, kLongestHeader).find('\n');
  if (end == std::string_view::npos) return {};
  return std::exchange(text, text.substr(end + 1)).substr(0, end);
}

StatusOr<StoredPart> TakeSave(std::string_view& text) try {
  const Json header = ParseStoredJson<Json>(TakeLine(text));
  StoredPart save{header.at("sharing"), header.at("value"),       header.at("settled"),
                  header.at("type"),    header.at("signed_bits"), header.at("holder"),
                  header.at("others")};
  TensorType type{.dims = {2}};
  for (const DType ring : {DType::kBit, DType::kRing64, DType::kRing128}) {
    if (header.at("ring").get<std::string>() == Name(ring)) type.dtype = ring;
  }
  for (const Json& extent : header.at("shape")) type.dims.push_back(extent);
  if (type.dtype == DType::kUnknown || !CheckDims(type.dims).ok() ||
      type.ByteSize() > text.size()) {
    return Damaged();
  }
  ASSIGN_OR_RETURN(save.parts,
                   Tensor::Create(type, Buffer::CopyOf(text.substr(0, type.ByteSize()))));
  text.remove_prefix(type.ByteSize());
  return save;
} catch (const Json::exception&) {
  return Damaged();
}

}  // namespace

Tensor EncodeShareFile(const std::vector<StoredPart>& saves) {
  std::vector<Buffer> pieces = {Buffer::CopyOf(fmt::format("{}{}\n", kMagic, kVersion))};
  for (const StoredPart& save : saves) {
    const Dims& dims = save.parts.dims();
    const Json header = {{"sharing", save.sharing},
                         {"value", save.value},
                         {"settled", save.settled},
                         {"type", save.type},
                         {"signed_bits", save.signed_bits},
                         {"holder", save.holder},
                         {"others", save.others},
                         {"ring", Name(save.parts.dtype())},
                         {"shape", std::vector(dims.begin() + 1, dims.end())}};
    pieces.push_back(
        Buffer::CopyOf(header.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"));
    pieces.push_back(save.parts.buffer());
  }
  Sha256 hash;
  size_t size = kDigestSize;
  for (const Buffer& piece : pieces) {
    hash.Add(piece.view());
    size += piece.size();
  }
  pieces.push_back(Buffer::CopyOf(hash.Finish()));
  const Buffer file = Buffer::Allocate(size);
  std::byte* end = file.data();
  for (const Buffer& piece : pieces) end = std::copy_n(piece.data(), piece.size(), end);
  return Tensor({DType::kUint8, {static_cast<int64_t>(size)}}, file);
}

StatusOr<std::vector<StoredPart>> DecodeShareFile(const Tensor& file) {
  const std::string_view all = file.AsString();
  std::string_view text = all;
  const std::string_view first_line = TakeLine(text);
  if (!first_line.starts_with(kMagic)) return InvalidArgument("it is not a file of shares");
  if (first_line.substr(kMagic.size()) != kVersion) {
    return Error(StatusCode::kUnimplemented, "the file is from a later release of Moose; upgrade");
  }
  if (text.size() < kDigestSize ||
      !all.ends_with(Sha256().Add(all.substr(0, all.size() - kDigestSize)).Finish())) {
    return Damaged();
  }
  text.remove_suffix(kDigestSize);
  std::vector<StoredPart> saves;
  while (!text.empty()) {
    ASSIGN_OR_RETURN(saves.emplace_back(), TakeSave(text));
  }
  return saves;
}

}  // namespace moose
