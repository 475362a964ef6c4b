#include "worker/state/loading.h"

#include <set>

#include "compiler/lowering.h"
#include "ir/quoting.h"

namespace moose {
namespace {

// The parts of two Saves of one run do not fit each other either.
std::string IdOf(const StoredPart& save) { return save.sharing + "/" + save.value; }
std::string_view RunOf(const Offer& offer) {
  return std::string_view(offer.sharing).substr(0, offer.sharing.find('/'));
}

Status CheckFits(const Graph& graph, const Node& load, RoleId role, const StoredPart& save) {
  const StoredType wanted = StoredType::Of(load);
  if (save.type != ToString(wanted.type()) || save.parts.dtype() != wanted.ring()) {
    return InvalidArgument("it holds {}, but the program loads {}", Excerpt(save.type),
                           ToString(wanted.type()));
  }
  const auto [first, second] = OtherMembers(load.placement, role);
  if (save.holder == graph.roles[role] &&
      save.others == std::array{graph.roles[first], graph.roles[second]}) {
    return OkStatus();
  }
  return InvalidArgument("it is the part of {} in a sharing with {} and {}; load it in those roles",
                         Excerpt(save.holder), Excerpt(save.others[0]), Excerpt(save.others[1]));
}

}  // namespace

StatusOr<std::vector<StoredPart>> ReadParts(const Graph& graph, const Node& load, RoleId role,
                                            std::string_view key, Storage& storage) {
  ASSIGN_OR_RETURN(const Tensor file, storage.Load(key, "", DType::kUint8));
  StatusOr<std::vector<StoredPart>> saves = DecodeShareFile(file);
  Status fault = saves.ok() ? InvalidArgument("it holds no save") : saves.status();
  std::vector<StoredPart> fitting;
  for (StoredPart& save : std::move(saves).value_or(std::vector<StoredPart>())) {
    const Status fits = CheckFits(graph, load, role, save);
    fits.ok() ? fitting.push_back(std::move(save)) : void(fault = fits);
  }
  if (fitting.empty()) return At(Excerpt(key), fault);
  return fitting;
}

std::vector<Offer> OffersOf(const Graph& graph, const StoredParts& parts) {
  std::vector<Offer> offers;
  for (const auto& [load, saves] : parts) {
    for (const StoredPart& save : saves) {
      const Dims& dims = save.parts.dims();
      offers.push_back({graph[load].name, IdOf(save), save.settled,
                        Dims(dims.begin() + 1, dims.end()), save.signed_bits});
    }
  }
  return offers;
}

StatusOr<std::map<std::string, Tensor>> ChooseParts(const Program& program, const StoredParts& own,
                                                    std::span<const std::vector<Offer>> offers,
                                                    Shapes& shapes) {
  // A run settles its files one by one, but only once all of them are on disk everywhere.
  std::set<std::string_view> finished;
  std::vector<std::multimap<std::string_view, const Offer*>> by_load(offers.size());
  for (size_t role = 0; role < offers.size(); ++role) {
    for (const Offer& offer : offers[role]) {
      if (offer.settled) finished.insert(RunOf(offer));
      by_load[role].emplace(offer.load, &offer);
    }
  }
  std::map<std::string, Tensor> chosen;
  for (const auto& [id, strings] : program.file_strings) {
    const Node& load = program.graph[id];
    if (load.op != Op::kLoad || !load.placement.is_secret()) continue;
    const Offer* latest = nullptr;
    for (auto [each, end] = by_load[load.host()].equal_range(load.name); each != end; ++each) {
      const Offer& offer = *each->second;
      const auto has_it = [&, name = load.name](RoleId member) {
        const auto [first, last] = by_load[member].equal_range(name);
        return std::any_of(first, last, [&](const auto& other) {
          return other.second->sharing == offer.sharing && other.second->dims == offer.dims &&
                 other.second->signed_bits == offer.signed_bits;
        });
      };
      if (finished.contains(RunOf(offer)) && std::ranges::all_of(load.placement.roles, has_it)) {
        latest = &offer;
      }
    }
    if (latest == nullptr) {
      return Error(StatusCode::kFailedPrecondition,
                   "{}: the three files are parts of different saves, or of one that did not "
                   "finish. Restore all three from one time, or save again",
                   program.graph.Describe(id));
    }
    shapes[ShapeKey(load)] = latest->dims;
    shapes[BoundKey(load)] = {latest->signed_bits};
    if (const auto saves = own.find(id); saves != own.end()) {
      chosen[ShapeKey(load)] = std::ranges::find(saves->second, latest->sharing, IdOf)->parts;
    }
  }
  return chosen;
}

}  // namespace moose
