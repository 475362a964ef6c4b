#include "worker/messages.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <climits>

#include "ir/names.h"
#include "networking/failure.h"

namespace moose {
namespace {

using WireTensors = google::protobuf::RepeatedPtrField<wire::Tensor>;

constexpr size_t kAttachmentOverhead = 128;
constexpr size_t kMaxSessionIdBytes = 1024;
constexpr int kMaxMembers = 1024;
constexpr size_t kMaxOpenLanes = 4096;

Status Malformed() { return InvalidArgument("the message is malformed, or of another version"); }

// By name, so that a new dtype renumbers nothing on the wire.
DType DTypeNamed(std::string_view name) {
  for (auto dtype = static_cast<int>(DType::kUint64); dtype > 0; --dtype) {
    if (Name(static_cast<DType>(dtype)) == name) return static_cast<DType>(dtype);
  }
  return DType::kUnknown;
}

void Attach(const NamedTensors& tensors, WireTensors& list, std::vector<Buffer>& attachments) {
  for (const auto& [name, tensor] : tensors) {
    wire::Tensor& entry = *list.Add();
    entry.set_name(name);
    entry.set_dtype(std::string(Name(tensor.dtype())));
    entry.mutable_dims()->Add(tensor.dims().begin(), tensor.dims().end());
    entry.set_bits(tensor.type().bits);
    attachments.push_back(tensor.buffer());
  }
}

StatusOr<NamedTensors> Detach(const WireTensors& list, const std::vector<Buffer>& attachments) {
  if (attachments.size() < list.size()) return Malformed();
  NamedTensors tensors;
  for (int i = 0; i < list.size(); ++i) {
    const wire::Tensor& entry = list[i];
    StatusOr<Tensor> tensor = Tensor::Create(
        {DTypeNamed(entry.dtype()), Dims(entry.dims().begin(), entry.dims().end()), entry.bits()},
        attachments[i]);
    if (!tensor.ok()) return At(fmt::format("the value '{}'", entry.name()), tensor.status());
    if (!tensors.emplace(entry.name(), *std::move(tensor)).second) return Malformed();
  }
  return tensors;
}

}  // namespace

void SendMessage(Link& link, uint64_t lane, const google::protobuf::MessageLite& message,
                 const std::vector<Buffer>& attachments) {
  for (const Buffer& attachment : attachments) link.Send({lane, "", attachment});
  link.Send({lane, message.SerializeAsString()});
  link.Flush();
}

Status AttachmentCollector::Keep(Parcel parcel) {
  if (lanes_.size() == kMaxOpenLanes && !lanes_.contains(parcel.lane)) {
    return Error(StatusCode::kResourceExhausted, "it left too many messages unfinished");
  }
  Lane& lane = lanes_[parcel.lane];
  lane.bytes += parcel.payload.size() + parcel.refused_bytes + kAttachmentOverhead;
  lane.attachments.push_back(std::move(parcel.payload));
  lane.memory.Force(lane.bytes);
  if (lane.refused || parcel.refused_bytes > 0 || FreeMemory() == 0) {
    lane = {.bytes = lane.bytes, .refused = true};
  }
  return OkStatus();
}

Status AttachmentCollector::Take(uint64_t lane, std::vector<Buffer>& attachments) {
  auto found = lanes_.extract(lane);
  if (!found) return OkStatus();
  attachments = std::move(found.mapped().attachments);
  return found.mapped().refused ? NoRoomFor(found.mapped().bytes) : OkStatus();
}

Request ToRequest(wire::Request::Kind kind, const Job& job, const std::string& fingerprint) {
  Request request;
  request.message.set_kind(kind);
  request.message.set_session_id(job.session_id);
  request.message.set_role(job.role);
  wire::Job& out = *request.message.mutable_job();
  out.set_trace(job.trace);
  out.set_guard(static_cast<uint32_t>(job.options.guard));
  out.set_latency_ms(static_cast<double>(job.options.links.microseconds) / 1e3);
  out.set_megabits_per_second(static_cast<double>(job.options.links.bits_per_second) / 1e6);
  for (const Member& member : job.members) {
    wire::Member& entry = *out.add_members();
    entry.set_role(member.role);
    entry.set_identity(member.identity);
    entry.set_endpoint(member.endpoint);
  }
  if (job.deadline != absl::InfiniteFuture()) {
    out.set_timeout_micros(
        std::max<int64_t>(absl::ToInt64Microseconds(job.deadline - absl::Now()), 1));
  }
  Attach(job.arguments, *out.mutable_arguments(), request.attachments);
  if (fingerprint.empty()) {
    const ProgramFile& file = job.program->file;
    out.mutable_file()->set_name(file.name);
    out.mutable_file()->set_format(static_cast<uint32_t>(file.format));
    request.attachments.push_back(Buffer::CopyOf(file.bytes));
  } else {
    out.set_fingerprint(fingerprint);
  }
  return request;
}

Status CheckSizes(const Request& request) {
  RETURN_IF_ERROR(request.refusal);
  const wire::Request& message = request.message;
  if (message.session_id().empty() || message.session_id().size() > kMaxSessionIdBytes) {
    return InvalidArgument("a session id has 1 to {} bytes", kMaxSessionIdBytes);
  }
  if (message.job().members_size() > kMaxMembers) {
    return InvalidArgument("a session has at most {} roles", kMaxMembers);
  }
  size_t longest = message.role().size();
  for (const wire::Member& member : message.job().members()) {
    longest = std::max(
        {longest, member.role().size(), member.identity().size(), member.endpoint().size()});
  }
  if (longest > kMaxNameBytes) {
    return InvalidArgument("a role, identity or endpoint has at most {} bytes", kMaxNameBytes);
  }
  const bool matched = message.job().arguments().size() <= request.attachments.size();
  return matched && message.job().file().name().size() <= PATH_MAX ? OkStatus() : Malformed();
}

StatusOr<Job> ToJob(const Request& request) {
  const wire::Job& in = request.message.job();
  Job job{.session_id = request.message.session_id(), .role = request.message.role()};
  if (in.guard() > static_cast<uint32_t>(Guard::kOff)) return Malformed();
  job.trace = in.trace();
  job.options.guard = static_cast<Guard>(in.guard());
  ASSIGN_OR_RETURN(job.options.links, LinksOf(in.latency_ms(), in.megabits_per_second()));
  absl::flat_hash_set<std::string> roles;
  for (const wire::Member& member : in.members()) {
    if (!roles.insert(member.role()).second || member.identity().empty()) return Malformed();
    job.members.push_back({member.role(), member.identity(), member.endpoint()});
  }
  if (in.timeout_micros() != 0)
    job.deadline = absl::Now() + absl::Microseconds(in.timeout_micros());
  ASSIGN_OR_RETURN(job.arguments, Detach(in.arguments(), request.attachments));
  return job;
}

StatusOr<ProgramFile> ToProgramFile(const Request& request) {
  const wire::Job& job = request.message.job();
  if (!job.has_file() || request.attachments.size() != job.arguments().size() + size_t{1} ||
      job.file().format() > static_cast<uint32_t>(Format::kBincode)) {
    return Malformed();
  }
  return ProgramFile{job.file().name(), std::string(request.attachments.back().view()),
                     static_cast<Format>(job.file().format())};
}

Reply ToReply(const StatusOr<PartyResult>& outcome) {
  Reply reply;
  if (!outcome.ok()) {
    ToWire(outcome.status(), *reply.message.mutable_failure());
    return reply;
  }
  Attach(outcome->outputs, *reply.message.mutable_outputs(), reply.attachments);
  wire::Stats& stats = *reply.message.mutable_stats();
  stats.set_seconds(outcome->stats.seconds);
  stats.set_compile_seconds(outcome->stats.compile_seconds);
  stats.set_bytes_sent(outcome->stats.bytes_sent);
  stats.set_rounds(outcome->stats.rounds);
  stats.set_peak_memory_bytes(outcome->stats.peak_memory_bytes);
  stats.set_reran_carefully(outcome->stats.reran_carefully);
  for (const Span& span : outcome->stats.trace) {
    wire::Span& entry = *stats.add_trace();
    entry.set_name(span.name);
    entry.set_start_nanos(absl::ToUnixNanos(span.start));
    entry.set_nanos(absl::ToInt64Nanoseconds(span.duration));
  }
  return reply;
}

StatusOr<PartyResult> ToOutcome(const Reply& reply) {
  RETURN_IF_ERROR(reply.refusal);
  if (reply.message.has_failure()) return FromWire(reply.message.failure());
  const wire::Stats& stats = reply.message.stats();
  ASSIGN_OR_RETURN(NamedTensors outputs, Detach(reply.message.outputs(), reply.attachments));
  std::vector<Span> trace;
  for (const wire::Span& span : stats.trace()) {
    trace.push_back(
        {span.name(), absl::FromUnixNanos(span.start_nanos()), absl::Nanoseconds(span.nanos())});
  }
  return PartyResult{std::move(outputs),
                     {.seconds = stats.seconds(),
                      .compile_seconds = stats.compile_seconds(),
                      .bytes_sent = stats.bytes_sent(),
                      .rounds = stats.rounds(),
                      .peak_memory_bytes = stats.peak_memory_bytes(),
                      .reran_carefully = stats.reran_carefully(),
                      .trace = std::move(trace)}};
}

}  // namespace moose
