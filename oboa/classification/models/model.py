"""`Model`: one fitted classifier, which serves pixels and objects alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from oboa.classification.models.familiarity import Familiarity, Unlikeness
from oboa.classification.models.gaps import GapFiller, has_enough
from oboa.classification.models.training import Training, as_inputs, no_samples_of
from oboa.errors import OboaError, listing
from oboa.runtime.keys import key_of, unique_key
from oboa.runtime.storable import NotStorable, Storable, pack, require, require_array
from oboa.samples.samples import find_label


class Learner(Storable):
    """The parameters that one kind of classifier has learnt, and how it scores with them.

    `inputs` has a row per pixel or object. Its columns are those of `as_inputs`, then any maps.
    """

    # The answers of a slow learner are computed once and kept, from run to run too.
    is_slow: ClassVar[bool] = True
    # Rows come in batches of about this many values.
    batch_values: ClassVar[int] = 1_000_000

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        """From 0 to 1, with a row per label and a column per row of the inputs."""
        raise NotImplementedError

    def best(self, inputs: np.ndarray) -> np.ndarray:
        """The label of each row, or -1 for none. A learner may have a quicker way."""
        return best_of(self.memberships(inputs))

    def check_sizes(self, inputs: int, labels: int) -> None:
        """Refuse arrays that are not for so many inputs and labels. Scoring no rows shows that for most."""
        require(self.memberships(np.zeros((0, inputs))).shape == (labels, 0), "a learner and its labels")


@dataclass(frozen=True, eq=False, repr=False)
class Model(Storable):
    """A fitted classifier. `project.models` holds them.

    Attributes
    ----------
    labels : the classes that it tells apart.
    features, angular : the text of each feature, and whether it is a direction.
    learner : its parameters and any scaling of the features, as plain arrays.
    samples : the name of the samples that it learnt from; empty for clusters.
    counts : how many sampled pixels, objects or rows of each label it saw.
    sources : which features come from one input. A row needs half its features, or one from each source.
    filler : fills the remaining gaps, unless the learner takes them as they are.
    familiarity : the values of samples that it saw, to tell the ground that is unlike them.
    categories : the names of the codes in each feature or map that has any.
    """

    kind = "model"

    labels: tuple[str, ...]
    features: tuple[str, ...]
    angular: tuple[bool, ...]
    learner: Learner
    samples: str
    counts: np.ndarray
    sources: tuple[int, ...]
    filler: GapFiller | None = None
    familiarity: Familiarity | None = None
    categories: Mapping[str, Mapping[int, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(isinstance(self.learner, Learner), "a model and its learner")
        require(len(self.features) == len(self.angular) == len(self.sources), "a model's features")
        require_array(self.counts, np.int64, len(self.labels))

    def check(self) -> None:
        inputs = len(self.features) + sum(self.angular)
        self.learner.check_sizes(inputs, len(self.labels))
        require(not self.filler or len(self.filler.mean) == inputs, "a model and its gap filler")
        require(not self.familiarity or len(self.familiarity.centre) == inputs, "a model and its samples")

    @classmethod
    def of(cls, training: Training, learner: Learner, familiarity: Familiarity | None = None) -> Model:
        """`familiarity` judges whether other ground is like the samples; by default, by all inputs."""
        counts = np.bincount(training.codes, minlength=len(training.labels)).astype(np.int64)
        return cls(
            training.labels,
            training.names,
            training.angular,
            learner,
            training.samples.name,
            counts,
            training.sources,
            training.filler,
            familiarity or Familiarity.of(training),
        )

    @classmethod
    def learnt(cls, training: Training, learn: Callable[[Training], Learner]) -> Model:
        """Fill the samples' gaps, and give them to `learn`, which needs a value of every feature."""
        whole = training.without_gaps()
        return cls.of(whole, learn(whole))

    @cached_property
    def key(self) -> str:
        """A digest of all that the model holds."""
        arrays: list[np.ndarray] = []
        try:
            return key_of(pack(self, arrays), *arrays)
        except NotStorable:
            return unique_key()

    def __repr__(self) -> str:
        source = f", from {self.counts.sum():,} samples of {self.samples}" if self.samples else ""
        return f"<Model of {listing(self.labels)} by {listing(self.features, 4)}{source}>"

    def code_of(self, label: str) -> int:
        """The place among the labels of one that the model must have learnt."""
        code = find_label(self.labels, label)
        if code is None:
            raise no_samples_of(label, self.samples, self.labels)
        if not self.counts[code]:
            raise OboaError(
                f"No sample of '{label}' in '{self.samples}' can be used: each lies off the image, or "
                f"where {listing(self.features)} is undefined. Add samples where the features have values."
            )
        return code

    def memberships(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """A row per label, for an array of values per feature. They are NaN where too few have a value."""
        degrees = np.full((len(self.labels), len(columns[0])), np.nan)
        for rows, inputs in self._batches(columns):
            degrees[:, rows] = self.learner.memberships(inputs)
        return degrees

    def best(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """The place of the best label, for an array of values per feature; -1 where there is none."""
        codes = np.full(len(columns[0]), -1, np.int32)
        for rows, inputs in self._batches(columns):
            codes[rows] = self.learner.best(inputs)
        return codes

    def unlikeness(self, columns: Sequence[np.ndarray]) -> Unlikeness:
        """How rows compare with the samples. One that cannot be classified has the distance NaN."""
        assert self.familiarity
        found = Unlikeness(np.full(len(columns[0]), np.nan, np.float32), np.zeros(len(self.familiarity.low)))
        for rows, inputs in self._batches(columns):
            found.distances[rows], outside = self.familiarity.compare(inputs)
            found.outside[:] += outside
        return found

    def _batches(self, columns: Sequence[np.ndarray]) -> Iterator[tuple[slice | np.ndarray, np.ndarray]]:
        """The rows that can be classified, with their inputs. Columns after the features' are maps."""
        angular = [*self.angular, *[False] * (len(columns) - len(self.angular))]
        size = max(4096, self.learner.batch_values // (len(columns) + len(self.labels)))
        for start in range(0, len(columns[0]), size):
            rows: slice | np.ndarray = slice(start, start + size)
            batch = [column[rows] for column in columns]
            usable = has_enough(batch, self.sources)
            if not usable.all():
                rows, batch = start + np.flatnonzero(usable), [column[usable] for column in batch]
            if usable.any():
                inputs = as_inputs(batch, angular)
                yield rows, self.filler.filled(inputs) if self.filler else inputs


def best_of(scores: np.ndarray) -> np.ndarray:
    """The first row with each column's highest score; -1 where scores are undefined or none is possible."""
    # Row by row is several times as fast as argmax along the first axis.
    top = scores.max(axis=0)
    best = np.full(len(top), -1, np.int32)
    for code in range(len(scores) - 1, -1, -1):
        np.putmask(best, scores[code] == top, code)
    np.putmask(best, top == -np.inf, -1)
    return best
