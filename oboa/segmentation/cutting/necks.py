"""Splitting objects where they are narrow, as between two roofs or crowns that touch."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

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


def _parts(width_share: float, picture: np.ndarray, shares: np.ndarray) -> np.ndarray:
    ids = np.nan_to_num(picture[..., 0]).astype(np.int64)
    around = np.pad(ids, 1, mode="edge")
    inner = (ids == around[:-2, 1:-1]) & (ids == around[2:, 1:-1])
    inner &= (ids == around[1:-1, :-2]) & (ids == around[1:-1, 2:])
    # A frame of pixels that belong to no object spares the kernel all tests for the picture's sides.
    depths, ids = np.pad(ndimage.distance_transform_edt(inner & (ids > 0)) + 0.5, 1), np.pad(ids, 1)
    pixels = np.flatnonzero(ids)
    order = pixels[np.argsort(-depths.ravel()[pixels], kind="stable")]
    roots = np.full(ids.size, -1, np.int64)
    _flood(order, ids.ravel(), depths.ravel(), ids.shape[1], float(width_share), roots)
    return roots.reshape(ids.shape)[1:-1, 1:-1]


@kernel
def _flood(
    order: np.ndarray, ids: np.ndarray, depths: np.ndarray, width: int, width_share: float, roots: np.ndarray
) -> None:
    """Visit the pixels from the deepest inside their objects outward, and leave in `roots` the part of each.

    A pixel joins the part towards which the depth rises most steeply, or else starts one. Two parts first
    meet in the middle of their neck, and become one if it is wide enough. A part's root is its deepest pixel.
    """
    straight = (-width, -1, 1, width)
    for pixel in order:
        steepest, roots[pixel] = -1.0, pixel
        for down in (-width, 0, width):
            for across in (-1, 0, 1):
                other = pixel + down + across
                # A diagonal step must have a way round inside the object.
                reachable = ids[other] == ids[pixel] and ids[pixel] in (
                    ids[pixel + down],
                    ids[pixel + across],
                )
                if other != pixel and reachable and roots[other] >= 0:
                    rise = (depths[other] - depths[pixel]) / (np.sqrt(2.0) if down and across else 1.0)
                    if rise > steepest:
                        steepest, roots[pixel] = rise, root_of(roots, other)
        for step in straight:
            if ids[pixel + step] == ids[pixel] and roots[pixel + step] >= 0:
                deeper, lesser = root_of(roots, pixel), root_of(roots, pixel + step)
                if depths[deeper] < depths[lesser]:
                    deeper, lesser = lesser, deeper
                if depths[pixel] >= min(width_share * depths[lesser], depths[lesser] - _LEAST_DIP):
                    roots[lesser] = deeper
    for pixel in order:
        roots[pixel] = root_of(roots, pixel)
