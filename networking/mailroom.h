// Matches what arrives with the runs that wait for it, whatever carries it between processes.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "networking/limits.h"
#include "networking/recent_sessions.h"
#include "networking/rendezvous.h"
#include "networking/signal.h"

namespace moose {

// A value, or the end of a run if `abort` is not OK.
struct Letter {
  std::string run_id;
  std::string from_role;
  std::string to_role;
  uint64_t key = 0;
  Buffer payload;
  Status abort;
};

// The way to a peer. The identity is verified. The endpoints of both ends are as a session states
// them, and keep one session's addresses from redirecting another's letters.
struct Address {
  std::string identity;
  std::string endpoint;
  std::string own_endpoint;

  static Address Of(const Member& peer, const Member& self) {
    return {peer.identity, peer.endpoint, self.endpoint};
  }
  auto operator<=>(const Address&) const = default;
};

// Carries letters to other processes. Thread-safe, and never called under the mailroom's lock.
class Courier {
 public:
  virtual ~Courier() = default;

  virtual bool IsLocal(const Member& member) const = 0;
  virtual std::unique_ptr<Signal> NewSignal() = 0;

  // Starts to reach the peer for this run. A failure comes back through Mailroom::PeerLost.
  // `heard` says that the run has had a letter from it.
  virtual void Connect(const Address& /*peer*/, const std::string& /*run_id*/, bool /*heard*/) {}

  // For a peer that is connected or being reached; to any other, the letters are dropped.
  virtual void Post(const Address& /*to*/, std::vector<Letter> /*letters*/) {}
};

// Thread-safe. Outlives every Rendezvous that it hands out.
class Mailroom {
 public:
  Mailroom(Courier& courier, const NetworkLimits& limits) : courier_(courier), limits_(limits) {}

  StatusOr<std::unique_ptr<Rendezvous>> Join(std::string_view run_id,
                                             std::span<const Member> members, int self,
                                             absl::Time deadline);

  void Deliver(const Address& sender, Letter letter);

  // Whether a run waits for a letter from that sender just now.
  bool Awaits(const std::string& identity);

  // Ends the peer's runs, but for those that `may_wait`. After an orderly departure, with an OK
  // `reason`, all that it sent has arrived, so a run fails only if it asks for more.
  void PeerLost(const Address& peer, const Status& reason,
                const std::function<bool(const std::string& run_id)>& may_wait = nullptr);

  // Aborts every run, those joined later too.
  void Leave();

  // Drops the letters of runs that nobody joined in time, and tells their senders.
  void Expire(absl::Time now);

 private:
  class Seat;

  struct EarlyLetter {
    Address sender;
    Letter letter;
  };
  struct Run {
    std::vector<Seat*> seats;
    std::vector<EarlyLetter> early;  // For roles that have not joined.
    absl::Time early_since;
  };
  // An abort to send once the lock is released.
  struct Notice {
    Address to;
    Letter letter;
    bool local = false;
    bool is_member = false;  // Only a session's own addresses are ever dialled.
  };
  using Notices = std::vector<Notice>;

  template <typename Action>
  void Locked(Action action);

  // These need the lock.
  void Sort(const Address& sender, Letter letter, Notices& notices);
  void KeepEarly(const Address& sender, Letter letter, Notices& notices);
  std::vector<EarlyLetter> TakeEarly(Run& run);
  static void Refuse(const Address& sender, const Letter& letter, Status reason, Notices& notices);

  Courier& courier_;
  const NetworkLimits limits_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Run> runs_;
  absl::flat_hash_map<std::string, size_t> early_bytes_;  // By identity.
  absl::flat_hash_map<std::string, int> awaiting_;  // Seats, by their sender's identity; never 0.
  RecentSessions joined_;
  bool leaving_ = false;
};

}  // namespace moose
