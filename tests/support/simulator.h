// Evaluates all parties of a lowered graph node by node, with draws that the test chooses.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/schedule.h"
#include "kernels/call.h"
#include "worker/engine.h"

namespace moose::test {

// One number for each element of bits, rings, packed values or up to 128 planes.
using Words = std::vector<uint128>;
Words WordsOf(const Tensor& tensor);
// Planes past the 128th repeat the word.
Tensor TensorOf(const TensorType& type, const Words& words);

// Prunes a builder's graph and adds its transfers. Only `graph` and `sends` are filled.
Schedule Wired(Graph graph);

struct Trace {
  Status status;  // Of the first kernel that failed, after which nothing ran.
  std::vector<Tensor> values;
  NamedTensors outputs;
  std::vector<std::vector<NodeId>> views;  // By role, its Receives.
};

class Simulator {
 public:
  // The elements of a Draw, which are cut to its width; or none, to leave it to the keys. It is
  // asked once for both hosts.
  using Chooser = std::function<Words(const Node& draw)>;

  // The schedule must outlive the simulator.
  explicit Simulator(const Schedule& schedule);

  // The keys follow from `seed`.
  Trace Run(const NamedTensors& arguments, uint64_t seed, const Chooser& choose = {}) const;

 private:
  const Schedule& schedule_;
  std::vector<std::optional<KernelCall>> calls_;
};

}  // namespace moose::test
