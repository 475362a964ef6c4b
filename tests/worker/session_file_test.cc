#include "worker/session_file.h"

#include <gmock/gmock.h>

#include "tests/temp_folder.h"

namespace moose {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

const std::string kRole = "[[roles]]\nname = 'shop'\nendpoint = '10.0.0.5:50000'\n";

TEST(SessionFile, ReadsMoosesFilesAndIdentities) {
  const auto session = ParseSessionFile(
      "\ufeff[computation]\r\npath = 'jobs/total.bin'\nformat = 'binary'\nspare = 1\n" + kRole +
          "[[roles]]\nname = 'bank'\nendpoint = '[::1]:7'\nidentity = 'bank.example'",
      "jobs/may.2024.session");
  ASSERT_TRUE(session.ok()) << session.status();
  EXPECT_EQ(session->program, "jobs/total.bin");
  EXPECT_EQ(session->format, Format::kMsgpack);
  EXPECT_EQ(session->default_session_id, "may.2024");
  EXPECT_THAT(session->members, ElementsAre(FieldsAre("shop", "", "10.0.0.5:50000"),
                                            FieldsAre("bank", "bank.example", "[::1]:7")));
}

TEST(SessionFile, FindsItsProgramBesideItself) {
  const TempFolder folder;
  const std::string program = folder.Write("total.moose", "");
  EXPECT_EQ(ReadSessionFile(folder.Write("a.toml", kRole)).value().program, "");
  EXPECT_EQ(ReadSessionFile(folder.Write("b.toml", "computation.path = 'total.moose'\n" + kRole))
                .value()
                .program,
            program);
}

TEST(SessionFile, SaysWhereAndWhatIsWrong) {
  std::string deep = "a";
  for (int i = 0; i < 100000; ++i) deep += ".a";
  std::vector<std::pair<std::string, std::string>> cases = {
      {"", "s.toml: each role needs a [[roles]] table"},
      {"roles = ['a']", "[[roles]]"},
      {"[[roles]]\nname = shop", "s.toml:2:8: a session file is TOML"},
      {"[[roles]]\nname = 'a'", "s.toml:1:1: the key `endpoint` is missing"},
      {"[[roles]]\nname = 7", "s.toml:2:8: `name` must be"},
      {kRole + kRole, "s.toml:4:1: the role \"shop\" is listed twice"},
      {"computation = 'a.moose'\n" + kRole, "must be a table"},
      {"computation.format = 'json'\n" + kRole, "s.toml:1:22: "},
      {deep + " = 1", "dots"},
      {"a = " + std::string(100000, '['), "nest"},
  };
  for (const char* endpoint : {"a", "a:", ":1", "a:0", "a:65536", "http://a:1", "unix:/a:1"}) {
    cases.emplace_back(fmt::format("[[roles]]\nname = 'a'\nendpoint = '{}'", endpoint),
                       "host:port");
  }
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(Message(ParseSessionFile(text, "s.toml").status()), HasSubstr(words));
  }
}

TEST(SessionFile, MayStateItsLinks) {
  const auto links = [](const std::string& keys) {
    return ParseSessionFile("[[roles]]\nname = 'a'\nendpoint = 'h:1'\n" + keys, "s.toml");
  };
  EXPECT_FALSE(links("")->links.is_stated());
  EXPECT_EQ(links("[links]\nlatency_ms = 0.5\nmegabits_per_second = 100")->links,
            (Links{500, 100'000'000}));
  for (const char* bad : {"latency_ms = 20", "latency_ms = '20'\nmegabits_per_second = 1",
                          "latency_ms = nan\nmegabits_per_second = 1"}) {
    EXPECT_THAT(Message(links(std::string("[links]\n") + bad).status()),
                testing::HasSubstr("s.toml:4:1: links have a latency_ms"));
  }
}

}  // namespace
}  // namespace moose
