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

StatusOr<Letter> ToLetter(Parcel parcel) {
  wire::Letter header;
  if (!header.ParseFromString(parcel.header)) {
    return Error(StatusCode::kDataLoss, "it sent a malformed message");
  }
  if (parcel.refused_bytes > 0) {
    ToWire(At(header.to_role(), NoRoomFor(parcel.refused_bytes)), *header.mutable_abort());
  }
  return Letter{std::move(*header.mutable_run_id()),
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
    return mailroom_.Join(run_id, members, self, deadline);
  }

 private:
  struct Waiting {
    absl::Time since;
    Letter letter;
  };

  // Exists while it has a link or is dialling.
  struct Route {
    std::vector<std::shared_ptr<Link>> links;  // Two for a moment, if both ends dialled at once.
    bool dialling = false;
    absl::Time last_needed;
    std::vector<Waiting> waiting;  // For the first link.
  };

  bool IsLocal(const Member& member) const override {
    return member.identity == transport_.options().identity;
  }

  std::unique_ptr<Signal> NewSignal() override { return loop_.NewSignal(); }

  void Connect(const Address& peer) override {
    const EventLoop::Guard guard(loop_);
    if (routes_.size() >= kMaxRoutes && !routes_.contains(peer)) {
      return mailroom_.PeerLost(peer,
                                Error(StatusCode::kResourceExhausted,
                                      "this worker already reaches for {} addresses", kMaxRoutes));
    }
    Route& route = routes_[peer];
    route.last_needed = absl::Now();
    if (!route.links.empty() || std::exchange(route.dialling, true)) return;
    transport_.Dial(
        {kMethod, peer.endpoint, peer.identity, peer.own_endpoint},
        [this, peer](const std::shared_ptr<Link>& link) {
          routes_.at(peer).dialling = false;
          Adopt(link);
        },
        [this, peer](const Status& status) { return ShouldRedial(peer, status); });
  }

  void Post(const Address& to, std::vector<Letter> letters) override {
    const EventLoop::Guard guard(loop_);
    const auto found = routes_.find(to);
    if (found == routes_.end()) return;
    Route& route = found->second;
    if (route.links.empty()) {
      for (Letter& letter : letters) {
        if (!letter.abort.ok()) {
          std::erase_if(route.waiting, [&](const Waiting& older) {
            return older.letter.run_id == letter.run_id && older.letter.abort.ok();
          });
        }
        route.waiting.push_back({absl::Now(), std::move(letter)});
      }
      return;
    }
    const auto open = std::ranges::find_if(route.links, &Link::is_open);
    const std::shared_ptr<Link> link = open == route.links.end() ? route.links.front() : *open;
    for (Letter& letter : letters) {
      const bool is_abort = !letter.abort.ok();
      Parcel parcel = ToParcel(std::move(letter));
      if (is_abort) {
        link->Overtake(parcel.lane, std::move(parcel.header));
      } else {
        link->Send(std::move(parcel));
      }
    }
    link->Flush();
  }

  // Each run waits its own time, however many more have come to need the peer since.
  bool ShouldRedial(const Address& peer, const Status& failure) {
    Route& route = routes_.at(peer);
    if (!route.links.empty()) return route.dialling = false;
    const absl::Time cutoff = absl::Now() - limits_.patience;
    if (absl::IsUnavailable(failure) && route.last_needed > cutoff) {
      mailroom_.PeerLost(peer, failure, cutoff);
      std::erase_if(route.waiting, [&](const Waiting& waiting) {
        return !waiting.letter.abort.ok() && waiting.since < cutoff;
      });
      return true;
    }
    routes_.erase(peer);
    mailroom_.PeerLost(peer, failure);
    return false;
  }

  void Adopt(const std::shared_ptr<Link>& link) {
    const Remote& remote = link->remote();
    const Address peer{remote.identity, remote.endpoint, remote.own_endpoint};
    if (const auto& older = routes_[peer].links;
        !older.empty() && older.front()->remote().instance != remote.instance) {
      Lose(peer, Error(StatusCode::kUnavailable, "its worker was restarted"));
    }
    Route& route = routes_[peer];
    route.links.push_back(link);
    link->Start(
        [this, peer](Parcel parcel) -> Status {
          ASSIGN_OR_RETURN(Letter letter, ToLetter(std::move(parcel)));
          mailroom_.Deliver(peer, std::move(letter));
          return OkStatus();
        },
        [this, peer, ended = link.get()](const Status& status) { OnEnd(peer, ended, status); });

    std::vector<Letter> letters;
    for (Waiting& waiting : std::exchange(route.waiting, {})) {
      letters.push_back(std::move(waiting.letter));
    }
    // Of two links, the end with the lower name closes the one that it did not dial. By then the
    // other end has both, so it does not take the closing for a departure.
    if (route.links.size() == 2 && transport_.options().identity < peer.identity &&
        route.links[0]->remote().dialled != remote.dialled) {
      route.links[remote.dialled ? 0 : 1]->Close();
    }
    Post(peer, std::move(letters));
  }

  void OnEnd(const Address& peer, const Link* ended, const Status& status) {
    const auto found = routes_.find(peer);
    if (found == routes_.end()) return;
    auto& links = found->second.links;
    if (std::erase_if(links, [&](const auto& link) { return link.get() == ended; }) == 0) return;
    if (!status.ok() || links.empty()) Lose(peer, status);
  }

  void Lose(const Address& peer, const Status& reason) {
    Route& route = routes_.at(peer);
    const auto links = std::exchange(route.links, {});
    if (!route.dialling) routes_.erase(peer);
    for (const auto& link : links) link->Break(reason);
    mailroom_.PeerLost(peer, reason);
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
};

}  // namespace

std::unique_ptr<GrpcNetwork> GrpcNetwork::Create(Transport& transport) {
  return std::make_unique<Router>(transport);
}

}  // namespace moose
