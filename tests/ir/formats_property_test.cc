// Seeded properties of all three formats, over random graphs drawn from the operator table.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "ir/formats.h"

namespace moose {
namespace {

constexpr Format kFormats[] = {Format::kTextual, Format::kMsgpack, Format::kBincode};

class GraphGenerator {
 public:
  explicit GraphGenerator(uint64_t seed) : random_(seed) {}

  // One operation for each of `ops`. It reads, but is not well formed.
  Graph Make(std::span<const OpDef> ops) {
    Graph graph;
    graph.undefined = {"missing"};
    for (const OpDef& def : ops) {
      Node& node = graph.nodes.emplace_back();
      node.op = def.op;
      node.name = fmt::format("{}_{}", Text(), graph.size());
      for (const AttributeDef& attribute : def.attributes) {
        const bool given = attribute.presence == Presence::kRequired || Below(2) == 0;
        node.attributes.push_back(given ? AnyAttribute(attribute.kind) : Attribute());
      }
      node.variadic = Below(4) == 0;
      node.argument_types.resize(node.variadic ? 1 : Below(6));
      for (Type& type : node.argument_types) {
        type = AnyType();
        node.operands.push_back(Below(ops.size() + 1) - 1);
      }
      node.result = AnyType();
      node.placement.kind = static_cast<Placement::Kind>(Below(4));
      for (size_t i = 0; i < node.placement.members().size(); ++i) {
        node.placement.roles[i] = graph.AddRole(Text(2)).value();
      }
    }
    return graph;
  }

  int Below(size_t bound) { return static_cast<int>(random_() % bound); }

 private:
  std::string Text(int most_pieces = 4) {
    constexpr std::string_view kPieces[] = {"a",  "Z", "7",  "_",  "-",    " ",       "\"", "\\",
                                            "\n", "é", "🦌", "//", "\x7f", {"\0", 1}, ")"};
    std::string text;
    for (int n = Below(most_pieces + 1); n > 0; --n) text += kPieces[Below(std::size(kPieces))];
    return text;
  }

  int64_t Int() { return static_cast<int64_t>(random_()) >> Below(64); }
  std::optional<int64_t> MaybeInt() { return Below(2) ? std::optional(Int()) : std::nullopt; }
  DType AnyDType() { return static_cast<DType>(Below(static_cast<int>(DType::kPlanes) + 1)); }

  Dims SmallDims() {
    Dims dims(Below(5));
    for (int64_t& extent : dims) extent = Below(4);
    return dims;
  }

  Type AnyType() {
    while (true) {
      Type type{static_cast<Family>(Below(7)), AnyDType()};
      if (type.family != Family::kLogical) {
        if (TypeNamed(ToString(type)) == type) return type;
      } else if (type.dtype == DType::kShape) {
        type.shape_family = std::array{Family::kOpen, Family::kHost, Family::kReplicated,
                                       Family::kMirrored, Family::kAdditive}[Below(5)];
        return type;
      } else if (kNumbers.Has(type.dtype) || type.dtype == DType::kUnknown) {
        if (kFixed.Has(type.dtype)) type.integral = Below(100), type.fractional = Below(100);
        return type;
      }
    }
  }

  Tensor Filled(const TensorType& type) {
    Tensor tensor = Tensor::Allocate(type);
    for (uint8_t& byte : tensor.elements<uint8_t>())
      byte = Below(type.dtype == DType::kBit ? 2 : 256);
    // Text does not keep the sign or the payload of a NaN.
    const auto settle = [](auto elements) {
      for (auto& element : elements) element = std::isnan(element) ? -0.0F : element;
    };
    if (type.dtype == DType::kFloat32) settle(tensor.elements<float>());
    if (type.dtype == DType::kFloat64) settle(tensor.elements<double>());
    return tensor;
  }

  Literal AnyLiteral() {
    const DType dtype = Stored(AnyDType());
    const int bits = (kFixed | DTypeSet{DType::kPacked, DType::kPlanes}).Has(dtype) ? Below(40) : 0;
    switch (dtype) {
      case DType::kUnknown: return {Filled({DType::kFloat64}), Literal::Kind::kFixed, Below(128)};
      case DType::kUnit: return {};
      case DType::kShape: return {Tensor::OfShape(SmallDims())};
      case DType::kString: return {Tensor::OfString(Text())};
      case DType::kSeed:
      case DType::kPrfKey: return {Filled({dtype})};
      default:
        if (kNumbers.Has(dtype) && Below(3) == 0) {
          return {Filled({dtype, {}, bits}), Literal::Kind::kScalar};
        }
        return {Filled({dtype, SmallDims(), bits})};
    }
  }

  Attribute AnyAttribute(AttributeKind kind) {
    switch (kind) {
      case AttributeKind::kInt: return Int();
      case AttributeKind::kInt32: return int64_t{static_cast<int32_t>(Int())};
      case AttributeKind::kBool: return int64_t{Below(2)};
      case AttributeKind::kString: return Text();
      case AttributeKind::kKey: {
        Key key;
        for (uint8_t& byte : key) byte = Below(256);
        return key;
      }
      case AttributeKind::kIntList: return Below(2) ? SmallDims() : Dims{Int(), Int()};
      case AttributeKind::kSlices: {
        Slices slices(Below(4));
        for (SliceRange& range : slices) range = {Int(), MaybeInt(), MaybeInt()};
        return slices;
      }
      case AttributeKind::kLiteral: return AnyLiteral();
    }
    return {};
  }

  std::mt19937_64 random_;
};

void ExpectSameProgram(const Graph& a, const Graph& b) {
  ASSERT_EQ(a.size(), b.size());
  EXPECT_EQ(a.roles, b.roles);
  const auto fields = [](const Node& n) {
    return std::tie(n.name, n.op, n.attributes, n.argument_types, n.variadic, n.result, n.operands,
                    n.placement);
  };
  for (NodeId id = 0; id < a.size(); ++id)
    EXPECT_TRUE(fields(a[id]) == fields(b[id])) << a.Describe(id);
}

TEST(Formats, EveryOperatorReadsBackAsWritten) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    const Graph graph = GraphGenerator(seed).Make(AllOps());
    for (const Format format : kFormats) {
      SCOPED_TRACE(fmt::format("seed {}, format {}", seed, static_cast<int>(format)));
      const StatusOr<Graph> again = ReadGraph(WriteGraph(graph, format).value(), format, "f");
      ASSERT_TRUE(again.ok()) << again.status();
      ExpectSameProgram(graph, *again);
    }
  }
}

TEST(Formats, DamagedFilesAreRefusedOrReadBackInEveryFormat) {
  int refused = 0;
  int accepted = 0;
  for (uint64_t seed = 0; seed < 30'000; ++seed) {
    GraphGenerator generator(seed);
    const OpDef ops[] = {Definition(Op::kConstant), AllOps()[generator.Below(AllOps().size())]};
    const Format format = kFormats[seed % 3];
    std::string bytes = WriteGraph(generator.Make(ops), format).value();
    const size_t at = generator.Below(bytes.size());
    switch (generator.Below(5)) {
      case 0: bytes.resize(at); break;
      case 1: bytes.erase(at, 1 + generator.Below(8)); break;
      case 2: bytes.insert(at, bytes.substr(generator.Below(bytes.size()), 8)); break;
      case 3: bytes[at] ^= 1 << generator.Below(8); break;
      default: bytes[at] = static_cast<char>(generator.Below(256));
    }
    const StatusOr<Graph> graph = ReadGraph(bytes, format, "f");
    ++(graph.ok() ? accepted : refused);
    if (!graph.ok()) {
      ASSERT_TRUE(Message(graph.status()).starts_with("f:")) << seed << graph.status();
      continue;
    }
    const std::string text = WriteGraph(*graph, Format::kTextual).value();
    for (const Format other : kFormats) {
      const StatusOr<Graph> again = ReadGraph(WriteGraph(*graph, other).value(), other, "f");
      ASSERT_TRUE(again.ok()) << seed << again.status();
      ASSERT_EQ(WriteGraph(*again, Format::kTextual).value(), text) << seed;
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace moose
