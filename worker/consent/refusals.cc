#include "worker/consent/refusals.h"

#include <absl/time/clock.h>
#include <fcntl.h>

#include "worker/consent/records.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

constexpr char kFolder[] = "refused";
constexpr char kProgramFile[] = "program.moose";
constexpr char kRequestFile[] = "request.json";  // Written last, so it marks a folder as whole.
constexpr const char* kFormatNames[] = {"textual", "msgpack", "bincode"};
constexpr size_t kLongestName = 256;

// Goes by the file system alone, so that it also clears what a kill left half written.
Status MakeRoom(const fs::path& folder, size_t needed) {
  ASSIGN_OR_RETURN(std::vector<fs::path> kept, ListFolder(folder));
  std::error_code ignored;
  std::ranges::sort(kept, std::greater(),
                    [&](const fs::path& path) { return fs::last_write_time(path, ignored); });
  size_t count = 1;
  for (const fs::path& path : kept) {
    for (const auto& file : fs::directory_iterator(path, ignored)) {
      if (file.is_regular_file(ignored)) needed += file.file_size(ignored);
    }
    if (++count > kMostKeptPrograms || needed > kMostKeptBytes) fs::remove_all(path, ignored);
  }
  return OkStatus();
}

}  // namespace

StatusOr<fs::path> KeepRefused(const fs::path& state, const Terms& asked, const ProgramFile& file) {
  const fs::path all = state / kFolder, folder = all / asked.Id();
  const Json request = {{"terms", ToJson(asked)},
                        {"name", file.name.substr(0, kLongestName)},
                        {"format", kFormatNames[static_cast<int>(file.format)]},
                        {"refused", TimeText(absl::Now())}};
  const size_t size = file.bytes.size() + Dump(request, 2).size();
  if (size > kMostKeptBytes / 4) {
    return InvalidArgument("it is past {} MiB", kMostKeptBytes / 4 >> 20);
  }
  RETURN_IF_ERROR(MakeFolder(all));
  ASSIGN_OR_RETURN(const Descriptor lock, OpenLocked(all, O_RDONLY));
  if (std::error_code error; fs::exists(folder / kRequestFile, error)) return folder;
  RETURN_IF_ERROR(MakeRoom(all, size));
  RETURN_IF_ERROR(MakeFolder(folder));
  RETURN_IF_ERROR(ReplaceFile(folder / kProgramFile, file.bytes));
  RETURN_IF_ERROR(WriteRecord(folder / kRequestFile, request));
  return folder;
}

StatusOr<KeptProgram> ReadKept(const fs::path& folder) {
  KeptProgram kept{folder};
  RETURN_IF_ERROR(ReadRecord(folder / kRequestFile, [&](const Json& record) -> Status {
    ASSIGN_OR_RETURN(kept.asked, TermsFrom(record.at("terms")));
    ASSIGN_OR_RETURN(kept.format, FormatNamed(record.at("format").get<std::string>()));
    ASSIGN_OR_RETURN(kept.refused, TimeFrom(record.at("refused")));
    record.at("name").get_to(kept.name);
    return OkStatus();
  }));
  return kept;
}

StatusOr<std::shared_ptr<const Program>> ProgramOf(const KeptProgram& kept) {
  const fs::path path = kept.folder / kProgramFile;
  ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(path));
  ASSIGN_OR_RETURN(auto program, Program::Create({path, std::string(bytes.view()), kept.format}));
  if (ConsentDigest(*program, {kept.asked.guard}) == kept.asked.digest) return program;
  return Error(StatusCode::kDataLoss, "{} is not the program that was refused: its digest differs",
               path.string());
}

StatusOr<std::vector<KeptProgram>> ListKept(const fs::path& state) {
  ASSIGN_OR_RETURN(const auto folders, ListFolder(state / kFolder));
  std::vector<KeptProgram> all;
  for (const fs::path& folder : folders) {
    if (StatusOr<KeptProgram> kept = ReadKept(folder); kept.ok()) all.push_back(*std::move(kept));
  }
  std::ranges::stable_sort(all, {}, &KeptProgram::refused);
  return all;
}

Status ForgetApproved(const fs::path& state, const Terms& terms) {
  ASSIGN_OR_RETURN(const auto all, ListKept(state));
  for (const KeptProgram& kept : all) {
    if (kept.asked.digest != terms.digest || !terms.Excess(kept.asked).empty()) continue;
    ASSIGN_OR_RETURN(const Descriptor lock, OpenLocked(state / kFolder, O_RDONLY));
    std::error_code ignored;
    fs::remove_all(kept.folder, ignored);
  }
  return OkStatus();
}

}  // namespace moose
