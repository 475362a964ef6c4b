"""The language in which computations are written."""

from pymoose.edsl import arrangement as arrangement
from pymoose.edsl import base as base
from pymoose.edsl import tracer as tracer
from pymoose.edsl.base import *  # noqa: F403
