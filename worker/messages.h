// Jobs and results as proto/choreography.proto has them, for both the service and its client.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "networking/link.h"
#include "networking/parsing.h"
#include "proto/choreography.pb.h"
#include "worker/engine.h"

namespace moose {

inline constexpr char kChoreographyMethod[] = "/moose.v1.Choreography/Submit";

// Large values travel beside the message, so that no protobuf copies or limits them.
template <typename Proto>
struct WithAttachments {
  Proto message;
  std::vector<Buffer> attachments;
  Status refusal;  // Of attachments for which the receiver had no room.
};
using Request = WithAttachments<wire::Request>;
using Reply = WithAttachments<wire::Reply>;

void SendMessage(Link& link, uint64_t lane, const google::protobuf::MessageLite& message,
                 const std::vector<Buffer>& attachments);

// Collects each lane's attachments until their message comes.
class AttachmentCollector {
 public:
  // Nothing if the parcel is an attachment.
  template <typename Proto>
  StatusOr<std::optional<WithAttachments<Proto>>> Add(Parcel parcel) {
    if (parcel.header.empty()) {
      RETURN_IF_ERROR(Keep(std::move(parcel)));
      return std::nullopt;
    }
    WithAttachments<Proto> whole;
    whole.refusal = Take(parcel.lane, whole.attachments);
    if (ParseUntrusted(parcel.header, whole.message)) return whole;
    return Error(StatusCode::kDataLoss, "it sent a malformed message");
  }

 private:
  struct Lane {
    std::vector<Buffer> attachments;
    Reservation memory;
    uint64_t bytes = 0;
    bool refused = false;
  };

  Status Keep(Parcel parcel);
  Status Take(uint64_t lane, std::vector<Buffer>& attachments);

  absl::flat_hash_map<uint64_t, Lane> lanes_;
};

// With the program's file if `fingerprint` is empty.
Request ToRequest(wire::Request::Kind kind, const Job& job, const std::string& fingerprint);

// For a request that would start a session, before any of it is kept.
Status CheckSizes(const Request& request);

// Checks the rest of the request as input from outside. Leaves `program` and `submitter` to the
// caller.
StatusOr<Job> ToJob(const Request& request);
StatusOr<ProgramFile> ToProgramFile(const Request& request);

Reply ToReply(const StatusOr<PartyResult>& outcome);
StatusOr<PartyResult> ToOutcome(const Reply& reply);

}  // namespace moose
