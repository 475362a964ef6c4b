"""Placements, and short ways to run a function on them."""

import inspect

import numpy as np

import pymoose as pm
from pymoose.computation import dtypes

NAMES = ["alice", "bob", "carole", "dave"]
alice, bob, carole, dave = map(pm.host_placement, NAMES)
rep = pm.replicated_placement("rep", [alice, bob, carole])
mirror = pm.mirrored_placement("mirror", [alice, bob, carole])
Q = pm.fixed(24, 40)

RUNTIME = pm.LocalMooseRuntime(NAMES)


def run(function, **arguments):
    return RUNTIME.evaluate_computation(pm.computation(function), arguments)


def computation_on(placement, function, arrays, fixed=None):
    """Alice and bob bring the arrays in turn, floats as `fixed`; carole gets the result."""
    owners = [(alice, bob)[i % 2] for i in range(len(arrays))]

    def body(*values):
        if fixed:
            pairs = zip(values, owners, strict=True)
            values = [pm.cast(x, fixed, owner) if x.dtype.is_float else x for x, owner in pairs]
        with placement:
            result = function(*values)
        with carole:
            return pm.output("z", pm.cast(result, pm.float64) if is_fixed(result) else result)

    body.__signature__ = inspect.Signature(
        inspect.Parameter(
            f"in{i}",
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            annotation=pm.Argument(owner, dtypes.from_numpy(array.dtype)),
        )
        for i, (owner, array) in enumerate(zip(owners, arrays, strict=True))
    )
    return pm.computation(body), {f"in{i}": array for i, array in enumerate(arrays)}


def is_fixed(x):
    return isinstance(x.vtype, pm.TensorType) and x.dtype.is_fixedpoint


def on(placement, function, *arrays, fixed=None):
    arrays = [np.asarray(array) for array in arrays]
    return RUNTIME.evaluate_computation(*computation_on(placement, function, arrays, fixed))["z"]


def secretly(function, *arrays, fixed=Q):
    return on(rep, function, *arrays, fixed=fixed)


def value(dtype=pm.float64):
    """Some expression of that dtype."""
    return pm.load("key", dtype=dtype, placement=alice)


def assert_close(actual, expected, tolerance=1e-7):
    expected = np.asarray(expected)
    assert isinstance(actual, np.ndarray)
    assert actual.shape == expected.shape
    assert (actual.dtype == bool) == (expected.dtype == bool)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def next_line():
    frame = inspect.currentframe().f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno + 1}: "
