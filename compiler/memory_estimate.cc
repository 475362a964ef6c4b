#include "compiler/memory_estimate.h"

#include <algorithm>
#include <limits>
#include <map>

#include "ir/buffer_pool.h"
#include "ir/footprint.h"
#include "kernels/gemm.h"
#include "kernels/parallel.h"

namespace moose {
namespace {

constexpr size_t kThreadBytes = size_t{2} << 20;
constexpr size_t kClosureBytes = 64;
constexpr size_t kLetterBytes = 256;
constexpr int32_t kNever = std::numeric_limits<int32_t>::max();

template <typename Action>
const Action* As(const Plan::Step& step) {
  return std::get_if<Action>(&step.action);
}

// What a kernel allocates for itself.
size_t Workspace(const Graph& graph, const Node& node) {
  switch (node.op) {
    case Op::kMatMul:
    case Op::kDot: {  // A transposed result, and Strassen's quarters of quarters.
      const TensorType &x = graph[node.operands[0]].value, &y = graph[node.operands[1]].value;
      const bool thin = node.value.dims.size() < 2 || std::ranges::min(node.value.dims) < 64;
      const size_t copies = thin ? 0 : std::min(AvailableCpus(), kMostCopiesOfQuarters + 1);
      return node.value.ByteSize() + copies * (x.ByteSize() + y.ByteSize()) / 3;
    }
    case Op::kArgsort:
    case Op::kMatch:
    case Op::kPseudonyms: return 64 * node.value.count();
    case Op::kGroupBy: return node.value.ByteSize() + 160 * node.value.dims[0];
    case Op::kInverse: return 3 * sizeof(double) * node.value.count();
    case Op::kSoftmax: return sizeof(double) * node.value.count();
    default: return 0;
  }
}

// Follows a plan step by step, and assumes the worst of each peer: that it runs as far ahead as
// it can without our next message, and takes nothing off our hands until it must have done so.
class Simulation {
 public:
  Simulation(const Schedule& schedule, const Plan& plan)
      : schedule_(schedule), peers_(schedule.graph.roles.size()), slots_(plan.slots) {
    for (const Plan::Step& step : plan.steps) {
      if (const auto* send = As<Plan::Send>(step)) {
        peers_[send->peer].horizons.push_back(LastRoundWithout(send->key));
      } else if (const auto* receive = As<Plan::Receive>(step)) {
        peers_[receive->peer].unsent[RoundOf(receive->key)] += MessageBytes(receive->size);
      }
    }
    for (Peer& peer : peers_) {
      peer.horizons.push_back(kNever);
      std::ranges::reverse(peer.horizons);
      for (size_t i = 1; i < peer.horizons.size(); ++i) {
        peer.horizons[i] = std::min(peer.horizons[i], peer.horizons[i - 1]);
      }
      LetRunAhead(peer);
    }
  }

  void Run(const Plan::Step& step) {
    size_t scratch = 0;
    if (const auto* compute = As<Plan::Compute>(step)) {
      for (const auto& [slot, size] : compute->results) slots_[slot] = Allocate(BlockBytes(size));
      scratch = compute->scratch_bytes * AvailableCpus();
    } else if (const auto* alias = As<Plan::Alias>(step)) {
      slots_[alias->to] = alias->copies ? Allocate(BlockBytes(alias->size)) : slots_[alias->from];
    } else if (const auto* send = As<Plan::Send>(step)) {
      Send(*send);
    } else if (const auto* receive = As<Plan::Receive>(step)) {
      Receive(*receive);
    } else if (const auto* end = As<Plan::EndLoop>(step)) {
      for (const auto& [to, from] : end->carried) slots_[to] = slots_[from];
    } else if (const auto* output = As<Plan::Output>(step)) {
      results_.push_back(slots_[output->slot]);
    } else if (const auto* save = As<Plan::Save>(step)) {
      results_.push_back(slots_[save->slot]);
    }
    peak_ = std::max(peak_, held_ + unread_ + scratch);
    for (const Plan::Slot slot : step.last_used) slots_[slot] = nullptr;
  }

  size_t peak() const { return peak_; }
  size_t most_unread() const { return most_unread_; }

 private:
  // Counts as held until its last copy goes, as a Buffer does.
  using Block = std::shared_ptr<void>;

  struct Peer {
    // The last round in which it can send, by the number of our messages that it still lacks.
    std::vector<int32_t> horizons;
    std::map<int32_t, size_t> unsent;      // Its bytes for us, by round.
    std::multimap<int32_t, Block> queued;  // Ours for it, by round.
  };

  static size_t MessageBytes(size_t size) { return BlockBytes(size) + kLetterBytes; }

  Block Allocate(size_t bytes) {
    held_ += bytes;
    return {nullptr, [this, bytes](void*) { held_ -= bytes; }};
  }

  const Credit* CreditOf(uint64_t key) const {
    return key < Plan::kFirstCreditKey ? nullptr : &schedule_.credits[key - Plan::kFirstCreditKey];
  }
  // A credit leaves after the round's receives, as the next round's messages do.
  int32_t RoundOf(uint64_t key) const {
    return CreditOf(key) ? CreditOf(key)->granted_in + 1 : schedule_.round[key];
  }
  int32_t LastRoundWithout(uint64_t key) const {
    return CreditOf(key) ? CreditOf(key)->needed_in : schedule_.round[key] + 1;
  }

  void LetRunAhead(Peer& peer) {
    const auto end = peer.unsent.upper_bound(peer.horizons.back());
    for (auto round = peer.unsent.begin(); round != end; ++round) unread_ += round->second;
    peer.unsent.erase(peer.unsent.begin(), end);
    most_unread_ = std::max(most_unread_, unread_);
  }

  void Send(const Plan::Send& send) {
    Peer& peer = peers_[send.peer];
    peer.queued.emplace(RoundOf(send.key), Allocate(kLetterBytes));
    if (send.slot != Plan::Place::kScratch) {
      peer.queued.emplace(RoundOf(send.key), slots_[send.slot]);
    }
    peer.horizons.pop_back();
    LetRunAhead(peer);
  }

  void Receive(const Plan::Receive& receive) {
    Peer& peer = peers_[receive.peer];
    unread_ -= std::min(unread_, MessageBytes(receive.size));
    if (receive.slot != Plan::Place::kScratch) {
      slots_[receive.slot] = Allocate(BlockBytes(receive.size));
    }
    // Who sends in a round has ended the one before, and so has all from the one before that.
    peer.queued.erase(peer.queued.begin(), peer.queued.upper_bound(RoundOf(receive.key) - 2));
  }

  const Schedule& schedule_;
  size_t held_ = 0, unread_ = 0, peak_ = 0, most_unread_ = 0;
  std::vector<Peer> peers_;
  std::vector<Block> slots_, results_;
};

}  // namespace

MemoryEstimate EstimateMemory(const Schedule& schedule, const Plan& plan, RoleId role) {
  MemoryEstimate estimate;
  size_t workspace = 0;
  for (const Node& node : schedule.graph.nodes) {
    if (node.host() != role) continue;
    if (node.op == Op::kInput || node.op == Op::kLoad) estimate.inputs += node.value.ByteSize();
    estimate.plan += Footprint(node) - sizeof(Node) + sizeof(Plan::Call) + kClosureBytes;
    workspace = std::max(workspace, Workspace(schedule.graph, node));
  }
  estimate.plan += plan.steps.capacity() * sizeof(Plan::Step);

  Simulation simulation(schedule, plan);
  for (const Plan::Step& step : plan.steps) simulation.Run(step);
  estimate.running = simulation.peak() + workspace + plan.slots * sizeof(Buffer);
  estimate.received = simulation.most_unread();
  // The simulation goes through each loop once, but a peer may be several iterations ahead.
  for (LoopId loop = 0; loop < schedule.loops.size(); ++loop) {
    if (schedule.graph.loops[loop].parent != kNoLoop) continue;
    for (const auto& [link, bytes] : schedule.loops[loop].bytes_ahead) {
      if (link.first == role || link.second == role) estimate.running += bytes;
      if (link.second == role) estimate.received += bytes;
    }
  }
  return estimate;
}

size_t SessionBytes(const Program& program) {
  return kThreadBytes + program.file.bytes.size() + Footprint(program.graph);
}

}  // namespace moose
