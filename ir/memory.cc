#include "ir/memory.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "ir/buffer_pool.h"
#include "ir/interruption.h"

namespace moose {
namespace {

// A meter reserves this much more than it needs, so that most charges are one addition.
constexpr size_t kMeterStep = size_t{256} << 10;

// A group's limit holds for all beneath it. Where there is none, the file says "max" or is missing.
size_t CapByGroup(size_t bytes, const std::filesystem::path& root, std::filesystem::path group,
                  const char* file) {
  for (;; group = group.parent_path()) {
    if (size_t limit = 0; std::ifstream(root / group / file) >> limit) {
      bytes = std::min(bytes, limit);
    }
    if (!group.has_relative_path()) return bytes;
  }
}

size_t MachineMemory() {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.find('/') + 1);
    if (line.starts_with("0::/")) {
      bytes = CapByGroup(bytes, "/sys/fs/cgroup", group, "memory.max");
    } else if (line.find(":memory:/") != std::string::npos) {
      bytes = CapByGroup(bytes, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
    }
  }
  return bytes;
}

std::atomic<size_t>& Limit() {
  static std::atomic<size_t> limit = MachineMemory() / 4 * 3;
  return limit;
}

std::atomic<size_t> reserved = 0;
thread_local Meter* current_meter = nullptr;

size_t LeftOf(size_t taken) { return MemoryLimit() - std::min(MemoryLimit(), taken); }

// Most buffers are in some reservation, so the two are not added up.
size_t FreeBeside(size_t reservations) { return LeftOf(std::max(reservations, BlockBytesInUse())); }

}  // namespace

size_t MemoryLimit() { return Limit(); }
void SetMemoryLimit(size_t bytes) { Limit() = bytes; }
size_t FreeMemory() { return FreeBeside(reserved); }
bool BuffersHaveRoomFor(size_t bytes) { return bytes <= LeftOf(BlockBytesInUse()); }

std::string FormatBytes(size_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; amount >= 1024; amount /= 1024) ++prefix;
  return fmt::format("{:.1f} {}iB", amount, *prefix);
}

bool Reservation::Resize(size_t bytes) {
  if (bytes <= bytes_) {
    Force(bytes);
    return true;
  }
  const size_t growth = bytes - bytes_;
  size_t before = reserved;
  do {
    if (growth > FreeBeside(before)) return false;
  } while (!reserved.compare_exchange_weak(before, before + growth));
  bytes_ = bytes;
  TrimIdleBlocks(FreeMemory());
  return true;
}

void Reservation::Force(size_t bytes) {
  if (bytes != bytes_) reserved += bytes - std::exchange(bytes_, bytes);
}

Status DoesNotFit(std::string_view what, size_t bytes, size_t held) {
  const std::string limit = FormatBytes(MemoryLimit());
  return Error(StatusCode::kResourceExhausted, "{} needs an estimated {} of memory, but {}", what,
               FormatBytes(bytes),
               bytes > MemoryLimit()
                   ? fmt::format("the limit is {}; use less data, or raise --max-memory", limit)
                   : fmt::format("other work leaves {} of the limit of {}; try again later, or "
                                 "raise --max-memory",
                                 FormatBytes(FreeMemory() + held), limit));
}

Meter::Meter() : outer_(std::exchange(current_meter, this)) {}
Meter::~Meter() { current_meter = outer_; }

// The amount could tell the size of a private file.
Status Meter::Refusal(std::string_view what) const {
  return WithPrivateDetail(
      Error(StatusCode::kResourceExhausted,
            "{} needs more memory than is free of the limit of {}; make it smaller, or raise "
            "--max-memory",
            what, FormatBytes(MemoryLimit())),
      fmt::format("at least {}", FormatBytes(charged_)));
}

void Charge(size_t bytes) {
  Meter* const meter = current_meter;
  if (meter == nullptr) return;
  meter->charged_ += bytes;
  if (meter->charged_ <= meter->reserved_.bytes()) return;
  Checkpoint();
  if (!meter->reserved_.Resize(meter->charged_ + kMeterStep)) throw std::bad_alloc();
}

}  // namespace moose
