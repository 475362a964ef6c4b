#include "tests/protocols/bench.h"

#include "compiler/narrowing.h"

namespace moose::test {

Bench::Bench(Guard mode)
    : builder({"alice", "bob", "carole", "outsider", "stagehand"}),
      trio(builder, {kAlice, kBob}, kCarole),
      guard(trio, mode) {
  builder.set_origin(0);
}

Schedule Bench::Finish() const {
  Graph graph = builder.graph();
  NarrowMessages(graph);
  return Wired(std::move(graph));
}

Wire Bench::Input(RoleId host, DType ring, const Words& values, std::optional<Dims> dims) {
  const TensorType type{ring, dims.value_or(Dims{std::ssize(values)})};
  const std::string name = fmt::format("x{}", arguments.size());
  arguments[name] = TensorOf(type, values);
  return builder.Emit(Op::kInput, host, {}, {name, type.dims}, type);
}

Shared Bench::Given(DType ring, const Words& values, int modulus, std::optional<Dims> dims) {
  Wire m = Input(kStagehand, ring, values, std::move(dims));
  Shared x = Shared::Zero(trio, ring, m.dims());
  if (modulus != 0) x.modulus = x.width = modulus;
  for (const int i : {0, 1}) {
    x.mask = x.mask + trio.DrawMask(i, ring, x.dims, x.modulus);
    m = m - x.mask.parts[i].MoveTo(kStagehand);
  }
  if (modulus != 0) m = Low(m, modulus);
  for (const int i : {0, 1}) x.known[i] = Emit(Op::kIdentity, {m.MoveTo(trio.evaluator(i))});
  return x;
}

Number Bench::GivenFixed(DType ring, const Words& values, int bits, int fractional,
                         std::optional<Dims> dims) {
  return {&guard, Given(ring, values, 0, std::move(dims)), Bound::OfSignedBits(bits),
          Precision{WordBits(ring) / 2 - fractional, fractional}};
}

void Bench::Output(const std::string& tag, Wire x) { Emit(Op::kOutput, {x}, {tag}); }

void Bench::Keep(Wire x) { Output(fmt::format("wire {}", wires_kept_++), x); }

int Bench::Keep(const Shared& x) {
  const auto output = [&](std::string_view name, const Pair& parts) {
    for (const int i : {0, 1}) {
      Output(fmt::format("{} {} {}", kept_.size(), name, i),
             x.trio->Solid(parts, x.ring, x.dims)[i]);
    }
  };
  output("share", Shares(x));
  if (x.is_masked()) {
    output("known", x.known);
    Output(fmt::format("{} mask 0", kept_.size()),
           builder.Solid(x.mask.sum, x.trio->dealer(), x.ring, x.dims));
  }
  kept_.push_back(x);
  return static_cast<int>(kept_.size()) - 1;
}

std::vector<int128> Bench::Read(const NamedTensors& outputs, int kept) const {
  const Shared& x = kept_[kept];
  const auto sum = [&](std::string_view one, std::string_view other) {
    const Words a = WordsOf(outputs.at(fmt::format("{} {}", kept, one)));
    const Words b = WordsOf(outputs.at(fmt::format("{} {}", kept, other)));
    std::vector<int128> values;
    for (size_t i = 0; i < a.size(); ++i) {
      values.push_back(x.ring == DType::kBit ? a[i] ^ b[i] : Signed(a[i] + b[i], x.modulus));
    }
    return values;
  };
  std::vector<int128> values = sum("share 0", "share 1");
  if (x.is_masked()) {
    EXPECT_TRUE(sum("known 0", "mask 0") == values && sum("known 1", "mask 0") == values)
        << "the dealer's mask and the evaluators' parts disagree";
  }
  return values;
}

}  // namespace moose::test
