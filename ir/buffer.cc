#include "ir/buffer.h"

#include <absl/base/config.h>

#include "ir/buffer_pool.h"
#include "ir/memory.h"

namespace moose {

Buffer Buffer::Allocate(size_t size) {
  const size_t block_bytes = BlockBytes(size);
  Charge(block_bytes);
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // Exactly as large as asked and never reused, so that the sanitizer sees every overrun.
  constexpr std::align_val_t kLine{64};
  return {{new (kLine) std::byte[size], [](std::byte* data) { operator delete[](data, kLine); }},
          size};
#else
  if (size < kPooledFrom) {
    const auto block =
        std::make_shared_for_overwrite<std::max_align_t[]>(size / sizeof(std::max_align_t) + 1);
    return {{block, reinterpret_cast<std::byte*>(block.get())}, size};
  }
  const auto give_back = [block_bytes](std::byte* data) { GiveBlock(data, block_bytes); };
  return {{TakeBlock(block_bytes), give_back}, size};
#endif
}

Buffer Buffer::CopyOf(std::string_view bytes) {
  Buffer buffer = Allocate(bytes.size());
  bytes.copy(reinterpret_cast<char*>(buffer.data()), bytes.size());
  return buffer;
}

void Buffer::TrimPool() { TrimIdleBlocks(0); }

}  // namespace moose
