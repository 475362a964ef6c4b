#include "worker/storage.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "tests/temp_folder.h"
#include "tests/worker/data_testing.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

class StorageTest : public testing::Test {
 protected:
  StorageTest() {
    folder_.Write("root/sub/a.csv", "x\n1\n");
    folder_.Write("root-outside/a.csv", "x\n666\n");
    storage_ = OpenFolderStorage(folder_ / "root/").value();
  }

  std::string Load(const std::string& key) {
    return Shown(storage_->Load(key, "", DType::kFloat64));
  }
  std::string Save(const std::string& key, const Tensor& value = Filled(1, 2)) {
    const Status check = storage_->CheckSave(key, value.type());
    const Status status = storage_->Save(key, value);
    EXPECT_TRUE(check.ok() || check == status) << check;
    return status.ok() ? "saved" : "error: " + Message(status);
  }
  static Tensor Filled(int64_t rows, double value) {
    return Tensor::Of({DType::kFloat64, {rows, 1}}, std::vector(rows, value));
  }

  TempFolder folder_;
  std::unique_ptr<Storage> storage_;
};

TEST_F(StorageTest, LoadsWhatItSaved) {
  for (const char* key : {"b.npy", "b.csv", "sub/B.CSV", "./c d.Npy"}) {
    EXPECT_EQ(Save(key), "saved");
    EXPECT_EQ(Load(key), "Float64[1,1] 2");
  }
}

TEST_F(StorageTest, FollowsKeysAndLinksThatStayInside) {
  fs::create_symlink("sub/a.csv", folder_ / "root/latest.csv");
  fs::create_symlink(folder_ / "root", folder_ / "alias");
  storage_ = OpenFolderStorage(folder_ / "alias/").value();
  for (const fs::path& key : {fs::path("sub/../sub/a.csv"), fs::path("latest.csv"),
                              folder_ / "root/sub/a.csv", folder_ / "alias/sub/a.csv"}) {
    EXPECT_EQ(Load(key), "Float64[1,1] 1") << key;
  }
}

TEST_F(StorageTest, StaysBeneathItsRoot) {
  fs::create_symlink("../root-outside/a.csv", folder_ / "root/file.csv");
  fs::create_symlink(folder_ / "root-outside", folder_ / "root/link");
  for (const fs::path& key :
       {fs::path("../root-outside/a.csv"), fs::path("sub/../../root-outside/absent.csv"),
        folder_ / "root-outside/a.csv", fs::path("file.csv"), fs::path("link/a.csv"),
        fs::path("link/new.csv")}) {
    EXPECT_THAT(Load(key), IsError("outside the storage folder")) << key;
    EXPECT_THAT(Save(key), IsError("outside the storage folder")) << key;
  }
  fs::create_symlink("../root-outside/new.csv", folder_ / "root/dangling.csv");
  EXPECT_THAT(Save("dangling.csv"), IsError("not a regular file"));
  EXPECT_EQ(folder_.Read("root-outside/a.csv"), "x\n666\n");
  EXPECT_FALSE(exists(folder_ / "root-outside/new.csv"));
}

TEST_F(StorageTest, AFolderSwappedForALinkLeadsNowhere) {
  const fs::path sub = folder_ / "root/sub";
  const fs::path link = folder_ / "root/link";
  fs::create_symlink("../root-outside", link);
  const std::jthread swapper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      renameat2(AT_FDCWD, sub.c_str(), AT_FDCWD, link.c_str(), RENAME_EXCHANGE);
    }
  });
  for (int i = 0; i < 3000; ++i) ASSERT_NE(Load("sub/a.csv"), "Float64[1,1] 666");
}

TEST_F(StorageTest, NamesWhatIsWrongWithAKey) {
  ASSERT_EQ(mkfifo((folder_ / "root/pipe.csv").c_str(), 0600), 0);
  fs::create_directory(folder_ / "root/folder.npy");
  fs::create_symlink("loop.csv", folder_ / "root/loop.csv");
  const std::pair<std::string, const char*> cases[] = {
      {"pipe.csv", "not a regular file"},
      {"folder.npy", "not a regular file"},
      {"loop.csv", "cannot follow"},
      {"a.txt", ".npy or .csv"},
      {"", ".npy or .csv"},
      {"absent/a.csv", "its folder"},
      {std::string("sub/a.csv\0.csv", 14), "zero byte"},
      {fmt::format("{:a>5000}", ".csv"), "too long"},
  };
  for (const auto& [key, words] : cases) {
    EXPECT_THAT(Load(key), IsError(words));
    EXPECT_THAT(Save(key), IsError(words));
  }
  EXPECT_EQ(Load("line\nbreak.csv"),
            R"(error: "line\nbreak.csv": cannot read: No such file or directory)");
  EXPECT_FALSE(storage_->CheckSave("a.csv", {DType::kFloat64, {1, 1, 1}}).ok());
  EXPECT_FALSE(OpenFolderStorage(folder_ / "absent").ok());
}

TEST_F(StorageTest, AFailedSaveKeepsTheOldFile) {
  rlimit old{};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit small{1000, old.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const Status status = storage_->Save("sub/a.csv", Filled(1000, 2));
  setrlimit(RLIMIT_FSIZE, &old);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(Message(status), testing::HasSubstr("cannot write"));
  EXPECT_EQ(folder_.Read("root/sub/a.csv"), "x\n1\n");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "root/sub"), {}), 1);
}

TEST_F(StorageTest, SavingKeepsAPrivateFilePrivate) {
  const auto own = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder_ / "root/sub/a.csv", own);
  EXPECT_EQ(Save("sub/a.csv"), "saved");
  EXPECT_EQ(fs::status(folder_ / "root/sub/a.csv").permissions(), own);
}

TEST_F(StorageTest, WithoutAFolderEverythingIsRefused) {
  storage_ = NoStorage();
  EXPECT_THAT(Load("a.csv"), IsError("--storage"));
  EXPECT_THAT(Save("a.csv"), IsError("--storage"));
}

}  // namespace
}  // namespace moose
