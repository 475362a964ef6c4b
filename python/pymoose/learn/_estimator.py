"""What all estimators share: parameters that can be revealed, saved and loaded."""

from __future__ import annotations

import abc
import hashlib
import json
from typing import Any, TypeVar, overload

import numpy as np

import pymoose as pm
from pymoose.computation import placements
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression
from pymoose.learn import _checks, _links, metrics
from pymoose.learn._rows import REAL, Matrix, Rows, Vector, column_names, like, values_of
from pymoose.tables import Series, Table

_Model = TypeVar("_Model", bound="Model")
_Estimator = TypeVar("_Estimator", bound="Estimator")

# Raise it when the meaning of a stored parameter changes.
_FORMAT = 1


class Model(abc.ABC):
    """Something that `fit` or `load` gives parameters."""

    @abc.abstractmethod
    def _structure(self) -> list[Any]:
        """The settings without which the parameters cannot be read."""

    @abc.abstractmethod
    def _slots(self) -> dict[str, tuple[Estimator, str]]:
        """For the name of everything that is stored, its owner and its name there."""

    def parameters(self) -> dict[str, Expression]:
        """What was fitted, by name."""
        return {
            name: owner._parameter(own)
            for name, (owner, own) in self._slots().items()
            if own != "columns"
        }

    def reveal(self, host: Placement) -> list[Expression]:
        """Outputs that hand the parameters to `host`. The computation must return them."""
        return [pm.output(name, value, host) for name, value in self.parameters().items()]

    def save(self, key: str, placement: Placement | None = None) -> list[Expression]:
        """Saves, which the computation must return. On a host, they reveal the model to it."""
        stored = {name: owner._parameter(own) for name, (owner, own) in self._slots().items()}
        stored["settings"] = pm.constant(self._settings(), placement=placement)
        return [pm.save(_file(key, name, placement), x, placement) for name, x in stored.items()]

    def load(self: _Model, key: str, placement: Placement | None = None) -> _Model:
        """Restores what `save` stored. The run fails if that was another kind of model."""

        def stored(name: str) -> Expression:
            return pm.load(_file(key, name, placement), dtype=REAL, placement=placement)

        fits = _same(stored("settings"), self._settings())
        for name, (owner, own) in self._slots().items():
            fault = "the stored model is of another kind or has other settings"
            owner._fitted[own] = pm.check(fits, stored(name), fault)
        return self

    def _settings(self) -> np.ndarray[Any, Any]:
        return _digest([_FORMAT, self._structure()])


class Estimator(Model):
    """A model with parameters of its own, each also an attribute such as `coef_`."""

    def __post_init__(self) -> None:
        self._fitted: dict[str, Expression] = {}

    @abc.abstractmethod
    def _names(self) -> list[str]:
        """Those of the parameters."""

    @abc.abstractmethod
    def _apply(self, rows: Rows, x: Expression) -> Expression:
        """The matrix that the fitted model makes of `x`."""

    def __getattr__(self, name: str) -> Expression:
        if name.startswith("_") or name not in [f"{each}_" for each in self._names()]:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return self._parameter(name[:-1])

    def _structure(self) -> list[Any]:
        return [type(self).__name__]

    def _slots(self) -> dict[str, tuple[Estimator, str]]:
        return {name: (self, name) for name in [*self._names(), "columns"]}

    def _parameter(self, name: str) -> Expression:
        if not self._fitted:
            raise ValueError(f"this {type(self).__name__} has no parameters: fit or load it first")
        return self._fitted[name]

    def _keep(self: _Estimator, X: Matrix, parameters: list[Expression]) -> _Estimator:
        self._fitted = dict(zip(self._names(), parameters, strict=True))
        self._fitted["columns"] = pm.concatenate([_width(X)[None], _digest(column_names(X))])
        return self

    def _applied(self, X: Matrix) -> Expression:
        columns = self._parameter("columns")
        fits = columns[0] == _width(X)
        if (names := column_names(X)) is not None:
            fits &= _same(columns[1:], _digest(names)) | _same(columns[1:], _digest(None))
        rows = Rows(X)
        fault = "the columns are not those that the model was fitted on"
        return self._apply(rows, pm.check(fits, rows.matrix(X), fault))


class Predictor(Estimator):
    """An estimator that learns a target."""

    @property
    @abc.abstractmethod
    def _outputs(self) -> int:
        """The number of columns of scores."""

    @abc.abstractmethod
    def _fit(self, rows: Rows, x: Expression, targets: Expression) -> list[Expression]:
        """The parameters, in the order of their names."""

    @abc.abstractmethod
    def _targets(self, rows: Rows, y: Expression) -> Expression:
        """What the columns of scores should come to, given a column `y`."""

    @abc.abstractmethod
    def _decide(self, scores: Expression) -> Expression:
        """The predictions."""

    @abc.abstractmethod
    def score(self, X: Matrix, y: Vector) -> Expression:
        """A classifier's accuracy, or a regressor's R²."""

    def fit(self: _Predictor, X: Matrix, y: Vector) -> _Predictor:
        """Learns from the rows that are valid in both."""
        rows = Rows(X, y)
        return self._keep(X, self._fit(rows, rows.matrix(X), self._targets(rows, rows.column(y))))

    @overload
    def predict(self, X: Expression) -> Expression: ...
    @overload
    def predict(self, X: Table) -> Series: ...
    def predict(self, X: Matrix) -> Any:
        """A value or a label for each row."""
        return like(X, self._decide(self._applied(X)))


_Predictor = TypeVar("_Predictor", bound=Predictor)


class Regressor(Predictor):
    """Has one column of scores, which is the prediction."""

    def score(self, X: Matrix, y: Vector) -> Expression:
        return metrics.r2_score(y, self.predict(X))

    @property
    def _outputs(self) -> int:
        return 1

    def _targets(self, rows: Rows, y: Expression) -> Expression:
        return y

    def _decide(self, scores: Expression) -> Expression:
        return scores[:, 0]


class Classifier(Predictor):
    """Has a column of scores for each class, but for two classes only that of class 1."""

    n_classes: int

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.whole("n_classes", self.n_classes, 2)

    @overload
    def predict_proba(self, X: Expression) -> Expression: ...
    @overload
    def predict_proba(self, X: Table) -> Table: ...
    def predict_proba(self, X: Matrix) -> Any:
        """The probability of each class. A table's columns are "0", "1" and so on."""
        p = _links.probabilities(self._applied(X), self._outputs)
        every = pm.concatenate([1 - p, p], 1) if self._outputs == 1 else p
        return like(X, every, [str(label) for label in range(self.n_classes)])

    def score(self, X: Matrix, y: Vector) -> Expression:
        return metrics.accuracy_score(y, self.predict(X))

    @property
    def _outputs(self) -> int:
        return 1 if self.n_classes == 2 else self.n_classes

    def _structure(self) -> list[Any]:
        return [*super()._structure(), self.n_classes]

    def _targets(self, rows: Rows, y: Expression) -> Expression:
        return rows.one_hot(y, pm.arange(self.n_classes, REAL))[:, -self._outputs :]

    def _decide(self, scores: Expression) -> Expression:
        return pm.cast(scores[:, 0] > 0 if self._outputs == 1 else pm.argmax(scores, 1), REAL)


def _file(key: str, name: str, placement: Placement | None) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a model's key is a str, not {type(key).__name__}")
    on_shares = isinstance(placements.resolve(placement), placements.ReplicatedPlacement)
    suffix = ".shares" if on_shares else ".npy"
    return f"{key.removesuffix(suffix)}.{name}{suffix}"


def _width(X: Matrix) -> Expression:
    return pm.size(values_of(X), REAL, 1)


def _digest(description: object) -> np.ndarray[Any, Any]:
    """64 bits, as numbers that fixed point holds exactly."""
    digest = hashlib.sha256(json.dumps(description, default=int).encode()).digest()
    return np.frombuffer(digest, "<u2", 4).astype(np.float64)


def _same(stored: Expression, digest: np.ndarray[Any, Any]) -> Expression:
    return pm.sum(abs(stored - digest)) == 0
