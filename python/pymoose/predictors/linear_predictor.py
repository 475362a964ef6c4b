"""Linear and logistic models."""

import enum

import numpy as np
import numpy.typing as npt

from pymoose.predictors._chain import ML, Chain, reals
from pymoose.predictors.model import Model


class PostTransform(enum.Enum):
    NONE = 1
    SIGMOID = 2
    SOFTMAX = 3


class LinearRegressor(Model):
    """`coeffs` is `(targets, features)` or a vector. Predicts `(rows, targets)`."""

    _operators = ("LinearRegressor",)

    def __init__(self, coeffs: npt.ArrayLike, intercepts: npt.ArrayLike | None = None) -> None:
        super().__init__(_scores(coeffs, intercepts).finish())


class LinearClassifier(Model):
    """`coeffs` has a row for each class. Predicts `(rows, classes)`."""

    _operators = ("LinearClassifier",)

    def __init__(
        self,
        coeffs: npt.ArrayLike,
        intercepts: npt.ArrayLike | None = None,
        post_transform: PostTransform | None = None,
    ) -> None:
        chain = _scores(coeffs, intercepts)
        transform = PostTransform(post_transform or PostTransform.NONE)
        if transform is PostTransform.SOFTMAX:
            chain.add("Softmax")
        if transform is PostTransform.SIGMOID:
            chain.add("Sigmoid")
            if len(np.atleast_2d(reals(coeffs))) > 2:
                chain.add("Normalizer", domain=ML, norm="L1")
        super().__init__(chain.finish())


def _scores(coeffs: npt.ArrayLike, intercepts: npt.ArrayLike | None) -> Chain:
    rows = np.atleast_2d(reals(coeffs))
    if rows.ndim != 2:
        raise ValueError(f"coeffs must be a vector or a matrix, not of shape {rows.shape}")
    if intercepts is not None and reals(intercepts).size not in (1, len(rows)):
        raise ValueError(f"there must be an intercept for each of the {len(rows)} rows of coeffs")
    chain = Chain(rows.shape[1])
    chain.dense(rows.T, intercepts)
    return chain
