#include "compiler/plan.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/lowering.h"
#include "ir/tensor_maps.h"
#include "kernels/bits.h"

namespace moose {
namespace {

using Kind = Kernel::Kind;
using Slot = Plan::Slot;

// A message of this size leaves at once, so that it travels while the round's work goes on.
constexpr size_t kLargeMessage = size_t{32} << 10;
// Work is counted in elements computed. This much takes about as long as a round.
constexpr int64_t kWorkOfARound = 400'000;
constexpr int64_t kWorkOfACall = 100;

// Hands out scratch memory, and takes it back after a value's last use.
class Scratch {
 public:
  uint32_t Take(size_t size) {
    std::vector<uint32_t>& idle = idle_[size];
    if (idle.empty())
      return static_cast<uint32_t>(std::exchange(end_, end_ + (size + 63) / 64 * 64));
    const uint32_t offset = idle.back();
    idle.pop_back();
    return offset;
  }
  void Give(uint32_t offset, size_t size) { idle_[size].push_back(offset); }
  size_t size() const { return end_; }

 private:
  absl::flat_hash_map<size_t, std::vector<uint32_t>> idle_;
  size_t end_ = 0;
};

class Planner {
 public:
  Planner(const Schedule& schedule, RoleId role)
      : schedule_(schedule), graph_(schedule.graph), role_(role), nodes_(graph_.size()) {}

  Status BindKernels(const Graph& source, Cpu cpu);
  Plan Finish() &&;

 private:
  struct NodeState {
    Kernel kernel;
    Slot slot = -1;
    int32_t task = -1;
    bool stored = false;  // Whether anything but the tiles of its own task reads it.
    bool ready = false;   // Of a value that is fetched on first use.
    bool leaves_task = false;
    // Made at its first use, so that it parts no tiles from each other.
    bool is_lazy_alias = false;
    int32_t uses = 0;
    bool is_carried_on = false;  // By a Next of its own loop.
  };

  // Nodes that run together: tile kernels on equally many elements, or one other node.
  struct Task {
    std::vector<NodeId> nodes;
    std::vector<NodeId> large_sends;
  };

  struct Round {
    std::vector<NodeId> nodes, receives, small_sends;
    std::vector<Task> tasks;
    std::vector<size_t> credits_needed, credits_granted;
    int64_t work = 0;
  };

  bool Is(NodeId id, Kind kind) const { return nodes_[id].kernel.kind == kind; }
  bool IsFetched(NodeId id) const {
    return (IsExecutorOp(graph_[id].op) && !IsRoot(graph_[id].op)) || nodes_[id].is_lazy_alias;
  }
  bool IsTiled(NodeId id) const { return Is(id, Kind::kTile) || Is(id, Kind::kSource); }
  // A source that only tiles read is computed anew in each task that needs it.
  bool IsInlined(NodeId id) const { return Is(id, Kind::kSource) && !nodes_[id].stored; }
  // An update of a loop's state comes last in the body, after all that reads the old state.
  bool EndsIteration(NodeId id) const {
    return nodes_[id].kernel.overwritable && nodes_[id].is_carried_on && nodes_[id].uses == 1;
  }
  int64_t Work(NodeId id) const;

  void GroupIntoTasks(Round& round);
  void EmitRound(const Round& round);
  void BeginLoop(LoopId loop);
  void EmitUpdates(LoopId loop);
  void EndLoop();
  void EmitTask(const Task& task);
  void EmitCompute(const Task& task);
  void EmitAlias(NodeId id);
  void EmitSend(NodeId id);
  Slot Use(NodeId id);
  Slot SlotOf(NodeId id);
  template <typename Action>
  void Push(Action action);

  const Schedule& schedule_;
  const Graph& graph_;
  RoleId role_;
  std::vector<NodeState> nodes_;
  std::vector<Round> rounds_;
  int32_t tasks_ = 0;
  Plan plan_;
  std::vector<Slot> touched_;      // By the step that is being made.
  std::vector<size_t> last_step_;  // By slot.
  bool unflushed_ = false;

  struct OpenLoop {
    LoopId loop;
    size_t begin;  // The position of its step.
    Slot slots;    // Those below this are from before it, and must last until it is over.
    std::vector<Slot> touched;
  };
  std::vector<OpenLoop> open_loops_;
  std::map<LoopId, std::vector<NodeId>>
      nexts_;  // With an entry for each loop that we take part in.
};

Status Planner::BindKernels(const Graph& source, Cpu cpu) {
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (node.host() != role_) continue;
    if (!IsExecutorOp(node.op)) {
      StatusOr<KernelCall> call = KernelCall::Create(graph_, node, cpu);
      if (!call.ok()) return At(source.Describe(node.origin), call.status());
      nodes_[id].kernel = std::move(*call).kernel();
    }
    nodes_[id].is_lazy_alias = Is(id, Kind::kAlias) && !node.is_root();
    for (const NodeId operand : node.operands) {
      ++nodes_[operand].uses;
      nodes_[id].is_lazy_alias &= !nodes_[operand].is_lazy_alias;  // Use must not recurse far.
      // A draw must run under the keys of its own loop. Spreading a scalar is not worth keeping.
      const Node& from = graph_[operand];
      const bool spreads = from.op == Op::kView && graph_[from.operands[0]].value.count() == 1;
      nodes_[operand].stored |= !Is(id, Kind::kTile) || (from.loop != node.loop && !spreads);
    }
    for (LoopId loop = node.loop; loop != kNoLoop && nexts_.try_emplace(loop).second;) {
      rounds_.resize(std::max<size_t>(rounds_.size(), schedule_.loops[loop].last_round + 1));
      loop = graph_.loops[loop].parent;
    }
    if (node.op == Op::kNext) {
      nexts_[node.loop].push_back(id);
      nodes_[node.operands[1]].is_carried_on = graph_[node.operands[1]].loop == node.loop;
    }
    if (schedule_.round[id] >= rounds_.size()) rounds_.resize(schedule_.round[id] + 1);
    rounds_[schedule_.round[id]].nodes.push_back(id);
  }
  return OkStatus();
}

int64_t Planner::Work(NodeId id) const {
  const Node& node = graph_[id];
  const int64_t terms = IsBilinear(node.op) ? graph_[node.operands[0]].value.dims.back() : 0;
  return kWorkOfACall + node.value.count() * (1 + terms / 4);
}

void Planner::GroupIntoTasks(Round& round) {
  const int32_t first_task = tasks_;
  absl::flat_hash_map<int64_t, int32_t> open;  // The latest task of tiles, by element count.
  for (const NodeId id : round.nodes) {
    const Node& node = graph_[id];
    round.work += Work(id);
    if (node.op == Op::kReceive) round.receives.push_back(id);
    if (node.op == Op::kSend) {
      const int32_t producer = nodes_[node.operands[0]].task - first_task;
      const bool early = producer >= 0 && schedule_.BytesOf(id) >= kLargeMessage;
      (early ? round.tasks[producer].large_sends : round.small_sends).push_back(id);
    }
    for (const NodeId operand : node.operands) {
      if (!nodes_[id].is_lazy_alias) break;
      nodes_[id].task = std::max(nodes_[id].task, nodes_[operand].task);
    }
    if (IsInlined(id) || IsFetched(id) || EndsIteration(id)) continue;

    int32_t earliest = first_task;  // The first task that this node could join.
    for (const NodeId operand : node.operands) {
      const bool needs_all = !Is(id, Kind::kTile) || nodes_[operand].is_lazy_alias;
      earliest = std::max(earliest, nodes_[operand].task + needs_all);
      if (!IsInlined(operand)) continue;
      for (const NodeId whole : graph_[operand].operands) {
        earliest = std::max(earliest, nodes_[whole].task + 1);
      }
    }
    const auto joined = IsTiled(id) ? open.find(node.value.count()) : open.end();
    if (joined != open.end() && joined->second >= earliest) {
      nodes_[id].task = joined->second;
    } else {
      nodes_[id].task = tasks_++;
      round.tasks.emplace_back();
      if (IsTiled(id)) open[node.value.count()] = nodes_[id].task;
      // What follows long work must not move ahead of it, and make it wait for a message.
      if (!IsTiled(id) && !Is(id, Kind::kAlias) && Work(id) > kWorkOfARound / 8) open.clear();
    }
    round.tasks[nodes_[id].task - first_task].nodes.push_back(id);
    for (const NodeId operand : node.operands) {
      nodes_[operand].leaves_task |= nodes_[operand].task != nodes_[id].task;
    }
  }
}

template <typename Action>
void Planner::Push(Action action) {
  for (const Slot slot : touched_) {
    last_step_[slot] = plan_.steps.size();
    const auto outlasts = std::ranges::upper_bound(open_loops_, slot, {}, &OpenLoop::slots);
    if (outlasts != open_loops_.end()) outlasts->touched.push_back(slot);
  }
  touched_.clear();
  plan_.steps.push_back({std::move(action)});
}

Slot Planner::SlotOf(NodeId id) {
  if (nodes_[id].slot < 0) {
    nodes_[id].slot = plan_.slots++;
    last_step_.push_back(0);
  }
  touched_.push_back(nodes_[id].slot);
  return nodes_[id].slot;
}

// Receives, constants, inputs and aliases are fetched just before their first use, so that a party
// does all it can before it waits.
Slot Planner::Use(NodeId id) {
  const Node& node = graph_[id];
  if (node.op == Op::kFinal) return Use(node.operands[1]);
  if (IsFetched(id) && !std::exchange(nodes_[id].ready, true)) {
    std::vector<Slot> touched = std::exchange(touched_, {});
    const Slot slot = SlotOf(id);
    if (nodes_[id].is_lazy_alias) {
      EmitAlias(id);
    } else if (node.op == Op::kReceive) {
      const NodeId send = schedule_.sends[id];
      Push(Plan::Receive{slot, graph_[send].host(), static_cast<uint64_t>(send),
                         node.value.ByteSize()});
      unflushed_ = false;
    } else if (node.op == Op::kConstant) {
      Push(Plan::Constant{slot, node.Get<Literal>("value").value.buffer()});
    } else if (node.op == Op::kLoop) {
      Push(Plan::Index{slot, node.loop});
    } else {
      Push(Plan::Feed{slot,
                      node.op == Op::kLoad ? ShapeKey(node) : node.Get<std::string>("arg_name")});
    }
    touched_ = std::move(touched);
  }
  return SlotOf(id);
}

void Planner::EmitCompute(const Task& task) {
  std::vector<NodeId> order;
  absl::flat_hash_map<NodeId, size_t> last_use;  // Of the nodes in `order`.
  for (const NodeId id : task.nodes) {
    for (const NodeId operand : graph_[id].operands) {
      if (IsInlined(operand) && last_use.try_emplace(operand).second) order.push_back(operand);
    }
    for (const NodeId operand : graph_[id].operands) {
      if (last_use.contains(operand)) last_use[operand] = order.size();
    }
    last_use.try_emplace(id);
    order.push_back(id);
  }

  const int64_t count = graph_[order[0]].value.count();
  Plan::Compute compute{count, IsTiled(order[0]) ? kTile : count};
  const auto tile_bytes = [&](NodeId id) {
    return graph_[id].value.ByteSize(std::min(count, kTile));
  };
  const auto in_slot = [&](NodeId id, Slot slot, bool tiled) {
    return Plan::Place{slot, 0, static_cast<uint32_t>(tiled ? tile_bytes(id) : 0)};
  };
  Scratch scratch;
  absl::flat_hash_map<NodeId, Plan::Place> in_scratch;
  for (size_t position = 0; position < order.size(); ++position) {
    const NodeId id = order[position];
    const Node& node = graph_[id];
    Plan::Call call{.run = IsInlined(id) ? nodes_[id].kernel.run : std::move(nodes_[id].kernel.run),
                    .origin = node.origin};
    for (const NodeId operand : node.operands) {
      const auto found = in_scratch.find(operand);
      call.operands.push_back(found != in_scratch.end()
                                  ? found->second
                                  : in_slot(operand, Use(operand), Is(id, Kind::kTile)));
    }
    if (IsInlined(id) || (IsTiled(id) && !nodes_[id].stored && !nodes_[id].leaves_task)) {
      call.result = in_scratch[id] = {.offset = scratch.Take(tile_bytes(id))};
    } else {
      call.result = in_slot(id, SlotOf(id), IsTiled(id));
      compute.results.emplace_back(call.result.slot, node.value.ByteSize());
    }
    for (const NodeId operand : node.operands) {
      const auto found = in_scratch.find(operand);
      if (found == in_scratch.end() || last_use[operand] != position) continue;
      scratch.Give(found->second.offset, tile_bytes(operand));
      in_scratch.erase(found);
    }
    compute.calls.push_back(std::move(call));
  }
  compute.scratch_bytes = scratch.size();
  if (const std::optional<int> operand = nodes_[order[0]].kernel.overwritable) {
    compute.recycled = compute.calls[0].operands[*operand].slot;
  }
  Push(std::move(compute));
}

void Planner::EmitAlias(NodeId id) {
  const Node& node = graph_[id];
  for (const NodeId operand : node.operands) Use(operand);
  // A part that shared the buffer of a loop's state would keep that from being updated in place.
  const Node& whole = graph_[node.operands[0]];
  const bool is_state = whole.op == Op::kCarry || whole.op == Op::kSetAt || whole.op == Op::kFinal;
  Push(Plan::Alias{SlotOf(id), Use(node.operands[0]), nodes_[id].kernel.alias_offset,
                   node.value.ByteSize(), is_state && node.value.count() < whole.value.count()});
}

void Planner::EmitTask(const Task& task) {
  const NodeId id = task.nodes[0];
  const Node& node = graph_[id];
  if (Is(id, Kind::kAlias)) return EmitAlias(id);
  if (!IsExecutorOp(node.op)) return EmitCompute(task);
  std::vector<Slot> operands;
  for (const NodeId operand : node.operands) operands.push_back(Use(operand));
  if (node.op == Op::kSave) {
    const Dims* stored_as = node.GetIf<Dims>("stored_as");
    plan_.saves.push_back({operands[1], graph_[node.operands[1]].value, node.origin,
                           stored_as ? *stored_as : Dims()});
    Push(plan_.saves.back());
  } else {
    Push(Plan::Output{operands[0], node.value, node.Get<std::string>("tag")});
  }
}

void Planner::EmitSend(NodeId id) {
  const RoleId peer = graph_.FindRole(graph_[id].Get<std::string>("receiver"));
  Push(Plan::Send{Use(graph_[id].operands[0]), peer, static_cast<uint64_t>(id)});
  unflushed_ = true;
}

void Planner::EmitRound(const Round& round) {
  for (const size_t credit : round.credits_needed) {
    Push(Plan::Receive{Plan::Place::kScratch, schedule_.credits[credit].receiver,
                       Plan::kFirstCreditKey + credit, 0});
  }
  for (const Task& task : round.tasks) {
    EmitTask(task);
    for (const NodeId send : task.large_sends) EmitSend(send);
    if (!task.large_sends.empty() && &task != &round.tasks.back()) Push(Plan::Flush{});
  }
  for (const NodeId send : round.small_sends) EmitSend(send);
  for (const NodeId receive : round.receives) {
    if (!nodes_[receive].ready) Use(receive);
  }
  for (const size_t credit : round.credits_granted) {
    Push(Plan::Send{Plan::Place::kScratch, schedule_.credits[credit].sender,
                    Plan::kFirstCreditKey + credit});
    unflushed_ = true;
  }
}

void Planner::BeginLoop(LoopId loop) {
  for (const NodeId next : nexts_.at(loop)) Use(graph_[graph_[next].operands[0]].operands[1]);
  const Slot first_carry = plan_.slots;
  for (const NodeId next : nexts_.at(loop)) {
    const NodeId carry = graph_[next].operands[0];
    const Slot first = Use(graph_[carry].operands[1]);
    nodes_[carry].ready = true;
    Push(Plan::Alias{SlotOf(carry), first, 0, graph_[carry].value.ByteSize()});
  }
  open_loops_.push_back({loop, plan_.steps.size(), first_carry});
  Push(Plan::BeginLoop{loop, graph_.loops[loop].count, graph_.loops[loop].origin});
}

// What is fetched on first use may read the old state too, and so comes before any update.
void Planner::EmitUpdates(LoopId loop) {
  std::vector<NodeId> updates;
  for (const NodeId next : nexts_.at(loop)) {
    const NodeId value = graph_[next].operands[1];
    if (!EndsIteration(value)) {
      Use(value);
      continue;
    }
    updates.push_back(value);
    for (const NodeId operand : graph_[value].operands) Use(operand);
  }
  for (const NodeId update : updates) EmitCompute({.nodes = {update}});
}

void Planner::EndLoop() {
  const LoopId loop = open_loops_.back().loop;
  EmitUpdates(loop);
  Plan::EndLoop end;
  for (const NodeId next : nexts_.at(loop)) {
    end.carried.emplace_back(nodes_[graph_[next].operands[0]].slot, Use(graph_[next].operands[1]));
  }
  // A carry ends at its last use in each iteration, and its last value outlasts the loop.
  for (const auto& [carry, value] : end.carried) {
    if (std::ranges::count(touched_, carry) == 0) {
      plan_.steps[last_step_[carry]].last_used.push_back(carry);
    }
    open_loops_.back().touched.push_back(carry);
  }
  uint64_t key = Plan::kFirstPaceKey + schedule_.loops[loop].first_pace;
  for (const Pace& pace : schedule_.loops[loop].paces) {
    if (pace.receiver == role_) end.granted.push_back({pace.sender, key, pace.stride});
    if (pace.sender == role_) end.needed.push_back({pace.receiver, key, pace.stride});
    ++key;
  }
  std::get<Plan::BeginLoop>(plan_.steps[open_loops_.back().begin].action).end = plan_.steps.size();
  Push(std::move(end));
  touched_ = std::move(open_loops_.back().touched);
  open_loops_.pop_back();
  Push(Plan::Flush{});
  unflushed_ = false;
}

Plan Planner::Finish() && {
  const auto first_round = schedule_.repetitions.begin();
  plan_.rounds = std::accumulate(first_round, first_round + std::ssize(rounds_), int64_t{0});
  for (size_t i = 0; i < schedule_.credits.size(); ++i) {
    const Credit& credit = schedule_.credits[i];
    if (credit.sender == role_) rounds_[credit.needed_in].credits_needed.push_back(i);
    if (credit.receiver == role_) rounds_[credit.granted_in].credits_granted.push_back(i);
  }
  for (Round& round : rounds_) GroupIntoTasks(round);

  // A party that is running ahead, as the dealer does, gathers several rounds into one frame.
  int64_t work_since_flush = kWorkOfARound;
  auto next_loop = nexts_.begin();
  for (size_t i = 0; i < rounds_.size(); ++i) {
    for (; next_loop != nexts_.end() && schedule_.loops[next_loop->first].first_round == i;
         ++next_loop) {
      BeginLoop(next_loop->first);
    }
    EmitRound(rounds_[i]);
    while (!open_loops_.empty() && schedule_.loops[open_loops_.back().loop].last_round == i)
      EndLoop();
    const bool last = i + 1 == rounds_.size();
    if (!last) work_since_flush += rounds_[i + 1].work;
    if (unflushed_ &&
        (last || !rounds_[i + 1].receives.empty() || work_since_flush >= kWorkOfARound)) {
      Push(Plan::Flush{});
      unflushed_ = false;
      work_since_flush = 0;
    }
  }
  for (Slot slot = 0; slot < plan_.slots; ++slot)
    plan_.steps[last_step_[slot]].last_used.push_back(slot);
  for (Plan::Step& step : plan_.steps) {
    auto* compute = std::get_if<Plan::Compute>(&step.action);
    if (compute && std::ranges::count(step.last_used, compute->recycled) == 0) {
      compute->recycled.reset();
    }
  }
  plan_.digest = schedule_.digest;
  plan_.select = schedule_.select;
  return std::move(plan_);
}

}  // namespace

bool IsExecutorOp(Op op) {
  using enum Op;
  return op == kConstant || op == kInput || op == kLoad || op == kSend || op == kReceive ||
         op == kOutput || op == kSave || op == kLoop || op == kCarry || op == kNext || op == kFinal;
}

StatusOr<Plan> MakePlan(const Graph& source, const Schedule& schedule, RoleId role, Cpu cpu) {
  Planner planner(schedule, role);
  RETURN_IF_ERROR(planner.BindKernels(source, cpu));
  return std::move(planner).Finish();
}

}  // namespace moose
