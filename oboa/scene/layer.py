"""A layer: one value per pixel of the scene's grid, served a window at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np

from oboa.errors import listing
from oboa.runtime.blocks import BLOCK, Raster, Shape, Window, blocks
from oboa.runtime.keys import unique_key
from oboa.runtime.workspace import Workspace
from oboa.scene.pixel_mask import PixelMask

# The memory that is set aside for each worker has room for a block of this many layers.
_LAYERS_ALLOWED_FOR = 32


class Origin(NamedTuple):
    """A raster input that a layer is computed from, with what its header says of the band."""

    input: str
    dated: bool
    in_feet: bool
    other_unit: str


@dataclass(frozen=True, eq=False)
class Layer:
    """Values are float32, or float64 where that would lose digits; NaN is nodata.

    `reader` must pickle, because workers call it. The scene fills in `name`, `key`, `angular` and `dates`.
    """

    shape: Shape
    reader: Callable[[Window], np.ndarray]
    categories: Mapping[int, str] | None = None
    angular: bool = False
    name: str = ""
    key: str = field(default_factory=unique_key)
    # Known only for an input whose header names a unit of length, or whose CRS is in feet.
    # It is NaN if the header names a unit of any other kind.
    metres_per_unit: float | None = None
    origins: frozenset[Origin] = frozenset()
    dates: frozenset[date] = frozenset()
    # For a band with a scale tag, the reader of its numbers as they are in the file.
    untagged: Callable[[Window], np.ndarray] | None = None

    def __str__(self) -> str:
        """The layer as a rule writes it, so that it can go into an expression."""
        return self.name

    def read(self, window: Window | None = None) -> np.ndarray:
        """The values in a window, NaN where it reaches past the grid. Do not write to them."""
        window = window or Window(0, 0, *self.shape)
        inner = window.clipped(self.shape)
        values = self.reader(inner)
        return values if inner == window else np.pad(values, window.padding(inner), constant_values=np.nan)

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The values at pixels inside the grid, reading only the blocks that hold one."""
        return values_at(self.reader, self.shape, rows, cols, np.float64)

    def stored(self, workspace: Workspace, dtype: type = np.float32) -> Layer:
        """The same layer, computed once and kept. For layers that cost more to compute than to read."""
        raster = workspace.new_raster(self.shape, dtype)
        workspace.run(_store_block, blocks(self.shape), self, raster, label="Computing a layer")
        return replace(self, reader=raster_layer(raster).reader)


def raster_layer(raster: Raster, nodata: float | None = None, scale: float = 1, offset: float = 0) -> Layer:
    """A layer over stored numbers of any dtype."""
    read = partial(_read_raster, raster, nodata)
    untagged = None if scale == 1 else partial(read, 1, 0)
    return Layer((raster.shape[0], raster.shape[1]), partial(read, scale, offset), untagged=untagged)


def pixelwise(function: Callable[..., np.ndarray], *layers: Layer, margin: int = 0) -> Layer:
    """A layer computed from blocks of others, which come with `margin` extra pixels all round."""
    origins = frozenset(origin for layer in layers for origin in layer.origins)
    return Layer(layers[0].shape, _Derivation(function, layers, margin), origins=origins)


def require_room_for_blocks(layers: Sequence[Layer], workspace: Workspace, purpose: str) -> None:
    """Refuse work in which each worker holds a block of very many layers at once, if those do not fit."""
    if len(layers) > _LAYERS_ALLOWED_FOR:
        windows = blocks(layers[0].shape)
        block_bytes = 4 * windows[0].shape[0] * windows[0].shape[1]
        size = block_bytes * len(layers) * min(workspace.workers, len(windows))
        workspace.require(size, f"{purpose} of {len(layers):,} layers", "use fewer --workers")


def bounded(layer: Layer, mask: PixelMask | None) -> Layer:
    """The same layer, undefined outside an extent."""
    if mask is None:
        return layer
    inside = Layer(layer.shape, partial(_read_mask, mask))
    untagged = layer.untagged and bounded(Layer(layer.shape, layer.untagged), mask).reader
    return replace(layer, reader=_Derivation(_only_inside, (layer, inside), 0), untagged=untagged)


def describe(layers: Sequence[Layer], first_input: str) -> str:
    """Layers' names for a report. Inputs can share band names, so those after the first are named too."""
    names = [layer.name for layer in layers]
    inputs = sorted({origin.input for layer in layers for origin in layer.origins} - {first_input, *names})
    return listing(names) + (f" ({listing(inputs)})" if inputs else "")


def values_at(
    reader: Callable[[Window], np.ndarray],
    shape: Shape,
    rows: np.ndarray,
    cols: np.ndarray,
    dtype: type,
    workspace: Workspace | None = None,
    side: int = BLOCK,
) -> np.ndarray:
    """Pick single pixels out of the band or bands that `reader` serves; on workers, if given any.

    Only the squares of this `side` that hold one are read.
    """
    windows = blocks(shape, side, side)
    height, width = windows[0].shape
    block_of = rows // height * -(-shape[1] // width) + cols // width
    order = np.argsort(block_of, kind="stable")
    used, starts = np.unique(block_of[order], return_index=True)
    picks = [
        (windows[block], rows[members], cols[members])
        for block, members in zip(used, np.split(order, starts[1:]), strict=False)
    ]
    parts = workspace.map(_pick, picks, reader) if workspace else (_pick(pick, reader) for pick in picks)
    picked = np.concatenate(list(parts) or [np.empty(0)], axis=-1)
    values: np.ndarray = np.empty(picked.shape, dtype)
    values[..., order] = picked
    return values


def _pick(pick: tuple[Window, np.ndarray, np.ndarray], reader: Callable[[Window], np.ndarray]) -> np.ndarray:
    window, rows, cols = pick
    return reader(window)[..., rows - window.top, cols - window.left]


def _read_mask(mask: PixelMask, window: Window) -> np.ndarray:
    return np.array(True) if mask.covers(window) else mask.read(window)


def _only_inside(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return np.where(inside, values, np.nan) if inside.ndim else values


def _read_raster(
    raster: Raster, nodata: float | None, scale: float, offset: float, window: Window
) -> np.ndarray:
    raw = raster[window.slices]
    values = raw.astype(np.result_type(raw.dtype, np.float32))
    if nodata is not None and (missing := raw == nodata).any():
        np.putmask(values, missing, np.nan)
    if scale != 1 or offset != 0:
        values *= scale
        values += offset
    return values


@dataclass(frozen=True, eq=False)
class _Derivation:
    """Reads a function of layers. A part that occurs several times in it is worked out once."""

    function: Callable[..., np.ndarray]
    layers: tuple[Layer, ...]
    margin: int

    def __call__(self, window: Window) -> np.ndarray:
        return self._values(window, self._count_uses(Counter()), {})

    def _count_uses(self, uses: Counter[int]) -> Counter[int]:
        for reader in [] if self.margin else [layer.reader for layer in self.layers]:
            uses[id(reader)] += 1
            if uses[id(reader)] == 1 and isinstance(reader, _Derivation):
                reader._count_uses(uses)
        return uses

    def _values(self, window: Window, uses: Counter[int], held: dict[int, np.ndarray]) -> np.ndarray:
        """Compute one window. `held` keeps the values of shared parts until `uses` has counted down to 0."""
        margin, arguments = self.margin, []
        for layer in self.layers:
            if margin:
                arguments.append(layer.read(window.grown(margin)))
                continue
            reader, part = layer.reader, id(layer.reader)
            if part not in held:
                held[part] = (
                    reader._values(window, uses, held) if isinstance(reader, _Derivation) else reader(window)
                )
            uses[part] -= 1
            arguments.append(held[part] if uses[part] else held.pop(part))
        with np.errstate(all="ignore"):
            values = self.function(*arguments)
        values = values[margin : margin + window.shape[0], margin : margin + window.shape[1]]
        return values.astype(np.result_type(values.dtype, np.float32), copy=False)


def _store_block(window: Window, layer: Layer, raster: Raster) -> None:
    raster[window.slices] = layer.read(window)
