"""Import paths, dtypes, types and placements."""

import importlib
import logging
import subprocess
import sys
import threading

import numpy as np
import pytest

import pymoose as pm
from parties import NAMES, Q, alice, assert_close, bob, carole, dave, mirror, rep, run, value
from pymoose import logger
from pymoose.computation import dtypes, types


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "": "Argument computation trace trace_and_compile get_current_placement "
        "get_current_runtime set_current_runtime "
        "LocalMooseRuntime GrpcMooseRuntime MooseComputation elk_compiler "
        "float32 float64 bool_ uint64 int32 int64 ring64 fixed TensorType StringType UnitType "
        "ShapeType AesKeyType AesTensorType IntType FloatType BytesType",
        ".runtime": "LocalMooseRuntime GrpcMooseRuntime",
        ".computation.types": "UnknownType ValueType TensorType",
        ".computation.dtypes": "DType uint32 fixed",
        ".computation.utils": "serialize_computation deserialize_computation",
        ".edsl": "add host_placement Argument computation",
        ".edsl.base": "add replicated_placement Argument computation AbstractComputation",
        ".edsl.tracer": "trace trace_and_compile",
    }.items(),
)
def test_import_paths(module, names):
    assert set(names.split()) <= set(vars(importlib.import_module("pymoose" + module)))


def test_imports_only_numpy_and_keeps_the_decorator():
    script = """
import sys
from pymoose.computation import utils
import pymoose as pm
import pymoose.computation.types as types
assert isinstance(pm.computation(len), pm.edsl.base.AbstractComputation)
assert types.TensorType is pm.TensorType and pm.computation.utils is utils
assert not {"grpc", "onnx", "msgpack", "google.protobuf"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_logger():
    usual = logger.get_logger()
    assert usual is logging.getLogger("moose")
    logger.set_logger(logging.getLogger("other"))
    assert logger.get_logger().name == "other"
    logger.set_logger(usual)


@pytest.mark.parametrize(
    ("dtype", "name", "short", "numpy", "ir", "flags"),
    [
        (pm.float32, "float32", "f32", np.float32, "Float32", "native float signed"),
        (pm.float64, "float64", "f64", np.float64, "Float64", "native float signed"),
        (pm.bool_, "bool_", "bool", np.bool_, "Bool", "native boolean"),
        (pm.uint64, "uint64", "u64", np.uint64, "Uint64", "native integer"),
        (dtypes.uint32, "uint32", "u32", np.uint32, "Uint32", "native integer"),
        (pm.int32, "int32", "i32", np.int32, "Int32", "native integer signed"),
        (pm.int64, "int64", "i64", np.int64, "Int64", "native integer signed"),
        (pm.ring64, "ring64", "ring64", None, "Ring64", ""),
        (pm.fixed(8, 27), "fixed8_27", "q8.27", None, "Fixed128(8, 27)", "fixedpoint signed"),
        (
            pm.fixed(8, 16, ring=64),
            *("fixed8_16_ring64", "q8.16_ring64", None, "Fixed64(8, 16)", "fixedpoint signed"),
        ),
    ],
)
def test_dtypes(dtype, name, short, numpy, ir, flags):
    assert (str(dtype), dtype.name, repr(dtype), dtype.numpy_dtype) == (name, name, short, numpy)
    kinds = ["native", "fixedpoint", "integer", "float", "signed", "boolean"]
    assert {kind for kind in kinds if getattr(dtype, f"is_{kind}")} == set(flags.split())
    assert value(dtype).vtype == pm.TensorType(dtype)
    assert f"-> Tensor<{ir}> " in pm.computation(lambda: value(dtype)).to_textual()


def test_types_compare_by_value():
    assert {pm.fixed(8, 27), pm.fixed(8, 27)} == {pm.fixed(8, 27)}
    assert pm.fixed(8, 27) not in (pm.fixed(8, 26), pm.fixed(8, 27, ring=64))
    assert (Q.integral_precision, Q.fractional_precision) == (24, 40)
    assert pm.StringType() == pm.StringType() != pm.UnitType()
    assert pm.TensorType(Q) == pm.TensorType(Q) != pm.AesTensorType(Q)


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (TypeError, lambda: pm.fixed(8.0, 27)),
        (ValueError, lambda: pm.fixed(8, 27, ring=32)),
        (ValueError, lambda: pm.fixed(-1, 27)),
        (ValueError, lambda: pm.TensorType(np.float64)),
        (ValueError, lambda: pm.AesTensorType(pm.float64)),
        (TypeError, lambda: pm.load("key", vtype=pm.IntType(), placement=alice)),
        (ValueError, lambda: pm.add(value(pm.float32), value(pm.float64), alice)),
        (ValueError, lambda: pm.add(value(Q), value(pm.fixed(24, 39)), alice)),
        (AssertionError, lambda: pm.less(value(Q), value(pm.float64), alice)),
        (IndexError, lambda: pm.identity(value())),
        (IndexError, pm.get_current_placement),
        (TypeError, lambda: pm.identity(value(), "alice")),
        (TypeError, lambda: iter(rep)),
        (AttributeError, lambda: pm.no_such_function),
    ],
)
def test_refusals(error, make):
    with pytest.raises(error):
        make()


def test_value_types_in_the_ir():
    def shapes():
        x = pm.load("key", vtype=types.UnknownType(), placement=alice)
        return pm.shape(x, alice), pm.shape(value(Q), rep), pm.save("key", x, alice)

    text = pm.computation(shapes).to_textual()
    for name in ("HostString", "Unknown", "Shape<Host>", "Shape<Replicated>", "HostUnit"):
        assert f"-> {name} " in text


def test_integral_bits_are_no_range_check():
    def largest():
        values = [pm.constant(v, pm.fixed(8, 27), placement=alice) for v in (521.0, -400.0, 3.0)]
        return pm.cast(pm.maximum(values, rep), pm.float64, bob)

    assert run(largest)["output_0"] == 521


def test_placements_compare_by_kind_and_fields():
    assert pm.host_placement("alice") == alice != bob
    assert {pm.replicated_placement("rep", (alice, bob, carole)), rep} == {rep}
    assert pm.mirrored_placement("rep", rep.players) != rep
    assert (rep.name, [player.name for player in rep.players]) == ("rep", NAMES[:3])


def test_placements_nest_and_belong_to_a_thread():
    seen = []

    def other_thread():
        bob.__enter__()
        seen.append(pm.get_current_placement())

    with alice as entered:
        with rep:
            assert pm.identity(value()).placement == pm.get_current_placement() == rep
        thread = threading.Thread(target=other_thread)
        thread.start()
        thread.join()
        assert (entered, pm.get_current_placement(), seen) == (None, alice, [bob])


@pytest.mark.parametrize("members", [[alice, bob], [alice, bob, alice]])
def test_three_different_members(members):
    wrong = pm.replicated_placement("wrong", members)
    with pytest.raises(RuntimeError, match="members"):
        run(lambda: pm.identity(pm.identity(value(Q), wrong), alice))


def test_values_move_between_all_placements():
    other = pm.replicated_placement("other", [bob, carole, dave])

    def moves(x: pm.Argument(alice, pm.float64)):
        public = pm.constant(2.0, Q, placement=mirror)
        y = pm.mul(pm.cast(x, Q, bob), public, rep)
        y = pm.add(pm.mul(y, y, other), public, rep)
        return pm.cast(pm.add(y, public, dave), pm.float64, dave)

    assert_close(run(moves, x=np.array([1.5, -2]))["output_0"], [13.0, 20])


def test_names_with_a_dash():
    host = pm.host_placement("player-0")
    comp = pm.computation(lambda: pm.constant(1.0, pm.float64, placement=host))
    assert pm.LocalMooseRuntime(["player-0"]).evaluate_computation(comp) == {"output_0": 1}
