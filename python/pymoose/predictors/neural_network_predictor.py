"""Networks from PyTorch or Keras, or from a list of dense layers."""

import enum
from collections.abc import Sequence
from typing import Any

import numpy.typing as npt

from pymoose.computation.dtypes import DType
from pymoose.predictors._chain import Chain, reals
from pymoose.predictors.model import Model, Rows


class Activation(enum.Enum):
    IDENTITY = 1
    SIGMOID = 2
    SOFTMAX = 3
    RELU = 4


class NeuralNetwork(Model):
    """Each layer has weights `(in, out)`, biases and an activation."""

    def __init__(
        self,
        weights: Sequence[npt.ArrayLike],
        biases: Sequence[npt.ArrayLike],
        activations: Sequence[Activation],
    ) -> None:
        super().__init__(layers(weights, biases, activations).finish())

    def predictor_fn(self, x: Rows, fixedpoint_dtype: DType | None = None) -> Any:
        """The whole network, with its last activation."""
        return self._apply(x, fixedpoint_dtype, False, False)


def layers(
    weights: Sequence[npt.ArrayLike],
    biases: Sequence[npt.ArrayLike],
    activations: Sequence[enum.Enum],
) -> Chain:
    if not len(weights) == len(biases) == len(activations) > 0:
        raise ValueError("each layer needs weights, biases and an activation")
    if any(reals(matrix).ndim != 2 for matrix in weights):
        raise ValueError("the weights of a layer must be a matrix")
    chain = Chain(len(reals(weights[0])))
    for matrix, vector, activation in zip(weights, biases, activations, strict=True):
        chain.dense(matrix, vector)
        chain.add(activation.name.capitalize())
    return chain
