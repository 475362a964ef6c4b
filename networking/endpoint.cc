#include "networking/endpoint.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

namespace moose {
namespace {

constexpr size_t kMaxHostSize = 253;

bool IsBracketed(std::string_view host) { return host.starts_with('[') && host.ends_with(']'); }

bool ParseIpv6(std::string_view host, in6_addr& address) {
  if (IsBracketed(host)) host = host.substr(1, host.size() - 2);
  return inet_pton(AF_INET6, std::string(host).c_str(), &address) == 1;
}

bool IsHost(std::string_view host) {
  if (host.empty() || host.size() > kMaxHostSize || host.find('\0') != std::string_view::npos) {
    return false;
  }
  if (in6_addr address{}; IsBracketed(host)) return ParseIpv6(host, address);
  return std::ranges::all_of(
      host, [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; });
}

bool IsPort(std::string_view text) {
  uint16_t port = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, port).ptr == end && port != 0;
}

}  // namespace

Status CheckEndpoint(std::string_view endpoint, bool encrypted) {
  const size_t colon = endpoint.rfind(':');
  const std::string_view host = endpoint.substr(0, colon);
  if (colon == std::string_view::npos || !IsHost(host) || !IsPort(endpoint.substr(colon + 1))) {
    return InvalidArgument("the endpoint {:?} is not host:port, such as 10.0.0.5:50000", endpoint);
  }
  if (!encrypted && !IsLoopback(host)) {
    return Error(StatusCode::kFailedPrecondition,
                 "{} is not on loopback, and without certificates nothing is encrypted: issue them "
                 "with `moose certs init` and pass --certs",
                 endpoint);
  }
  return OkStatus();
}

bool IsLoopback(std::string_view host) {
  if (in_addr address{}; inet_pton(AF_INET, std::string(host).c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  in6_addr address{};
  return host == "localhost" || (ParseIpv6(host, address) && IN6_IS_ADDR_LOOPBACK(&address));
}

std::string JoinHostPort(std::string_view host, int port) {
  const bool bare_ipv6 = host.find(':') != std::string_view::npos && !IsBracketed(host);
  return bare_ipv6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace moose
