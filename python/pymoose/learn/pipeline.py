"""Estimators in a row, which are fitted, saved and loaded as one."""

from typing import Any

from pymoose.edsl.expression import Expression
from pymoose.learn._estimator import Classifier, Estimator, Model, Predictor
from pymoose.learn._rows import Matrix, Vector
from pymoose.learn.preprocessing import StandardScaler


class Pipeline(Model):
    """Each step but the last transforms the rows for the next. `pipeline[i]` is a step."""

    def __init__(self, *steps: Estimator) -> None:
        if not steps or not isinstance(steps[-1], Predictor | StandardScaler):
            raise TypeError("a pipeline must end with an estimator of pymoose.learn")
        self._scalers = [_able(step, StandardScaler, "transform") for step in steps[:-1]]
        self._last = steps[-1]
        self.steps = steps

    def __getitem__(self, position: int) -> Estimator:
        return self.steps[position]

    def fit(self, X: Matrix, y: Vector | None = None) -> "Pipeline":
        """Fits each step on what the one before gives."""
        if y is None and isinstance(self._last, Predictor):
            raise TypeError(f"{type(self._last).__name__} needs a target y")
        data: Any = X
        for scaler in self._scalers:
            data = scaler.fit_transform(data, y)
        target: Any = y
        self._last.fit(data, target)
        return self

    def transform(self, X: Matrix) -> Any:
        """That of the last step."""
        return _able(self._last, StandardScaler, "transform").transform(self._prepared(X))

    def predict(self, X: Matrix) -> Any:
        """That of the last step."""
        return _able(self._last, Predictor, "predict").predict(self._prepared(X))

    def predict_proba(self, X: Matrix) -> Any:
        """That of the last step."""
        return _able(self._last, Classifier, "predict_proba").predict_proba(self._prepared(X))

    def score(self, X: Matrix, y: Vector) -> Expression:
        """That of the last step."""
        score: Expression = _able(self._last, Predictor, "score").score(self._prepared(X), y)
        return score

    def _prepared(self, data: Any) -> Any:
        for scaler in self._scalers:
            data = scaler.transform(data)
        return data

    def _structure(self) -> list[Any]:
        return [step._structure() for step in self.steps]

    def _slots(self) -> dict[str, tuple[Estimator, str]]:
        return {
            f"{position}.{name}": slot
            for position, step in enumerate(self.steps)
            for name, slot in step._slots().items()
        }


def make_pipeline(*steps: Estimator) -> Pipeline:
    """As in `make_pipeline(StandardScaler(), LogisticRegression())`."""
    return Pipeline(*steps)


def _able(step: object, kind: type, method: str) -> Any:
    if not isinstance(step, kind):
        raise TypeError(f"the step {type(step).__name__} of the pipeline has no {method}")
    return step
