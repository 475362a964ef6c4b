"""Gradient-boosted trees, with XGBoost's settings. Edges, splits and leaves are all secret."""

import abc
import dataclasses
from typing import Any

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.learn import _checks, _links, _trees
from pymoose.learn._estimator import Classifier, Predictor, Regressor
from pymoose.learn._rows import REAL, Rows
from pymoose.learn._trees import Candidates, Grower, Trees

# Trees are complete, so each level doubles the work.
_DEEPEST = 12
# Gives a class without rows a finite score.
_LEAST_FREQUENCY = 1e-6


@dataclasses.dataclass(eq=False, kw_only=True)
class _Boosting(Predictor):
    n_estimators: int = 100
    max_depth: int = 6
    learning_rate: float = 0.3
    reg_lambda: float = 1.0
    min_child_weight: float = 1.0
    max_bin: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.whole("n_estimators", self.n_estimators)
        _checks.whole("max_depth", self.max_depth)
        _checks.within("max_depth", self.max_depth, 1, _DEEPEST + 1)
        _checks.positive("learning_rate", self.learning_rate)
        _checks.within("reg_lambda", self.reg_lambda)
        _checks.within("min_child_weight", self.min_child_weight)
        _checks.whole("max_bin", self.max_bin, 2)

    @abc.abstractmethod
    def _derivatives(self, scores: Expression, targets: Expression) -> tuple[Expression, ...]:
        """The loss's first and second, by each score."""

    def _names(self) -> list[str]:
        return ["intercept", *Trees._fields]

    def _structure(self) -> list[Any]:
        return [*super()._structure(), self.n_estimators, self.max_depth]

    def _apply(self, rows: Rows, x: Expression) -> Expression:
        def add(i: Expression, scores: Expression) -> Expression:
            trees = Trees(*(self._parameter(name)[i] for name in Trees._fields))
            return scores + _trees.values(trees, x, self.max_depth)

        return pm.fori_loop(0, self.n_estimators, add, rows.weights * self.intercept_)

    def _boost(self, rows: Rows, x: Expression, targets: Expression, start: Expression) -> Trees:
        """[rounds, outputs, nodes], for scores that begin at `start`."""
        candidates = Candidates(rows, x, self.max_bin)
        grower = Grower(self.max_depth, self.reg_lambda, self.min_child_weight)

        def one_round(i: Expression, state: tuple[Expression, Trees]) -> tuple[Expression, Trees]:
            scores, grown = state
            trees, values = grower.grow(
                candidates, *map(rows.masked, self._derivatives(scores, targets))
            )
            grown = Trees(*(pm.set_at(old, i, new) for old, new in zip(grown, trees, strict=True)))
            return scores + values * self.learning_rate, grown

        leaves = 2**self.max_depth
        sizes = (leaves - 1, leaves - 1, leaves)
        empty = Trees(*(pm.zeros([self.n_estimators, self._outputs, n], REAL) for n in sizes))
        _, trees = pm.fori_loop(0, self.n_estimators, one_round, (rows.weights * start, empty))
        return trees._replace(leaves=trees.leaves * self.learning_rate)


@dataclasses.dataclass(eq=False, kw_only=True)
class GradientBoostingClassifier(_Boosting, Classifier):
    """Boosts the log loss, with a tree for each class in each round, or one for two classes."""

    n_classes: int = 2

    def _fit(self, rows: Rows, x: Expression, targets: Expression) -> list[Expression]:
        frequencies = pm.clip(rows.mean(targets), _LEAST_FREQUENCY, 1 - _LEAST_FREQUENCY)
        logs = pm.log(frequencies)
        start = logs - (pm.log(1 - frequencies) if self._outputs == 1 else pm.mean(logs))
        return [start, *self._boost(rows, x, targets, start)]

    def _derivatives(self, scores: Expression, targets: Expression) -> tuple[Expression, ...]:
        p = _links.probabilities(scores, self._outputs)
        # With all classes moving at once, twice the diagonal bounds the Hessian.
        return p - targets, pm.relu(p * (1 - p)) * (1 if self._outputs == 1 else 2)


@dataclasses.dataclass(eq=False, kw_only=True)
class GradientBoostingRegressor(_Boosting, Regressor):
    """Boosts the squared error."""

    def _fit(self, rows: Rows, x: Expression, targets: Expression) -> list[Expression]:
        # This changes no split, and keeps the gains within the range.
        standard, mean, scale = rows.standardized(targets)
        trees = self._boost(rows, x, standard, pm.zeros(1, REAL))
        return [mean, *trees._replace(leaves=trees.leaves * scale)]

    def _derivatives(self, scores: Expression, targets: Expression) -> tuple[Expression, ...]:
        return scores - targets, pm.ones(pm.shape(scores), REAL)
