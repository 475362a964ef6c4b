// Holds the review, which sees only the source, against the Sends of the lowered graph.
#include "compiler/review.h"

#include <gmock/gmock.h>

#include <random>

#include "compiler/disclosure.h"
#include "compiler/lowering.h"

namespace moose {
namespace {

using Kind = Learning::Kind;
using Sent = ClassifiedSend::Kind;

const std::string kRoles[] = {"alice", "bob", "carole", "dave"};
const std::string kReal = "Tensor<Float64>", kFix = "Tensor<Fixed128(24, 40)>",
                  kBit = "Tensor<Bool>", kRing = "Tensor<Ring64>";

// Vectors of three elements, which wander among four roles and all kinds of placement.
class RandomProgram {
 public:
  explicit RandomProgram(int seed) : random_(seed) {
    for (const std::string& role : kRoles) {
      const std::string at = Host(role);
      const Value key = Add(R"(Constant{value = HostString("a.npy")})", {}, "HostString", at);
      const Value real = Add("Load{shape = [3]}", {key, key}, kReal, at);
      pool_.push_back(Add("Cast", {real}, kFix, at));
      pool_.push_back(Add("Load{shape = [3]}", {key, key}, kRing, at));
    }
    const Value argument = Add(R"(Input{arg_name = "x", shape = [3]})", {}, kReal, Host("bob"));
    pool_.push_back(Add("Cast", {argument}, kFix, Host("bob")));
    const size_t inputs = pool_.size();
    for (int steps = 2 + Below(8); steps > 0; --steps) pool_.push_back(Step());
    for (size_t i = inputs; i < pool_.size(); ++i) Keep(pool_[i]);
  }

  const std::string& text() const { return text_; }

 private:
  struct Value {
    std::string name, type, placement;
  };

  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  static std::string Host(const std::string& role) { return "@Host(" + role + ")"; }
  std::string AnyRole() { return kRoles[Below(4)]; }

  std::string Group(const char* kind, int size) {
    const int first = Below(4);
    std::vector<std::string> roles;
    for (int i = 0; i < size; ++i) roles.push_back(kRoles[(first + i) % 4]);
    return fmt::format("@{}({})", kind, fmt::join(roles, ", "));
  }

  std::string Anywhere() {
    const int choice = Below(5);
    return choice < 2 ? Host(AnyRole()) : Group(choice == 2 ? "Mirrored3" : "Replicated", 3);
  }

  Value Add(const std::string& op, const std::vector<Value>& operands, const std::string& type,
            const std::string& placement) {
    std::vector<std::string> names, types;
    for (const Value& operand : operands) {
      names.push_back(operand.name);
      types.push_back(operand.type);
    }
    Value value{fmt::format("v{}", count_++), type, placement};
    text_ += fmt::format("{} = {}: ({}) -> {} ({}) {}\n", value.name, op, fmt::join(types, ", "),
                         type, fmt::join(names, ", "), placement);
    return value;
  }

  // Later values are likelier, which makes chains.
  Value Pick(const std::string& type) {
    for (;;) {
      const Value& value = pool_[std::max(Below(pool_.size()), Below(pool_.size()))];
      if (value.type == type) return value;
    }
  }

  Value Transfer(const Value& value, const std::string& from) {
    const std::string to = kRoles[(std::ranges::find(kRoles, from) - kRoles + 1 + Below(3)) % 4];
    const std::string key = fmt::format("rendezvous_key = {:032x}", count_);
    Add(fmt::format(R"(Send{{{}, receiver = "{}"}})", key, to), {value}, "HostUnit", Host(from));
    return Add(fmt::format(R"(Receive{{{}, sender = "{}"}})", key, from), {}, value.type, Host(to));
  }

  Value Step() {
    const Value x = Pick(kFix), y = Pick(kFix), r = Pick(kRing), s = Pick(kRing);
    const std::string role = AnyRole(), host = Host(role), at = Anywhere();
    switch (Below(11)) {
      case 0: return Add("Identity", {x}, kFix, at);
      case 1: return Add("Add", {x, y}, kFix, at);
      case 2: return Add("Mul", {x, y}, kFix, at);
      case 3: return Add("Less", {x, y}, kBit, at);
      case 4: return Add("Mux", {Add("Less", {x, y}, kBit, Anywhere()), x, y}, kFix, at);
      case 5: return Add("Ones", {Add("Shape", {x}, "HostShape", at)}, kFix, Anywhere());
      case 6: {
        const Value mask = Add("Less", {x, y}, kBit, at);
        const Value kept = Add("Select{axis = 0, count = 2}", {mask, x}, kFix, host);
        return Add("Add", {Add("Sum", {kept}, kFix, host), y}, kFix, Anywhere());
      }
      case 7: return Transfer(Add("Identity", {x}, kFix, host), role);
      case 8: {  // A mask of the program's own, which may or may not be a good one.
        const Value mask =
            Add(fmt::format(R"(Draw{{with = "{}", stream = {}, shape = [3], width = 64}})",
                            AnyRole(), count_),
                {}, kRing, host);
        return Transfer(Add("Add", {r, mask}, kRing, host), role);
      }
      case 9: {
        const Value shared = Add("Identity", {r}, kRing, Group("Replicated", 3));
        return Add("Add", {shared, s}, kRing, Group("Additive", 2));
      }
      default: return Add("Mul", {r, s}, kRing, Group("Replicated", 3));
    }
  }

  void Keep(const Value& value) {
    const std::string host =
        value.placement.starts_with("@Host") ? value.placement : Host(AnyRole());
    Add(fmt::format(R"(Output{{tag = "{}"}})", value.name), {value}, value.type, host);
  }

  std::mt19937 random_;
  std::vector<Value> pool_;
  std::string text_;
  int count_ = 0;
};

// Follows stored data through the lowered graph, and stops it only at the compiler's own pads.
class Comparison {
 public:
  Comparison(const Graph& source, const Review& review, const Schedule& schedule)
      : source_(source), review_(review), lowered_(schedule.graph), taint_(lowered_.size()) {
    std::map<NodeId, ClassifiedSend> messages;
    for (const ClassifiedSend& message : ClassifySends(source, schedule)) {
      messages[message.send] = message;
    }
    for (NodeId id = 0; id < lowered_.size(); ++id) {
      const Node& node = lowered_[id];
      if (node.op == Op::kLoad) taint_[id].set(node.host());
      for (const NodeId operand : node.operands) {
        if (lowered_[operand].value.dtype != DType::kUnit) taint_[id] |= taint_[operand];
      }
      if (schedule.sends[id] >= 0) taint_[id] = Receive(messages.at(schedule.sends[id]));
      if (node.op == Op::kRequire) CheckFailureIsListed(id);
    }
    CheckNothingIsInvented();
  }

  int disclosures() const { return disclosures_; }

 private:
  bool IsHidden(const ClassifiedSend& message) const {
    if (message.kind == Sent::kEmpty || message.kind == Sent::kPublic) return true;
    return message.draw >= 0 && source_[lowered_[message.draw].origin].op != Op::kDraw;
  }

  RoleSet Receive(const ClassifiedSend& message) {
    if (IsHidden(message)) return {};
    ++disclosures_;
    in_the_clear_.set(message.receiver);
    const NodeId operation = lowered_[message.send].origin;
    const RoleSet& taint = taint_[message.send];
    // The message is named by the operation that needs it, or by the value that it carries.
    const bool is_listed = std::ranges::any_of(review_.learnings, [&](const Learning& each) {
      if (!each.is_value() || !each.learners[message.receiver]) return false;
      const bool is_it = each.operation == operation || each.value == message.value ||
                         std::ranges::count(source_[operation].operands, each.value) > 0 ||
                         source_[operation].op == Op::kReceive;
      return is_it && (taint & ~each.from.files).none();
    });
    EXPECT_TRUE(is_listed) << source_.Describe(operation) << ": " << source_.roles[message.sender]
                           << " sends to " << source_.roles[message.receiver];
    return taint;
  }

  void CheckFailureIsListed(NodeId require) const {
    const NodeId operation = lowered_[require].origin;
    const bool is_listed = std::ranges::any_of(review_.learnings, [&](const Learning& each) {
      const bool is_it =
          each.kind == Kind::kGuard || (each.kind == Kind::kOutcome && each.operation == operation);
      return is_it && (taint_[require] & ~each.from.files).none();
    });
    EXPECT_TRUE(is_listed || taint_[require].none()) << source_.Describe(operation);
  }

  void CheckNothingIsInvented() const {
    for (const Learning& each : review_.learnings) {
      if (each.kind != Kind::kClear || each.from.files.none()) continue;
      // A mirror's member gets nothing if nobody uses its copy.
      if (!source_[each.operation].placement.is_host()) continue;
      EXPECT_EQ((each.learners & ~in_the_clear_).count(), 0) << source_.Describe(each.operation);
    }
  }

  const Graph& source_;
  const Review& review_;
  const Graph& lowered_;
  std::vector<RoleSet> taint_;
  RoleSet in_the_clear_;
  int disclosures_ = 0;
};

TEST(ReviewTest, ListsEveryMessageThatOurOwnPadsDoNotHide) {
  int disclosures = 0;
  for (int seed = 0; seed < 600; ++seed) {
    const std::string text = RandomProgram(seed).text();
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, text));
    const auto program = Program::Create({"random.moose", text});
    ASSERT_EQ(program.status(), OkStatus());
    const CompileOptions options{static_cast<Guard>(seed % 3)};
    const StatusOr<Schedule> schedule = Compile((*program)->graph, {}, options);
    // A mask that is known when compiling can contradict the count that its Select states.
    if (Message(schedule.status()).ends_with("positions, as stated")) continue;
    ASSERT_EQ(schedule.status(), OkStatus());
    const Review review = ReviewProgram(**program, options);
    disclosures += Comparison((*program)->graph, review, *schedule).disclosures();
    if (HasFailure()) return;
  }
  EXPECT_GT(disclosures, 2000);
}

const std::string kLoads = R"(
k = Constant{value = HostString("a.npy")}: () -> HostString () @Host(alice)
a = Load: (HostString, HostString) -> Tensor<Ring64> (k, k) @Host(alice)
b = Load: (HostString, HostString) -> Tensor<Ring64> (k, k) @Host(bob)
c = Load: (HostString, HostString) -> Tensor<Ring64> (k, k) @Host(carole)
)";

// Each warning about alice's data, as "WARNING LEARNING VALUE".
std::vector<std::string> WarningsToAlice(const std::string& text) {
  const auto program = Program::Create({"test.moose", kLoads + text});
  EXPECT_EQ(program.status(), OkStatus());
  if (!program.ok()) return {};
  const Review review = ReviewProgram(**program, {});
  std::vector<std::string> lines;
  for (const Warning& warning : review.warnings) {
    constexpr const char* kKinds[] = {"in_clear", "only_secret", "signal"};
    const Learning& learning = review.learnings[warning.learning];
    if (warning.owner != 0) continue;
    lines.push_back(fmt::format("{} {} {}", kKinds[static_cast<int>(warning.kind)],
                                Name(learning.kind), (*program)->graph[learning.value].name));
  }
  return lines;
}

std::string Binary(const std::string& op, const std::string& operands, const std::string& at) {
  return fmt::format("{}: ({}, {}) -> {} ({}) {}\n", op, kRing, kRing, kRing, operands, at);
}

std::string SaveAt(const std::string& role, const std::string& value,
                   const std::string& type = kRing) {
  return fmt::format("s = Save: (HostString, {}) -> HostUnit (k, {}) @Host({})\n", type, value,
                     role);
}

TEST(ReviewTest, WarnsOfEachWayOut) {
  const std::string trio = "@Replicated(alice, bob, carole)";
  const std::string bit =
      "t = BitExtract{bit_idx = 0}: (Tensor<Ring64>) -> Tensor<Bool> (a) @Host(alice)\n";
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {SaveAt("alice", "a"), {}},
      {SaveAt("bob", "a"), {"in_clear clear a"}},
      {R"(o = Output{tag = "o"}: (Tensor<Ring64>) -> Tensor<Ring64> (a) @Host(alice))",
       {"in_clear output a"}},
      {"p = " + Binary("Mul", "a, b", trio) + SaveAt("carole", "p"), {}},
      {"p = " + Binary("Add", "a, b", trio) + SaveAt("bob", "p"), {"only_secret revealed p"}},
      {"p = " + Binary("Mul", "a, a", trio) + SaveAt("bob", "p"), {"only_secret revealed p"}},
      {"w = " + Binary("After", "a, b", "@Host(alice)") + "p = " + Binary("Mul", "w, w", trio) +
           SaveAt("carole", "p"),
       {"only_secret revealed p"}},
      {"p = Concat{axis = 0}: [Tensor<Ring64>] -> Tensor<Ring64> (a, b, c) " + trio + "\n" +
           SaveAt("bob", "p"),
       {"in_clear revealed p"}},
      {"q = " + Binary("Add", "a, a", trio) +
           "p = Concat{axis = 0}: [Tensor<Ring64>] -> Tensor<Ring64> (q, b, c) " + trio + "\n" +
           SaveAt("bob", "p"),
       {"only_secret revealed p"}},
      {"p = " + Binary("Add", "a, b", "@Mirrored3(alice, bob, carole)") + SaveAt("alice", "p"),
       {"in_clear clear a"}},
      {R"(m = Draw{with = "alice", stream = 0, shape = [3], width = 64}: () -> Tensor<Ring64> () @Host(alice)
p = )" + Binary("Add", "a, m", "@Host(alice)") +
           SaveAt("bob", "p"),
       {"in_clear clear p"}},
      {bit +
           R"(r = Require{error = "no", retry = false}: (Tensor<Bool>) -> HostUnit (t) @Host(alice)
w = Await: (HostUnit) -> HostUnit (r) @Host(bob))",
       {"signal outcome r"}},
      {bit +
           "p = Select{axis = 0}: (Tensor<Bool>, Tensor<Ring64>) -> Tensor<Ring64> (t, a) "
           "@Host(alice)\n" +
           SaveAt("alice", "p"),
       {"signal count t"}},
      {R"(x = Input{arg_name = "x"}: () -> Tensor<Ring64> () @Host(alice)
d = )" + Binary("Sub", "a, x", "@Host(alice)") +
           "p = " + Binary("Div", "a, d", "@Host(alice)") + SaveAt("alice", "p"),
       {"signal outcome p"}},
      {"p = Shape: (Tensor<Ring64>) -> HostShape (a) @Host(bob)\n" +
           SaveAt("bob", "p", "HostShape"),
       {}},
  };
  for (const auto& [text, warnings] : cases) EXPECT_EQ(WarningsToAlice(text), warnings) << text;
}

TEST(ReviewTest, AProgramThatIsAlreadyLoweredHidesNothing) {
  const std::string text = kLoads +
                           "p = " + Binary("Mul", "a, b", "@Replicated(alice, bob, carole)") +
                           SaveAt("carole", "p");
  const Graph source = Program::Create({"test.moose", text}).value()->graph;
  const Schedule schedule = Compile(source, {{"a", {3}}, {"b", {3}}}, {}).value();
  const auto lowered =
      Program::Create({"lowered.moose", WriteGraph(schedule.graph, Format::kTextual).value()});
  ASSERT_EQ(lowered.status(), OkStatus());
  std::set<RoleId> owners;
  for (const Warning& warning : ReviewProgram(**lowered, {}).warnings) {
    if (warning.kind == Warning::Kind::kInClear) owners.insert(warning.owner);
  }
  EXPECT_THAT(owners, testing::ElementsAre(0, 1));
}

}  // namespace
}  // namespace moose
