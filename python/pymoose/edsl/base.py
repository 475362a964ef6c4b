"""The language: placements, operations and the decorator."""

from pymoose.computation.placements import (
    get_current_placement,
    host_placement,
    mirrored_placement,
    replicated_placement,
)
from pymoose.edsl.abstract import AbstractComputation, Argument, computation, inline
from pymoose.edsl.arithmetic import (
    add,
    add_n,
    div,
    dot,
    erf,
    exp,
    floor,
    gelu,
    inverse,
    log,
    log2,
    matmul,
    mul,
    neg,
    pow2,
    power,
    reciprocal,
    rsqrt,
    sigmoid,
    sqrt,
    square,
    sub,
    tanh,
)
from pymoose.edsl.arrangement import (
    arange,
    atleast_2d,
    broadcast_to,
    concatenate,
    expand_dims,
    index_axis,
    reshape,
    select,
    shape,
    size,
    sliced,
    squeeze,
    stack,
    strided_slice,
    transpose,
)
from pymoose.edsl.expression import Expression
from pymoose.edsl.gradients import grad, value_and_grad
from pymoose.edsl.loops import batch, for_batches, fori_loop, set_at
from pymoose.edsl.noise import add_gaussian_noise, add_laplace_noise
from pymoose.edsl.order import (
    abs,
    check,
    clip,
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    mux,
    not_equal,
    relu,
    sign,
    where,
)
from pymoose.edsl.reductions import argmax, cumsum, max, mean, min, softmax, sum
from pymoose.edsl.sorting import argsort, quantile, shuffle, sort, sort_by, take, top_k
from pymoose.edsl.table import apply
from pymoose.edsl.values import cast, constant, decrypt, identity, load, ones, output, save, zeros
from pymoose.runtime import get_current_runtime, set_current_runtime

# fmt: off
__all__ = [
    "get_current_placement", "host_placement", "mirrored_placement", "replicated_placement",
    "AbstractComputation", "Argument", "computation", "inline",
    "add", "add_n", "div", "dot", "erf", "exp", "floor", "gelu", "inverse", "log", "log2", "mul",
    "neg", "pow2", "power", "reciprocal", "rsqrt", "sigmoid", "sqrt", "square", "sub", "tanh",
    "atleast_2d", "broadcast_to", "concatenate", "expand_dims", "index_axis", "reshape", "select",
    "shape", "sliced", "squeeze", "stack", "strided_slice", "transpose",
    "Expression",
    "abs", "clip", "equal", "greater", "greater_equal", "less", "less_equal", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mux", "not_equal", "relu",
    "sign", "where", "check",
    "argmax", "cumsum", "max", "mean", "min", "softmax", "sum",
    "arange", "matmul", "size",
    "argsort", "quantile", "shuffle", "sort", "sort_by", "take", "top_k",
    "batch", "for_batches", "fori_loop", "set_at", "grad", "value_and_grad",
    "add_gaussian_noise", "add_laplace_noise",
    "apply",
    "cast", "constant", "decrypt", "identity", "load", "ones", "output", "save", "zeros",
    "get_current_runtime", "set_current_runtime",
]
# fmt: on
