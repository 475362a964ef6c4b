"""From any supported ONNX graph to a predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

from pymoose.predictors.linear_predictor import LinearClassifier, LinearRegressor
from pymoose.predictors.model import Model, operators_of
from pymoose.predictors.multilayer_perceptron_predictor import MLPClassifier, MLPRegressor
from pymoose.predictors.neural_network_predictor import NeuralNetwork
from pymoose.predictors.tree_ensemble import TreeEnsembleClassifier, TreeEnsembleRegressor

_BY_OPERATOR: dict[str, type[Model]] = {
    kind.__name__: kind
    for kind in (LinearClassifier, LinearRegressor, TreeEnsembleClassifier, TreeEnsembleRegressor)
}


def from_onnx(
    model_proto: Any,
    *,
    outputs: Sequence[str] = (),
    row_shapes: Mapping[str, Sequence[int]] | None = None,
    missing_value: float | None = None,
) -> Model:
    """Takes a loaded `onnx.ModelProto`, and raises `ValueError` if it cannot follow all of it.

    `outputs` names the graph's outputs to compute: by default its scores, and not its labels.
    `row_shapes` gives, by input, the extents after the first, where the file leaves them open.
    `missing_value` is a number that no feature has, to stand for NaN on shares.
    """
    return _class_of(model_proto).from_onnx(
        model_proto, outputs=outputs, row_shapes=row_shapes, missing_value=missing_value
    )


def _class_of(model_proto: Any) -> type[Model]:
    """The class is Moose's choice. All compute the whole graph."""
    operators = operators_of(model_proto)
    if model_proto.producer_name in ("pytorch", "tf2onnx"):
        return NeuralNetwork
    if found := [_BY_OPERATOR[operator] for operator in operators if operator in _BY_OPERATOR]:
        return found[0] if len(found) == 1 else Model
    names = [tensor.name for tensor in model_proto.graph.initializer]
    if "MatMul" in operators and sum(name.startswith("coefficient") for name in names) > 1:
        return MLPClassifier if {"ZipMap", "ArgMax"} & set(operators) else MLPRegressor
    return Model
