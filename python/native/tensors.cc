#include <mutex>

#include "ir/tensor.h"
#include "python/native/native.h"

namespace moose::python {
namespace {

// The last user of a borrowed array may be any thread, and must not wait there for the GIL.
struct Returned {
  std::mutex mutex;
  std::vector<std::unique_ptr<py::buffer_info>> arrays;
};

Returned& TheReturned() {
  static Returned& returned = *new Returned;
  return returned;
}

Tensor Borrow(std::string_view dtype, const std::vector<int64_t>& shape, const py::buffer& bytes) {
  auto array = std::make_unique<py::buffer_info>(bytes.request());
  if (array->ndim != 1 || array->itemsize != 1 || (array->size > 1 && array->strides[0] != 1)) {
    throw py::type_error("a tensor is made from contiguous bytes");
  }
  const size_t size = array->size;
  auto* const data = static_cast<std::byte*>(array->ptr);
  const std::shared_ptr<std::byte> borrowed(data, [lent = array.release()](std::byte*) {
    const std::lock_guard lock(TheReturned().mutex);
    TheReturned().arrays.emplace_back(lent);
  });
  return OrRaise<py::value_error>(
      Tensor::Create({DTypeNamed(dtype), Dims(shape.begin(), shape.end())}, {borrowed, size}));
}

}  // namespace

DType DTypeNamed(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(DType::kPlanes); ++i) {
    if (Name(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  throw py::value_error(fmt::format("there is no dtype {:?}", name));
}

void ReleaseBorrowedArrays() {
  std::vector<std::unique_ptr<py::buffer_info>> arrays;  // Released after the lock.
  const std::lock_guard lock(TheReturned().mutex);
  arrays.swap(TheReturned().arrays);
}

void BindTensors(py::module_& module) {
  py::class_<Tensor>(module, "Tensor", py::buffer_protocol())
      .def(py::init([](std::string_view dtype, const std::vector<int64_t>& shape,
                       const py::buffer& bytes, bool copy) {
        Tensor tensor = Borrow(dtype, shape, bytes);
        if (copy) tensor = {tensor.type(), Buffer::CopyOf(tensor.buffer().view())};
        ReleaseBorrowedArrays();
        return tensor;
      }))
      .def_property_readonly("type",
                             [](const Tensor& tensor) {
                               const Dims& dims = tensor.dims();
                               return std::tuple(Name(tensor.dtype()),
                                                 std::vector(dims.begin(), dims.end()),
                                                 tensor.type().bits);
                             })
      .def_buffer([](const Tensor& tensor) {
        const std::span<uint8_t> bytes = tensor.elements<uint8_t>();
        return py::buffer_info(bytes.data(), std::ssize(bytes));
      });
  module.def("release_borrowed_arrays", ReleaseBorrowedArrays);
}

}  // namespace moose::python
