// Ring elements side by side. A batch is one element, a vector of words, or a pair of those.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ir/dtype.h"
#include "kernels/lanes.h"

#if MOOSE_X86
#include <immintrin.h>
#endif

namespace moose {

// Elements of 128 bits, one in each lane.
template <typename V>
struct WideBatch {
  friend WideBatch operator+(const WideBatch& a, const WideBatch& b) {
    const V sum = a.lower + b.lower;
    const V carry = ((a.lower & b.lower) | ((a.lower | b.lower) & ~sum)) >> 63;
    return {sum, a.upper + b.upper + carry};
  }
  friend WideBatch operator-(const WideBatch& a, const WideBatch& b) {
    const V difference = a.lower - b.lower;
    const V borrow = ((~a.lower & b.lower) | ((~a.lower | b.lower) & difference)) >> 63;
    return {difference, a.upper - b.upper - borrow};
  }

  V lower, upper;
};

// These touch only the first `count` words, which may be none or more than all. The rest read as 0.
template <typename V>
void LoadFirstWords(V& words, const void* from, int64_t count) {
  Unroll<kWordsIn<V>>([&](int i) {
    words[i] = i < count ? LoadWords<uint64_t>(static_cast<const uint64_t*>(from) + i) : 0;
  });
}

template <typename V>
void StoreFirstWords(void* to, const V& words, int64_t count) {
  Unroll<kWordsIn<V>>([&](int i) {
    if (i < count) StoreWords<uint64_t>(static_cast<uint64_t*>(to) + i, words[i]);
  });
}

#if MOOSE_X86

[[MOOSE_AVX512]] inline void LoadFirstWords(Words<8>& words, const void* from, int64_t count) {
  words = Words<8>(_mm512_maskz_loadu_epi64((1 << std::clamp<int64_t>(count, 0, 8)) - 1, from));
}
[[MOOSE_AVX512]] inline void StoreFirstWords(void* to, const Words<8>& words, int64_t count) {
  _mm512_mask_storeu_epi64(to, (1 << std::clamp<int64_t>(count, 0, 8)) - 1, __m512i(words));
}

#endif

// Batches of kCount elements of type T. Loads and stores take the number of elements that are left
// in memory, which may be any, and stay within those. Missing elements read as 0.
template <typename T, int kCount>
struct Batches {
  static constexpr int kLanes = kCount;
  static constexpr bool kWide = kWordsIn<T> == 2;
  using Element = T;
  using V = Words<kLanes>;
  using Batch = std::conditional_t<kWide, WideBatch<V>, V>;

  static Batch Load(const T* x, int64_t left = kLanes) {
    V words[kWordsIn<T>] = {};
    Unroll<kWordsIn<T>>([&](int i) {
      const T* const from = x + i * kLanes / 2;
      if (left >= kLanes) {
        words[i] = LoadWords<V>(from);
      } else {
        LoadFirstWords(words[i], from, left * kWordsIn<T> - i * kLanes);
      }
    });
    if constexpr (kWide) {
      return {Unzip<0>(words[0], words[1]), Unzip<1>(words[0], words[1])};
    } else {
      return words[0];
    }
  }

  static void Store(T* x, const Batch& batch, int64_t left = kLanes) {
    const auto store = [&](int i, const V& words) {
      T* const to = x + i * kLanes / 2;
      if (left >= kLanes) return StoreWords(to, words);
      StoreFirstWords(to, words, left * kWordsIn<T> - i * kLanes);
    };
    if constexpr (kWide) {
      store(0, Zip<0>(batch.lower, batch.upper));
      store(1, Zip<1>(batch.lower, batch.upper));
    } else {
      store(0, batch);
    }
  }

  // Calls `visit(first, left)` for each batch of `count` elements. Full batches get a constant.
  template <typename Visitor>
  static void Cover(int64_t count, const Visitor& visit) {
    int64_t first = 0;
    for (; first + kLanes <= count; first += kLanes) visit(first, kLanes);
    if (first < count) visit(first, count - first);
  }

  static Batch Repeat(T x) {
    if constexpr (kWide) {
      return {V{} + static_cast<uint64_t>(x), V{} + static_cast<uint64_t>(x >> 64)};
    } else {
      return V{} + x;
    }
  }

  static T Total(const Batch& batch) {
    T elements[kLanes], total = 0;
    Store(elements, batch);
    for (const T element : elements) total += element;
    return total;
  }

  static void Transpose(Batch (&square)[kLanes]) {
    if constexpr (kWide) {
      V lower[kLanes], upper[kLanes];
      Unroll<kLanes>([&](int i) {
        lower[i] = square[i].lower;
        upper[i] = square[i].upper;
      });
      TransposeWords(lower);
      TransposeWords(upper);
      Unroll<kLanes>([&](int i) { square[i] = {lower[i], upper[i]}; });
    } else {
      TransposeWords(square);
    }
  }
};

template <typename T>
struct Batches<T, 1> {
  static constexpr int kLanes = 1;
  using Element = T;
  using Batch = T;

  static T Load(const T* x, int64_t left = 1) { return left > 0 ? *x : 0; }
  static void Store(T* x, T batch, int64_t left = 1) {
    if (left > 0) *x = batch;
  }
  template <typename Visitor>
  static void Cover(int64_t count, const Visitor& visit) {
    for (int64_t first = 0; first < count; ++first) visit(first, 1);
  }
  static T Repeat(T x) { return x; }
  static T Total(T batch) { return batch; }
  static void Transpose(T (& /*square*/)[1]) {}
};

template <typename T, Cpu kCpu>
using RegisterBatches = Batches<T, kCpu == Cpu::kPortable ? 1 : Lanes(kCpu)>;

}  // namespace moose
