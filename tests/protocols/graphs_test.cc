// What holds for the lowered graph of every program: pads are fresh, nothing undeclared travels in
// the clear, and no party waits for ever.
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "compiler/explain.h"
#include "compiler/lowering.h"
#include "compiler/passes.h"
#include "compiler/plan.h"
#include "tests/support/disclosure_check.h"
#include "tests/support/program_text.h"
#include "tests/support/simulator.h"

namespace moose::test {
namespace {

using Kind = ClassifiedSend::Kind;
using Value = ProgramText::Value;
using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<std::string> kRoles = {"alice", "bob", "carole", "dave", "erin", "frank"};

// Operations on square matrices from and to any host. With `roaming`, in several trios and hosts.
ProgramText RandomProgram(uint64_t seed, bool roaming, int length = 10) {
  std::mt19937_64 random(seed);
  const auto pick = [&](const auto& list) { return list[random() % std::size(list)]; };
  const std::string type = pick(std::array{kNarrow, kWide, FixedType(64, 14, 23)});
  const auto role = [&] { return kRoles[random() % 4]; };
  const std::string trios[] = {kTrio, "@Replicated(carole, alice, bob)",
                               "@Replicated(carole, dave, alice)", "@Replicated(bob, erin, dave)"};
  ProgramText p;
  std::vector<Value> values = {p.Public({1.5}, type)};
  for (int i = 0; i < 3; ++i)
    values.push_back(p.Input(Reals({1, -2, 3, 4}, {{2, 2}}), role(), type));
  for (int i = 0; i < length; ++i) {
    const std::string at = roaming && random() % 3 == 0 ? pick(trios) : kTrio;
    const Value x = values[values.size() - 1 - random() % 3], y = pick(values);
    const auto add = [&](const std::string& op, const std::vector<Value>& operands,
                         const std::string& result = "") {
      return p.Add(op, operands, result, at);
    };
    switch (random() % 8) {
      case 0:
      case 1:
        values.push_back(add(pick(std::array{"Add", "Sub", "Mul", "Mul", "Maximum"}), {x, y}));
        break;
      case 2: values.push_back(add("Dot", {x, y.name == values[0].name ? x : y})); break;
      case 3:
        values.push_back(add(pick(std::array{"Relu", "Abs", "Sign", "Floor", "Transpose"}), {x}));
        break;
      case 4: {
        const Value bit = add(pick(std::array{"Less", "Equal"}), {x, y}, kBool);
        values.push_back(add("Mux", {bit, x, pick(values)}));
        if (random() % 2)
          p.Output(add("Or", {bit, add("Greater", {x, y}, kBool)}), bit.name, role());
        break;
      }
      case 5: values.push_back(add("Sub", {x, add("Sum{axis = 0}", {x})})); break;
      case 6:
        values.push_back(p.Add(pick(std::array{"Identity", "Squeeze", "Neg"}), {x}, "",
                               roaming ? Host(role()) : kTrio));
        break;
      default: {
        const Value position = add("Argmax{axis = 1, upmost_index = 2}", {x}, "Tensor<Uint64>");
        p.Output(random() % 2 ? position : x, position.name, role());
      }
    }
  }
  p.Output(values.back(), "y", role());
  return p;
}

struct Compiled {
  explicit Compiled(const ProgramText& p, Guard guard = Guard::kFast, int64_t side = 0)
      : source(p.Parse().value()->graph) {
    Shapes shapes = p.shapes();
    for (auto& [name, dims] : shapes) dims = side ? Dims{side, side} : dims;
    schedule = Compile(source, shapes, {guard}).value();
  }
  std::vector<ClassifiedSend> Sends() const { return ClassifySends(source, schedule); }

  Graph source;
  Schedule schedule;
};

// In every guard mode, and large enough for deals to go to both evaluators in every fourth.
Compiled Sample(int seed, bool roaming) {
  return Compiled(RandomProgram(seed, roaming), static_cast<Guard>(seed % 3), seed % 4 ? 2 : 300);
}

// One Draw at each of at most two hosts, which name each other and agree on the type.
void ExpectOnePurposeForEachStream(const Graph& graph) {
  std::map<int64_t, std::vector<const Node*>> draws;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kDraw) draws[node.Int("stream")].push_back(&node);
  }
  for (const auto& [stream, nodes] : draws) {
    ASSERT_LE(nodes.size(), 2) << "stream " << stream;
    if (nodes.size() == 1) continue;
    EXPECT_NE(nodes[0]->host(), nodes[1]->host());
    EXPECT_EQ(nodes[0]->value, nodes[1]->value);
    for (const int i : {0, 1}) {
      EXPECT_EQ(nodes[i]->Get<std::string>("with"), graph.roles[nodes[1 - i]->host()]);
    }
  }
}

TEST(RandomPrograms, SendOnlyWhatIsHiddenOrDeclared) {
  std::map<Kind, int> met;
  for (int seed = 0; seed < 400; ++seed) {
    const Compiled c = Sample(seed, seed % 5 != 0);
    ASSERT_EQ(CheckDisclosures(c.source, c.schedule), OkStatus()) << "seed " << seed;
    ExpectOnePurposeForEachStream(c.schedule.graph);
    for (const ClassifiedSend& message : c.Sends()) ++met[message.kind];
  }
  for (const Kind kind :
       {Kind::kEmpty, Kind::kRandom, Kind::kPadded, Kind::kTag, Kind::kReveal, Kind::kMove}) {
    EXPECT_GT(met[kind], 20) << static_cast<int>(kind);
  }
}

TEST(EachOperator, SendsOnlyWhatIsHiddenOrDeclared) {
  const auto check = [](const ProgramText& p, int64_t side) {
    for (const Guard guard : {Guard::kFast, Guard::kCareful}) {
      const Compiled c(p, guard, side);
      EXPECT_EQ(CheckDisclosures(c.source, c.schedule), OkStatus()) << p.text();
      ExpectOnePurposeForEachStream(c.schedule.graph);
    }
  };
  std::vector<std::string> ops = {"Div", "Mean{axis = 0}", "Softmax{axis = 1, upmost_index = 2}"};
  for (const OpDef& def : AllOps()) {
    if (IsRealFunction(def.op) && def.op != Op::kSoftmax) ops.emplace_back(def.name);
  }
  int turn = 0;
  for (const std::string& op : ops) {
    for (const std::string& type : {kNarrow, kWide}) {
      ProgramText p;
      const Value x = p.Input(Reals({1, 2, 3, 4}, {{2, 2}}), kRoles[turn % 4], type);
      const Value y = p.Input(Reals({1, 2, 3, 4}, {{2, 2}}), kRoles[turn / 4 % 4], type);
      const auto apply = [&](const Value& v) {
        return p.Add(op, op == "Div" ? std::vector{y, v} : std::vector{v});
      };
      p.Output(apply(x), "of an input", kRoles[turn / 2 % 4]);
      p.Output(p.Add("Mux", {p.Add("Less", {x, y}, kBool), apply(p.Add("Mul", {x, y})), x}));
      check(p, ++turn % 3 ? 0 : 300);
    }
  }
  for (const std::string& owner : std::span(kRoles).first(4)) {
    ProgramText aes, rings;
    const auto bits = [](Dims dims) {
      return TensorOf({DType::kBit, dims}, Words(ElementCount(dims)));
    };
    const Value key = aes.Input(bits({128}), "bob", "AesKey");
    aes.Output(aes.Add("Decrypt{tagged = true}",
                       {key, aes.Input(bits({352, 3}), owner, "AesTensor")}, kWide));
    check(aes, 0);

    const std::string ring = "ReplicatedRing64Tensor";
    const Value clear =
        rings.Input(TensorOf({DType::kRing64, {2}}, {1, 2}), owner, "HostRing64Tensor");
    const Value x = rings.Add("TruncPr{amount = 5}", {rings.Add("Share", {clear}, ring)});
    rings.Output(
        rings.Add("BitCompose", {rings.Add("BitDecompose", {x}, "ReplicatedBitArray64")}, ring),
        "y", owner);
    check(rings, 0);

    ProgramText model;
    const auto weights = [&](const Dims& dims, const std::string& type = kWide) {
      return model.Input(Reals(std::vector<double>(ElementCount(dims)), dims), owner, type);
    };
    Value y = model.Input(Reals(std::vector<double>(12), {{2, 2, 3}}), "alice", kWide);
    y = model.Add("Conv{strides = [1], dilations = [1], before = [1], after = [1], groups = 1}",
                  {y, weights({2, 2, 3})});
    y = model.Add("MatMul", {y, weights({2, 3, 3})});
    y = model.Add("Pad{before = [0, 1, 0], after = [0, 0, 0]}", {y});
    y = model.Add("Max{axis = 1}", {model.Add("Take{axis = 1, indices = [0, 2, 2, 1]}", {y})});
    const std::string whole = FixedType(128, 64, 0);
    std::vector<Value> trees = {y, weights({2, 3, 3}, whole), weights({2, 3}), weights({2, 4, 1})};
    model.Output(model.Add("Forest", trees, kWide), "of complete trees");
    trees.back() = weights({2, 4, 2});
    trees.push_back(weights({2, 4, 4}, whole));
    model.Output(model.Add("Forest", trees, kWide), "by paths", "bob");
    check(model, 0);
  }
}

TEST(RandomPrograms, SendTheDealerOnlySeedsTagsAndItsOutputs) {
  for (int seed = 0; seed < 100; ++seed) {
    const Compiled c = Sample(seed, false);
    const auto trio = std::ranges::find(c.source.nodes, Placement::Kind::kReplicated,
                                        [](const Node& node) { return node.placement.kind; });
    for (const ClassifiedSend& message : c.Sends()) {
      if (trio == c.source.nodes.end() || message.receiver != trio->placement.roles[2]) continue;
      const Node& send = c.schedule.graph[message.send];
      const bool is_seed = c.schedule.graph[send.operands[0]].value.dtype == DType::kSeed;
      const Node& use = c.source[send.origin];
      const bool is_output = use.op == Op::kOutput && use.host() == message.receiver;
      EXPECT_TRUE(is_seed || is_output || message.kind == Kind::kTag)
          << "seed " << seed << ": " << c.source.Describe(send.origin);
    }
  }
}

// Applies `change` to both copies of the draw that hides a message.
Schedule WithDrawChanged(Schedule schedule, NodeId draw, const std::function<void(Node&)>& change) {
  const int64_t stream = schedule.graph[draw].Int("stream");
  for (Node& node : schedule.graph.nodes) {
    if (node.op == Op::kDraw && node.Int("stream") == stream) change(node);
  }
  return schedule;
}

ProgramText ReluOfProduct(const std::string& receiver) {
  ProgramText p;
  const auto x = p.Input(Reals({1, -2}), "alice", kWide), y = p.Input(Reals({3, 4}), "dave", kWide);
  p.Output(p.Add("Relu", {p.Add("Mul", {p.Add("Mul", {x, y}), y})}), "y", receiver);
  return p;
}

TEST(FaultyGraphs, AnyPadThatIsKnownNarrowOrReusedIsFound) {
  constexpr int kWith = 0, kStream = 1, kWidth = 3;
  const Compiled c(ReluOfProduct("carole"));
  const Graph& graph = c.schedule.graph;
  std::map<std::pair<RoleId, RoleId>, int64_t> earlier_pads;  // By sender and receiver.
  int reused = 0;
  for (const ClassifiedSend& message : c.Sends()) {
    if (message.kind != Kind::kPadded && message.kind != Kind::kTag) continue;
    const auto expect_found = [&](int attribute, const Attribute& value) {
      const Schedule faulty = WithDrawChanged(
          c.schedule, message.draw, [&](Node& draw) { draw.attributes[attribute] = value; });
      EXPECT_THAT(Message(CheckDisclosures(c.source, faulty)), HasSubstr("has no fresh pad"))
          << "attribute " << attribute << " of the pad of message " << message.send;
    };
    const Node& draw = graph[message.draw];
    expect_found(kWith, graph.roles[message.receiver]);
    if (draw.Int("width") > 1) expect_found(kWidth, 0);
    if (message.kind == Kind::kTag || message.receiver == graph.FindRole("carole")) continue;
    const auto [earlier, is_first] =
        earlier_pads.try_emplace({message.sender, message.receiver}, draw.Int("stream"));
    if (is_first) continue;
    expect_found(kStream, earlier->second);
    ++reused;
  }
  EXPECT_GT(reused, 10);
}

TEST(FaultyGraphs, AnyFurtherMessageOfAnEvaluatorsValueToTheDealerIsFound) {
  const Compiled c(ReluOfProduct("bob"), Guard::kOff);
  const Graph& graph = c.schedule.graph;
  const RoleId dealer = graph.FindRole("carole");
  int tried = 0;
  for (const ClassifiedSend& message : c.Sends()) {
    if (message.kind != Kind::kPadded || message.sender == dealer) continue;
    Graph faulty = graph;
    const NodeId value = graph[message.send].operands[0];
    faulty.nodes.push_back({.op = Op::kOutput,
                            .placement = Placement::Host(dealer),
                            .operands = {value},
                            .attributes = {std::string("leak")},
                            .origin = graph[value].origin});
    const Schedule leaking = Wired(std::move(faulty));
    EXPECT_THAT(Message(CheckDisclosures(c.source, leaking)), HasSubstr("sends carole a"));
    EXPECT_THAT(DescribeDisclosures(c.source, leaking), HasSubstr("UNDECLARED"));
    ++tried;
  }
  EXPECT_GT(tried, 10);
}

TEST(Explain, SaysWhatEachPartyLearns) {
  ProgramText p;
  const auto x = p.Input(Reals({1, -2}), "alice", kWide), y = p.Input(Reals({3, 4}), "bob", kWide);
  p.Output(p.Add("Mul", {x, y}), "product", "bob");
  p.Output(x, "copy", "carole");
  const std::string text = Explain(*p.Parse().value(), p.shapes(), {}).value();
  EXPECT_THAT(text, testing::ContainsRegex("alice, besides [0-9]+ bytes that are random to it:\n"
                                           "  nothing\n"
                                           "bob, [^\n]*\n  v4, revealed for v5 = Output\n"
                                           "carole, [^\n]*\n  v1, sent for v6 = Output\n"));
  EXPECT_THAT(text, HasSubstr("whether the overflow guard trips, at 1 barrier\n"));
}

TEST(Moves, BetweenTriosOfEveryOverlapDiscloseNothingOnTheWay) {
  for (int choice = 0; choice < 6 * 6 * 6; ++choice) {
    const std::string members[] = {kRoles[choice % 6], kRoles[choice / 6 % 6], kRoles[choice / 36]};
    if (std::set(members, members + 3).size() < 3) continue;
    const std::string there = fmt::format("@Replicated({})", fmt::join(members, ", "));
    ProgramText p;
    const auto x = p.Input(Reals({1.5, -2}), "alice", kWide);
    const auto y = p.Input(Reals({3, 4}), "carole", kWide);
    const auto product = p.Add("Mul", {x, y}),
               bit = p.Add("Less", {x, p.Public({0}, kWide)}, kBool);
    const auto moved = p.Add("Mux", {bit, product, p.Add("Add", {x, y})}, "", there);
    p.Output(p.Add("Add", {moved, product}), "y", "judge");

    const Compiled c(p);
    for (const ClassifiedSend& message : c.Sends()) {
      const bool hidden = message.draw >= 0 || message.kind == Kind::kEmpty;
      EXPECT_TRUE(hidden ||
                  (message.kind == Kind::kReveal && c.source.roles[message.receiver] == "judge"))
          << there;
    }
    const Trace trace = Simulator(c.schedule).Run(p.arguments(), choice);
    EXPECT_THAT(AsDoubles(trace.outputs.at("y")), ElementsAre(9, -16)) << there;
  }
}

TEST(Moves, AnAdditivePlacementNeverShowsOneMemberTheOthersValue) {
  const std::string kPair = "@Additive(alice, bob)", kSum = "AdditiveRing64Tensor";
  ProgramText p;
  const auto x = p.Input(TensorOf({DType::kRing64, {2}}, {1, 2}), "alice", "HostRing64Tensor");
  const auto y = p.Input(TensorOf({DType::kRing64, {2}}, {30, 40}), "bob", "HostRing64Tensor");
  const auto shape = p.Add("Shape", {x}, "HostShape", Host("alice"));
  const auto start = p.Add("Fill{value = Ring64(100)}", {shape}, kSum, kPair);
  const auto sum = p.Add("Add", {p.Add("Add", {start, x}, kSum, kPair), y}, kSum, kPair);
  p.Output(p.Add("Reveal", {sum}, "HostRing64Tensor", Host("carole")));
  EXPECT_THAT(Message(p.Run().status()), HasSubstr("alice would see v1"));
}

// A later stage may use, and so send, more bits of a value.
bool AgreeInCommonBits(const Tensor& x, const Tensor& y) {
  if (x.type() == y.type()) return x == y;
  const auto width = [](const Tensor& t) {
    return t.type().bits ? t.type().bits : WordBits(t.dtype());
  };
  const int unshared = 128 - std::min(width(x), width(y));
  return std::ranges::equal(WordsOf(x), WordsOf(y),
                            [&](uint128 a, uint128 b) { return (a ^ b) << unshared == 0; });
}

// Stages run under the same keys, so what a stream hid in one it must hide, unchanged, in the next.
TEST(Streams, HideOneValueAcrossTheStagesOfSelects) {
  for (const Guard guard : {Guard::kFast, Guard::kCareful}) {
    ProgramText p;
    const auto x = p.Input(Reals({1, -2, 3, -4, 5}), "alice", kWide);
    const auto y = p.Input(Reals({2, 2, 2, 2, 2}), "dave", kWide);
    const auto product = p.Add("Mul", {x, y}), early = p.Add("Mul", {product, y});
    p.Output(early, "early", "bob");
    const auto positive = p.Add("Greater", {product, p.Public({0}, kWide)}, kBool);
    const auto kept = p.Add("Select{axis = 0}", {positive, early}, "", Host("carole"));
    const auto large = p.Add("Greater", {p.Add("Mul", {kept, kept}), p.Public({20}, kWide)}, kBool);
    const auto twice_kept = p.Add("Select{axis = 0}", {large, kept}, "", Host("alice"));
    p.Output(p.Add("Mul", {twice_kept, p.Add("Sum", {early})}));

    const Graph source = p.Parse().value()->graph;
    Shapes shapes = p.shapes();
    std::map<std::tuple<int64_t, RoleId, RoleId>, Tensor>
        hidden;  // By stream, sender and receiver.
    std::map<int64_t, Tensor> drawn;
    int stages = 0, repeated = 0;
    for (bool last = false; !last; ++stages) {
      const Schedule schedule = Compile(source, shapes, {guard}).value();
      const Graph& graph = schedule.graph;
      ASSERT_EQ(CheckDisclosures(source, schedule), OkStatus());
      const Trace trace = Simulator(schedule).Run(p.arguments(), 1);
      for (NodeId id = 0; id < graph.size(); ++id) {
        if (graph[id].op != Op::kDraw) continue;
        const Tensor& value = trace.values[id];
        EXPECT_EQ(drawn.emplace(graph[id].Int("stream"), value).first->second, value);
      }
      for (const ClassifiedSend& message : ClassifySends(source, schedule)) {
        if (message.draw < 0) continue;
        const Tensor& payload = trace.values[graph[message.send].operands[0]];
        const auto [before, is_new] = hidden.try_emplace(
            {graph[message.draw].Int("stream"), message.sender, message.receiver}, payload);
        EXPECT_TRUE(AgreeInCommonBits(before->second, payload)) << "stage " << stages;
        repeated += !is_new;
      }
      last = !schedule.select;
      if (last) {
        EXPECT_THAT(AsDoubles(trace.outputs.at("y")), ElementsAre(144, 240));
      } else {
        shapes[CountKey(source[source[*schedule.select].operands[0]])] =
            trace.outputs.at(std::string(kCountTag)).AsShape();
      }
    }
    EXPECT_EQ(stages, 3);
    EXPECT_GT(repeated, 20);
  }
}

TEST(Streams, OfAProgramThatIsLoweredFurtherAreNew) {
  ProgramText p;
  const auto x = p.Input(Reals({1, -2}), "alice", kWide), y = p.Input(Reals({3, 4}), "bob", kWide);
  const auto first = p.Add("Cast", {p.Add("Mul", {x, y})}, kReal, Host("bob"));
  const auto late = p.Input(Reals({5, 6}), "alice", kWide);
  p.Output(p.Add("Mul", {p.Add("Cast", {first}, kWide, Host("bob")), late}));
  Shapes known = p.shapes();
  known.erase("x2");
  std::ostringstream unused;
  const Graph half =
      RunPasses(p.Parse().value()->graph, DefaultPasses(), known, {}, unused).value();
  const auto program =
      Program::Create({"half.moose", WriteGraph(half, Format::kTextual).value()}).value();
  const Schedule whole = Compile(program->graph, p.shapes(), {}).value();

  const auto draws = [](const Graph& g) {
    return std::ranges::count(g.nodes, Op::kDraw, &Node::op);
  };
  EXPECT_GT(draws(half), 0);
  EXPECT_GT(draws(whole.graph), draws(half));
  ExpectOnePurposeForEachStream(whole.graph);
  EXPECT_EQ(CheckDisclosures(program->graph, whole), OkStatus());
  EXPECT_THAT(AsDoubles(Simulator(whole).Run(p.arguments(), 1).outputs.at("y")),
              ElementsAre(15, -48));
}

// Follows the plans' messages without computing. Each party in turn runs until it must wait.
bool AllPlansFinish(const Compiled& c) {
  struct Party {
    Plan plan;
    size_t step = 0;
    std::vector<uint64_t> unflushed;
  };
  std::vector<Party> parties;
  for (RoleId role = 0; role < c.source.roles.size(); ++role) {
    parties.push_back({MakePlan(c.source, c.schedule, role, Cpu::kPortable).value()});
  }
  std::set<uint64_t> delivered;
  for (bool moved = true; std::exchange(moved, false);) {
    for (auto& [plan, step, unflushed] : parties) {
      for (; step < plan.steps.size(); ++step, moved = true) {
        const auto& action = plan.steps[step].action;
        const auto* receive = std::get_if<Plan::Receive>(&action);
        if (const auto* send = std::get_if<Plan::Send>(&action)) unflushed.push_back(send->key);
        if (receive || std::holds_alternative<Plan::Flush>(action)) {
          for (const uint64_t key : std::exchange(unflushed, {}))
            moved |= delivered.insert(key).second;
        }
        if (receive && delivered.erase(receive->key) == 0) break;
      }
    }
  }
  return delivered.empty() && std::ranges::all_of(parties, [](const Party& party) {
           return party.step == party.plan.steps.size() && party.unflushed.empty();
         });
}

// With a factor that Bob shared, he waits for nobody, and all products could share three rounds.
TEST(Credits, FindRoundsOfBoundedSizeWhereNoMessageWaitsForAnother) {
  ProgramText p;
  const Tensor one = TensorOf({DType::kUint64, {1}}, {1});
  Value x = p.Input(one, "alice", "Tensor<Uint64>");
  const Value y = p.Input(one, "bob", "Tensor<Uint64>");
  for (int i = 0; i < 200; ++i) x = p.Add("Mul", {x, y});
  p.Output(x);
  const Compiled c(p, Guard::kFast, 512);
  std::map<std::tuple<RoleId, RoleId, int32_t>, size_t> bytes;
  for (const ClassifiedSend& m : c.Sends()) {
    bytes[{m.sender, m.receiver, c.schedule.round[m.send]}] += c.schedule.BytesOf(m.send);
  }
  for (const auto& [round, size] : bytes) EXPECT_LE(size, 3 * kCreditBytes);
  EXPECT_TRUE(AllPlansFinish(c));
}

// Alice's share of each product follows from masks alone, and Bob would have to keep them all.
TEST(Rounds, ALargeMessageWaitsUntilItsStepIsNear) {
  ProgramText p;
  Value x = p.Input(Reals({1, 0, 0, 1}, {{2, 2}}), "alice", kNarrow);
  const Value y = p.Input(Reals({1, 0, 0, 1}, {{2, 2}}), "bob", kNarrow);
  for (int i = 0; i < 40; ++i) x = p.Add("Dot", {x, y});
  p.Output(x);
  constexpr int64_t kSize = 128;
  const Compiled c(p, Guard::kFast, kSize);
  std::map<std::pair<RoleId, int32_t>, size_t> bytes;
  for (const ClassifiedSend& m : c.Sends()) {
    bytes[{m.sender, c.schedule.round[m.send]}] += c.schedule.BytesOf(m.send);
  }
  for (const auto& [round, size] : bytes) EXPECT_LE(size, 4 * kSize * kSize * sizeof(uint64_t));
}

TEST(Credits, NeverDeadlock) {
  size_t credits = 0;
  for (int seed = 0; seed < 60; ++seed) {
    const Compiled c(RandomProgram(seed, true, 24), static_cast<Guard>(seed % 3), 400 << seed % 4);
    credits += c.schedule.credits.size();
    EXPECT_TRUE(AllPlansFinish(c)) << "seed " << seed;
  }
  EXPECT_GT(credits, 500);
}

}  // namespace
}  // namespace moose::test
