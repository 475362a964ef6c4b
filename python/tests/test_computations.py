"""The decorator, tracing, and access to the compiler."""

import re
from typing import Annotated

import numpy as np
import pytest

import pymoose as pm
from parties import NAMES, RUNTIME, Q, alice, assert_close, bob, carole, next_line, rep, run
from pymoose import _commands
from pymoose.computation import utils


@pm.computation
def product(x: pm.Argument(alice, pm.float64), y: pm.Argument(bob, dtype=pm.float64)):
    with rep:
        z = pm.cast(x, Q, alice) * pm.cast(y, Q, bob)
    with carole:
        return pm.output("z", pm.cast(z, pm.float64))


@pm.computation
def constants():
    with alice:
        x = pm.constant(np.array([1.0, 2.0, 3.0]), Q)[::-1] * pm.constant(2.0, Q)
    with rep:
        x = pm.tanh(x)
    return pm.output("z", pm.cast(x, pm.float64, bob), bob)


XY = {"x": np.array([1.0, -2.0]), "y": np.array(3.0)}


@pytest.fixture
def default_runtime():
    assert pm.get_current_runtime() is None
    RUNTIME.set_default()
    assert pm.get_current_runtime() is RUNTIME
    yield
    pm.set_current_runtime(None)


def names_in(comp):
    return [line.split(" = ")[0] for line in comp.to_textual().splitlines()]


def test_call_binds_by_name(default_runtime):
    assert_close(product(XY["x"], y=XY["y"])["z"], [3.0, -6])
    for args, kwargs in [((1, 2, 3), {}), ((1,), {"x": 1}), ((1,), {}), ((1, 2), {"w": 1})]:
        with pytest.raises(ValueError, match="product"):
            product(*args, **kwargs)


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (RuntimeError, lambda: product(**XY)),
        (TypeError, lambda: pm.computation(3)),
        (TypeError, lambda: pm.computation(len, role_map=["alice"])),
        (ValueError, lambda: pm.Argument(alice, pm.float64, pm.TensorType(pm.float32))),
        (ValueError, lambda: pm.trace(pm.computation(lambda x: x))),
        (ValueError, lambda: pm.trace(pm.computation(lambda: None))),
        (ValueError, lambda: pm.trace(product.with_role_map({"alice": "bob"}))),
        (ValueError, lambda: RUNTIME.evaluate_computation(product.func)),
    ],
)
def test_refusals(error, make):
    with pytest.raises(error):
        make()


def test_other_annotations():
    def f(x: "pm.Argument(alice, pm.float64)", *, y: Annotated[int, pm.Argument(bob, pm.float64)]):
        return pm.add(x, y, carole)

    assert_close(run(f, **XY)["output_0"], [4.0, 1])


def test_role_maps():
    swapped = pm.computation(role_map={"alice": "bob", "bob": "alice"})(product.func)
    assert re.search(r"^x = .*@Host\(bob\)$", swapped.to_textual(), re.M)
    assert "@Replicated(bob, alice, carole)" in swapped.to_textual()
    assert pm.trace(swapped.with_role_map({})) == pm.trace(product) != pm.trace(swapped)


def test_keeps_what_the_results_need_under_mooses_names():
    def f(u: pm.Argument(alice, pm.float64), unused: pm.Argument(bob, pm.float64)):
        with alice:
            pm.save("never", u)
            twice = pm.square(u)
            both = pm.concatenate([twice, pm.sliced(twice, 0, 1)])
            return pm.output("a", both), pm.save("s", twice), pm.logical_and(u > u, u < u)

    assert names_in(pm.computation(f)) == [
        *("u", "mul_0", "slice_0", "concatenate_0", "output_0", "constant_0", "save_0"),
        *("output_1", "greater_0", "less_0", "and_0", "output_2"),
    ]
    runtime = pm.LocalMooseRuntime(NAMES)
    assert list(runtime.evaluate_computation(pm.computation(f), {"u": [2.0]})) == ["a", "output_2"]
    assert runtime.read_value_from_storage("alice", "s") == [4]
    with pytest.raises(RuntimeError, match="never"):
        runtime.read_value_from_storage("alice", "never")


def test_a_parameter_named_like_an_operation():
    def f(add_0: pm.Argument(alice, pm.float64)):
        return pm.add(add_0, add_0, alice)

    assert run(f, add_0=2.0) == {"output_0": 4}


def test_a_result_must_be_on_a_host():
    line = next_line()
    comp = pm.computation(lambda: pm.identity(pm.constant(1.0, Q, placement=alice), rep))
    assert pm.trace_and_compile(comp, []).to_bytes()
    with pytest.raises(RuntimeError, match=re.escape(line) + ".*needs a host"):
        RUNTIME.evaluate_computation(comp)


def test_expressions_made_outside_a_function():
    outside = pm.constant(np.array([1.0, 2.0]), placement=alice)
    assert_close(run(lambda: pm.sum(outside, placement=bob))["output_0"], 3.0)


def test_each_call_traces_anew_but_equal_traces_share_a_program():
    weights = np.array([1.0])
    comp = pm.computation(lambda: pm.constant(weights, placement=alice))
    first = pm.trace(comp)
    assert pm.trace(comp).program is first.program
    weights[0] = 5
    assert RUNTIME.evaluate_computation(comp)["output_0"] == 5
    assert RUNTIME.evaluate_computation(first)["output_0"] == 1


def test_errors_name_the_users_line():
    with pytest.raises(ValueError, match="must have one type") as raised:
        line = next_line()
        pm.add(pm.constant(1.0, Q, placement=alice), pm.constant(1.0, placement=alice), alice)
    assert str(raised.value).startswith(line)

    here = f"{__file__}:{product.func.__code__.co_firstlineno + 3}: mul_0"
    with pytest.raises(RuntimeError, match=re.escape(here) + ".*do not broadcast"):
        RUNTIME.evaluate_computation(product, {"x": np.ones(2), "y": np.ones(3)})
    assert __file__ not in product.to_textual()


def test_inline():
    def outer(v: pm.Argument(bob, pm.float64)):
        z = pm.inline(product, {"x": v}, {"carole": "dave"})["z"]
        assert z.placement.name == "dave"
        return z

    assert_close(run(outer, v=np.array(2.0), y=np.array(4.0))["output_0"], 8.0)
    with pytest.raises(ValueError, match='no Input named "w"'):
        pm.inline(product, {"w": pm.constant(1.0, placement=bob)})
    with pytest.raises(ValueError, match="must be Tensor<Float64>"):
        pm.inline(product, {"x": pm.constant(1.0, Q, placement=bob)})


@pytest.mark.parametrize("comp", [product, constants])
def test_serialization(comp, tmp_path):
    traced = pm.trace(comp)
    data = utils.serialize_computation(traced)
    assert utils.deserialize_computation(data) == traced
    expected = RUNTIME.evaluate_computation(traced, XY)["z"]

    for passes in (None, []):
        compiled = pm.elk_compiler.compile_computation(data, passes)
        compiled.to_disk(str(tmp_path / "program.moose"))
        for copy in (
            pm.MooseComputation.from_bytes(compiled.to_bytes()),
            pm.MooseComputation.from_disk(str(tmp_path / "program.moose")),
            pm.MooseComputation.from_textual(compiled.to_textual()),
        ):
            assert copy.to_bytes() == compiled.to_bytes()
            assert_close(RUNTIME.evaluate_compiled(copy, XY)["z"], expected)


def test_passes(capsys):
    assert "Send" in pm.trace_and_compile(constants).to_textual()
    assert "Send" not in pm.trace_and_compile(constants, ["typing", "wellformed"]).to_textual()
    pm.trace_and_compile(product, ["dump"])
    assert capsys.readouterr().out == product.to_textual()
    assert_close(RUNTIME.evaluate_computation(product, XY, ["print"])["z"], [3.0, -6])
    assert capsys.readouterr().out == product.to_dot()
    with pytest.raises(RuntimeError, match="unknown pass"):
        RUNTIME.evaluate_computation(product, XY, ["typo"])


@pytest.mark.parametrize(
    "read",
    [
        lambda: pm.MooseComputation.from_bytes(b"\x93nonsense"),
        lambda: pm.MooseComputation.from_textual("x = "),
        lambda: pm.MooseComputation.from_disk("no/such/file"),
        lambda: pm.elk_compiler.compile_computation(b"\xff\xfe"),
    ],
)
def test_bad_files(read):
    with pytest.raises(RuntimeError):
        read()


def test_saves_the_program_that_runs(tmp_path):
    product.save(tmp_path / "product.moose")
    loaded = pm.Computation.load(tmp_path / "product.moose")
    assert loaded == pm.trace(product)
    assert_close(RUNTIME.evaluate_computation(loaded, XY)["z"], [3.0, -6])


def test_cost_is_what_a_run_takes():
    cost = product.cost({"x": (1000,), "y": np.ones(1000)})
    rounds, *sent = map(int, re.search(r"^Total(.*)", cost, re.M)[1].split())
    RUNTIME.evaluate_computation(product, {"x": np.ones(1000), "y": np.ones(1000)})
    assert rounds == max(party.rounds for party in RUNTIME.last_stats.values())
    for role, predicted in zip(NAMES, sent, strict=False):
        assert 0 <= RUNTIME.last_stats[role].bytes_sent - predicted < 1000  # The handshake.
    with pytest.raises(ValueError, match="'y'"):
        product.cost({"x": (3,)})


def test_draws_itself_in_a_notebook():
    bundle = product._repr_mimebundle_(include=None, exclude=None)
    assert "<svg" in bundle["image/svg+xml"] and "mul_0" in bundle["image/svg+xml"]


def test_disclosure():
    text = product.disclosure()
    assert re.search(r"carole.*mul_0|mul_0.*carole", text) and repr(text) == text
    assert "carole" in product.disclosure(carole)
    with pytest.raises(RuntimeError, match="no such role"):
        product.disclosure("dave")


def test_rehearsal():
    rehearsal = product.rehearse({"x": np.array([0.1, -2.0]), "y": np.array(3.0)})
    row = next(row for row in rehearsal.operations if row.name == "mul_0")
    assert row.largest == 6 and 0 < row.error < 1e-10 and row.headroom > 20
    assert rehearsal.failure is None and "mul_0 = Mul" in repr(rehearsal)
    assert __file__ in product.rehearse({"x": 1e30, "y": 1.0}).failure

    loading = pm.computation(lambda: pm.load("x", dtype=pm.float64, placement=alice))
    assert loading.rehearse(storage={alice: {"x": -7.0}}).operations[0].largest == 7


def test_the_default_passes_are_mooses():
    serialized = utils.serialize_computation(pm.trace(product))
    names = ["typing", "deprecatedShape", "lowering", "prune", "networking", "toposort"]
    named, default = (
        pm.elk_compiler.compile_computation(serialized, each) for each in (names, None)
    )
    assert named.to_bytes() == default.to_bytes()


def test_no_passes_accept_what_could_not_run():
    text = """x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(alice)
y = Inverse: (Tensor<Float64>) -> Tensor<Float64> (x) @Replicated(alice, bob, carole)
z = Output{tag = "z"}: (Tensor<Float64>) -> Tensor<Float64> (y) @Host(bob)"""
    serialized = utils.serialize_computation(pm.MooseComputation.from_textual(text).traced())
    assert "Inverse" in pm.elk_compiler.compile_computation(serialized, []).to_textual()
    with pytest.raises(RuntimeError, match="Inverse"):
        pm.elk_compiler.compile_computation(serialized)


def test_the_command_runs_what_python_wrote_to_disk(tmp_path):
    compiled = pm.elk_compiler.compile_computation(utils.serialize_computation(pm.trace(product)))
    compiled.to_disk(str(tmp_path / "product.bin"))
    flags = ["-i", "msgpack", "--input=x=6", "--input=y=7", "--output-dir=."]
    _commands.moose("run", "product.bin", *flags, folder=tmp_path)
    assert_close(np.load(tmp_path / "z.npy"), 42.0)
