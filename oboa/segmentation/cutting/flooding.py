"""The watershed of a relief, without sorting its pixels.

The segments are scikit-image's, apart from pixels that two floods reach at exactly the same height. The
kernels see flat arrays, in which the relief has a frame of infinite height.
"""

import numpy as np
from scipy import ndimage
from skimage import morphology

from oboa.runtime.kernels import kernel
from oboa.runtime.union_find import root_of


def catchments(relief: np.ndarray, depth: float, *, corners: bool) -> np.ndarray:
    """A label for the ground that drains into each basin of at least `depth`; 0 if the relief is flat.

    With `corners`, a basin also spills diagonally. Ground always drains across the sides of pixels.
    """
    ground = np.pad(relief.astype(float, copy=False), 1, constant_values=np.inf)
    around, width = ndimage.generate_binary_structure(2, 1 + corners), ground.shape[1]
    water = ground + depth
    if depth:
        _let_drain(water.ravel(), ground.ravel(), width, corners)
    floors = np.pad(ndimage.label(morphology.local_minima(water[1:-1, 1:-1], around), around)[0], 1)
    # Shallower basins fill up to their passes, so that water finds its way across them.
    water = np.where(floors > 0, ground, np.inf)
    _let_drain(water.ravel(), ground.ravel(), width, False)
    return floors.ravel()[_outlets(water.ravel(), floors.ravel() > 0, width)].reshape(ground.shape)[
        1:-1, 1:-1
    ]


@kernel
def _let_drain(water: np.ndarray, ground: np.ndarray, width: int, corners: bool) -> None:
    """Lower each pixel's water to that of its lowest neighbour, but not under the ground, until it rests.

    A sweep in each direction does nearly all of it, and a queue does the rest.
    """
    first, end, slant = width + 1, len(water) - width - 1, int(corners)
    for pixel in range(first, end):
        above = min(water[pixel - width], water[pixel - width - slant], water[pixel - width + slant])
        water[pixel] = min(max(min(above, water[pixel]), ground[pixel]), max(water[pixel - 1], ground[pixel]))
    # The queue is a ring, which holds no pixel twice.
    queue, queued = np.empty(len(water), np.int32), np.zeros(len(water), np.bool_)
    head = tail = 0
    for pixel in range(end - 1, first - 1, -1):
        below = min(water[pixel + width], water[pixel + width - slant], water[pixel + width + slant])
        level = min(max(min(below, water[pixel]), ground[pixel]), max(water[pixel + 1], ground[pixel]))
        water[pixel], drains = level, False
        for step in (1, width, width - slant, width + slant):
            drains |= water[pixel + step] > max(level, ground[pixel + step])
        queue[tail], queued[pixel] = pixel, drains
        tail += drains
    steps = np.array([-width, -1, 1, width, -width - 1, -width + 1, width - 1, width + 1])[: 4 + 4 * slant]
    while head != tail:
        pixel = queue[head]
        queued[pixel], head = False, head + 1 if head + 1 < len(queue) else 0
        for step in steps:
            other = pixel + step
            level = max(water[pixel], ground[other])
            if level < water[other]:
                water[other] = level
                if not queued[other]:
                    queue[tail], queued[other] = other, True
                    tail = tail + 1 if tail + 1 < len(queue) else 0


@kernel
def _outlets(water: np.ndarray, is_floor: np.ndarray, width: int) -> np.ndarray:
    """Where on a floor each pixel drains to: by its lowest neighbour, or by the shortest way off a flat."""
    steps, onward = (-width, -1, 1, width), np.arange(len(water))
    queue, tail = np.empty(len(water), np.int32), 0
    for pixel in range(width + 1, len(water) - width - 1):
        level = water[pixel]
        if is_floor[pixel] or level == np.inf:
            continue
        lowest, way, on_flat = level, 0, False
        for step in steps:
            other = water[pixel + step]
            way, lowest = step if other < lowest else way, min(other, lowest)
            on_flat |= other == level
        onward[pixel], queue[tail] = pixel + way, pixel
        tail += on_flat & (way != 0)
    head = 0
    while head < tail:
        pixel = queue[head]
        head += 1
        for step in steps:
            other = pixel + step
            if water[other] == water[pixel] and onward[other] == other and not is_floor[other]:
                onward[other], queue[tail] = pixel, other
                tail += 1
    for pixel in range(len(onward)):
        onward[pixel] = root_of(onward, pixel)
    return onward
