// The transposes behind BitKernels. Each lane of a vector turns its own square of 64 by 64 bits.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/lanes.h"

namespace moose {

// Transposes squares of 8 by 8 cells of kCell bits, each across the eight rows (Eklundh, 1972).
template <int kCell, typename V>
void TransposeCells(V (&rows)[8]) {
  Unroll<3>([&](auto level) {
    constexpr int kStep = 4 >> level(), kShift = kStep * kCell;
    constexpr uint64_t kLower = ~uint64_t{0} / ((uint64_t{1} << kShift) + 1);
    Unroll<8>([&](int row) {
      if (row & kStep) return;
      V &a = rows[row], &b = rows[row | kStep];
      const V difference = (a >> kShift ^ b) & kLower;
      a ^= difference << kShift;
      b ^= difference;
    });
  });
}

// Transposes the bytes of a square whose row i is rows[i * kStride].
template <int kStride, typename V>
void TransposeBytes(V* rows) {
  for (int first = 0; first < 8; ++first) {
    V group[8];
    Unroll<8>([&](int i) { group[i] = rows[(first + 8 * i) * kStride]; });
    TransposeCells<8>(group);
    Unroll<8>([&](int i) { rows[(first + 8 * i) * kStride] = group[i]; });
  }
}

// Writes one vector of each plane, from 64 elements for each of its lanes.
template <typename V, typename T>
void WindowToPlanes(const T* x, int width, uint64_t* planes, int64_t plane_size) {
  constexpr int kLanes = kWordsIn<V>, kWords = kWordsIn<T>;
  V rows[64 * kWords];
  for (int row = 0; row < 64 * kWords; row += kLanes) {
    V square[kLanes];
    Unroll<kLanes>([&](int lane) {
      square[lane] = LoadWords<V>(reinterpret_cast<const uint64_t*>(x + 64 * lane) + row);
    });
    TransposeWords(square);
    Unroll<kLanes>([&](int i) { rows[row + i] = square[i]; });
  }
  for (int bit = 0; bit < width; bit += 8) {
    V* const word = rows + bit / 64;
    if (bit % 64 == 0) TransposeBytes<kWords>(word);
    V group[8];
    Unroll<8>([&](int i) { group[i] = word[(bit % 64 + i) * kWords]; });
    TransposeCells<1>(group);
    Unroll<8>([&](int i) {
      if (bit + i < width) StoreWords(planes + (bit + i) * plane_size, group[i]);
    });
  }
}

template <typename V, typename T>
void WindowFromPlanes(const uint64_t* planes, int64_t plane_size, int width, T* x) {
  constexpr int kLanes = kWordsIn<V>, kWords = kWordsIn<T>;
  V rows[64 * kWords];
  for (int bit = 0; bit < 64 * kWords; bit += 8) {
    V* const word = rows + bit / 64;
    V group[8];
    Unroll<8>([&](int i) { group[i] = V{}; });
    if (bit < width) {
      Unroll<8>([&](int i) {
        if (bit + i < width) group[i] = LoadWords<V>(planes + (bit + i) * plane_size);
      });
      TransposeCells<1>(group);
    }
    Unroll<8>([&](int i) { word[(bit % 64 + i) * kWords] = group[i]; });
    if (bit % 64 == 56 && bit - 56 < width) TransposeBytes<kWords>(word);
  }
  for (int row = 0; row < 64 * kWords; row += kLanes) {
    V square[kLanes];
    Unroll<kLanes>([&](int i) { square[i] = rows[row + i]; });
    TransposeWords(square);
    Unroll<kLanes>([&](int lane) {
      StoreWords(reinterpret_cast<uint64_t*>(x + 64 * lane) + row, square[lane]);
    });
  }
}

inline constexpr uint64_t kEachByte = 0x0101010101010101;

// Bytes have only one plane, and one multiplication gathers or spreads eight of its bits.
template <typename V>
void WindowToPlanes(const uint8_t* x, int /*width*/, uint64_t* plane, int64_t /*plane_size*/) {
  auto* const bytes = reinterpret_cast<uint8_t*>(plane);
  for (int i = 0; i < sizeof(V); ++i) {
    bytes[i] = (LoadWords<uint64_t>(x + 8 * i) & kEachByte) * 0x0102040810204080 >> 56;
  }
}

template <typename V>
void WindowFromPlanes(const uint64_t* plane, int64_t /*plane_size*/, int /*width*/, uint8_t* x) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(plane);
  for (int i = 0; i < sizeof(V); ++i) {
    const uint64_t spread = bytes[i] * kEachByte & 0x8040201008040201;
    StoreWords(x + 8 * i, (spread + 0x7f * kEachByte) >> 7 & kEachByte);
  }
}

template <typename T>
struct ToPlanes {
  template <Cpu kCpu>
  static void Run(const T* x, int64_t count, int width, uint64_t* planes) {
    const int64_t plane_size = DivideUp(count, 64);
    ForEachWindow<Lanes(kCpu)>(plane_size, [&](auto lanes, int64_t first) {
      T padded[64 * lanes()];
      const T* window = x + 64 * first;
      if (const int64_t left = count - 64 * first; left < std::ssize(padded)) {
        std::fill(std::copy_n(window, left, padded), std::end(padded), 0);
        window = padded;
      }
      WindowToPlanes<Words<lanes()>>(window, width, planes + first, plane_size);
    });
  }
};

template <typename T>
struct FromPlanes {
  template <Cpu kCpu>
  static void Run(const uint64_t* planes, int64_t count, int width, T* x) {
    const int64_t plane_size = DivideUp(count, 64);
    ForEachWindow<Lanes(kCpu)>(plane_size, [&](auto lanes, int64_t first) {
      T padded[64 * lanes()];
      const int64_t left = count - 64 * first;
      T* const window = left < std::ssize(padded) ? padded : x + 64 * first;
      WindowFromPlanes<Words<lanes()>>(planes + first, plane_size, width, window);
      if (window == padded) std::copy_n(padded, left, x + 64 * first);
    });
  }
};

}  // namespace moose
