// What the files of the extension module `pymoose._native` share. Arrays cross as buffers, so the
// module depends on no version of NumPy: see pymoose/_arrays.py.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string_view>

#include "ir/dtype.h"
#include "ir/status.h"

namespace moose::python {

namespace py = pybind11;

// Raises the error in Python. Needs no GIL.
template <typename Exception = std::runtime_error>
void Check(const Status& status) {
  if (status.ok()) return;
  // The user of a library is the owner of whatever fails inside it.
  const std::string detail = PrivateDetail(status);
  throw Exception(detail.empty() ? Message(status)
                                 : fmt::format("{} ({})", Message(status), detail));
}

template <typename Exception = std::runtime_error, typename T>
T OrRaise(StatusOr<T> result) {
  Check<Exception>(result.status());
  return *std::move(result);
}

using WithoutGil = py::call_guard<py::gil_scoped_release>;

DType DTypeNamed(std::string_view name);

// Lets go of the Python arrays that no Tensor borrows any more. Needs the GIL.
void ReleaseBorrowedArrays();

// One for each file. module.cc calls them in this order.
void BindTensors(py::module_& module);
void BindExpressions(py::module_& module);
void BindComputations(py::module_& module);
void BindRuntimes(py::module_& module);
void BindModels(py::module_& module);

}  // namespace moose::python
