#include "ir/version.h"
#include "python/native/native.h"

PYBIND11_MODULE(_native, module) {
  using namespace moose::python;
  module.attr("version") = moose::Version();
  BindTensors(module);
  BindExpressions(module);
  BindComputations(module);
  BindRuntimes(module);
  BindModels(module);
}
