"""How values come into a computation, change their dtype or place, and leave it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymoose import _arrays
from pymoose.computation import dtypes, types
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression, Operand, emit

ShapeLike = Expression | Sequence[int] | int


def constant(
    value: Any,
    dtype: DType | None = None,
    vtype: types.ValueType | None = None,
    placement: Placement | None = None,
) -> Expression:
    """A number, array or string. It is part of the program, so every party can read it."""
    vtype = types.declared(dtype, vtype)
    if isinstance(value, str):
        if vtype not in (None, types.StringType()):
            raise ValueError(f"a string cannot be a constant of {vtype}")
        return _literal(value, types.StringType(), placement)
    if vtype == types.ShapeType():
        return _literal(list(value), types.ShapeType(), placement)
    if vtype is not None and not isinstance(vtype, types.TensorType):
        raise ValueError(f"numbers cannot be a constant of {vtype}")
    array = np.asarray(value)
    if vtype is not None and not isinstance(value, np.ndarray):
        if vtype.dtype.is_boolean and array.dtype != np.bool_:
            raise TypeError("a constant of bool_ is True or False, not a number")
        is_cut = vtype.dtype.is_integer and array.dtype.kind == "f"
        array = _array_for(np.trunc(array) if is_cut else array, vtype.dtype)
    own = dtypes.from_numpy(array.dtype)
    if own is None:
        raise NotImplementedError(f"a constant cannot have the dtype {array.dtype}")
    literal = _literal(array, types.TensorType(own), placement)
    return literal if vtype is None else cast(literal, vtype.dtype, placement)


def cast(x: Expression, dtype: Any, placement: Placement | None = None) -> Expression:
    """Converts to one of pymoose's or NumPy's dtypes. If `x` has it, `x` is not even moved."""
    target = dtypes.as_dtype(dtype)
    if not isinstance(x, Expression):
        raise ValueError(f"cast takes an expression, not {type(x).__name__}; see pm.constant")
    return x if x.dtype == target else emit("Cast", [x], placement, types.TensorType(target))


def identity(x: Expression, placement: Placement | None = None) -> Expression:
    """Moves `x` to the placement."""
    return emit("Identity", [x], placement)


def ones(shape: ShapeLike, dtype: DType, placement: Placement | None = None) -> Expression:
    """A tensor of that shape, all 1."""
    return emit("Ones", [as_shape(shape, placement)], placement, types.declared(dtype, None))


def zeros(shape: ShapeLike, dtype: DType, placement: Placement | None = None) -> Expression:
    """A tensor of that shape, all 0."""
    return emit("Zeros", [as_shape(shape, placement)], placement, types.declared(dtype, None))


def load(
    key: str | Expression,
    query: str | Expression = "",
    dtype: DType | None = None,
    vtype: types.ValueType | None = None,
    placement: Placement | None = None,
) -> Expression:
    """Reads from the host's storage. On a worker the key is a `.npy` or `.csv` file.

    On a replicated placement it is a `.shares` file, of which each party has its own.
    """
    strings = [_as_string(key, placement), _as_string(query, placement)]
    return emit("Load", strings, placement, types.declared(dtype, vtype) or types.UnknownType())


def save(
    key: str | Expression, value: Expression, placement: Placement | None = None
) -> Expression:
    """Writes to the host's storage, provided that the function returns the result.

    On a replicated placement each party writes its part to a `.shares` file, and learns nothing.
    """
    return emit("Save", [_as_string(key, placement), value], placement)


def output(tag: str, value: Expression, placement: Placement | None = None) -> Expression:
    """Names a result, and the host that learns it and hands it to the caller."""
    return emit("Output", [value], placement, tag=tag)


def decrypt(
    key: Expression,
    ciphertext: Expression,
    placement: Placement | None = None,
    *,
    tagged: bool = False,
) -> Expression:
    """Decrypts AES-128-GCM. With `tagged`, the ciphertext has its tag, which is checked."""
    return emit("Decrypt", [key, ciphertext], placement, tagged=tagged or None)


def as_shape(shape: ShapeLike, placement: Placement | None) -> Expression:
    if isinstance(shape, Expression):
        return shape
    extents = np.atleast_1d(shape).tolist()
    if not all(isinstance(extent, int) and extent >= 0 for extent in extents):
        raise ValueError(f"a shape is ints that are not negative, not {shape!r}")
    return _literal(extents, types.ShapeType(), placement)


def as_operands(values: Sequence[Operand], placement: Placement | None) -> list[Expression]:
    """Numbers and arrays become constants with the dtype of the first expression."""
    expressions = [value for value in values if isinstance(value, Expression)]
    if len(expressions) == len(values):
        return expressions
    dtype = expressions[0].dtype if expressions else dtypes.float64
    return [
        value
        if isinstance(value, Expression)
        else constant(_array_for(value, dtype), dtype, None, placement)
        for value in values
    ]


def as_list(arrays: Sequence[Operand], placement: Placement | None) -> list[Expression]:
    if not isinstance(arrays, list | tuple):
        raise ValueError(f"expected a list or tuple of expressions, not {type(arrays).__name__}")
    return as_operands(arrays, placement)


def _array_for(value: object, dtype: DType) -> _arrays.Array:
    held_as = np.uint64 if dtype == dtypes.ring64 else dtype.numpy_dtype or np.float64
    return _arrays.exactly_as(np.asarray(value), np.dtype(held_as))


def _literal(value: object, vtype: types.ValueType, placement: Placement | None) -> Expression:
    tensor = _arrays.to_tensor(value, vtype.ir_name, copy=True)
    return emit("Constant", [], placement, vtype, value=tensor)


def _as_string(text: str | Expression, placement: Placement | None) -> Expression:
    if isinstance(text, Expression):
        return text
    if not isinstance(text, str):
        raise ValueError(f"a key or query is a str or a string expression, not {text!r}")
    return constant(text, placement=placement)
