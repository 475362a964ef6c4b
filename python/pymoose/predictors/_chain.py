"""ONNX graphs for the models that are made from arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from pymoose import _arrays, _native

ML = "ai.onnx.ml"


def reals(value: npt.ArrayLike) -> npt.NDArray[np.float64]:
    return np.asarray(value, np.float64)


class Chain:
    """Nodes that each take the result of the one before, unless they are given their inputs."""

    def __init__(self, features: int) -> None:
        self._features = features
        self._nodes: list[_native._NodeFields] = []
        self.last = "x"

    def add(
        self, operator: str, inputs: Sequence[str] | None = None, domain: str = "", **given: Any
    ) -> str:
        names = [self.last] if inputs is None else list(inputs)
        self.last = f"value{len(self._nodes)}"
        attributes = {name: _attribute(value) for name, value in given.items()}
        self._nodes.append((domain, operator, names, [self.last], attributes))
        return self.last

    def combine(self, operator: str, constant: npt.ArrayLike) -> None:
        self.add(operator, [self.last, self.add("Constant", [], value=reals(constant))])

    def dense(self, weights: npt.ArrayLike, biases: npt.ArrayLike | None) -> None:
        self.combine("MatMul", weights)
        if biases is not None:
            self.combine("Add", reals(biases).ravel())

    def add_other_class(self) -> None:
        """From a column p to the columns 1 - p and p."""
        p = self.last
        rest = self.add("Sub", [self.add("Constant", [], value=1.0), p])
        self.add("Concat", [rest, p], axis=1)

    def finish(self) -> _native.OnnxFile:
        return _native.OnnxFile.build(self._features, self._nodes, self.last)


def _attribute(value: Any) -> _native.Tensor | list[str]:
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return [str(text) for text in array.ravel()]
    wide = np.float64 if array.dtype.kind == "f" else np.int64
    return _arrays.to_tensor(array.astype(wide), copy=True)
