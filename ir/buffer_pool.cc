#include "ir/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <list>
#include <mutex>
#include <new>

#include "ir/memory.h"

namespace moose {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kMaxIdleBytes = size_t{1} << 30;
constexpr size_t kMaxIdleBlocks = 512;
constexpr size_t kMostAbovePeak = size_t{48} << 20;
constexpr size_t kHeapOverhead = 64;

struct Block {
  std::byte* data;
  size_t size;
};

struct Pool {
  std::mutex mutex;
  std::list<Block> idle;  // The most recently used first, which is the likeliest in cache.
  std::atomic<size_t> idle_bytes = 0;
  std::atomic<size_t> used_bytes = 0;
  size_t peak_bytes = 0;  // The most in use since the pool was last emptied.

  void Trim(size_t bytes) {
    while (idle_bytes > std::min(bytes, kMaxIdleBytes) || idle.size() > kMaxIdleBlocks) {
      munmap(idle.back().data, idle.back().size);
      idle_bytes -= idle.back().size;
      idle.pop_back();
    }
  }
};

Pool& ThePool() {
  static Pool& pool = *new Pool;  // Never destroyed: buffers may outlive main.
  return pool;
}

}  // namespace

// Four sizes to each power of two, so at most a fifth of a block is wasted.
size_t BlockBytes(size_t size) {
  if (size < kPooledFrom) return size + kHeapOverhead;
  const size_t step = std::bit_floor(size) / 4;
  return (size + step - 1) / step * step;
}

std::byte* TakeBlock(size_t bytes) {
  Pool& pool = ThePool();
  {
    const std::lock_guard lock(pool.mutex);
    pool.peak_bytes = std::max(pool.peak_bytes, pool.used_bytes += bytes);
    const auto found = std::ranges::find(pool.idle, bytes, &Block::size);
    if (found != pool.idle.end()) {
      std::byte* data = found->data;
      pool.idle_bytes -= bytes;
      pool.idle.erase(found);
      return data;
    }
    // Blocks of other sizes make way, or each size would keep a peak of its own.
    pool.Trim(std::min<size_t>(FreeMemory(), pool.peak_bytes + kMostAbovePeak - pool.used_bytes));
  }
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    pool.used_bytes -= bytes;
    throw std::bad_alloc();
  }
  if (bytes >= kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(data);
}

void GiveBlock(std::byte* block, size_t bytes) {
  Pool& pool = ThePool();
  const std::lock_guard lock(pool.mutex);
  pool.idle.push_front({block, bytes});
  pool.idle_bytes += bytes;
  pool.used_bytes -= bytes;
  pool.Trim(FreeMemory());
}

size_t BlockBytesInUse() { return ThePool().used_bytes; }

void TrimIdleBlocks(size_t bytes) {
  Pool& pool = ThePool();
  if (pool.idle_bytes <= bytes) return;
  const std::lock_guard lock(pool.mutex);
  pool.Trim(bytes);
  if (bytes == 0) pool.peak_bytes = pool.used_bytes;
}

}  // namespace moose
