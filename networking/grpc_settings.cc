#include "networking/grpc_settings.h"

#include <absl/synchronization/mutex.h>
#include <grpcpp/resource_quota.h>
#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "ir/memory.h"
#include "networking/framing.h"

namespace moose {
namespace {

struct Setting {
  const char* name;
  int value;
};

constexpr Setting kSettings[] = {
    {GRPC_ARG_MINIMAL_STACK, 1},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxFrameBytes},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 1 << 20},
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20},
    // Only probing widens the connection's window. Without it, a frame costs a round trip.
    {GRPC_ARG_HTTP2_BDP_PROBE, 1},
    {GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, kFrameBytes},  // Decrypted while it is still in the cache.
    // A silent peer is found within the sum of these two.
    {GRPC_ARG_KEEPALIVE_TIME_MS, 8'000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
};

constexpr Setting kChannelSettings[] = {
    // Each attempt has a new channel, so our own back-off is the only one.
    {GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},
    {GRPC_ARG_ENABLE_RETRIES, 0},
    {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
    {GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1},
};

constexpr Setting kServerSettings[] = {
    {GRPC_ARG_ALLOW_REUSEPORT, 0},  // Two workers would share a port without a word.
    {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000},
    {GRPC_ARG_MAX_CONCURRENT_STREAMS, 8},
};

// For senders that ignore a Link's window. Near it gRPC narrows its own, and past it drops a link.
const grpc::ResourceQuota& Quota() {
  constexpr size_t kLeast = size_t{512} << 20, kPartOfMemory = 16;
  static const grpc::ResourceQuota& quota =
      (new grpc::ResourceQuota)->Resize(std::max(kLeast, MemoryLimit() / kPartOfMemory));
  return quota;
}

}  // namespace

void PrepareProcessForGrpc() {
  // Our errors say what gRPC would print. GRPC_VERBOSITY=ERROR brings its own lines back.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  // Debian builds Abseil with this debugging aid on, and gRPC takes many locks for each message.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // gRPC allocates and frees every byte that it carries. With glibc's initial thresholds the pages
  // go back to the system each time. These are the highest to which glibc raises them by itself.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Each arena may then keep that much, and sessions on many threads would slowly fill them all.
  mallopt(M_ARENA_MAX, 2);
}

std::shared_ptr<grpc::Channel> NewChannel(
    const std::string& endpoint, const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetResourceQuota(Quota());
  for (const auto [name, value] : kSettings) arguments.SetInt(name, value);
  for (const auto [name, value] : kChannelSettings) arguments.SetInt(name, value);
  return grpc::CreateCustomChannel("dns:///" + endpoint, credentials, arguments);
}

void ConfigureServer(grpc::ServerBuilder& builder, const std::string& address,
                     const std::shared_ptr<grpc::ServerCredentials>& credentials, int* port) {
  for (const auto [name, value] : kSettings) builder.AddChannelArgument(name, value);
  for (const auto [name, value] : kServerSettings) builder.AddChannelArgument(name, value);
  builder.SetResourceQuota(Quota());
  builder.AddListeningPort(address, credentials, port);
}

// gRPC gives one code for every failure to connect, and tells them apart only in its text.
Status ExplainDialFailure(const grpc::Status& status, const std::string& endpoint, bool encrypted) {
  const std::string text = status.error_message();
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(
        phrases, [&](const char* phrase) { return text.find(phrase) != std::string::npos; });
  };
  // The attempt took too long, or met a worker that is shutting down.
  if (status.error_code() == grpc::StatusCode::CANCELLED) {
    return Error(StatusCode::kUnavailable, "cannot reach a worker at {} (no answer)", endpoint);
  }
  if (status.error_code() != grpc::StatusCode::UNAVAILABLE) {
    return Error(static_cast<StatusCode>(status.error_code()), "the worker at {} refused: {}",
                 endpoint, text);
  }
  if (says({"wrong version number", "WRONG_VERSION_NUMBER"})) {
    return Error(StatusCode::kUnauthenticated,
                 "{} does not speak TLS: it is no worker, or one that runs with --insecure",
                 endpoint);
  }
  // Under TLS 1.3 a refusal of our certificate comes after our side of the handshake has ended.
  // A hang-up before that is what a proxy does while the worker behind it is not up.
  if (says({"Socket closed", "reset by peer", "Broken pipe", "Endpoint read", "Failed to write",
            "alert"}) &&
      !says({"Handshake", "handshake"})) {
    return Error(StatusCode::kUnauthenticated, "the worker at {} hung up: {}", endpoint,
                 encrypted
                     ? "it refused our certificate, which must be in date, and pinned there or "
                       "signed by an authority that it trusts; its log says why"
                     : "it requires a certificate; pass --certs and --identity");
  }
  return Error(StatusCode::kUnavailable,
               "cannot reach a worker at {} ({}); is moose-worker running there?", endpoint,
               text.substr(text.rfind(": ") == std::string::npos ? 0 : text.rfind(": ") + 2));
}

}  // namespace moose
