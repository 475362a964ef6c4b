#pragma once

#include <stop_token>
#include <thread>

namespace moose {

// While one exists, Ctrl-C and SIGTERM ask its token to stop. A second signal ends the process.
class Interrupt {
 public:
  Interrupt();
  ~Interrupt();

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::thread waiter_;
};

}  // namespace moose
