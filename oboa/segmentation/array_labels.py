"""`oboa.multiresolution`: labels from an array, without a project."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from oboa.errors import OboaError
from oboa.objects.partition import Partition
from oboa.runtime.blocks import Window
from oboa.runtime.keys import unique_key
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer, pixelwise
from oboa.scene.scene import Scene
from oboa.segmentation.job import Job
from oboa.segmentation.merging.criterion import Criterion
from oboa.segmentation.multiresolution import scale_and_shape, segment_pixels
from oboa.segmentation.scaling import USUAL_SHAPE, fitting_shape, mean_spread, measure_spreads


def multiresolution(
    image: ArrayLike,
    scale: float | None = None,
    shape: float | None = None,
    compactness: float = 0.5,
    weights: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    *,
    mean_pixels: float | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
) -> np.ndarray:
    """Cut an image into objects by merging neighbours that are each other's best fit.

    Parameters
    ----------
    image : (bands, rows, cols) or (rows, cols), of any real dtype. Values are used as they are, never
        stretched. A pixel is nodata if it is NaN, infinite or masked in every band.
    scale : larger gives larger objects; 30 by default. Its square limits the heterogeneity that a merge adds.
    shape : the weight of form against colour, from 0 to 1. By default 0.1, or less for small values.
    compactness : within form, the weight of compact against smooth outlines, from 0 to 1.
    weights : one per band; equal by default. Only their ratios matter.
    mask : (rows, cols), True where pixels are valid.
    mean_pixels : in place of `scale`, the mean size of the objects. The scale is then found from a sample.
    workers : threads; by default one per core.
    memory : a cap on working memory, in bytes or as text such as "2GB".

    Returns
    -------
    uint32 labels of shape (rows, cols): 1 to n for the 4-connected objects, 0 for nodata. They do not
    depend on `workers` or `memory`.

    Examples
    --------
    >>> multiresolution([[0, 1, 50, 51]], scale=3).tolist()
    [[1, 1, 2, 2]]
    """
    bands = _as_bands(image)
    if mean_pixels is not None and not (
        scale is None and isinstance(mean_pixels, Real) and 1 <= mean_pixels < math.inf
    ):
        raise OboaError(
            f"mean_pixels is {mean_pixels!r}, but must be 1 or more, and given in place of scale."
        )
    weights = np.ones(len(bands)) if weights is None else weights
    criterion = Criterion(
        30 if scale is None else scale,
        USUAL_SHAPE if shape is None else shape,
        compactness,
        tuple(np.ravel(weights).tolist()),
    )
    criterion.check_layers(len(bands))
    layers = [Layer(band.shape, partial(_read_band, band)) for band in bands]
    zones = None if mask is None else _as_mask(mask, layers[0].shape)
    workspace = Workspace(workers, memory)
    if shape is None or mean_pixels:
        criterion = _fitted(criterion, layers, zones, mean_pixels, workspace)
    labels, count = segment_pixels(layers, criterion, workspace, zones)
    if count == 0:
        raise OboaError(
            "The image has no valid pixel: each is nodata in every band, or masked out. "
            "Check the bands, and that the mask is True where pixels are valid."
        )
    return labels[:, :]


def _fitted(
    criterion: Criterion,
    layers: Sequence[Layer],
    mask: np.ndarray | None,
    mean_pixels: float | None,
    workspace: Workspace,
) -> Criterion:
    """The criterion with the shape that suits the layers, or the scale and shape that give a mean size."""
    zones = None if mask is None else Partition(mask, 1, unique_key(), workspace)
    masked = [pixelwise(np.multiply, layer, zones.as_layer()) for layer in layers] if zones else layers
    spread = mean_spread(measure_spreads(masked, workspace), criterion.weights)
    if not mean_pixels:
        return replace(criterion, shape=fitting_shape(spread))
    job = Job(Scene(workspace), layers, criterion.weights, spread, unique_key(), zones)
    scale, shape = scale_and_shape(job, mean_pixels, criterion.shape, criterion.compactness)
    return replace(criterion, scale=scale, shape=shape)


def _as_bands(image: ArrayLike) -> np.ndarray:
    bands: np.ndarray
    try:
        # np.ma keeps the masks of a list of masked bands.
        bands = np.ma.asanyarray(image)
    except ValueError as error:
        raise OboaError("The image's bands or rows differ in size. Give one rectangular array.") from error
    if bands.dtype.kind not in "buif":
        raise OboaError(f"The image holds {bands.dtype} values, but must be an array of real numbers.")
    if bands.ndim not in (2, 3):
        raise OboaError(
            f"The image has shape {bands.shape}, but must be (bands, rows, cols) or (rows, cols)."
        )
    if bands.size == 0:
        raise OboaError(f"The image is empty: its shape is {bands.shape}. Give at least one pixel.")
    if bands.ndim == 3 and bands.shape[2] in (3, 4) and min(bands.shape[:2]) >= 64:
        raise OboaError(
            f"The image has shape {bands.shape}, which looks like (rows, cols, bands). "
            "Put the bands first, with np.moveaxis(image, -1, 0)."
        )
    return bands if bands.ndim == 3 else bands[np.newaxis]


def _as_mask(mask: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    valid = np.ma.filled(mask, False)
    if valid.shape != shape or valid.dtype.kind not in "buif":
        raise OboaError(
            f"The mask holds {valid.dtype} in shape {valid.shape}, but must be True or False for each of "
            f"the image's {shape} pixels."
        )
    return valid.astype(bool, copy=False)


def _read_band(band: np.ndarray, window: Window) -> np.ndarray:
    """Merging takes any type of number, so a block without gaps is not copied."""
    values = band[window.slices]
    if not np.ma.is_masked(values):
        return np.asarray(values)
    return np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)
