"""From a classifier's scores, along the last axis, to probabilities and losses.

With one output, the score is that of class 1, and class 0 scores 0.
"""

import pymoose as pm
from pymoose.edsl.expression import Expression


def probabilities(scores: Expression, outputs: int) -> Expression:
    return pm.sigmoid(scores) if outputs == 1 else pm.softmax(scores)


def cross_entropy(scores: Expression, targets: Expression, outputs: int) -> Expression:
    """Each row's loss. No probability is formed, since a small one would round to 0."""
    every = pm.concatenate([scores * 0, scores], -1) if outputs == 1 else scores
    largest = pm.max(every, -1)
    total = pm.sum(pm.exp(every - largest[..., None]), -1)
    return pm.log(total) + largest - pm.sum(scores * targets, -1)
