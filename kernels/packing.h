// The packed layout behind BitKernels, for widths of 2 or more; one bit is packed as a plane.
//
// Elements are dealt in turn to eight streams of bits. The streams' full words come first,
// interleaved, so that any vector width can produce them. Then come, bit after bit, what is left of
// each stream and the last count % 8 elements. Elements wider than a word are packed as all their
// lower words, and then their upper words in this way.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/lanes.h"

namespace moose {

inline constexpr int kStreams = 8;

// Appends fields of 1 to 64 bits to a stream in each lane. Branches depend only on the widths.
template <typename V>
class BitWriter {
 public:
  BitWriter(uint64_t* out, int stride) : out_(out), stride_(stride) {}

  void Write(const V& value, int width) {
    const V field = value & LowBits(width);
    pending_ |= field << used_;
    used_ += width;
    if (used_ < 64) return;
    StoreWords(out_, pending_);
    out_ += stride_;
    used_ -= 64;
    pending_ = used_ == 0 ? V{} : field >> (width - used_);
  }

  const V& pending() const { return pending_; }

  void Flush() {
    if (used_ > 0) StoreWords(out_, pending_);
  }

 private:
  V pending_{};
  uint64_t* out_;
  int stride_, used_ = 0;
};

// Reads them back. After its first `words` words, a stream ends with `rest`.
template <typename V>
class BitReader {
 public:
  BitReader(const uint64_t* in, int stride, int64_t words, const V& rest = V{})
      : rest_(rest), in_(in), words_(words), stride_(stride) {}

  V Read(int width) {
    V field = pending_;
    if (left_ >= width) {
      pending_ >>= width;
    } else {
      const V word = next_ < words_ ? LoadWords<V>(in_ + next_++ * stride_) : rest_;
      field |= word << left_;
      pending_ = width - left_ == 64 ? V{} : word >> (width - left_);
      left_ += 64;
    }
    left_ -= width;
    return field & LowBits(width);
  }

 private:
  V pending_{}, rest_;
  const uint64_t* in_;
  int64_t words_, next_ = 0;
  int stride_, left_ = 0;
};

template <typename V, int kWord, typename T>
void PackWord(const T* x, int64_t count, int width, uint64_t* packed) {
  const int64_t rows = count / kStreams, full_words = rows * width / 64;
  const int rest_width = rows * width % 64;
  BitWriter<Words<1>> tail(packed + full_words * kStreams, 1);
  for (int first = 0; rows > 0 && first < kStreams; first += kWordsIn<V>) {
    BitWriter<V> streams(packed + first, kStreams);
    for (int64_t row = 0; row < rows; ++row) {
      streams.Write(LoadElementWords<V, kWord>(x + row * kStreams + first), width);
    }
    const V rest = streams.pending();
    for (int lane = 0; rest_width > 0 && lane < kWordsIn<V>; ++lane) {
      tail.Write(Words<1>{rest[lane]}, rest_width);
    }
  }
  for (int64_t i = rows * kStreams; i < count; ++i) {
    tail.Write(Words<1>{static_cast<uint64_t>(x[i] >> 64 * kWord)}, width);
  }
  tail.Flush();
}

// Calls `take(i, words)` with the words of element i and of those after it, one in each lane.
template <typename V, typename Taker>
void UnpackWord(const uint64_t* packed, int64_t count, int width, const Taker& take) {
  const int64_t rows = count / kStreams, full_words = rows * width / 64;
  const int rest_width = rows * width % 64;
  BitReader<Words<1>> tail(packed + full_words * kStreams, 1, INT64_MAX);
  for (int first = 0; rows > 0 && first < kStreams; first += kWordsIn<V>) {
    uint64_t rest[kWordsIn<V>];
    for (uint64_t& word : rest) word = rest_width > 0 ? tail.Read(rest_width)[0] : 0;
    BitReader<V> streams(packed + first, kStreams, full_words, LoadWords<V>(rest));
    for (int64_t row = 0; row < rows; ++row) take(row * kStreams + first, streams.Read(width));
  }
  for (int64_t i = rows * kStreams; i < count; ++i) take(i, tail.Read(width));
}

template <typename T>
struct PackStreams {
  template <Cpu kCpu>
  static void Run(const T* x, int64_t count, int width, uint64_t* packed) {
    using V = Words<Lanes(kCpu)>;
    PackWord<V, 0>(x, count, std::min(width, 64), packed);
    if constexpr (kWordsIn<T> == 2) {
      if (width > 64) PackWord<V, 1>(x, count, width - 64, packed + count);
    }
  }
};

template <typename T>
struct UnpackStreams {
  template <Cpu kCpu>
  static void Run(const uint64_t* packed, int64_t count, int width, T* x) {
    using Vector = Words<Lanes(kCpu)>;
    if (width <= 64) {
      UnpackWord<Vector>(packed, count, width, [x]<typename V>(int64_t i, const V& lower) {
        StoreElements(x + i, lower, V{});
      });
    } else if constexpr (kWordsIn<T> == 2) {
      // At a width of 64 the layout is simply the words in order.
      UnpackWord<Vector>(packed + count, count, width - 64,
                         [x, packed]<typename V>(int64_t i, const V& upper) {
                           StoreElements(x + i, LoadWords<V>(packed + i), upper);
                         });
    }
  }
};

}  // namespace moose
