// A Status on the wire. Its private detail never goes there.
#pragma once

#include "ir/status.h"
#include "proto/networking.pb.h"

namespace moose {

inline void ToWire(const Status& status, wire::Failure& failure) {
  constexpr size_t kMaxMessageBytes = size_t{1} << 20;
  failure.set_code(status.raw_code());
  failure.set_message(std::string(status.message().substr(0, kMaxMessageBytes)));
}

inline Status FromWire(const wire::Failure& failure) {
  return {failure.code() == 0 ? StatusCode::kUnknown : static_cast<StatusCode>(failure.code()),
          failure.message()};
}

}  // namespace moose
