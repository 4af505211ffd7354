"""Smoothing class scores over the graph of touching objects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oboa.objects.objects import Objects

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SMOOTHING_ROUNDS = 10


def smoothed(scores: np.ndarray, links: Sequence[tuple[np.ndarray, csr_array]], share: float) -> np.ndarray:
    """Scores, of which each object takes a share from its neighbours, round after round.

    `links` holds parts of the matrix that averages over neighbours, each with the rows that it is for.
    Objects without scores neither give nor take any.
    """
    if not share:
        return scores
    from oboa.classification.learned.scoring_loops import mixed_by, widened

    known, labels = ~np.isnan(scores[:, :1]), scores.shape[1]
    own = widened(np.where(known, scores, 0), known)
    mixed = own.copy()
    for _ in range(SMOOTHING_ROUNDS):
        around = np.empty_like(own)
        for rows, matrix in links:
            around[rows] = mixed_by(matrix, mixed)
        around -= own
        around *= np.float32(share)
        mixed = np.add(own, around, out=around)
    # The column after the labels' has added up the weight of known scores.
    return mixed[:, :labels] / np.where(known, mixed[:, labels : labels + 1], np.nan)


def smoothed_by_border(scores: np.ndarray, objects: Objects, share: float) -> np.ndarray:
    """`smoothed`, with each neighbour counting by the length of the shared border."""
    if not share:
        return scores
    from scipy.sparse import csr_array

    source, target, length = objects.links
    weights = (length / np.bincount(source, length)[source]).astype(np.float32)
    matrix = csr_array((weights, (source, target)), (len(objects), len(objects)))
    return smoothed(scores, [(np.arange(len(objects)), matrix)], share)
