#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <atomic>
#include <set>

#include "compiler/plan.h"
#include "ir/formats.h"
#include "ir/memory.h"
#include "tests/support/disclosure_check.h"
#include "tests/support/in_memory_cluster.h"
#include "worker/memory_storage.h"

namespace moose::test {
namespace {

const std::string kIndex = "Tensor<Uint64>";

// Every iteration computes on the same values, so only fresh pads can make its messages differ.
ProgramText Repeating(int64_t count, int64_t inner_count = 1) {
  ProgramText p;
  const auto x = p.Input(Reals(std::vector(64, 1.0)), "alice", kWide);
  const auto y = p.Input(Reals(std::vector(64, 1.0)), "bob", kWide);
  const auto loop = [&](int64_t times, const ProgramText::Value& first, const auto& body) {
    const auto carry =
        p.Add("Carry", {p.Add(fmt::format("Loop{{count = {}}}", times), {}, kIndex), first});
    return p.Add("Final",
                 {p.Add("Repeat", {p.Add("Next", {carry, body(carry)}, "HostUnit")}), carry});
  };
  p.Output(loop(count, x, [&](const auto& outer) {
    return loop(inner_count, outer,
                [&](const auto& v) { return p.Add("Relu", {p.Add("Mul", {v, y})}); });
  }));
  return p;
}

TEST(Loops, DrawNewPadsInEachIteration) {
  const Outcome run = Cluster().Run(Cluster::Jobs(Repeating(5, 3)));
  ASSERT_EQ(run.status(), OkStatus());
  EXPECT_THAT(AsDoubles(run.output()), testing::Each(1));
  std::set<std::pair<std::string, std::string_view>> payloads;
  int repeated = 0;
  for (const Sent& sent : run.sent) {
    if (!sent.is_of_plan() || sent.size < 16) continue;
    EXPECT_TRUE(payloads.emplace(sent.from, sent.payload.view()).second)
        << sent.from << " to " << sent.to;
    repeated += (sent.key & kRepetitionBits) != 0;
  }
  EXPECT_GT(repeated, 14 * 10);
}

TEST(Loops, APadFromOutsideTheLoopIsFound) {
  const ProgramText p = Repeating(2, 2);
  const auto program = p.Parse().value();
  const Schedule sound = Compile(program->graph, p.shapes(), {}).value();
  ASSERT_EQ(CheckDisclosures(program->graph, sound), OkStatus());
  int tried = 0;
  for (const ClassifiedSend& message : ClassifySends(program->graph, sound)) {
    if (message.kind != ClassifiedSend::Kind::kPadded || sound.graph[message.send].loop == kNoLoop)
      continue;
    Schedule faulty = sound;
    LoopId& loop = faulty.graph.nodes[message.draw].loop;
    loop = sound.graph.loops[loop].parent;
    EXPECT_NE(CheckDisclosures(program->graph, faulty), OkStatus());
    ++tried;
  }
  EXPECT_GT(tried, 10);
}

TEST(Loops, AreCompiledOnceAndShareWhatDoesNotChangeOnce) {
  const auto nodes = [](int64_t count) {
    const ProgramText p = Repeating(count);
    return Compile(p.Parse().value()->graph, p.shapes(), {}).value().graph.size();
  };
  EXPECT_EQ(nodes(2), nodes(10'000'000));
  const auto bytes = [](int64_t count) {
    return Cluster().Run(Cluster::Jobs(Repeating(count), Guard::kOff)).bytes_sent();
  };
  constexpr int kProductAndRelu = 464 + 909 + 256;  // The last is for the carried value's Open.
  EXPECT_LE((bytes(3) - bytes(2)) * 8 / 64, kProductAndRelu);
}

TEST(Loops, SetAPositionWithoutCopyingTheRest) {
  ProgramText p;
  const auto x = p.Input(Reals(std::vector(64, 1.0)), "alice", kWide);
  const auto index = p.Add("Loop{count = 64}", {}, kIndex);
  const auto carry = p.Add("Carry", {index, x});
  const auto element = p.Add("SliceAt{axis = 0}", {index, carry});
  const auto set = p.Add("SetAt{axis = 0}", {index, carry, p.Add("Mul", {element, element})});
  p.Output(p.Add("Final", {p.Add("Repeat", {p.Add("Next", {carry, set}, "HostUnit")}), carry}));
  const auto program = p.Parse().value();
  const Schedule schedule = Compile(program->graph, p.shapes(), {}).value();
  for (RoleId role = 0; role < 3; ++role) {
    const Plan plan = MakePlan(program->graph, schedule, role, Cpu::kPortable).value();
    const auto in_place = std::ranges::count_if(plan.steps, [](const Plan::Step& step) {
      const auto* compute = std::get_if<Plan::Compute>(&step.action);
      return compute != nullptr && compute->recycled;
    });
    EXPECT_EQ(in_place, 2) << "of the parts of role " << role;
  }
}

// A Meter counts each buffer that is ever allocated, so copying the state would soon exhaust it.
TEST(Loops, AllocateTheirStateOnce) {
  using Value = ProgramText::Value;
  const std::string alice = "@Host(alice)", real = "Tensor<Float64>";
  ProgramText p;
  const auto add = [&](const std::string& op, const std::vector<Value>& operands,
                       const std::string& type = "") { return p.Add(op, operands, type, alice); };
  const auto loop = [&](int count, const Value& first, const auto& body) {
    const Value index = add(fmt::format("Loop{{count = {}}}", count), {}, kIndex);
    const Value carry = add("Carry", {index, first});
    const Value next = add("Next", {carry, body(index, carry)}, "HostUnit");
    return add("Final", {add("Repeat", {next}), carry});
  };
  const auto doubled = [&](const Value& i, const Value& z) {
    const Value element = add("SliceAt{axis = 0}", {i, z});
    return add("SetAt{axis = 0}", {i, z, add("Add", {element, element})});
  };
  constexpr int kCount = 1000, kLength = 100'000;
  Value z = p.Input(Reals(std::vector(kLength, 1.0)), "alice", real);
  z = loop(kCount, z, [&](const Value& i, const Value& z) {
    return add("SetAt{axis = 0}", {i, z, add("IndexAxis{axis = 0, index = 1}", {z})});
  });
  z = loop(kCount, z, [&](const Value& i, const Value& z) { return doubled(i, doubled(i, z)); });
  z = loop(kCount, z, [&](const Value& i, const Value& z) {
    return loop(2, z, [&](const Value&, const Value& inner) { return doubled(i, inner); });
  });
  p.Output(z, "y", "alice");

  const absl::Cleanup restore = [limit = MemoryLimit()] { SetMemoryLimit(limit); };
  SetMemoryLimit(size_t{256} << 20);
  const std::unique_ptr<Network> network = NewLocalNetwork();
  MemoryStorage storage("");
  const StatusOr<PartyResult> run =
      Metered("the loops", [&] { return Engine(*network).Run(Cluster::Jobs(p)[0], storage, {}); });
  ASSERT_EQ(run.status(), OkStatus());
  std::vector expected(kLength, 1.0);
  std::fill_n(expected.begin(), kCount, 16.0);
  EXPECT_EQ(AsDoubles(run->outputs.at("y")), expected);
}

TEST(Loops, KeepTheDealerAFewIterationsAhead) {
  std::atomic<int64_t> received = 0, furthest = 0;
  const auto iteration = [](uint64_t key) {
    return static_cast<int64_t>((key & kRepetitionBits) >> kRepetitionShift);
  };
  const Cluster::Hooks hooks{.before_send =
                                 [&](const Sent& sent, Rendezvous&, int) {
                                   if (sent.from == "carole")
                                     furthest = std::max<int64_t>(furthest,
                                                                  iteration(sent.key) - received);
                                 },
                             .before_receive =
                                 [&](const std::string& role, uint64_t key) {
                                   if (role == "bob")
                                     received = std::max<int64_t>(received, iteration(key));
                                 }};
  ASSERT_EQ(Cluster().Run(Cluster::Jobs(Repeating(1, 400)), hooks).status(), OkStatus());
  EXPECT_LE(furthest, 32);
}

TEST(Loops, SurviveEachFormat) {
  const auto program = Repeating(2, 3).Parse().value();
  for (const Format format : {Format::kTextual, Format::kMsgpack, Format::kBincode}) {
    const std::string bytes = WriteGraph(program->graph, format).value();
    EXPECT_EQ(Program::Create({"loops", bytes, format}).value()->digest, program->digest);
  }
}

TEST(Loops, ThatAreNotWellFormedAreRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"c = Carry(x, x)\nout = Output(c)", "operand 1 must be a Loop"},
      {"out = Output(c)", "Output cannot be in a loop"},
      {"n = Next(x, c)\nr = Repeat(n)\nf = Final(r, c)\nout = Output(f)", "must be a Carry"},
      {"n = Next(c, c)\nm = Next(c, x)\nr = Repeat(n, m)\nf = Final(r, c)\nout = Output(f)",
       "already has a Next"},
      {"d = Carry(i, x)\nn = Next(c, d)\nr = Repeat(n)\nf = Final(r, d)\nout = Output(f)",
       "has no Next"},
      {"d = Carry(i, c)\nn = Next(d, d)\nr = Repeat(n)\nf = Final(r, d)\nout = Output(f)",
       "its own loop"},
      {"d = Carry(j, x)\nn = Next(c, d)\nm = Next(d, c)\nr = Repeat(n)\ns = Repeat(m)\n"
       "f = Final(r, c)\ng = Final(s, d)\nh = Add(f, g)\nout = Output(h)",
       "loop"}};
  for (const auto& [lines, message] : cases) {
    std::string text;
    const std::string start = "x = Constant()\ni = Loop()\nj = Loop()\n";
    const std::string all = start + (lines[0] == 'c' ? "" : "c = Carry(i, x)\n") + lines;
    for (const absl::string_view line : absl::StrSplit(all, '\n')) {
      const size_t open = line.find('(');
      const std::string head(line.substr(0, open)), operands(line.substr(open));
      const bool is_unit = head.ends_with("Next") || head.ends_with("Repeat");
      const std::vector<std::string> types(
          operands == "()" ? 0 : std::ranges::count(operands, ',') + 1, "Unknown");
      text += fmt::format("{}{}: ({}) -> {} {} @Host(alice)\n", head,
                          head.ends_with("Constant") ? "{value = HostUint64Tensor([1])}"
                          : head.ends_with("Loop")   ? "{count = 2}"
                          : head.ends_with("Output") ? R"({tag = "y"})"
                                                     : "",
                          fmt::join(types, ", "), is_unit ? "HostUnit" : kIndex, operands);
    }
    EXPECT_THAT(Message(Program::Create({"bad.moose", text}).status()), testing::HasSubstr(message))
        << text;
  }
}

}  // namespace
}  // namespace moose::test
