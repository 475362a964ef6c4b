"""scikit-learn's multilayer perceptrons."""

import enum
from collections.abc import Sequence
from typing import Any

import numpy.typing as npt

from pymoose.computation.dtypes import DType
from pymoose.edsl.expression import Expression
from pymoose.predictors._chain import Chain, reals
from pymoose.predictors.model import Model, Rows
from pymoose.predictors.neural_network_predictor import layers

Arrays = Sequence[npt.ArrayLike]


class Activation(enum.Enum):
    IDENTITY = 1
    SIGMOID = 2
    RELU = 3
    TANH = 4


class MLPPredictor(Model):
    """Each layer has weights `(in, out)` and biases, and all but the last the one activation."""

    _operators = ("MatMul", "Gemm")

    def neural_predictor_fn(self, x: Rows, fixedpoint_dtype: DType | None = None) -> Any:
        """The result of the last layer."""
        return self.predictor_fn(x, fixedpoint_dtype)


class MLPRegressor(MLPPredictor):
    def __init__(self, weights: Arrays, biases: Arrays, activation: Activation) -> None:
        super().__init__(_hidden_then_plain(weights, biases, activation).finish())

    def predictor_fn(self, x: Rows, fixedpoint_dtype: DType | None = None) -> Any:
        return self._apply(x, fixedpoint_dtype, False, False)

    def post_transform(self, y: Expression, fixedpoint_dtype: DType | None = None) -> Any:
        return y


class MLPClassifier(MLPPredictor):
    def __init__(self, weights: Arrays, biases: Arrays, activation: Activation) -> None:
        chain = _hidden_then_plain(weights, biases, activation)
        if reals(weights[-1]).shape[1] == 1:
            chain.add("Sigmoid")
            chain.add_other_class()
        else:
            chain.add("Softmax")
        super().__init__(chain.finish())


def _hidden_then_plain(weights: Arrays, biases: Arrays, activation: Activation) -> Chain:
    return layers(weights, biases, [activation] * (len(weights) - 1) + [Activation.IDENTITY])
