#include "choreographer/commands/import.h"

#include <sys/stat.h>

#include <climits>
#include <filesystem>
#include <iostream>

#include "ir/formats.h"
#include "worker/data_file.h"
#include "worker/files.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

bool IsSameFile(const std::string& first, const std::string& second) {
  std::error_code error;
  return !first.empty() && !second.empty() &&
         fs::weakly_canonical(fs::absolute(first, error), error) ==
             fs::weakly_canonical(fs::absolute(second, error), error);
}

Status WriteWeights(const std::string& path, const Tensor& weights) {
  ASSIGN_OR_RETURN(const std::vector<Buffer> parts, EncodeData(DataFormat::kNpy, weights));
  const mode_t usual = umask(S_IRWXG | S_IRWXO);
  const Status status = WriteFile(path, parts);
  umask(usual);
  return status;
}

}  // namespace

Status ImportCommand(const ImportFlags& flags) {
  if (IsSameFile(flags.model, flags.program) || IsSameFile(flags.model, flags.weights) ||
      IsSameFile(flags.program, flags.weights)) {
    return InvalidArgument("the model, the program and the weights must be three files");
  }
  ImportOptions options = flags.options;
  if (!flags.weights.empty()) {
    if (DataFormatOf(flags.weights).value_or(DataFormat::kCsv) != DataFormat::kNpy) {
      return InvalidArgument("the name of the weights file must end in .npy");
    }
    options.weights_key = fs::path(flags.weights).filename();
    if (options.weights_owner.empty()) options.weights_owner = options.parties.back();
  }
  ASSIGN_OR_RETURN(const Buffer file, ReadFile(flags.model, INT_MAX));
  const StatusOr<Model> model = ImportOnnx(file.view(), options);
  if (!model.ok()) return At(flags.model, model.status());

  ASSIGN_OR_RETURN(const std::string text, WriteGraph(model->program, Format::kTextual));
  if (!flags.weights.empty()) RETURN_IF_ERROR(WriteWeights(flags.weights, model->weights));
  if (!flags.program.empty()) return WriteFile(flags.program, text);
  std::cout << text;
  return OkStatus();
}

}  // namespace moose
