// One party's part of a schedule, as a list of steps with their kernels bound.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/schedule.h"
#include "kernels/call.h"

namespace moose {

struct Plan {
  using Slot = int32_t;  // Holds one value's Buffer during a run.

  // Where tile t of a value lies: at `offset + t * tile_bytes` in a slot or in scratch memory.
  struct Place {
    static constexpr Slot kScratch = -1;
    Slot slot = kScratch;
    uint32_t offset = 0;
    uint32_t tile_bytes = 0;
  };

  struct Call {
    std::function<Status(const KernelArguments&)> run;
    absl::InlinedVector<Place, 2> operands;
    Place result;
    NodeId origin;
  };

  // Runs all its calls on one tile before the next, so what only they use never leaves the cache.
  struct Compute {
    int64_t count = 0;
    int64_t tile = 0;  // Elements at a time: kTile, or all of them.
    size_t scratch_bytes = 0;
    std::vector<std::pair<Slot, size_t>> results;  // And their sizes.
    std::vector<Call> calls;
    // An operand that is not read again. Its buffer becomes the result's, unless others share it.
    std::optional<Slot> recycled;
  };
  struct Alias {
    Slot to, from;
    size_t offset, size;
    bool copies = false;
  };
  struct Constant {
    Slot slot;
    Buffer value;
  };
  struct Feed {
    Slot slot;
    std::string key;  // As in Shapes.
  };
  struct Send {
    Slot slot;  // kScratch for an empty message.
    RoleId peer;
    uint64_t key;
  };
  struct Receive {
    Slot slot;
    RoleId peer;
    uint64_t key;
    size_t size;
  };
  struct Flush {};
  struct Output {
    Slot slot;
    TensorType type;
    std::string tag;
  };
  struct Save {
    Slot slot;
    TensorType type;
    NodeId origin;
    Dims stored_as;  // Of a party's part of a secret.
  };

  // The steps between these two are repeated.
  struct BeginLoop {
    LoopId loop;
    int64_t count;
    NodeId origin;
    size_t end;  // The position of its EndLoop.
  };
  // See Pace.
  struct LoopCredit {
    RoleId peer;
    uint64_t key;
    int64_t stride;
  };
  struct EndLoop {
    std::vector<std::pair<Slot, Slot>> carried;  // To, from.
    std::vector<LoopCredit> granted, needed;
  };
  struct Index {
    Slot slot;
    LoopId loop;
  };

  struct Step {
    std::variant<Compute, Alias, Constant, Feed, Send, Receive, Flush, Output, Save, BeginLoop,
                 EndLoop, Index>
        action;
    std::vector<Slot> last_used;
  };

  // Message keys are below this.
  static constexpr uint64_t kKeys = uint64_t{1} << 27;
  // A value's key is its Send in the schedule, and a credit's is its position from here on.
  static constexpr uint64_t kFirstCreditKey = kKeys / 2;
  static constexpr uint64_t kFirstPaceKey = kKeys / 4 * 3;

  std::vector<Step> steps;
  std::vector<Save> saves;  // Copies of those steps.
  Slot slots = 0;
  int64_t rounds = 0;
  std::string digest;            // Of the whole schedule.
  std::optional<NodeId> select;  // See Lowered.
};

// Errors name the operation of `source` from which the schedule came.
StatusOr<Plan> MakePlan(const Graph& source, const Schedule& schedule, RoleId role, Cpu cpu);

// Whether the executor itself carries the operation out, with no kernel.
bool IsExecutorOp(Op op);

}  // namespace moose
