"""The reference in spatial folds, and how well a map agrees with each part of it."""

from dataclasses import dataclass

import numpy as np

from oboa.accuracy.maps import ClassMap
from oboa.accuracy.matching import IGNORED, Renaming, match_classes
from oboa.accuracy.site_maps import SampleMap
from oboa.errors import OboaError
from oboa.objects.groups import compact_parts
from oboa.project.project import Project
from oboa.ruleset.step import Domain
from oboa.samples.recorded_design import design_units, recorded_design
from oboa.samples.samples import Samples
from oboa.steps.job_steps import map_of

FOLDS = 4
PARTS = 32
MOST_PIXELS = 20_000
LEAST_PLACES = 20


@dataclass(frozen=True, eq=False)
class Agreement:
    """The sums from which kappa follows, with a row for each part of the reference."""

    correct: np.ndarray
    mapped: np.ndarray
    true: np.ndarray

    def kappa(self, counting: np.ndarray) -> np.ndarray:
        """Kappa when each part counts so many times. Several rows of counts give several figures."""
        mapped, true = counting @ self.mapped, counting @ self.true
        total = true.sum(axis=-1)
        chance = (mapped * true).sum(axis=-1) / total**2
        return (counting @ self.correct / total - chance) / np.maximum(1 - chance, 1e-12)

    def within(self, parts: np.ndarray, other: "Agreement") -> "Agreement":
        """This agreement in the chosen parts, and the other's elsewhere."""
        correct = np.where(parts, self.correct, other.correct)
        return Agreement(correct, np.where(parts[:, None], self.mapped, other.mapped), self.true)


class Scoreboard:
    """The reference's pixels that a map can be scored on, in compact parts that are dealt into folds.

    Attributes
    ----------
    folds : each part's fold.
    """

    def __init__(self, project: Project, level: str, reference: str, renaming: Renaming) -> None:
        samples, objects = project.scene.samples(reference), project.objects(level)
        self._level, self._renaming = level, renaming
        self._reference = SampleMap(samples, project.scene.grid, project.workspace)
        self._lookups: dict[tuple[str, ...], np.ndarray] = {}

        off_map = objects.partition.rows_at(samples.rows, samples.cols) < 0
        labels, sources = np.arange(len(samples.labels)), [map_of(project, Domain(objects)), self._reference]
        matched = match_classes(sources, [objects.class_codes, labels], renaming).classes_of(1, labels)
        # Labels that the mapping joins all count as the first of them.
        self._first_labels = (matched[:, None] == matched).argmax(axis=1)
        ignored = matched[samples.codes] == IGNORED
        usable = ~off_map & ~ignored & ~_trained(samples, sources[0])
        weights = np.ones(usable.sum())
        attributes = {name: values[samples.sites] for name, values in samples.attributes.items()}
        if usable.any() and (design := recorded_design(reference, attributes)):
            weights = design_units(design, attributes, usable, off_map)[0].totals
        drawn = np.sort(np.random.default_rng(0).permutation(len(weights))[:MOST_PIXELS])
        self.samples, self._weights = samples.subset(reference, np.flatnonzero(usable)[drawn]), weights[drawn]

        places, place_of = np.unique(_places(self.samples), axis=0, return_inverse=True)
        if len(places) < LEAST_PLACES or len(np.unique(self.samples.codes)) < 2:
            raise OboaError(
                f"Tuning needs at least {LEAST_PLACES} sites of two classes that lie on the map and did not "
                f"train it, but {reference} has {len(places)}. Give a larger or a separate reference."
            )
        count = min(PARTS, len(places))
        self._parts, self.folds = compact_parts(places, count)[place_of], np.arange(count) % FOLDS

    def score(self, project: Project) -> Agreement:
        objects = project.objects(self._level)
        classes = tuple(project.network.classes.names)
        if classes not in self._lookups:
            self._lookups[classes] = self._labels_of_classes(map_of(project, Domain(objects)))
        rows, size = objects.partition.rows_at(self.samples.rows, self.samples.cols), len(self.samples.labels)
        # A pixel that these params leave without an object is wrong, like one in a class with no label.
        mapped = np.where(rows < 0, size, self._lookups[classes][objects.class_codes[rows]])
        true = self._first_labels[self.samples.codes]
        correct = np.bincount(self._parts, self._weights * (mapped == true), len(self.folds))
        return Agreement(correct, self._sums(mapped, size + 1), self._sums(true, size + 1))

    def _labels_of_classes(self, classes: ClassMap) -> np.ndarray:
        """The label that each class stands for, or the number of labels where it stands for none."""
        codes, labels = np.array([*classes.names]), np.array([*self._reference.names])
        # The labels were checked against the first map. One that a later map lacks is merely missed.
        matched = match_classes([classes, self._reference], [codes, labels], self._renaming, lenient=True)
        of_labels = matched.classes_of(1, labels)
        same = (matched.classes_of(0, codes)[:, None] == of_labels) & (of_labels != IGNORED)
        return np.where(same.any(axis=1), same.argmax(axis=1), len(labels))

    def _sums(self, labels: np.ndarray, size: int) -> np.ndarray:
        return np.bincount(self._parts * size + labels, self._weights, len(self.folds) * size).reshape(
            -1, size
        )


def _trained(samples: Samples, classes: ClassMap) -> np.ndarray:
    """Which samples lie on ground that has trained or corrected the map."""
    values = [each.footprint(classes.grid).at(samples.rows, samples.cols) for each in classes.training]
    return np.isfinite(np.reshape(values, (-1, len(samples)))).sum(axis=0) > 0


def _places(samples: Samples) -> np.ndarray:
    """Where each sample counts as lying: at the centre of its site, unless that is too large for a part."""
    pixels = np.column_stack([samples.rows, samples.cols])
    _, site_of, sizes = np.unique(samples.sites, return_inverse=True, return_counts=True)
    centres = np.column_stack([np.bincount(site_of, axis) / sizes for axis in pixels.T])
    return np.where((sizes > max(1, len(samples) / FOLDS / 2))[site_of, None], pixels, centres[site_of])
