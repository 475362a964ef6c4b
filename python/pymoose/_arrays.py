"""NumPy arrays as the library's tensors, and back."""

from typing import Any

import numpy as np
import numpy.typing as npt

from pymoose import _native

Array = npt.NDArray[Any]

_NUMBERS = ["Float32", "Float64"] + [f"{k}{n}" for k in ("Int", "Uint") for n in (8, 16, 32, 64)]
_NAMES: dict[np.dtype[Any], str] = {np.dtype(name.lower()): name for name in _NUMBERS}
_NAMES[np.dtype(np.bool_)] = "Bit"
_DTYPES = {name: dtype for dtype, name in _NAMES.items()}
_DTYPES.update(Ring64=np.dtype(np.uint64), Shape=np.dtype(np.int64))
_STORED_AS_WORDS = {"Ring64", "Shape"}


def to_tensor(value: object, wanted: str | None = None, copy: bool = False) -> _native.Tensor:
    """Borrows the memory of a C-contiguous array, unless `copy` is set.

    Python's own numbers and lists take the dtype `wanted`. An array is never converted.
    """
    if isinstance(value, str):
        text = value.encode()
        return _native.Tensor("String", [len(text)], text, True)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise TypeError("a tensor has no masked elements; fill them first")
    array = np.asarray(value)
    if wanted in _DTYPES and isinstance(value, int | float | list | tuple):
        array = exactly_as(array, _DTYPES[wanted])
    name = _NAMES.get(array.dtype.newbyteorder("="))
    if name is None:
        raise TypeError(f"a tensor holds floats, integers or bools, not {array.dtype}")
    if wanted in _STORED_AS_WORDS and _DTYPES[wanted] == _DTYPES[name]:
        name = wanted
    dense = np.require(array, _DTYPES[name], ["C_CONTIGUOUS", "ALIGNED"])
    return _native.Tensor(name, array.shape, dense.reshape(-1).view(np.uint8), copy)


def exactly_as(array: Array, dtype: np.dtype[Any]) -> Array:
    """Rounds to a float dtype, but refuses a value that any other cannot hold."""
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected numbers, not {array.dtype}")
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype)
    if dtype.kind != "f" and not np.array_equal(converted, array):
        raise ValueError(f"a value does not fit {dtype}")
    return converted


def from_tensor(tensor: _native.Tensor) -> Any:
    """An array on the tensor's own memory, or a `str`. Fixed point comes back as float64."""
    name, shape, fractional = tensor.type
    data = memoryview(tensor)
    if name == "String":
        return str(data, "utf-8")
    if name in _DTYPES:
        return np.frombuffer(data, _DTYPES[name]).reshape(shape)
    if name not in ("Fixed64", "Fixed128"):
        raise TypeError(f"NumPy has no dtype for {name}")
    words = np.frombuffer(data, np.int64)
    raw = words.astype(np.float64)
    if name == "Fixed128":
        # The low word counts as signed too, so that small negative numbers do not cancel.
        raw = (raw[1::2] + (words[::2] < 0)) * 2.0**64 + raw[::2]
    return np.ldexp(raw, -fractional).reshape(shape)
