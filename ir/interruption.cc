#include "ir/interruption.h"

namespace moose {
namespace {

thread_local const Interruptible::Check* current_check = nullptr;

}  // namespace

Interruptible::Interruptible(const Check* check) : outer_(std::exchange(current_check, check)) {}
Interruptible::~Interruptible() { current_check = outer_; }
const Interruptible::Check* Interruptible::Current() { return current_check; }

void Checkpoint() {
  if (current_check == nullptr) return;
  if (Status status = (*current_check)(); !status.ok()) throw Interrupted{std::move(status)};
}

}  // namespace moose
