"""Each object's distinct values in order, with their counts. Quantiles and majorities need no more."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from oboa.objects.groups import best_in_group
from oboa.objects.measure.gathering import Gathered, reduce_pixels
from oboa.objects.partition import Partition
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer

# One distinct value and its count, with the copies that pooling makes.
_BYTES_PER_VALUE = 64


class ValueCounts(NamedTuple):
    """Sorted by owner, then by value. Owners are numbered 0, 1, 2... and each has an entry."""

    owners: np.ndarray
    values: np.ndarray
    counts: np.ndarray


Reducer = Callable[[ValueCounts], np.ndarray]


def reduce_value_counts(partition: Partition, layer: Layer, reducer: Reducer, name: str) -> np.ndarray:
    """The number that `reducer` gives each object. A giant object takes memory only for distinct values."""
    giant = partial(_reduce_giant, reducer, partition.workspace, name)
    return reduce_pixels(partition, [layer], partial(_reduce_gathered, reducer), name, giant)


def _reduce_gathered(reducer: Reducer, gathered: Gathered) -> np.ndarray:
    (values,), owners = gathered.values, gathered.owners
    ordered = _sorted_by_owner(values, owners)
    is_first = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    is_first[gathered.starts] = True
    firsts = np.flatnonzero(is_first)
    return reducer(ValueCounts(owners[firsts], ordered[firsts], np.diff(firsts, append=len(ordered))))


def _sorted_by_owner(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Sorting one number, with the object above the value or its rank, is much faster than lexsort."""
    if values.dtype == np.float32:
        keys = owners << 32
        keys += _in_order(values.view(np.int32))
        keys.sort()
        return _in_order(keys.astype(np.int32)).view(np.float32)
    order = np.argsort(values)
    keys = owners[order] << 32
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= 0xFFFFFFFF
    return values[order][keys]


def _in_order(bits: np.ndarray) -> np.ndarray:
    """Turn the bits of floats into integers that sort as the floats do, or those back into the bits."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def _reduce_giant(reducer: Reducer, workspace: Workspace, name: str, pieces: Iterator[Gathered]) -> float:
    parts, held = [], 0
    for piece in pieces:
        parts.append(np.unique(piece.values[0], return_counts=True))
        held += len(parts[-1][0])
        # Pooling whenever the list has doubled keeps the whole near the cost of one sort.
        if held > 2 * len(parts[0][0]):
            parts = [_pooled(parts, workspace, name)]
            held = len(parts[0][0])
    values, counts = _pooled(parts, workspace, name)
    return reducer(ValueCounts(np.zeros(len(values), np.intp), values, counts))[0] if len(values) else np.nan


def _pooled(
    parts: list[tuple[np.ndarray, np.ndarray]], workspace: Workspace, name: str
) -> tuple[np.ndarray, np.ndarray]:
    held = sum(len(values) for values, _ in parts)
    purpose = f"Working out {name} for an object with about {held:,} different values"
    workspace.require(_BYTES_PER_VALUE * held, purpose, "take it of round(layer, digits)")
    values, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, place = np.unique(values, return_inverse=True)
    return distinct, np.bincount(place, counts).astype(np.int64)


def quantiles(q: float, counted: ValueCounts) -> np.ndarray:
    """Each object's value at the rank q × (pixels - 1), interpolated between its two neighbours."""
    pixels = np.bincount(counted.owners, counted.counts)
    ends, before, rank = np.cumsum(counted.counts), np.cumsum(pixels) - pixels, q * (pixels - 1)
    below, above = (
        counted.values[np.searchsorted(ends, (before + side(rank)).astype(np.int64), "right")].astype(float)
        for side in (np.floor, np.ceil)
    )
    return below + (above - below) * (rank % 1)


def majorities(counted: ValueCounts) -> np.ndarray:
    """Each object's commonest value; the lowest of equals."""
    return counted.values[best_in_group(counted.owners, counted.counts.astype(float), counted.owners[-1] + 1)]
