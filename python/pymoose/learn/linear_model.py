"""Linear, ridge and logistic regression.

All solve in coordinates in which the columns are uncorrelated and of one size, so that neither
their scales nor their correlation decide how many steps it takes.
"""

import dataclasses
import math

import numpy as np

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.learn import _checks, _links
from pymoose.learn._estimator import Classifier, Predictor, Regressor
from pymoose.learn._rows import LEAST_SPREAD, REAL, Rows, indicator
from pymoose.learn._solvers import conjugate_gradients, identity_like, whitener

# Whitening is done twice, so only a variance below the square of this counts as collinearity.
_WHITENING_DAMPING = 1e-5
_REFINEMENTS = 4
# Columns that are collinear but for rounding stay below it, since they explain nothing.
_LARGEST_RESIDUAL = 2e-3
_NEWTON_DAMPING = 1e-7
_MULTINOMIAL_STEPS = 15
# Multiples of Newton's step, of which the best is taken. With 0, the loss never rises.
_STEP_LENGTHS = np.array([1, 2, 1 / 2, 1 / 8, 1 / 64, 0])
# Near the minimum all lengths tie but for rounding, and the whole step is the right one.
_HANDICAPS = 1e-10 * (_STEP_LENGTHS != 1)


class _Whitened:
    """A mean loss of `z @ w`, plus `w' penalty w / 2`, where `z'z / n + penalty = I`.

    It stands for the summed loss of `x @ coef + intercept`, plus `alpha |coef|² / 2`.
    """

    def __init__(self, rows: Rows, x: Expression, alpha: float, fit_intercept: bool) -> None:
        self._fit_intercept = fit_intercept
        x, self._mean = rows.centered(x) if fit_intercept else (x, x[0] * 0)
        root_alpha = math.sqrt(alpha) * pm.rsqrt(rows.count)
        spread = rows.root_mean_square(x)
        varies = spread > LEAST_SPREAD
        self._shrink = indicator(varies) / pm.where(varies, spread + root_alpha, 1)
        z, root_penalty = x * self._shrink, self._shrink * root_alpha
        if fit_intercept:
            z = pm.concatenate([z, rows.weights], 1)
            root_penalty = pm.concatenate([root_penalty, np.zeros(1)])
        self._rows, self.z, self._basis = rows, z, identity_like(z)
        self._root = self._basis * root_penalty
        for _ in range(2):
            change = whitener(self.gram(), _WHITENING_DAMPING)
            self.z, self._root, self._basis = (
                m @ change for m in (self.z, self._root, self._basis)
            )

    @property
    def penalty(self) -> Expression:
        return self._root.T @ self._root

    def gram(self, weights: Expression | None = None) -> Expression:
        """The Hessian, where each row's loss has this curvature."""
        weighted = self.z if weights is None else self.z * weights
        return self._rows.average(self.z.T @ weighted) + self.penalty

    def coefficients(self, w: Expression) -> tuple[Expression, Expression]:
        """`coef` as [outputs, features], and `intercept`."""
        plain = (self._basis @ w).T
        if not self._fit_intercept:
            return plain * self._shrink, plain[:, 0] * 0
        coef = plain[:, :-1] * self._shrink
        return coef, plain[:, -1] - coef @ self._mean


class _Linear(Predictor):
    def _names(self) -> list[str]:
        return ["coef", "intercept"]

    def _apply(self, rows: Rows, x: Expression) -> Expression:
        return x @ pm.atleast_2d(self.coef_).T + self.intercept_


def _least_squares(
    rows: Rows, x: Expression, y: Expression, alpha: float, fit_intercept: bool
) -> list[Expression]:
    problem = _Whitened(rows, x, alpha, fit_intercept)
    y, offset = rows.centered(y) if fit_intercept else (y, y[0] * 0)
    size = rows.root_mean_square(y) + LEAST_SPREAD
    y = y / size
    right, gram = rows.average(problem.z.T @ y), problem.gram()
    w = right
    for _ in range(_REFINEMENTS):  # The matrix is I, but for what the damping left.
        w += right - gram @ w
    fault = "some columns are too nearly collinear for this precision: drop one or raise alpha"
    w = pm.check(abs(right - gram @ w) < _LARGEST_RESIDUAL, w, fault)
    coef, intercept = problem.coefficients(w)
    return [coef[0] * size, (intercept * size + offset)[0]]


@dataclasses.dataclass(eq=False, kw_only=True)
class LinearRegression(_Linear, Regressor):
    """Ordinary least squares."""

    fit_intercept: bool = True

    def _fit(self, rows: Rows, x: Expression, targets: Expression) -> list[Expression]:
        return _least_squares(rows, x, targets, 0, self.fit_intercept)


@dataclasses.dataclass(eq=False)
class Ridge(_Linear, Regressor):
    """Minimizes the sum of squared errors plus `alpha |coef|²`."""

    alpha: float = 1.0
    _: dataclasses.KW_ONLY
    fit_intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.within("alpha", self.alpha)

    def _fit(self, rows: Rows, x: Expression, targets: Expression) -> list[Expression]:
        return _least_squares(rows, x, targets, self.alpha, self.fit_intercept)


@dataclasses.dataclass(eq=False, kw_only=True)
class LogisticRegression(_Linear, Classifier):
    """Minimizes `C` times the summed log loss plus `|coef|² / 2`, in `max_iter` Newton steps.

    The run fails if a derivative of the mean loss is then still above `tol`.
    """

    C: float = 1.0
    n_classes: int = 2
    fit_intercept: bool = True
    max_iter: int = 15
    tol: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.positive("C", self.C)
        _checks.whole("max_iter", self.max_iter)
        _checks.within("tol", self.tol, 1e-8)

    def _fit(self, rows: Rows, x: Expression, targets: Expression) -> list[Expression]:
        problem = _Whitened(rows, x, 1 / self.C, self.fit_intercept)
        z, penalty = problem.z, problem.penalty

        def slope(w: Expression) -> tuple[Expression, Expression]:
            p = _links.probabilities(z @ w, self._outputs)
            return rows.average(z.T @ (p - targets)) + penalty @ w, p

        def step(_: Expression, w: Expression) -> Expression:
            direction = self._newton_direction(rows, problem, *slope(w))
            tried = w - direction * _STEP_LENGTHS[:, None, None]
            losses = rows.mean(_links.cross_entropy(z @ tried, targets, self._outputs).T)
            losses += pm.sum(tried * (penalty @ tried), (1, 2)) * 0.5
            return tried[pm.argmax(-(losses + _HANDICAPS), 0)]

        start = pm.zeros(pm.shape(z.T @ targets), REAL)
        w = pm.fori_loop(0, self.max_iter, step, start)
        converged = pm.max(abs(slope(w)[0])) < self.tol
        fault = "LogisticRegression did not converge: raise max_iter or lower C"
        return list(problem.coefficients(pm.check(converged, w, fault)))

    def _newton_direction(
        self, rows: Rows, problem: _Whitened, gradient: Expression, p: Expression
    ) -> Expression:
        z, penalty = problem.z, problem.penalty
        curvature = pm.mean(p * (1 - p), 1, keepdims=True)
        t = whitener(problem.gram(curvature), _NEWTON_DAMPING)
        if self._outputs == 1:
            return t @ (t.T @ gradient)

        # The whole Hessian is too large to invert. That of the average class preconditions it.
        def times_hessian(v: Expression) -> Expression:
            v = t @ v
            change = p * (z @ v)
            change -= p * pm.sum(change, 1, keepdims=True)
            return t.T @ (rows.average(z.T @ change) + penalty @ v + v * _NEWTON_DAMPING)

        direction = t @ conjugate_gradients(times_hessian, t.T @ gradient, _MULTINOMIAL_STEPS)
        # What is added to all classes alike changes no probability, so rounding would let it drift.
        return direction - pm.mean(direction, 1, keepdims=True)
