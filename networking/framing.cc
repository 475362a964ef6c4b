#include "networking/framing.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

#include "networking/parsing.h"
#include "proto/networking.pb.h"

namespace moose {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kPieceBytes = 32;  // At most, beside its header and payload.
constexpr size_t kMaxUnfinished = 4096;

size_t Weight(const Parcel& parcel) {
  constexpr size_t kBookkeeping = 1024;  // A lane's deque takes most of it.
  return parcel.header.size() + parcel.payload.size() + kBookkeeping;
}

Status Malformed() { return Error(StatusCode::kDataLoss, "it sent a malformed frame"); }

Buffer Encode(const wire::Frame& frame) {
  const auto size = static_cast<uint32_t>(frame.ByteSizeLong());
  Buffer bytes = Buffer::Allocate(sizeof(size) + size);
  std::memcpy(bytes.data(), &size, sizeof(size));
  frame.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes.data() + sizeof(size)));
  return bytes;
}

class SliceCursor {
 public:
  explicit SliceCursor(std::span<const std::string_view> slices) : slices_(slices) {
    for (const std::string_view slice : slices) left_ += slice.size();
  }

  size_t left() const { return left_; }

  // Skips the bytes if `target` is null.
  bool CopyTo(void* target, size_t size) {
    if (size > left_) return false;
    left_ -= size;
    for (size_t done = 0; done < size;) {
      if (current_.empty()) current_ = slices_[next_++];
      const size_t copied = std::min(current_.size(), size - done);
      if (target != nullptr) current_.copy(static_cast<char*>(target) + done, copied);
      current_.remove_prefix(copied);
      done += copied;
    }
    return true;
  }

 private:
  std::span<const std::string_view> slices_;
  std::string_view current_;
  size_t next_ = 0;
  size_t left_ = 0;
};

bool Decode(SliceCursor& cursor, wire::Frame& frame) {
  uint32_t size = 0;
  if (!cursor.CopyTo(&size, sizeof(size)) || size > cursor.left()) return false;
  std::string bytes(size, '\0');
  return cursor.CopyTo(bytes.data(), size) && ParseUntrusted(bytes, frame);
}

}  // namespace

void FrameWriter::Add(Parcel parcel) {
  const auto [lane, is_new] = lanes_.try_emplace(parcel.lane);
  if (is_new) turns_.push_back(parcel.lane);
  queued_bytes_ += Weight(parcel);
  lane->second.parcels.push_back(std::move(parcel));
}

void FrameWriter::Overtake(uint64_t lane, std::string header) {
  if (const auto dropped = lanes_.extract(lane)) {
    for (const Parcel& parcel : dropped.mapped().parcels) queued_bytes_ -= Weight(parcel);
    std::erase(turns_, lane);
  }
  overtaking_.push_back({lane, std::move(header)});
}

std::vector<Buffer> FrameWriter::Next(bool overtaking_only) {
  wire::Frame frame;
  std::vector<Buffer> slices(1);
  size_t used = 0;
  const auto add_piece = [&](wire::Piece::Kind kind, Parcel& parcel) {
    wire::Piece* piece = frame.add_pieces();
    used += kPieceBytes + parcel.header.size();
    piece->set_kind(kind);
    piece->set_lane(parcel.lane);
    piece->set_header(std::exchange(parcel.header, {}));
    return piece;
  };
  for (; !overtaking_.empty() && used < kFrameBytes; overtaking_.pop_front()) {
    add_piece(wire::Piece::CANCEL, overtaking_.front());
  }
  while (!overtaking_only && !turns_.empty() && used < kFrameBytes) {
    const uint64_t id = turns_.front();
    turns_.pop_front();
    Lane& lane = lanes_.at(id);
    Parcel& parcel = lane.parcels.front();
    const size_t length = std::min(parcel.payload.size() - lane.sent, kFrameBytes - used);
    queued_bytes_ -= parcel.header.size();
    wire::Piece* piece = add_piece(lane.sent == 0 ? wire::Piece::START : wire::Piece::MORE, parcel);
    if (lane.sent == 0) piece->set_size(parcel.payload.size());
    piece->set_length(length);
    if (length > 0) slices.push_back(parcel.payload.Slice(lane.sent, length));
    used += length;
    lane.sent += length;
    if (lane.sent == parcel.payload.size()) {
      queued_bytes_ -= Weight(parcel);
      lane.parcels.pop_front();
      lane.sent = 0;
    }
    if (lane.parcels.empty()) {
      lanes_.erase(id);
    } else {
      turns_.push_back(id);
    }
  }
  slices[0] = Encode(frame);
  return slices;
}

std::vector<Buffer> FrameWriter::Last() {
  wire::Frame frame;
  frame.set_last(true);
  return {Encode(frame)};
}

FrameReader::~FrameReader() {
  while (!unfinished_.empty()) Take(unfinished_.begin()->first);
}

Status FrameReader::Read(std::span<const std::string_view> slices,
                         absl::FunctionRef<Status(Parcel)> deliver) {
  SliceCursor cursor(slices);
  wire::Frame frame;
  if (ended_ || !Decode(cursor, frame)) return Malformed();
  for (wire::Piece& piece : *frame.mutable_pieces()) {
    const uint64_t lane = piece.lane();
    if (piece.kind() == wire::Piece::CANCEL && unfinished_.contains(lane)) Take(lane);
    if (piece.kind() != wire::Piece::MORE) {
      RETURN_IF_ERROR(Start(lane, std::move(*piece.mutable_header()), piece.size()));
    }
    const auto found = unfinished_.find(lane);
    if (found == unfinished_.end()) return Malformed();
    auto& [parcel, received] = found->second;
    const uint64_t size = parcel.payload.size() + parcel.refused_bytes;
    std::byte* const target = parcel.refused_bytes > 0 ? nullptr : parcel.payload.data() + received;
    if (piece.length() > size - received || !cursor.CopyTo(target, piece.length())) {
      return Malformed();
    }
    received += piece.length();
    if (received == size) RETURN_IF_ERROR(deliver(Take(lane)));
  }
  if (cursor.left() != 0 || (frame.last() && !unfinished_.empty())) return Malformed();
  ended_ = frame.last();
  return OkStatus();
}

Status NoRoomFor(uint64_t bytes) {
  return Error(StatusCode::kResourceExhausted,
               "there is no room to receive {}: what one sender has under way may take half of the "
               "limit of {}, if that is free; use less data, or raise --max-memory",
               FormatBytes(bytes), FormatBytes(MemoryLimit()));
}

Status FrameReader::Start(uint64_t lane, std::string header, uint64_t size) {
  if (unfinished_.contains(lane) || unfinished_.size() == kMaxUnfinished) return Malformed();
  if (header.size() > *allowance_) {
    return Error(StatusCode::kResourceExhausted, "it left too many messages unfinished");
  }
  // A value without room fails its own session, and not all those on the link.
  Parcel parcel{lane, std::move(header), {}, size};
  if (size <= *allowance_ - parcel.header.size() && BuffersHaveRoomFor(size)) {
    try {
      parcel.payload = Buffer::Allocate(size);
      parcel.refused_bytes = 0;
    } catch (const std::bad_alloc&) {
      parcel.refused_bytes = size;
    }
  }
  *allowance_ -= parcel.payload.size() + parcel.header.size();
  unfinished_.emplace(lane, Unfinished{std::move(parcel)});
  return OkStatus();
}

Parcel FrameReader::Take(uint64_t lane) {
  Parcel parcel = std::move(unfinished_.extract(lane).mapped().parcel);
  *allowance_ += parcel.payload.size() + parcel.header.size();
  return parcel;
}

}  // namespace moose
