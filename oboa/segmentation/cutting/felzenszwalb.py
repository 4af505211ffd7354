"""The graph segmentation of Felzenszwalb and Huttenlocher (2004), on a picture in memory.

scikit-image has it too, and the tests compare with that. It cannot take pixels that lack some layers.
"""

import numpy as np
from scipy import ndimage

from oboa.runtime.kernels import kernel
from oboa.runtime.union_find import root_of

# The two ends of the edges to the right, downward, and along both diagonals.
_NEIGHBOURS = (
    (np.s_[:, 1:], np.s_[:, :-1]),
    (np.s_[1:], np.s_[:-1]),
    (np.s_[1:, 1:], np.s_[:-1, :-1]),
    (np.s_[:-1, 1:], np.s_[1:, :-1]),
)


def graph_segments(
    scale: float, sigma: float, min_size: int, picture: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Number the segments. An edge's cost is the distance in the layers that both of its pixels have."""
    bands = [_blurred(band, sigma) for band in np.moveaxis(picture, 2, 0)]
    pixels = np.arange(bands[0].size, dtype=np.int32).reshape(bands[0].shape)
    costs = np.concatenate([_costs(bands, shares, *ends).ravel() for ends in _NEIGHBOURS])
    order = np.argsort(costs)
    first, second = (np.concatenate([pixels[ends[end]].ravel() for ends in _NEIGHBOURS]) for end in (0, 1))
    roots = np.arange(pixels.size, dtype=np.int64)
    _join_along(roots, first[order], second[order], costs[order], float(scale), min_size)
    return roots.reshape(pixels.shape)


def _blurred(band: np.ndarray, sigma: float) -> np.ndarray:
    known = ~np.isnan(band)
    if known.all():
        return ndimage.gaussian_filter(band, sigma)
    sums, weights = (ndimage.gaussian_filter(each, sigma) for each in (np.nan_to_num(band), known * 1.0))
    return sums / np.where(known, weights, np.nan)


def _costs(bands: list[np.ndarray], shares: np.ndarray, one: tuple, other: tuple) -> np.ndarray:
    squares, missing = np.zeros((2, *bands[0][one].shape))
    for band, share in zip(bands, shares, strict=True):
        step = (band[one] - band[other]) ** 2
        if (unknown := np.isnan(step)).any():
            step[unknown] = 0
            missing += share * unknown
        squares += step
    return np.sqrt(squares / np.maximum(1 - missing, shares.min()))


@kernel
def _join_along(
    roots: np.ndarray, first: np.ndarray, second: np.ndarray, costs: np.ndarray, scale: float, min_size: int
) -> None:
    """Go through the edges from the cheapest up, twice: to join segments, then to join those left small.

    Overwrites `first` and `second`.
    """
    sizes, dearest = np.ones(len(roots)), np.zeros(len(roots))
    count = len(costs)
    for only_small in (False, True):
        edges, count = count, 0
        for edge in range(edges):
            one, other = root_of(roots, roots[first[edge]]), root_of(roots, roots[second[edge]])
            if one == other:
                continue
            limit = min(dearest[one] + scale / sizes[one], dearest[other] + scale / sizes[other])
            if min(sizes[one], sizes[other]) < min_size if only_small else costs[edge] < limit:
                kept, gone = min(one, other), max(one, other)
                roots[gone], sizes[kept], dearest[kept] = kept, sizes[one] + sizes[other], costs[edge]
            elif min(sizes[one], sizes[other]) < min_size:
                # Segments only grow, so no other edge matters the second time.
                first[count], second[count] = one, other
                count += 1
    for pixel in range(len(roots)):
        roots[pixel] = roots[roots[pixel]]
