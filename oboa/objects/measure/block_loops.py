"""The loops that measure one block of labels. Objects are numbered from 0 within the block."""

import numpy as np

from oboa.runtime.kernels import kernel


@kernel
def _slot(table: np.ndarray, key: np.uint64) -> int:
    """Where a key is, or belongs, in a hash table whose size is a power of two. 0 marks a free slot."""
    last = np.uint64(table.size - 1)
    slot = (key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & last
    while table[slot] != key and table[slot] != 0:
        slot = (slot + np.uint64(1)) & last
    return slot  # type: ignore[return-value]


@kernel
def number_keys(keys: np.ndarray, table: np.ndarray, numbers: np.ndarray, distinct: np.ndarray) -> int:
    """Replace non-zero keys by their order of first appearance; list them in `distinct`, and count them."""
    count = 0
    for index in range(keys.size):
        key = keys[index]
        slot = _slot(table, key)
        if table[slot] == 0:
            table[slot] = key
            numbers[slot] = count
            distinct[count] = key
            count += 1
        keys[index] = numbers[slot]
    return count


@kernel
def list_runs(labels: np.ndarray, starts: np.ndarray, lengths: np.ndarray, keys: np.ndarray) -> int:
    """List each stretch of one object along a row: flat position, length and label. Returns how many."""
    rows, cols = labels.shape
    ends = np.empty(cols + 1, np.uint64)
    count = np.uint64(0)
    for row in range(rows):
        line, found = labels[row], np.uint64(0)
        for col in range(1, cols):
            ends[found] = col
            found += np.uint64(line[np.uint64(col)] != line[np.uint64(col - 1)])
        ends[found] = cols
        start = np.uint64(0)
        for end in ends[: found + np.uint64(1)]:
            starts[count], lengths[count], keys[count] = (
                row * cols + np.int64(start),
                end - start,
                line[start],
            )
            count += np.uint64(line[start] != 0)
            start = end
    return np.int64(count)  # type: ignore[return-value]


@kernel
def add_extents(
    starts: np.ndarray, lengths: np.ndarray, owners: np.ndarray, width: int, extents: np.ndarray
) -> None:
    """Per object, from its runs: pixels, top, left, bottom, right, and the first column of its top row."""
    row = 0
    for run in range(starts.size):
        while starts[run] >= (row + 1) * width:
            row += 1
        col, extent = starts[run] - row * width, extents[owners[run]]
        if extent[0] == 0:
            extent[1], extent[2], extent[5] = row, col, col
        extent[0] += lengths[run]
        extent[2], extent[3], extent[4] = min(extent[2], col), row + 1, max(extent[4], col + lengths[run])


@kernel
def find_column_ends(labels: np.ndarray, columns: np.ndarray, keys: np.ndarray, row_ends: np.ndarray) -> None:
    """List, row by row, the column and the label + 1 of each pixel that has another label below it, or none.

    `row_ends` gets the length of the list after each row.
    """
    rows, cols = labels.shape
    count = np.uint64(0)
    for row in range(rows):
        is_last = row == rows - 1
        line, below = labels[row], labels[row + 1 - is_last]
        for col in range(cols):
            columns[count], keys[count] = col, line[col] + 1
            count += np.uint64((line[col] != below[col]) | is_last)
        row_ends[row] = count


@kernel
def add_moments(
    values: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray,
    row_ends: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Per object: count, one of its values, sum and sum of squares about that value, minimum and maximum.

    The same six figures are kept running down all columns, which the processor does several at a time.
    Where a column leaves an object, they are added to that object's, and start afresh.
    """
    width = values.shape[1]
    # Arrays that are made here are known not to overlap, which the compiler needs to see.
    counts, origins, totals, squares = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    lows, highs = np.full(width, np.inf), np.full(width, -np.inf)
    first = 0
    for row in range(values.shape[0]):
        line = values[row]
        for col in range(width):
            value, origin, low, high = line[col], origins[col], lows[col], highs[col]
            origin = value if counts[col] == 0 else origin
            step = value - origin if value == value else 0.0
            counts[col] += value == value
            origins[col] = origin
            totals[col] += step
            squares[col] += step * step
            lows[col] = value if value < low else low
            highs[col] = value if value > high else high
        for end in range(np.uint64(first), np.uint64(row_ends[row])):
            col, owner = columns[end], np.uint64(owners[end])
            count, total = counts[col], totals[col]
            if count:
                origin = sums[owner, 1] if sums[owner, 0] else origins[col]
                shift = origins[col] - origin
                sums[owner, 0] += count
                sums[owner, 1] = origin
                sums[owner, 2] += total + count * shift
                sums[owner, 3] += squares[col] + shift * (2 * total + count * shift)
                sums[owner, 4] = min(sums[owner, 4], lows[col])
                sums[owner, 5] = max(sums[owner, 5], highs[col])
            counts[col], totals[col], squares[col], lows[col], highs[col] = 0, 0, 0, np.inf, -np.inf
        first = row_ends[row]


@kernel
def pool_moments(rows: np.ndarray, sums: np.ndarray, totals: np.ndarray) -> None:
    """Add a block's sums from `add_moments` to the five arrays of `Moments`. Row -1 is no object."""
    valid, means, deviations, lows, highs = totals[0], totals[1], totals[2], totals[3], totals[4]
    for owner in range(rows.size):
        row = rows[owner]
        count, origin, total, squares, low, high = sums[owner]
        if row >= 0 and count:
            shift, share = total / count, count / (valid[row] + count)
            step = origin + shift - means[row]
            deviations[row] += np.maximum(squares - total * shift, 0.0) + step**2 * valid[row] * share
            means[row] += step * share
            valid[row] += count
            lows[row], highs[row] = min(lows[row], low), max(highs[row], high)


@kernel
def list_contacts(labels: np.ndarray, down: int, across: int, pairs: np.ndarray) -> int:
    """List each pixel whose neighbour one step on has another label, as lower << 32 | higher label."""
    count = np.uint64(0)
    for row in range(labels.shape[0] - 1):
        here, there = labels[row], labels[row + down, across:]
        for col in range(labels.shape[1] - 1):
            one, other = np.uint64(here[col]), np.uint64(there[col])
            pairs[count] = min(one, other) << np.uint64(32) | max(one, other)
            count += np.uint64(one != other)
    return np.int64(count)  # type: ignore[return-value]
