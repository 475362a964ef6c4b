#include "worker/executor.h"

#include <algorithm>
#include <mutex>

#include "ir/interruption.h"
#include "ir/memory.h"
#include "kernels/bits.h"
#include "kernels/parallel.h"

namespace moose {
namespace {

// Tile calls for each task of the thread pool: about half a millisecond of work.
constexpr int64_t kCallsPerTask = 2048;

// A thread keeps this much scratch memory at most, since no session accounts for it.
constexpr size_t kMostKeptScratch = size_t{512} << 10;

std::byte* ThreadScratch(size_t size, Buffer& large) {
  if (size > kMostKeptScratch) return (large = Buffer::Allocate(size)).data();
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  thread_local std::vector<Line> scratch;
  if (scratch.size() * sizeof(Line) < size) scratch.resize(size / sizeof(Line) + 1);
  return reinterpret_cast<std::byte*>(scratch.data());
}

class Executor {
 public:
  Executor(const Plan& plan, const Graph& source, const NamedTensors& feeds, const RunKeys& keys,
           Rendezvous& rendezvous, uint64_t first_key)
      : source_(source),
        feeds_(feeds),
        keys_(keys),
        rendezvous_(rendezvous),
        first_key_(first_key),
        slots_(plan.slots) {}

  Status Run(const Plan::Step& step) {
    RETURN_IF_ERROR(std::visit([this](const auto& action) { return Run(action); }, step.action));
    for (const Plan::Slot slot : step.last_used) slots_[slot] = {};
    return OkStatus();
  }

  Execution Finish() && { return std::move(execution_); }

 private:
  Status RunTiles(const Plan::Compute& compute, int64_t first_tile, int64_t end_tile) const {
    Buffer large_scratch;
    std::byte* const scratch = ThreadScratch(compute.scratch_bytes, large_scratch);
    thread_local std::vector<const std::byte*> operands;
    for (int64_t tile = first_tile; tile < end_tile; ++tile) {
      const auto address = [&](const Plan::Place& place) {
        return place.slot == Plan::Place::kScratch
                   ? scratch + place.offset
                   : slots_[place.slot].data() + tile * place.tile_bytes;
      };
      const int64_t first = tile * compute.tile;
      const int64_t count = std::min(compute.tile, compute.count - first);
      for (const Plan::Call& call : compute.calls) {
        operands.clear();
        for (const Plan::Place& place : call.operands) operands.push_back(address(place));
        const Status status =
            call.run({operands.data(), address(call.result), first, count, &keys_});
        if (!status.ok()) return At(source_.Describe(call.origin), status);
      }
    }
    return OkStatus();
  }

  Status Run(const Plan::Compute& compute) {
    for (const auto& [slot, size] : compute.results) {
      // What peers and clients leave half sent or unread is in no session's estimate.
      if (!BuffersHaveRoomFor(size)) return DoesNotFit("a value", size);
      slots_[slot] = Buffer::Allocate(size);
    }
    if (compute.count == 0) return OkStatus();
    const int64_t tiles = (compute.count - 1) / compute.tile + 1;
    if (compute.count >= kTile) Checkpoint();
    const int64_t tiles_per_task = kCallsPerTask / compute.calls.size() + 1;
    if (tiles < 4 * tiles_per_task) return RunTiles(compute, 0, tiles);

    std::vector<Status> statuses((tiles - 1) / tiles_per_task + 1);
    ParallelFor(std::ssize(statuses), [&](int64_t task) {
      const int64_t first = task * tiles_per_task;
      statuses[task] = RunTiles(compute, first, std::min(tiles, first + tiles_per_task));
    });
    for (const Status& status : statuses) RETURN_IF_ERROR(status);
    return OkStatus();
  }

  Status Run(const Plan::Alias& alias) {
    slots_[alias.to] = slots_[alias.from].Slice(alias.offset, alias.size);
    return OkStatus();
  }

  Status Run(const Plan::Constant& constant) {
    slots_[constant.slot] = constant.value;
    return OkStatus();
  }

  Status Run(const Plan::Feed& feed) {
    slots_[feed.slot] = feeds_.at(feed.key).buffer();
    return OkStatus();
  }

  Status Run(const Plan::Send& send) {
    const Buffer payload = send.slot == Plan::Place::kScratch ? Buffer() : slots_[send.slot];
    execution_.bytes_sent += static_cast<int64_t>(payload.size());
    rendezvous_.Send(send.peer, first_key_ + send.key, payload);
    return OkStatus();
  }

  Status Run(const Plan::Receive& receive) {
    ASSIGN_OR_RETURN(Buffer payload, rendezvous_.Receive(receive.peer, first_key_ + receive.key));
    if (payload.size() != receive.size) {
      return InvalidArgument("{} sent {} bytes where the plan has {}", source_.roles[receive.peer],
                             payload.size(), receive.size);
    }
    if (receive.slot != Plan::Place::kScratch) slots_[receive.slot] = std::move(payload);
    return OkStatus();
  }

  Status Run(const Plan::Flush&) {
    rendezvous_.Flush();
    return rendezvous_.status();
  }

  Status Run(const Plan::Output& output) {
    if (output.type.dtype != DType::kUnit) {
      execution_.outputs[output.tag] = Tensor(output.type, slots_[output.slot]);
    }
    return OkStatus();
  }

  Status Run(const Plan::Save& save) {
    execution_.saves.push_back({Tensor(save.type, slots_[save.slot]), save.origin});
    return OkStatus();
  }

  const Graph& source_;
  const NamedTensors& feeds_;
  const RunKeys& keys_;
  Rendezvous& rendezvous_;
  uint64_t first_key_;
  std::vector<Buffer> slots_;
  Execution execution_;
};

// Fused calls go by the operation that the last of them serves. Empty for a step that takes no
// time.
std::string SpanName(const Plan::Step& step, const Graph& source) {
  if (const auto* compute = std::get_if<Plan::Compute>(&step.action)) {
    const Node& node = source[compute->calls.back().origin];
    return fmt::format("{} = {}", node.name, Name(node.op));
  }
  if (const auto* receive = std::get_if<Plan::Receive>(&step.action)) {
    return "waiting for " + source.roles[receive->peer];
  }
  return std::holds_alternative<Plan::Flush>(step.action) ? "sending" : "";
}

}  // namespace

StatusOr<Execution> Execute(const Plan& plan, const Graph& source, const NamedTensors& feeds,
                            const RunKeys& keys, Rendezvous& rendezvous, uint64_t first_key,
                            Activity& activity) {
  Executor executor(plan, source, feeds, keys, rendezvous, first_key);
  const double share = 1 / static_cast<double>(plan.steps.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    if (activity.tracing()) {
      if (const std::string name = SpanName(plan.steps[i], source); !name.empty())
        activity.Begin(name);
    }
    RETURN_IF_ERROR(executor.Run(plan.steps[i]));
    activity.set_progress(static_cast<double>(i + 1) * share);
  }
  return std::move(executor).Finish();
}

}  // namespace moose
