// Before a share moves, the parties confirm that they were all told the same story and lowered the
// same graph, and derive their keys. Two different plans could give garbage, or reuse a pad.
#pragma once

#include <string>
#include <vector>

#include "kernels/call.h"
#include "worker/engine.h"
#include "worker/plan_cache.h"
#include "worker/state/loading.h"

namespace moose {

class Handshake {
 public:
  // `members` are in the order of the program's roles. Message keys start at `first_key`.
  Handshake(const Job& job, const std::vector<Member>& members, RoleId self, Guard guard,
            Rendezvous& rendezvous, uint64_t first_key);

  // Returns the shapes of all parties' inputs. `guess` saves a round if it proves right.
  StatusOr<Shapes> Greet(const Shapes& own_shapes, const std::vector<Offer>& own_offers,
                         const PlanCache::Digests& guess);

  // After Greet: every party's, by role; and a name that no other run has.
  const std::vector<std::vector<Offer>>& offers() const { return offers_; }
  std::string RunId() const;

  // For each plan of the run, in turn.
  Status Confirm(const PlanCache::Digests& compiled);

  // After Greet. Each pair's key is bound to the session, the plan and both identities.
  RunKeys DeriveKeys(const std::string& plan_digest, Cpu cpu) const;

  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  struct Peer {
    std::string our_material, their_material;
    std::string version, nonce;
    PlanCache::Digests digests;
  };

  void Send(RoleId peer, const std::string& message);

  const Job& job_;
  const std::vector<Member>& members_;
  RoleId self_;
  Guard guard_;
  Rendezvous& rendezvous_;
  uint64_t key_;
  std::vector<Peer> peers_;  // By role, this party too.
  std::vector<std::vector<Offer>> offers_;
  int64_t bytes_sent_ = 0;
};

}  // namespace moose
