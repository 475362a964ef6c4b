#include "networking/mailroom.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <atomic>
#include <optional>

namespace moose {
namespace {

// Counts the bookkeeping too, so that a flood of empty letters meets the limits as well.
size_t Weight(const Buffer& payload) { return payload.size() + 256; }
size_t Weight(const Letter& letter) {
  return Weight(letter.payload) + letter.run_id.size() + letter.from_role.size() +
         letter.to_role.size() + letter.abort.message().size();
}

Status ShutDown(std::string_view role) {
  return Error(StatusCode::kUnavailable, "{}: its worker has shut down", role);
}

Status RolesDiffer(std::string_view role) {
  return Error(StatusCode::kFailedPrecondition,
               "the parties were not told the same roles: they disagree on who plays '{}'", role);
}

}  // namespace

template <typename Action>
void Mailroom::Locked(Action action) {
  Notices notices;
  {
    const std::lock_guard lock(mutex_);
    action(notices);
  }
  for (Notice& notice : notices) {
    if (notice.local) {
      Deliver(notice.to, std::move(notice.letter));
    } else {
      // Even to a lost peer, whose successor may have joined the run in the meantime.
      if (notice.is_member) courier_.Connect(notice.to, notice.letter.run_id, /*heard=*/false);
      courier_.Post(notice.to, {std::move(notice.letter)});
    }
  }
}

// One role's place in one run.
class Mailroom::Seat final : public Rendezvous {
 public:
  Seat(Mailroom& room, std::string_view run_id, std::span<const Member> members, int self,
       absl::Time deadline)
      : room_(room),
        run_id_(run_id),
        self_(members[self]),
        deadline_(deadline),
        signal_(room.courier_.NewSignal()) {
    for (const Member& member : members) peers_.push_back({member, room.courier_.IsLocal(member)});
  }

  ~Seat() override {
    const std::lock_guard lock(room_.mutex_);
    StopAwaiting();
    const auto run = room_.runs_.find(run_id_);
    if (run == room_.runs_.end()) return;
    std::erase(run->second.seats, this);
    if (run->second.seats.empty() && run->second.early.empty()) room_.runs_.erase(run);
  }

  void Send(int index, uint64_t key, Buffer payload) override {
    Peer& peer = peers_.at(index);
    peer.outbox.push_back({run_id_, self_.role, peer.member.role, key, std::move(payload)});
  }

  void Flush() override {
    for (Peer& peer : peers_) {
      std::vector<Letter> letters = std::exchange(peer.outbox, {});
      if (letters.empty() || aborted_) continue;
      if (peer.local) {
        for (Letter& letter : letters) room_.Deliver(Address::Of(self_, self_), std::move(letter));
      } else {
        room_.courier_.Post(Address::Of(peer.member, self_), std::move(letters));
      }
    }
  }

  StatusOr<Buffer> Receive(int index, uint64_t key) override {
    Flush();
    Peer& peer = peers_.at(index);
    const std::string& role = peer.member.role;
    while (!aborted_) {
      std::unique_lock lock(room_.mutex_);
      StopAwaiting();
      if (auto found = peer.inbox.extract(key)) {
        unread_bytes_ -= Weight(found.mapped());
        return std::move(found.mapped());
      }
      const bool departed = peer.departed;
      awaited_ = {&peer, key};
      ++room_.awaiting_[peer.member.identity];
      lock.unlock();
      if (departed) {
        Abort(ShutDown(role));
      } else if (!signal_->Wait(deadline_)) {
        Abort(Error(StatusCode::kDeadlineExceeded, "the session timed out while {} waited for {}",
                    self_.role, role));
      }
    }
    return status();
  }

  void Abort(const Status& reason) override {
    room_.Locked([&](Notices& notices) { Fail(reason, notices); });
  }

  void AllowUnread(size_t bytes) override {
    const std::lock_guard lock(room_.mutex_);
    allowed_bytes_ = std::max(allowed_bytes_.value_or(0), bytes);
  }

  Status status() const override { return aborted_ ? status_ : OkStatus(); }

  // The rest needs the mailroom's lock.

  const std::string& role() const { return self_.role; }
  bool HasHeard(size_t peer) const { return !peers_[peer].seen.empty(); }

  void Accept(const Address& sender, Letter letter, Notices& notices) {
    Peer* peer = PeerPlaying(letter.from_role);
    if (peer == nullptr || peer->member.identity != sender.identity) {
      return Dispute(sender, letter, letter.from_role, notices);
    }
    if (aborted_) return;
    if (!letter.abort.ok()) return Fail(letter.abort, notices);
    const auto [latest, is_first] =
        peer->seen.try_emplace(letter.key & ~kRepetitionBits, letter.key);
    if (!is_first && std::exchange(latest->second, letter.key) >= letter.key) {
      return Fail(Error(StatusCode::kAborted, "{} sent {} the same message twice", letter.from_role,
                        role()),
                  notices);
    }
    unread_bytes_ += Weight(letter.payload);
    const size_t allowed = allowed_bytes_.value_or(room_.limits_.unread_bytes);
    if (!peer->local && unread_bytes_ > allowed) {
      return Fail(Error(StatusCode::kResourceExhausted,
                        "{} ran ahead of {} by more than the limit of {} bytes", letter.from_role,
                        role(), allowed),
                  notices);
    }
    peer->inbox.emplace(letter.key, std::move(letter.payload));
    if (awaited_ != std::pair(peer, letter.key)) return;
    StopAwaiting();
    signal_->Notify();
  }

  bool ExpectsHere(std::string_view role) {
    const Peer* peer = PeerPlaying(role);
    return peer != nullptr && peer->local;
  }

  // The letter does not fit this run's roles. A member could end the run anyway; nobody else may.
  void Dispute(const Address& sender, const Letter& letter, std::string_view role,
               Notices& notices) {
    const auto is_sender = [&](const Peer& peer) {
      return peer.member.identity == sender.identity;
    };
    if (std::ranges::any_of(peers_, is_sender)) {
      Fail(letter.abort.ok() ? RolesDiffer(role) : letter.abort, notices);
    }
    Refuse(sender, letter, RolesDiffer(role), notices);
  }

  void PeerLost(const Address& address, const Status& reason, Notices& notices) {
    for (Peer& peer : peers_) {
      if (peer.local || peer.departed || Address::Of(peer.member, self_) != address) continue;
      if (reason.ok()) {
        peer.departed = true;
        signal_->Notify();
      } else {
        Fail(At(peer.member.role, reason), notices);
      }
    }
  }

  void Leave(Notices& notices) { Fail(ShutDown(role()), notices); }

 private:
  struct Peer {
    Member member;
    bool local = false;
    bool departed = false;
    std::vector<Letter> outbox;  // The owning thread's alone.
    absl::flat_hash_map<uint64_t, Buffer> inbox;
    absl::flat_hash_map<uint64_t, uint64_t> seen;  // The latest key of each message.
  };

  void StopAwaiting() {
    const Peer* peer = std::exchange(awaited_, {}).first;
    if (peer == nullptr) return;
    const auto seats = room_.awaiting_.find(peer->member.identity);
    if (--seats->second == 0) room_.awaiting_.erase(seats);
  }

  Peer* PeerPlaying(std::string_view role) {
    const auto found =
        std::ranges::find_if(peers_, [&](const Peer& peer) { return peer.member.role == role; });
    return found == peers_.end() ? nullptr : &*found;
  }

  // Also passes on an abort that came from a peer, which may have failed before it told the rest.
  void Fail(const Status& reason, Notices& notices) {
    if (aborted_ || reason.ok()) return;
    status_ = reason;
    aborted_ = true;
    signal_->Notify();
    const Status shared(reason.code(), reason.message());  // Without the private detail.
    for (Peer& peer : peers_) {
      peer.inbox.clear();
      if (peer.member.role == role()) continue;
      notices.push_back({Address::Of(peer.local ? self_ : peer.member, self_),
                         {run_id_, role(), peer.member.role, 0, {}, shared},
                         peer.local,
                         /*is_member=*/true});
    }
  }

  Mailroom& room_;
  const std::string run_id_;
  const Member self_;
  const absl::Time deadline_;
  const std::unique_ptr<Signal> signal_;
  std::vector<Peer> peers_;
  std::pair<Peer*, uint64_t> awaited_;
  size_t unread_bytes_ = 0;
  std::optional<size_t> allowed_bytes_;
  Status status_;  // Written once, before `aborted_`.
  std::atomic<bool> aborted_ = false;
};

StatusOr<std::unique_ptr<Rendezvous>> Mailroom::Join(std::string_view run_id,
                                                     std::span<const Member> members, int self,
                                                     absl::Time deadline) {
  MOOSE_CHECK(self >= 0 && self < std::ssize(members));
  const Member& me = members[self];
  if (!courier_.IsLocal(me)) {
    return Error(StatusCode::kFailedPrecondition, "role '{}' is for '{}', which is not this worker",
                 me.role, me.identity);
  }
  auto seat = std::make_unique<Seat>(*this, run_id, members, self, deadline);
  Status fresh;
  std::vector<bool> heard(members.size());
  Locked([&](Notices& notices) {
    fresh = joined_.Add(run_id, me.role);
    if (!fresh.ok()) return;
    Run& run = runs_[std::string(run_id)];
    run.seats.push_back(seat.get());
    const absl::Time early_since = run.early_since;
    for (EarlyLetter& early : TakeEarly(run)) Sort(early.sender, std::move(early.letter), notices);
    run.early_since = early_since;
    for (size_t i = 0; i < members.size(); ++i) heard[i] = seat->HasHeard(i);
    if (leaving_) seat->Leave(notices);
  });
  RETURN_IF_ERROR(fresh);
  for (size_t i = 0; i < members.size(); ++i) {
    if (courier_.IsLocal(members[i])) continue;
    courier_.Connect(Address::Of(members[i], me), std::string(run_id), heard[i]);
  }
  return seat;
}

void Mailroom::Deliver(const Address& sender, Letter letter) {
  Locked([&](Notices& notices) { Sort(sender, std::move(letter), notices); });
}

bool Mailroom::Awaits(const std::string& identity) {
  const std::lock_guard lock(mutex_);
  return awaiting_.contains(identity);
}

void Mailroom::PeerLost(const Address& peer, const Status& reason,
                        const std::function<bool(const std::string&)>& may_wait) {
  Locked([&](Notices& notices) {
    for (auto& [id, run] : runs_) {
      if (!may_wait || !may_wait(id)) {
        for (Seat* seat : run.seats) seat->PeerLost(peer, reason, notices);
      }
      if (reason.ok()) continue;
      for (auto& [sender, letter] : run.early) {
        if (sender != peer || !letter.abort.ok()) continue;
        size_t& held = early_bytes_[sender.identity];
        held -= Weight(letter);
        letter.payload = {};
        letter.abort = At(letter.from_role, reason);
        held += Weight(letter);
      }
    }
  });
}

void Mailroom::Leave() {
  Locked([&](Notices& notices) {
    leaving_ = true;
    for (auto& [id, run] : runs_) {
      for (Seat* seat : run.seats) seat->Leave(notices);
    }
  });
}

void Mailroom::Expire(absl::Time now) {
  Locked([&](Notices& notices) {
    for (auto& [id, run] : runs_) {
      if (run.early.empty() || now - run.early_since < limits_.early_lifetime) continue;
      absl::flat_hash_set<std::string> told;
      for (const auto& [sender, letter] : TakeEarly(run)) {
        if (!letter.abort.ok() || !told.insert(sender.identity).second) continue;
        Refuse(sender, letter,
               Error(StatusCode::kDeadlineExceeded, "{} was not given session '{}' in {}",
                     letter.to_role, id, absl::FormatDuration(limits_.early_lifetime)),
               notices);
      }
    }
    absl::erase_if(runs_, [](const auto& entry) {
      return entry.second.seats.empty() && entry.second.early.empty();
    });
  });
}

void Mailroom::Sort(const Address& sender, Letter letter, Notices& notices) {
  if (const auto run = runs_.find(letter.run_id); run != runs_.end()) {
    for (Seat* seat : run->second.seats) {
      if (seat->role() == letter.to_role) return seat->Accept(sender, std::move(letter), notices);
    }
    for (Seat* seat : run->second.seats) {
      if (!seat->ExpectsHere(letter.to_role)) {
        return seat->Dispute(sender, letter, letter.to_role, notices);
      }
    }
  }
  if (!joined_.Has(letter.run_id, letter.to_role)) KeepEarly(sender, std::move(letter), notices);
}

void Mailroom::KeepEarly(const Address& sender, Letter letter, Notices& notices) {
  size_t& held = early_bytes_[sender.identity];
  if (held + Weight(letter) > limits_.early_bytes) {
    return Refuse(sender, letter,
                  Error(StatusCode::kResourceExhausted,
                        "{} has not been given the session, and holds at most {} bytes "
                        "from '{}' until then",
                        letter.to_role, limits_.early_bytes, sender.identity),
                  notices);
  }
  held += Weight(letter);
  Run& run = runs_[letter.run_id];
  if (run.early.empty()) run.early_since = absl::Now();
  run.early.push_back({sender, std::move(letter)});
}

std::vector<Mailroom::EarlyLetter> Mailroom::TakeEarly(Run& run) {
  for (const auto& [sender, letter] : run.early) early_bytes_[sender.identity] -= Weight(letter);
  return std::exchange(run.early, {});
}

void Mailroom::Refuse(const Address& sender, const Letter& letter, Status reason,
                      Notices& notices) {
  if (!letter.abort.ok()) return;  // Two parties would refuse each other's refusals without end.
  notices.push_back(
      {sender, {letter.run_id, letter.to_role, letter.from_role, 0, {}, std::move(reason)}});
}

}  // namespace moose
