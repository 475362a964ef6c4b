// Which save of a secret the parties load. A file may hold several, if a run stopped while saving.
#pragma once

#include <map>
#include <span>

#include "compiler/options.h"
#include "compiler/program.h"
#include "worker/state/share_file.h"
#include "worker/storage.h"

namespace moose {

// What a party tells the others of a save that it has its part of.
struct Offer {
  std::string load;  // The operation's name.
  std::string sharing;
  bool settled = false;
  Dims dims;
  int signed_bits = 0;
};

// One party's saves for each Load on shares.
using StoredParts = std::map<NodeId, std::vector<StoredPart>>;

// Those in the file that fit the Load's type and roles, of which there is one at least.
StatusOr<std::vector<StoredPart>> ReadParts(const Graph& graph, const Node& load, RoleId role,
                                            std::string_view key, Storage& storage);

std::vector<Offer> OffersOf(const Graph& graph, const StoredParts& parts);

// Takes for each Load the latest save that all three members offer and that any party knows to have
// finished. Adds its shape and bound to `shapes`, and returns our parts under their keys there.
// `offers` are by role.
StatusOr<std::map<std::string, Tensor>> ChooseParts(const Program& program, const StoredParts& own,
                                                    std::span<const std::vector<Offer>> offers,
                                                    Shapes& shapes);

}  // namespace moose
