#include <iostream>

#include "certs/issue.h"
#include "choreographer/commands/commands.h"

namespace moose {

Status CertsInitCommand(const std::string& dir, const std::vector<std::string>& names) {
  RETURN_IF_ERROR(InitCertificates(dir, names));
  std::cout << fmt::format(
      "Issued certificates in {} for {}.\n"
      "Give each party ca.crt and its own .crt and .key. Give ca.key to nobody: it can issue any "
      "name.\n",
      dir, fmt::join(names, ", "));
  return OkStatus();
}

}  // namespace moose
