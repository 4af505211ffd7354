"""The table that learners see: each object's own values, its surroundings and its groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oboa.classification.learned import context
from oboa.classification.learned.districts import District
from oboa.classification.learned.recipe import Ingredients, Recipe
from oboa.classification.learned.survey import ObjectSums, survey
from oboa.runtime.blocks import Raster, Window
from oboa.runtime.storable import Storable
from oboa.scene.layers.tones import OUTLINING_COMPONENTS
from oboa.scene.radiometry.fitted_tones import Tones

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CONTRAST = "contrast in "
# Context of up to so many rounds, and groups of up to so many objects, count as near.
_NEAR = 16
# Context of up to so many rounds does little more than even out the noise in an object's own values.
_CLOSE = 3
# With fewer groups than this to train on, their features stand for a few places, and not for kinds of ground.
_FEWEST_GROUPS = 12
SHAPES = ("size", "raggedness", "elongation", "solidity")
# Scores are smoothed with this many times the respect for borders that context has.
_SHARPER = 3


class Heading(NamedTuple):
    """What a column measures, and over which ground. `reach` is "near", "far" or "network".

    A column `is_appearance` if it says how the object's own ground looks, whatever its outline and setting.
    """

    what: str
    where: str
    reach: str
    is_appearance: bool = True

    @property
    def family(self) -> str:
        return self.what.removeprefix(_CONTRAST)


class _Columns(NamedTuple):
    """Some columns. Groups have one row each, and `rows` leads from the district's objects to these."""

    columns: list[Heading]
    values: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Description:
    """The objects of one district, in the order of its rows.

    Attributes
    ----------
    seen : which objects have any value to go by.
    links : averages over each object's like neighbours, with a column for every object of the level.
    """

    parts: Sequence[_Columns]
    seen: np.ndarray
    links: csr_array

    @property
    def columns(self) -> list[Heading]:
        return [column for part in self.parts for column in part.columns]

    def table(self, chosen: np.ndarray | slice) -> np.ndarray:
        """A row for each chosen object. Gaps are NaN."""
        return np.hstack([part.values[part.rows[chosen]] for part in self.parts], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Describer(Storable):
    """The numbers that were fitted to the training scene, so that any scene is described alike.

    Attributes
    ----------
    usual_difference : the median squared distance between the tones of neighbours.
    scales : of the nested groups.
    """

    kind = "describer"

    recipe: Recipe
    tones: Tones
    usual_difference: float = 1.0
    scales: tuple[float, ...] = ()

    def survey(self, labels: Raster, view: Window, ingredients: Ingredients) -> tuple[np.ndarray, ObjectSums]:
        """The table rows of the objects in a view, and their sums of tones, roughness and terrain."""
        squared = min(self.tones.count, OUTLINING_COMPONENTS if self.tones.is_condensed else self.tones.count)
        return survey(labels, view, partial(self._read, ingredients), squared)

    def fitted_to(self, objects: ObjectSums, count: int) -> Describer:
        """Fitted to some or all of a level's `count` objects, without the groups that it has too few of."""
        sizes = tuple(size for size in self.recipe.groups if count >= _FEWEST_GROUPS * size)
        differences = context.differences(objects, self.tones.count)
        differences = differences[differences > 1e-12]
        usual = float(np.median(differences)) if len(differences) else 1.0
        recipe, scales = replace(self.recipe, groups=sizes), context.fit_scales(objects, sizes)
        return replace(self, recipe=recipe, usual_difference=usual, scales=scales)

    def describe(
        self,
        district: District,
        named: np.ndarray,
        surveyed: tuple[np.ndarray, ObjectSums],
        ingredients: Ingredients,
        labels: Raster,
        count: int,
    ) -> Description:
        """`named` holds the district's values of the named features; `count` is the level's objects."""
        from scipy.sparse import csr_array

        rows, objects = surveyed
        own, each = np.searchsorted(rows, district.rows), np.arange(len(district.rows))
        unlikeness = context.differences(objects, self.tones.count) / np.float32(self.usual_difference)
        parts = self._surroundings(objects, own, unlikeness, ingredients)
        if not ingredients.only_guide:
            parts += self._outlines_and_groups(objects, own, ingredients)
        parts.append(
            _Columns([Heading(name, "object", "near") for name in ingredients.features], named, each)
        )
        for features, indices in ingredients.embedded.items():
            means = features.means(labels, district.view, district.rows)
            headings = [Heading("embedding", "object", "network")] * len(indices)
            parts.append(_Columns(headings, means.astype(np.float16)[:, indices], each))

        seen = objects.counts[own, 0] > 0
        if ingredients.only_guide and ingredients.features:
            seen = np.isfinite(named).any(axis=1)
        near = context.averaging(objects, _SHARPER * unlikeness)[own]
        links = csr_array((near.data, rows[near.indices].astype(np.int32), near.indptr), (len(own), count))
        return Description(parts, seen, links)

    def _read(self, ingredients: Ingredients, window: Window) -> list[np.ndarray]:
        from oboa.classification.learned.survey_kernel import roughness

        tones = self.tones.read(ingredients.bands, window)
        rough = [roughness(each) for each in np.tensordot(self.tones.axes, tones, 1)]
        rough = [np.where(np.isnan(tones[0]), np.nan, each) for each in rough]
        return [*tones, *rough, *(layer.read(window) for layer in ingredients.terrain)]

    def _colours(self, objects: ObjectSums, ingredients: Ingredients) -> tuple[list[str], np.ndarray]:
        """The names and means of the tones, the two kinds of roughness and the ratios of bands."""
        count, rough = self.tones.count, len(self.tones.axes)
        means, names = objects.means[:, : count + rough], [band.name for band in ingredients.bands]
        if self.tones.is_condensed:
            names = [f"component {number + 1}" for number in range(count)]
        pairs = [] if self.tones.is_condensed else list(pairwise([*range(count), *[0] * (count > 2)]))
        ratios = np.empty((len(objects), 0))
        if pairs:
            bands = self.tones.as_bands(means[:, :count])
            first, second = (bands[:, list(side)] for side in zip(*pairs, strict=True))
            # The floor keeps the ratios of nearly black objects from being all noise.
            floor = 0.01 * np.abs(self.tones.centre).mean() + 1e-30
            ratios = (second - first) / (np.abs(first) + np.abs(second) + floor)
        names += ["roughness", "colour roughness"][:rough] + [f"{names[b]} : {names[a]}" for a, b in pairs]
        return names, np.hstack([means, ratios], dtype=np.float32)

    def _surroundings(
        self, objects: ObjectSums, own: np.ndarray, unlikeness: np.ndarray, ingredients: Ingredients
    ) -> list[_Columns]:
        names, values = self._colours(objects, ingredients)
        if ingredients.only_guide:
            names, values = [], values[:, :0]
        ground = objects.means[:, objects.means.shape[1] - len(ingredients.terrain) :]
        each, terrain = np.arange(len(own)), [layer.name for layer in ingredients.terrain]
        parts = [_part(names + terrain, "object", 1, np.hstack([values[own], ground[own]]), each)]
        # Aspect changes from slope to slope, so only height and steepness say much of the surroundings.
        mixing, values = names + terrain[:2], np.hstack([values, ground[:, :2]])
        rounds = self.recipe.context if mixing else ()
        spread = context.spread(context.averaging(objects, unlikeness), values, rounds)
        for done, mixed in zip(rounds, spread, strict=True):
            parts.append(_part(mixing, f"context {done}", done, mixed[own], each))
        # Height changes so slowly that, like a wide context, it tells one district from another.
        for part in parts if terrain else ():
            part.columns[len(names)] = part.columns[len(names)]._replace(reach="far")
        return parts

    def _outlines_and_groups(
        self, objects: ObjectSums, own: np.ndarray, ingredients: Ingredients
    ) -> list[_Columns]:
        """Outlines on the four finest levels, all groups' colours, and those around every other level."""
        names, count = self._colours(objects, ingredients)[0], self.tones.count
        outline = [*SHAPES, *(_CONTRAST + name for name in names[:count])]
        parts = [_part(outline, "object", 1, _outlines(objects, count), own)]
        for depth, (size, scale) in enumerate(zip(self.recipe.groups, self.scales, strict=True)):
            groups = context.grouped(objects, scale)
            objects, own, where = objects.pooled(groups), groups[own], f"group of {size}"
            colours = self._colours(objects, ingredients)[1]
            parts.append(_part(names, where, size, colours, own))
            if depth < 3:
                parts.append(_part(outline, where, size, _outlines(objects, count), own))
            if depth % 2:
                (around,) = context.spread(context.averaging(objects), colours, [1])
                parts.append(_part(names, f"around the {where}", size, around, own))
        return parts


def _outlines(objects: ObjectSums, tones: int) -> np.ndarray:
    return np.hstack([objects.shapes(), context.contrasts(objects, tones)], dtype=np.float32)


def _part(names: Sequence[str], where: str, size: int, values: np.ndarray, rows: np.ndarray) -> _Columns:
    reach = "near" if size <= _NEAR else "far"
    headings = [Heading(name, where, reach, size <= _CLOSE and name not in SHAPES) for name in names]
    return _Columns(headings, values, rows.astype(np.int32))
