#include "ir/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <list>
#include <mutex>
#include <new>

namespace moose {
namespace {

constexpr size_t kPooledFrom = size_t{32} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kMaxIdleBytes = size_t{1} << 30;
constexpr size_t kMaxIdleBlocks = 512;

// Four sizes to each power of two, so at most a fifth of a block is wasted.
size_t SizeClass(size_t size) {
  const size_t step = std::bit_floor(size) / 4;
  return (size + step - 1) / step * step;
}

class Pool {
 public:
  std::byte* Take(size_t size) {
    {
      const std::lock_guard lock(mutex_);
      const auto found = std::ranges::find(idle_, size, &Block::size);
      if (found != idle_.end()) {
        std::byte* data = found->data;
        idle_bytes_ -= size;
        idle_.erase(found);
        return data;
      }
    }
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    if (size >= kHugePage) madvise(data, size, MADV_HUGEPAGE);
    return static_cast<std::byte*>(data);
  }

  void Give(std::byte* data, size_t size) {
    const std::lock_guard lock(mutex_);
    idle_.push_front({data, size});  // The most recently used block is the likeliest in cache.
    idle_bytes_ += size;
    while (idle_bytes_ > kMaxIdleBytes || idle_.size() > kMaxIdleBlocks) DropOldest();
  }

  void Trim() {
    const std::lock_guard lock(mutex_);
    while (!idle_.empty()) DropOldest();
  }

 private:
  struct Block {
    std::byte* data;
    size_t size;
  };

  void DropOldest() {
    munmap(idle_.back().data, idle_.back().size);
    idle_bytes_ -= idle_.back().size;
    idle_.pop_back();
  }

  std::mutex mutex_;
  std::list<Block> idle_;
  size_t idle_bytes_ = 0;
};

Pool& ThePool() {
  static Pool& pool = *new Pool;  // Never destroyed: buffers may outlive main.
  return pool;
}

}  // namespace

Buffer Buffer::Allocate(size_t size) {
  if (size < kPooledFrom) {
    const auto block =
        std::make_shared_for_overwrite<std::max_align_t[]>(size / sizeof(std::max_align_t) + 1);
    return {{block, reinterpret_cast<std::byte*>(block.get())}, size};
  }
  const size_t block_size = SizeClass(size);
  const auto give_back = [block_size](std::byte* data) { ThePool().Give(data, block_size); };
  return {{ThePool().Take(block_size), give_back}, size};
}

Buffer Buffer::CopyOf(std::string_view bytes) {
  Buffer buffer = Allocate(bytes.size());
  bytes.copy(reinterpret_cast<char*>(buffer.data()), bytes.size());
  return buffer;
}

void Buffer::TrimPool() { ThePool().Trim(); }

}  // namespace moose
