// The blocks behind large Buffers. Idle ones are kept for reuse, in memory that nobody has
// reserved.
#pragma once

#include <cstddef>

namespace moose {

inline constexpr size_t kPooledFrom = size_t{32} << 10;

// The memory that a Buffer of this size takes.
size_t BlockBytes(size_t size);

// `bytes` is a result of BlockBytes.
std::byte* TakeBlock(size_t bytes);
void GiveBlock(std::byte* block, size_t bytes);

size_t BlockBytesInUse();

// Hands idle blocks back to the system until at most so many bytes are left.
void TrimIdleBlocks(size_t bytes);

}  // namespace moose
