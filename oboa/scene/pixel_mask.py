"""Which pixels of a grid have their centres inside a polygon."""

from typing import Any

import numpy as np
from affine import Affine

from oboa.runtime.blocks import Shape, Window, blocks, blocks_under


class PixelMask:
    """Holds a bit per pixel only for the blocks that the polygon's outline crosses.

    The polygon is in pixel coordinates, with the column as x and the row as y.
    """

    def __init__(self, polygon: Any, shape: Shape) -> None:
        import shapely
        from rasterio.features import geometry_mask

        self._shape = shape
        self._full: set[Window] = set()
        self._crossed: dict[Window, np.ndarray] = {}
        shapely.prepare(polygon)
        for block in blocks(shape):
            box = shapely.box(block.left, block.top, block.right, block.bottom)
            if polygon.contains(box):
                self._full.add(block)
            elif polygon.intersects(box):
                near = shapely.clip_by_rect(polygon, *box.buffer(1).bounds)
                inside = geometry_mask(
                    [near], block.shape, Affine.translation(block.left, block.top), invert=True
                )
                if inside.all():
                    self._full.add(block)
                elif inside.any():
                    self._crossed[block] = np.packbits(inside, axis=1)

    @property
    def count(self) -> int:
        """How many pixels are inside."""
        full = sum(block.shape[0] * block.shape[1] for block in self._full)
        return full + sum(int(np.unpackbits(bits).sum()) for bits in self._crossed.values())

    def covers(self, window: Window) -> bool:
        """Whether the window lies in blocks that are wholly inside."""
        return self._full.issuperset(blocks_under(window, self._shape))

    def reaches(self, window: Window) -> bool:
        """Whether any block under the window has a pixel inside."""
        under = blocks_under(window, self._shape)
        return any(block in self._full or block in self._crossed for block in under)

    def read(self, window: Window) -> np.ndarray:
        """True at the pixels inside, for a window within the grid."""
        under = blocks_under(window, self._shape)
        top, left = under[0][:2]
        inside = np.zeros((under[-1].bottom - top, under[-1].right - left), bool)
        for block in under:
            if block in self._crossed:
                bits = np.unpackbits(self._crossed[block], axis=1, count=block.shape[1])
                inside[block.moved(-top, -left).slices] = bits
            elif block in self._full:
                inside[block.moved(-top, -left).slices] = True
        return inside[window.moved(-top, -left).slices]
