"""The maps of a page that are no levels: classified layers, references, and where the two disagree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oboa.accuracy.maps import LevelMap
from oboa.accuracy.results.assessment import Assessment
from oboa.accuracy.results.comparison import Comparison
from oboa.accuracy.sides import Sides
from oboa.export.colors import Legend, legend_for
from oboa.expressions.classes import ClassTree
from oboa.objects.partition import Partition
from oboa.report.contents.shown_features import bound
from oboa.report.subject import Subject
from oboa.runtime.blocks import LABEL, Raster, Window, blocks
from oboa.runtime.keys import key_of
from oboa.samples.samples import label_key
from oboa.scene.crosstab import tabulate
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene

_VERDICTS = {0: ("agrees", "#e3ece6"), 1: ("disagrees", "#d7263d")}


class PixelMap(NamedTuple):
    """`kind` heads its group in the page's list of maps, and `title` says what it shows."""

    kind: str
    name: str
    title: str
    legend: Legend
    layer: Callable[[], Layer]


class Palette:
    """The names and colours on a page: the ruleset's classes under their own codes, then any others."""

    def __init__(self, tree: ClassTree) -> None:
        self.records = [
            {"name": name, "color": tree[name].color, "parent": tree[name].parent} for name in tree
        ]
        self._codes = {label_key(name): code for code, name in enumerate(tree.names)}

    def code(self, entry: tuple[str, str]) -> int:
        """A name keeps the colour with which it first came, so that all maps agree."""
        name, color = entry
        if label_key(name) not in self._codes:
            self._codes[label_key(name)] = len(self.records)
            self.records.append({"name": name, "color": color})
        return self._codes[label_key(name)]


def assessments_in(results: Mapping[str, Any]) -> list[tuple[Sides, int]]:
    """The last assessment of each map against each reference, as its sides and the map's place there."""
    found: dict[tuple[str, str], tuple[Sides, int]] = {}
    for result in results.values():
        for each in result.assessments.values() if isinstance(result, Comparison) else [result]:
            if isinstance(each, Assessment) and each.sides:
                found[each.name, each.sides.sources[-1].name] = each.sides, each.index
    return list(found.values())


def pixel_maps(subject: Subject) -> list[PixelMap]:
    """The maps to offer, the most wanted first. No layer is among them that the run has not made."""
    scene, tree = subject.scene, subject.network.classes
    maps: dict[str, PixelMap] = {}
    texts = [*subject.exported_layers, *scene.ruleset.layers]
    for each in (*_layers(scene, tree, texts), *_assessed(scene, tree), *_layers(scene, tree, scene.inputs)):
        maps.setdefault(each.name, each)
    return list(maps.values())


def as_partition(shown: PixelMap, scene: Scene) -> tuple[Partition, np.ndarray]:
    """The map as one object for each category, in the order of their codes, and their square metres."""
    layer, workspace = shown.layer(), scene.workspace
    codes = np.array(sorted(shown.legend))

    def make() -> tuple[Partition, np.ndarray]:
        labels = workspace.new_raster(layer.shape, LABEL)
        workspace.run(_label_block, blocks(layer.shape), layer, codes, labels, label="Drawing the map")
        partition = Partition(labels, len(codes), key_of(layer, codes), workspace)
        counts = tabulate([partition.as_layer()], scene.grid, workspace).valid()
        return partition, np.bincount(counts.codes[0] - 1, counts.areas, len(codes))

    return workspace.cache.remembered(("report map", layer.key, codes), make)


def _layers(scene: Scene, tree: ClassTree, texts: Iterable[str]) -> Iterator[PixelMap]:
    for text, term in bound(scene.ruleset, texts, "pixel").items():
        if scene.has_made(term) and (categories := scene.layer(term).categories):
            legend = legend_for(tree, categories)
            yield PixelMap("Layers", text, f"Classes of the layer {text}", legend, partial(scene.layer, term))


def _assessed(scene: Scene, tree: ClassTree) -> Iterator[PixelMap]:
    for sides, index in assessments_in(scene.fits.results):
        name = sides.sources[index].name
        reference, legend = sides.sources[-1].name, legend_for(tree, dict(enumerate(sides.matched.classes)))
        if not isinstance(sides.sources[index], LevelMap):
            layer = partial(sides.classes, index, scene.grid)
            yield PixelMap("Layers", name, f"Classes of the layer {name}", legend, layer)
        if not sides.are_points:
            title = f"Where {name}, as it was assessed, disagrees with {reference}"
            layer = partial(sides.disagreement, index, scene.grid)
            yield PixelMap("Disagreement", f"{name} against {reference}", title, _VERDICTS, layer)
            layer = partial(sides.classes, -1, scene.grid)
            yield PixelMap("References", reference, f"Classes of the reference {reference}", legend, layer)


def _label_block(window: Window, layer: Layer, codes: np.ndarray, labels: Raster) -> None:
    values = layer.read(window)
    places = np.searchsorted(codes, values).clip(max=len(codes) - 1)
    labels[window.slices] = np.where(codes[places] == values, places + 1, 0).astype(LABEL)
