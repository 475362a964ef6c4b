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

// No Draw has a stream from here on.
constexpr uint64_t kFirstLoopStream = uint64_t{1} << 63;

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
        plan_(plan),
        frames_{{.keys = keys}},
        rendezvous_(rendezvous),
        first_key_(first_key),
        slots_(plan.slots) {}

  // Null at the end.
  const Plan::Step* next() const {
    return next_ < plan_.steps.size() ? &plan_.steps[next_] : nullptr;
  }

  Status RunNext() {
    const Plan::Step& step = plan_.steps[next_++];
    RETURN_IF_ERROR(std::visit([this](const auto& action) { return Run(action); }, step.action));
    for (const Plan::Slot slot : step.last_used) slots_[slot] = {};
    return OkStatus();
  }

  // From 0 to 1, as if each outermost loop took as long as its steps would once.
  double progress() const {
    auto done = static_cast<double>(next_);
    if (frames_.size() > 1) {
      const Frame& loop = frames_[1];
      const auto first = static_cast<double>(loop.first_step);
      const double steps = static_cast<double>(loop.begin->end) - first;
      done = first + (static_cast<double>(loop.index) * steps + done - first) /
                         static_cast<double>(loop.begin->count);
    }
    return done / static_cast<double>(plan_.steps.size());
  }

  Execution Finish() && { return std::move(execution_); }

 private:
  // The program, or one iteration of a loop.
  struct Frame {
    const Plan::BeginLoop* begin = nullptr;
    size_t first_step = 0;
    int64_t index = 0;
    int64_t repetition = 0;  // Counts on through the iterations of the loops around it.
    RunKeys keys;
  };

  std::string Describe(NodeId origin) const {
    std::string where = source_.Describe(origin);
    for (const Frame& frame : std::span(frames_).subspan(1)) {
      where += fmt::format(", at {} = {}", source_[frame.begin->origin].name, frame.index);
    }
    return where;
  }

  uint64_t KeyOf(uint64_t key, int64_t iterations_ago = 0) const {
    return Repeated(first_key_ + key, frames_.back().repetition - iterations_ago);
  }

  // Each iteration has keys of its own, so its draws are fresh.
  void DeriveKeys() {
    Frame& frame = frames_.back();
    const Frame& outer = frames_[frames_.size() - 2];
    frame.repetition = outer.repetition * frame.begin->count + frame.index;
    for (size_t role = 0; role < frame.keys.shared_with.size(); ++role) {
      frame.keys.shared_with[role] =
          outer.keys.shared_with[role].Derived(kFirstLoopStream + frame.begin->loop, frame.index);
    }
  }

  Status Run(const Plan::BeginLoop& begin) {
    frames_.push_back({.begin = &begin, .first_step = next_, .keys = frames_.back().keys});
    DeriveKeys();
    return OkStatus();
  }

  Status Run(const Plan::EndLoop& end) {
    // One carried value may be the next of another.
    std::vector<Buffer> values;
    for (const auto& [to, from] : end.carried) values.push_back(slots_[from]);
    for (size_t i = 0; i < values.size(); ++i) slots_[end.carried[i].first] = std::move(values[i]);

    Frame& frame = frames_.back();
    const int64_t done = frame.index + 1;
    if (done == frame.begin->count) {
      frames_.pop_back();
      return OkStatus();
    }
    for (const auto& [peer, key, stride] : end.granted) {
      if (done % stride == 0 && done + stride < frame.begin->count) {
        rendezvous_.Send(peer, KeyOf(key), {});
      }
    }
    // A party that only sends gathers the iterations of a stride into one frame.
    for (const auto& [peer, key, stride] : end.needed) {
      if (done % stride != 0) continue;
      rendezvous_.Flush();
      if (done > stride) RETURN_IF_ERROR(rendezvous_.Receive(peer, KeyOf(key, stride)).status());
    }
    Checkpoint();
    frame.index = done;
    DeriveKeys();
    next_ = frame.first_step;
    return OkStatus();
  }

  Status Run(const Plan::Index& index) {
    const auto is_its = [&](const Frame& frame) {
      return frame.begin && frame.begin->loop == index.loop;
    };
    const std::array value = {std::ranges::find_if(frames_, is_its)->index};
    slots_[index.slot] = Tensor::Of({DType::kUint64, Dims()}, value).buffer();
    return OkStatus();
  }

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
            call.run({operands.data(), address(call.result), first, count, &frames_.back().keys});
        if (!status.ok()) return At(Describe(call.origin), status);
      }
    }
    return OkStatus();
  }

  Status Run(const Plan::Compute& compute) {
    for (const auto& [slot, size] : compute.results) {
      if (compute.recycled && slots_[*compute.recycled].is_unshared()) {
        slots_[slot] = slots_[*compute.recycled];
        continue;
      }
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
    const Buffer part = slots_[alias.from].Slice(alias.offset, alias.size);
    slots_[alias.to] = alias.copies ? Buffer::CopyOf(part.view()) : part;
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
    rendezvous_.Send(send.peer, KeyOf(send.key), payload);
    return OkStatus();
  }

  Status Run(const Plan::Receive& receive) {
    ASSIGN_OR_RETURN(Buffer payload, rendezvous_.Receive(receive.peer, KeyOf(receive.key)));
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
    execution_.saves.push_back({Tensor(save.type, slots_[save.slot]), save.origin, save.stored_as});
    return OkStatus();
  }

  const Graph& source_;
  const NamedTensors& feeds_;
  const Plan& plan_;
  std::vector<Frame> frames_;
  Rendezvous& rendezvous_;
  uint64_t first_key_;
  std::vector<Buffer> slots_;
  size_t next_ = 0;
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
  while (const Plan::Step* step = executor.next()) {
    if (activity.tracing()) {
      if (const std::string name = SpanName(*step, source); !name.empty()) activity.Begin(name);
    }
    RETURN_IF_ERROR(executor.RunNext());
    activity.set_progress(executor.progress());
  }
  return std::move(executor).Finish();
}

}  // namespace moose
