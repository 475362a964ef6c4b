"""The dtypes that predictors use unless they are told otherwise."""

from pymoose.computation import dtypes

DEFAULT_FLOAT_DTYPE = dtypes.float64
DEFAULT_FIXED_DTYPE = dtypes.fixed(24, 40)
