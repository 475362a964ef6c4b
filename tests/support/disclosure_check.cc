#include "tests/support/disclosure_check.h"

namespace moose {

Status CheckDisclosures(const Graph& source, const Schedule& schedule) {
  for (const ClassifiedSend& message : ClassifySends(source, schedule)) {
    if (message.kind != ClassifiedSend::Kind::kUnexplained) continue;
    const Node& send = schedule.graph[message.send];
    return Error(StatusCode::kInternal,
                 "{}: {} sends {} a {} that has no fresh pad, and that the program does not "
                 "disclose to it",
                 source.Describe(send.origin), source.roles[message.sender],
                 source.roles[message.receiver], ToString(schedule.graph[send.operands[0]].value));
  }
  return OkStatus();
}

}  // namespace moose
