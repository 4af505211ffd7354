"""One block of labels as runs along its rows, the form in which it is cheapest to measure."""

from typing import NamedTuple

import numpy as np

from oboa.objects.measure import block_loops
from oboa.runtime.blocks import Raster, Window, read_window


class Runs(NamedTuple):
    """`rows` lists the block's objects by table row; each run's owner is an index into it."""

    rows: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    owners: np.ndarray

    def sum(self, per_run: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners, per_run, len(self.rows))


def find_runs(labels: Raster, window: Window) -> Runs:
    block = read_window(labels, window)
    starts, lengths, keys = (np.empty(block.size, dtype) for dtype in (np.int64, np.int64, np.uint64))
    count = block_loops.list_runs(block, starts, lengths, keys)
    ids, owners = numbered(keys[:count])
    return Runs(ids.astype(np.int64) - 1, starts[:count], lengths[:count], owners)


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(keys, return_inverse=True)` for non-zero uint64 keys, without sorting. Overwrites them."""
    size = 1 << (len(keys) * 5 // 4).bit_length() + (len(keys) < 4)
    distinct = np.empty_like(keys)
    count = block_loops.number_keys(keys, np.zeros(size, np.uint64), np.empty(size, np.uint32), distinct)
    return distinct[:count].copy(), keys.view(np.int64)
