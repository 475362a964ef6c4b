// Every operator of the table: it runs where it claims to, and nothing makes it crash.
#include <gmock/gmock.h>

#include <cmath>

#include "choreographer/local_runtime.h"
#include "choreographer/rehearsal.h"
#include "compiler/schedule.h"
#include "ir/text.h"
#include "tests/language/sweep.h"
#include "tests/support/program_text.h"

namespace moose::test {
namespace {

using enum DType;
using Kind = Placement::Kind;

std::vector<DType> Members(DTypeSet set) {
  std::vector<DType> members;
  for (int i = 1; i <= static_cast<int>(kPlanes); ++i) {
    if (set.Has(static_cast<DType>(i))) members.push_back(static_cast<DType>(i));
  }
  return members;
}

const std::vector<DType> kEveryDType = Members(Definition(Op::kIdentity).on_host);

// What a letter of a signature may be when T is `main`.
std::vector<DType> DTypesOf(char letter, DType main) {
  if (letter == 'T') return {main};
  return letter == '?' ? kEveryDType : Members(DTypesOfLetter(letter));
}

Type TypeOf(DType dtype) {
  if (kFixed.Has(dtype)) {
    const bool wide = dtype == kFixed128;
    return {Family::kLogical, dtype, Family::kOpen, int16_t(wide ? 24 : 15),
            int16_t(wide ? 40 : 16)};
  }
  if (kAesTypes.Has(dtype)) return {Family::kOpen, dtype};
  return kNumbers.Has(dtype) ? Type{Family::kLogical, dtype} : Type::Host(dtype);
}

// Small numbers, none of them 0 but for bits, that make an invertible matrix.
Tensor Sample(DType dtype, Dims dims) {
  if (dtype == kString) return Tensor::OfString("");
  if (dtype == kShape) return Tensor::OfShape(dims);
  if (dtype == kUnit || dtype == kSeed || dtype == kPrfKey) dims = {};
  const std::map<DType, int> rows = {
      {kBitArray64, 64}, {kBitArray128, 128}, {kBitArray224, 224},      {kBitArray256, 256},
      {kAesKey, 128},    {kAesTensor, 224},   {kFixed128AesTensor, 224}};
  if (rows.contains(dtype)) dims.insert(dims.begin(), rows.at(dtype));
  const bool bit_sliced = dtype == kPacked || dtype == kPlanes;
  const Tensor tensor = Tensor::Allocate({Stored(dtype), dims, bit_sliced ? 1 : 0});
  std::ranges::fill(tensor.elements<uint8_t>(), 0);
  if (dtype == kUnit || bit_sliced) return tensor;
  VisitElement(dtype, [&]<typename T>(T) {
    int i = 0;
    for (T& x : tensor.elements<T>())
      x = static_cast<T>(Stored(dtype) == kBit ? i++ % 3 == 1 : 1 + i++ % 5);
  });
  return tensor;
}

class Sketch {
 public:
  Sketch() { graph_.roles = {"alice", "bob", "carole"}; }

  const Graph& graph() const { return graph_; }
  NodeId Add(Node node) {
    node.name = fmt::format("v{}", graph_.size());
    node.attributes.resize(Definition(node.op).attributes.size());
    graph_.nodes.push_back(std::move(node));
    return graph_.size() - 1;
  }

  // Of alice's. An argument if it can be one, and otherwise a constant.
  NodeId Operand(DType dtype, const Dims& dims, bool constant = false) {
    if (constant || dtype == kPacked || dtype == kPlanes || dtype == kUnit) {
      return Add({.op = Op::kConstant,
                  .attributes = {Literal{Sample(dtype, dims)}},
                  .result = TypeOf(dtype)});
    }
    const std::string name = fmt::format("x{}", graph_.size());
    arguments_[name] = Sample(kFixed.Has(dtype) ? kFloat64 : dtype, dims);
    return Add({.op = Op::kInput, .attributes = {name}, .result = TypeOf(dtype)});
  }

  // Under the operation's name. Packed bits and planes cannot leave a program as they are.
  void Output(NodeId id) {
    const std::string tag = graph_[id].name;
    if (graph_[id].result.dtype == kPacked) {
      id = Add({.op = Op::kUnpack, .operands = {id}, .result = TypeOf(kRing128)});
    } else if (graph_[id].result.dtype == kPlanes) {
      id = Add(
          {.op = Op::kFromPlanes, .operands = {id}, .attributes = {0, 1}, .result = TypeOf(kBit)});
    }
    Add({.op = Op::kOutput,
         .placement = Placement::Host(1),
         .operands = {id},
         .attributes = {tag},
         .result = TypeOf(graph_[id].result.dtype)});
  }

  // Through the text format, so that it holds only what a file can.
  StatusOr<Submission> Submit() const {
    const std::string text = PrintText(graph_);
    ShowOnCrash(text);
    Submission submission;
    ASSIGN_OR_RETURN(submission.program, Program::Create({"test.moose", text}));
    for (const Parameter& parameter : submission.program->parameters) {
      const auto found = arguments_.find(parameter.name);
      submission.arguments[parameter.name] =
          found != arguments_.end() ? found->second : Sample(parameter.dtype, {2, 2});
    }
    return submission;
  }

  StatusOr<RunResult> Run() const {
    ASSIGN_OR_RETURN(const Submission submission, Submit());
    return LocalRuntime().Run(submission);
  }

 private:
  Graph graph_;
  NamedTensors arguments_;
};

Placement PlacementOf(Kind kind) {
  if (kind == Kind::kHost) return Placement::Host(0);
  return {kind, {0, 1, static_cast<RoleId>(kind == Kind::kAdditive ? 0 : 2)}};
}

Literal IntList(DType dtype, const std::vector<int64_t>& list) {
  return VisitElement(dtype, [&]<typename T>(T) {
    return Literal{
        Tensor::Of({dtype, {std::ssize(list)}}, std::vector<T>(list.begin(), list.end()))};
  });
}

// One that suits operands of shape `dims`.
Attribute SaneAttribute(const Node& node, const AttributeDef& def, const Dims& dims) {
  const std::string_view name = def.name;
  if (def.presence == Presence::kExtension) return {};
  if (name == "axes") return Dims{1, 0};
  if (node.op == Op::kPad) return Dims(dims.size(), 1);
  if (name == "gates") return IntList(kInt32, {1, 2, 2});
  if (name == "outputs") return IntList(kInt32, {3});
  if (name == "scale") return Literal{Reals({0.5})};
  if (name == "distribution") return std::string("laplace");
  if (name == "table") return IntList(kInt64, {5});
  if (name == "value" && node.op == Op::kFill)
    return Literal{Sample(kRing64, {}), Literal::Kind::kScalar};
  if (name == "value") return Literal{Sample(node.result.dtype, dims)};
  if (name == "fractional_precision") return node.op == Op::kFixedpointDecode ? 16 : 10;
  if (name == "bit_length") return dims.empty() ? 0 : dims[0];
  if (name == "upmost_index" || name == "scaling_base") return 2;
  switch (def.kind) {
    case AttributeKind::kString: return std::string("bob");
    case AttributeKind::kKey: return Key{};
    case AttributeKind::kIntList: return node.op == Op::kDraw ? dims : Dims{1};
    case AttributeKind::kSlices: return Slices{{.start = 1}};
    default: return name == "axis" || name == "first" ? 0 : 1;
  }
}

// The operator alone, with T as `main`.
StatusOr<Tensor> RunAlone(const OpDef& def, Kind kind, DType main, const Dims& dims, DType result) {
  Sketch sketch;
  Node node{.op = def.op,
            .placement = PlacementOf(kind),
            .variadic = def.variadic(),
            .result = TypeOf(result)};
  const int arity = def.op == Op::kGcm ? 3 : def.variadic() ? 2 : def.arity();
  for (int i = 0; i < arity; ++i) {
    const char letter = def.letter(i);
    NodeId operand = sketch.Operand(letter != '?'            ? DTypesOf(letter, main).back()
                                    : def.op == Op::kDecrypt ? kAesTensor
                                                             : kUint64,
                                    def.op == Op::kGather && i == 0 ? Dims{1} : dims);
    if (kind == Kind::kAdditive) {  // Its shares come from a trio.
      operand = sketch.Add({.placement = PlacementOf(Kind::kReplicated),
                            .operands = {operand},
                            .result = {Family::kLogical, sketch.graph()[operand].result.dtype}});
    }
    node.operands.push_back(operand);
  }
  const Dims stored = Sample(main, dims).dims();
  for (const AttributeDef& attribute : def.attributes) {
    node.attributes.push_back(
        SaneAttribute(node, attribute, def.op == Op::kShlDim ? stored : dims));
  }
  if (def.op == Op::kFixedpointDecode && main == kFixed128) node.attributes[0] = 40;
  if (node.placement.is_secret() && node.result.family == Family::kHost) {
    node.result.family = result == kShape ? Family::kHost : Family::kReplicated;
  }
  if (def.op == Op::kOutput) node.attributes[0] = std::string("inner");
  NodeId id = sketch.Add(node);
  if (node.result.family == Family::kReplicated) {
    id = sketch.Add({.op = Op::kReveal, .operands = {id}, .result = TypeOf(result)});
  }
  sketch.Output(id);
  ASSIGN_OR_RETURN(RunResult run, sketch.Run());
  return run.outputs[sketch.graph()[id].name];
}

// Tries shapes and the types that the signature leaves open. Where both the placement and a host
// give an answer, it must be the same.
Status RunSomehow(const OpDef& def, Kind kind, DType main) {
  std::vector<DType> results = DTypesOf(def.signature.back(), main);
  if (results == kEveryDType)
    results = {kPlanes, kPacked, kUint64, kFloat64, kRing64, kRing128, kFixed64, kFixed128, kBit};
  std::string errors;
  for (const Dims& dims : {Dims{2, 2}, Dims{2}, Dims{1, 2}, Dims{}, Dims{2, 2, 2}}) {
    bool ran = false;
    for (const DType result : results) {
      const StatusOr<Tensor> y = RunAlone(def, kind, main, dims, result);
      ran |= y.ok();
      if (!y.ok()) errors += Message(y.status()) + "\n";
      if (!y.ok() || kind == Kind::kHost || !kNumbers.Has(y->dtype()) || def.op == Op::kInput ||
          def.op == Op::kShuffle)
        continue;
      const StatusOr<Tensor> on_host = RunAlone(def, Kind::kHost, main, dims, result);
      if (!on_host.ok()) continue;
      const double unit = def.op == Op::kTruncPr && kRings.Has(main) ? 1 : 0x1p-8;
      EXPECT_EQ(y->type(), on_host->type()) << Name(result);
      EXPECT_THAT(AsDoubles(*y), testing::Pointwise(testing::DoubleNear(unit), AsDoubles(*on_host)))
          << Name(result);
    }
    if (ran) return OkStatus();
  }
  return InvalidArgument("{}", errors);
}

TEST(OperatorTable, EachOperatorRunsOnEveryDTypeAndPlacementThatItClaims) {
  using enum Op;
  // These need a peer, a file, certain bits, a tree, a table or public numbers, and have tests
  // of their own.
  constexpr Op kNotAlone[] = {kSend,   kReceive, kLoad,    kRequire, kCheck,
                              kForest, kJoin,    kGroupBy, kScatter};
  constexpr Op kHostOnly[] = {kInput, kOutput, kSave, kPrfKeyGen, kSample, kShuffle};
  for (const OpDef& def : AllOps()) {
    // Sorts and joins test the operators from Pick on, which they lower to.
    if (std::ranges::count(kNotAlone, def.op) > 0 || def.op >= kPick ||
        def.family == OpFamily::kLoops)
      continue;
    for (const Kind kind : {Kind::kHost, Kind::kMirrored, Kind::kReplicated, Kind::kAdditive}) {
      if (kind == Kind::kMirrored &&
          (std::ranges::count(kHostOnly, def.op) > 0 || def.family == OpFamily::kLowered))
        continue;
      if (kind == Kind::kAdditive && def.op == kInput) continue;
      if (def.op == kSave && PlacementOf(kind).is_secret()) continue;
      std::vector<DType> mains =
          Members(PlacementOf(kind).is_secret() ? def.on_shares : def.on_host);
      if (def.signature.find('T') == std::string_view::npos && !mains.empty()) mains.resize(1);
      for (const DType main : mains) {
        // Only numbers have logical types, which pass from one placement to another by themselves.
        if (kind == Kind::kMirrored && !kNumbers.Has(main)) continue;
        if (kind == Kind::kAdditive && !(kBits | kRings).Has(main)) continue;
        SCOPED_TRACE(fmt::format("{} of {} on {}", def.name, Name(main),
                                 kPlacementNames[static_cast<int>(kind)]));
        EXPECT_EQ(Message(RunSomehow(def, kind, main)), "");
      }
    }
  }
}

// Grows a program from operations that are nearly right or plainly absurd, keeping those that run.
class Abuser {
 public:
  explicit Abuser(uint64_t seed) : dice_(seed) {}

  // Whether the operation ran.
  bool Try() {
    Sketch sketch = kept_;
    const OpDef& def = dice_.Pick(AllOps());
    Node node{.op = def.op, .variadic = def.variadic()};
    node.placement =
        PlacementOf(dice_.Pick({Kind::kHost, Kind::kHost, Kind::kHost, Kind::kReplicated,
                                Kind::kReplicated, Kind::kMirrored, Kind::kAdditive}));
    if (node.placement.is_host()) node.placement.roles[0] = static_cast<RoleId>(dice_.Below(3));
    std::vector<DType> claimed = Members(node.placement.is_secret() ? def.on_shares : def.on_host);
    DType main = dice_.Pick(claimed.empty() || dice_.OneIn(20) ? kEveryDType : claimed);
    for (const Node& earlier : sketch.graph().nodes) {
      if (std::ranges::count(claimed, earlier.result.dtype) && dice_.OneIn(2))
        main = earlier.result.dtype;
    }
    const Dims dims = RandomDims();
    const int64_t arity = def.variadic() ? dice_.Between(1, 4) : def.arity();
    for (int i = 0; i < arity; ++i) {
      const DType dtype = RandomDType(def.letter(i), main);
      node.operands.push_back(Operand(sketch, dtype, dice_.OneIn(4) ? RandomDims() : dims));
    }
    node.result = RandomType(RandomDType(def.signature.back(), main));
    for (const AttributeDef& attribute : def.attributes) {
      node.attributes.push_back(dice_.OneIn(3) || node.result.dtype == kUnknown
                                    ? AbsurdAttribute(attribute)
                                    : SaneAttribute(node, attribute, dims));
    }
    sketch.Output(arity > 0 && dice_.OneIn(4) ? InALoop(sketch, node) : sketch.Add(node));

    const StatusOr<RunResult> result = sketch.Run();
    if (!result.ok()) {
      EXPECT_THAT(result.status().code(),
                  testing::AnyOf(StatusCode::kInvalidArgument, StatusCode::kNotFound))
          << result.status() << PrintText(sketch.graph());
      return false;
    }
    for (const auto& [tag, value] : result->outputs) {
      EXPECT_EQ(Message(Tensor::Create(value.type(), value.buffer()).status()), "")
          << PrintText(sketch.graph());
    }
    if (dice_.OneIn(8)) std::ignore = Rehearse(sketch.Submit().value(), {});
    kept_ = std::move(sketch);
    return true;
  }

 private:
  // The operation once before a loop, and then in it, on an operand that is tied to the loop.
  NodeId InALoop(Sketch& sketch, Node node) {
    const auto add = [&](Op op, std::initializer_list<NodeId> operands, const Type& result,
                         Attributes attributes = {}) {
      return sketch.Add({.op = op,
                         .placement = node.placement,
                         .operands = operands,
                         .attributes = std::move(attributes),
                         .result = result});
    };
    const NodeId loop = add(Op::kLoop, {}, TypeOf(kUint64), {2});
    if (node.op == Op::kSliceAt || node.op == Op::kSetAt) node.operands[0] = loop;
    const NodeId first = sketch.Add(node);
    NodeId& tied = node.operands.back();
    tied = add(Op::kCarry, {loop, tied}, sketch.graph()[tied].result);
    const NodeId carry =
        add(Op::kCarry, {loop, node.operands[0] == loop ? sketch.graph()[tied].operands[1] : first},
            node.result);
    const NodeId next = add(Op::kNext, {carry, sketch.Add(node)}, TypeOf(kUnit));
    return add(Op::kFinal, {add(Op::kRepeat, {next}, TypeOf(kUnit)), carry}, node.result);
  }

  int64_t AbsurdNumber() {
    constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
    return dice_.Pick<int64_t>({-kMost - 1,
                                -(int64_t{1} << 32),
                                -129,
                                -2,
                                -1,
                                0,
                                0,
                                1,
                                1,
                                2,
                                2,
                                3,
                                62,
                                63,
                                64,
                                65,
                                120,
                                127,
                                128,
                                129,
                                int64_t{1} << 33,
                                kMost / 2 + 1,
                                kMost});
  }

  Dims AbsurdList() {
    Dims list(dice_.Below(4));
    for (int64_t& x : list) x = dice_.OneIn(3) ? AbsurdNumber() : dice_.Between(0, 3);
    return list;
  }

  Dims RandomDims() {
    Dims dims(dice_.Pick({0, 1, 1, 2, 2, 3}));
    for (int64_t& extent : dims) extent = dice_.Pick({0, 1, 2, 2, 2, 2, 3});
    return dims;
  }

  DType RandomDType(char letter, DType main) {
    if (dice_.OneIn(30)) return dice_.Pick(kEveryDType);
    if (letter == '?' && !dice_.OneIn(3))
      return dice_.Pick({kBit, kBit, kRing64, kRing128, kFixed64, kFixed128, kFloat64});
    return dice_.Pick(DTypesOf(letter, main));
  }

  Type RandomType(DType dtype) {
    if (dice_.OneIn(30)) return {};
    Type type = TypeOf(dtype);
    if (!kFixed.Has(dtype) || dice_.OneIn(3)) return type;
    if (dice_.OneIn(2)) return {Family::kOpen, dtype};  // On which a product doubles its precision.
    type.integral = dice_.Pick<int16_t>({0, 0, 1, 8, 31, 32, 64, 120, 30000});
    type.fractional = dice_.Pick<int16_t>({0, 1, 8, 31, 32, 60, 63, 64, 120, 30000});
    return type;
  }

  NodeId Operand(Sketch& sketch, DType dtype, const Dims& dims) {
    for (NodeId id = sketch.graph().size(); id-- > 0;) {
      if (sketch.graph()[id].result.dtype == dtype && dice_.OneIn(3)) return id;
    }
    if (dtype == kShape && dice_.OneIn(3)) {
      return sketch.Add({.op = Op::kConstant,
                         .attributes = {Literal{Tensor::OfShape(AbsurdList())}},
                         .result = TypeOf(dtype)});
    }
    const NodeId id = sketch.Operand(dtype, dims, dice_.OneIn(5));
    if (!kFixed.Has(dtype) || dice_.OneIn(2)) return id;
    return sketch.Add({.op = Op::kCast, .operands = {id}, .result = RandomType(dtype)});
  }

  Attribute AbsurdAttribute(const AttributeDef& def) {
    if (def.presence != Presence::kRequired && dice_.OneIn(3)) return {};
    switch (def.kind) {
      case AttributeKind::kBool: return dice_.Below(2);
      case AttributeKind::kString:
        return std::string(dice_.Pick({"", "alice", "carole", "nobody"}));
      case AttributeKind::kKey: return Key{1};
      case AttributeKind::kIntList: return AbsurdList();
      case AttributeKind::kSlices: {
        Slices slices(dice_.Below(3));
        for (SliceRange& range : slices) {
          range = {dice_.OneIn(2) ? 0 : AbsurdNumber(), std::nullopt, AbsurdNumber()};
          if (dice_.OneIn(2)) range.end = AbsurdNumber();
        }
        return slices;
      }
      case AttributeKind::kLiteral: return AbsurdLiteral();
      default: return AbsurdNumber();
    }
  }

  Literal AbsurdLiteral() {
    const Dims list = AbsurdList();
    const auto real = dice_.Pick<double>({0, -1, 0.5, 1e30, -1e300, NAN, INFINITY});
    switch (dice_.Below(5)) {
      case 0: return IntList(dice_.Pick({kInt32, kInt64}), {list.begin(), list.end()});
      case 1: return {Reals({real}, Dims()), Literal::Kind::kScalar};
      case 2: return {Reals({real}, Dims()), Literal::Kind::kFixed, dice_.Pick({0, 40, 127, 5000})};
      case 3:
        return {Sample(dice_.Pick(Members(kBits | kRings | kInts)), {}), Literal::Kind::kScalar};
      default: {
        const DType dtype = dice_.Pick(kEveryDType);
        return {Sample(dtype, RandomDims())};
      }
    }
  }

  Dice dice_;
  Sketch kept_;
};

TEST(OperatorTable, AbsurdAttributesTypesAndShapesAreRefusedAndNeverCrash) {
  int ran = 0;
  for (const uint64_t seed : NextSeeds(200)) {
    Abuser abuser(seed);
    for (int i = 0; i < 12; ++i) ran += abuser.Try();
  }
  EXPECT_GT(ran, 400);  // Enough get past the first checks for the sweep to mean something.
}

}  // namespace
}  // namespace moose::test
