// What `moose review` shows. tests/compiler/review_test.cc checks that it is true.
#include <nlohmann/json.hpp>

#include "tests/programs/consent_fixture.h"

namespace moose {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class ReviewCommandTest : public testing::Test {
 protected:
  Finished Run(const std::string& program, const std::vector<std::string>& flags) const {
    std::string session;
    for (const char* role : {"alice", "bob", "carole", "imaging", "lab", "hospital"}) {
      session += fmt::format("[[roles]]\nname = '{0}'\nendpoint = '{0}.example:1'\n", role);
    }
    std::vector<std::string> command = {ProgramPath("moose"), "review",
                                        folder_.Write("p.moose", program), "--session",
                                        folder_.Write("parties.toml", session)};
    command.insert(command.end(), flags.begin(), flags.end());
    return RunCommand(command);
  }

  std::string Review(const std::string& program,
                     const std::vector<std::string>& flags = {"--as", "alice"}) {
    const Finished done = Run(program, flags);
    EXPECT_EQ(done.status, 0) << done.err;
    return done.out;
  }

  TempFolder folder_;
};

TEST_F(ReviewCommandTest, SaysWhoLearnsWhatFromWhichLine) {
  const std::string page = Review(kFileProgram);
  for (const char* row :
       {R"(\* 3 +alice +reads +table.csv +as x: column x)", R"(  10 +carole +writes +result.csv)",
        R"(\* 8 +carole +c, revealed from shares +alice, the submitter)",
        R"(\* 7 +a +alice, bob and carole +alice)", R"(\* 3 +the shape of x +alice)",
        R"(\* 5 +whether a \(Cast\) fails +alice)", R"(4 +y +bob +Tensor<Float64> +any value)",
        R"(alice +-> +\(secret shares\) +as shares +a)", "The submitter receives no value",
        "Line 8: c goes to carole, and may give alice's data away"}) {
    EXPECT_THAT(page, ContainsRegex(row));
  }
}

TEST_F(ReviewCommandTest, TheExampleGivesNoWarning) {
  const std::string example =
      folder_.Read(std::filesystem::absolute("examples/screening/score.moose").string());
  EXPECT_THAT(Review(example, {"--as", "lab"}), HasSubstr("Warnings\n  None"));
  EXPECT_THAT(Review(example, {"--as", "lab", "--submitter", "hospital"}),
              HasSubstr("hospital is hospital and the submitter"));
}

TEST_F(ReviewCommandTest, WarnsOfDataInTheClear) {
  const std::string program =
      kFileProgram +
      std::string(R"(o = Output{tag = "o"}: (Tensor<Float64>) -> Tensor<Float64> (x) @Host(bob))");
  EXPECT_THAT(Review(program),
              AllOf(HasSubstr("* ! Line 11: alice's data leaves in the clear: x goes to bob."),
                    HasSubstr("x goes to the submitter.")));
  const auto json = nlohmann::json::parse(Review(program, {"--json"}));
  EXPECT_EQ(json["warnings"].back()["kind"], "in_the_clear");
  EXPECT_EQ(json["warnings"].back()["owner"], "alice");
  EXPECT_EQ(json["warnings"].back()["line"], 11);
  EXPECT_EQ(json["files"][0]["key"]["text"], "table.csv");
  EXPECT_EQ(json["arguments"][0]["name"], "y");
}

TEST_F(ReviewCommandTest, AMaskOfTheAuthorsOwnHidesNothing) {
  EXPECT_THAT(Review(R"(key = Constant{value = "table.npy"}: () -> HostString @Host(alice)
query = Constant{value = ""}: () -> HostString @Host(alice)
x = Load: (HostString, HostString) -> HostRing64Tensor (key, query) @Host(alice)
s = Constant{value = HostShape([3])}: () -> HostShape @Host(alice)
r = Sample{}: (HostShape) -> HostRing64Tensor (s) @Host(alice)
m = Add: (HostRing64Tensor, HostRing64Tensor) -> HostRing64Tensor (x, r) @Host(alice)
o = Output{tag = "o"}: (HostRing64Tensor) -> HostRing64Tensor (m) @Host(bob))"),
              HasSubstr("alice's data leaves in the clear: m goes to bob."));
}

TEST_F(ReviewCommandTest, ShowsACountAndWhatAHostOperationSends) {
  const std::string program = std::string(kFileProgram) + R"(
m = Less: (Tensor<Float64>, Tensor<Float64>) -> Tensor<Bool> (x, x) @Host(alice)
few = Select{axis = 0}: (Tensor<Bool>, Tensor<Float64>) -> Tensor<Float64> (m, x) @Host(alice)
s = Send{rendezvous_key = 01000000000000000000000000000000, receiver = "bob"}: (Tensor<Float64>) -> HostUnit (few) @Host(alice)
r = Receive{rendezvous_key = 01000000000000000000000000000000, sender = "alice"}: () -> Tensor<Float64> () @Host(bob)
o = Output{tag = "o"}: (Tensor<Float64>) -> Tensor<Float64> (r) @Host(bob))";
  EXPECT_THAT(Review(program), AllOf(HasSubstr("how many bits of m are 1"),
                                     HasSubstr("leaves in the clear: few goes to bob.")));
}

TEST_F(ReviewCommandTest, ShowsWhereTheGuardIsOff) {
  EXPECT_THAT(Review(kFileProgram), AllOf(HasSubstr("Nowhere"), HasSubstr("the guard trips")));
  EXPECT_THAT(Review(kFileProgram, {"--guard", "off"}),
              AllOf(HasSubstr("! The guard is off"), Not(HasSubstr("the guard trips"))));
  EXPECT_THAT(Review(absl::StrReplaceAll(kFileProgram, {{"Mul", "Div{saturate = true}"}})),
              ContainsRegex(R"(7 +c \(Div\) +saturates)"));
}

TEST_F(ReviewCommandTest, AnAuthorsTextStaysText) {
  const std::string program = absl::StrReplaceAll(
      kFileProgram, {{"table.csv", R"(</svg><script>&\u{1b}[2J\u{202e}\nWarnings.csv)"},
                     {"\nc = ", "\n\"<img>\" = "},
                     {"(c)", "(\"<img>\")"}});
  const std::string text = Review(program);
  Review(program, {"--as", "alice", "--html", folder_ / "page.html"});
  const std::string html = folder_.Read("page.html");
  for (const std::string& page : {text, html}) {
    EXPECT_THAT(page, AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\xe2\x80\xae")),
                            HasSubstr("\\nWarnings.csv")));
  }
  EXPECT_THAT(html, AllOf(HasSubstr("<svg "), HasSubstr("alice (you)"),
                          HasSubstr(">as shares</text>"), HasSubstr("&lt;img&gt;")));
  for (const char* markup : {"<script", "<img", "src=", "href=", "url("}) {
    EXPECT_THAT(html, Not(HasSubstr(markup)));
  }
}

TEST_F(ReviewCommandTest, RefusesAnUnknownRole) {
  EXPECT_THAT(Run(kFileProgram, {"--as", "alcie"}).err, HasSubstr("it has alice, bob, carole"));
  EXPECT_THAT(Run(absl::StrReplaceAll(kFileProgram, {{"bob", "eve"}}), {}).err,
              HasSubstr("does not say who plays it"));
}

}  // namespace
}  // namespace moose
