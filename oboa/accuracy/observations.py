"""The raw codes that maps and a reference have at the same places."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oboa.accuracy.maps import OPEN_GROUND, ClassMap, values_under
from oboa.accuracy.site_maps import FeatureMap, SiteMap
from oboa.accuracy.surveys import SurveyArea, require_crs_alike
from oboa.scene.crosstab import NO_CODE, CodeCounts, as_codes, merge, tabulate
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer, pixelwise

# Each way of counting below gives a row of codes for each source, and then a row of these states.
_PLAIN, _TRAINED, _OFF_GROUND = range(3)


@dataclass(frozen=True, eq=False)
class Observations:
    """A column for each point, or for each combination of codes within a polygon or a raster.

    Attributes
    ----------
    codes : a row for each map, and a last one for the reference.
    census : the area of each combination of the maps' codes, with or without a reference.
    unit : what the reference consists of: "samples", "polygons" or "pixels".
    sites : the reference's feature, or -1 where there is none.
    """

    codes: np.ndarray
    pixels: np.ndarray
    areas: np.ndarray
    trained: np.ndarray
    census: CodeCounts
    unit: str
    sites: np.ndarray
    site_count: int
    equal_pixels: bool


def common_grid(maps: Sequence[ClassMap], reference: ClassMap) -> Grid:
    """The grid of the first raster among the maps and the reference, or else of the first map."""
    rasters = [each for each in (*maps, reference) if not isinstance(each, FeatureMap)]
    return (rasters or maps)[0].grid


def observe(
    maps: Sequence[ClassMap], reference: ClassMap, training: Sequence[ClassMap], survey: SurveyArea
) -> Observations:
    require_crs_alike(maps)
    row, all_polygons = len(maps), all(isinstance(each, FeatureMap) for each in maps)
    whole = None
    if not isinstance(reference, SiteMap):
        streams = [each.stream(common_grid(maps, reference)) for each in (*maps, reference)]
        unit, counts = "pixels", _on_grid(streams, training, survey, maps[0], common_grid(maps, reference))
        whole = counts
    elif reference.points:
        unit, counts = "samples", _at_points(maps, reference, training, survey)
    elif all_polygons and isinstance(reference, FeatureMap):
        unit, counts = "polygons", _in_overlay(maps, reference, training, survey)
    else:
        unit, (whole, counts) = "polygons", _in_polygons(maps, reference, training, survey)

    counts = _on_ground(counts, survey, row)
    codes, pixels, areas = counts.where(counts.codes[row] != NO_CODE)
    sites, site_count = np.full(len(pixels), -1), 0
    if isinstance(reference, SiteMap):
        sites, site_count = np.where(codes[row] == OPEN_GROUND, -1, codes[row] - 1), len(reference.site_codes)
        codes[row] = np.append(reference.reference_codes, OPEN_GROUND)[sites]
    census = _on_ground(_census(maps, survey, None if all_polygons else whole), survey, row)
    return Observations(
        codes=codes[:-1],
        pixels=pixels,
        areas=areas,
        trained=codes[-1] == _TRAINED,
        census=census._replace(codes=census.codes[:row]),
        unit=unit,
        sites=sites,
        site_count=site_count,
        equal_pixels=not (all_polygons and unit != "pixels") and common_grid(maps, reference).uniform,
    )


def _on_ground(counts: CodeCounts, survey: SurveyArea, map_count: int) -> CodeCounts:
    """Mark the gaps between things as open ground, and blank the maps beyond the survey."""
    codes, inside = counts.codes.copy(), counts.codes[-1] != _OFF_GROUND
    for row in survey.of_things & set(range(len(codes) - 1)):
        codes[row, inside & (codes[row] == NO_CODE)] = OPEN_GROUND
    codes[:map_count, ~inside] = NO_CODE
    return counts._replace(codes=codes)


def _census(maps: Sequence[ClassMap], survey: SurveyArea, counted: CodeCounts | None) -> CodeCounts:
    """The area of each combination of the maps' codes. `counted` holds it, if a pass has found it."""
    first = maps[0]
    if counted is not None:
        return counted._replace(codes=counted.codes[[*range(len(maps)), -1]])
    if not all(isinstance(each, FeatureMap) for each in maps):
        grid = common_grid(maps, first)
        return _on_grid([each.stream(grid) for each in maps], (), survey, first, grid)
    if len(maps) > 1 or survey.ground is not None:
        return _in_overlay(maps, None, (), survey)
    codes = first.object_codes[first.features.index]
    return CodeCounts(np.stack([codes, 0 * codes]), 0 * codes, first.object_areas[first.features.index])


def state_layer(
    training: Sequence[ClassMap], survey: SurveyArea, first: ClassMap, grid: Grid
) -> Layer | None:
    """Each pixel's state, or None if all are plain."""
    inside = survey.inside(grid, first)
    state = pixelwise(_any_value, *(each.footprint(grid) for each in training)) if training else None
    if inside is None:
        return state
    return pixelwise(_off_ground, inside, *([state] if state else []))


def _any_value(*blocks: np.ndarray) -> np.ndarray:
    return np.isfinite(np.fmax.reduce(blocks))


def _off_ground(inside: np.ndarray, state: Any = _PLAIN) -> np.ndarray:
    return np.where(inside, state, _OFF_GROUND).astype(np.float32)


def _on_grid(
    layers: Sequence[Any], training: Sequence[ClassMap], survey: SurveyArea, first: ClassMap, grid: Grid
) -> CodeCounts:
    return _tabulated(layers, state_layer(training, survey, first, grid), first, grid)


def _tabulated(layers: Sequence[Any], state: Layer | None, first: ClassMap, grid: Grid) -> CodeCounts:
    if state:
        return tabulate([*layers, state], grid, first.workspace)
    counts = tabulate(layers, grid, first.workspace)
    return counts._replace(codes=np.pad(counts.codes, ((0, 1), (0, 0)), constant_values=_PLAIN))


def _at_points(
    maps: Sequence[ClassMap], reference: SiteMap, training: Sequence[ClassMap], survey: SurveyArea
) -> CodeCounts:
    import shapely

    first = maps[0]
    sites, x, y = reference.positions(first.crs)
    states = np.full(len(sites), _PLAIN)
    if training and (trained := state_layer(training, SurveyArea(), first, first.grid)):
        states[values_under(trained, first.grid, x, y) == _TRAINED] = _TRAINED
    if survey.ground is not None:
        states[~shapely.intersects_xy(survey.ground, x, y)] = _OFF_GROUND
    codes = [each.at(*reference.positions(each.crs)[1:]) for each in maps]
    ones = np.ones(len(sites), np.int64)
    return CodeCounts(np.array([*codes, sites + 1, states]), ones, ones)


def _in_polygons(
    maps: Sequence[ClassMap], reference: SiteMap, training: Sequence[ClassMap], survey: SurveyArea
) -> tuple[CodeCounts, CodeCounts]:
    """The counts over the grid, and the same with a pixel added for each polygon that holds no centre."""
    grid, row = common_grid(maps, reference), len(maps)
    # These are layers and not streams, because the small polygons are looked up in them afterwards.
    layers = [*(each.layer(grid) for each in maps), reference.site_layer(grid)]
    state = state_layer(training, survey, maps[0], grid)
    counts = _tabulated(layers, state, maps[0], grid)

    sites, x, y = reference.positions(grid.crs)
    missed = ~np.isin(sites + 1, counts.codes[row]) & np.isfinite(x + y)
    sites, x, y = sites[missed], x[missed], y[missed]
    codes = as_codes(np.array([values_under(layer, grid, x, y) for layer in layers[:row]]))
    states = values_under(state or Layer(grid.shape, _all_plain), grid, x, y)
    ones = np.ones(len(sites), np.int64)
    small = np.vstack([codes, sites + 1, np.nan_to_num(states, nan=_OFF_GROUND).astype(np.int64)])
    return counts, merge([counts, CodeCounts(small, ones, ones * grid.pixel_area(*grid.to_pixels(x, y)))])


def _all_plain(window: Any) -> np.ndarray:
    return np.full(window.shape, _PLAIN)


def _in_overlay(
    maps: Sequence[ClassMap], reference: ClassMap | None, training: Sequence[ClassMap], survey: SurveyArea
) -> CodeCounts:
    """Polygons on polygons need no grid: each source in turn cuts the ground into exact pieces."""
    import shapely

    from oboa.accuracy.overlay import cut_by_all, in_metres

    first, sources = maps[0], [*maps, reference] if reference else maps
    pixel = first.grid.pixel_area(*np.divide(first.grid.shape, 2))
    layers = [in_metres(each.features, first.features) for each in (*sources, *training)]
    for shapes in layers[len(sources) :]:
        # A point or a line has trained the pixels under it.
        thin = shapely.get_dimensions(shapes) < 2
        shapes[thin] = shapely.buffer(shapes[thin], np.sqrt(pixel) / 2, cap_style="square")
    ground = None if survey.ground is None else in_metres(survey.shapes(first), first.features)[0]
    pieces, owners = cut_by_all(layers, ground, first.workspace, lead=len(sources) - 1)

    sites = [np.append(each.features.index, -1)[own] for each, own in zip(sources, owners, strict=False)]
    codes = [np.append(each.object_codes, NO_CODE)[own] for each, own in zip(maps, sites, strict=False)]
    codes += [np.where(sites[-1] < 0, NO_CODE, sites[-1] + 1)] if reference else []
    states = np.where((owners[len(sources) :] >= 0).any(axis=0), _TRAINED, _PLAIN)
    areas = shapely.area(pieces)
    return CodeCounts(np.array([*codes, states]), np.maximum(1, np.round(areas / pixel)).astype(int), areas)
