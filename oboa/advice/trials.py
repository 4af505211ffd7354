"""Trial segmentations on a sample of an image, so that advice is quick however large the image is."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.rasters import RasterInput
from oboa.objects.objects import Objects
from oboa.project.project import Project
from oboa.runtime.blocks import Window
from oboa.runtime.workspace import Workspace
from oboa.scene.alignment import whole_pixel_offset
from oboa.scene.grid import Grid
from oboa.segmentation.scaling import fitting_scale, fitting_shape

MOST_PIXELS = 700_000
MOST_VALUES = 6_000_000
PATCH = 320
MOST_PATCHES_READ = 100
# Multiples of these spread evenly over a square, however many are taken (the R2 sequence).
_STRIDES = np.array([0.7548776662, 0.5698402910])


class Trials:
    """An image, or patches spread over it, as a project whose input "image" has the image's band names.

    `grid` is the image's own, or the part of it in an extent. With `stored`, the project has the numbers
    that are stored in the file, which a scale counts in.

    Attributes
    ----------
    patches : the sample's parts, each (bands, rows, cols).
    whole : whether the sample is the entire image.
    pixels : how many of the sample's pixels have a value in some band.
    """

    def __init__(
        self,
        image: RasterInput,
        grid: Grid,
        *,
        shape: float | None = None,
        compactness: float = 0.5,
        stored: bool = False,
        **resources: Any,
    ) -> None:
        self.project = Project(**resources)
        wanted = min(MOST_PIXELS, MOST_VALUES // len(image.bands))
        self.whole = math.prod(grid.shape) <= max(wanted, PATCH**2)
        windows = [Window(0, 0, *grid.shape)] if self.whole else _spread_windows(image, grid)
        self.patches = _read_patches(image, grid, list(windows), wanted, self.project.workspace, stored)
        if not self.patches:
            where = "" if self.whole else " in the patches that were tried"
            raise OboaError(
                f"No pixel of the image{where} has a value. Check its nodata, or crop it to its data."
            )
        mosaic = _side_by_side(self.patches)
        valid = np.isfinite(mosaic)
        self.pixels = int(valid.any(axis=0).sum())
        self.spread = float(np.ma.array(mosaic, float, mask=~valid).std(axis=(1, 2)).mean())
        if not self.spread:
            raise OboaError(
                "The image has one value throughout, so there is nothing to segment. Check the file."
            )
        self.shape = fitting_shape(self.spread) if shape is None else shape
        self.compactness = compactness
        self.project.define(inputs={"image": {"path": mosaic, "bands": list(image.bands)}})

    def objects(self, scale: float) -> Objects:
        """The sample's objects at a scale. They replace those of the last trial."""
        self.project.segment("objects", scale=scale, shape=self.shape, compactness=self.compactness)
        return self.project.levels["objects"]

    def scale_for(self, pixels: float) -> float:
        """A scale that gives objects of about so many pixels on average."""
        scale = first = fitting_scale(self.spread, pixels)
        for _ in range(2):
            scale *= math.sqrt(pixels * len(self.objects(scale)) / self.pixels)
            # On a map of flat areas, objects keep their size over any range of scales.
            scale = min(max(scale, first / 8), first * 8)
        return two_digits(scale)


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _spread_windows(image: RasterInput, grid: Grid) -> Iterator[Window]:
    """Distinct windows, of which any first few are spread over the whole image."""
    shape = grid.shape
    cells = np.maximum(np.array(shape) // PATCH, 1)
    places = ((0.5 + np.arange(MOST_PATCHES_READ)[:, None] * _STRIDES) % 1 * cells).astype(int)
    corners, tile = places * shape // cells, np.array(image.sources[0].tile)
    if tile.min() >= 3 * PATCH:
        # A tile is decoded whole, which takes long in JPEG 2000, so a patch moves back to lie in just one.
        within = (corners + (whole_pixel_offset(image.grid, grid) or 0)) % tile
        corners = np.maximum(corners - np.maximum(within + PATCH - tile, 0), 0)
    for top, left in dict.fromkeys(map(tuple, corners.tolist())):
        yield Window(top, left, top + PATCH, left + PATCH).clipped(shape)


def _read_patches(
    image: RasterInput, grid: Grid, windows: Sequence[Window], wanted: int, workspace: Workspace, stored: bool
) -> list[np.ndarray]:
    """The patches with the least nodata. Reading stops once there are enough that are at least half valid."""
    room = max(1, wanted // math.prod(windows[0].shape))
    # A product's bands share their clouds and are slow to decode, so one for each date shows what is clear.
    first = [
        band
        for band, header in zip(image.bands, image.headers, strict=True)
        if header.role == image.headers[0].role
    ]
    probed = first if image.is_product and len(windows) > room else image.bands

    def read(window: Window, bands: Sequence[str]) -> np.ndarray:
        patch = image.excerpt(
            window.moved(*whole_pixel_offset(image.grid, grid) or (0, 0)), workspace, bands, stored=stored
        )
        if grid.mask:
            patch[:, ~grid.mask.read(window)] = np.nan
        return patch

    kept: list[tuple[float, Window, np.ndarray]] = []
    for window in filter(grid.mask.reaches, windows) if grid.mask else windows:
        patch = read(window, probed)
        if share := np.isfinite(patch).any(axis=0).mean():
            kept = sorted([*kept, (share, window, patch)], key=lambda each: -each[0])[:room]
        if len(kept) == room and kept[-1][0] >= 0.5:
            break
    return [
        patch if len(patch) == len(image.bands) else read(window, image.bands) for _, window, patch in kept
    ]


def _side_by_side(patches: Sequence[np.ndarray]) -> np.ndarray:
    """Join the patches into one image, with a column of nodata between them that no object can cross."""
    gap = ((0, 0), (0, 0), (0, 1))
    return np.concatenate([np.pad(patch, gap, constant_values=np.nan) for patch in patches], axis=2)[..., :-1]
