"""The types of a tensor's elements."""

import dataclasses
from typing import Any

import numpy as np

__all__ = ["bool_", "fixed", "float32", "float64", "int32", "int64", "ring64", "uint64"]


@dataclasses.dataclass(frozen=True, repr=False)
class DType:
    """Compares and hashes by value."""

    name: str
    short_name: str
    ir_name: str
    numpy_dtype: type[np.generic] | None = None
    integral_precision: int | None = None
    fractional_precision: int | None = None

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.short_name

    @property
    def is_native(self) -> bool:
        return self.numpy_dtype is not None

    @property
    def is_fixedpoint(self) -> bool:
        return self.fractional_precision is not None

    @property
    def is_integer(self) -> bool:
        return self.ir_name.startswith(("Int", "Uint"))

    @property
    def is_float(self) -> bool:
        return self.ir_name.startswith("Float")

    @property
    def is_signed(self) -> bool:
        return self.ir_name.startswith(("Int", "Float", "Fixed"))

    @property
    def is_boolean(self) -> bool:
        return self.ir_name == "Bit"


float32 = DType("float32", "f32", "Float32", np.float32)
float64 = DType("float64", "f64", "Float64", np.float64)
int32 = DType("int32", "i32", "Int32", np.int32)
int64 = DType("int64", "i64", "Int64", np.int64)
uint32 = DType("uint32", "u32", "Uint32", np.uint32)
uint64 = DType("uint64", "u64", "Uint64", np.uint64)
bool_ = DType("bool_", "bool", "Bit", np.bool_)
ring64 = DType("ring64", "ring64", "Ring64")

_PLAIN = (float32, float64, int32, int64, uint32, uint64, bool_, ring64)
_BY_IR_NAME = {dtype.ir_name: dtype for dtype in _PLAIN}
_BY_NUMPY: dict[np.dtype[Any], DType] = {np.dtype(d.numpy_dtype): d for d in _PLAIN if d.is_native}


def fixed(integ: int, frac: int, ring: int = 128) -> DType:
    """Fixed point with `frac` bits after the point, on a ring of 128 bits or, faster, of 64."""
    if not isinstance(integ, int) or not isinstance(frac, int):
        raise TypeError(f"the precision is two ints, not {integ!r} and {frac!r}")
    if ring not in (64, 128):
        raise ValueError(f"the ring has 64 or 128 bits, not {ring!r}")
    if not (0 <= integ <= ring and 0 <= frac <= ring):
        raise ValueError(f"the precision ({integ}, {frac}) does not fit a ring of {ring} bits")
    suffix = "" if ring == 128 else "_ring64"
    name, short_name = f"fixed{integ}_{frac}{suffix}", f"q{integ}.{frac}{suffix}"
    return DType(name, short_name, f"Fixed{ring}", None, integ, frac)


def from_ir(name: str, integral: int, fractional: int) -> DType | None:
    if name in ("Fixed64", "Fixed128"):
        return fixed(integral, fractional, int(name.removeprefix("Fixed")))
    return _BY_IR_NAME.get(name)


def from_numpy(dtype: np.dtype[Any]) -> DType | None:
    return _BY_NUMPY.get(dtype.newbyteorder("="))


def as_dtype(dtype: Any) -> DType:
    """Takes NumPy's dtypes too."""
    if isinstance(dtype, DType):
        return dtype
    found = from_numpy(np.dtype(dtype)) if isinstance(dtype, np.dtype | type) else None
    if found is None:
        raise ValueError(f"{dtype!r} is not a dtype that tensors can have")
    return found
