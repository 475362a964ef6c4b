#include "worker/csv/csv.h"

#include <bit>
#include <cmath>
#include <random>

#include "tests/worker/data_testing.h"
#include "worker/csv/rows.h"

namespace moose {
namespace {

using enum DType;
using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

constexpr char kAB[] = R"({"select_columns": ["a", "b"]})";
constexpr char kA[] = R"({"select_columns": ["a"]})";
constexpr char kTable[] = "Float64[2,2] 1.5 2 -3 4.25";

std::string Read(std::string_view text, std::string_view query = "", DType dtype = kFloat64) {
  return Shown(ReadCsv(text, query, dtype));
}

TEST(Csv, ReadsTheSameTableHoweverItWasSaved) {
  for (const char* text : {
           "a,b\n1.5,2\n-3,4.25\n",
           "a,b\n1.5,2\n-3,4.25",
           "a,b\r\n1.5,2\r\n-3,4.25\r\n",
           "a,b\r1.5,2\r-3,4.25\r",
           "a,b\r\r\n1.5,2\r\r\n-3,4.25\r\r\n",
           "\ufeff\"a\",\"b\"\n\"1.5\",\"2\"\n\"-3\",\"4.25\"\n",
           "\n\na,b\n\n1.5,2\n  \n,\n-3,4.25\n\n\n",
           " a , b \n 1.5 ,\t2\n \" -3\" ,4.25\u00a0\n",
           "a;b\n1,5;2\n-3;4,25\n",
           "a;b\n1.5;2\n-3;4.25\n",
           "a\tb\n1.5\t2\n-3\t4,25\n",
           "a|b\n1.5|2\n-3|4.25\n",
           "a,b\n\"1,5\",2\n-3,\"4,25\"\n",
           "sep=;\r\na;b\r\n1,5;2\r\n-3;4,25\r\n",
           "Results\na,b\n1.5,2\n-3,4.25\n",
           "Results, May\n\na,b\n1.5,2\n-3,4.25\n",
           "Results, May;\n2024;\n;\na;b\n1,5;2\n-3;4,25\n",
           "a,b,\n1.5,2,\n-3,4.25,\n",
           "a,b\n1.5,2,\n-3,4.25,\n",
           ",,\n,a,b\n,1.5,2\n,-3,4.25\n",
           "a,b\n+15e-1,2.\n\u22123,4.250E0\n",
       }) {
    EXPECT_EQ(Read(text), kTable) << text;
    EXPECT_EQ(Read(text, kAB), kTable) << text;
  }
}

TEST(Csv, SelectsColumnsInTheOrderAskedFor) {
  EXPECT_EQ(Read("b,note,a\n2,\"x, \"\"y\"\"\n;z\",1.5\n4.25,5\" pipe \xe9,-3\n", kAB), kTable);
  EXPECT_EQ(Read("b;Name, first;a;c\n2;Doe, J;1,5;\n4,25;;-3;\n", kAB), kTable);
  EXPECT_EQ(Read("a\na,b\n1,2\n", kA), "Float64[1,1] 1");
  EXPECT_EQ(Read("a,b\n1.5,2\n-3,4.25\n", R"({"select_columns": []})"), kTable);
  EXPECT_EQ(Read("a,b\n"), "Float64[0,2]");
  EXPECT_EQ(Read("id,2020\n1,2\n"), "Float64[1,2] 1 2");
}

TEST(Csv, NeverLosesARowOrInventsAValue) {
  const std::pair<const char*, const char*> cases[] = {
      {"a,b\n1,\n3,4\n", "empty cell"},
      {"a,b\n1,\n3,\n", "empty cell"},
      {"a,b\n1,NA\n3,4\n", "not a number"},
      {"a,b\nx,y\n3,4\n", "not a number"},
      {"a,b\n\nNA,NA\n3,4\n", "not a number"},
      {"a,b\n1,2\n3,4%\n", "not a number"},
      {"a,b\n1,2\n3,+-4\n", "not a number"},
      {"a,b\n1,2\n3,1e999\n", "cannot hold"},
      {"a,b\n2\n1,5\n", "fewer cells"},
      {"a,b\n1,2\n3,4,5\n", "no name for"},
      {"a,b\n1,5,2,5\n", "no name for"},
      {"a,b\n1,2\n3,\"4\n5,6\n", "never closed"},
      {"a,b\n1,2\n\"3\"x,4\n\"5\",6\n", "not doubled"},
      {"", "empty"},
      {"\n,\n", "empty"},
  };
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(Read(text), IsError(words)) << text;
    EXPECT_THAT(Read(text, kAB), IsError(words)) << text;
  }
  EXPECT_THAT(Read("a,b,note\n1,2,x\n1,234,5,\n", kAB), IsError("no name for"));
  EXPECT_THAT(Read("id,a\nx,1\ny,2\n\nTotal,3\n", kA), IsError("totals"));
  EXPECT_THAT(Read("a,b,a\n1,2,3\n", kAB), IsError("more than one column named \"a\""));
  EXPECT_THAT(Read("\xff\xfe"
                   "a\0\n\0"s),
              IsError("UTF-16"));
}

TEST(Csv, RefusesAnEmptyRowOnlyInsideAOneColumnFile) {
  EXPECT_EQ(Read("\na\n1\n2,5\n\n\n"), "Float64[2,1] 1 2.5");
  EXPECT_EQ(Read("Title\n\na\n1\n"), "Float64[1,1] 1");
  EXPECT_EQ(Read("a,b\n1,2\n\n3,4\n", kA), "Float64[2,1] 1 3");
  EXPECT_THAT(Read("a\n1\n\n2\n"), IsError("empty row"));
  EXPECT_THAT(Read("a\n1\n\"\"\n2\n", kA), IsError("empty row"));
  EXPECT_THAT(Read("a\nNA\n2\n"), IsError("not a number"));
}

TEST(Csv, AsksWhetherARowOfNumbersIsTheHeader) {
  EXPECT_THAT(Read("0,1\n2,3\n"), IsError("header"));
  EXPECT_EQ(Read("0,1\n2,3\n", R"({"header": true})"), "Float64[1,2] 2 3");
  EXPECT_EQ(Read("0,1\n2,3\n", R"({"header": false})"), "Float64[2,2] 0 1 2 3");
  EXPECT_EQ(Read("0,1\n2,3\n", R"({"select_columns": ["1"]})"), "Float64[1,1] 3");
}

TEST(Csv, TellsDecimalMarksFromThousandsOrAsks) {
  EXPECT_EQ(Read("a,b\n1.234,2\n"), "Float64[1,2] 1.234 2");
  EXPECT_EQ(Read("a\n1.234\n"), "Float64[1,1] 1.234");
  EXPECT_EQ(Read("a;b\n1,234;2\n"), "Float64[1,2] 1.234 2");
  EXPECT_EQ(Read("a;b\n1.234;0.5\n"), "Float64[1,2] 1.234 0.5");
  EXPECT_EQ(Read("a;b\n1.234;1.234,5\n"), "Float64[1,2] 1234 1234.5");
  EXPECT_EQ(Read("a,b\n\"1,234\",\"1,234,567.5\"\n"), "Float64[1,2] 1234 1234567.5");
  EXPECT_EQ(Read("a;b\n1 234,567;-1'000\n"), "Float64[1,2] 1234.567 -1000");
  for (const char* text : {"a;b\n1.234;2\n", "a;b\n1.234;2,5\n", "a;b\n1,234;2.5\n",
                           "a,b\n\"1,234\",2\n", "a\n1,234\n"}) {
    EXPECT_THAT(Read(text), IsError("ambiguous")) << text;
  }
  EXPECT_EQ(Read("a;b\n1.234;2\n", R"({"decimal": ","})"), "Float64[1,2] 1234 2");
  EXPECT_EQ(Read("a;b\n1.234;2\n", R"({"decimal": "."})"), "Float64[1,2] 1.234 2");
  EXPECT_THAT(Read("a;b\n1.5;2\n", R"({"decimal": ","})"), IsError("not a number"));
  for (const char* cell : {"1.2.3", "01.02.2024", "1,23,456", "1.234.5", "1 2", "0x10", "-", "."}) {
    EXPECT_THAT(Read("a;b\n1;"s + cell, kAB), IsError("not a number")) << cell;
  }
}

TEST(Csv, ReadsOtherTypesExactly) {
  EXPECT_EQ(Read("a\n9007199254740993\n-3.00\n1e3\n", "", kInt64),
            "Int64[3,1] 9007199254740993 -3 1000");
  EXPECT_EQ(Read("a\n340282366920938463463374607431768211455\n", "", kRing128),
            "Ring128[1,1] 340282366920938463463374607431768211455");
  EXPECT_EQ(Read("a\nTRUE\nfalse\n1\n", "", kBit), "Bit[3,1] 1 0 1");
  EXPECT_EQ(Read("a;b\n1.234;1.000.000\n", "", kInt32), "Int32[1,2] 1234 1000000");
  EXPECT_EQ(Read("a\n0.1\nNaN\n-inf\n", "", kFloat32), "Float32[3,1] 0.1 nan -inf");
  for (const char* cell : {"1.5", "1.234", "256", "-1", "nan"}) {
    EXPECT_THAT(Read("a\n"s + cell, "", kUint8), IsError("Uint8 cannot hold")) << cell;
  }
  EXPECT_THAT(Read("a\n1\n", "", kString), IsError("String"));
}

TEST(Csv, FindsANameInAnotherLetterCase) {
  EXPECT_EQ(Read("Title\nB;A\n1;2\n", kAB), "Float64[1,2] 2 1");
  EXPECT_EQ(Read("A,a\n1,2\n", kA), "Float64[1,1] 2");
  EXPECT_THAT(Read("Age,AGE\n1,2\n", R"({"select_columns": ["age"]})"), IsError("more than one"));
  EXPECT_THAT(Read("a\n1\n", R"({"select_columns": ["a", "A"]})"), IsError("no column named"));
}

TEST(Csv, KeepsRowsCellsAndOtherColumnsOutOfMessages) {
  const Status cell = ReadCsv("a,diagnosis\n1,x\n\nsecret,y\n", kA, kFloat64).status();
  EXPECT_EQ(Message(cell), "column \"a\" has a cell that is not a number");
  EXPECT_EQ(PrivateDetail(cell), "line 4, column \"a\"");
  const Status name = ReadCsv("a,diagnosis\n1,x\n", kAB, kFloat64).status();
  EXPECT_EQ(Message(name), "the file has no column named \"b\"");
  EXPECT_THAT(PrivateDetail(name), HasSubstr("diagnosis"));
  EXPECT_THAT(Read("a,diagnosis\n1,x\n"), Not(HasSubstr("diagnosis")));
}

TEST(Csv, GivesAnIdOneNumberHoweverItWasSaved) {
  const auto id = [](const std::string& cells) {
    return Read("id,a\n" + cells + ",1\n", R"({"select_columns": ["id"], "ids": true})", kUint64);
  };
  for (const char* same : {"\" Zo\u00eb \"", "Zoe\u0308", "\u200bZo\u00eb", "\ufeffZo\u00eb"}) {
    EXPECT_EQ(id(same), id("Zo\u00eb"));
  }
  EXPECT_THAT(id("Zo\u00eb"), testing::StartsWith("Uint64[1,1]"));
  EXPECT_NE(id("007"), id("7"));
  EXPECT_THAT(id("Zo\xeb"), HasSubstr("not UTF-8"));
  EXPECT_THAT(id("NULL"), HasSubstr("without an id"));
  EXPECT_THAT(id("x,2\n x"), HasSubstr("same id in two rows"));
}

TEST(Csv, NumbersCategoriesAsTheQueryListsThem) {
  constexpr char kQuery[] =
      R"({"select_columns": ["a", "b"], "categories": {"b": ["up", "down"]}})";
  EXPECT_EQ(Read("b,a\ndown,7\nup,8\n", kQuery), "Float64[2,2] 7 1 8 0");
  EXPECT_THAT(Read("b,a\nUp,7\n", kQuery), HasSubstr("none of its categories"));
}

TEST(Csv, RefusesABadQuery) {
  for (const std::string& query :
       {"a,b"s, "[]"s, R"({"select_columns": "a"})"s, R"({"select_columns": [1]})"s,
        R"({"select_column": ["a"]})"s, R"({"select_columns": ["a", "a"]})"s, R"({"decimal": 1})"s,
        R"({"select_columns": ["a"], "header": false})"s,
        R"({"header":)" + std::string(200000, '[') + std::string(200000, ']') + "}"}) {
    EXPECT_THAT(Read("a,b\n1,2\n", query), IsError("query")) << query.substr(0, 80);
  }
}

TEST(Csv, RefusesRowsAndCellsPastTheLimits) {
  EXPECT_THAT(Read("a,b\n1,2\n" + std::string(kMaxCsvColumns, ',')), IsError("limit"));
  EXPECT_THAT(Read("a,b\n1," + std::string(kMaxCsvCellBytes + 1, '1')), IsError("limit"));
}

TEST(Csv, WritesMoosesLayout) {
  EXPECT_EQ(Joined(WriteCsv(Tensor::Of({kFloat64, {2, 2}}, std::array{3.0, 0.25, -1.0, 1e6}))),
            "col_0,col_1\n3,0.25\n-1,1000000\n");
  EXPECT_EQ(Joined(WriteCsv(Tensor::Of({kBit, {2}}, std::array<uint8_t, 2>{1, 0}))),
            "col_0\n1\n0\n");
  EXPECT_THAT(Joined(WriteCsv(Tensor::Allocate({kFloat64, {1, 1, 1}}))), IsError(".npy"));
  EXPECT_THAT(Joined(WriteCsv(Tensor::OfString("=1+1"))), IsError(".npy"));
}

TEST(Csv, ReadsBackWhatItWrites) {
  std::mt19937_64 random(3);
  for (const int64_t columns : {1, 2, 300}) {
    const Tensor table = Tensor::Allocate({kFloat64, {250, columns}});
    for (double& value : table.elements<double>()) {
      value = random() % 2 ? std::bit_cast<double>(random()) : (random() % 9999) / 1000.0;
      if (!std::isnormal(value)) value = 0;
    }
    const auto back = ReadCsv(Joined(WriteCsv(table)), "", kFloat64);
    EXPECT_TRUE(back.ok() && *back == table) << back.status();
  }
}

TEST(Csv, RandomTextGivesAMatrixOrAnError) {
  constexpr std::string_view kAlphabet = "ab0123,,;\t\"\n\n\r .-e";
  std::mt19937 random(4);
  for (int trial = 0; trial < 30000; ++trial) {
    std::string text;
    for (int i = random() % 24; i > 0; --i) text += kAlphabet[random() % kAlphabet.size()];
    const auto table = ReadCsv(text, std::array{"", kA, R"({"header": false})"}[trial % 3], kInt32);
    ASSERT_TRUE(!table.ok() || (table->dims().size() == 2 && table->dims()[1] > 0)) << text;
  }
}

}  // namespace
}  // namespace moose
