// Kernels that only move elements.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "ir/shapes.h"
#include "kernels/families.h"

namespace moose {
namespace {

// Drops axes of extent 1 and merges those that continue each other, so that runs are long.
Layout Simplified(const Layout& layout) {
  Layout simple{{}, {}, layout.offset};
  for (size_t i = 0; i < layout.dims.size(); ++i) {
    if (layout.dims[i] == 1) continue;
    if (!simple.dims.empty() && simple.strides.back() == layout.strides[i] * layout.dims[i]) {
      simple.dims.back() *= layout.dims[i];
      simple.strides.back() = layout.strides[i];
    } else {
      simple.dims.push_back(layout.dims[i]);
      simple.strides.push_back(layout.strides[i]);
    }
  }
  return simple;
}

// Doubling copies are as wide as the CPU allows, without a loop for each CPU.
template <typename T>
void Splat(T value, int64_t count, T* out) {
  int64_t filled = std::min<int64_t>(count, 256 / sizeof(T));
  std::fill_n(out, filled, value);
  for (; filled < count; filled *= 2)
    std::copy_n(out, std::min(filled, count - filled), out + filled);
}

template <typename T>
void Gather(const Layout& layout, const T* x, int64_t first, int64_t count, T* out) {
  const int last = static_cast<int>(layout.dims.size()) - 1;
  int64_t index[kMaxRank];
  int64_t at = layout.offset;
  for (int axis = last; axis >= 0; --axis) {
    index[axis] = first % layout.dims[axis];
    first /= layout.dims[axis];
    at += index[axis] * layout.strides[axis];
  }
  const int64_t stride = layout.strides[last];
  while (true) {
    const int64_t run = std::min(count, layout.dims[last] - index[last]);
    if (stride == 0) {
      Splat(x[at], run, out);
    } else if (stride == 1) {
      std::copy_n(x + at, run, out);
    } else {
      for (int64_t i = 0; i < run; ++i) out[i] = x[at + i * stride];
    }
    out += run;
    count -= run;
    if (count == 0) return;
    at += run * stride;
    index[last] += run;
    for (int axis = last; index[axis] == layout.dims[axis]; --axis) {
      at += layout.strides[axis - 1] - layout.dims[axis] * layout.strides[axis];
      index[axis] = 0;
      ++index[axis - 1];
    }
  }
}

Kernel View(const KernelCall& call) {
  const Layout layout = *LayoutOf(call.node(), call.operand(0).dims);
  if (layout.IsContiguous()) {
    const size_t offset = call.result().count() == 0 ? 0 : call.result().ByteSize(layout.offset);
    return {.kind = Kernel::Kind::kAlias, .algorithm = "alias", .alias_offset = offset};
  }
  return VisitUnsigned(call.result().dtype, [&]<typename T>(T) {
    return Infallible(Kernel::Kind::kSource, "strided copy", Cpu::kPortable,
                      [simple = Simplified(layout)](const KernelArguments& a) {
                        Gather(simple, a.in<T>(0), a.first, a.count, a.out<T>());
                      });
  });
}

Kernel Concat(const KernelCall& call) {
  const int axis = *ResolveAxis(call.node().Int("axis"), call.result().dims);
  const AroundAxis around(call.result().dims, axis);
  std::vector<size_t> runs;
  for (int i = 0; i < call.node().operands.size(); ++i) {
    runs.push_back(call.result().ByteSize(call.operand(i).dims[axis] * around.inner));
  }
  return Infallible(Kernel::Kind::kWhole, "copy", Cpu::kPortable, [=](const KernelArguments& a) {
    std::byte* out = a.result;
    for (int64_t row = 0; row < around.outer; ++row) {
      for (size_t i = 0; i < runs.size(); ++i) {
        out = std::copy_n(a.operands[i] + row * runs[i], runs[i], out);
      }
    }
  });
}

Kernel Take(const KernelCall& call) {
  const TensorType& x = call.operand(0);
  const AroundAxis around(x.dims, *ResolveAxis(call.node().Int("axis"), x.dims));
  Dims starts = call.node().Get<Dims>("indices");
  for (int64_t& start : starts) start = (start < 0 ? start + around.extent : start) * around.inner;
  return VisitUnsigned(x.dtype, [&]<typename T>(T) {
    return Infallible(Kernel::Kind::kWhole, "copy", Cpu::kPortable, [=](const KernelArguments& a) {
      T* out = a.out<T>();
      for (int64_t row = 0; row < around.outer; ++row) {
        const T* line = a.in<T>(0) + row * around.extent * around.inner;
        if (around.inner == 1) {
          for (const int64_t start : starts) *out++ = line[start];
        } else {
          for (const int64_t start : starts) out = std::copy_n(line + start, around.inner, out);
        }
      }
    });
  });
}

Kernel Select(const KernelCall& call) {
  const TensorType& x = call.operand(1);
  const AroundAxis around(x.dims, *ResolveAxis(call.node().Int("axis"), x.dims));
  const size_t run = x.ByteSize(around.inner);
  const int64_t count = call.node().Int("count");
  return {Kernel::Kind::kWhole, "copy", Cpu::kPortable, [=](const KernelArguments& a) {
            const uint8_t* mask = a.in<uint8_t>(0);
            if (std::count(mask, mask + around.extent, 1) != count) {
              return InvalidArgument("the mask does not select {} positions, as stated", count);
            }
            std::byte* out = a.result;
            for (int64_t i = 0; i < around.outer * around.extent; ++i) {
              if (mask[i % around.extent] == 1)
                out = std::copy_n(a.operands[1] + i * run, run, out);
            }
            return OkStatus();
          }};
}

Kernel SliceAt(const KernelCall& call) {
  const TensorType& x = call.operand(1);
  const int axis = *ResolveAxis(call.node().Int("axis"), x.dims);
  const AroundAxis around(x.dims, axis);
  const size_t position = x.ByteSize(around.inner);
  const int64_t size = call.result().dims[axis], batches = (around.extent - 1) / size + 1;
  return Infallible(Kernel::Kind::kWhole, "copy", Cpu::kPortable, [=](const KernelArguments& a) {
    const int64_t first = static_cast<int64_t>(*a.in<uint64_t>(0) % batches) * size;
    const int64_t taken = std::min(size, around.extent - first);
    std::byte* out = a.result;
    for (int64_t row = 0; row < around.outer; ++row) {
      out = std::copy_n(a.operands[1] + (row * around.extent + first) * position, taken * position,
                        out);
      out = std::fill_n(out, (size - taken) * position, std::byte{});
    }
  });
}

Kernel SetAt(const KernelCall& call) {
  const TensorType& x = call.operand(1);
  const AroundAxis around(x.dims, *ResolveAxis(call.node().Int("axis"), x.dims));
  const size_t position = x.ByteSize(around.inner);
  const auto set = [=](const KernelArguments& a) {
    const uint64_t at = *a.in<uint64_t>(0) % around.extent;
    if (a.result != a.operands[1]) {
      std::copy_n(a.operands[1], around.outer * around.extent * position, a.result);
    }
    for (int64_t row = 0; row < around.outer; ++row) {
      std::copy_n(a.operands[2] + row * position, position,
                  a.result + (row * around.extent + at) * position);
    }
  };
  Kernel kernel = Infallible(Kernel::Kind::kWhole, "copy", Cpu::kPortable, set);
  kernel.overwritable = 1;
  return kernel;
}

Kernel Iota(uint64_t start) {
  return Infallible(Kernel::Kind::kSource, "count", Cpu::kPortable, [=](const KernelArguments& a) {
    std::iota(a.out<uint64_t>(), a.out<uint64_t>() + a.count, start + a.first);
  });
}

template <typename T>
Kernel BitDecompose(int64_t count) {
  return Infallible(Kernel::Kind::kWhole, "shifts", Cpu::kPortable, [=](const KernelArguments& a) {
    const auto* bytes = a.in<uint8_t>(0);
    for (int bit = 0; bit < 8 * sizeof(T); ++bit) {
      uint8_t* row = a.out<uint8_t>() + bit * count;
      for (int64_t i = 0; i < count; ++i) row[i] = bytes[i * sizeof(T) + bit / 8] >> bit % 8 & 1;
    }
  });
}

template <typename T>
Kernel BitCompose(int64_t bits) {
  return Infallible(Kernel::Kind::kWhole, "shifts", Cpu::kPortable, [=](const KernelArguments& a) {
    T* out = a.out<T>();
    std::fill_n(out, a.count, 0);
    for (int64_t bit = bits - 1; bit >= 0; --bit) {
      const uint8_t* row = a.in<uint8_t>(0) + bit * a.count;
      for (int64_t i = 0; i < a.count; ++i) out[i] = out[i] << 1 | row[i];
    }
  });
}

}  // namespace

Resolution ResolveArrangement(const KernelCall& call) {
  switch (call.op()) {
    case Op::kIdentity: return Kernel{Kernel::Kind::kAlias, "alias"};
    case Op::kView: return View(call);
    case Op::kConcat: return Concat(call);
    case Op::kTake: return Take(call);
    case Op::kSelect: return Select(call);
    case Op::kSliceAt: return SliceAt(call);
    case Op::kSetAt: return SetAt(call);
    case Op::kIota: return Iota(call.node().Int("start"));
    case Op::kBitDecompose:
      return VisitRing(call.operand(0).dtype,
                       [&]<typename T>(T) { return BitDecompose<T>(call.operand(0).count()); });
    case Op::kBitCompose:
      return VisitRing(call.result().dtype,
                       [&]<typename T>(T) { return BitCompose<T>(call.operand(0).dims[0]); });
    default: return std::nullopt;
  }
}

}  // namespace moose
