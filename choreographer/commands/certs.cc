#include <iostream>

#include "certs/issue.h"
#include "certs/pinning.h"
#include "certs/trust.h"
#include "choreographer/commands/commands.h"

namespace moose {
namespace {

Status Print(const StatusOr<std::string>& line) {
  if (line.ok()) std::cout << *line << "\n";
  return line.status();
}

}  // namespace

Status CertsInitCommand(const CertsFlags& flags) {
  RETURN_IF_ERROR(InitCertificates(flags.dir, flags.names));
  return Print(fmt::format(
      "Issued certificates in {} for {}.\n"
      "Give each party ca.crt and its own .crt and .key. Give ca.key to nobody: it can issue any "
      "name.",
      flags.dir, fmt::join(flags.names, ", ")));
}

Status CertsNewCommand(const CertsFlags& flags) {
  ASSIGN_OR_RETURN(const std::string summary, MakeIdentity(flags.dir, flags.name));
  return Print(
      fmt::format("Made in {} a key and a certificate for {}\n"
                  "Send the .crt to the other parties, who pin it, or the .csr to an authority. "
                  "The .key stays.",
                  flags.dir, summary));
}

Status CertsPinCommand(const CertsFlags& flags) {
  for (const std::string& file : flags.names)
    RETURN_IF_ERROR(Print(PinCertificate(flags.dir, file)));
  return Print(std::string("Compare each fingerprint with its owner's, by another channel."));
}

Status CertsTrustCommand(const CertsFlags& flags) {
  return Print(TrustAuthority(flags.dir, flags.name, flags.names));
}

Status CertsUnpinCommand(const CertsFlags& flags) { return Print(Unpin(flags.dir, flags.name)); }

Status CertsShowCommand(const CertsFlags& flags) {
  ASSIGN_OR_RETURN(const std::vector<std::string> own, DescribeIdentities(flags.dir));
  const Trust trust = Trust::Load(flags.dir);
  for (const std::string& line : own) std::cout << "own: " << line << "\n";
  for (const std::string& line : trust.Describe()) std::cout << line << "\n";
  return trust.faults().empty() ? OkStatus() : trust.faults().front();
}

}  // namespace moose
