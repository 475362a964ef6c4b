"""From a decorated function to its operations."""

from collections.abc import Sequence

from pymoose.compiled import MooseComputation
from pymoose.computation.computation import Computation
from pymoose.edsl.abstract import AbstractComputation


def trace(abstract_computation: AbstractComputation) -> Computation:
    """Runs the function on symbolic arguments."""
    if not isinstance(abstract_computation, AbstractComputation):
        raise ValueError("trace takes a function that is decorated with @pm.computation")
    return abstract_computation.traced()


def trace_and_compile(
    abstract_computation: AbstractComputation, compiler_passes: Sequence[str] | None = None
) -> MooseComputation:
    return MooseComputation(trace(abstract_computation).compiled(compiler_passes))
