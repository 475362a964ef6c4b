#pragma once

#include <google/protobuf/message_lite.h>

#include <string_view>

#include "ir/memory.h"
#include "networking/framing.h"

namespace moose {

// Parses a message from another process. Two bytes can stand for an object of over a hundred, so
// a large message is read only if there is room for the worst.
inline bool ParseUntrusted(std::string_view bytes, google::protobuf::MessageLite& message) {
  constexpr size_t kMostGrowth = 64;
  Reservation memory;
  return bytes.size() <= kMaxFrameBytes &&
         (bytes.size() <= kFrameBytes || memory.Resize(kMostGrowth * bytes.size())) &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace moose
