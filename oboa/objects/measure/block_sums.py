"""Measuring objects block by block. Partial results combine in block order, so sums never vary."""

from collections.abc import Sequence

import numpy as np

from oboa.objects.measure import block_loops
from oboa.objects.measure.measurements import Edges, Extent, Moments, PixelSpread
from oboa.objects.measure.runs import find_runs, numbered
from oboa.runtime.blocks import Raster, Window, blocks, read_window
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer

_FAR = np.iinfo(np.int64).max
_NO_SUMS = np.array([0, 0, 0, 0, np.inf, -np.inf])


def measure_extent(labels: Raster, count: int, workspace: Workspace) -> Extent:
    pixels = np.zeros(count, np.int64)
    least = np.full((4, count), _FAR)
    for rows, block_pixels, block_least in workspace.map(_block_extent, blocks(labels.shape), labels):
        pixels[rows] += block_pixels
        least[:, rows] = np.minimum(least[:, rows], block_least)
    top, first_col = np.divmod(least[0], labels.shape[1])
    return Extent(pixels, top, least[1], -least[2], -least[3], first_col)


def _block_extent(window: Window, labels: Raster) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    runs = find_runs(labels, window)
    extents = np.zeros((len(runs.rows), 6), np.int64)
    block_loops.add_extents(runs.starts, runs.lengths, runs.owners, window.shape[1], extents)
    extents[:, 1:] += window.top, window.left, window.top, window.left, window.left
    pixels, top, left, bottom, right, first_col = extents.T
    # The far sides are negated, so that one minimum combines all four.
    return runs.rows, pixels, np.array([top * labels.shape[1] + first_col, left, -bottom, -right])


def measure_spread(labels: Raster, extent: Extent, workspace: Workspace) -> PixelSpread:
    windows = blocks(labels.shape)
    sums = np.zeros((5, len(extent.pixels)))
    for window, (rows, block_sums) in zip(
        windows, workspace.map(_block_spread, windows, labels), strict=True
    ):
        # Sums are moved to each object's own corner, where they are small enough to stay exact.
        pixels, row, col, row_row, col_col, row_col = block_sums
        down, across = window.top - extent.top[rows], window.left - extent.left[rows]
        sums[:, rows] += (
            row + pixels * down,
            col + pixels * across,
            row_row + 2 * down * row + pixels * down**2,
            col_col + 2 * across * col + pixels * across**2,
            row_col + across * row + down * col + pixels * down * across,
        )
    row, col, row_row, col_col, row_col = sums / extent.pixels
    return PixelSpread(
        extent.top + row + 0.5,
        extent.left + col + 0.5,
        row_row - row**2,
        col_col - col**2,
        row_col - row * col,
    )


def _block_spread(window: Window, labels: Raster) -> tuple[np.ndarray, np.ndarray]:
    runs = find_runs(labels, window)
    row, start = np.divmod(runs.starts, window.shape[1])
    length = runs.lengths
    middle = start + (length - 1) / 2
    squares = length * middle**2 + length * (length**2 - 1) / 12
    per_run = length, length * row, length * middle, length * row**2, squares, length * row * middle
    return runs.rows, np.array([runs.sum(values) for values in per_run])


def measure_moments(
    labels: Raster, count: int, layers: Sequence[Layer], workspace: Workspace
) -> list[Moments]:
    workspace.require(40 * count * len(layers), f"Measuring {len(layers)} layers on {count:,} objects")
    totals = [np.zeros((5, count)) for _ in layers]
    for total in totals:
        total[3], total[4] = np.inf, -np.inf
    parts = workspace.map(_block_moments, blocks(labels.shape), labels, layers, label="Measuring objects")
    for rows, block_sums in parts:
        for total, sums in zip(totals, block_sums, strict=True):
            block_loops.pool_moments(rows, sums, total)
    for total in totals:
        total[1:, total[0] == 0] = np.nan
        # Sums about an infinite value say nothing. The mean is that infinity, or undefined with both.
        infinite = np.isinf(total[3:]).any(axis=0)
        with np.errstate(invalid="ignore"):
            total[1, infinite] = total[3:, infinite].sum(axis=0)
    return [Moments(*total) for total in totals]


def column_ends(
    labels: Raster, window: Window
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A block's objects by table row, with -1 for none, and where its columns of pixels leave an object.

    Those places are given by their columns, their indices into the rows, and their count after each line.
    """
    block = read_window(labels, window)
    columns, keys = np.empty(block.size + 1, np.uint32), np.empty(block.size + 1, np.uint64)
    row_ends = np.empty(len(block), np.int64)
    block_loops.find_column_ends(block, columns, keys, row_ends)
    distinct, owners = numbered(keys[: row_ends[-1]])
    return distinct.astype(np.int64) - 2, (columns, owners, row_ends)


def _block_moments(window: Window, labels: Raster, layers: Sequence[Layer]) -> tuple[np.ndarray, np.ndarray]:
    rows, ends = column_ends(labels, window)
    block_sums = np.tile(_NO_SUMS, (len(layers), len(rows), 1))
    for sums, layer in zip(block_sums, layers if rows.max() >= 0 else (), strict=False):
        values = layer.read(window).astype(np.float64, order="C")
        block_loops.add_moments(values, *ends, sums)
    return rows, block_sums


def measure_edges(labels: Raster, count: int, workspace: Workspace) -> Edges:
    workspace.require(250 * count, f"Finding the neighbours of {count:,} objects", "use a larger scale")
    parts = list(workspace.map(block_edges, blocks(labels.shape), labels, label="Finding neighbours"))
    pairs, pair_of = np.unique(np.concatenate([pairs for pairs, _ in parts]), return_inverse=True)
    counts = np.concatenate([counts for _, counts in parts], axis=1)
    border = np.array([np.bincount(pair_of, each, len(pairs)) for each in counts])
    lower, higher = (pairs >> 32).astype(np.int64), (pairs & 0xFFFFFFFF).astype(np.int64)
    perimeter = np.array(
        [np.bincount(lower, each, count + 1) + np.bincount(higher, each, count + 1) for each in border]
    )
    inner = np.searchsorted(lower, 1)
    return Edges(lower[inner:] - 1, higher[inner:] - 1, border[:, inner:], perimeter[:, 1:])


def block_edges(window: Window, labels: Raster) -> tuple[np.ndarray, np.ndarray]:
    # A block owns its pixels' right and lower edges, and the scene's top and left rim where it has one.
    top, left, bottom, right = window
    block = read_window(labels, Window(top - (top == 0), left - (left == 0), bottom + 1, right + 1))
    contacts = np.empty(2 * block.size, np.uint64)
    sideways = block_loops.list_contacts(block, 0, 1, contacts)
    both = sideways + block_loops.list_contacts(block, 1, 0, contacts[sideways:])
    pairs, pair_of = numbered(contacts[:both])
    counts = [np.bincount(each, minlength=len(pairs)) for each in (pair_of[:sideways], pair_of[sideways:])]
    return pairs, np.array(counts, np.int32)
