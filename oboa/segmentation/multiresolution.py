"""Multiresolution segmentation (Baatz and Schäpe 2000), from pixels or from existing objects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oboa.objects.partition import Partition
from oboa.runtime.blocks import Raster
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer, raster_layer
from oboa.segmentation.job import Job, Made
from oboa.segmentation.merging.criterion import Criterion
from oboa.segmentation.scale_search import pixel_sample, search, seed_sample
from oboa.segmentation.scaling import USUAL_SPREAD, fitting_scale


def merge_best_fits(job: Job, scale: float, shape: float, compactness: float) -> Made:
    """Segment a job's pixels, or merge its seeds."""
    criterion = Criterion(scale, shape, compactness, tuple(job.weights))
    if job.seeds:
        return Made(
            job.seeds.grouped(_seed_merger(job, job.seeds, np.ones(job.seeds.count, bool))(criterion))
        )
    return Made(job.partition(*segment_pixels(job.layers, criterion, job.workspace, job.zone_labels)))


def scale_and_shape(job: Job, mean_pixels: float, shape: float, compactness: float) -> tuple[float, float]:
    """The scale and shape that give objects of about `mean_pixels`.

    `shape` is taken to weigh form against layers of the usual spread, so the objects do not depend on the
    layers' unit. The result is what gives those objects in the layers' own numbers.
    """
    whole = (1 - shape) * USUAL_SPREAD / (job.spread or USUAL_SPREAD) + shape
    usual = Criterion(1, shape, compactness, tuple(job.weights))

    def in_own_numbers(scale: float) -> Criterion:
        return replace(usual, scale=scale / math.sqrt(whole), shape=shape / whole)

    if job.seeds:
        chosen = seed_sample(job.seeds, mean_pixels)
        merge, pixels = _seed_merger(job, job.seeds, chosen), job.seeds.extent.pixels[chosen].sum()

        def count(criterion: Criterion) -> int:
            return merge(criterion).max() + 1
    else:
        sample, pixels = pixel_sample(job, mean_pixels)

        def count(criterion: Criterion) -> int:
            return segment_pixels(sample.layers, criterion, job.workspace, sample.zone_labels)[1]

    def mean_pixels_at(scale: float) -> float:
        return max(pixels, 1) / max(count(in_own_numbers(scale)), 1)

    found = in_own_numbers(search(mean_pixels_at, mean_pixels, fitting_scale(USUAL_SPREAD, mean_pixels)))
    return found.scale, found.shape


def load_kernels() -> None:
    """Load the compiled code now. That takes one core a while, so it can go on beside other work."""
    from oboa.segmentation.merging.schedule import segment_scene

    segment_scene([raster_layer(np.zeros((2, 2)))], Criterion(1, 0.1, 0.5, (1,)), Workspace(1), None)


def segment_pixels(
    layers: Sequence[Layer], criterion: Criterion, workspace: Workspace, zones: Raster | None = None
) -> tuple[Raster, int]:
    """Segment layers block by block, and return the labels and their count.

    Labels are 0 where no layer is finite or the zone is 0. No object spans two values of `zones`.
    """
    from oboa.segmentation.merging.schedule import segment_scene

    criterion.check_layers(len(layers))
    return segment_scene(layers, criterion, workspace, zones)


def merge_objects(
    pixels: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    perimeters: np.ndarray,
    boxes: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    border: np.ndarray,
    criterion: Criterion,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """Merge existing objects, and return the group of each, numbered densely from 0.

    Parameters
    ----------
    pixels, perimeters : (n,), the perimeters in pixel edges.
    means, deviations : (layers, n), the means and the sums of squared deviations from them. An object
        with an undefined value stays alone.
    boxes : (4, n), as top, left, bottom and right; the last two lie just outside the object.
    first, second, border : each pair of rows that may merge, once, and its border in pixel edges.
    counts : (layers, n), the pixels that have a value, if some have none.
    """
    from oboa.segmentation.merging import costs, edge_ranks, rounds

    criterion.check_layers(len(means))
    terms = costs.terms_of(criterion)
    objects = costs.table_of(pixels, means, deviations, perimeters, boxes, terms, counts)
    graph = edge_ranks.ranked_graph(objects, first, second, border, terms)
    return rounds.settle(graph, np.zeros(len(objects), bool), terms)[1]


def _seed_merger(job: Job, seeds: Partition, chosen: np.ndarray) -> Callable[[Criterion], np.ndarray]:
    """A function that gives the group of each chosen seed under a criterion."""
    extent, edges, moments = seeds.extent, seeds.edges, seeds.moments(*job.layers)
    seeds.workspace.require((400 + 75 * len(moments)) * seeds.count, f"Joining {seeds.count:,} objects")
    counts, means, deviations = np.array([each[:3] for each in moments]).swapaxes(0, 1)[..., chosen]
    pixels, rows = extent.pixels[chosen], np.cumsum(chosen) - 1
    # An object with no value in any layer has nothing to be compared by, and stays apart.
    known = chosen & np.any([each.valid for each in moments], axis=0)
    kept = job.permitted & known[edges.first] & known[edges.second]
    return partial(
        merge_objects,
        pixels,
        np.nan_to_num(means),
        np.nan_to_num(deviations),
        edges.perimeter.sum(axis=0)[chosen],
        np.array([extent.top, extent.left, extent.bottom, extent.right])[:, chosen],
        rows[edges.first[kept]],
        rows[edges.second[kept]],
        edges.border.sum(axis=0)[kept],
        counts=None if (counts == pixels).all() else counts,
    )
