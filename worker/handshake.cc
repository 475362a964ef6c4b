#include "worker/handshake.h"

#include "ir/crypto.h"
#include "ir/quoting.h"
#include "ir/version.h"
#include "networking/parsing.h"
#include "proto/handshake.pb.h"

namespace moose {
namespace {

constexpr size_t kKeyMaterialSize = 32;
constexpr size_t kNonceSize = 16;

std::string RolesDigest(const std::vector<Member>& members) {
  Sha256 hash;
  for (const Member& member : members) hash.AddField(member.role).AddField(member.identity);
  return hash.Finish();
}

wire::Hello HelloWith(const PlanCache::Digests& digests) {
  wire::Hello hello;
  hello.set_version(std::string(Version()));
  hello.set_shapes_digest(digests.shapes);
  hello.set_plan_digest(digests.plan);
  return hello;
}

StatusOr<wire::Hello> ReceiveHello(Rendezvous& rendezvous, RoleId peer, const Member& member,
                                   uint64_t key) {
  ASSIGN_OR_RETURN(const Buffer bytes, rendezvous.Receive(peer, key));
  wire::Hello hello;
  if (ParseUntrusted(bytes.view(), hello)) return hello;
  return InvalidArgument("the handshake from {} cannot be read", SpellRole(member.role));
}

Status CheckSameStory(const wire::Hello& ours, const wire::Hello& theirs, const Member& peer) {
  const char* differs = ours.program_digest() != theirs.program_digest() ? "program"
                        : ours.roles_digest() != theirs.roles_digest()   ? "assignment of roles"
                        : ours.submitter() != theirs.submitter()         ? "submitter"
                        : ours.guard() != theirs.guard()                 ? "guard setting"
                                                                         : nullptr;
  if (differs == nullptr && theirs.key_material().size() == kKeyMaterialSize) return OkStatus();
  return Error(StatusCode::kFailedPrecondition,
               "{} has another {} for this session, so nothing was sent (versions {} and {})",
               SpellRole(peer.role), differs ? differs : "kind of key", ours.version(),
               Excerpt(theirs.version()));
}

void SetShape(wire::Hello::Shape& shape, const std::string& name, const Dims& dims) {
  shape.set_name(name);
  shape.mutable_extents()->Add(dims.begin(), dims.end());
}

StatusOr<std::vector<Offer>> OffersIn(const wire::Hello& hello) {
  std::vector<Offer> offers;
  for (const wire::Hello::Offer& offer : hello.offers()) {
    const auto& extents = offer.shape().extents();
    offers.push_back({offer.shape().name(), offer.sharing(), offer.settled(),
                      Dims(extents.begin(), extents.end()),
                      static_cast<uint8_t>(offer.signed_bits())});
    RETURN_IF_ERROR(CheckDims(offers.back().dims));
  }
  return offers;
}

Status AddShapes(const wire::Hello& hello, const Member& from, Shapes& shapes) {
  for (const wire::Hello::Shape& shape : hello.shapes()) {
    const Dims dims(shape.extents().begin(), shape.extents().end());
    RETURN_IF_ERROR(CheckDims(dims));
    const Dims& known = shapes.emplace(shape.name(), dims).first->second;
    if (known != dims) {
      return InvalidArgument("{} has shape {} at {}, but {} elsewhere", Excerpt(shape.name()),
                             ToString(dims), SpellRole(from.role), ToString(known));
    }
  }
  return OkStatus();
}

}  // namespace

Handshake::Handshake(const Job& job, const std::vector<Member>& members, RoleId self, Guard guard,
                     Rendezvous& rendezvous, uint64_t first_key)
    : job_(job),
      members_(members),
      self_(self),
      guard_(guard),
      rendezvous_(rendezvous),
      key_(first_key),
      peers_(members.size()) {}

void Handshake::Send(RoleId peer, const std::string& message) {
  bytes_sent_ += std::ssize(message);
  rendezvous_.Send(peer, key_, Buffer::CopyOf(message));
}

StatusOr<Shapes> Handshake::Greet(const Shapes& own_shapes, const std::vector<Offer>& own_offers,
                                  const PlanCache::Digests& guess) {
  wire::Hello ours = HelloWith(guess);
  ours.set_program_digest(job_.program->digest);
  ours.set_roles_digest(RolesDigest(members_));
  ours.set_submitter(job_.submitter);
  ours.set_guard(static_cast<uint32_t>(guard_));
  for (const auto& [name, dims] : own_shapes) SetShape(*ours.add_shapes(), name, dims);
  for (const Offer& offer : own_offers) {
    wire::Hello::Offer& sent = *ours.add_offers();
    SetShape(*sent.mutable_shape(), offer.load, offer.dims);
    sent.set_sharing(offer.sharing);
    sent.set_settled(offer.settled);
    sent.set_signed_bits(offer.signed_bits);
  }
  offers_.assign(peers_.size(), {});
  offers_[self_] = own_offers;

  const std::string material = RandomBytes(kKeyMaterialSize * peers_.size() + kNonceSize);
  ours.set_nonce(peers_[self_].nonce = material.substr(material.size() - kNonceSize));
  for (RoleId peer = 0; peer < peers_.size(); ++peer) {
    peers_[peer].our_material = material.substr(peer * kKeyMaterialSize, kKeyMaterialSize);
    ours.set_key_material(peers_[peer].our_material);
    if (peer != self_) Send(peer, ours.SerializeAsString());
  }
  peers_[self_].digests = guess;

  Shapes shapes = own_shapes;
  for (RoleId peer = 0; peer < peers_.size(); ++peer) {
    if (peer == self_) continue;
    ASSIGN_OR_RETURN(const wire::Hello theirs,
                     ReceiveHello(rendezvous_, peer, members_[peer], key_));
    RETURN_IF_ERROR(CheckSameStory(ours, theirs, members_[peer]));
    RETURN_IF_ERROR(AddShapes(theirs, members_[peer], shapes));
    peers_[peer].their_material = theirs.key_material();
    peers_[peer].version = theirs.version();
    peers_[peer].nonce = theirs.nonce();
    ASSIGN_OR_RETURN(offers_[peer], OffersIn(theirs));
    peers_[peer].digests = {theirs.shapes_digest(), theirs.plan_digest()};
  }
  return shapes;
}

std::string Handshake::RunId() const {
  Sha256 hash;
  for (const Peer& peer : peers_) hash.AddField(peer.nonce);
  return ToHex(hash.Finish().substr(0, kNonceSize));
}

Status Handshake::Confirm(const PlanCache::Digests& compiled) {
  ++key_;
  const auto guessed = [&](RoleId role) {
    return peers_[role].digests.shapes == compiled.shapes && !peers_[role].digests.plan.empty();
  };
  for (RoleId peer = 0; peer < peers_.size() && !guessed(self_); ++peer) {
    if (peer != self_) Send(peer, HelloWith(compiled).SerializeAsString());
  }
  for (RoleId peer = 0; peer < peers_.size(); ++peer) {
    if (peer == self_) continue;
    std::string plan = peers_[peer].digests.plan;
    if (!guessed(peer)) {
      ASSIGN_OR_RETURN(const wire::Hello theirs,
                       ReceiveHello(rendezvous_, peer, members_[peer], key_));
      plan = theirs.plan_digest();
    }
    if (plan != compiled.plan) {
      return Error(StatusCode::kFailedPrecondition,
                   "{} lowered the program to another graph: this worker is version {}, and that "
                   "one {}. Run the same version everywhere",
                   SpellRole(members_[peer].role), Version(), Excerpt(peers_[peer].version));
    }
  }
  return OkStatus();
}

RunKeys Handshake::DeriveKeys(const std::string& plan_digest, Cpu cpu) const {
  RunKeys keys{job_.session_id};
  for (RoleId peer = 0; peer < peers_.size(); ++peer) {
    const Peer& with = peers_[peer];
    const std::string secret = self_ < peer ? with.our_material + with.their_material
                                            : with.their_material + with.our_material;
    const std::string context = Sha256()
                                    .AddField("moose pair key")
                                    .AddField(job_.session_id)
                                    .AddField(plan_digest)
                                    .AddField(members_[std::min(self_, peer)].identity)
                                    .AddField(members_[std::max(self_, peer)].identity)
                                    .Finish();
    Key key;
    std::ranges::copy(HkdfSha256(secret, context, key.size()), key.begin());
    keys.shared_with.emplace_back(key, cpu);
  }
  return keys;
}

}  // namespace moose
