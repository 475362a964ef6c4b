#include "choreographer/commands/interrupt.h"

#include <semaphore.h>

#include <csignal>

namespace moose {
namespace {

// A signal handler may post to a semaphore, but may not run the callbacks of a stop request.
sem_t wake_up;

void HandleSignals(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

Interrupt::Interrupt() {
  sem_init(&wake_up, 0, 0);
  waiter_ = std::thread([this] {
    while (sem_wait(&wake_up) != 0) {
    }
    source_.request_stop();
  });
  HandleSignals([](int) { sem_post(&wake_up); });
}

Interrupt::~Interrupt() {
  HandleSignals(SIG_DFL);
  sem_post(&wake_up);
  waiter_.join();
}

}  // namespace moose
