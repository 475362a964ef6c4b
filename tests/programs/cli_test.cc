// The `moose` program, without workers.
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <csignal>

#include "tests/programs/process.h"
#include "tests/worker/data_testing.h"
#include "worker/npy.h"

namespace moose {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr char kProduct[] = R"(
x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(alice)
y = Input{arg_name = "y"}: () -> Tensor<Float64> () @Host(bob)
spare = Input{arg_name = "spare"}: () -> Tensor<Float64> () @Host(bob)
fx = Cast: (Tensor<Float64>) -> Tensor<Fixed128(24, 40)> (x) @Host(alice)
fy = Cast: (Tensor<Float64>) -> Tensor<Fixed128(24, 40)> (y) @Host(bob)
product = Mul: (Tensor<Fixed128(24, 40)>, Tensor<Fixed128(24, 40)>) -> Tensor<Fixed128(24, 40)> (fx, fy) @Replicated(alice, bob, carole)
z = Cast: (Tensor<Fixed128(24, 40)>) -> Tensor<Float64> (product) @Host(carole)
out = Output{tag = "z"}: (Tensor<Float64>) -> Tensor<Float64> (z) @Host(carole)
)";

constexpr char kCopy[] = R"(
from = Input{arg_name = "from"}: () -> HostString () @Host(alice)
query = Constant{value = HostString("{\"select_columns\": [\"a\"]}")}: () -> HostString () @Host(alice)
table = Load: (HostString, HostString) -> HostFloat64Tensor (from, query) @Host(alice)
to = Input{arg_name = "to"}: () -> HostString () @Host(bob)
saved = Save: (HostString, HostFloat64Tensor) -> HostUnit (to, table) @Host(bob)
)";

// A program that outputs its argument `x` under each tag.
std::string Echo(const std::string& type, const std::vector<std::string>& tags = {"y"}) {
  std::string text = fmt::format("x = Input{{arg_name = \"x\"}}: () -> {} () @Host(a)\n", type);
  for (size_t i = 0; i < tags.size(); ++i) {
    text +=
        fmt::format("y{0} = Output{{tag = {1:?}}}: ({2}) -> {2} (x) @Host(a)\n", i, tags[i], type);
  }
  return text;
}

// Minutes of work for a party, while another waits for it.
std::string SlowProgram() {
  std::string text = R"(
shape = Constant{value = HostShape([500, 500])}: () -> HostShape () @Host(alice)
x0 = Sample{}: (HostShape) -> HostRing128Tensor (shape) @Host(alice)
out = Output{tag = "x"}: (HostRing128Tensor) -> HostRing128Tensor (x9999) @Host(bob)
)";
  for (int i = 0; i < 9999; ++i) {
    text += fmt::format("x{0} = Dot: ({2}, {2}) -> {2} (x{1}, x0) @Host(alice)\n", i + 1, i,
                        "HostRing128Tensor");
  }
  return text;
}

class CliTest : public testing::Test {
 protected:
  CliTest() {
    folder_.Write("product.moose", kProduct);
    folder_.Write("copy.moose", kCopy);
    folder_.Write("x.csv", "a,b\n1.5,-2\n");
    folder_.Write("y.npy", Joined(WriteNpy(Tensor::Of({DType::kInt32, {1, 2}}, std::array{4, 3}))));
  }

  // The command is split at each space.
  Finished Run(const std::string& line) {
    std::vector<std::string> command = absl::StrSplit(line, ' ');
    command[0] = ProgramPath(command[0]);
    return RunCommand(command, {.folder = folder_.path()});
  }

  std::string Succeed(const std::string& line) {
    const Finished done = Run(line);
    EXPECT_EQ(done.status, 0) << line;
    EXPECT_EQ(done.err, "") << line;
    return done.out;
  }

  std::string Fail(const std::string& line, int status = 1) {
    const Finished done = Run(line);
    EXPECT_EQ(done.status, status) << line;
    EXPECT_EQ(done.out, "") << line;
    EXPECT_THAT(done.err, StartsWith("error: ")) << line;
    return done.err;
  }

  std::string RunEcho(const std::string& type, const std::string& flags) {
    folder_.Write("echo.moose", Echo(type));
    return Succeed("moose run echo.moose " + flags);
  }

  void ExpectProduct(const std::string& program) {
    const json z = json::parse(
        Succeed("moose run --json --input x=x.csv --input y=y.npy " + program))["outputs"]["z"];
    EXPECT_EQ(z["shape"], json({1, 2}));
    EXPECT_NEAR(z["values"][0].get<double>(), 6, 1e-9);
    EXPECT_NEAR(z["values"][1].get<double>(), -6, 1e-9);
  }

  std::string ReadBack(const std::string& file) {
    return Shown(ReadNpy(Buffer::CopyOf(folder_.Read(file)), DType::kFloat64));
  }

  TempFolder folder_;
};

TEST_F(CliTest, EveryCommandHasHelpAndAVersion) {
  for (const std::string command :
       {"moose", "moose run", "moose compile", "moose explain", "moose stats",
        "moose stats op-hist", "moose certs", "moose certs init", "moose launch", "moose results",
        "moose abort", "elk compile", "cometctl run"}) {
    EXPECT_THAT(Succeed(command + " --help"), HasSubstr("Example:\n  moose "));
    EXPECT_THAT(Succeed(command + " --version"), testing::MatchesRegex("moose [0-9.]+\n"));
  }
}

TEST_F(CliTest, BadUsageExitsWithTwo) {
  const std::pair<const char*, const char*> cases[] = {
      {"moose", "command"},
      {"moose walk", "walk"},
      {"moose run", "PROGRAM"},
      {"moose run p --fast", "--fast"},
      {"moose run p --input x", "NAME=FILE"},
      {"moose run p --input x=a --input x=b", "twice"},
      {"moose run p --query x={}", "no --input"},
      {"moose run p --timeout 0", "positive"},
      {"moose run p --timeout nan", "positive"},
      {"moose run p --guard on", "careful"},
      {"moose run p --input-format json", "msgpack"},
      {"moose run p --session ", "empty"},
      {"moose run p --session s --certs c", "--identity"},
      {"moose run p --certs c --identity i", "--session"},
      {"moose --insecure run s.session --certs c --identity i", "exclude"},
      {"moose run p --session s --storage a=b", "--storage"},
      {"moose compile p --shape x=2y3", "2x3"},
      {"moose stats", "subcommand"},
      {"moose certs init dir", "NAME"},
  };
  for (const auto& [line, words] : cases) {
    EXPECT_THAT(Fail(line, 2), AllOf(HasSubstr(words), HasSubstr("--help")));
  }
}

TEST_F(CliTest, ErrorsExitWithOneAndNameTheirCause) {
  folder_.Write("bad.moose", "x = Inpt");
  folder_.Write("s.session", "[[roles]]\nname = 'alice'\nendpoint = 'localhost:1'");
  const std::string run = "moose run product.moose --input x=x.csv ";
  const std::pair<std::string, const char*> cases[] = {
      {"moose run absent.moose", "absent.moose: cannot read: No such file"},
      {"moose run bad.moose", "bad.moose:1:5"},
      {"moose compile product.moose -p lower", "lower"},
      {"moose compile product.moose --shape w=2", "it has spare, x, y"},
      {"moose compile product.moose -o absent/out.moose", "cannot write"},
      {"moose run s.session", "--insecure"},
      {run + "--json", "\"y\" is missing"},
      {run + "--input w=y.npy", R"(no Input named "w"; it has "spare", "x", "y")"},
      {run + "--input y=absent.npy", "--input y: absent.npy"},
      {run + "--input y=y.txt", ".npy"},
      {"moose run copy.moose --storage alcie=.", "no such role"},
      {run + "--input y=1 --output-dir x.csv", "--output-dir"},
      {run + "--input y=1 --stats absent/stats.json", "cannot write"},
      {run + "--input y=1e30", "fy = Cast"},
  };
  for (const auto& [line, words] : cases) EXPECT_THAT(Fail(line), HasSubstr(words));
}

TEST_F(CliTest, RunsAndReportsItsCost) {
  for (const std::string guard : {"fast", "careful", "off"}) {
    ExpectProduct("product.moose --input spare=y.npy --stats stats.json --guard " + guard);
  }
  const json parties = json::parse(folder_.Read("stats.json"))["parties"];
  ASSERT_EQ(parties.size(), 3);
  for (const char* key : {"seconds", "compile_seconds", "bytes_sent", "peak_memory_bytes"}) {
    EXPECT_GT(parties["alice"].at(key), 0) << key;
  }
  EXPECT_GT(parties["carole"].at("rounds"), 0);
  EXPECT_EQ(parties["alice"].at("reran_carefully"), false);
}

TEST_F(CliTest, PrintsEveryKindOfValueAsJson) {
  folder_.Write("odd.csv", "v\nnan\n-inf\n-0\n1e300\n");
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"HostFloat64Tensor", "odd.csv", R"([4, 1], "values": ["nan", "-inf", -0.0, 1e+300])"},
      {"HostFloat32Tensor", "0.1", R"([], "values": [0.10000000149011612])"},
      {"HostInt8Tensor", "-7", R"([], "values": [-7])"},
      {"HostBitTensor", "true", R"([], "values": [1])"},
      {"HostRing64Tensor", "-1", R"([], "values": [18446744073709551615])"},
      {"HostRing128Tensor", "y.npy", R"([1, 2], "values": ["4", "3"])"},
      {"HostShape", "2x3", R"([2], "values": [2, 3])"},
      {"HostString", "a=\"\\\n.csv", R"([], "values": ["a=\"\\\n.csv"])"},
  };
  for (const auto& [type, value, rest] : cases) {
    EXPECT_EQ(RunEcho(type, fmt::format("--json --input x={}", value)),
              fmt::format(R"({{"outputs": {{"y": {{"type": "{}", "shape": {}}}}}}}{})", type, rest,
                          "\n"));
  }
}

TEST_F(CliTest, PrintsReadablyAndAbbreviates) {
  EXPECT_EQ(
      RunEcho("HostFloat64Tensor", R"(--input x=x.csv --query x={"select_columns":["b","a"]})"),
      "y: HostFloat64Tensor[1,2]\n  [[-2, 1.5]]\n");
  EXPECT_EQ(RunEcho("HostString", "--input x=\x1b[2J"), "y: HostString\n  \"\\x1b[2J\"\n");
  std::string table = "a,b\n";
  for (int i = 0; i < 1000; ++i) table += fmt::format("{},0\n", i);
  folder_.Write("long.csv", table);
  EXPECT_EQ(RunEcho("HostInt32Tensor", "--input x=long.csv"),
            "y: HostInt32Tensor[1000,2]\n  [[0, 0],\n   [1, 0],\n   [2, 0],\n   ...,\n"
            "   [997, 0],\n   [998, 0],\n   [999, 0]]\n");
}

TEST_F(CliTest, NoTagLeavesTheOutputFolderOrCollides) {
  const std::string long_tag(300, 'a');
  const std::vector<std::string> tags = {"y", "../y", "..%2Fy", "..", "", long_tag, long_tag + "b"};
  folder_.Write("tags.moose", Echo("HostFloat64Tensor", tags));
  fs::create_directory(folder_ / "out");
  fs::create_symlink("../y.npy", folder_ / "out/y.npy");
  Succeed("moose run tags.moose --input x=7 --output-dir out");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "out"), {}), tags.size());
  EXPECT_EQ(ReadBack("out/y.npy"), "Float64[] 7");
  EXPECT_EQ(ReadBack("out/..%2Fy.npy"), "Float64[] 7");
  EXPECT_EQ(ReadBack("y.npy"), "Float64[1,2] 4 3");
}

TEST_F(CliTest, ARoleWithoutAFolderSavesWithTheOutputs) {
  const std::string copy = "moose run copy.moose --storage alice=. --input from=x.csv --input to=";
  EXPECT_EQ(Succeed(copy + "a.csv --output-dir out"),
            "bob saved a.csv: HostFloat64Tensor[1,1]\n  [[1.5]]\n");
  EXPECT_EQ(folder_.Read("out/bob/a.csv"), "col_0\n1.5\n");
  EXPECT_EQ(json::parse(Succeed(copy + "../a --output-dir out --json"))["saved"]["bob"].size(), 1);
  EXPECT_EQ(ReadBack("out/bob/..%2Fa.npy"), "Float64[1,1] 1.5");

  EXPECT_THAT(Succeed(copy + "b.npy --storage bob=out --storage spare=."), Not(HasSubstr("1.5")));
  EXPECT_EQ(ReadBack("out/b.npy"), "Float64[1,1] 1.5");
}

TEST_F(CliTest, TheOwnerOfEveryPartySeesWhereAFileIsBad) {
  folder_.Write("gap.csv", "a,b\n1,2\n,3\n");
  const std::string copy = "moose run copy.moose --input from=gap.csv --input to=a.csv";
  EXPECT_THAT(Fail(copy), HasSubstr("--storage alice=DIR"));
  EXPECT_THAT(Fail(copy + " --storage alice=."),
              AllOf(HasSubstr("table = Load"), HasSubstr("empty cell"), HasSubstr("line 3")));
}

TEST_F(CliTest, ATimeoutOrCtrlCEndsTheRun) {
  folder_.Write("slow.moose", SlowProgram());
  EXPECT_THAT(Fail("moose run slow.moose --timeout 0.2"), HasSubstr("time"));

  Process run({ProgramPath("moose"), "run", "slow.moose", "--output-dir", "out"},
              {.folder = folder_.path()});
  while (!exists(folder_ / "out") && run.err().empty()) absl::SleepFor(absl::Milliseconds(5));
  run.Signal(SIGINT);
  const Finished done = run.Wait();
  EXPECT_EQ(done.status, 1);
  EXPECT_THAT(done.err, HasSubstr("cancelled"));
}

TEST_F(CliTest, CompilesProgramsThatRun) {
  Succeed("moose compile product.moose --shape x=1x2 --shape y=1x2 -o lowered.moose");
  EXPECT_THAT(folder_.Read("lowered.moose"), Not(HasSubstr("@Replicated")));
  ExpectProduct("lowered.moose");
  folder_.Write("partly.moose", Succeed("elk compile product.moose"));
  ExpectProduct("partly.moose");
}

TEST_F(CliTest, ConvertsFormatsWithElksArguments) {
  const std::string text = Succeed("elk compile product.moose -p ");
  Succeed("elk compile product.moose -p  --output-format msgpack --output p.msgpack");
  Succeed("elk compile p.msgpack p.bincode -i msgpack -o bincode -p ");
  EXPECT_EQ(Succeed("elk compile p.bincode --input-format bincode -p typing,dump"), text);
  EXPECT_THAT(Succeed("elk compile product.moose -p print"),
              AllOf(StartsWith("digraph"), testing::EndsWith("}\n")));
  ExpectProduct("p.msgpack --input-format msgpack");
}

TEST_F(CliTest, CountsOperations) {
  EXPECT_EQ(Succeed("elk stats op-count product.moose"), "8\n");
  EXPECT_THAT(Succeed("moose stats op-hist product.moose"), HasSubstr("3 Cast\n"));
  EXPECT_THAT(Succeed("elk stats op_hist product.moose --by-placement"),
              HasSubstr("2 Input @Host(bob)\n"));
  EXPECT_THAT(Succeed("elk stats out-degree product.moose --by-operator"), HasSubstr("1 Mul\n"));
}

TEST_F(CliTest, ExplainsFromShapesOrFiles) {
  const std::string text = Succeed("moose explain product.moose --shape x=1x2 --shape y=1,2");
  EXPECT_THAT(text, HasSubstr("product"));
  EXPECT_EQ(Succeed("moose explain product.moose --input x=x.csv --input y=y.npy"), text);
  const std::string copy = "moose explain copy.moose --input from=x.csv --input to=a.csv ";
  EXPECT_EQ(Succeed(copy + "--storage alice=."), Succeed(copy + "--shape table=1x1"));
}

TEST_F(CliTest, IssuesCertificatesOnce) {
  Succeed("moose certs init certs alice bob");
  EXPECT_THAT(folder_.Read("certs/ca.crt"), HasSubstr("BEGIN CERTIFICATE"));
  EXPECT_EQ(fs::status(folder_ / "certs/bob.key").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(Fail("moose certs init certs bob"), HasSubstr("bob"));
}

TEST_F(CliTest, TheScreeningExampleMatchesTheClearComputation) {
  fs::copy("examples/screening", folder_.path(), fs::copy_options::recursive);
  Succeed(
      "moose run score.moose --storage imaging=imaging --storage lab=lab --storage "
      "hospital=hospital --stats stats.json");
  const Finished check =
      RunCommand({"python3", "check.py", ".", "stats.json"}, {.folder = folder_.path()});
  EXPECT_EQ(check.status, 0) << check.err;
  EXPECT_THAT(check.out, HasSubstr("569 of 569"));
}

}  // namespace
}  // namespace moose
