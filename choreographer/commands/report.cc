#include "choreographer/commands/report.h"

#include <unistd.h>

#include <iostream>

#include "choreographer/trace.h"
#include "worker/files.h"

namespace moose {
namespace {

Status CheckWritable(const std::filesystem::path& path) {
  if (access(path.c_str(), W_OK) == 0) return OkStatus();
  return At(path.string(), SystemError("cannot write"));
}

}  // namespace

Status PrepareReport(const ReportFlags& flags) {
  std::error_code error;
  if (!flags.output_dir.empty()) {
    std::filesystem::create_directories(flags.output_dir, error);
    if (error) return InvalidArgument("--output-dir {}: {}", flags.output_dir, error.message());
    RETURN_IF_ERROR(CheckWritable(flags.output_dir));
  }
  if (flags.stats.empty()) return OkStatus();
  const std::filesystem::path stats = flags.stats;
  if (is_directory(stats, error)) return InvalidArgument("--stats {}: is a folder", flags.stats);
  return CheckWritable(exists(stats, error) ? stats : absolute(stats, error).parent_path());
}

Status Report(const ReportFlags& flags, const RunResult& result,
              std::span<const std::string> tags) {
  if (!flags.output_dir.empty()) RETURN_IF_ERROR(WriteOutputFolder(result, flags.output_dir));
  if (!flags.stats.empty()) RETURN_IF_ERROR(WriteFile(flags.stats, StatsJson(result)));
  if (!flags.trace.empty()) RETURN_IF_ERROR(WriteFile(flags.trace, TraceJson(result)));
  if (flags.json) {
    PrintJson(result, std::cout);
  } else {
    PrintReadably(result, tags, std::cout);
  }
  return OkStatus();
}

}  // namespace moose
