// The commands that take a session file, with cometctl's spellings, on real workers.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/programs/cluster.h"

namespace moose {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

const std::string kAnalyst = " --certs certs --identity analyst ";

class CometctlTest : public testing::Test {
 protected:
  CometctlTest() {
    const TempFolder& folder = cluster_.folder();
    folder.Write("product.moose", kProductProgram);
    folder.Write("job.session", folder.Read("cluster.session") +
                                    "[computation]\npath = 'product.bin'\nformat = 'binary'\n");
    Succeed("elk compile product.moose -p typing --output-format msgpack -o product.bin");
  }

  Finished Run(const std::string& line) {
    std::vector<std::string> command = absl::StrSplit(line, ' ', absl::SkipEmpty());
    command[0] = ProgramPath(command[0]);
    return RunCommand(command, {.folder = cluster_.folder().path()});
  }

  std::string Succeed(const std::string& line) {
    const Finished done = Run(line);
    EXPECT_EQ(done.status, 0) << line << ": " << done.err;
    return done.out;
  }

  Cluster cluster_;
};

TEST_F(CometctlTest, RunsTheSessionsProgramAsOftenAsAsked) {
  const std::string inputs = " --input x=1.5 --input y=85";
  for (const std::string& line :
       {"cometctl" + kAnalyst + "run job.session", "moose run job.session" + kAnalyst,
        "moose run --session job.session" + kAnalyst}) {
    EXPECT_THAT(Succeed(line + inputs), ContainsRegex("127\\.(5|4999)"));
  }
  EXPECT_THAT(Run("moose run cluster.session" + kAnalyst).err, HasSubstr("names no program"));
}

TEST_F(CometctlTest, LaunchesAndCollectsUnderTheFilesNameOrAnId) {
  const std::string cometctl = "cometctl" + kAnalyst;
  EXPECT_EQ(Succeed(cometctl + "launch job.session --input x=1.5 --input y=85"), "");
  EXPECT_EQ(Succeed(cometctl + "launch job.session --session-id b --input x=0.5 --input y=85"), "");
  EXPECT_THAT(Succeed(cometctl + "results job.session --session-id b --json"),
              ContainsRegex("\\[42\\.(5|4999)"));
  EXPECT_THAT(Succeed(cometctl + "results cluster.session --session-id job"),
              ContainsRegex("127\\.(5|4999)"));
  EXPECT_EQ(Succeed(cometctl + "abort job.session"), "");
  for (const char* command : {"results", "abort"}) {
    const Finished unknown = Run(cometctl + command + " job.session --session-id never");
    EXPECT_EQ(unknown.status, 1);
    EXPECT_THAT(unknown.err, HasSubstr("never"));
  }
}

}  // namespace
}  // namespace moose
