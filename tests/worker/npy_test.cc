#include "worker/npy.h"

#include <cmath>
#include <random>

#include "tests/worker/data_testing.h"

namespace moose {
namespace {

using enum DType;
using namespace std::string_literals;

template <typename T>
std::string Bytes(std::initializer_list<T> elements) {
  return {reinterpret_cast<const char*>(elements.begin()), elements.size() * sizeof(T)};
}

// Without padding, so the elements are not aligned either.
std::string FileWith(const std::string& header, const std::string& data, char version = 1) {
  const std::string length = Bytes({static_cast<uint32_t>(header.size())});
  return "\x93NUMPY"s + version + '\0' + length.substr(0, version == 1 ? 2 : 4) + header + data;
}

std::string File(const std::string& descr, const std::string& shape, const std::string& data,
                 bool fortran = false, char version = 1) {
  return FileWith(fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", descr,
                              fortran ? "True" : "False", shape),
                  data, version);
}

std::string Read(const std::string& file, DType dtype) {
  return Shown(ReadNpy(Buffer::CopyOf(file), dtype));
}

template <typename T>
std::string ReadOne(const std::string& descr, T value, DType dtype) {
  return Read(File(descr, "", Bytes({value})), dtype);
}

TEST(Npy, ReadsEveryVersion) {
  for (const char version : {1, 2, 3}) {
    EXPECT_EQ(Read(File("<f8", "2,", Bytes({1.5, -2.0}), false, version), kFloat64),
              "Float64[2] 1.5 -2");
  }
  EXPECT_THAT(Read(File("<f8", "0,", "", false, 4), kFloat64), IsError("version 4"));
  EXPECT_EQ(Read(FileWith(R"({"shape": (1L, 1L), "fortran_order": False, "descr": "|u1"})", "\7"),
                 kUint8),
            "Uint8[1,1] 7");
}

TEST(Npy, ReadsFortranOrderAndBigEndian) {
  EXPECT_EQ(Read(File("|u1", "2, 3, 2", "\1\7\3\11\5\13\2\10\4\12\6\14", true), kUint8),
            "Uint8[2,3,2] 1 2 3 4 5 6 7 8 9 10 11 12");
  EXPECT_EQ(Read(File(">i2", "2, 2", "\0\1\0\3\1\0\xff\xfe"s, true), kInt16),
            "Int16[2,2] 1 256 3 -2");
  EXPECT_EQ(Read(File(">c8", "", "\x3f\xc0\0\0\0\0\0\0"s), kFloat64), "Float64[] 1.5");
  EXPECT_EQ(Read(File(">f8", "0, 3", "", true), kFloat32), "Float32[0,3]");
}

TEST(Npy, ConvertsWhereNoValueChanges) {
  EXPECT_EQ(ReadOne("<i8", int64_t{-3}, kFloat32), "Float32[] -3");
  EXPECT_EQ(ReadOne("<i4", -128, kInt8), "Int8[] -128");
  EXPECT_EQ(ReadOne("<f8", 1.0, kBit), "Bit[] 1");
  EXPECT_EQ(ReadOne("|b1", true, kAesKey), "Bit[] 1");
  EXPECT_EQ(ReadOne("<f8", 0.1, kFloat32), "Float32[] 0.1");
  EXPECT_EQ(ReadOne("<f4", NAN, kFloat64), "Float64[] nan");
  EXPECT_EQ(ReadOne("<u8", ~uint64_t{0}, kRing128), "Ring128[] 18446744073709551615");
  EXPECT_EQ(ReadOne("<i8", int64_t{-1}, kRing64), "Ring64[] 18446744073709551615");
  EXPECT_EQ(ReadOne("<f16", 2.25L, kFloat64), "Float64[] 2.25");
  EXPECT_EQ(Read(File("<f2", "4,", Bytes<uint16_t>({0x3c00, 0xc100, 1, 0x7c00})), kFloat32),
            "Float32[4] 1 -2.5 5.9604645e-08 inf");
}

TEST(Npy, RefusesToChangeAValue) {
  for (const std::string& shown : {
           ReadOne("<f8", 0.5, kInt64),
           ReadOne("<f8", 0x1p63, kInt64),
           ReadOne("<f8", 0x1p64, kRing64),
           ReadOne("<f8", 1e300, kFloat32),
           ReadOne("<f4", NAN, kUint8),
           ReadOne("<i4", 128, kInt8),
           ReadOne("<i4", -1, kUint64),
           ReadOne("<i4", 2, kBit),
           ReadOne("<i8", (int64_t{1} << 53) + 1, kFloat64),
           Read(File("<c16", "", Bytes({1.0, 1.0})), kFloat64),
       }) {
    EXPECT_THAT(shown, IsError("cannot hold"));
  }
  const Status status =
      ReadNpy(Buffer::CopyOf(File("<f8", "2,", Bytes({1.0, 4.5}))), kInt32).status();
  EXPECT_EQ(Message(status), "the file holds a value that Int32 cannot hold");
  EXPECT_THAT(PrivateDetail(status), testing::HasSubstr("element 1"));
}

TEST(Npy, NamesWhatIsWrongWithAFile) {
  EXPECT_THAT(Read("a,b\n1,2\n", kFloat64), IsError("not a .npy file"));
  EXPECT_THAT(Read("PK\3\4", kFloat64), IsError("archive"));
  EXPECT_THAT(Read(File("|O", "1,", "x"), kFloat64), IsError("objects"));
  EXPECT_THAT(Read(File("|S1", "1,", "x"), kFloat64), IsError("strings"));
  EXPECT_THAT(Read(File("<f8", "2,", Bytes({1.0})), kFloat64), IsError("cut short"));
  EXPECT_THAT(Read(File("<f8", "", Bytes({1.0, 2.0})), kFloat64), IsError("goes on"));
  EXPECT_THAT(Read(File("<f8", "4294967296, 4294967296", ""), kFloat64), IsError("limit"));
  EXPECT_THAT(Read(File("<f8", "-1,", ""), kFloat64), IsError("damaged"));
  EXPECT_THAT(ReadOne("<f8", 1.0, kFixed64), IsError("Cast"));
  EXPECT_THAT(ReadOne("<i8", int64_t{1}, kShape), IsError("list of extents"));
}

TEST(Npy, WritesWhatNumPyWrites) {
  std::string header = "{'descr': '<f8', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(Joined(WriteNpy(Tensor::Of({kFloat64, {2}}, std::array{1.0, 2.0}))),
            FileWith(header + "\n", Bytes({1.0, 2.0})));
}

TEST(Npy, WritesFixedPointAsItsRealValue) {
  const Tensor fixed = Tensor::Of({kFixed128, {2}, 40}, std::array{int128{-3} << 39, int128{0}});
  EXPECT_EQ(Read(Joined(WriteNpy(fixed)), kFloat64), "Float64[2] -1.5 0");
}

TEST(Npy, ReadsBackWhatItWrites) {
  std::mt19937 random(1);
  std::vector<Tensor> values = {Tensor::OfString(""), Tensor::OfString("Zoë \U0001F98C"),
                                Tensor::OfShape({2, 3}), Tensor::OfShape({}),
                                Tensor::Of({kSeed}, std::array{~uint128{5}})};
  for (int i = static_cast<int>(kBit); i <= static_cast<int>(kUint64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (kFixed.Has(dtype)) continue;
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{5}, Dims{2, 1, 3}}) {
      values.push_back(Tensor::Allocate({dtype, dims}));
      for (uint8_t& byte : values.back().elements<uint8_t>()) {
        byte = random() % (dtype == kBit ? 2 : 256);
      }
    }
  }
  for (const Tensor& value : values) {
    const auto back = ReadNpy(Buffer::CopyOf(Joined(WriteNpy(value))), value.dtype());
    EXPECT_TRUE(back.ok() && *back == value) << ToString(value.type()) << ": " << Shown(back);
  }
}

TEST(Npy, DamageGivesAnErrorOrAllOfTheElements) {
  const std::string file = File("<i4", "2, 2", Bytes({1, 2, 3, 4}));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THAT(Read(file.substr(0, size), kInt32), IsError(""));
  }
  std::mt19937 random(2);
  for (int trial = 0; trial < 20000; ++trial) {
    std::string damaged = file;
    damaged[random() % file.size()] = static_cast<char>(random());
    const auto tensor = ReadNpy(Buffer::CopyOf(damaged), kFloat64);
    ASSERT_TRUE(!tensor.ok() || tensor->type().count() == 4);
  }
}

}  // namespace
}  // namespace moose
