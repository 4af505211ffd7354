"""Splitting objects where they are narrow, as between two roofs or crowns that touch."""

from dataclasses import replace
from functools import partial

import numpy as np

from oboa.runtime.kernels import kernel
from oboa.runtime.union_find import root_of
from oboa.segmentation.cutting.stitching import Segmenter, stitched
from oboa.segmentation.job import Job, Made

# How far a block looks beyond its sides, in pixels. Both parts at a neck must show their width within that.
_MARGIN = 128
# The steps of a pixel outline make dips of up to a pixel in the distance from it. Those are no necks.
_LEAST_DIP = 1.0
# A slanting cut can leave a pixel or two that touch their part only at a corner.
_CRUMB = 3


def necks(job: Job, width_share: float) -> Made:
    """Cut each zone wherever it is narrower than `width_share` times the narrower of the two parts."""
    assert job.zones
    ids = job.zones.as_layer()
    parts = stitched(
        Segmenter(partial(_parts, width_share), _MARGIN, sees_gaps=True), [ids], [1], ids, job.workspace
    )
    return Made(replace(job, layers=[ids]).areas_of(parts), min_pixels=_CRUMB)


def _parts(ratio: float, picture: np.ndarray, shares: np.ndarray) -> np.ndarray:
    ids = np.fmax(picture[..., 0], 0).astype(np.int32)
    around = np.pad(ids, 1, mode="edge")
    inner = (ids > 0) & (ids == around[:-2, 1:-1]) & (ids == around[2:, 1:-1])
    inner &= (ids == around[1:-1, :-2]) & (ids == around[1:-1, 2:])
    # A frame of pixels that belong to no object spares the kernels all tests for the picture's sides.
    squares, ids = np.pad(squared_depths(inner), 1).ravel(), np.pad(ids, 1)
    depths = np.sqrt(squares) + 0.5
    roots = _climb(ids.ravel(), depths, ids.shape[1])
    meetings = _meetings(ids.ravel(), depths, ids.shape[1], roots)
    # Sorting one number of both the depth and the turn is several times as fast as a stable argsort.
    turns = np.sort((-squares[meetings[:, 0]].astype(np.int64) << 32) + np.arange(len(meetings)))
    _join(meetings[turns & 0xFFFFFFFF], depths, float(ratio), roots)
    return roots.reshape(ids.shape)[1:-1, 1:-1]


@kernel
def squared_depths(inner: np.ndarray) -> np.ndarray:
    """The square of each pixel's distance from the nearest that is not `inner`, by Meijster's two passes."""
    height, width = inner.shape
    squares, far = np.empty((height, width), np.int32), height + width
    for row in range(height):
        for col in range(width):
            squares[row, col] = inner[row, col] * (squares[row - 1, col] + 1 if row else far)
    for row in range(height - 2, -1, -1):
        for col in range(width):
            squares[row, col] = min(squares[row, col], squares[row + 1, col] + 1)
    # Along a row, each column offers a parabola of squares. The lowest of them are stacked from the left.
    cols, heights = np.empty((2, width), np.int64)
    for row in range(height):
        count = 0
        for col in range(width):
            own = squares[row, col] ** 2 + col**2
            while count > 1 and (own - heights[count - 1]) * (cols[count - 1] - cols[count - 2]) <= (
                heights[count - 1] - heights[count - 2]
            ) * (col - cols[count - 1]):
                count -= 1
            cols[count], heights[count] = col, own
            count += 1
        best = 0
        for col in range(width):
            while best + 1 < count and heights[best + 1] - heights[best] < 2 * col * (
                cols[best + 1] - cols[best]
            ):
                best += 1
            squares[row, col] = heights[best] - 2 * col * cols[best] + col**2
    return squares


@kernel
def _climb(ids: np.ndarray, depths: np.ndarray, width: int) -> np.ndarray:
    """The top that each pixel reaches by the steepest way. Of two equal pixels, the earlier is deeper."""
    roots, steepest, count = np.arange(len(ids)), np.empty(width), width - 2
    for start in range(width + 1, len(ids) - width, width):
        steepest[:] = -1
        # One direction is tried for a whole row at a time, which the compiler can vectorise.
        for down in (-width, 0, width):
            for across in (-1, 0, 1):
                step, length = down + across, np.sqrt(2.0) if down and across else 1.0
                own, other, ways = ids[start:], ids[start + step :], roots[start:]
                upright, sideways = ids[start + down :], ids[start + across :]
                here, there = depths[start:], depths[start + step :]
                for col in range(count if step else 0):
                    rise = (there[col] - here[col]) / length
                    # A diagonal step must have a way round inside the object.
                    around = (upright[col] == own[col]) | (sideways[col] == own[col])
                    upward = (rise > 0) | (rise == 0) & (step < 0)
                    if around & (other[col] == own[col]) & upward & (rise > steepest[col]):
                        steepest[col], ways[col] = rise, start + col + step
    for pixel in range(len(ids)):
        roots[pixel] = root_of(roots, pixel)
    return roots


@kernel
def _meetings(ids: np.ndarray, depths: np.ndarray, width: int, roots: np.ndarray) -> np.ndarray:
    """The pairs of pixels at which two parts of an object touch, each with its shallower pixel first."""
    meetings, count = np.empty((2 * len(ids), 2), np.int32), 0
    for pixel in range(width, len(ids) - width):
        for other in (pixel + 1, pixel + width):
            if (ids[other] == ids[pixel]) & (roots[other] != roots[pixel]) & (ids[pixel] != 0):
                pair = (pixel, other) if depths[other] > depths[pixel] else (other, pixel)
                meetings[count, 0], meetings[count, 1] = pair
                count += 1
    return meetings[:count]


@kernel
def _join(meetings: np.ndarray, depths: np.ndarray, ratio: float, roots: np.ndarray) -> None:
    """Go through the meetings from the deepest on, and leave in `roots` the part of each pixel.

    Two parts first meet in the middle of their neck, and become one if it is wide enough. A part's root is
    its deepest pixel.
    """
    for meeting in range(len(meetings)):
        pixel = meetings[meeting, 0]
        deeper, lesser = root_of(roots, roots[pixel]), root_of(roots, roots[meetings[meeting, 1]])
        if depths[deeper] < depths[lesser]:
            deeper, lesser = lesser, deeper
        if depths[pixel] >= min(ratio * depths[lesser], depths[lesser] - _LEAST_DIP):
            roots[lesser] = deeper
    for pixel in range(len(roots)):
        roots[pixel] = root_of(roots, pixel)
