"""Multilayer perceptrons, trained in minibatches."""

import abc
import dataclasses
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.learn import _checks, _links
from pymoose.learn._estimator import Classifier, Predictor, Regressor
from pymoose.learn._initial_weights import glorot
from pymoose.learn._optimizers import Adam, Sgd, State
from pymoose.learn._rows import Rows

_ACTIVATIONS: dict[str, Callable[[Expression], Expression]] = {
    "identity": pm.identity,
    "logistic": pm.sigmoid,
    "relu": pm.relu,
    "tanh": pm.tanh,
}
# Its square is one unit of the fixed point.
_LEAST_EPSILON = 1e-6


@dataclasses.dataclass(eq=False)
class _Perceptron(Predictor):
    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"
    _: dataclasses.KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int = 200
    learning_rate_init: float = 1e-3
    max_iter: int = 200
    shuffle: bool = True
    random_state: int = 0
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = _LEAST_EPSILON

    def __post_init__(self) -> None:
        super().__post_init__()
        for size in self._hidden:
            _checks.whole("each of hidden_layer_sizes", size)
        _checks.one_of("activation", self.activation, _ACTIVATIONS)
        _checks.one_of("solver", self.solver, ["adam", "sgd"])
        _checks.within("alpha", self.alpha)
        _checks.whole("batch_size", self.batch_size)
        _checks.positive("learning_rate_init", self.learning_rate_init)
        _checks.whole("max_iter", self.max_iter, 0)
        _checks.whole("random_state", self.random_state, 0)
        for name in ("momentum", "beta_1", "beta_2"):
            _checks.within(name, getattr(self, name), 0, 1)
        _checks.within("epsilon", self.epsilon, _LEAST_EPSILON)

    @property
    def coefs_(self) -> list[Expression]:
        """Each layer's weights, as [inputs, outputs]."""
        return list(self.parameters().values())[::2]

    @property
    def intercepts_(self) -> list[Expression]:
        """Each layer's biases."""
        return list(self.parameters().values())[1::2]

    @abc.abstractmethod
    def _losses(self, scores: Expression, targets: Expression) -> Expression:
        """One for each row."""

    @property
    def _hidden(self) -> list[int]:
        sizes: Any = self.hidden_layer_sizes
        return [sizes] if isinstance(sizes, numbers.Number) else list(sizes)  # type: ignore[list-item]

    def _names(self) -> list[str]:
        layers = range(len(self._hidden) + 1)
        return [f"{kind}_{layer}" for layer in layers for kind in ("coefs", "intercepts")]

    def _structure(self) -> list[Any]:
        return [*super()._structure(), self._hidden, self.activation]

    def _apply(self, rows: Rows, x: Expression) -> Expression:
        return self._forward(list(self.parameters().values()), x)

    def _forward(self, parameters: list[Expression], x: Expression) -> Expression:
        for layer, (weights, biases) in enumerate(
            zip(parameters[::2], parameters[1::2], strict=True)
        ):
            x = (_ACTIVATIONS[self.activation](x) if layer else x) @ weights + biases
        return x

    def _fit(self, rows: Rows, x: Expression, targets: Expression) -> list[Expression]:
        optimizer = (
            Adam(self.learning_rate_init, self.beta_1, self.beta_2, self.epsilon)
            if self.solver == "adam"
            else Sgd(self.learning_rate_init, self.momentum, self.nesterovs_momentum)
        )
        initial = self._initial(x)

        def step(batch: Expression, state: State) -> State:
            weights, wanted = batch[:, 0], batch[:, 1 : 1 + self._outputs]
            count = pm.sum(weights)
            share = 1 / pm.maximum([count, 1])

            def loss(parameters: list[Expression]) -> Expression:
                scores = self._forward(parameters, batch[:, 1 + self._outputs :])
                return self._losses(scores, wanted) @ (weights * share)

            parameters = self._unflattened(state[0])
            gradients = pm.grad(loss)(parameters)
            for i in range(0, len(parameters), 2):
                gradients[i] += parameters[i] * (share * self.alpha)
            stepped = optimizer.step(state, _flattened(gradients))
            if rows.valid is None:
                return stepped
            return tuple(pm.where(count > 0, *pair) for pair in zip(stepped, state, strict=True))

        def epoch(_: Expression, state: State) -> State:
            data = pm.concatenate([rows.weights, targets, x], 1)
            data = pm.shuffle(data) if self.shuffle else data
            if rows.valid is not None:  # So the batches are those of the valid rows alone.
                data = pm.sort_by(data[:, 0] == 0, data)
            return pm.for_batches(self.batch_size, data, step, state)

        final = pm.fori_loop(0, self.max_iter, epoch, optimizer.start(_flattened(initial)))
        return self._unflattened(final[0])

    def _initial(self, x: Expression) -> list[Expression]:
        gain = 2 if self.activation == "logistic" else 6
        inputs: Expression | int = pm.shape(x)[1:]
        parameters: list[Expression] = []
        for layer, outputs in enumerate([*self._hidden, self._outputs]):
            parameters += glorot(inputs, outputs, gain, (int(self.random_state), layer))
            inputs = outputs
        return parameters

    def _unflattened(self, vector: Expression) -> list[Expression]:
        """From the end, since the size of the first weights is not known while tracing."""
        sizes = [*self._hidden, self._outputs]
        parameters = []
        for layer, outputs in reversed(list(enumerate(sizes))):
            first = -(sizes[layer - 1] + 1) * outputs if layer else 0
            both, vector = pm.reshape(vector[first:], [-1, outputs]), vector[:first]
            parameters += [both[-1], both[:-1]]
        return parameters[::-1]


def _flattened(parameters: list[Expression]) -> Expression:
    """As one vector, a step takes the optimizer's operations once and not for each layer."""
    return pm.concatenate([pm.reshape(each, [-1]) for each in parameters])


@dataclasses.dataclass(eq=False)
class MLPClassifier(_Perceptron, Classifier):
    """Minimizes the log loss in `max_iter` epochs."""

    n_classes: int = dataclasses.field(default=2, kw_only=True)

    def _losses(self, scores: Expression, targets: Expression) -> Expression:
        return _links.cross_entropy(scores, targets, self._outputs)


@dataclasses.dataclass(eq=False)
class MLPRegressor(_Perceptron, Regressor):
    """Minimizes half the squared error in `max_iter` epochs."""

    def _losses(self, scores: Expression, targets: Expression) -> Expression:
        return pm.square(scores - targets)[:, 0] * 0.5
