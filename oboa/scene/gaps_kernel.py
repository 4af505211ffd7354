"""The hot loop of filling gaps. Each row may lack other values, so each has its own equations to solve."""

import numpy as np

from oboa.runtime.kernels import kernel


@kernel
def fill_rows(values: np.ndarray, precision: np.ndarray) -> None:
    """Overwrite what is not finite in each row with its mean, given the rest, under a centred Gaussian.

    With m the missing columns and k the known, that is the x for which P[m, m] x = -P[m, k] values[k].
    """
    width = values.shape[1]
    missing, count = np.empty(width, np.int64), 0
    lower, pull = np.empty((width, width)), np.empty(width)
    for row in values:
        before, count, same = count, 0, True
        for column in range(width):
            if not np.isfinite(row[column]):
                same = same and count < before and missing[count] == column
                missing[count], row[column] = column, 0
                count += 1
        # Neighbours mostly lie under the same clouds, and can then share a Cholesky factor.
        if not same or count != before:
            for i in range(count):
                for j in range(i + 1):
                    rest = precision[missing[i], missing[j]]
                    for k in range(j):
                        rest -= lower[i, k] * lower[j, k]
                    lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]
        for i in range(count):
            rest = 0.0
            for column in range(width):
                rest -= precision[missing[i], column] * row[column]
            for k in range(i):
                rest -= lower[i, k] * pull[k]
            pull[i] = rest / lower[i, i]
        for i in range(count - 1, -1, -1):
            rest = pull[i]
            for k in range(i + 1, count):
                rest -= lower[k, i] * row[missing[k]]
            row[missing[i]] = rest / lower[i, i]
