"""The levels, layers and inputs of a project as maps, each with its class tree and what trained it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from oboa.accuracy.maps import ClassMap, LayerMap, LevelMap
from oboa.accuracy.site_maps import CorrectedGround, FeatureMap, SampleMap, placed_like
from oboa.errors import OboaError
from oboa.expressions.classes import ClassTree
from oboa.inputs.covered_ground import Ground, recorded_ground
from oboa.inputs.rasters import RasterInput
from oboa.inputs.vectors import VectorInput
from oboa.objects.objects import Objects
from oboa.samples.samples import Samples
from oboa.scene.scene import Scene


def level_map(objects: Objects, chosen: np.ndarray | None = None, name: str | None = None) -> ClassMap:
    opened = LevelMap(objects, chosen)
    opened.name = name or opened.name
    return described(opened, objects.scene, objects.network.classes, objects.trained_on)


def described(opened: ClassMap, scene: Scene, tree: ClassTree, trained_on: Iterable[Samples]) -> ClassMap:
    """Tell a map of a scene which classes include which, and where its classifiers learnt."""
    includes = {name: tree.includes(name) for name in tree.names}
    opened.groups = {
        name: [each for each in tree.names if includes[name][tree[each].code]] for name in tree.names
    }
    training: list[ClassMap] = []
    for samples in trained_on:
        if samples.shapes:
            training.append(CorrectedGround(samples, scene.grid, scene.workspace))
        if len(samples):
            training.append(SampleMap(samples, scene.grid, scene.workspace))
        elif not samples.shapes and isinstance(source := scene.inputs.get(samples.name), VectorInput):
            # A table of feature values counts where its rows lie on the scene. Many lie elsewhere.
            with suppress(OboaError):
                source.frame(scene.grid)
                training.append(FeatureMap(placed_like(source, opened), scene.workspace))
    opened.training = training
    return opened


def scene_source(scene: Scene, name: str) -> Any:
    """An input, or samples that a step made, as the jobs take a reference."""
    source = scene.inputs.get(name)
    if source is None:
        return SampleMap(scene.samples(name), scene.grid, scene.workspace)
    if isinstance(source, RasterInput):
        opened = LayerMap(name, scene.layer(name), scene.grid, scene.workspace)
        # On the scene's grid, the ground beyond the file would look like the nodata between things.
        opened.ground = recorded_ground(source.tags, math.prod(source.grid.shape))
        own = Ground(source.grid.footprint, source.grid.crs).in_crs(opened.crs)
        opened.span = Ground(own & scene.grid.footprint, opened.crs)
        return opened
    return source
