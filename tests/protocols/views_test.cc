// Whole views on tiny rings. A party's own draws are fixed at sampled values and those that it
// lacks are enumerated, one combination for each element. Two inputs with equal outputs must then
// give the party the same distribution of messages.
#include <absl/hash/hash.h>

#include "protocols/comparison.h"
#include "protocols/sharing.h"
#include "protocols/truncation.h"
#include "tests/protocols/bench.h"

namespace moose::test {
namespace {

constexpr int64_t kBatch = 1024;
constexpr int kMostLackedBits = 20;

// Whether a faulty variant leaves a draw out, given the two roles that hold it.
using Omission = bool (*)(const Node& draw, RoleId with);

struct Scene {
  std::string name;
  int k;
  void (*protocol)(Bench&, const Shared& x, const Shared& y, RoleId party);
  std::array<int, 2> first, second;  // Inputs x and y.
  std::vector<RoleId> parties = {kAlice, kBob, kCarole};
  int samples = 3;
  Omission omits = nullptr;
};

void PrintTo(const Scene& scene, std::ostream* out) { *out << scene.name; }

// Each view as a hash, in order.
std::vector<uint64_t> Views(const Scene& scene, std::array<int, 2> inputs, RoleId party,
                            int sample) {
  Bench bench(Guard::kFast);
  const Shared x = bench.Given(DType::kRing64, Words(kBatch, inputs[0]), scene.k);
  const Shared y = bench.Given(DType::kRing64, Words(kBatch, inputs[1]), scene.k);
  scene.protocol(bench, x, y, party);
  const Schedule schedule = bench.Finish();
  const Simulator simulator(schedule);

  std::vector<uint64_t> views;
  int lacked_bits = 0;
  for (int64_t first = 0; first == 0 || first < Power(lacked_bits); first += kBatch) {
    std::mt19937_64 own(sample);
    lacked_bits = 0;
    const Trace trace = simulator.Run(bench.arguments, sample, [&](const Node& draw) {
      if (draw.value.dims.empty()) return Words();  // The barrier's, which rests on HMAC.
      const RoleId with = schedule.graph.FindRole(draw.Get<std::string>("with"));
      if (scene.omits && scene.omits(draw, with)) return Words(kBatch, 0);
      if (draw.host() == party || with == party) return Words(kBatch, own());
      // Of a word, only the bits of the tiny ring ever reach a message.
      const int width = std::min<int>(draw.Int("width"), draw.value.bits ? 64 : scene.k);
      Words words(kBatch);
      for (int64_t i = 0; i < kBatch; ++i) words[i] = ((first + i) >> lacked_bits) % Power(width);
      lacked_bits += width;
      return words;
    });
    if (lacked_bits > kMostLackedBits) {
      ADD_FAILURE() << "role " << party << " lacks " << lacked_bits << " bits";
      return {};
    }
    views.resize(first + kBatch);
    for (const NodeId id : trace.views[party]) {
      if (trace.values[id].dims().empty()) continue;
      const Words message = WordsOf(trace.values[id]);
      for (int64_t i = 0; i < kBatch; ++i) {
        views[first + i] = absl::HashOf(views[first + i], static_cast<uint64_t>(message[i]));
      }
    }
  }
  std::ranges::sort(views);
  return views;
}

bool Leaks(const Scene& scene, RoleId party) {
  for (int sample = 0; sample < scene.samples; ++sample) {
    if (Views(scene, scene.first, party, sample) != Views(scene, scene.second, party, sample)) {
      return true;
    }
  }
  return false;
}

void RevealTo(RoleId party, Bench& bench, const Shared& x) {
  bench.Keep(Reveal(x, party, x.width == 0 ? x.modulus : x.width));
}

void OpenedProduct(Bench& bench, const Shared& x, const Shared& y, RoleId party) {
  RevealTo(party, bench, Masked(x * y));
}

void AdditiveProduct(Bench& bench, const Shared& x, const Shared& y, RoleId party) {
  RevealTo(party, bench, x * y);
}

void RoundedProduct(Bench& bench, const Shared& x, const Shared& y, RoleId party) {
  RevealTo(party, bench, Truncate(x * y, 2));
}

void HiddenSign(Bench& bench, const Shared& x, const Shared&, RoleId) {
  bench.Keep(Masked(IsNegative(x, 3, Profile{1, 2})));
}

void RangeCheck(Bench& bench, const Shared& x, const Shared&, RoleId) {
  Number number{&bench.guard, x, Bound::Within(16), Precision{}};
  bench.guard.Limit(number, 6);
  bench.Keep(bench.guard.Permit());
}

// clang-format off
const Scene kPrivate[] = {
  {"Product", 3, OpenedProduct, {1, 6}, {2, 3}},
  {"AdditiveReveal", 3, AdditiveProduct, {0, 5}, {2, 4}},
  {"RevealToOutsider", 2, AdditiveProduct, {1, 2}, {2, 3}, {kOutsider}},
  {"Truncation", 4, [](Bench& bench, const Shared& x, const Shared&, RoleId) {
     bench.Keep(Truncate(x, 1));
   }, {1}, {-2}},
  {"Settling", 3, [](Bench& bench, const Shared& x, const Shared&, RoleId) {
     bench.Keep(Masked(Truncate(x, 1)));
   }, {1}, {-2}},
  {"RoundingAsTheDealerSeesIt", 7, RoundedProduct, {1, 6}, {2, 3}, {kCarole}, 24},
  {"Sign", 3, HiddenSign, {1}, {-4}},
  {"ZeroTest", 3, [](Bench& bench, const Shared& x, const Shared&, RoleId) {
     bench.Keep(Masked(IsZero(x, 2, Profile{1, 2})));
   }, {0}, {2}},
  {"Relu", 2, [](Bench& bench, const Shared& x, const Shared&, RoleId party) {
     const Shared zero = Shared::Zero(bench.trio, x.ring, {});
     RevealTo(party, bench, Masked(Mux(IsNegative(x, 2), zero, x)));
   }, {-1}, {-2}},
  {"RangeCheck", 5, RangeCheck, {1}, {-2}},
};

bool IsOfEvaluators(const Node& draw, RoleId with) { return draw.host() + with == kAlice + kBob; }

const Scene kFaulty[] = {
  {"NoDither", 7, RoundedProduct, {1, 6}, {2, 3}, {kCarole}, 24,
   [](const Node& draw, RoleId with) { return IsOfEvaluators(draw, with) && draw.Int("width") == 2; }},
  {"BareSharesToTheDealer", 3, AdditiveProduct, {1, 6}, {2, 3}, {kCarole}, 8, IsOfEvaluators},
  {"OpenWithoutPads", 3, HiddenSign, {1}, {-4}, {kAlice, kBob}, 3,
   [](const Node& draw, RoleId) { return draw.value.dtype == DType::kBit; }},
  {"MToTheDealer", 3, [](Bench& bench, const Shared& x, const Shared& y, RoleId) {
     bench.Keep(Transmit(Masked(x * y).known[0], kCarole, 3));
   }, {1, 1}, {2, 1}, {kCarole}},
};
// clang-format on

class PrivateProtocol : public testing::TestWithParam<Scene> {};
class FaultyVariant : public testing::TestWithParam<Scene> {};

TEST_P(PrivateProtocol, GivesEqualViewsForEqualOutputs) {
  for (const RoleId party : GetParam().parties) EXPECT_FALSE(Leaks(GetParam(), party)) << party;
}

TEST_P(FaultyVariant, GivesDifferentViews) {
  for (const RoleId party : GetParam().parties) EXPECT_TRUE(Leaks(GetParam(), party)) << party;
}

const auto kName = [](const auto& info) { return info.param.name; };
INSTANTIATE_TEST_SUITE_P(TinyRing, PrivateProtocol, testing::ValuesIn(kPrivate), kName);
INSTANTIATE_TEST_SUITE_P(TinyRing, FaultyVariant, testing::ValuesIn(kFaulty), kName);

}  // namespace
}  // namespace moose::test
