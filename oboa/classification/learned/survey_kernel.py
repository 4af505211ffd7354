"""The loops that sum up one block for a survey."""

import numpy as np

from oboa.runtime.kernels import kernel


@kernel
def add_block(
    layers: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray,
    row_ends: np.ndarray,
    top: int,
    left: int,
    sums: np.ndarray,
    boxes: np.ndarray,
) -> None:
    """Add a block to its objects' rows: six sums of places, then the layers' counts, sums and squares.

    `layers` has a margin of 1. Sums are kept running down all columns, which the processor does several at
    a time, and go to an object at the ends that `find_column_ends` lists.
    """
    count, width = len(layers), layers.shape[2] - 2
    squared = sums.shape[1] - 6 - 2 * count
    counts, totals, squares = np.zeros((count, width)), np.zeros((count, width)), np.zeros((count, width))
    tops, first = np.zeros(width, np.int64), 0
    for row in range(len(row_ends)):
        for layer in range(np.uint64(count)):
            line = layers[layer, row + 1, 1:]
            for col in range(np.uint64(width)):
                is_known = line[col] == line[col]
                value = np.float64(line[col]) if is_known else 0.0
                counts[layer, col] += is_known
                totals[layer, col] += value
                squares[layer, col] += value * value
        for end in range(np.uint64(first), np.uint64(row_ends[row])):
            col, owner = columns[end], np.uint64(owners[end])
            for layer in range(np.uint64(count)):
                place = np.uint64(6) + layer
                sums[owner, place] += counts[layer, col]
                sums[owner, place + np.uint64(count)] += totals[layer, col]
                if layer < np.uint64(squared):
                    sums[owner, place + np.uint64(2 * count)] += squares[layer, col]
                counts[layer, col] = totals[layer, col] = squares[layer, col] = 0
            start, stop, across = top + tops[col], top + row + 1, left + np.int64(col)
            length, rows = stop - start, (stop - start) * (start + stop - 1) // 2
            row_squares = _squares_below(stop) - _squares_below(start)
            places = length, rows, length * across, row_squares, length * across**2, rows * across
            for index in range(6):
                sums[owner, index] += places[index]
            box = start, across, -stop, -across - 1
            for index in range(4):
                boxes[owner, index] = min(boxes[owner, index], box[index])
            tops[col] = row + 1
        first = row_ends[row]


@kernel
def _squares_below(stop: int) -> int:
    """The sum of the squares of the whole numbers from 0 up to, but without, `stop`."""
    return (stop - 1) * stop * (2 * stop - 1) // 6


@kernel
def _beside(value: np.float32, own: np.float32) -> np.float32:
    return value if value == value else own


@kernel
def roughness(values: np.ndarray) -> np.ndarray:
    """The root of the gradient's length, inside a margin of 1. A gap counts as the pixel's own value."""
    result = np.zeros_like(values)
    for row in range(1, values.shape[0] - 1):
        above, line, below, found = values[row - 1], values[row], values[row + 1], result[row]
        for col in range(values.shape[1] - 2):
            own = line[col + 1]
            down = _beside(below[col + 1], own) - _beside(above[col + 1], own)
            across = _beside(line[col + 2], own) - _beside(line[col], own)
            found[col + 1] = np.sqrt(np.sqrt(down * down + across * across))
    return result
