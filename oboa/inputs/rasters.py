"""A raster input: named bands from files, products or an array, served on the scene's grid."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from oboa.errors import OboaError, listing, suggest
from oboa.inputs.acquisition import find_date
from oboa.inputs.fingerprints import Fingerprint
from oboa.inputs.pixels.band_names import band_names
from oboa.inputs.pixels.length_units import FOOT
from oboa.inputs.pixels.mosaics import finest_grid
from oboa.inputs.pixels.on_grid import BandsOnGrid
from oboa.inputs.pixels.sources import RasterSource
from oboa.inputs.pixels.staging import Stream
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log
from oboa.runtime.workspace import Workspace
from oboa.scene import alignment
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer, Origin

# Stray nodata pixels, and the rim that reprojecting leaves, are not worth a note.
_NOTED_COVER = 0.99


class RasterInput:
    """An opened raster input. Pixels are decoded when a layer is first asked for, once per file.

    Attributes
    ----------
    grid : that of the finest file in its stack.
    bands : the names of the bands in its stack, which are distinct identifiers.
    headers, descriptions : what the metadata say of those bands, and what they call them.
    aside : the names of its other bands, such as those with quality codes.
    all_bands : both of those, in the order of its files.
    series : for products of several dates, the bands of each common name, by their dates.
    tags : the files' metadata.
    paths : every local file that it reads.
    dates : the date of each band that has one.
    categories : code to name if it is categorical (empty where the codes have no names), else None.
    """

    def __init__(self, name: str, sources: Sequence[RasterSource], bands: Sequence[str] | None) -> None:
        self.name, self.sources = name, sources
        places = [(source, index) for source in sources for index in range(len(source.bands))]
        self._places = dict(zip(band_names(name, sources, bands), places, strict=True))
        headers = {band: source.bands[index] for band, (source, index) in self._places.items()}
        self.bands = tuple(band for band, header in headers.items() if not header.aside) or tuple(headers)
        self.aside = tuple(band for band in headers if band not in self.bands)
        self.all_bands = tuple(headers)
        self.headers = tuple(headers[band] for band in self.bands)
        self.descriptions = tuple(header.description for header in self.headers)
        self.series: dict[str, dict[str, str]] = {}
        for band, header in headers.items():
            if header.date and band == f"{header.role}_{header.date:%Y_%m_%d}":
                self.series.setdefault(header.role, {})[f"{header.date:%Y_%m_%d}"] = band

        stacked = list(dict.fromkeys(self._places[band][0] for band in self.bands))
        for source in sources[1:]:
            _require_overlap(source.label, source.grid, sources[0].label, sources[0].grid)
        self.grid = finest_grid(stacked)
        self.categories = stacked[0].categories
        self.tags = {tag: value for source in reversed(sources) for tag, value in source.tags.items()}
        self.paths: tuple[Path, ...] = tuple(dict.fromkeys(path for part in sources for path in part.paths))
        read = [each for source in sources for each in source.read_from]
        self.fingerprint = Fingerprint(
            name,
            [path for each in read for path in each.paths],
            [each.url for each in read if each.url],
            [each.held for each in read if each.held],
        )
        self.dates = {
            band: day
            for band, (source, index) in self._places.items()
            if (day := _date_of(band, source, index))
        }
        self._on_grid: BandsOnGrid | None = None
        self._noted: set[object] = set()

    @cached_property
    def key(self) -> str:
        """Changes whenever its values may have."""
        return key_of(tuple(self._places), self.fingerprint, *self.sources)

    @property
    def is_product(self) -> bool:
        return all(header.name and header.role for header in self.headers)

    def require_overlap(self, grid: Grid) -> None:
        """Refuse an input that cannot be placed on the scene's grid, or lies wholly outside it."""
        for own in dict.fromkeys(source.grid for source in self.sources):
            _require_overlap(f"The input '{self.name}'", own, "the scene", grid)

    def layer(self, band: str, grid: Grid, workspace: Workspace) -> Layer:
        """One band, aligned to `grid`."""
        if band not in self._places:
            raise OboaError(f"The input '{self.name}' has no band '{band}'. {suggest(band, self._places)}")
        source, index = self._places[band]
        on_grid = self._bands_on(grid, workspace)
        layers, cover = on_grid.layers(source)
        if self._is_new(source):
            for note in self._notes(source, on_grid, layers, cover):
                log.info(note)
        header = source.bands[index]
        metres = header.metres_per_unit or (math.nan if header.other_unit else _foot_of(source.grid))
        in_feet = round(metres or 1, 4) == FOOT
        origins = frozenset([Origin(self.name, band in self.dates, in_feet, header.other_unit)])
        return replace(layers[index], origins=origins, metres_per_unit=metres)

    def codes(self, band: str, grid: Grid, workspace: Workspace) -> Layer:
        """One band on `grid`, never interpolated, even if the input is not marked as categorical."""
        source, index = self._places[band]
        if source.categories is not None or source.grid == grid:
            return self.layer(band, grid, workspace)
        return BandsOnGrid(grid, workspace, self.fingerprint).layers(replace(source, categories={}))[0][index]

    def excerpt(
        self, window: Window, workspace: Workspace, bands: Sequence[str] = (), *, stored: bool = False
    ) -> np.ndarray:
        """These bands or the stack in a window of its own grid, as (bands, rows, cols). No more is read.

        With `stored`, the numbers are those in the file, before any scale and offset.
        """
        on_grid = BandsOnGrid(self.grid.part(window), workspace, self.fingerprint)
        places = (self._places[band] for band in bands or self.bands)
        layers = (on_grid.layers(source)[0][index] for source, index in places)
        whole = Window(0, 0, *window.shape)
        return np.array(
            [layer.untagged(whole) if stored and layer.untagged else layer.read() for layer in layers]
        )

    def stream(self, grid: Grid, workspace: Workspace) -> Stream | Layer:
        """The first band for a single pass: straight from the file where its pixels are the grid's."""
        self.require_overlap(grid)
        source, index = self._places[self.bands[0]]
        is_plain = not (index or source.parts or source.clouds)
        stream = Stream.of(self.name, source, grid, workspace) if is_plain else None
        return stream or self.layer(self.bands[0], grid, workspace)

    def _bands_on(self, grid: Grid, workspace: Workspace) -> BandsOnGrid:
        if self._on_grid is None or self._on_grid.grid != grid:
            self.require_overlap(grid)
            self._on_grid = BandsOnGrid(grid, workspace, self.fingerprint)
        return self._on_grid

    def _is_new(self, subject: object) -> bool:
        """True the first time that it is asked about a subject, so that each note is logged once."""
        is_new = subject not in self._noted
        self._noted.add(subject)
        return is_new

    def _notes(
        self, source: RasterSource, on_grid: BandsOnGrid, layers: list[Layer], cover: float
    ) -> Iterator[str]:
        """What a run says about a source that it has just read."""
        for used in on_grid.used:
            if used.note and (used.clouds or not used.bands[0].aside) and self._is_new(used.note):
                shares = on_grid.masked_shares(used.clouds) if used.clouds else None
                masked = (
                    " Masked: {:.1%} as cloud or shadow, and {:.1%} as fill.".format(*shares)
                    if shares
                    else ""
                )
                yield f"The input '{self.name}': {used.note}{masked}"
        # Nodata in the input that sets the grid is the scene's own outline.
        sets_grid = (on_grid.grid.whole or on_grid.grid) is self.grid
        if cover < _NOTED_COVER and not (sets_grid or source.clouds) and self._is_new("cover"):
            yield (
                f"The input '{self.name}' covers {cover:.1%} of the scene. "
                "Elsewhere its values, and features made from them, are undefined."
            )
        own = {band: layers[index] for band, (owner, index) in self._places.items() if owner is source}
        stacked = {band: layer for band, layer in own.items() if band in self.bands}
        if len(self.bands) > 1 and not source.note:
            key, workspace = ("empty bands", self, source, on_grid.grid), on_grid.workspace
            if empty := workspace.cache.arrays(key, partial(_empty_bands, stacked, workspace)):
                yield f"The input '{self.name}' has no value in {listing(map(str, empty))}."


def _empty_bands(layers: dict[str, Layer], workspace: Workspace) -> list[str]:
    """The bands with no value anywhere. The search starts in the middle, where a scene has its data."""
    empty = list(layers)
    windows = blocks(layers[empty[0]].shape) if empty else []
    for window in windows[len(windows) // 2 :] + windows[: len(windows) // 2]:
        # One block at a time, since the first nearly always settles it. On a cluster, a worker reads it.
        (empty,) = workspace.map(_empty_in, [window], {band: layers[band] for band in empty})
        if not empty:
            break
    return empty


def _empty_in(window: Window, layers: dict[str, Layer]) -> list[str]:
    return [band for band, layer in layers.items() if np.isnan(layer.read(window)).all()]


def _date_of(band: str, source: RasterSource, index: int) -> date | None:
    header = source.bands[index]
    return header.date or find_date(band, header.description, "" if header.name else Path(source.label).name)


def _foot_of(grid: Grid) -> float | None:
    """The metres in a grid's unit, if that is a foot. Heights on such a grid are in feet too, as a rule."""
    metres = grid.crs.units_factor[1] if grid.crs and grid.crs.is_projected else 1
    return metres if round(metres, 4) == FOOT else None


def _require_overlap(label: str, grid: Grid, other_label: str, other: Grid) -> None:
    if bool(grid.crs) != bool(other.crs):
        lacking = (
            f"has no CRS, but {other_label} has one"
            if other.crs
            else f"has a CRS, but {other_label} has none"
        )
        raise OboaError(f"{label} {lacking}, so they cannot be aligned. Give the missing one with `crs:`.")
    if not alignment.overlap(grid, other):
        raise OboaError(
            f"{label} does not overlap {other_label}: it spans {grid.bounds_text}, and {other_label} "
            f"{other.bounds_text}. Check that these are the right files and that each has the right CRS."
        )
