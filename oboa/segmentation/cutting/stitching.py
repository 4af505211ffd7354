"""Runs a segmenter of whole pictures on overlapping blocks, and joins its segments across their borders."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from oboa.objects.reshape.connected import Rim, joined_pieces
from oboa.runtime.blocks import BLOCK, Window
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer, raster_layer


class Segmenter(NamedTuple):
    """A function that segments a picture held in memory, and what it needs to be run block by block.

    Attributes
    ----------
    cut : labels a picture of shape (rows, cols, layers), with numbers from 0 to about its size. A pixel may
        be NaN in some layers, and it also gets each layer's share of the weights, to make up for those.
    margin : how many pixels around each block it is shown.
    step : the picture is widened further, to start and end on multiples of this.
    sees_gaps : whether it sees the pixels that lack all layers. Otherwise they show their nearest neighbour.
    """

    cut: Callable[[np.ndarray, np.ndarray], np.ndarray]
    margin: int
    step: int = 1
    sees_gaps: bool = False


def stitched(
    segmenter: Segmenter,
    layers: Sequence[Layer],
    weights: Sequence[float],
    inside: Layer,
    workspace: Workspace,
) -> Layer:
    """Number the segments. Two pixels across a block border join if both blocks see them in one segment.

    Distances in the picture are the weighted root mean square of the layers' differences. Pixels that are
    not `inside` show the nearest one that is.
    """
    seen = int(np.minimum(inside.shape, BLOCK + 2 * (segmenter.margin + segmenter.step)).prod())
    workspace.require(seen * (24 * len(layers) + 150), f"Segmenting {len(layers)} layers", "use fewer layers")
    shares = np.array(weights) / sum(weights)
    labeller = partial(_cut_block, segmenter, layers, shares, inside)
    return raster_layer(joined_pieces(labeller, inside.shape, workspace, "Segmenting")[0], nodata=0)


def filled(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Give each pixel in the gaps the values of the nearest one outside them, or 0 if there is none."""
    if gaps.all() or not gaps.any():
        return np.nan_to_num(values)
    return values[*ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)]


def _cut_block(
    segmenter: Segmenter, layers: Sequence[Layer], shares: np.ndarray, inside: Layer, window: Window
) -> tuple[np.ndarray, Rim]:
    if np.isnan(inside.read(window)).all():
        return np.zeros(window.shape), Rim(0, *(np.zeros(side, np.int64) for side in window.shape * 2))
    near, step = window.grown(segmenter.margin).clipped(inside.shape), segmenter.step
    seen = Window(*(edge - edge % step for edge in near[:2]), *(edge + -edge % step for edge in near[2:]))
    picture = np.dstack([layer.read(seen) for layer in layers]) * np.sqrt(shares)
    picture[np.isinf(picture)] = np.nan
    if not segmenter.sees_gaps and (gaps := np.isnan(inside.read(seen))).any():
        picture = filled(picture, gaps)
    top, left, (height, width) = window.top - seen.top, window.left - seen.left, window.shape
    framed = np.pad(segmenter.cut(picture, shares), 1, mode="edge")[
        top : top + height + 2, left : left + width + 2
    ]
    core = framed[1:-1, 1:-1]
    present = np.zeros(core.max() + 1, bool)
    present[core] = True
    labels = np.cumsum(present, dtype=np.int32)[core]
    return labels, Rim(
        int(present.sum()),
        labels[:, 0] * (core[:, 0] == framed[1:-1, 0]),
        labels[0] * (core[0] == framed[0, 1:-1]),
        labels[:, -1] * (core[:, -1] == framed[1:-1, -1]),
        labels[-1] * (core[-1] == framed[-1, 1:-1]),
    )
