#include "tests/fuzz/targets.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "choreographer/local_runtime.h"
#include "compiler/passes.h"
#include "ir/crypto.h"
#include "worker/config_file.h"
#include "worker/data_file.h"
#include "worker/files.h"
#include "worker/session_file.h"
#include "worker/state/share_file.h"

namespace moose::fuzz {
namespace {

namespace fs = std::filesystem;

Seeds FilesIn(const fs::path& folder, std::string_view extension, size_t most_bytes) {
  Seeds files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, missing)) {
    if (entry.path().extension() != extension) continue;
    files.emplace_back(ReadFile(entry.path()).value().view().substr(0, most_bytes));
  }
  std::ranges::sort(files);
  return files;
}

Tensor Sample(DType dtype, const Dims& dims) {
  if (dtype == DType::kString) return Tensor::OfString("x.npy");
  if (dtype == DType::kShape) return Tensor::OfShape(dims);
  Tensor value = Tensor::Allocate({dtype, kNumbers.Has(dtype) ? dims : Dims()});
  std::ranges::fill(value.elements<uint8_t>(), 1);
  if (dtype == DType::kFloat64) std::ranges::fill(value.elements<double>(), 0.75);
  return value;
}

class SampleStorage : public Storage {
 public:
  explicit SampleStorage(Dims dims) : dims_(std::move(dims)) {}

  StatusOr<Tensor> Load(std::string_view, std::string_view, DType dtype) override {
    return Sample(dtype, dims_);
  }
  StatusOr<Reservation> Reserve(std::string_view) override { return std::make_shared<int>(); }
  Status CheckSave(std::string_view, const TensorType&) override { return OkStatus(); }
  StatusOr<Publish> Prepare(std::string_view, const Tensor&) override {
    return Publish([] { return OkStatus(); });
  }

 private:
  const Dims dims_;
};

// Reads, prints, lowers and runs, since a submitter reaches all of that.
template <Format kFormat>
Status RunProgram(std::string_view input) {
  ASSIGN_OR_RETURN(const auto program, Program::Create({"fuzz", std::string(input), kFormat}));
  const std::string text = WriteGraph(program->graph, Format::kTextual).value();
  const StatusOr<Graph> again = ReadGraph(text, Format::kTextual, "printed");
  MOOSE_CHECK(again.ok() && again->size() == program->graph.size());

  const Dims shapes[] = {{3}, {3, 3}, {1}, {3}, {3, 3}, {}, {2, 0}, {2, 1, 3}};
  const Dims& dims = shapes[input.size() % std::size(shapes)];
  Submission submission{.program = program, .timeout = absl::Seconds(2)};
  for (const Parameter& parameter : program->parameters) {
    submission.arguments[parameter.name] = Sample(parameter.dtype, dims);
  }
  std::map<std::string, std::shared_ptr<Storage>> storage;
  for (const std::string& role : program->graph.roles) {
    storage[role] = std::make_shared<SampleStorage>(dims);
  }
  LocalRuntime(std::move(storage)).Run(submission).IgnoreError();
  return OkStatus();
}

// Each that has a new kind of operation: as it is written, and lowered to host operations.
template <Format kFormat>
Seeds ProgramSeeds(const Seeds& programs) {
  constexpr size_t kMostBytes = 16 << 10;
  Seeds seeds;
  std::set<std::tuple<Op, Placement::Kind, DType>> kinds;
  const auto add = [&](const StatusOr<Graph>& graph) {
    const StatusOr<std::string> file = graph.ok() ? WriteGraph(*graph, kFormat) : graph.status();
    if (file.ok() && file->size() <= kMostBytes) seeds.push_back(*file);
  };
  for (const std::string& text : programs) {
    const auto program = Program::Create({"seed", text});
    if (!program.ok()) continue;
    const size_t known = kinds.size();
    for (const Node& node : (*program)->graph.nodes) {
      kinds.emplace(node.op, node.placement.kind, node.result.dtype);
    }
    if (kinds.size() == known) continue;
    add((*program)->graph);
    Shapes shapes;
    for (const Parameter& parameter : (*program)->parameters) shapes[parameter.name] = {3};
    std::ostream nowhere(nullptr);
    add(RunPasses((*program)->graph, DefaultPasses(), shapes, {}, nowhere));
  }
  return seeds;
}

constexpr DType kLoadable[] = {DType::kFloat64, DType::kFloat32, DType::kInt64, DType::kUint8,
                               DType::kRing128, DType::kBit,     DType::kString};

// The query, the separator and the file, which is read as each dtype and written again.
template <DataFormat kFormat>
Status RunDataFile(std::string_view input) {
  std::string_view query;
  if (const size_t end = input.find(kSeparator); end != std::string_view::npos) {
    query = input.substr(0, end);
    input.remove_prefix(end + std::string_view(kSeparator).size());
  }
  Status status = InvalidArgument("it is of no dtype");
  for (const DType dtype : kLoadable) {
    const StatusOr<Tensor> value = DecodeData(kFormat, Buffer::CopyOf(input), query, dtype);
    if (!value.ok()) continue;
    MOOSE_CHECK(value->dtype() == Stored(dtype));
    EncodeData(kFormat, *value).IgnoreError();
    status = OkStatus();
  }
  return status;
}

Seeds NpySeeds(const Seeds&) {
  Seeds seeds;
  for (const DType dtype : kLoadable) {
    for (const Dims& dims : {Dims(), Dims{2, 3}}) {
      const std::vector<Buffer> parts = EncodeData(DataFormat::kNpy, Sample(dtype, dims)).value();
      std::string& file = seeds.emplace_back();
      for (const Buffer& part : parts) file += part.view();
    }
  }
  return seeds;
}

Seeds CsvSeeds(const Seeds&) {
  Seeds seeds = {R"({"select_columns": ["b", "a"], "decimal": ","})" + std::string(kSeparator) +
                     "title\r\n\r\na;b;c\r\n1,5;\"2.000,25\";x\r\n-3e2;4;\"y\"\"\"\r\n",
                 R"({"header": false})" + std::string(kSeparator) + "\ufeff1\t0\n0\t1\n"};
  for (const std::string& start : FilesIn("examples", ".csv", 600)) {
    const std::string table = start.substr(0, start.rfind('\n'));
    if (RunDataFile<DataFormat::kCsv>(table).ok()) seeds.push_back(table);  // Others need a query.
  }
  return seeds;
}

Status RunSessionFile(std::string_view input) {
  ParseConfig(input).IgnoreError();  // TOML too.
  return ParseSessionFile(input, "fuzz.session").status();
}

Seeds SessionFileSeeds(const Seeds&) {
  return {R"([computation]
path = "sum.moose"
format = "textual"

[[roles]]
name = "alice"
endpoint = "localhost:50000"
identity = 'alice'

[[roles]]
name = "bob"
endpoint = "[::1]:50001"
)"};
}

// Without its digest, which no mutation would get right.
Status RunShareFile(std::string_view input) {
  const std::string file = std::string(input) + Sha256().Add(input).Finish();
  ASSIGN_OR_RETURN(const auto saves,
                   DecodeShareFile(Tensor::Of({DType::kUint8, {std::ssize(file)}}, file)));
  const auto again = DecodeShareFile(EncodeShareFile(saves));
  MOOSE_CHECK(again.ok() &&
              std::ranges::equal(*again, saves, {}, &StoredPart::parts, &StoredPart::parts));
  return OkStatus();
}

Seeds ShareFileSeeds(const Seeds&) {
  Seeds files = FilesIn("python/tests/shares", ".shares", std::string::npos);
  for (std::string& file : files) file.resize(file.size() - Sha256().Finish().size());
  return files;
}

constexpr Target kTargets[] = {
    {"text", RunProgram<Format::kTextual>, ProgramSeeds<Format::kTextual>},
    {"msgpack", RunProgram<Format::kMsgpack>, ProgramSeeds<Format::kMsgpack>},
    {"bincode", RunProgram<Format::kBincode>, ProgramSeeds<Format::kBincode>},
    {"npy", RunDataFile<DataFormat::kNpy>, NpySeeds},
    {"csv", RunDataFile<DataFormat::kCsv>, CsvSeeds},
    {"onnx", RunOnnx, OnnxSeeds},
    {"session", RunSessionFile, SessionFileSeeds},
    {"shares", RunShareFile, ShareFileSeeds},
    {"state", RunStateFolder, StateFolderSeeds},
    {"peer", RunPeerStream, PeerStreamSeeds},
    {"client", RunClientStream, ClientStreamSeeds},
};

}  // namespace

std::span<const Target> Targets() { return kTargets; }

Seeds SeedPrograms(const std::string& more) {
  Seeds programs = FilesIn("examples", ".moose", std::string::npos);
  std::ranges::move(FilesIn(more, ".moose", std::string::npos), std::back_inserter(programs));
  return programs;
}

}  // namespace moose::fuzz
