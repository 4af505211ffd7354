"""The hot loops of mixing values between neighbours, and of the kernel learners."""

from typing import Any

import numpy as np

from oboa.runtime.kernels import kernel
from oboa.runtime.lanes import LANES, load, repeat, store


def widened(*parts: np.ndarray) -> np.ndarray:
    """Columns side by side as float32, followed by the columns of zeros that `mixed_by` needs."""
    width = sum(part.shape[1] for part in parts)
    return np.hstack([*parts, np.zeros((len(parts[0]), -width % LANES), bool)], dtype=np.float32)


def mixed_by(matrix: Any, values: np.ndarray) -> np.ndarray:
    """`matrix @ values` for a CSR matrix and `widened` values. It gives scipy's sums, but sooner."""
    values = np.ascontiguousarray(values, np.float32)
    mixed = np.empty((matrix.shape[0], values.shape[1]), np.float32)
    starts, others = (each.astype(np.int32, copy=False) for each in (matrix.indptr, matrix.indices))
    _mix(
        starts,
        others,
        matrix.data.astype(np.float32, copy=False),
        values.ravel(),
        values.shape[1],
        mixed.ravel(),
    )
    return mixed


@kernel
def _mix(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    width: int,
    mixed: np.ndarray,
) -> None:
    for row in range(len(starts) - 1):
        for first in range(0, width, LANES):
            sums = repeat(np.float32(0))
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums = sums + load(values, others[entry] * width + first) * weights[entry]
            store(mixed, row * width + first, sums)


@kernel
def products_to_exponents(
    products: np.ndarray, row_terms: np.ndarray, column_terms: np.ndarray, root: bool, factor: np.float32
) -> None:
    """Add the terms of each row and column, take any root, and multiply: one pass where numpy takes five."""
    for row in range(len(products)):
        line, own = products[row], row_terms[row]
        for col in range(len(line)):
            squared = line[col] + own + column_terms[col]
            line[col] = (np.sqrt(abs(squared)) if root else squared) * factor
