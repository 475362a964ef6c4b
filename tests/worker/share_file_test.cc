#include "worker/state/share_file.h"

#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include "ir/crypto.h"

namespace moose {
namespace {

TEST(ShareFile, AnExtentThatIsNoIntegerIsDamageWhateverTheDigestSays) {
  const Tensor good = EncodeShareFile(
      {{.parts = Tensor::Of({DType::kRing64, {2, 1}}, std::array<uint64_t, 2>{1, 2})}});
  const std::string body(good.AsString().substr(0, good.AsString().size() - 32));
  for (const std::string extent : {"1", "1.5", "3e62"}) {
    std::string file = absl::StrReplaceAll(body, {{"[1]", "[" + extent + "]"}});
    file += Sha256().Add(file).Finish();
    EXPECT_EQ(
        DecodeShareFile(Tensor::Of({DType::kUint8, {std::ssize(file)}}, file)).status().code(),
        extent == "1" ? StatusCode::kOk : StatusCode::kDataLoss);
  }
}

}  // namespace
}  // namespace moose
