"""A survey: the sums that describe the objects in one view, and which of them touch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from oboa.classification.learned.districts import blocks_in
from oboa.runtime.blocks import Raster, Window

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class ObjectSums:
    """Objects, or groups of them. Every array has a row for each, and sums can simply be added up.

    Attributes
    ----------
    places : the number of pixels, then the sums of row, column, row², column² and row x column.
    boxes : top, left, and the negated bottom and right, so that one minimum joins two boxes.
    counts, sums, squares : of the pixels that have a value, with a column for each layer.
    borders : the length of border between any two, in pixel edges, as a symmetric matrix.
    """

    places: np.ndarray
    boxes: np.ndarray
    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    perimeters: np.ndarray
    borders: csr_array

    def __len__(self) -> int:
        return len(self.places)

    @property
    def pixels(self) -> np.ndarray:
        return self.places[:, 0]

    @cached_property
    def means(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return (self.sums / self.counts).astype(np.float32)

    @cached_property
    def sources(self) -> np.ndarray:
        """The row of each entry of `borders`."""
        return np.repeat(np.arange(len(self)), np.diff(self.borders.indptr))

    def shapes(self) -> np.ndarray:
        """The logarithms of size, raggedness, elongation and solidity, as four columns."""
        row, col, row_row, col_col, row_col = (self.places[:, 1:] / self.places[:, :1]).T
        # A twelfth is the variance inside one pixel, which gives a line its width.
        down, across = row_row - row**2 + 1 / 12, col_col - col**2 + 1 / 12
        swing = np.hypot(down - across, 2 * (row_col - row * col))
        major, minor = down + across + swing, np.maximum(down + across - swing, 1 / 6)
        ratios = self.perimeters / np.sqrt(self.pixels), major / minor, self.pixels / np.sqrt(major * minor)
        return np.log(np.column_stack([self.pixels, *ratios])).astype(np.float32)

    def pooled(self, groups: np.ndarray) -> ObjectSums:
        """The survey of groups, given the group of each object."""
        from scipy.sparse import csr_array

        count, own = int(groups.max()) + 1, np.arange(len(self))
        members = csr_array((np.ones(len(self)), (groups, own)), (count, len(self)))
        first, second, lengths = groups[self.sources], groups[self.borders.indices], self.borders.data
        inner = first == second
        perimeters = members @ self.perimeters - np.bincount(first[inner], lengths[inner], count)
        borders = csr_array((lengths[~inner], (first[~inner], second[~inner])), (count, count))
        boxes = np.minimum.reduceat(self.boxes[members.indices], members.indptr[:-1])
        counts, sums, squares = (members @ each for each in (self.counts, self.sums, self.squares))
        return ObjectSums(members @ self.places, boxes, counts, sums, squares, perimeters, borders)


def survey(
    labels: Raster, view: Window, read: Callable[[Window], list[np.ndarray]], squared: int
) -> tuple[np.ndarray, ObjectSums]:
    """The table rows of the objects in a view, and their survey, made block by block.

    `read` gives the layers' values in a window. Only the first `squared` layers get sums of squares.
    """
    from oboa.objects.measure.block_sums import block_edges

    windows = blocks_in(view)
    parts = [part for window in windows if (part := _block_sums(labels, window, view, read, squared))]
    # Sorting is several times as quick as the hashing of `np.unique`.
    rows = np.sort(np.concatenate([own for own, _, _ in parts]))
    rows = rows[np.diff(rows, prepend=-1) > 0]
    totals = np.zeros((len(rows), parts[0][1].shape[1]))
    boxes = np.full((len(rows), 4), np.iinfo(np.int32).max)
    while parts:
        own, sums, box = parts.pop()
        at = np.searchsorted(rows, own)
        totals[at] += sums
        boxes[at] = np.minimum(boxes[at], box)
    layers = (totals.shape[1] - 6 - squared) // 2
    places, counts, sums, squares = np.split(totals, [6, 6 + layers, 6 + 2 * layers], axis=1)
    perimeters, borders = _borders(rows, [block_edges(window, labels) for window in windows])
    return rows, ObjectSums(places, boxes, counts, sums, squares, perimeters, borders)


def _block_sums(
    labels: Raster, window: Window, view: Window, read: Callable[[Window], list[np.ndarray]], squared: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The block's objects by table row, with all their sums side by side, and their boxes."""
    from oboa.classification.learned.survey_kernel import add_block
    from oboa.objects.measure.block_sums import column_ends

    rows, ends = column_ends(labels, window)
    if not (is_object := rows >= 0).any():
        return None
    layers = np.array(read(window.grown(1)), np.float32)
    sums = np.zeros((len(rows), 6 + 2 * len(layers) + squared))
    boxes = np.full((len(rows), 4), np.iinfo(np.int32).max)
    add_block(layers, *ends, window.top - view.top, window.left - view.left, sums, boxes)
    return rows[is_object], sums[is_object], boxes[is_object]


def _borders(rows: np.ndarray, parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, csr_array]:
    """Perimeters and shared borders, from each block's pairs of labels and their contacts."""
    from scipy.sparse import csr_array

    pairs = np.concatenate([pairs for pairs, _ in parts])
    lengths = np.concatenate([contacts.sum(axis=0) for _, contacts in parts]).astype(np.float32)
    # Labels are table rows plus 1. Nodata, and objects outside the view, get the place after the last.
    places = np.full(rows[-1] - rows[0] + 3, len(rows), np.int32)
    places[rows - rows[0] + 1] = np.arange(len(rows))
    first, second = (
        places.take(label.astype(np.int64) - rows[0], mode="clip")
        for label in (pairs >> 32, pairs & 0xFFFFFFFF)
    )
    perimeters = np.bincount(first, lengths, len(rows) + 1) + np.bincount(second, lengths, len(rows) + 1)
    inside = np.maximum(first, second) < len(rows)
    one_way = csr_array((lengths[inside], (first[inside], second[inside])), (len(rows), len(rows)))
    return np.maximum(perimeters[:-1], 4), one_way + one_way.T
