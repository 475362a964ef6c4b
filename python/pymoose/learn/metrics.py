"""Scores of predictions, as scalars that stay secret. Only rows that are valid in both count."""

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.learn._rows import (
    LEAST_SPREAD,
    REAL,
    Matrix,
    Rows,
    Vector,
    column_numbers,
    indicator,
    values_of,
)

_LEAST_PROBABILITY = 2.0**-40
# How far rounding may take a probability beyond 0 or 1.
_SLACK = 1e-6


def accuracy_score(y_true: Vector, y_pred: Vector) -> Expression:
    """The fraction of labels that are equal."""
    rows = Rows(y_true, y_pred)
    return rows.mean(indicator(rows.column(y_true) == rows.column(y_pred)))[0]


def log_loss(y_true: Vector, y_pred: Matrix | Vector) -> Expression:
    """The mean of -log p. `y_pred` has a column for each class, or only that of class 1."""
    rows = Rows(y_true, y_pred)
    p = pm.apply("Regroup", values_of(y_pred), shape=[0, -1])
    # The width is not known yet. A lone column is class 1, and leaves the rest to class 0.
    is_lone = indicator(pm.size(p, REAL, 1) == 1)
    p = rows.masked(pm.concatenate([1 - pm.sum(p, 1, keepdims=True), p], 1))
    p = pm.check(pm.min(p) > -_SLACK, p, "probabilities are negative or add up to more than 1")
    y = rows.column(y_true)
    y = pm.check(pm.min(y) >= 0, y, "a label is negative")
    labels = rows.one_hot(y + 1 - is_lone, column_numbers(p))
    of_label = pm.sum(p * labels, 1, keepdims=True)
    return -rows.mean(pm.log(pm.maximum([of_label, _LEAST_PROBABILITY])))[0]


def roc_auc_score(y_true: Vector, y_score: Vector) -> Expression:
    """The chance that a row of class 1 scores above one of class 0. A tie counts half."""
    rows = Rows(y_true, y_score)
    labels = rows.one_hot(rows.column(y_true), pm.arange(2, REAL))
    counts = pm.sum(labels, 0)
    counts = pm.check(pm.min(counts) > 0, counts, "the AUC needs rows of both classes")
    both = pm.concatenate([labels, rows.column(y_score)], 1)
    both = pm.sort_by(labels[:, 1] > 0, both)  # So class 0 comes first among ties, either way.

    def pairs_in_order(descending: bool) -> Expression:
        ordered = pm.sort_by(both[:, 2], both[:, :2], descending=descending)
        return (pm.cumsum(ordered[:, 0]) * (1 / counts[0])) @ ordered[:, 1] / counts[1]

    return (1 + pairs_in_order(False) - pairs_in_order(True)) * 0.5


def mean_squared_error(y_true: Vector, y_pred: Vector) -> Expression:
    """The mean of the squared differences."""
    rows = Rows(y_true, y_pred)
    return pm.square(rows.root_mean_square(rows.column(y_true) - rows.column(y_pred)))[0]


def r2_score(y_true: Vector, y_pred: Vector) -> Expression:
    """1 less the squared error over the variance. For a constant `y_true`, 1 if exact or else 0."""
    rows = Rows(y_true, y_pred)
    y = rows.column(y_true)
    error = rows.root_mean_square(y - rows.column(y_pred))
    spread = rows.root_mean_square(rows.centered(y)[0])
    varies = spread > LEAST_SPREAD
    explained = 1 - pm.square(error / pm.where(varies, spread, 1))
    return pm.where(varies, explained, indicator(error < LEAST_SPREAD))[0]
