#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

namespace moose {

// Reference-counted bytes. Copies share them, so nobody writes to one that others hold.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> data, size_t size) : data_(std::move(data)), size_(size) {}

  // Uninitialised and aligned for any element. Large buffers come from a pool, because touching
  // a fresh page costs as much as sending it.
  static Buffer Allocate(size_t size);
  static Buffer CopyOf(std::string_view bytes);

  // Hands the pool's idle memory back to the system.
  static void TrimPool();

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data()), size_}; }
  // Whether it may be written again. Taking a copy orders that after other threads' last reads.
  bool is_unshared() const { return std::shared_ptr(data_).use_count() == 2; }
  Buffer Slice(size_t offset, size_t size) const { return {{data_, data() + offset}, size}; }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

}  // namespace moose
