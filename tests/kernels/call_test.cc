// Kernel calls as the planner makes them, against references that take one element at a time.
#include "kernels/call.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "ir/builder.h"
#include "ir/crypto.h"
#include "kernels/fold.h"
#include "tests/kernels/variants.h"

namespace moose {
namespace {

using enum DType;
using testing::AllOf;
using testing::HasSubstr;

constexpr int64_t kLengths[] = {1, 63, 65, 1025};
constexpr DType kIntegers[] = {kRing64, kRing128, kInt8,   kInt16,  kInt32,
                               kInt64,  kUint8,   kUint16, kUint32, kUint64};

// The references see each element as its bits.
using Raw = uint128;
using Row = std::array<Raw, 3>;

Raw Cut(Raw x, int width) { return width >= 128 ? x : x & ((Raw{1} << width) - 1); }
int128 Extended(Raw x, int width) {
  return static_cast<int128>(x << (128 - width)) >> (128 - width);
}
// As a number. Rings are signed.
int128 NumberOf(Raw x, DType dtype) {
  return (kRings | kSignedInts).Has(dtype) ? Extended(x, WordBits(dtype)) : static_cast<int128>(x);
}
double RealOf(Raw x, DType dtype) {
  return dtype == kFloat32 ? std::bit_cast<float>(static_cast<uint32_t>(x))
                           : std::bit_cast<double>(static_cast<uint64_t>(x));
}
Raw RawOf(double x, DType dtype) {
  return dtype == kFloat32 ? std::bit_cast<uint32_t>(static_cast<float>(x))
                           : std::bit_cast<uint64_t>(x);
}

Raw At(const Tensor& tensor, int64_t index) {
  const size_t size = ElementSize(tensor.dtype());
  Raw element = 0;
  std::memcpy(&element, tensor.buffer().data() + index * size, size);
  return element;
}

Tensor Tabulate(const TensorType& type, const std::function<Raw(int64_t)>& element) {
  Tensor tensor = Tensor::Allocate(type);
  const size_t size = ElementSize(type.dtype);
  for (int64_t i = 0; i < type.count(); ++i) {
    const Raw value = Cut(element(i), WordBits(type.dtype));
    std::memcpy(tensor.buffer().data() + i * size, &value, size);
  }
  return tensor;
}

RunKeys KeysFor(Cpu cpu) { return {"session", {Prg(Key{1}, cpu), Prg(Key{2}, cpu)}}; }

// A graph of one operation, on inputs of these types.
Graph GraphOf(Op op, const std::vector<TensorType>& operands, Attributes attributes,
              TensorType result) {
  Graph graph{.roles = {"alice", "bob"}};
  Node node{.op = op, .attributes = std::move(attributes), .value = std::move(result)};
  node.attributes.resize(Definition(op).attributes.size());
  for (const TensorType& type : operands) {
    node.operands.push_back(graph.size());
    graph.nodes.push_back({.op = Op::kInput, .value = type});
  }
  graph.nodes.push_back(std::move(node));
  return graph;
}

// Gives the same bytes, or the same error, on every CPU.
StatusOr<Tensor> Evaluate(Op op, const std::vector<Tensor>& operands, const Attributes& attributes,
                          const TensorType& result) {
  std::vector<TensorType> types;
  for (const Tensor& operand : operands) types.push_back(operand.type());
  const Graph graph = GraphOf(op, types, attributes, result);
  std::vector<StatusOr<Tensor>> results;
  for (const Cpu cpu : SupportedCpus()) {
    ASSIGN_OR_RETURN(const KernelCall call, KernelCall::Create(graph, graph.nodes.back(), cpu));
    results.push_back(call.Evaluate(operands, KeysFor(cpu)));
    EXPECT_TRUE(results.back() == results.front()) << call.ToString() << " differs from portable";
  }
  return results.front();
}

class Kernels : public testing::Test {
 protected:
  // Half are extremes.
  Raw Element(DType dtype) {
    const bool extreme = random_() % 2;
    if (kFloats.Has(dtype)) {
      constexpr double kEdges[] = {0, -0.0, 1, -1, 0.5, HUGE_VAL, -HUGE_VAL, NAN, 1e-310, 1e38};
      const double usual =
          std::ldexp(static_cast<int64_t>(random_()), -static_cast<int>(random_() % 80));
      return RawOf(extreme ? kEdges[random_() % std::size(kEdges)] : usual, dtype);
    }
    const int bits = WordBits(dtype);
    const Raw edges[] = {0, Raw{1} << (bits - 1), Raw{1} << bits / 2};
    const Raw high = random_();
    return Cut(extreme ? edges[high % 3] + random_() % 3 - 1 : high << 64 | random_(), bits);
  }
  Tensor Random(DType dtype, const Dims& dims) {
    return Tabulate({dtype, dims}, [&](int64_t) { return Element(dtype); });
  }

  // `accepts` keeps the operands within the kernel's domain.
  void Check(Op op, const std::vector<DType>& dtypes, DType result, const Attributes& attributes,
             const std::function<Raw(Row)>& reference,
             const std::function<bool(Row)>& accepts = {}) {
    for (const int64_t length : kLengths) {
      std::vector<Row> rows(length);
      for (Row& row : rows) {
        do {
          for (size_t j = 0; j < dtypes.size(); ++j) row[j] = Element(dtypes[j]);
        } while (accepts && !accepts(row));
      }
      std::vector<Tensor> operands;
      for (size_t j = 0; j < dtypes.size(); ++j) {
        operands.push_back(Tabulate({dtypes[j], {length}}, [&](int64_t i) { return rows[i][j]; }));
      }
      const StatusOr<Tensor> y = Evaluate(op, operands, attributes, {result, {length}});
      ASSERT_TRUE(y.ok()) << Name(op) << ": " << y.status();
      for (int64_t i = 0; i < length; ++i) {
        const Raw got = At(*y, i), expected = Cut(reference(rows[i]), WordBits(result));
        const auto is_nan = [&](Raw x) {
          return kFloats.Has(result) && std::isnan(RealOf(x, result));
        };
        ASSERT_TRUE(got == expected || (is_nan(got) && is_nan(expected))) << fmt::format(
            "{} from {} to {} of {:x} is {:x}, not {:x}", Name(op), Name(dtypes.back()),
            Name(result), fmt::join(rows[i], ", "), got, expected);
      }
    }
  }

  std::mt19937_64 random_{3};
};

std::string Refused(Op op, const std::vector<TensorType>& operands, const TensorType& result,
                    const Attributes& attributes = {}) {
  const Graph graph = GraphOf(op, operands, attributes, result);
  return Message(KernelCall::Create(graph, graph.nodes.back(), Cpu::kPortable).status());
}

TEST(KernelCall, RefusesWithOperatorTypesAndWhatIsSupported) {
  const TensorType ring{kRing64, {4}}, wide{kRing128, {4}}, real{kFloat64, {4}};
  EXPECT_THAT(Refused(Op::kAdd, {ring}, ring),
              AllOf(HasSubstr("Add(Ring64[4])"), HasSubstr("takes 2 operands")));
  EXPECT_THAT(Refused(Op::kNeg, {ring, ring}, ring), HasSubstr("takes 1 operand"));
  EXPECT_THAT(Refused(Op::kConcat, {}, ring, {0}), HasSubstr("Concat()"));
  EXPECT_THAT(Refused(Op::kShl, {real}, real, {1}),
              AllOf(HasSubstr("Shl(Float64[4])"), HasSubstr("Ring64, Ring128")));
  EXPECT_THAT(Refused(Op::kMul, {ring, wide}, ring),
              AllOf(HasSubstr("Mul(Ring64[4], Ring128[4])"), HasSubstr("do not match")));
  EXPECT_THAT(Refused(Op::kAdd, {ring, {kRing64, {5}}}, ring), HasSubstr("do not match"));
  EXPECT_THAT(Refused(Op::kLess, {ring, ring}, ring), HasSubstr("gives Bit[4]"));
  EXPECT_THAT(Refused(Op::kShl, {ring}, ring, {64}), HasSubstr("from 0 to 63"));
  EXPECT_THAT(Refused(Op::kView, {ring}, ring, {Dims{4}, Dims{2}, 0}),
              HasSubstr("View(Ring64[4])"));
}

TEST(KernelCall, PrintsAsOneLine) {
  const Graph graph =
      GraphOf(Op::kDot, {{kRing64, {4, 8}}, {kRing64, {8, 2}}}, {}, {kRing64, {4, 2}});
  EXPECT_THAT(KernelCall::Create(graph, graph.nodes.back(), Cpu::kPortable)->ToString(),
              testing::MatchesRegex(R"(Dot\(Ring64\[4,8\], Ring64\[8,2\]\) -> Ring64\[4,2\] by )"
                                    "[^\n]+, portable"));
}

TEST_F(Kernels, IntegerArithmeticWraps) {
  for (const DType t : kIntegers) {
    const auto n = [t](Raw x) { return NumberOf(x, t); };
    Check(Op::kAdd, {t, t}, t, {}, [](Row x) { return x[0] + x[1]; });
    Check(Op::kSub, {t, t}, t, {}, [](Row x) { return x[0] - x[1]; });
    Check(Op::kMul, {t, t}, t, {}, [](Row x) { return x[0] * x[1]; });
    Check(Op::kNeg, {t}, t, {}, [](Row x) { return -x[0]; });
    Check(
        Op::kDiv, {t, t}, t, {},
        [&](Row x) -> Raw { return kSignedInts.Has(t) ? n(x[0]) / n(x[1]) : x[0] / x[1]; },
        [](Row x) { return x[1] != 0; });
    Check(Op::kLess, {t, t}, kBit, {}, [&](Row x) { return n(x[0]) < n(x[1]); });
    Check(Op::kGreater, {t, t}, kBit, {}, [&](Row x) { return n(x[0]) > n(x[1]); });
    Check(Op::kEqual, {t, t}, kBit, {}, [](Row x) { return x[0] == x[1]; });
    Check(Op::kMaximum, {t, t}, t, {}, [&](Row x) { return std::max(n(x[0]), n(x[1])); });
    Check(Op::kRelu, {t}, t, {}, [&](Row x) { return n(x[0]) < 0 ? 0 : x[0]; });
    Check(Op::kAbs, {t}, t, {}, [&](Row x) { return n(x[0]) < 0 ? -x[0] : x[0]; });
    Check(Op::kMux, {kBit, t, t}, t, {}, [](Row x) { return x[0] ? x[1] : x[2]; });
    if (kUnsignedInts.Has(t)) continue;
    Check(Op::kSign, {t}, t, {}, [&](Row x) { return n(x[0]) < 0 ? -1 : 1; });
  }
}

TEST_F(Kernels, LogicOnBitsAndRings) {
  for (const DType t : {kBit, kRing64, kRing128}) {
    Check(Op::kAnd, {t, t}, t, {}, [](Row x) { return x[0] & x[1]; });
    Check(Op::kOr, {t, t}, t, {}, [](Row x) { return x[0] | x[1]; });
    Check(Op::kXor, {t, t}, t, {}, [](Row x) { return x[0] ^ x[1]; });
  }
  Check(Op::kAdd, {kBit, kBit}, kBit, {}, [](Row x) { return x[0] ^ x[1]; });
  Check(Op::kSub, {kBit, kBit}, kBit, {}, [](Row x) { return x[0] ^ x[1]; });
  Check(Op::kMul, {kBit, kBit}, kBit, {}, [](Row x) { return x[0] & x[1]; });
  Check(Op::kNeg, {kBit}, kBit, {}, [](Row x) { return !x[0]; });
  Check(Op::kMux, {kBit, kBit, kBit}, kBit, {}, [](Row x) { return x[0] ? x[1] : x[2]; });
}

TEST_F(Kernels, FloatsFollowIeee) {
  using Function = double (*)(double, double);
  const std::pair<Op, Function> functions[] = {
      {Op::kAdd, [](double x, double y) { return x + y; }},
      {Op::kSub, [](double x, double y) { return x - y; }},
      {Op::kMul, [](double x, double y) { return x * y; }},
      {Op::kDiv, [](double x, double y) { return x / y; }},
      {Op::kMaximum, [](double x, double y) { return std::isnan(y) ? y : std::max(x, y); }},
      {Op::kNeg, [](double x, double) { return -x; }},
      {Op::kAbs, [](double x, double) { return std::fabs(x); }},
      {Op::kRelu, [](double x, double) { return std::max(x, 0.0); }},
      {Op::kSign, [](double x, double) { return x < 0 ? -1.0 : 1.0; }},
      {Op::kFloor, [](double x, double) { return std::floor(x); }},
      {Op::kSqrt, [](double x, double) { return std::sqrt(x); }},
      {Op::kReciprocal, [](double x, double) { return 1 / x; }},
      {Op::kExp, [](double x, double) { return std::exp(x); }},
      {Op::kLog, [](double x, double) { return std::log(x); }},
      {Op::kTanh, [](double x, double) { return std::tanh(x); }}};
  for (const DType t : {kFloat32, kFloat64}) {
    const auto r = [t](Raw x) { return RealOf(x, t); };
    for (const auto& [op, function] : functions) {
      const bool binary = Definition(op).variadic() || Definition(op).arity() == 2;
      Check(op, std::vector(1 + binary, t), t, {},
            [&, f = function](Row x) { return RawOf(f(r(x[0]), r(x[1])), t); });
    }
    Check(Op::kLess, {t, t}, kBit, {}, [&](Row x) { return r(x[0]) < r(x[1]); });
    Check(Op::kGreater, {t, t}, kBit, {}, [&](Row x) { return r(x[0]) > r(x[1]); });
    Check(Op::kEqual, {t, t}, kBit, {}, [&](Row x) { return r(x[0]) == r(x[1]); });
    Check(Op::kMux, {kBit, t, t}, t, {}, [](Row x) { return x[0] ? x[1] : x[2]; });
  }
}

TEST_F(Kernels, ShiftsAndBitFields) {
  for (const DType t : {kRing64, kRing128}) {
    const int k = WordBits(t);
    for (const int by : {0, 1, 31, k / 2, k / 2 + 1, 63, k - 1}) {
      Check(Op::kShl, {t}, t, {by}, [&](Row x) { return x[0] << by; });
      Check(Op::kShr, {t}, t, {by}, [&](Row x) { return x[0] >> by; });
      Check(Op::kSar, {t}, t, {by}, [&](Row x) { return Extended(x[0], k) >> by; });
      for (const DType to : {kBit, kRing64, kRing128}) {
        for (const int wanted : {1, 17, 64, 65, 128}) {
          const int width = std::min({wanted, k - by, WordBits(to)});
          Check(Op::kExtract, {t}, to, {by, width}, [&](Row x) { return Cut(x[0] >> by, width); });
        }
      }
    }
  }
}

TEST_F(Kernels, Casts) {
  for (const DType from : kIntegers) {
    // A ring is cast as its unsigned residue.
    const auto n = [from](Raw x) { return kRings.Has(from) ? x : NumberOf(x, from); };
    for (const DType to : kIntegers)
      Check(Op::kCast, {from}, to, {}, [&](Row x) { return n(x[0]); });
    Check(Op::kCast, {from}, kBit, {}, [](Row x) { return x[0] != 0; });
    Check(Op::kCast, {kBit}, from, {}, [](Row x) { return x[0]; });
    if (kRings.Has(from)) continue;
    Check(Op::kCast, {from}, kFloat64, {},
          [&](Row x) { return RawOf(static_cast<double>(NumberOf(x[0], from)), kFloat64); });
    for (const DType real : {kFloat32, kFloat64}) {
      const auto whole = [&](Row x) { return static_cast<int128>(RealOf(x[0], real)); };
      Check(Op::kCast, {real}, from, {}, whole, [&](Row x) {
        return std::abs(RealOf(x[0], real)) < 0x1p100 &&
               NumberOf(Cut(whole(x), WordBits(from)), from) == whole(x);
      });
    }
  }
  Check(Op::kCast, {kFloat64}, kFloat32, {},
        [](Row x) { return RawOf(RealOf(x[0], kFloat64), kFloat32); });
  Check(Op::kCast, {kFloat32}, kFloat64, {},
        [](Row x) { return RawOf(RealOf(x[0], kFloat32), kFloat64); });
}

TEST_F(Kernels, FixedPointEncodesTowardZeroAndDecodes) {
  for (const auto& [ring, bits] :
       {std::pair(kRing64, 32), {kRing64, 64}, {kRing128, 64}, {kRing128, 128}}) {
    for (const DType real : {kFloat32, kFloat64}) {
      const auto scaled = [&](Row x) { return std::ldexp(RealOf(x[0], real), 20); };
      Check(
          Op::kRingFixedpointEncode, {real}, ring, {2, 20, bits},
          [&](Row x) { return static_cast<int128>(scaled(x)); },
          [&, end = std::ldexp(1, bits - 1)](Row x) { return std::abs(scaled(x)) < end; });
    }
    // Past 64 bits the halves are rounded one by one, so only exact values have one right answer.
    const auto number = [t = ring](Row x) { return NumberOf(x[0], t); };
    Check(
        Op::kRingFixedpointDecode, {ring}, kFloat64, {2, 20},
        [&](Row x) { return RawOf(std::ldexp(static_cast<double>(number(x)), -20), kFloat64); },
        [&](Row x) { return Extended(number(x), 65) == number(x) || Cut(x[0], 64) == 0; });
  }
}

TEST_F(Kernels, RefuseWhatIsOutsideTheirDomainAndTellOnlyTheirOwnParty) {
  for (const int64_t length : kLengths) {
    const auto ending_in = [&](DType dtype, Raw usual, Raw last) {
      return Tabulate({dtype, {length}}, [&](int64_t i) { return i + 1 < length ? usual : last; });
    };
    std::vector<Status> errors;
    for (const double bad : {std::nan(""), HUGE_VAL, -HUGE_VAL, 0x1p31, -0x1p31 - 1}) {
      const Tensor x = ending_in(kFloat64, RawOf(-0x1p31, kFloat64), RawOf(bad, kFloat64));
      errors.push_back(
          Evaluate(Op::kRingFixedpointEncode, {x}, {2, 0, 32}, {kRing64, {length}}).status());
      errors.push_back(Evaluate(Op::kCast, {x}, {}, {kInt32, {length}}).status());
    }
    const Tensor divisors = ending_in(kInt64, 1, 0);
    errors.push_back(Evaluate(Op::kDiv, {divisors, divisors}, {}, divisors.type()).status());
    for (const Status& error : errors) {
      EXPECT_EQ(error.code(), StatusCode::kInvalidArgument);
      EXPECT_THAT(PrivateDetail(error), HasSubstr(fmt::format("element {},", length - 1)));
      EXPECT_THAT(Message(error), testing::Not(HasSubstr("element")));
    }
    for (const int retry : {0, 1}) {
      const auto require = [&](Raw last) {
        return Evaluate(Op::kRequire, {ending_in(kBit, 0, last)}, {std::string("why"), retry},
                        {kUnit})
            .status();
      };
      EXPECT_EQ(require(0), OkStatus());
      EXPECT_EQ(Message(require(1)), "why");
      EXPECT_EQ(require(1).code() == kGuardTripped, retry);
    }
  }
}

TEST_F(Kernels, ViewsPickWhatTheirLayoutSays) {
  for (const DType t : {kBit, kInt16, kFloat32, kRing64, kRing128}) {
    for (const int64_t n : kLengths) {
      const Tensor x = Random(t, {3, n});
      const Layout layouts[] = {{{n, 3}, {1, n}, 0},
                                {{3, n}, {-n, -1}, 3 * n - 1},
                                {{n}, {1}, n},
                                {{2, n}, {0, 1}, 2 * n},
                                {{3, n}, {1, 0}, 0},
                                {{n}, {0}, 1},
                                {{2, n, 2}, {n, 1, n}, 0},
                                {{n}, {3}, 2},
                                {{0, n}, {n, 1}, 0},
                                {{}, {}, 2}};
      for (const auto& [dims, strides, offset] : layouts) {
        const Tensor expected =
            Tabulate({t, dims}, [&, &dims = dims, &strides = strides, at0 = offset](int64_t i) {
              int64_t at = at0;
              for (size_t axis = dims.size(); axis-- > 0; i /= dims[axis])
                at += i % dims[axis] * strides[axis];
              return At(x, at);
            });
        EXPECT_TRUE(Evaluate(Op::kView, {x}, {dims, strides, offset}, {t, dims}).value() ==
                    expected)
            << Name(t) << ToString(dims) << ToString(strides);
      }
      const Tensor y = Random(t, {3, 2}),
                   mask = Tabulate({kBit, {3}}, [](int64_t i) { return i != 1; });
      const Tensor joined = Tabulate({t, {3, n + 2}}, [&](int64_t i) {
        const int64_t row = i / (n + 2), column = i % (n + 2);
        return column < n ? At(x, row * n + column) : At(y, row * 2 + column - n);
      });
      EXPECT_TRUE(Evaluate(Op::kConcat, {x, y}, {1}, joined.type()).value() == joined);
      const Tensor kept =
          Tabulate({t, {2, n}}, [&](int64_t i) { return At(x, i < n ? i : i + n); });
      EXPECT_TRUE(Evaluate(Op::kSelect, {mask, x}, {0, 2}, kept.type()).value() == kept);
    }
  }
}

TEST_F(Kernels, NarrowFormsHoldTheLowBitsAndCommuteWithLogic) {
  for (const DType t : {kBit, kRing64, kRing128}) {
    for (const int64_t n : kLengths) {
      const Tensor x = Random(t, {n}), y = Random(t, {n});
      for (const int width : {1, (WordBits(t) + 2) / 3, WordBits(t)}) {
        for (const DType form : {kPacked, kPlanes}) {
          const TensorType narrow{form, {n}, width};
          const auto in = [&](const Tensor& v) {
            return Evaluate(form == kPacked ? Op::kPack : Op::kToPlanes, {v}, {width}, narrow)
                .value();
          };
          const auto out = [&](const Tensor& v) {
            return form == kPacked ? Evaluate(Op::kUnpack, {v}, {}, x.type()).value()
                                   : Evaluate(Op::kFromPlanes, {v}, {0, width}, x.type()).value();
          };
          const Tensor both = Evaluate(Op::kAnd, {in(x), in(y)}, {}, narrow).value();
          EXPECT_TRUE(
              out(Evaluate(Op::kXor, {both, in(x)}, {}, narrow).value()) ==
              Tabulate(x.type(), [&](int64_t i) { return Cut(At(x, i) & ~At(y, i), width); }))
              << ToString(narrow);
        }
      }
      if (t == kBit) continue;
      const Tensor bits =
          Tabulate({kBit, {WordBits(t), n}}, [&](int64_t i) { return At(x, i % n) >> i / n; });
      EXPECT_TRUE(Evaluate(Op::kBitDecompose, {x}, {}, bits.type()).value() == bits);
      EXPECT_TRUE(Evaluate(Op::kBitCompose, {bits}, {}, x.type()).value() == x);
    }
  }
}

TEST_F(Kernels, ADrawIsItsStreamOfItsPairsKey) {
  constexpr int64_t kStream = 77;
  for (const int64_t n : kLengths) {
    const auto draw = [&](const TensorType& type, int width) {
      return Evaluate(Op::kDraw, {}, {std::string("bob"), kStream, Dims{n}, width}, type).value();
    };
    const auto stream = [&](const TensorType& type) {
      Tensor bytes = Tensor::Allocate(type);
      Prg(Key{2}, Cpu::kPortable).Fill(kStream, 0, bytes.buffer().data(), type.ByteSize());
      return bytes;
    };
    for (const auto& [t, width] :
         {std::pair(kBit, 1), {kRing64, 5}, {kRing64, 64}, {kRing128, 65}, {kRing128, 128}}) {
      const Tensor words = stream({t, {n}});
      EXPECT_TRUE(draw({t, {n}}, width) ==
                  Tabulate({t, {n}}, [&, w = width](int64_t i) { return Cut(At(words, i), w); }));
    }
    // Going through words and back clears the unused bits, and keeps the others.
    for (const int width : {1, 5, 128}) {
      const TensorType packed{kPacked, {n}, width}, planes{kPlanes, {n}, width},
          words{kRing128, {n}};
      const Tensor unpacked = Evaluate(Op::kUnpack, {stream(packed)}, {}, words).value();
      EXPECT_TRUE(draw(packed, width) == Evaluate(Op::kPack, {unpacked}, {width}, packed).value());
      const Tensor gathered =
          Evaluate(Op::kFromPlanes, {stream(planes)}, {0, width}, words).value();
      EXPECT_TRUE(draw(planes, width) ==
                  Evaluate(Op::kToPlanes, {gathered}, {width}, planes).value());
    }
  }
}

TEST_F(Kernels, TheGuardFoldsAllItsBitsAndTagsWithHmac) {
  const TensorType digest{kRing128};
  const Tensor point = Tabulate(digest, [](int64_t) { return ~Raw{0} / 7; });
  for (const int64_t n : kLengths) {
    const Tensor packed =
        Evaluate(Op::kPack, {Random(kRing64, {n})}, {27}, {kPacked, {n}, 27}).value();
    const Tensor folded = Evaluate(Op::kFold, {point, packed}, {}, digest).value();
    EXPECT_TRUE(At(folded, 0) ==
                ChooseFold(Cpu::kPortable)
                    .run(At(point, 0), packed.buffer().data(), packed.buffer().size()));
    const Tensor key = Random(kPrfKey, {});
    EXPECT_EQ(Evaluate(Op::kTag, {key, folded}, {}, digest).value().AsString(),
              HmacSha256(key.AsString(), folded.AsString()).substr(0, 16));
  }
}

}  // namespace
}  // namespace moose
