"""Secure three-party computation on NumPy arrays. See docs/python-tutorial.md."""

from typing import TYPE_CHECKING

from pymoose import _native
from pymoose import edsl as edsl
from pymoose import elk_compiler as elk_compiler
from pymoose import predictors as predictors
from pymoose import tables as tables
from pymoose.cluster import LocalCluster as LocalCluster
from pymoose.cluster import local_cluster as local_cluster
from pymoose.compiled import MooseComputation as MooseComputation
from pymoose.computation.computation import Computation as Computation
from pymoose.computation.dtypes import *  # noqa: F403
from pymoose.computation.types import *  # noqa: F403
from pymoose.edsl.base import *  # noqa: F403
from pymoose.edsl.tracer import trace as trace
from pymoose.edsl.tracer import trace_and_compile as trace_and_compile
from pymoose.runtime import GrpcMooseRuntime as GrpcMooseRuntime
from pymoose.runtime import Links as Links
from pymoose.runtime import LocalMooseRuntime as LocalMooseRuntime
from pymoose.tables import Series as Series
from pymoose.tables import Summary as Summary
from pymoose.tables import Table as Table
from pymoose.tables import concat as concat
from pymoose.tables import read_csv as read_csv
from pymoose.tables import read_result as read_result

# isort: split
from pymoose import learn as learn  # It is written with the names above.

__version__ = _native.version

if not TYPE_CHECKING:
    from pymoose.computation import dtypes, placements, types, utils

    # The decorator hides the subpackage of its name, so it stands in for it.
    vars(edsl.computation).update(dtypes=dtypes, placements=placements, types=types, utils=utils)
    del dtypes, placements, types, utils

    # An operator without a function of its own gets one from the table.
    __getattr__ = edsl.table.function_named
