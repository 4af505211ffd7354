"""What a pretrained network sees in an image, as a stack of layers.

The network looks at overlapping tiles. Each fades out as the next fades in, so the layers have no seams.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from oboa.errors import OboaError
from oboa.expressions.functions import layer_function
from oboa.expressions.terms import Call
from oboa.runtime.blocks import Raster, Shape, Window, blocks
from oboa.runtime.cache import Stored
from oboa.runtime.keys import key_of
from oboa.scene.layer import Layer
from oboa.scene.layers.pretrained import PretrainedNetwork, require_extra
from oboa.scene.statistics import quantiles

if TYPE_CHECKING:
    from oboa.scene.scene import Scene

DINOV2 = "timm/vit_small_patch14_dinov2.lvd142m"
DIMENSIONS, MOST_DIMENSIONS = 768, 4096
# In cells: tiles start every `_STEP`, and reach `_RIM` further on each side.
_STEP, _RIM = 32, 4
_SIDE = _STEP + 2 * _RIM
_BYTES_FOR_TORCH, _BYTES_PER_WORKER = 500_000_000, 120_000_000

Place = tuple[int, int]


@dataclass(frozen=True, eq=False)
class TileFeatures:
    """The network's output. Each tile has a raster with a row per feature and a column per cell."""

    shape: Shape
    cell: int
    dimensions: int
    tiles: Mapping[Place, Raster]
    key: str

    def read(self, index: int, window: Window) -> np.ndarray:
        """One feature at every pixel of a window."""
        values = np.zeros(window.shape, np.float32)
        for tile, part, down, across in self._tiles_under(window):
            cells = tile[index : index + 1, :].reshape(_SIDE, _SIDE).astype(np.float32)
            values[part.moved(-window.top, -window.left).slices] += down @ cells @ across.T
        return values

    def means(self, labels: Raster, view: Window, rows: np.ndarray) -> np.ndarray:
        """Every feature's mean over the pixels in a view, for the objects in some rising table rows.

        It weighs the cells for each object, which is far quicker than reading each feature at each pixel.
        """
        from scipy.sparse import csr_array, kron

        sums, weights = np.zeros((len(rows), self.dimensions), np.float32), np.zeros(len(rows), np.float32)
        for tile, part, down, across in self._tiles_under(view):
            held = labels[part.slices].ravel().astype(np.int64) - 1
            places = np.searchsorted(rows, held).clip(max=len(rows) - 1)
            pixels = np.flatnonzero(rows[places] == held)
            if len(pixels):
                present, owners = np.unique(places[pixels], return_inverse=True)
                members = csr_array((np.ones(len(pixels), "f4"), (owners, pixels)), (len(present), len(held)))
                shares = members @ kron(csr_array(down), csr_array(across), "csr")
                sums[present] += shares @ tile[:, :].T.astype(np.float32, order="C")
                weights[present] += shares.sum(axis=1)
        sums /= np.where(weights > 0, weights, np.nan)[:, None]
        return sums

    def _tiles_under(self, window: Window) -> Iterator[tuple[Raster, Window, np.ndarray, np.ndarray]]:
        """Each tile's part of a window, with the weight of its cells for each row and each column there."""
        step, rim = _STEP * self.cell, _RIM * self.cell
        rows = range((window.top - rim) // step, (window.bottom + rim - 1) // step + 1)
        cols = range((window.left - rim) // step, (window.right + rim - 1) // step + 1)
        for place in filter(self.tiles.__contains__, product(rows, cols)):
            part = _tile_window(place, self.cell).within(window)
            down = self._weights(place[0], part.top, part.bottom, self.shape[0])
            yield self.tiles[place], part, down, self._weights(place[1], part.left, part.right, self.shape[1])

    def _weights(self, tile: int, start: int, stop: int, length: int) -> np.ndarray:
        """Along one axis: linear interpolation between the cells' centres, times the tile's fading."""
        along = (np.arange(start, stop) + 0.5) / self.cell - tile * _STEP + _RIM
        is_last = (tile + 1) * _STEP * self.cell >= length
        fading_in = np.minimum(along / (2 * _RIM), 1) if tile else 1
        fading_out = 1 if is_last else np.minimum((_SIDE - along) / (2 * _RIM), 1)
        nearness = 1 - np.abs((along - 0.5).clip(0, _SIDE - 1)[:, None] - np.arange(_SIDE))
        return (nearness.clip(0) * np.reshape(fading_in * fading_out, (-1, 1))).astype(np.float32)


@dataclass(frozen=True, eq=False)
class EmbeddedFeature:
    """The reader of one member of the stack. It has no value where the first band has none."""

    features: TileFeatures
    index: int
    band: Layer

    def __call__(self, window: Window) -> np.ndarray:
        return np.where(np.isnan(self.band.read(window)), np.nan, self.features.read(self.index, window))


def _members(arguments: Mapping[str, Any]) -> int:
    dimensions = arguments["dimensions"].value if "dimensions" in arguments else DIMENSIONS
    if not 1 <= dimensions <= MOST_DIMENSIONS:
        raise OboaError(f"embedding takes from 1 to {MOST_DIMENSIONS:,} dimensions.")
    if len(arguments["bands"]) not in (1, 3):
        raise OboaError("embedding takes three bands, as in embedding(red, green, blue), or a single one.")
    return int(dimensions)


def _check(scene: Scene, call: Call) -> None:
    require_extra()


@layer_function(members=_members, check=_check, ranges={"cell": (2, 64)})
def embedding(
    scene: Scene,
    *bands: Layer,
    network: str = DINOV2,
    cell: int = 8,
    dimensions: int = DIMENSIONS,
    device: Literal["cpu", "cuda", "mps"] = "cpu",
    number: int | None = None,
) -> Layer:
    """A stack of features from a pretrained network, for `train`: `embedding(red, green, blue)`.

    It needs the extra `oboa[deep]`. `network` is a timm model's name on the Hugging Face hub, or its folder.
    It gives one set of features for each `cell` x `cell` pixels, so twice the cell takes a quarter of the
    time. The stack holds `dimensions` of those features, taken at even steps, and `number` picks one.
    """
    assert number is not None

    def embed() -> TileFeatures:
        require_extra()
        return _embed(scene, bands, PretrainedNetwork(_source(scene, network), device), cell, dimensions)

    features = scene.cached(("embedding", bands, network, cell, dimensions, device), embed)
    return Layer(scene.grid.shape, EmbeddedFeature(features, number - 1, bands[0]), key=features.key)


def _source(scene: Scene, network: str) -> Path | str:
    """A folder counts from the ruleset's, or else from the working folder."""
    folders = [file.parent / network for file in scene.ruleset.files] + [Path(network).absolute()]
    return next((folder for folder in folders if folder.is_dir()), network)


def _embed(
    scene: Scene, bands: Sequence[Layer], network: PretrainedNetwork, cell: int, dimensions: int
) -> TileFeatures:
    workspace, shape = scene.workspace, scene.grid.shape
    name = f"range of {', '.join(band.name for band in bands)}"
    limits = scene.fits.fit(name, bands, lambda: _limits(scene, bands))
    step = _STEP * cell
    places = [(core.top // step, core.left // step) for core in blocks(shape, step, step)]
    workspace.require_disk(2 * len(places) * dimensions * _SIDE**2, "The embedding")
    key, tiles, missing = key_of("embedding", bands, limits, network, cell, dimensions), {}, []

    def hold(place: Place, values: np.ndarray) -> None:
        if values.size:
            tiles[place] = workspace.new_raster(values.shape, values.dtype)
            tiles[place][:, :] = values

    for place in places:
        if entry := workspace.cache.find((key, place)):
            hold(place, entry.arrays[0])
        else:
            missing.append(place)
    if missing:
        needed = _BYTES_FOR_TORCH + _BYTES_PER_WORKER * min(workspace.workers, len(missing))
        workspace.require(needed, "Running the network", "use fewer workers")
        with network.on_one_thread():
            made = workspace.map(
                _embed_tile, missing, bands, limits, network, cell, dimensions, label="Embedding"
            )
            for place, values in zip(missing, made, strict=True):
                workspace.cache.keep((key, place), Stored([values]))
                hold(place, values)
    return TileFeatures(shape, cell, dimensions, tiles, key)


def _limits(scene: Scene, bands: Sequence[Layer]) -> tuple[float, float]:
    """Black and white, for all bands together so that colours keep their balance."""
    lows, highs = zip(*(quantiles(band, [0.001, 0.999], scene.workspace) for band in bands), strict=True)
    return min(lows), max(highs)


def _tile_window(place: Place, cell: int) -> Window:
    step = _STEP * cell
    return Window(0, 0, step, step).moved(place[0] * step, place[1] * step).grown(_RIM * cell)


def _embed_tile(
    place: Place,
    bands: Sequence[Layer],
    limits: tuple[float, float],
    network: PretrainedNetwork,
    cell: int,
    dimensions: int,
) -> np.ndarray:
    """A tile's features, or an empty array where it is all nodata."""
    window, (low, high) = _tile_window(place, cell), limits
    inner = window.clipped(bands[0].shape)
    image = np.array([(band.read(inner) - low) / (high - low or 1) for band in bands], np.float32).clip(0, 1)
    if np.isnan(image).all():
        return np.empty(0, np.float16)
    features = network.features(np.pad(image, ((0, 0), *window.padding(inner)), "symmetric"), _SIDE)
    taken = np.linspace(0, len(features) - 1, dimensions).round().astype(int)
    return features[taken].reshape(dimensions, -1).clip(-6e4, 6e4).astype(np.float16)
