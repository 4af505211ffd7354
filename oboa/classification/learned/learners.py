"""The learners that `train` blends. They take standardised features without gaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oboa.classification.models.forest import Forest, grow_forest
from oboa.classification.models.model import Learner
from oboa.runtime.storable import Storable, require, require_array
from oboa.runtime.workspace import Workspace

_PLAIN = ("near", "far")
# Each learner, with the reach of the features that it sees. A wide context can single out the very place
# of a sample, which misleads when sites are few, so `local` goes without.
LEARNERS = {
    "extra_trees": _PLAIN,
    "kernel": _PLAIN,
    "local": ("near",),
    "linear": _PLAIN,
    "random_forest": _PLAIN,
    "network": ("network",),
}
TREES = 120
_TREES_AT_ONCE = 20
# A kernel is centred on at most this many samples, though it is fitted to all.
MOST_CENTRES = 500
# A standardised value beyond this is an outlier, which would outweigh every other feature.
_MOST_DEVIATIONS = 8
# On another scene, a few features may be far off. Kernels would then find an object unlike every sample.
_KERNEL_LIMIT = 3.0


class Examples(NamedTuple):
    """Each sample object's standardised features, its label's code and its weight."""

    inputs: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    labels: int

    def subset(self, kept: np.ndarray) -> Examples:
        return Examples(self.inputs[kept], self.codes[kept], self.weights[kept], self.labels)


@dataclass(frozen=True, eq=False)
class Kernel(Learner):
    """Kernel ridge regression of each label's indicator, with exp(-decay x distance ** power).

    The distance is the root mean square difference of the features, each held within `limit` of 0.
    """

    kind = "kernel"

    centres: np.ndarray
    decay: float
    power: int
    weights: np.ndarray
    offsets: np.ndarray
    limit: float = np.inf

    def __post_init__(self) -> None:
        require_array(self.centres, np.float32, None, None)
        require_array(self.weights, np.float32, len(self.centres), len(self.offsets))

    @classmethod
    def fit(cls, examples: Examples, decay: float, power: int, ridge: float) -> Kernel:
        inputs, codes, counting, labels = examples
        inputs, targets = inputs.clip(-_KERNEL_LIMIT, _KERNEL_LIMIT), np.eye(labels)[codes]
        offsets = np.average(targets, axis=0, weights=counting)
        chosen = take_turns(codes, MOST_CENTRES)
        design = _likeness(inputs, inputs[chosen], decay, power).astype(float)
        if len(chosen) == len(inputs):
            weights = np.linalg.solve(design + np.diag(ridge / counting), targets - offsets)
        else:
            # Nyström's approximation. The last term keeps twin samples from making it singular.
            normal = design.T * counting @ design + ridge * design[chosen] + 1e-4 * np.eye(len(chosen))
            weights = np.linalg.solve(normal, design.T * counting @ (targets - offsets))
        return cls(
            inputs[chosen],
            decay,
            power,
            weights.astype(np.float32),
            offsets.astype(np.float32),
            _KERNEL_LIMIT,
        )

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        """These add up to 1, but may stray a little beyond 0 and 1."""
        likeness = _likeness(inputs.clip(-self.limit, self.limit), self.centres, self.decay, self.power)
        return (likeness @ self.weights + self.offsets).T


@dataclass(frozen=True, eq=False)
class Linear(Learner):
    """Multinomial logistic regression."""

    kind = "linear"

    weights: np.ndarray
    offsets: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.weights, np.float32, len(self.offsets), None)

    @classmethod
    def fit(cls, examples: Examples) -> Linear:
        from sklearn.linear_model import LogisticRegression

        inputs, codes, counting, labels = examples
        fitted = LogisticRegression(C=10 / inputs.shape[1], solver="newton-cg", tol=1e-3)
        fitted.fit(inputs, codes, counting)
        weights, offsets = (
            np.zeros((labels, inputs.shape[1]), np.float32),
            np.full(labels, -np.inf, np.float32),
        )
        # Of two classes, scikit-learn gives only the second's odds against the first.
        offsets[fitted.classes_[0]] = 0
        given = fitted.classes_[-len(fitted.coef_) :]
        weights[given], offsets[given] = fitted.coef_, fitted.intercept_
        return cls(weights, offsets)

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        logits = self.weights @ inputs.T + self.offsets[:, None]
        odds = np.exp(logits - logits.max(axis=0))
        return odds / odds.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Member(Storable):
    """One learner of a blend, which sees some of the columns."""

    kind = "member"

    name: str
    learner: Learner
    columns: np.ndarray

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        sees_all = len(self.columns) == inputs.shape[1]
        return self.learner.memberships(inputs if sees_all else inputs.take(self.columns, axis=1))


@dataclass(frozen=True, eq=False)
class Scaling(Storable):
    """Standardises features. A gap becomes the mean, and a constant feature 0."""

    kind = "scaling"

    centre: np.ndarray
    gain: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.gain, np.float32, len(self.centre))

    @classmethod
    def fit(cls, table: np.ndarray) -> Scaling:
        known = np.ma.masked_invalid(table.astype(float))
        centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        gain = 1 / np.where(spread > 1e-6 * np.abs(centre), spread, np.inf)
        return cls(centre.astype(np.float32), gain.astype(np.float32))

    def __call__(self, table: np.ndarray) -> np.ndarray:
        scaled = np.subtract(table, self.centre, dtype=np.float32)
        scaled *= self.gain
        np.putmask(scaled, np.isnan(scaled), 0)
        return scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=scaled)


@dataclass(frozen=True, eq=False)
class Blend(Learner):
    """The weighted mean of several learners' scores."""

    kind = "blend"

    scaling: Scaling
    members: tuple[Member, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        require(len(self.members) == len(self.weights) > 0, "a blend's learners and weights")

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        scaled, pairs = self.scaling(inputs), zip(self.members, self.weights, strict=True)
        return np.sum([weight * member.scores(scaled) for member, weight in pairs], axis=0)


def fit_member(
    name: str, examples: Examples, reaches: Sequence[str], workspace: Workspace, trees: int = TREES
) -> Member:
    """Fit one of `LEARNERS`, given the reach of each column."""
    columns = np.flatnonzero(np.isin(reaches, LEARNERS[name]))
    own = examples._replace(inputs=examples.inputs.take(columns, axis=1))
    tried = round(max(0.2 * len(columns), len(columns) ** 0.5))
    learner: Learner
    if name == "network":
        learner = Kernel.fit(own, decay=0.25, power=2, ridge=0.1)
    elif name in ("kernel", "local"):
        learner = Kernel.fit(own, decay=0.5, power=1, ridge=0.03)
    elif name == "linear":
        learner = Linear.fit(own)
    elif name == "extra_trees":
        learner = extra_trees(own, trees, tried, workspace)
    else:
        from sklearn.ensemble import RandomForestClassifier

        unfitted = RandomForestClassifier(trees, max_features=tried, random_state=0)
        learner = grow_forest(unfitted, own.inputs, own.codes, own.labels, workspace, own.weights)
    return Member(name, learner, columns)


def extra_trees(examples: Examples, trees: int, tried: int, workspace: Workspace) -> Forest:
    """Extremely randomised trees, each of whose splits is the best of random cuts in `tried` features."""
    from oboa.classification.learned.extra_trees_kernel import grow_trees

    table = np.ascontiguousarray(examples.inputs.T, np.float32)
    codes, weights = examples.codes.astype(np.int64), examples.weights.astype(float)

    def batch(first: int) -> Forest:
        count, rng = min(_TREES_AT_ONCE, trees - first), np.random.default_rng(first)
        roots, columns, thresholds, *rest = grow_trees(
            table, codes, weights, examples.labels, tried, count, rng
        )
        return Forest(roots, columns, thresholds, np.zeros(len(columns), bool), *rest)

    return Forest.joined(workspace.map_here(batch, range(0, trees, _TREES_AT_ONCE)))


def take_turns(groups: np.ndarray, most: int) -> np.ndarray:
    """The rising indices of at most so many entries, taken from each group in turn and evenly within it."""
    order = np.random.default_rng(0).permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    turns = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def _likeness(inputs: np.ndarray, centres: np.ndarray, decay: float, power: int) -> np.ndarray:
    from oboa.classification.learned.scoring_loops import products_to_exponents

    share = np.float32(1 / inputs.shape[1])
    products = inputs @ (centres.T * (-2 * share))
    own, others = (share * np.einsum("ij,ij->i", each, each) for each in (inputs, centres))
    products_to_exponents(products, own, others, power == 1, np.float32(-decay))
    return np.exp(products, out=products)
