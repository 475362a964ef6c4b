#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/formats.h"

namespace moose {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Hex(const char* digits) { return absl::HexStringToBytes(digits); }

// Pieces of the two encodings, put together by hand.
std::string Str(const std::string& text) { return static_cast<char>(0xa0 + text.size()) + text; }
std::string Variant(const std::string& name) { return Hex("81") + Str(name); }
template <typename T>
std::string Raw(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}
std::string U32(uint32_t number) { return Raw(number); }
std::string U64(uint64_t number) { return Raw(number); }
std::string Sized(const std::string& text) { return U64(text.size()) + text; }

// The text of a binary file, or the error.
std::string Read(const std::string& bytes, Format format) {
  const StatusOr<Graph> graph = ReadGraph(bytes, format, "f");
  return graph.ok() ? WriteGraph(*graph, Format::kTextual).value() : Message(graph.status());
}

// The bytes of a text, or the error.
std::string Write(std::string_view text, Format format, Release release = Release::kLatest) {
  const auto bytes = WriteGraph(ReadGraph(text, Format::kTextual, "f").value(), format, release);
  return bytes.ok() ? *bytes : Message(bytes.status());
}

// A file with the operation `h` on `@Host(a)`, without operands.
std::string Msgpack(const std::string& op) {
  return Hex("919194") + Str("h") + op + Hex("90") + Variant("Host") + Hex("91") + Str("a");
}
std::string Bincode(const std::string& op) {
  return U64(1) + Sized("h") + op + U64(0) + U32(0) + Sized("a");
}

void ExpectFiles(std::string_view op, const std::string& msgpack, const std::string& bincode,
                 Release release = Release::kLatest) {
  const std::string text = fmt::format("h = {} () @Host(a)\n", op);
  EXPECT_EQ(Write(text, Format::kMsgpack, release), Msgpack(msgpack)) << op;
  EXPECT_EQ(Write(text, Format::kBincode, release), Bincode(bincode)) << op;
  EXPECT_EQ(Read(Msgpack(msgpack), Format::kMsgpack), text);
  EXPECT_EQ(Read(Bincode(bincode), Format::kBincode), text);
}

std::string MsgpackConstant() {
  return Variant("Constant") + Hex("92") + Variant("Nullary") + Hex("91") + Str("Unknown");
}
std::string BincodeConstant() { return U32(8) + U32(0) + U32(0); }

TEST(Binary, OperatorsHaveMoosesBytes) {
  ExpectFiles("Shl{amount = 3}: (HostRing64Tensor) -> Fixed",
              Variant("Shl") + Hex("92") + Variant("Unary") + Hex("92") + Str("HostRing64Tensor") +
                  Str("Fixed") + Hex("03"),
              U32(40) + U32(1) + U32(13) + U32(65) + U64(3));
  ExpectFiles("Mean{axis = 1}: [Tensor<Fixed128(14, 23)>] -> Shape<Replicated>",
              Variant("Mean") + Hex("92") + Variant("Variadic") + Hex("92") + Variant("Tensor") +
                  Variant("Fixed128") + Hex("920e17") + Variant("Shape") + Str("Replicated") +
                  Hex("01"),
              U32(21) + U32(4) + U32(7) + U32(1) + U32(14) + U32(23) + U32(6) + U32(1) + Hex("01") +
                  U32(1));
}

TEST(Binary, ConstantsHaveMoosesBytes) {
  ExpectFiles(
      "Constant{value = Ring128(258)}: () -> Unknown",
      MsgpackConstant() + Variant("Ring128") + Hex("c410") + std::string(14, 0) + Hex("0102"),
      BincodeConstant() + U32(21) + U64(258) + U64(0));
  ExpectFiles("Constant{value = Float32(2)}: () -> Unknown",
              MsgpackConstant() + Variant("Float32") + Hex("ca40000000"),
              BincodeConstant() + U32(18) + Raw(2.0F));
}

TEST(Binary, BitsMayStartInsideAByte) {
  const std::string bits =
      Sized("bitvec::order::Lsb0") + Hex("0806") + U64(3) + U64(2) + Hex("4001");
  EXPECT_THAT(Read(Bincode(BincodeConstant() + U32(4) + bits + U64(1) + U64(3) + Sized("any")),
                   Format::kBincode),
              HasSubstr("HostBitTensor([1, 0, 1])"));
}

TEST(Binary, Release022HasNoTagsAndOtherIndices) {
  const std::string nullary = Hex("91") + Variant("Nullary") + Hex("91") + Str("Unknown");
  ExpectFiles("Output{tag = \"h\"}: () -> Unknown", Variant("Output") + nullary,
              U32(22) + U32(0) + U32(0), Release::k022);
  const std::string program =
      "x = Sub: () -> Unknown () @Host(a)\n"
      "o = Output{tag = \"o\"}: (Unknown) -> Unknown (x) @Host(a)\n";
  const std::string old = Write(program, Format::kBincode, Release::k022);
  EXPECT_THAT(old, HasSubstr(Sized("x") + U32(45)));
  EXPECT_EQ(Read(old, Format::kBincode), program);
  EXPECT_THAT(
      Write("o = Output{tag = \"t\"}: () -> Unit @Host(a)", Format::kMsgpack, Release::k022),
      HasSubstr("tag must be its name"));
  EXPECT_THAT(Write("s = Select{axis = 0}: () -> Unit @Host(a)", Format::kBincode, Release::k022),
              HasSubstr("f:1:1: s = Select() @Host(a): release 0.2.2 lacks"));
}

TEST(Binary, WhatMooseLacksIsStoredByName) {
  const std::string nullary = Variant("Nullary") + Hex("91") + Str("Unknown");
  ExpectFiles("Tanh: () -> Unknown",
              Variant("Extended") + Hex("93") + Str("Tanh") + nullary + Hex("90"),
              U32(0xffffffff) + Sized("Tanh") + U32(0) + U32(0) + U64(0));
  for (const Format format : {Format::kMsgpack, Format::kBincode}) {
    EXPECT_THAT(Write("h = Exp{saturate = true}: () -> Unit @Host(a)", format),
                HasSubstr("saturate"));
    EXPECT_THAT(Write("h = Sum{axis = -1}: () -> Unit @Host(a)", format), HasSubstr("axis"));
    EXPECT_THAT(Write("h = Sum{axis = 1}: () -> Unit @Host(a)", format), Not(HasSubstr("axis")));
  }
}

TEST(Binary, RefusesHostileFiles) {
  const std::string floats = BincodeConstant() + U32(8) + Hex("01") + U64(1);
  const std::tuple<Format, std::string, std::string_view> rows[] = {
      {Format::kBincode, "", "f: cannot read it as bincode: the file is cut short"},
      {Format::kBincode, U64(~uint64_t{0}), "cut short"},
      {Format::kBincode, U64(0) + "x", "more bytes follow"},
      {Format::kBincode, Bincode(U32(500)), "operation 1: unknown operator \"#500\""},
      {Format::kBincode, Bincode(floats + U64(1 << 30) + U64(1 << 30)), "cut short"},
      {Format::kBincode, Bincode(floats + U64(1 << 30) + U64(0)), "do not fill the shape"},
      {Format::kBincode, Bincode(U32(40) + U32(0) + U32(0) + U64(~uint64_t{0})), "out of range"},
      {Format::kBincode, Bincode(BincodeConstant() + U32(3) + Sized("\xff")), "not UTF-8"},
      {Format::kMsgpack, "", "f: cannot read it as msgpack: the file is cut short"},
      {Format::kMsgpack, Hex("91ddffffffff"), "cut short"},
      {Format::kMsgpack, Hex("91dbffffffff"), "cut short"},
      {Format::kMsgpack, std::string(1'000'000, '\x91'), "past the limit of 32 levels"},
      {Format::kMsgpack, Hex("919000"), "more bytes follow"},
      {Format::kMsgpack, Msgpack(Variant("Frob") + Hex("90")), "unknown operator \"Frob\""},
      {Format::kMsgpack, Msgpack(MsgpackConstant() + Variant("Bit") + Hex("cd0100")),
       "out of range"},
  };
  for (const auto& [format, bytes, error] : rows)
    EXPECT_THAT(Read(bytes, format), HasSubstr(error));
}

TEST(Binary, FormatsHaveNames) {
  EXPECT_EQ(FormatNamed("binary").value(), Format::kMsgpack);
  EXPECT_EQ(FormatNamed("bincode").value(), Format::kBincode);
  EXPECT_THAT(Message(FormatNamed("json").status()), HasSubstr("textual, msgpack or bincode"));
}

}  // namespace
}  // namespace moose
