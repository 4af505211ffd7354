"""The fixed grid of blocks on which all pixel work is done. Axes are (row, column) everywhere."""

from typing import Any, NamedTuple, Protocol

import numpy as np

# Never depends on workers or memory, so partial results always combine in the same order.
BLOCK = 512

# Labels run from 1 to the number of objects; 0 is "no object". Object i is row i - 1 of every column.
LABEL = np.uint32

Shape = tuple[int, int]


class Window(NamedTuple):
    """A rectangle of pixels; `bottom` and `right` lie just outside it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int) -> "Window":
        return Window(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def moved(self, down: int, across: int) -> "Window":
        return Window(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def clipped(self, shape: tuple[int, ...]) -> "Window":
        return Window(
            max(self.top, 0), max(self.left, 0), min(self.bottom, shape[0]), min(self.right, shape[1])
        )

    def within(self, other: "Window") -> "Window":
        """The part that lies in the other window too."""
        return Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def padding(self, inner: "Window") -> tuple[Shape, Shape]:
        """The `np.pad` widths that bring `inner` to this window's size."""
        return (
            (inner.top - self.top, self.bottom - inner.bottom),
            (inner.left - self.left, self.right - inner.right),
        )


class Raster(Protocol):
    """A 2-D array in memory or on disk. Concurrent writers must write whole blocks."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...


def blocks(shape: tuple[int, ...], height: int = BLOCK, width: int = BLOCK) -> list[Window]:
    """The windows that tile a raster, row by row."""
    return [
        Window(top, left, min(top + height, shape[0]), min(left + width, shape[1]))
        for top in range(0, shape[0], height)
        for left in range(0, shape[1], width)
    ]


def blocks_under(window: Window, shape: tuple[int, ...]) -> list[Window]:
    """Those of a raster's blocks that a window reaches, row by row."""
    return [
        Window(top, left, top + BLOCK, left + BLOCK).clipped(shape)
        for top in range(window.top // BLOCK * BLOCK, window.bottom, BLOCK)
        for left in range(window.left // BLOCK * BLOCK, window.right, BLOCK)
    ]


def read_window(raster: Raster, window: Window) -> np.ndarray:
    """A contiguous copy or view of a window, with zeros where it reaches past the raster."""
    inner = window.clipped(raster.shape)
    values = raster[inner.slices]
    return np.ascontiguousarray(values) if inner == window else np.pad(values, window.padding(inner))
