// Draws from the run's keys, and Moose's seeds and samples.
#include <cstring>

#include "ir/crypto.h"
#include "kernels/map.h"

namespace moose {
namespace {

constexpr size_t kBlock = 16;

// Zeroes what lies past the last element, so that unused bits on the wire are zero.
void ClearUnusedBits(const TensorType& type, int64_t count, uint64_t* words) {
  const bool planes = type.dtype == DType::kPlanes;
  const int64_t used = planes ? count : count * type.bits;
  if (used % 64 == 0) return;
  const int64_t row = used / 64 + 1;
  for (int i = 1; i <= (planes ? type.bits : 1); ++i) {
    words[i * row - 1] &= LowMask<uint64_t>(static_cast<int>(used % 64));
  }
}

template <typename T>
void KeepLowBits(int width, int64_t count, T* elements) {
  const T mask = LowMask<T>(width);
  for (int64_t i = 0; i < count; ++i) elements[i] &= mask;
}

Resolution Draw(const KernelCall& call) {
  const RoleId with = call.graph().FindRole(call.node().Get<std::string>("with"));
  if (with < 0) return std::nullopt;
  const auto stream = static_cast<uint64_t>(call.node().Int("stream"));
  const int width = static_cast<int>(call.node().Int("width"));
  const TensorType type{call.result().dtype, {}, call.result().bits};
  return Infallible(
      Kernel::Kind::kSource, "AES-128-CTR", call.cpu(), [=](const KernelArguments& a) {
        a.keys->shared_with[with].Fill(stream, type.ByteSize(a.first) / kBlock, a.result,
                                       type.ByteSize(a.count));
        if (type.bits != 0) {
          ClearUnusedBits(type, a.count, a.out<uint64_t>());
        } else if (width < 8 * ElementSize(type.dtype)) {
          VisitWord(type.dtype, [&]<typename T>(T) { KeepLowBits(width, a.count, a.out<T>()); });
        }
      });
}

Kernel DeriveSeed(const Key& sync_key) {
  return Infallible(Kernel::Kind::kWhole, "HKDF", Cpu::kPortable, [=](const KernelArguments& a) {
    const std::string context = Sha256()
                                    .AddField("moose seed")
                                    .AddField(a.keys->session_id)
                                    .AddField({reinterpret_cast<const char*>(&sync_key), kBlock})
                                    .Finish();
    HkdfSha256({a.in<char>(0), kBlock}, context, kBlock).copy(a.out<char>(), kBlock);
  });
}

// The words that Moose reads from a seed: AES in counter mode, less every 16th word.
class SeededWords {
 public:
  SeededWords(const Key& seed, Cpu cpu) : prg_(seed, cpu) {}

  uint64_t Next() {
    if (next_ % 16 == 15) ++next_;
    if (next_ % words_.size() == 0) {
      prg_.Fill(0, next_ / 2, reinterpret_cast<std::byte*>(words_.data()), sizeof(words_));
    }
    return words_[next_++ % words_.size()];
  }

 private:
  Prg prg_;
  std::array<uint64_t, 256> words_;
  uint64_t next_ = 0;
};

template <typename T>
Kernel SampleSeeded(bool single_bits, Cpu cpu) {
  return Infallible(Kernel::Kind::kWhole, "AES-128-CTR", cpu, [=](const KernelArguments& a) {
    SeededWords words(*a.in<Key>(1), cpu);
    uint64_t word = 0;
    for (int64_t i = 0; i < a.count; ++i) {
      if (!single_bits || i % 64 == 0) word = words.Next();
      uint128 value = single_bits ? word >> i % 64 & 1 : word;
      if (!single_bits && sizeof(T) == 16) value = value << 64 | words.Next();
      a.out<T>()[i] = static_cast<T>(value);
    }
  });
}

}  // namespace

Resolution ResolveRandomness(const KernelCall& call) {
  switch (call.op()) {
    case Op::kDraw: return Draw(call);
    case Op::kDeriveSeed: return DeriveSeed(call.node().Get<Key>("sync_key"));
    case Op::kSampleSeeded: {
      const DType dtype = call.result().dtype;
      const bool single_bits = dtype == DType::kBit || call.node().Flag("max_value");
      return VisitWord(dtype,
                       [&]<typename T>(T) { return SampleSeeded<T>(single_bits, call.cpu()); });
    }
    default: return std::nullopt;
  }
}

}  // namespace moose
