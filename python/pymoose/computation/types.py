"""The types of values. They compare by value."""

import dataclasses
import functools
from typing import ClassVar

from pymoose.computation import dtypes
from pymoose.computation.dtypes import DType

__all__ = [
    "AesKeyType",
    "AesTensorType",
    "BytesType",
    "FloatType",
    "IntType",
    "ShapeType",
    "StringType",
    "TensorType",
    "UnitType",
]

# A dtype's name in the IR, with its integral and fractional bits.
TypeFields = tuple[str, int, int]


@dataclasses.dataclass(frozen=True)
class ValueType:
    ir_name: ClassVar[str | None] = None

    def to_ir(self) -> TypeFields:
        if self.ir_name is None:
            raise TypeError(f"no operation takes {self}; use a TensorType, which may be 0-d")
        return self.ir_name, 0, 0


class UnknownType(ValueType):
    ir_name = "Unknown"


class UnitType(ValueType):
    ir_name = "Unit"


class StringType(ValueType):
    ir_name = "String"


class ShapeType(ValueType):
    ir_name = "Shape"


class AesKeyType(ValueType):
    ir_name = "AesKey"


class IntType(ValueType):
    pass


class FloatType(ValueType):
    pass


class BytesType(ValueType):
    pass


@dataclasses.dataclass(frozen=True)
class TensorType(ValueType):
    dtype: DType

    def __post_init__(self) -> None:
        if not isinstance(self.dtype, DType):
            raise ValueError(f"a TensorType needs a dtype such as pm.float64, not {self.dtype!r}")

    def to_ir(self) -> TypeFields:
        dtype = self.dtype
        return dtype.ir_name, dtype.integral_precision or 0, dtype.fractional_precision or 0


@dataclasses.dataclass(frozen=True)
class AesTensorType(ValueType):
    dtype: DType

    def __post_init__(self) -> None:
        if not isinstance(self.dtype, DType) or not self.dtype.is_fixedpoint:
            raise ValueError(f"an AesTensorType needs a fixed dtype, not {self.dtype!r}")

    def to_ir(self) -> TypeFields:
        return "AesTensor", *TensorType(self.dtype).to_ir()[1:]


@functools.cache
def from_ir(fields: TypeFields) -> ValueType:
    name, integral, fractional = fields
    if dtype := dtypes.from_ir(name, integral, fractional):
        return TensorType(dtype)
    if name == "AesTensor":
        return AesTensorType(dtypes.fixed(integral, fractional))
    plain = (UnitType, StringType, ShapeType, AesKeyType)
    return next((kind for kind in plain if kind.ir_name == name), UnknownType)()


def declared(dtype: DType | None, vtype: ValueType | None) -> ValueType | None:
    """`dtype` abbreviates `vtype=TensorType(dtype)`."""
    if vtype is not None and not isinstance(vtype, ValueType):
        raise ValueError(f"a vtype is a type such as pm.TensorType(pm.float64), not {vtype!r}")
    if dtype is None:
        return vtype
    tensor = TensorType(dtypes.as_dtype(dtype))
    if vtype not in (None, tensor):
        raise ValueError(f"dtype={dtype} conflicts with vtype={vtype}")
    return tensor
