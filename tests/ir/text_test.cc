#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/formats.h"
#include "ir/names.h"

namespace moose {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The text as printed again, or the error.
std::string Reprint(std::string_view text) {
  const StatusOr<Graph> graph = ReadGraph(text, Format::kTextual, "f");
  return graph.ok() ? WriteGraph(*graph, Format::kTextual).value() : Message(graph.status());
}

std::string WithLiteral(std::string_view literal) {
  return fmt::format("c = Constant{{value = {}}}: () -> Unknown () @Host(a)\n", literal);
}

std::string WithOperator(std::string_view op) {
  return fmt::format("y = {}: (Unknown) -> Unknown (x) @Host(a)\n", op);
}

using Row = std::pair<std::string_view, std::string_view>;

TEST(Text, PrintedFormsReadBackUnchanged) {
  constexpr std::string_view kProgram =
      R"m(p = Input{arg_name = "price"}: () -> Tensor<Float64> () @Host(shop)
e = Cast: (Tensor<Float64>) -> Tensor<Fixed128(14, 23)> (p) @Mirrored3(shop, bank, audit)
n = AddN: [Tensor<Unknown>] -> Tensor<Bool> (e, e, later) @Replicated(shop, bank, audit)
s = Sum{}: (Shape<Unknown>) -> Tensor<Uint64> (nowhere) @Additive(data-owner, node_1.example:50)
later = Mux: (Bit, AesKey, Shape<Mirrored>, Fixed) -> Mirrored3Float64 () @Host("Zoë \"Z\"")
"a b" = Exp: (HostUnit) -> HostUnit ("a b") @Host("")
)m";
  EXPECT_EQ(Reprint(kProgram), kProgram);
}

TEST(Text, LayoutAndCommentsDoNotMatter) {
  for (const std::string_view text : {
           "z=Add:(Unknown,Unknown)->Unknown(x,y)@Host(a)",
           "\xef\xbb\xbfz = Add: (Unknown, Unknown) -> Unknown (x, y) @Host(a)\r\n\r\n",
           "\n//\n// \xe9\n z = Add{} // here\n : ( Unknown ,\tUnknown )\n -> Unknown ( x , y , ) "
           "@Host ( a )// end",
       }) {
    EXPECT_EQ(Reprint(text), "z = Add: (Unknown, Unknown) -> Unknown (x, y) @Host(a)\n");
  }
  EXPECT_EQ(Reprint(""), "");
  EXPECT_EQ(Reprint("// nothing"), "");
}

TEST(Text, ReadsOldSpellings) {
  EXPECT_EQ(Reprint("k = PrimPrfKeyGen: () -> PrfKey @Host(a) "
                    "s = PrimDeriveSeed{sync_key = [10, 255]}(k) @Host(a) "
                    "o = Output: (Seed) -> Unit<x> (s) @Host(a)"),
            "k = PrfKeyGen: () -> HostPrfKey () @Host(a)\n"
            "s = DeriveSeed{sync_key = 0aff0000000000000000000000000000}: (HostPrfKey) -> HostSeed "
            "(k) @Host(a)\n"
            "o = Output{tag = \"o\"}: (HostSeed) -> HostUnit (s) @Host(a)\n");
}

TEST(Text, Attributes) {
  for (const auto& [written, printed] : std::initializer_list<Row>{
           {"Sum", "Sum{}"},
           {"HostMean{axis=-1,}", "Mean{axis = -1}"},
           {"IndexAxis{index = +2 axis = 1}", "IndexAxis{axis = 1, index = 2}"},
           {"ExpandDims{axis = [0,2]}", "ExpandDims{axis = [0, 2]}"},
           {"Exp{saturate = true}", "Exp{saturate = true}"},
           {"Send{receiver = \"b\", rendezvous_key = 0A}",
            "Send{rendezvous_key = 0a000000000000000000000000000000, receiver = \"b\"}"},
           {"Slice{slice = {step = -2, start = 1}}", "Slice{slice = {start = 1, step = -2}}"},
           {"Slice{slice = [{}, {end = 3}]}", "Slice{slice = [{start = 0}, {start = 0, end = 3}]}"},
       }) {
    EXPECT_EQ(Reprint(WithOperator(written)), WithOperator(printed));
  }
}

TEST(Text, Literals) {
  for (const auto& [written, printed] : std::initializer_list<Row>{
           {"HostFloat64Tensor([2, -3., .5, +1e3, 007, -0])",
            "HostFloat64Tensor([2.0, -3.0, 0.5, 1000.0, 7.0, -0.0])"},
           {"HostFloat64Tensor([1e-7, 0.0001, 1e15, 1E+16, 5e-324, 1e-999, nan, -INF])",
            "HostFloat64Tensor([1e-7, 0.0001, 1000000000000000.0, 1e16, 5e-324, 0.0, NaN, -inf])"},
           {"HostFloat32Tensor([0.1, 16777217])", "HostFloat32Tensor([0.1, 16777216.0])"},
           {"HostFloat64Tensor(1.5)", "HostFloat64Tensor(1.5)"},
           {"HostInt8Tensor([[[-128], [127]]])", "HostInt8Tensor([[[-128], [127]]])"},
           {"HostInt8Tensor([1, 2], shape = [2, 1])", "HostInt8Tensor([[1], [2]])"},
           {"HostInt8Tensor([[], []])", "HostInt8Tensor([], shape = [2, 0])"},
           {"HostInt8Tensor([], shape = [0,3])", "HostInt8Tensor([], shape = [0, 3])"},
           {"HostBitTensor([0, 255])", "HostBitTensor([0, 1])"},
           {"HostFixed64Tensor([-3], bits = 1)", "HostFixed64Tensor([-3], bits = 1)"},
           {"Ring128(340282366920938463463374607431768211455)",
            "Ring128(340282366920938463463374607431768211455)"},
           {"Float64(2.0)", "Float64(2)"},
           {"Fixed(-1.5,40)", "Fixed(-1.5, 40)"},
           {"Shape([4, 0])", "HostShape([4, 0])"},
           {"HostSeed(00FF10a0b1c2d3e4f5061728394a5b6c)",
            "HostSeed(00ff10a0b1c2d3e4f5061728394a5b6c)"},
           {R"("\0\b\/\u{1F600} a\   b // c\n")", R"m(HostString("\u{0}\u{8}/😀 ab // c\n"))m"},
       }) {
    EXPECT_EQ(Reprint(WithLiteral(written)), WithLiteral(printed));
    EXPECT_EQ(Reprint(WithLiteral(printed)), WithLiteral(printed));
  }
}

TEST(Text, RefusesBadLiterals) {
  for (const auto& [literal, error] : std::initializer_list<Row>{
           {"HostInt8Tensor([1, 128])", "f:1:41: expected a whole number from -128 to 127"},
           {"HostRing64Tensor([-1])", "from 0 to 18446744073709551615"},
           {"HostInt8Tensor([1.5])", "expected a whole number"},
           {"HostFloat32Tensor([1e39])", "too large for Float32"},
           {"HostFloat64Tensor([+-1])", "expected a number"},
           {"HostInt8Tensor([[1, 2], [3], [4, 5, 6]])", "f:1:46: this row has length 1"},
           {"HostInt8Tensor([[1], 2])", "mixes ranks"},
           {"HostInt8Tensor([[], [[]]])", "mixes ranks"},
           {"HostInt8Tensor([1], shape = [2])", "do not fill the shape [2]"},
           {"HostInt8Tensor([], shape = [0, 65536, 65536, 2])", "past the limit"},
           {"HostShape([-1])", "negative extent"},
           {"HostSeed(00)", "a key has 16 bytes, not 1"},
           {"Ring64([1])", "takes a single number"},
           {"Tensor([1])", "unknown literal \"Tensor\""},
           {R"("\q")", "unknown escape"},
           {R"("\u{d800}")", "Unicode character"},
           {R"("\u{110000}")", "Unicode character"},
           {"\"\xff\"", "not UTF-8"},
           {"\"open", "f:1:22: the string has no closing quote"},
       }) {
    EXPECT_THAT(Reprint(WithLiteral(literal)), HasSubstr(error)) << literal;
  }
}

TEST(Text, ErrorsSayWhereAndWhat) {
  for (const auto& [text, error] : std::initializer_list<Row>{
           {"\n\n  \"é\" = Frob", "f:3:9: unknown operator \"Frob\""},
           {"x = Exp: (Flt) -> Unknown", "f:1:11: unknown type \"Flt\""},
           {"x = Exp: (Tensor<Fixed128>)",
            "f:1:26: expected a precision, as in Fixed128(14, 23), found \">\""},
           {"x = Sum{axle = 0}", "f:1:9: Sum has no attribute \"axle\"; it has axis"},
           {"x = Sum{axis = 0, axis = 1}", "f:1:19: the attribute axis is given twice"},
           {"x = IndexAxis{axis = 0}: ", "f:1:5: IndexAxis needs the attribute index"},
           {"x = DeriveSeed{sync_key = abc}", "f:1:27: expected pairs of hex digits"},
           {"x = Exp: () -> Unknown",
            "f:1:23: expected a placement such as @Host(alice), but the file ends"},
           {"x = Exp: () -> Unknown @Replicated(a, b)", "f:1:24: @Replicated takes 3 roles, not 2"},
           {"x = Exp: () -> Unknown @Host(a)\nx = Exp: () -> Unknown @Host(a)",
            "f:2:1: x is already defined on line 1"},
           {"\x91\x90",
            "f:1:1: expected the name of an operation, found bytes that are not text; is this a "
            "binary format?"},
           {"\xff\xfex", "f:1:1: the file is UTF-16; save it as UTF-8"},
       }) {
    EXPECT_EQ(Reprint(text), error);
  }
}

TEST(Text, RefusesInputPastItsLimits) {
  EXPECT_THAT(Reprint(WithLiteral("HostInt8Tensor(" + std::string(1'000'000, '['))),
              HasSubstr("past the limit of 32 axes"));
  EXPECT_THAT(Reprint(fmt::format("{:x<{}} = Exp: () -> Unknown @Host(a)", "", kMaxNameBytes + 1)),
              HasSubstr("past the limit of 1024 bytes"));
  std::string crowd;
  for (int i = 0; i <= kMaxRoles; ++i)
    crowd += fmt::format("x{0} = Exp: () -> Unit @Host({0})\n", i);
  EXPECT_EQ(Reprint(crowd), "f:257:30: more than 256 roles");
}

TEST(Text, OperandsMayComeLaterOrNever) {
  const Graph graph = ReadGraph(
                          "a = AddN: [Unit] -> Unit (b, u, a, v, u) @Host(h)\n"
                          "  b = Exp: () -> Unit @Host(h)",
                          Format::kTextual, "f")
                          .value();
  EXPECT_THAT(graph[0].operands, ElementsAre(1, ~0, 0, ~1, ~0));
  EXPECT_THAT(graph.undefined, ElementsAre("u", "v"));
  EXPECT_EQ(graph.Describe(1), "f:2:3: b = Exp() @Host(h)");
}

TEST(Text, PrinterNamesAndTypesTheNodesOfPasses) {
  Graph graph = ReadGraph(
                    "op_1 = PrfKeyGen: () -> HostPrfKey @Host(h)\n"
                    "b = AddN: () -> Unit (op_1, op_3) @Host(h)\n"
                    "c = Add: () -> Unit (op_1, b) @Host(h)",
                    Format::kTextual, "f")
                    .value();
  graph.nodes[1].name = graph.nodes[2].name = "";
  EXPECT_EQ(WriteGraph(graph, Format::kTextual).value(),
            "op_1 = PrfKeyGen: () -> HostPrfKey () @Host(h)\n"
            "op_4 = AddN: [HostPrfKey] -> HostUnit (op_1, op_3) @Host(h)\n"
            "op_2 = Add: (HostPrfKey, HostUnit) -> HostUnit (op_1, op_4) @Host(h)\n");
}

}  // namespace
}  // namespace moose
