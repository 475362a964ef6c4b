"""Decision trees, forests and boosting."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from pymoose.predictors._chain import ML, Chain, reals
from pymoose.predictors.model import Model


@dataclasses.dataclass
class DecisionTreeRegressor:
    """One tree, by node. A row goes left if its feature is below the node's condition."""

    weights: Mapping[int, float]
    children: tuple[Sequence[int], Sequence[int]]  # Left and right; 0 at leaves.
    split_conditions: Sequence[float]
    split_indices: Sequence[int]

    @classmethod
    def from_json(cls, tree_json: Mapping[str, Any]) -> "DecisionTreeRegressor":
        """Reads one of the trees in a model that XGBoost saved as JSON."""
        if any(tree_json.get("split_type", ())):
            raise ValueError("the tree has categorical splits; export it to ONNX instead")
        left, right = (
            [max(child, 0) for child in tree_json[side]]
            for side in ("left_children", "right_children")
        )
        weights = dict(enumerate(tree_json["base_weights"]))
        return cls(
            weights, (left, right), tree_json["split_conditions"], tree_json["split_indices"]
        )


class TreeEnsembleRegressor(Model):
    """Predicts `(rows,)`, or `(rows, targets)` if there are several."""

    _operators = ("TreeEnsembleRegressor", "TreeEnsemble")
    _gives_a_vector = True

    def __init__(
        self,
        trees: Sequence[DecisionTreeRegressor],
        n_features: int,
        base_score: float,
        learning_rate: float,
    ) -> None:
        chain = _sums(trees, n_features, base_score, learning_rate, 1, [0] * len(trees))
        super().__init__(chain.finish())


class TreeEnsembleClassifier(Model):
    """Predicts `(rows, classes)`. With two classes, all trees score the second."""

    _operators = ("TreeEnsembleClassifier",)

    def __init__(
        self,
        trees: Sequence[DecisionTreeRegressor],
        n_features: int,
        n_classes: int,
        base_score: float,
        learning_rate: float,
        transform_output: bool,
        tree_class_map: Mapping[int, int] | Sequence[int],
    ) -> None:
        is_binary = n_classes == 2
        classes = [0 if is_binary else tree_class_map[i] for i in range(len(trees))]
        sums = 1 if is_binary else n_classes
        chain = _sums(trees, n_features, base_score, learning_rate, sums, classes)
        if transform_output:
            chain.add("Sigmoid" if is_binary else "Softmax")
        if is_binary:
            chain.add_other_class()
        super().__init__(chain.finish())


def _sums(
    trees: Sequence[DecisionTreeRegressor],
    features: int,
    base: float,
    rate: float,
    sums: int,
    targets: Sequence[int],
) -> Chain:
    nodes, leaves = [], []
    for number, (tree, target) in enumerate(zip(trees, targets, strict=True)):
        left, right = tree.children
        # Pruning can leave nodes in the lists that nothing leads to.
        reached, waiting = {0}, [0]
        while waiting:
            i = waiting.pop()
            if left[i] == 0:
                nodes.append((number, i, "LEAF", 0, 0.0, 0, 0))
                leaves.append((number, i, target, float(tree.weights[i]) * rate))
                continue
            split = tree.split_indices[i], float(tree.split_conditions[i])
            nodes.append((number, i, "BRANCH_LT", *split, left[i], right[i]))
            waiting += {left[i], right[i]} - reached
            reached |= {left[i], right[i]}
    if not leaves:
        raise ValueError("there are no trees, or they have no leaves")
    of_nodes = "treeids nodeids modes featureids values truenodeids falsenodeids"
    lists = {}
    for prefix, names, rows in (
        ("nodes", of_nodes, nodes),
        ("target", "treeids nodeids ids weights", leaves),
    ):
        for name, column in zip(names.split(), zip(*rows, strict=True), strict=True):
            lists[f"{prefix}_{name}"] = column
    chain = Chain(features)
    chain.add("TreeEnsembleRegressor", None, ML, n_targets=sums, base_values=reals(base), **lists)
    return chain
