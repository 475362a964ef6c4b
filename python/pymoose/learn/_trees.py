"""Decision trees on histograms, with the gains of XGBoost (Chen and Guestrin, KDD 2016).

A tree is complete, whatever the data. Its nodes are numbered level by level, and a row goes left
if its feature is below the threshold. A node that is not split sends all rows left.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.learn._rows import REAL, Rows, column_numbers, indicator

# A node that is not split has no feature, and so compares 0 with 1.
_NO_SPLIT = np.array([[-1.0, 1.0]])
_LEAST_GAIN = 1e-6
# Each candidate loses this much more than the one before, so that rounding does not decide ties.
_HANDICAP = 2.0**-30
# Keeps an empty node from dividing by 0, and rounding from deciding on a weight at the limit.
_TINY = 1e-9
# An edge lies this far below a value, since equal values differ in the last bit after a product.
_MARGIN = 2.0**-34


class Trees(NamedTuple):
    """The last axis runs over each tree's inner nodes, or its leaves."""

    features: Expression
    thresholds: Expression
    leaves: Expression


def bin_edges(rows: Rows, x: Expression, max_bin: int) -> Expression:
    """[max_bin - 1, features]: a column's distinct values if they are so few, or else quantiles.

    The largest value takes the places that are left over.
    """
    top = pm.max(x, 0)
    if rows.valid is not None:
        top = pm.max(pm.where(rows.valid[:, None], x, pm.min(x, 0)), 0)
        x = pm.where(rows.valid[:, None], x, top)

    def distinct(ordered: Expression, rises: Expression) -> Expression:
        filling = pm.zeros([max_bin, 1], REAL) + top
        return pm.concatenate([pm.sort(pm.where(rises, ordered, top), 0), filling])[: max_bin - 1]

    ordered = pm.sort(x, 0)
    rises = _rises(ordered, ordered[:1])
    # The least and the largest value are left out, so that many zeros do not use up the bins.
    positions = pm.arange(pm.shape(x)[:1], REAL)[:, None]
    first = pm.min(pm.where(rises, positions, rows.count), 0)
    last = pm.max(pm.where(rises, positions, 0), 0)
    steps = np.arange(1.0, max_bin)[:, None]
    ranks = first + pm.floor(((last - first) * steps + 0.5) / max_bin)
    at = pm.cast(ranks, pm.uint64) * pm.size(x, axis=1) + pm.arange(pm.shape(x)[1:])
    quantiles = pm.take(pm.reshape(ordered, [-1]), at)
    quantiles = distinct(quantiles, _rises(quantiles, ordered[:1]))
    are_few = pm.sum(indicator(rises), 0) < max_bin
    return pm.where(are_few, distinct(ordered, rises), quantiles) - _MARGIN


def _rises(ordered: Expression, least: Expression) -> Expression:
    """Where a value is above the one before it."""
    return ordered > pm.concatenate([least, ordered[:-1]]) + 2 * _MARGIN


class Candidates:
    """Every split that a node may take. The first is not to split."""

    def __init__(self, rows: Rows, x: Expression, max_bin: int) -> None:
        edges = bin_edges(rows, x, max_bin).T
        below = pm.apply("Regroup", indicator(x[:, :, None] < edges), shape=[0, -1])
        # [rows, candidates]. A product with it is a histogram that is already summed up.
        self.goes_left = pm.concatenate([rows.weights, below], 1)
        features = pm.broadcast_to(column_numbers(x)[:, None], pm.shape(edges))
        splits = pm.reshape(pm.stack([features, edges], -1), [-1, 2])
        # [candidates, 2]: the feature and the threshold.
        self.splits = pm.concatenate([_NO_SPLIT, splits])


@dataclasses.dataclass(frozen=True)
class Grower:
    """Grows trees side by side, a level at a time."""

    max_depth: int
    reg_lambda: float
    min_child_weight: float

    def grow(
        self, candidates: Candidates, gradients: Expression, hessians: Expression
    ) -> tuple[Trees, Expression]:
        """The trees and their values, given derivatives as [rows, trees], 0 in invalid rows."""
        derivatives = pm.stack([gradients.T, hessians.T])[:, :, None]  # [2, trees, 1, rows]
        members = pm.ones(pm.shape(derivatives[0]), REAL)  # [trees, nodes, rows]
        sums = derivatives @ candidates.goes_left  # [2, trees, nodes, candidates]
        splits = []
        for depth in range(self.max_depth):
            best = pm.argmax(self._gains(sums), -1, keepdims=True)
            chosen = indicator(best == pm.arange(pm.shape(candidates.splits)[:1]))
            splits.append(chosen @ candidates.splits)
            left = members * (chosen @ candidates.goes_left.T)
            members = _children(left, members)
            if depth + 1 < self.max_depth:
                sums = _children((derivatives * left) @ candidates.goes_left, sums)
        gradient, hessian = (pm.sum(members * derivatives[i], -1) for i in (0, 1))
        leaves = -gradient / (hessian + (self.reg_lambda + _TINY))
        leaves = pm.where(self._is_heavy(hessian), leaves, 0)
        nodes = pm.concatenate(splits, 1)
        return Trees(nodes[..., 0], nodes[..., 1], leaves), (leaves[:, None] @ members)[:, 0].T

    def _gains(self, left: Expression) -> Expression:
        """Each candidate's gain, but for a term that is the same for all of a node."""
        sides = pm.stack([left, left[..., :1] - left], 1)
        gradient, hessian = sides[0], sides[1]
        # The gradient's own square could leave the range.
        scores = pm.square(gradient * pm.rsqrt(hessian + (self.reg_lambda + _TINY)))
        scores, heavy = scores[0] + scores[1], self._is_heavy(hessian)
        splits = pm.where(heavy[0] & heavy[1], scores, 0)[..., 1:]
        gains = pm.concatenate([scores[..., :1] + _LEAST_GAIN, splits], -1)
        return gains - pm.arange(pm.shape(gains)[2:], REAL) * _HANDICAP

    def _is_heavy(self, hessian: Expression) -> Expression:
        return hessian > self.min_child_weight - _TINY


def _children(left: Expression, parents: Expression) -> Expression:
    """Along the last axis but one, each left child and then what it leaves of its parent."""
    pairs = pm.stack([left, parents - left], -2)
    return pm.reshape(pairs, pm.shape(pm.concatenate([left, left], -2)))


def values(trees: Trees, x: Expression, max_depth: int) -> Expression:
    """[rows, trees]: the leaf that each row reaches."""
    marks = indicator(trees.features[..., None] == column_numbers(x))
    goes_left = indicator(marks @ x.T < trees.thresholds[..., None])  # [trees, nodes, rows]
    reached = trees.leaves[..., None]
    for depth in reversed(range(max_depth)):
        left, right = reached[:, ::2], reached[:, 1::2]
        reached = right + (left - right) * goes_left[:, 2**depth - 1 : 2 ** (depth + 1) - 1]
    return reached[:, 0].T
