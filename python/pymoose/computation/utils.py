"""Traced computations as bytes."""

from pymoose import _native
from pymoose.computation.computation import Computation


def serialize_computation(computation: Computation) -> bytes:
    if not isinstance(computation, Computation):
        raise ValueError(f"expected the result of trace(), not {type(computation).__name__}")
    return computation.graph.write("textual")


def deserialize_computation(bytes_stream: bytes) -> Computation:
    return Computation(_native.Graph.read(bytes(bytes_stream), "textual", "computation.moose"))
