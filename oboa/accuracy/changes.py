"""Lay the maps of two dates over each other: what turned into what, where, and what became of each object."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import geopandas
import numpy as np
import shapely

from oboa.accuracy.map_sources import empty_date
from oboa.accuracy.maps import OPEN_GROUND, ClassMap, LayerMap
from oboa.accuracy.matching import Renaming, match_classes, renamed_labels
from oboa.accuracy.overlay import cut_by_all, from_metres, in_metres
from oboa.accuracy.partial_cover import require_same_cover
from oboa.accuracy.results.change import Change, Fates
from oboa.accuracy.site_maps import FeatureMap
from oboa.accuracy.slivers import Slivers
from oboa.accuracy.surveys import BACKGROUND, SurveyArea, no_overlap, require_crs_alike, shows_things
from oboa.expressions.classes import UNCLASSIFIED
from oboa.objects.groups import connected_groups
from oboa.samples.frame import hectare
from oboa.samples.samples import label_key
from oboa.scene.crosstab import NO_CODE, tabulate
from oboa.scene.layer import Layer, pixelwise

# A line of single pixels is at most √2 pixels wide, where it runs diagonally.
_SLIVER_PIXELS = 1.5
# Where there are no pixels, slivers are judged against the side of a typical object.
_SLIVER_SHARE = 0.05
# Two objects of one class are the same thing if they share this much of the smaller.
_SAME_THING = 0.25


class _Pieces(NamedTuple):
    """The ground in pieces, each in one object of either map, or -1 where that map has none."""

    objects: np.ndarray
    areas: np.ndarray


def find_change(
    maps: Sequence[ClassMap],
    renaming: Renaming,
    survey: SurveyArea,
    *,
    background: str | None,
    min_area: float,
    min_width: float | None,
    tolerance: float,
) -> Change:
    require_crs_alike(maps)
    names, classes, survey, notes = _classes_of(maps, renaming, survey, background)
    slivers = Slivers(min_area, _usual_sliver_width(maps) if min_width is None else min_width)
    overlay = _in_overlay if all(isinstance(each, FeatureMap) for each in maps) else _on_grid
    pieces, patches = overlay(maps, classes, survey, slivers)
    was, now = (own[objects] for own, objects in zip(classes, pieces.objects, strict=True))
    compared = (was >= 0) & (now >= 0)
    if not compared.any():
        raise no_overlap(maps)
    pieces, was, now = (
        _Pieces(pieces.objects[:, compared], pieces.areas[compared]),
        was[compared],
        now[compared],
    )
    scale = hectare(maps[0].crs)
    no_objects = {label_key(background or BACKGROUND), UNCLASSIFIED}
    are_things = np.array([label_key(name) not in no_objects for name in names])
    return Change(
        [each.name for each in maps],
        names,
        np.bincount(was * len(names) + now, pieces.areas / scale, len(names) ** 2).reshape(len(names), -1),
        patches.assign(area=patches["area"] / scale),
        _fates(maps, names, classes, pieces, are_things, slivers, tolerance),
        slivers=vars(slivers),
        notes=notes,
    )


def _classes_of(
    maps: Sequence[ClassMap], renaming: Renaming, survey: SurveyArea, background: str | None
) -> tuple[list[str], list[np.ndarray], SurveyArea, list[str]]:
    """The classes' names, and for each map the class of each object followed by that of its gaps."""
    codes = [np.unique(each.object_codes) for each in maps]
    for source, own in zip(maps, codes, strict=True):
        if not len(own):
            raise empty_date(source, "is all nodata")
    labels = renamed_labels(maps, codes, renaming)
    keys = [
        {label_key(own[code]) for code in found.tolist()} for own, found in zip(labels, codes, strict=True)
    ]
    of_things = [index for index, each in enumerate(maps) if shows_things(each, len(keys[index]), background)]
    if background and {label_key(background)} in keys:
        # A map of nothing but open ground rightly shares no class with the other.
        kept = {label_key(name): name for name in labels[1].values()}
        renaming = replace(renaming, reference={**kept, **renaming.reference})
    matched = match_classes(maps, codes, renaming, lenient=True).with_background(background or BACKGROUND, ())
    if of_things:
        survey = survey.with_things(maps, of_things)
        require_same_cover(maps, of_things, survey, matched)
    classes = [
        matched.classes_of(
            index, np.append(each.object_codes, OPEN_GROUND if index in of_things else NO_CODE)
        )
        for index, each in enumerate(maps)
    ]
    return matched.classes, classes, survey, matched.notes


def _usual_sliver_width(maps: Sequence[ClassMap]) -> float:
    pixels = [
        each.grid.central_pixel_area for each in maps if not isinstance(each, FeatureMap) or each.traced
    ]
    if pixels:
        return float(f"{_SLIVER_PIXELS * math.sqrt(max(pixels)):.3g}")
    areas = np.concatenate([each.object_areas for each in maps])
    return float(f"{_SLIVER_SHARE * math.sqrt(np.median(areas[areas > 0])):.2g}")


def _on_grid(
    maps: Sequence[ClassMap], classes: Sequence[np.ndarray], survey: SurveyArea, slivers: Slivers
) -> tuple[_Pieces, geopandas.GeoDataFrame]:
    """The pieces and the patches of one kind of change, on the grid of the finer raster."""
    grids = [each.grid for each in maps if not isinstance(each, FeatureMap)]
    grid = min(grids, key=lambda each: each.central_pixel_area)
    inside, workspace = survey.inside(grid, maps[0]), maps[0].workspace
    layers: list[Layer] = [each.object_layer(grid) for each in maps]
    layers += [pixelwise(_true_or_nodata, inside)] if inside else []
    counts = tabulate(layers, grid, workspace)
    counts = counts.where((counts.codes[2:] != NO_CODE).all(axis=0))
    pieces = _Pieces(np.where(counts.codes[:2] == NO_CODE, -1, counts.codes[:2] - 1), counts.areas)

    size = max(own.max() for own in classes) + 1
    changed = LayerMap("", pixelwise(partial(_kind_of_change, classes, size), *layers), grid, workspace)
    patches = changed.polygons(slivers.without(changed, changed.object_areas > 0, changed.object_areas))
    was, now = np.divmod(changed.object_codes[patches.index], size)
    return pieces, patches.assign(was=was, now=now, area=changed.object_areas[patches.index])


def _true_or_nodata(inside: np.ndarray) -> np.ndarray:
    return np.where(inside, 1.0, np.nan)


def _kind_of_change(classes: Sequence[np.ndarray], size: int, *blocks: np.ndarray) -> np.ndarray:
    """A code for the pair of classes where they differ, and NaN elsewhere."""
    was, now = (
        own[np.nan_to_num(ids).astype(np.intp) - 1] for own, ids in zip(classes, blocks, strict=False)
    )
    kinds = np.where((was != now) & (was >= 0) & (now >= 0), was * size + now, np.nan)
    return kinds * blocks[2] if len(blocks) > 2 else kinds


def _in_overlay(
    maps: Sequence[ClassMap], classes: Sequence[np.ndarray], survey: SurveyArea, slivers: Slivers
) -> tuple[_Pieces, geopandas.GeoDataFrame]:
    """The same for two maps of polygons, which are cut by each other exactly."""
    like = maps[0].features
    ground = None if survey.ground is None else in_metres(survey.shapes(maps[0]), like)[0]
    shapes, owners = cut_by_all([in_metres(each.features, like) for each in maps], ground, maps[0].workspace)
    objects = np.array(
        [np.append(each.features.index, -1)[own] for each, own in zip(maps, owners, strict=True)]
    )
    was, now = (own[each] for own, each in zip(classes, objects, strict=True))
    changed = geopandas.GeoDataFrame({"was": was, "now": now}, geometry=shapes)[
        (was != now) & (was >= 0) & (now >= 0)
    ]
    patches = changed.dissolve(["was", "now"], as_index=False).explode(ignore_index=True)
    patches = patches.assign(area=patches.area).set_geometry(
        from_metres(patches.geometry.to_numpy(), like), crs=like.crs
    )
    narrow = slivers.among(patches, patches["area"].to_numpy())
    return _Pieces(objects, shapely.area(shapes)), patches[~narrow]


def _fates(
    maps: Sequence[ClassMap],
    names: Sequence[str],
    classes: Sequence[np.ndarray],
    pieces: _Pieces,
    are_things: np.ndarray,
    slivers: Slivers,
    tolerance: float,
) -> Fates:
    """Link the objects of one class that overlap, so that those which split or merged are judged together."""
    counts = [len(own) - 1 for own in classes]
    of_class, is_later = np.concatenate([own[:-1] for own in classes]), np.repeat([False, True], counts)
    # Earlier and later objects are numbered in one sequence, and a gap gets the number after them all.
    old, new = np.where(pieces.objects < 0, len(of_class), np.add(pieces.objects, [[0], [counts[0]]]))
    areas = np.bincount(np.r_[old, new], np.tile(pieces.areas, 2), len(of_class) + 1)[:-1]
    both = (pieces.objects >= 0).all(axis=0)
    pairs, pair = np.unique(old[both] * len(of_class) + new[both], return_inverse=True)
    old, new = np.divmod(pairs, len(of_class))
    shared = np.bincount(pair, pieces.areas[both], len(old))
    linked = (of_class[old] == of_class[new]) & (shared >= _SAME_THING * np.minimum(areas[old], areas[new]))
    groups = connected_groups(len(of_class), old[linked], new[linked])
    before, after = (np.bincount(groups, areas * side)[groups] for side in (~is_later, is_later))
    growth = (after - before).round(6)
    fates = np.select(
        [before == 0, after == 0, growth > tolerance * before, growth < -tolerance * before],
        ["appeared", "vanished", "grew", "shrank"],
        "stayed",
    )
    listed = (areas > 0) & are_things[of_class] & (is_later | (after == 0))
    for source, side, first in zip(maps, (~is_later, is_later), (0, counts[0]), strict=True):
        # A sliver that comes or goes is no object.
        lone = (listed & (before * after == 0))[side]
        listed[first + np.flatnonzero(lone & ~slivers.without(source, lone, areas[side]))] = False
    scale = hectare(maps[0].crs)
    table: dict[str, Any] = {
        "id": np.r_[: counts[0], : counts[1]] + 1,
        "class": np.array(names, object)[of_class],
        "fate": fates.astype(object),
        "before": before / scale,
        "after": after / scale,
    }
    return Fates(maps, {name: column[listed] for name, column in table.items()})
