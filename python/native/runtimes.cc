#include <future>

#include "choreographer/local_runtime.h"
#include "choreographer/rehearsal.h"
#include "choreographer/remote_runtime.h"
#include "python/native/native.h"
#include "worker/consent/terms.h"
#include "worker/memory_storage.h"

namespace moose::python {
namespace {

using Storages = std::map<std::string, std::shared_ptr<Storage>>;

constexpr std::chrono::milliseconds kTick(50);

// Python handles Ctrl-C only between its own instructions, so `work` gets a thread, and this one
// wakes up to look for signals and to call `tick`. If either raises, the work is stopped first.
template <typename Work>
auto Interruptibly(const py::function& tick, Work work) {
  std::stop_source stop;
  auto result = std::async(std::launch::async, work, stop.get_token());
  const auto is_done = [&] {
    const py::gil_scoped_release released;
    return result.wait_for(kTick) == std::future_status::ready;
  };
  try {
    while (!is_done()) {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      tick();
    }
  } catch (...) {
    const py::gil_scoped_release released;
    stop.request_stop();
    result.wait();
    throw;
  }
  return OrRaise(result.get());
}

// Python may write to what it gets, so that must be nothing that an argument, a plan or a storage
// of this process still holds.
Tensor Own(const Tensor& tensor) { return {tensor.type(), Buffer::CopyOf(tensor.buffer().view())}; }

py::tuple Run(Runtime& runtime, std::shared_ptr<Program> program, NamedTensors arguments,
              std::string session_id, std::string_view guard, std::pair<double, double> links,
              std::optional<double> timeout, const py::function& tick) {
  const std::optional<Guard> mode = GuardNamed(guard);
  if (!mode) throw py::value_error(fmt::format("{:?} is not fast, careful or off", guard));
  const Submission submission{
      .program = std::move(program),
      .arguments = std::move(arguments),
      .options = {*mode, OrRaise<py::value_error>(LinksOf(links.first, links.second))},
      .session_id = std::move(session_id),
      .timeout = timeout ? absl::Seconds(*timeout) : absl::InfiniteDuration()};
  RunResult result =
      Interruptibly(tick, [&](std::stop_token stop) { return runtime.Run(submission, stop); });
  const bool is_remote = dynamic_cast<RemoteRuntime*>(&runtime) != nullptr;
  py::dict outputs, stats;
  for (const std::string& tag : submission.program->output_tags) {
    if (auto output = result.outputs.extract(tag)) {
      outputs[py::str(tag)] = is_remote ? output.mapped() : Own(output.mapped());
    }
  }
  for (const auto& [role, party] : result.stats) {
    stats[py::str(role)] =
        py::make_tuple(party.seconds, party.compile_seconds, party.bytes_sent, party.rounds,
                       party.reran_carefully, party.peak_memory_bytes);
  }
  return py::make_tuple(outputs, stats);
}

py::tuple RehearseProgram(std::shared_ptr<Program> program, NamedTensors arguments,
                          const Storages& storages, const py::function& tick) {
  const Submission submission{.program = std::move(program), .arguments = std::move(arguments)};
  const Rehearsal rehearsal = Interruptibly(
      tick, [&](std::stop_token stop) { return Rehearse(submission, storages, stop); });
  const Graph& graph = submission.program->graph;
  py::list rows;
  for (const Rehearsed& row : rehearsal.operations) {
    rows.append(
        py::make_tuple(graph[row.id].name, row.largest, row.headroom, row.error, row.undefined));
  }
  return py::make_tuple(rows, ToTable(graph, rehearsal), Message(rehearsal.failure));
}

std::unique_ptr<Runtime> Connect(const std::map<std::string, std::string>& endpoints,
                                 const std::optional<std::string>& certs,
                                 const std::string& identity) {
  std::vector<Member> members;
  for (const auto& [role, endpoint] : endpoints) members.push_back({role, "", endpoint});
  std::optional<Credentials> credentials;
  if (certs) credentials = OrRaise(LoadCredentials(*certs, identity));
  return OrRaise(RemoteRuntime::Create(std::move(members), std::move(credentials)));
}

void BindStorages(py::module_& module) {
  py::class_<Storage, std::shared_ptr<Storage>>(module, "Storage")
      .def_static("folder", [](const std::string& root) {
        return std::shared_ptr<Storage>(OrRaise(OpenFolderStorage(root)));
      });
  py::class_<MemoryStorage, Storage, std::shared_ptr<MemoryStorage>>(module, "MemoryStorage")
      .def(py::init<std::string>())
      .def("read", [](MemoryStorage& storage,
                      std::string_view key) { return Own(OrRaise(storage.Find(key))); })
      .def("write", [](MemoryStorage& storage, std::string_view key, const Tensor& value) {
        Check(storage.Save(key, value));
      });
}

}  // namespace

void BindRuntimes(py::module_& module) {
  BindStorages(module);
  py::class_<Runtime>(module, "Runtime")
      .def_static("local",
                  [](Storages storages) -> std::unique_ptr<Runtime> {
                    return std::make_unique<LocalRuntime>(std::move(storages));
                  })
      .def_static("remote", Connect)
      .def("run", Run)
      .def("progress", &Runtime::Progress, WithoutGil());
  module.def("rehearse", RehearseProgram);
}

}  // namespace moose::python
