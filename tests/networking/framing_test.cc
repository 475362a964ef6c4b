#include "networking/framing.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace moose {
namespace {

constexpr size_t kAllowance = size_t{64} << 20;

std::string Joined(const std::vector<Buffer>& slices) {
  std::string bytes;
  for (const Buffer& slice : slices) bytes += slice.view();
  return bytes;
}

class FramingTest : public testing::Test {
 protected:
  std::string RandomText(size_t size) {
    std::string text(size, '\0');
    for (char& c : text) c = static_cast<char>(random_());
    return text;
  }

  // Cut at random places, as a socket would.
  Status Feed(FrameReader& reader, std::string_view frame) {
    std::vector<std::string_view> slices;
    for (; !frame.empty(); frame.remove_prefix(slices.back().size())) {
      slices.push_back(frame.substr(0, random_() % (size_t{2} << random_() % 16)));
    }
    return reader.Read(slices, [this](Parcel parcel) {
      received_.push_back(std::move(parcel));
      return OkStatus();
    });
  }

  std::mt19937_64 random_{1};
  std::shared_ptr<size_t> allowance_ = std::make_shared<size_t>(kAllowance);
  FrameWriter writer_;
  FrameReader reader_{allowance_};
  std::vector<Parcel> received_;
};

TEST_F(FramingTest, DeliversEachLaneInOrderInBoundedFrames) {
  std::map<uint64_t, std::vector<std::pair<std::string, std::string>>> sent, received;
  for (int i = 0; i < 300 || !writer_.empty(); ++i) {
    if (i < 300) {
      const uint64_t lane = random_() % 5;
      const size_t size = i % 10 == 0 ? kFrameBytes - 150 + i : random_() % (1 << random_() % 21);
      const auto& [header, payload] = sent[lane].emplace_back(RandomText(i % 7), RandomText(size));
      writer_.Add({lane, header, Buffer::CopyOf(payload)});
      if (random_() % 2 == 0) continue;
    }
    const std::string frame = Joined(writer_.Next());
    EXPECT_LT(frame.size(), kFrameBytes + 100);
    ASSERT_EQ(Feed(reader_, frame), OkStatus());
  }
  for (const Parcel& parcel : received_) {
    received[parcel.lane].emplace_back(parcel.header, parcel.payload.view());
  }
  EXPECT_TRUE(sent == received);
  EXPECT_EQ(*allowance_, kAllowance);
}

TEST_F(FramingTest, SmallParcelsShareAFrameAndLargeOnesAreBorrowed) {
  for (uint64_t i = 0; i < 100; ++i) writer_.Add({i % 3, "header", Buffer::CopyOf("value")});
  ASSERT_EQ(Feed(reader_, Joined(writer_.Next())), OkStatus());
  EXPECT_EQ(received_.size(), 100);

  const Buffer large = Buffer::Allocate(4 * kFrameBytes);
  writer_.Add({0, "", large});
  EXPECT_EQ(writer_.Next().back().data(), large.data());
}

TEST_F(FramingTest, NothingWaitsForATensor) {
  writer_.Add({1, "tensor", Buffer::Allocate(100 * kFrameBytes)});
  ASSERT_EQ(Feed(reader_, Joined(writer_.Next())), OkStatus());
  writer_.Add({2, "other run"});
  for (int i = 0; i < 2; ++i) ASSERT_EQ(Feed(reader_, Joined(writer_.Next())), OkStatus());
  writer_.Overtake(1, "abort");
  ASSERT_EQ(Feed(reader_, Joined(writer_.Next())), OkStatus());

  ASSERT_EQ(received_.size(), 2);
  EXPECT_EQ(received_[0].header, "other run");
  EXPECT_EQ(received_[1].header, "abort");
  EXPECT_TRUE(writer_.empty());
  EXPECT_EQ(*allowance_, kAllowance);
}

TEST_F(FramingTest, RefusesMoreThanTheAllowance) {
  writer_.Add({1, "", Buffer::Allocate(kAllowance / 2 + 1)});
  writer_.Add({2, "", Buffer::Allocate(kAllowance / 2)});
  while (!writer_.empty()) EXPECT_EQ(Feed(reader_, Joined(writer_.Next())), OkStatus());
  ASSERT_EQ(received_.size(), 2);
  std::ranges::sort(received_, {}, &Parcel::lane);
  EXPECT_EQ(received_[0].payload.size(), kAllowance / 2 + 1);
  EXPECT_EQ(received_[1].payload.size(), 0);
  EXPECT_EQ(received_[1].refused_bytes, kAllowance / 2);
  EXPECT_EQ(writer_.queued_bytes(), 0);
}

TEST_F(FramingTest, SurvivesDamagedFrames) {
  for (uint64_t i = 0; i < 4; ++i) writer_.Add({i % 2, "h", Buffer::CopyOf(RandomText(i * 3))});
  const std::string frame = Joined(writer_.Next());
  for (size_t size = 0; size < frame.size(); ++size) {
    FrameReader reader(allowance_);
    EXPECT_FALSE(Feed(reader, frame.substr(0, size)).ok()) << size;
  }
  for (int i = 0; i < 5000; ++i) {
    std::string damaged = frame;
    for (int j = 0; j <= i % 3; ++j)
      damaged[random_() % frame.size()] = static_cast<char>(random_());
    FrameReader reader(allowance_);
    Feed(reader, damaged).IgnoreError();
  }
  EXPECT_EQ(*allowance_, kAllowance);
}

}  // namespace
}  // namespace moose
