"""Forests of decision trees: scikit-learn grows them, and they vote from plain arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from oboa.classification.models.model import Learner
from oboa.runtime.storable import require, require_array
from oboa.runtime.workspace import Workspace

MOST_TREES = 10_000
# Beyond this a forest gains little, and its size and training time still grow.
MOST_SAMPLES_PER_TREE = 50_000
# Rows vote in batches of about this many bytes.
_BATCH_BYTES = 6_000_000
# scikit-learn's trees take several times the room of ours, so only this many bytes of them exist at once.
_GROWING_BYTES = 12_000_000


@dataclass(frozen=True, eq=False)
class Forest(Learner):
    """The nodes of all trees, in one table. Memberships are shares of the votes, as scikit-learn's are.

    Attributes
    ----------
    roots : the first node of each tree.
    columns, thresholds : a split sends a row right if its value in that column is above the threshold. A
        leaf's threshold is NaN.
    gaps_go_left : where a split sends a row that lacks its value.
    children : a split's left child, which the right one follows.
    outcomes : the label that a leaf votes for. Numbers beyond the labels count the rows of `mixtures`.
    mixtures : the shares of the labels in each leaf that holds several.
    """

    kind = "forest"

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    gaps_go_left: np.ndarray
    children: np.ndarray
    outcomes: np.ndarray
    mixtures: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.thresholds, np.float32, None)
        require_array(self.roots, np.uint32, None)
        require_array(self.mixtures, float, None, None)
        nodes = len(self.thresholds)
        require_array(self.gaps_go_left, bool, nodes)
        for array in (self.columns, self.children, self.outcomes):
            require_array(array, np.uint32, nodes)
        # Children that come after their parents keep every path inside the table, and make it end.
        onward = (self.children > np.arange(nodes, dtype=np.uint32)) & (self.children < nodes - 1)
        require((onward | np.isnan(self.thresholds)).all(), "a forest's nodes")
        require(0 < len(self.roots) <= MOST_TREES and self.roots.max() < nodes, "a forest's trees")
        require(self.outcomes.max() < sum(self.mixtures.shape), "a forest's leaves")

    @classmethod
    def of(cls, estimator: Any, labels: int) -> Forest:
        """A fitted scikit-learn forest, of random or extra trees, whose classes are codes below `labels`."""
        return cls.joined(_flattened(each.tree_, estimator.classes_, labels) for each in estimator)

    @classmethod
    def joined(cls, forests: Iterable[Forest]) -> Forest:
        """One forest with the trees of all. Its arrays grow in place, so that it is never held twice."""
        buffers: dict[str, bytearray] = {field.name: bytearray() for field in fields(cls)}
        nodes = mixed = np.uint32(0)
        for forest in forests:
            labels = forest.mixtures.shape[1]
            arrays = {name: getattr(forest, name) for name in buffers} | {
                "roots": forest.roots + nodes,
                "children": forest.children + nodes,
                "outcomes": forest.outcomes + (forest.outcomes >= labels) * mixed,
            }
            for name, array in arrays.items():
                buffers[name] += array.tobytes()
            nodes, mixed = nodes + len(forest.thresholds), mixed + len(forest.mixtures)
        whole = {name: np.frombuffer(buffers[name], array.dtype) for name, array in arrays.items()}
        return cls(**whole | {"mixtures": whole["mixtures"].reshape(-1, labels)})

    def check_sizes(self, inputs: int, labels: int) -> None:
        require(self._last_column < inputs, "a forest and its features")
        require(self.mixtures.shape[1] == labels, "a learner and its labels")

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        require(self._last_column < inputs.shape[1], "a forest and its features")
        labels = self.mixtures.shape[1]
        size = np.clip(_BATCH_BYTES // (8 * inputs.shape[1] + 10 * labels), 2048, 65_000)
        shares = np.empty((labels, len(inputs)))
        for start in range(0, len(inputs), size):
            self._count_votes(inputs[start : start + size], shares[:, start : start + size])
        shares /= len(self.roots)
        return shares

    @cached_property
    def _last_column(self) -> int:
        return int(self.columns.max())

    def _count_votes(self, inputs: np.ndarray, out: np.ndarray) -> None:
        from oboa.classification.models.forest_kernel import WORD, count_votes, sort_by_leaf

        rows, width = inputs.shape
        # The kernels send NaN right, so the other splits read a copy in which it is below any threshold.
        has_gaps = bool(np.isnan(inputs.min()))
        table, columns = np.empty((width * (1 + has_gaps), rows), np.float32), self.columns
        table[:width] = inputs.T
        if has_gaps:
            np.fmax(table[:width], -np.inf, out=table[width:])
            columns = columns + (self.gaps_go_left != 0) * np.uint32(width)
        words = _aligned_table(-(-rows // WORD), len(table) * WORD)
        nodes = columns, self.thresholds, self.children
        places = sort_by_leaf(table, self.roots[0], *nodes, words)
        votes = count_votes(words, self.roots, *nodes, self.outcomes, self.mixtures)
        for counted, wanted in zip(votes, out, strict=True):
            # In its default mode, `take` would write to a copy first.
            counted.take(places, out=wanted, mode="clip")


def grow_forest(
    estimator: Any,
    inputs: np.ndarray,
    codes: np.ndarray,
    labels: int,
    workspace: Workspace,
    weights: np.ndarray | None = None,
) -> Forest:
    """The trees that an unfitted scikit-learn forest with a whole-number seed would grow, within the cap."""
    from sklearn.base import clone

    trees = estimator.n_estimators
    most_bytes = 2 * (estimator.max_samples or len(codes)) * (64 + 8 * labels)
    at_once = max(workspace.workers, _GROWING_BYTES // most_bytes)
    # Each tree takes its seed from this generator, so growing them a few at a time changes nothing.
    seeds = np.random.RandomState(estimator.random_state)
    grower = clone(estimator).set_params(
        random_state=seeds, n_jobs=workspace.workers if at_once < trees else 1
    )

    def parts() -> Iterator[Forest]:
        for start in range(0, trees, at_once):
            grower.set_params(n_estimators=min(at_once, trees - start))
            part = Forest.of(grower.fit(inputs, codes, weights), labels)
            if not start and at_once < trees:
                # Voting loads the compiler, whose memory must be counted too.
                part.memberships(inputs[:1])
                size = trees / at_once * sum(getattr(part, field.name).nbytes for field in fields(part))
                purpose = f"A forest of {trees:,} trees on {len(codes):,} samples"
                # Checking the whole forest takes half as much again, and each worker a batch to vote on.
                workspace.require(
                    1.5 * size + 2 * _BATCH_BYTES * workspace.workers, purpose, "use fewer trees or samples"
                )
            yield part

    return Forest.joined(parts())


def _aligned_table(rows: int, columns: int) -> np.ndarray:
    """Empty float32 values that start on a line of the cache, so that no load straddles two."""
    spare = np.empty(rows * columns + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)


def _flattened(tree: Any, classes: np.ndarray, labels: int) -> Forest:
    """One of scikit-learn's trees, renumbered so that the two children of a split are neighbours."""
    splits = np.flatnonzero(tree.children_left >= 0)
    order = np.r_[0, np.column_stack([tree.children_left[splits], tree.children_right[splits]]).ravel()]
    children = np.zeros(tree.node_count, np.uint32)
    children[splits] = 1 + 2 * np.arange(len(splits))
    is_leaf = tree.children_left[order] < 0

    # scikit-learn compares float32 values with float64 thresholds. Rounding down keeps every answer.
    exact = np.where(is_leaf, np.nan, tree.threshold[order])
    rounded = exact.astype(np.float32)
    thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)

    shares = tree.value[order, 0]
    mixed = np.flatnonzero(is_leaf & (np.count_nonzero(shares, axis=1) > 1))
    outcomes = classes[shares.argmax(axis=1)].astype(np.uint32)
    outcomes[mixed] = labels + np.arange(len(mixed))
    mixtures = np.zeros((len(mixed), labels))
    mixtures[:, classes] = shares[mixed] / shares[mixed].sum(axis=1, keepdims=True)
    columns = np.where(is_leaf, 0, tree.feature[order]).astype(np.uint32)
    gaps_go_left = tree.missing_go_to_left[order] != 0
    return Forest(
        np.zeros(1, np.uint32), columns, thresholds, gaps_go_left, children[order], outcomes, mixtures
    )
