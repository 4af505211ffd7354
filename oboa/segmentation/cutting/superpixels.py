"""Methods that segment a whole picture, set up so that overlapping blocks agree as far as each allows."""

import math
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import segmentation

from oboa.scene.layer import Layer, pixelwise
from oboa.scene.layers.filters import smooth
from oboa.segmentation.cutting.felzenszwalb import graph_segments
from oboa.segmentation.cutting.flooding import catchments
from oboa.segmentation.cutting.stitching import Segmenter, filled, stitched
from oboa.segmentation.job import Job, Made
from oboa.segmentation.scale_search import pixel_sample, search

# Clipping a basin to a parent or to nodata can leave a sliver of a pixel or two.
_SLIVER = 4


def slic(job: Job, size: int, compactness: float) -> Made:
    return _cut(job, slic_segmenter(size, compactness * (job.spread or 1)), size**2 // 4)


def felzenszwalb(job: Job, scale: float, sigma: float, min_size: int) -> Made:
    return _cut(job, felzenszwalb_segmenter(scale, sigma, min_size), min_size)


def felzenszwalb_scale(job: Job, mean_pixels: float, sigma: float, min_size: int) -> float:
    """The scale that gives objects of about `mean_pixels`."""
    sample, pixels = pixel_sample(job, mean_pixels)
    unit = (job.spread or 1) / 100

    # The search expects sizes to grow with the square of what it varies, as they do in multiresolution.
    def mean_pixels_at(root: float) -> float:
        sizes = felzenszwalb(sample, unit * root**2, sigma, min_size).partition.extent.pixels
        return max(pixels, 1) / max(int((sizes >= min_size).sum()), 1)

    return unit * search(mean_pixels_at, mean_pixels, math.sqrt(mean_pixels)) ** 2


def watershed(job: Job, sigma: float, depth: float) -> Made:
    return _cut(job, watershed_segmenter(sigma, depth), _SLIVER if job.zones else 0)


def peaks(job: Job, layer: Layer, sigma: float, depth: float) -> Made:
    blurred = pixelwise(np.add, smooth(job.scene, layer, sigma), job.inside)
    segmenter = watershed_segmenter(sigma, depth)._replace(cut=partial(_peaks, depth), sees_gaps=True)
    segments = stitched(segmenter, [blurred], [1], blurred, job.workspace)
    # Where the layer has a gap, the pixels make an object of their own.
    return Made(job.areas_of(pixelwise(_gaps_apart, segments, blurred)))


def slic_segmenter(size: int, colour_distance: float) -> Segmenter:
    """A difference of `colour_distance` counts as much as `size` pixels. Blocks share a grid of seeds."""
    return Segmenter(partial(_slic, size, colour_distance), margin=max(32, 4 * size), step=size)


def felzenszwalb_segmenter(scale: float, sigma: float, min_size: int) -> Segmenter:
    return Segmenter(partial(graph_segments, scale, sigma, min_size), margin=128)


def watershed_segmenter(sigma: float, depth: float) -> Segmenter:
    return Segmenter(partial(_watershed, sigma, depth), margin=64 + math.ceil(12 * sigma))


def _cut(job: Job, segmenter: Segmenter, min_pixels: int) -> Made:
    segments = stitched(segmenter, job.layers, job.weights, job.inside, job.workspace)
    return Made(job.areas_of(segments), min_pixels=min_pixels)


def _slic(size: int, colour_distance: float, picture: np.ndarray, shares: np.ndarray) -> np.ndarray:
    picture = np.dstack([filled(band, np.isnan(band)) for band in np.moveaxis(picture, 2, 0)])
    # scikit-image stretches each picture to the range 0 to 1. Dividing by that range undoes it.
    return segmentation.slic(
        picture,
        n_segments=picture.shape[0] * picture.shape[1] // size**2,
        compactness=colour_distance / (np.ptp(picture) or 1),
        convert2lab=False,
    )


def _watershed(sigma: float, depth: float, picture: np.ndarray, shares: np.ndarray) -> np.ndarray:
    squares, missing = np.zeros((2, *picture.shape[:2]))
    for band, share in zip(np.moveaxis(picture, 2, 0), shares, strict=True):
        # In a layer's gaps, the other layers alone make the relief.
        gaps = np.isnan(band)
        squares += ~gaps * ndimage.gaussian_gradient_magnitude(filled(band, gaps), sigma) ** 2
        missing += gaps * share
    relief = np.sqrt(squares / np.maximum(1 - missing, shares.min()))
    return catchments(relief, depth, corners=False)


def _peaks(depth: float, picture: np.ndarray, shares: np.ndarray) -> np.ndarray:
    # Gaps are walls, or peaks would form in them and take strips out of the objects beside.
    relief = np.nan_to_num(-picture[..., 0], nan=2 * depth + 1 - np.nanmin(picture))
    # Corners count, or every pixel of a diagonal ridge would be a peak.
    return catchments(relief, depth, corners=True)


def _gaps_apart(segments: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, segments)
