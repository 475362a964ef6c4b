#include "networking/grpc_network.h"

#include <absl/hash/hash.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <map>

#include "networking/failure.h"
#include "networking/mailroom.h"

namespace moose {
namespace {

constexpr char kMethod[] = "/moose.v1.Networking/Exchange";
// Sessions choose the addresses, and one that is not there is dialled for a while.
constexpr size_t kMaxRoutes = 4096;
constexpr absl::Duration kShutdownGrace = absl::Seconds(2);
// Most runs hear from their peers sooner, and so cost no probe.
constexpr absl::Duration kProbeDelay = absl::Milliseconds(20);

Parcel ToParcel(Letter letter) {
  wire::Letter header;
  const uint64_t lane = absl::HashOf(letter.run_id);
  header.set_run_id(std::move(letter.run_id));
  header.set_from_role(std::move(letter.from_role));
  header.set_to_role(std::move(letter.to_role));
  header.set_key(letter.key);
  if (!letter.abort.ok()) ToWire(letter.abort, *header.mutable_abort());
  return {lane, header.SerializeAsString(), std::move(letter.payload)};
}

Letter ToLetter(wire::Letter header, Parcel parcel) {
  if (parcel.refused_bytes > 0) {
    ToWire(At(header.to_role(), NoRoomFor(parcel.refused_bytes)), *header.mutable_abort());
  }
  return {std::move(*header.mutable_run_id()),
          std::move(*header.mutable_from_role()),
          std::move(*header.mutable_to_role()),
          header.key(),
          std::move(parcel.payload),
          header.has_abort() ? FromWire(header.abort()) : OkStatus()};
}

class Router final : public GrpcNetwork, Courier {
 public:
  explicit Router(Transport& transport)
      : transport_(transport),
        loop_(transport.loop()),
        limits_(transport.options().limits),
        mailroom_(*this, limits_) {
    transport_.Serve(kMethod, [this](const std::shared_ptr<Link>& link) {
      Adopt(link);
      return OkStatus();
    });
    const EventLoop::Guard guard(loop_);
    ExpireRegularly();
  }

  ~Router() override {
    transport_.CloseLinks(kShutdownGrace);
    transport_.Shutdown();
  }

  void Leave() override { mailroom_.Leave(); }

  StatusOr<std::unique_ptr<Rendezvous>> Join(std::string_view run_id,
                                             std::span<const Member> members, int self,
                                             absl::Time deadline) override {
    const EventLoop::Guard guard(loop_);  // No link ends between taking the seat and Connect.
    return mailroom_.Join(run_id, members, self, deadline);
  }

 private:
  // A run that has yet to see a link work. One that is older than the run may be dead already, so
  // the run's letters are kept, and go again on the next link if that one ends.
  struct Waiting {
    absl::Time since;
    std::vector<Letter> letters;
  };

  // Exists while it has a link or is dialling.
  struct Route {
    std::vector<std::shared_ptr<Link>> links;  // Two for a moment, if both ends dialled at once.
    bool dialling = false;
    absl::flat_hash_map<std::string, Waiting> waiting;  // By run.

    Link& link() const {
      const auto open = std::ranges::find_if(links, &Link::is_open);
      return open == links.end() ? *links.front() : **open;
    }

    void ForgetWaiting(absl::Time up_to) {
      absl::erase_if(waiting, [&](const auto& run) { return run.second.since <= up_to; });
    }
  };

  bool IsLocal(const Member& member) const override {
    return member.identity == transport_.options().identity;
  }

  std::unique_ptr<Signal> NewSignal() override { return loop_.NewSignal(); }

  void Connect(const Address& peer, const std::string& run_id, bool heard) override {
    const EventLoop::Guard guard(loop_);
    if (routes_.size() >= kMaxRoutes && !routes_.contains(peer)) {
      return mailroom_.PeerLost(peer,
                                Error(StatusCode::kResourceExhausted,
                                      "this worker already reaches for {} addresses", kMaxRoutes));
    }
    Route& route = routes_[peer];
    if (heard && !route.links.empty()) return;
    route.waiting[run_id].since = absl::Now();
    route.links.empty() ? Dial(peer) : ProbeSoon();
  }

  void Post(const Address& to, std::vector<Letter> letters) override {
    const EventLoop::Guard guard(loop_);
    const auto found = routes_.find(to);
    if (found == routes_.end()) return;
    Route& route = found->second;
    for (const Letter& letter : letters) {
      const auto run = route.waiting.find(letter.run_id);
      if (run == route.waiting.end()) continue;
      if (!letter.abort.ok()) {
        std::erase_if(run->second.letters, [](const Letter& older) { return older.abort.ok(); });
      }
      run->second.letters.push_back(letter);
    }
    if (!route.links.empty()) Send(route.link(), std::move(letters));
  }

  static void Send(Link& link, std::vector<Letter> letters) {
    for (Letter& letter : letters) {
      const bool is_abort = !letter.abort.ok();
      Parcel parcel = ToParcel(std::move(letter));
      if (is_abort) {
        link.Overtake(parcel.lane, std::move(parcel.header));
      } else {
        link.Send(std::move(parcel));
      }
    }
    link.Flush();
  }

  // So that a peer which crashes before its first letter is not taken for one that has yet to
  // start.
  void ProbeSoon() {
    if (std::exchange(probe_is_due_, true)) return;
    loop_.After(kProbeDelay, [this] {
      probe_is_due_ = false;
      for (const auto& [address, route] : routes_) {
        if (route.links.empty() || route.waiting.empty()) continue;
        route.link().Probe(
            [this, peer = address, asked = absl::Now()] { routes_.at(peer).ForgetWaiting(asked); });
      }
    });
  }

  void Dial(const Address& peer) {
    if (std::exchange(routes_.at(peer).dialling, true)) return;
    transport_.Dial(
        {kMethod, peer.endpoint, peer.identity, peer.own_endpoint},
        [this, peer](const std::shared_ptr<Link>& link) {
          routes_.at(peer).dialling = false;
          Adopt(link);
        },
        [this, peer](const Status& status) { return ShouldRedial(peer, status); });
  }

  bool ShouldRedial(const Address& peer, const Status& failure) {
    Route& route = routes_.at(peer);
    if (!route.links.empty()) return route.dialling = false;
    if (absl::IsUnavailable(failure) && !route.waiting.empty()) {
      EndOverdueRuns(peer, failure);
      return true;
    }
    routes_.erase(peer);
    mailroom_.PeerLost(peer, failure);
    return false;
  }

  // Each run waits its own time, however many more have come to need the peer since.
  void EndOverdueRuns(const Address& peer, const Status& failure) {
    const auto found = routes_.find(peer);
    if (found == routes_.end() || !found->second.links.empty()) return;
    found->second.ForgetWaiting(absl::Now() - limits_.patience);
    EndRunsThatDoNotWait(peer, failure);
  }

  void EndRunsThatDoNotWait(const Address& peer, const Status& reason) {
    mailroom_.PeerLost(peer, reason, [&waiting = routes_.at(peer).waiting](const std::string& run) {
      return waiting.contains(run);
    });
  }

  void Adopt(const std::shared_ptr<Link>& link) {
    const Remote& remote = link->remote();
    const Address peer{remote.identity, remote.endpoint, remote.own_endpoint};
    Route& route = routes_[peer];
    const bool is_first = route.links.empty();
    const bool restarted = !is_first && route.links.front()->remote().instance != remote.instance;
    route.links.push_back(link);
    link->Start(
        [this, peer, &from = *link](Parcel parcel) {
          return Receive(peer, from, std::move(parcel));
        },
        [this, peer, ended = link.get()](const Status& status) { OnEnd(peer, ended, status); },
        [this, identity = peer.identity] { return mailroom_.Awaits(identity); });
    if (remote.dialled) {
      wire::Letter opening;
      opening.set_opening(is_first || restarted ? wire::Letter::ONLY_LINK
                                                : wire::Letter::SECOND_LINK);
      link->Overtake(0, opening.SerializeAsString());
    }
    if (is_first) {
      SendWaiting(route);
    } else if (restarted) {
      Lose(peer, route.links.size() - 1,
           Error(StatusCode::kUnavailable, "its worker was restarted"));
    } else if (remote.dialled) {
      CloseSecondLink(peer);
    }
    link->Flush();
  }

  static void SendWaiting(Route& route) {
    std::vector<Letter> letters;
    for (auto& [id, run] : std::exchange(route.waiting, {})) {
      std::ranges::move(run.letters, std::back_inserter(letters));
    }
    Send(route.link(), std::move(letters));
  }

  Status Receive(const Address& peer, const Link& from, Parcel parcel) {
    wire::Letter header;
    if (!header.ParseFromString(parcel.header)) {
      return Error(StatusCode::kDataLoss, "it sent a malformed message");
    }
    Route& route = routes_.at(peer);
    if (header.opening() == wire::Letter::ONLY_LINK) {
      const auto older =
          std::ranges::find(route.links, &from, &std::shared_ptr<Link>::get) - route.links.begin();
      if (older > 0) Lose(peer, older, ConnectionLost());
    } else if (header.opening() == wire::Letter::SECOND_LINK) {
      CloseSecondLink(peer);
    } else {
      route.waiting.erase(header.run_id());
      mailroom_.Deliver(peer, ToLetter(std::move(header), std::move(parcel)));
    }
    return OkStatus();
  }

  // Of two links, the end with the lower name closes the one that it did not dial. By then the
  // other end has both, so it does not take the closing for a departure.
  void CloseSecondLink(const Address& peer) {
    const auto& links = routes_.at(peer).links;
    if (links.size() == 2 && transport_.options().identity < peer.identity &&
        links[0]->remote().dialled != links[1]->remote().dialled) {
      links[links[0]->remote().dialled ? 1 : 0]->Close();
    }
  }

  void OnEnd(const Address& peer, const Link* ended, const Status& status) {
    const auto found = routes_.find(peer);
    if (found == routes_.end()) return;
    auto& links = found->second.links;
    if (std::erase_if(links, [&](const auto& link) { return link.get() == ended; }) == 0) return;
    if (!status.ok() || links.empty()) Lose(peer, links.size(), status);
  }

  // Gives up so many of the oldest links, and the runs that have seen them work.
  void Lose(const Address& peer, size_t count, const Status& reason) {
    Route& route = routes_.at(peer);
    const auto first_kept = route.links.begin() + static_cast<ptrdiff_t>(count);
    const std::vector lost(route.links.begin(), first_kept);
    route.links.erase(route.links.begin(), first_kept);
    for (const auto& link : lost) link->Break(reason);
    EndRunsThatDoNotWait(peer, reason);
    if (!route.links.empty()) return SendWaiting(route);
    if (!route.waiting.empty()) Dial(peer);
    // An attempt to dial can outlast a run that has already waited on the dead link.
    for (const auto& [id, run] : route.waiting) {
      loop_.After(run.since + limits_.patience - absl::Now(),
                  [this, peer] { EndOverdueRuns(peer, ConnectionLost()); });
    }
    if (!route.dialling) routes_.erase(peer);
  }

  void ExpireRegularly() {
    mailroom_.Expire(absl::Now());
    loop_.After(limits_.early_lifetime / 10, [this] { ExpireRegularly(); });
  }

  Transport& transport_;
  EventLoop& loop_;
  const NetworkLimits limits_;
  Mailroom mailroom_;
  std::map<Address, Route> routes_;  // Under the loop's guard.
  bool probe_is_due_ = false;
};

}  // namespace

std::unique_ptr<GrpcNetwork> GrpcNetwork::Create(Transport& transport) {
  return std::make_unique<Router>(transport);
}

}  // namespace moose
