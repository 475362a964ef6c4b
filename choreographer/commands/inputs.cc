#include "choreographer/commands/inputs.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "choreographer/runtime.h"
#include "worker/csv/numbers.h"
#include "worker/data_file.h"
#include "worker/elements.h"
#include "worker/files.h"

namespace moose {
namespace {

StatusOr<Tensor> ParseValue(const std::string& text, const std::string& query, DType dtype) {
  // A string is often a key for Load, so one that looks like a file's name is still only text.
  if (dtype == DType::kString) return Tensor::OfString(text);
  if (const StatusOr<DataFormat> format = DataFormatOf(text); format.ok()) {
    ASSIGN_OR_RETURN(const Buffer file, ReadFile(text));
    StatusOr<Tensor> value = DecodeData(*format, file, query, dtype);
    return value.ok() ? value : At(text, value.status());
  }
  if (dtype == DType::kShape) {
    ASSIGN_OR_RETURN(const Dims dims, ParseExtents(text));
    return Tensor::OfShape(dims);
  }
  if (kFileNumbers.Has(dtype) && text.find(',') == std::string::npos) {
    Tensor number = Tensor::Allocate({dtype});
    if (CsvNumbers('.').Read(text, dtype, number.buffer().data()) == CsvNumbers::Outcome::kRead) {
      return number;
    }
  }
  return InvalidArgument("{:?} is not a .npy file, a .csv file or a number that {} can hold", text,
                         Name(dtype));
}

}  // namespace

StatusOr<Graph> ReadGraphFile(const ProgramFlags& flags) {
  ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(flags.path, kMaxProgramBytes));
  return ReadGraph(bytes.view(), flags.format.value_or(Format::kTextual), flags.path);
}

StatusOr<std::shared_ptr<const Program>> ReadProgram(const ProgramFlags& flags) {
  ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(flags.path, kMaxProgramBytes));
  return Program::Create(
      {flags.path, std::string(bytes.view()), flags.format.value_or(Format::kTextual)});
}

StatusOr<std::shared_ptr<const Program>> ReadProgram(ProgramFlags flags, const SessionFile& session,
                                                     const std::string& session_path) {
  if (flags.path.empty()) {
    if (session.program.empty()) {
      return InvalidArgument("{} names no program; give it a [computation] with a `path`",
                             session_path);
    }
    flags.path = session.program;
    flags.format = flags.format.value_or(session.format);
  }
  return ReadProgram(flags);
}

StatusOr<Dims> ParseExtents(std::string_view text) {
  Dims dims;
  if (text == "scalar") return dims;
  for (const auto& extent :
       absl::StrSplit(absl::string_view(text.data(), text.size()), absl::ByAnyChar("x,"))) {
    if (!absl::SimpleAtoi(extent, &dims.emplace_back())) {
      return InvalidArgument("{:?} is not a shape such as 2x3, 5 or scalar", text);
    }
  }
  RETURN_IF_ERROR(CheckDims(dims));
  return dims;
}

Status CheckShapeNames(const Graph& graph, const Shapes& shapes) {
  std::set<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kInput) names.insert(node.Get<std::string>("arg_name"));
    if (node.op == Op::kLoad || node.op == Op::kSelect) names.insert(node.name);
  }
  for (const auto& [name, dims] : shapes) {
    if (names.contains(name)) continue;
    return InvalidArgument("--shape {}: {} has no Input, Load or Select of that name; it has {}",
                           name, graph.file,
                           names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  }
  return OkStatus();
}

StatusOr<NamedTensors> ReadArguments(const Program& program, const InputFlags& flags) {
  NamedTensors arguments;
  for (const auto& [name, value] : flags.values) {
    RETURN_IF_ERROR(CheckArgumentName(program, name));
    const auto parameter = std::ranges::find(program.parameters, name, &Parameter::name);
    if (parameter == program.parameters.end()) continue;
    const std::string query = flags.queries.contains(name) ? flags.queries.at(name) : "";
    const StatusOr<Tensor> argument = ParseValue(value, query, parameter->dtype);
    if (!argument.ok()) return At("--input " + name, argument.status());
    arguments[name] = *argument;
  }
  return arguments;
}

StatusOr<std::map<std::string, std::shared_ptr<Storage>>> OpenFolders(const Program& program,
                                                                      const Assignments& folders) {
  std::map<std::string, std::shared_ptr<Storage>> storage;
  // A spare folder is as harmless as a session's spare role, unless it is a misspelt needed one.
  const bool one_is_lacking = std::ranges::any_of(program.file_strings, [&](const auto& use) {
    return !folders.contains(program.graph.roles[program.graph[use.first].host()]);
  });
  for (const auto& [role, folder] : folders) {
    if (one_is_lacking && program.graph.FindRole(role) < 0) {
      return InvalidArgument("--storage {}: {} has no such role; it has {}", role,
                             program.file.name, fmt::join(program.graph.roles, ", "));
    }
    ASSIGN_OR_RETURN(storage[role], OpenFolderStorage(folder));
  }
  return storage;
}

}  // namespace moose
