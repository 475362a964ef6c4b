// How the parties to a run exchange values, over gRPC streams or in memory.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ir/buffer.h"
#include "ir/status.h"

namespace moose {

struct Member {
  std::string role;
  std::string identity;  // The name in the certificate of whoever plays the role.
  std::string endpoint;  // Only where to dial.
};

// A message that a loop sends again and again has its count in these bits of its key. The counts of
// one message must rise, so that a receiver need not remember them all.
inline constexpr int kRepetitionShift = 35;
inline constexpr uint64_t kRepetitionBits = ((uint64_t{1} << 25) - 1) << kRepetitionShift;
constexpr uint64_t Repeated(uint64_t key, uint64_t count) {
  return key | count << kRepetitionShift;
}

// One party's end of one run. A peer is a position in the run's members. Messages are matched by
// sender and key, never by order. Only Abort and status may be called from a second thread.
// Destroying it releases whatever was not received; what was flushed is still delivered.
class Rendezvous {
 public:
  virtual ~Rendezvous() = default;

  // Queues the payload, of any size, without copying a large one. Never blocks.
  virtual void Send(int peer, uint64_t key, Buffer payload) = 0;

  // Starts all queued messages on their way, in one frame for each peer. Does not wait for them.
  virtual void Flush() = 0;

  // Flushes and waits. The payload is aligned to 16 bytes. Fails, naming the party, if the run is
  // aborted, a peer is lost or repeats a key, or the deadline passes.
  virtual StatusOr<Buffer> Receive(int peer, uint64_t key) = 0;

  // Ends the run at every party, also those that join later, with this code and message and ahead
  // of any queued value. The first abort wins.
  virtual void Abort(const Status& reason) = 0;

  // Lets peers in other processes be at least this far ahead of Receive. Until the first call they
  // may be as far as NetworkLimits allow. One that goes further ends the run.
  virtual void AllowUnread(size_t /*bytes*/) {}

  // OK until the run is aborted. Cheap enough to call between kernels.
  virtual Status status() const = 0;
};

// A process's links to its peers, shared by all its runs. Thread-safe.
class Network {
 public:
  virtual ~Network() = default;

  // Joins the run as `members[self]`, without waiting for the others, whose early messages are
  // kept. One identity may play several roles. Refuses a run that this role has joined before.
  virtual StatusOr<std::unique_ptr<Rendezvous>> Join(std::string_view run_id,
                                                     std::span<const Member> members, int self,
                                                     absl::Time deadline) = 0;
};

// For parties in one process.
std::unique_ptr<Network> NewLocalNetwork();

}  // namespace moose
