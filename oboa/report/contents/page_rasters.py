"""The pixels of a report: a grey picture of each band, and each level's labels as runs."""

import io
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from oboa.objects.partition import Partition
from oboa.report.contents.blobs import Blob, Blobs, deflated
from oboa.report.overview import label_overview, layer_overview, overview_shape, stretch_limits
from oboa.runtime.blocks import Raster, Shape, Window, blocks
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene

LONGEST_PICTURE_SIDE = 2048
MOST_PICTURE_PIXELS = 6 * LONGEST_PICTURE_SIDE**2  # of all bands together
MOST_PICTURE_BYTES = 4_500_000
MOST_BANDS = 24
# The JPEG quality falls with the number of pixels, since small scenes are looked at more closely.
_QUALITIES = (2**19, 2**20, 2**22), (96, 85, 65)

MOST_LABEL_PIXELS = 4200**2
LONGEST_LABEL_OVERVIEW = 3000


def picture_shape(shape: Shape) -> Shape:
    return overview_shape(shape, LONGEST_PICTURE_SIDE)


def label_shape(shape: Shape) -> Shape:
    return (
        shape if shape[0] * shape[1] <= MOST_LABEL_PIXELS else overview_shape(shape, LONGEST_LABEL_OVERVIEW)
    )


def band_pictures(scene: Scene, layers: list[Layer], blobs: Blobs) -> list[dict[str, Any]]:
    """A grey picture of each layer, for as many as fit on the page, and at least the first three."""
    shape, room = picture_shape(scene.grid.shape), blobs.room
    bands: list[dict[str, Any]] = []
    for layer in layers[: min(MOST_BANDS, MOST_PICTURE_PIXELS // (shape[0] * shape[1]))]:
        if len(bands) >= 3 and room - blobs.room > MOST_PICTURE_BYTES:
            break
        draw = partial(_picture, layer, shape, scene.workspace)
        tones, *nodata = map(blobs.add, _kept(scene, ("report picture", layer.key), draw))
        bands.append({"name": layer.name, "tones": tones, "nodata": nodata[0] if nodata else None})
    return bands


def draw_pictures(scene: Scene, layers: list[Layer]) -> None:
    """Leave with the scene the pictures that `band_pictures` is going to ask for."""
    band_pictures(scene, layers, Blobs(MOST_PICTURE_BYTES))


def label_tiles(partition: Partition, blobs: Blobs, codes: np.ndarray | None = None) -> dict[str, Any]:
    """The label raster in tiles. With `codes`, a pixel holds its object's class code + 1, not its id."""
    shape, workspace = label_shape(partition.shape), partition.workspace

    def labels() -> Raster:
        whole = shape == partition.shape
        return partition.labels if whole else label_overview(partition.labels, shape, workspace)

    if codes is None:
        tiles = _kept(partition, ("report tiles", partition.key), lambda: _tiles(labels(), None, workspace))
    else:
        tiles = [*map(Blob.of, _tiles(labels(), np.insert(codes + 1, 0, 0), workspace))]
    placed = zip(blocks(shape), tiles, strict=True)
    return {"shape": shape, "tiles": [[*window, blobs.add(blob)] for window, blob in placed]}


def _kept(owner: Scene | Partition, key: Hashable, draw: Callable[[], list[bytes]]) -> list[Blob]:
    """Drawn once for a project, and once for all the runs into one folder."""
    cache = owner.workspace.cache

    def arrays() -> list[np.ndarray]:
        parts = draw()
        return [np.frombuffer(b"".join(parts), np.uint8), np.cumsum([*map(len, parts)])]

    def blobs() -> list[Blob]:
        joined, ends = cache.arrays(key, arrays)
        return [Blob.of(part.tobytes()) for part in np.split(joined, ends[:-1])]

    return owner.cached(key, blobs)


def _picture(layer: Layer, shape: Shape, workspace: Workspace) -> list[bytes]:
    """A JPEG and, if there is nodata, a bit for each pixel that marks it."""
    (values,) = layer_overview([layer], shape, workspace)
    valid = np.isfinite(values)
    low, high = stretch_limits(values, valid)
    values -= low - (high - low) / 510
    values *= 255 / (high - low)
    if not valid.all():
        values[~valid] = 0
    file = io.BytesIO()
    picture = Image.fromarray(values.clip(0, 255, out=values).astype(np.uint8))
    picture.save(file, "JPEG", quality=int(np.interp(values.size, *_QUALITIES)))
    return [file.getvalue()] + ([] if valid.all() else [deflated(np.packbits(~valid))])


def _tiles(labels: Raster, lookup: np.ndarray | None, workspace: Workspace) -> list[bytes]:
    return list(workspace.map_here(_tile, blocks(labels.shape), labels, lookup))


def _tile(window: Window, labels: Raster, lookup: np.ndarray | None) -> bytes:
    """Encode a tile as runs: the label of each run, then a bit per pixel that is set where one starts."""
    flat = labels[window.slices].ravel()
    flat = flat if lookup is None else lookup.take(flat)
    starts = np.ones(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=starts[1:])
    return deflated(flat.take(np.flatnonzero(starts)).astype("<u4", copy=False), np.packbits(starts))
