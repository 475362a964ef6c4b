// Cuts parcels into frames and puts them together again. The layout is in proto/networking.proto.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/buffer.h"
#include "ir/status.h"

namespace moose {

// A frame is cut once it holds this much, so nothing waits long for its turn. Only a single large
// header can take it further.
inline constexpr size_t kFrameBytes = size_t{256} << 10;
inline constexpr size_t kMaxFrameBytes = size_t{16} << 20;

struct Parcel {
  uint64_t lane = 0;
  std::string header;
  Buffer payload;
  uint64_t refused_bytes = 0;  // The size of a payload that was dropped for lack of room.
};

// Why so many bytes were refused.
Status NoRoomFor(uint64_t bytes);

class FrameWriter {
 public:
  void Add(Parcel parcel);

  // Discards what the lane still holds, and sends the header ahead of all other lanes.
  void Overtake(uint64_t lane, std::string header);

  bool empty() const { return overtaking_.empty() && turns_.empty(); }
  size_t overtaking() const { return overtaking_.size(); }
  // What the lanes hold, with their bookkeeping.
  size_t queued_bytes() const { return queued_bytes_; }

  // The bytes of the next frame, which borrow from the payloads.
  std::vector<Buffer> Next(bool overtaking_only = false);
  static std::vector<Buffer> Last();

 private:
  struct Lane {
    std::deque<Parcel> parcels;
    size_t sent = 0;  // Of the first parcel's payload.
  };

  std::deque<Parcel> overtaking_;
  absl::flat_hash_map<uint64_t, Lane> lanes_;
  std::deque<uint64_t> turns_;  // Each lane once.
  size_t queued_bytes_ = 0;
};

class FrameReader {
 public:
  // `allowance` is how many more bytes of unfinished parcels may be held. Readers can share one.
  explicit FrameReader(std::shared_ptr<size_t> allowance) : allowance_(std::move(allowance)) {}
  FrameReader(const FrameReader&) = delete;
  ~FrameReader();

  // Reads one frame, given in any number of slices, and hands on each parcel that it completes.
  Status Read(std::span<const std::string_view> slices, absl::FunctionRef<Status(Parcel)> deliver);

  bool ended() const { return ended_; }
  bool is_midway() const { return !unfinished_.empty(); }

 private:
  struct Unfinished {
    Parcel parcel;
    size_t received = 0;
  };

  Status Start(uint64_t lane, std::string header, uint64_t size);
  Parcel Take(uint64_t lane);

  std::shared_ptr<size_t> allowance_;
  absl::flat_hash_map<uint64_t, Unfinished> unfinished_;
  bool ended_ = false;
};

}  // namespace moose
