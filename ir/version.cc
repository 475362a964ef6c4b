#include "ir/version.h"

namespace moose {

std::string_view Version() { return MOOSE_VERSION; }

}  // namespace moose
