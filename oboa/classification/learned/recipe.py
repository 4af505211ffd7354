"""What `train` is asked for, and the layers and features that this stands for on a scene."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from oboa.classification.models.training import as_inputs, input_owners
from oboa.errors import OboaError
from oboa.expressions.binding import bind_stack
from oboa.expressions.functions import Scope
from oboa.expressions.terms import Call, Term
from oboa.objects.objects import Objects
from oboa.runtime.keys import key_of
from oboa.runtime.storable import Storable
from oboa.scene.layer import Layer, pixelwise
from oboa.scene.layers.embeddings import TileFeatures, embedding
from oboa.scene.layers.terrain import slope_layer, surface_layer

CONTEXT = (3, 12, 36)
GROUPS = (4, 16, 64, 256)
NEIGHBOUR_SHARE = 0.88


@dataclass(frozen=True, eq=False)
class Recipe(Storable):
    """The options of `train`, with expressions as text so that they mean the same on another scene."""

    kind = "recipe"

    layers: tuple[str, ...]
    elevation: str = ""
    features: tuple[str, ...] = ()
    context: tuple[int, ...] = CONTEXT
    groups: tuple[int, ...] = GROUPS
    learners: Mapping[str, float | None] = field(default_factory=dict)
    priors: str | Mapping[str, float] = "map"
    neighbour_share: float = NEIGHBOUR_SHARE

    @property
    def key(self) -> str:
        return key_of(vars(self))


@dataclass(frozen=True, eq=False)
class Ingredients:
    """A recipe's layers and features on one level. Workers get the layers, and a district's `columns`.

    Attributes
    ----------
    bands : the layers that describe the objects. If `only_guide`, they only say which neighbours are alike.
    terrain : height, slope, and how far the ground faces north and east.
    embedded : each embedding among the layers, with the indices of the features that are wanted.
    columns, features : the values of the named features, with a row per object, and each column's feature.
    """

    bands: Sequence[Layer]
    only_guide: bool
    terrain: Sequence[Layer]
    embedded: Mapping[TileFeatures, Sequence[int]]
    columns: np.ndarray
    features: Sequence[str]
    key: str

    def for_workers(self) -> Ingredients:
        return replace(self, columns=self.columns[:0])


def ingredients_of(recipe: Recipe, objects: Objects) -> Ingredients:
    scene = objects.scene
    layers, bands = [], []
    embedded: dict[TileFeatures, list[int]] = {}
    for term in _terms(objects, recipe.layers, "pixel"):
        layers.append(scene.layer(term))
        if isinstance(term, Call) and term.declaration.function is embedding:
            feature = term.declaration.call(scene, term.resolved(scene.argument)).reader
            embedded.setdefault(feature.features, []).append(feature.index)
        else:
            bands += _as_quantities(layers[-1])
    terrain = []
    if recipe.elevation:
        height = scene.layer(recipe.elevation)
        facing = {way: surface_layer(partial(_facing, way), height, scene.grid) for way in ("north", "east")}
        terrain = [height, replace(slope_layer(height, scene.grid), name="slope")]
        terrain += [replace(layer, name=f"{way}ward slope") for way, layer in facing.items()]

    terms = _terms(objects, recipe.features, "object")
    angular = [term.angular for term in terms]
    scene.workspace.require(24 * len(objects) * len(terms), f"Measuring {len(terms)} features")
    columns = as_inputs([objects.values(term) for term in terms], angular).reshape(len(objects), -1)
    features = [terms[owner].text for owner in input_owners(angular)]
    guides = [] if bands else scene.layers()
    key = key_of(objects.partition, recipe, *layers, *guides, *terrain[:1], columns)
    return Ingredients(bands or guides, not bands, terrain, embedded, columns, features, key)


def _terms(objects: Objects, texts: Sequence[str], scope: Scope) -> list[Term]:
    bound = [bind_stack(objects.ruleset, text, scope) for text in texts]
    terms = [term for each in bound for term in (each.values() if isinstance(each, dict) else [each])]
    return list({term.key: term for term in terms}.values())


def _as_quantities(layer: Layer) -> list[Layer]:
    """A layer of directions becomes its sine and cosine. Codes of categories are no quantities at all."""
    if layer.categories is not None:
        example = f"share({layer.name} == {next(iter(layer.categories), 1)})"
        raise OboaError(f"'{layer.name}' holds categories. Name it under `features`, as in {example}.")
    if not layer.angular:
        return [layer]
    return [
        replace(pixelwise(partial(_of_degrees, part), layer), name=f"{part.__name__}({layer.name})")
        for part in (np.sin, np.cos)
    ]


def _of_degrees(function: np.ufunc, degrees: np.ndarray) -> np.ndarray:
    return np.nan_to_num(function(np.radians(degrees)))


def _facing(way: str, east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """The sine of the slope x the cosine of the angle between the aspect and that way."""
    return -(north if way == "north" else east) / np.sqrt(1 + east * east + north * north)
