"""Grouping clusters into classes by the samples that fall in them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from oboa.classification.models.clustering.clusters import (
    ClusterReader,
    Clusters,
    cluster_name,
    object_clusters,
    object_isodata,
)
from oboa.classification.models.clustering.isodata import MOST_CLUSTERS, Limits
from oboa.classification.models.feature_space import ObjectSpace, PixelSpace
from oboa.classification.models.model import Learner, Model
from oboa.classification.models.training import (
    Training,
    among,
    check_label,
    object_training,
    pixel_training,
)
from oboa.classification.strata import stratum_index
from oboa.errors import OboaError
from oboa.expressions.functions import Label, OwnClass, feature, layer_function
from oboa.expressions.terms import Call, Term, coded_layer
from oboa.objects.objects import Objects
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.storable import require_array
from oboa.samples.samples import Samples, SampleTable
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene

PURITY = 0.9


@dataclass(frozen=True, eq=False)
class Votes(Learner):
    """The samples of each label in each cluster.

    Attributes
    ----------
    numbers, names, shares : of the clusters that occur, in rising order; `shares` are of the area.
    counts : a row per cluster, and a column per label.
    """

    kind = "votes"
    is_slow = False

    labels: tuple[str, ...]
    numbers: np.ndarray
    names: tuple[str, ...]
    shares: np.ndarray
    counts: np.ndarray

    @property
    def degrees(self) -> np.ndarray:
        """Each label's share of each cluster's samples; NaN for a cluster without any."""
        totals = self.counts.sum(axis=1, keepdims=True)
        return self.counts / np.where(totals > 0, totals, np.nan)

    @property
    def leaders(self) -> np.ndarray:
        """Each cluster's most frequent label, the first of equal ones; -1 for a cluster without samples."""
        return np.where(self.counts.any(axis=1), self.counts.argmax(axis=1), -1)

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        degrees = np.vstack([self.degrees, np.full(len(self.labels), np.nan)])
        return degrees.T[:, stratum_index(self.numbers, inputs[:, 0])]

    def check(self) -> None:
        require_array(self.counts, np.int64, len(self.numbers), len(self.labels))

    def mixed(self, purity: float) -> np.ndarray:
        """Which clusters are mixed: their commonest label has less than `purity` of their samples."""
        return self.degrees.max(axis=1) < purity


@layer_function(name="cluster_vote", unit="class code, or 0 to 1", check=check_label)
def pixel_vote(scene: Scene, samples: Samples, clusters: Layer, *, label: Label = "") -> Layer:
    """The class of most sampled pixels in each pixel's cluster; with `label`, that class's share of them.

    `clusters` is a layer of whole numbers, such as isodata() gives. A cluster without samples is undefined.
    """
    space = PixelSpace(scene, [clusters])

    def fit() -> Model:
        training = clustered_pixels(scene, samples, clusters)
        return _model(training, pixel_votes(scene, training, clusters))

    return space.mapped(space.model("cluster_vote", samples, fit), label)


@feature(name="cluster_vote", unit="0 to 1", check=check_label)
def object_vote(
    objects: Objects, samples: Samples, clusters: Term, *, of: OwnClass = "", label: Label = ""
) -> np.ndarray:
    """The class's share of the sample objects in the object's cluster; undefined for a cluster with none.

    `clusters` is a feature with whole numbers, such as isodata(...) or majority(isodata(...)). Where classes
    compete on this term, each cluster goes to the class that has most samples in it.
    """
    space = ObjectSpace(objects, [clusters])

    def fit() -> Model:
        training = clustered_objects(objects, samples, clusters)
        return _model(training, object_votes(objects, training, clusters, np.ones(len(objects), bool)))

    return space.mapped(space.model("cluster_vote", samples, fit), label or of)


def clustered_pixels(scene: Scene, samples: Samples, clusters: Layer) -> Training:
    """The samples, with their cluster as their only feature. A table's rows get the nearest centre's."""
    if isinstance(samples, SampleTable) and isinstance(reader := clusters.reader, ClusterReader):
        return _clustered_table(pixel_training(scene, samples, reader.layers), reader.clusters, clusters.name)
    return pixel_training(scene, samples, [clusters])


def clustered_objects(objects: Objects, samples: Samples, clusters: Term) -> Training:
    """As `clustered_pixels`, for sample objects."""
    if (
        isinstance(samples, SampleTable)
        and isinstance(clusters, Call)
        and clusters.declaration.function is object_isodata
    ):
        declared = clusters.declaration.signature.parameters
        options = (clusters.arguments.get(each.name, declared[each.name].default) for each in fields(Limits))
        fitted = object_clusters(objects, clusters.operands(), Limits(*options))
        return _clustered_table(object_training(objects, samples, clusters.operands()), fitted, clusters.text)
    if isinstance(samples, SampleTable) and objects.categories(clusters):
        return clustered_pixels(objects.scene, samples, objects.scene.layer(coded_layer(clusters)))
    return object_training(objects, samples, [clusters])


def pixel_votes(scene: Scene, training: Training, clusters: Layer) -> Votes:
    def count_pixels() -> Counter[float]:
        pixels: Counter[float] = Counter()
        for part in scene.workspace.map(_block_pixels, blocks(clusters.shape), clusters):
            pixels.update(part)
            _require_clusters(np.array(list(pixels)), clusters.name)
        return pixels

    return _votes(training, scene.cached(("cluster pixels", clusters.key), count_pixels), clusters.categories)


def object_votes(objects: Objects, training: Training, clusters: Term, chosen: np.ndarray) -> Votes:
    """The samples and the area of each cluster, among the chosen objects."""
    values = objects.values(clusters)
    counted = chosen & ~np.isnan(values)
    numbers, positions = np.unique(values[counted], return_inverse=True)
    _require_clusters(numbers, clusters.text)
    pixels = dict(zip(numbers, np.bincount(positions, objects.partition.extent.pixels[counted]), strict=True))
    return _votes(among(objects, training, chosen), pixels, objects.categories(clusters))


def _model(training: Training, votes: Votes) -> Model:
    # The distance between two clusters' numbers means nothing.
    return replace(Model.of(training, votes), familiarity=None)


def _clustered_table(table: Training, clusters: Clusters, name: str) -> Training:
    numbers = clusters.numbers(list(table.values.T))
    return replace(
        table, names=(name,), angular=(False,), sources=(0,), values=numbers.astype(float)[:, None]
    )


def _votes(training: Training, pixels: Mapping[float, float], names: Mapping[int, str] | None) -> Votes:
    numbers = np.array(sorted(pixels), np.int64)
    sizes = np.array([pixels[number] for number in numbers.tolist()], float)
    present = training.subset(np.isin(training.values[:, 0], numbers))
    counts = np.zeros((len(numbers), len(training.labels)), np.int64)
    np.add.at(counts, (np.searchsorted(numbers, present.values[:, 0]), present.codes), 1)
    named = tuple((names or {}).get(number, cluster_name(number)) for number in numbers.tolist())
    return Votes(training.labels, numbers, named, sizes / sizes.sum(), counts)


def _block_pixels(window: Window, clusters: Layer) -> dict[float, int]:
    values = clusters.read(window)
    numbers, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    _require_clusters(numbers, clusters.name)
    return dict(zip(numbers.tolist(), counts.tolist(), strict=True))


def _require_clusters(numbers: np.ndarray, name: str) -> None:
    if len(numbers) > MOST_CLUSTERS or (numbers % 1).any():
        raise OboaError(
            f"'{name}' does not number clusters: it must have at most {MOST_CLUSTERS} values, all whole. Use "
            "isodata(...), or for objects majority() of a layer of clusters."
        )
