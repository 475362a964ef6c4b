"""The compiler, under Moose's name for it."""

from collections.abc import Sequence

from pymoose.compiled import MooseComputation
from pymoose.computation.utils import deserialize_computation


def compile_computation(
    computation: bytes, passes: Sequence[str] | None = None
) -> MooseComputation:
    """Runs passes, by default Moose's, on the bytes from `serialize_computation`."""
    return MooseComputation(deserialize_computation(computation).compiled(passes))
