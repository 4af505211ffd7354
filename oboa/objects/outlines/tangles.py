"""A quick test that a ring neither crosses nor touches itself. GEOS takes three times as long to say so.

A ring is cut into chains that each run only to the right or only to the left. A chain cannot meet itself,
and two chains are apart if one stays above the other. Any doubt counts as a tangle, for GEOS to decide.
"""

import numpy as np

from oboa.runtime.kernels import kernel

# All pairs of chains are compared, so a ring with more is left in doubt.
_MOST_CHAINS = 200
# Rings are turned by an odd angle, since many of their segments are exactly upright.
_TURN = 0.93 + 0.37j
# A point is in doubt if it lies within this angle of a segment, which is far more than rounding can cause.
_MARGIN = 1e-7
_ABOVE, _BELOW, _BOTH = 1, 2, 3


@kernel
def may_be_tangled(points: np.ndarray, ring_starts: np.ndarray) -> np.ndarray:
    """False for each closed ring that is certainly simple. A point is a complex number, x + iy."""
    doubts = np.ones(len(ring_starts) - 1, np.bool_)
    ends, boxes = np.zeros(_MOST_CHAINS + 1, np.int64), np.empty((_MOST_CHAINS, 4))
    for ring in range(len(doubts)):
        line = (points[ring_starts[ring] : ring_starts[ring + 1]] - points[ring_starts[ring]]) * _TURN
        count = _find_chains(line, ends, boxes)
        doubts[ring] = count < 2 or _chains_may_meet(line, ends, boxes[:count])
    return doubts


@kernel
def _find_chains(line: np.ndarray, ends: np.ndarray, boxes: np.ndarray) -> int:
    """Fill in where chains end, and their left, right, bottom and top. Returns how many; 0 if too many."""
    index = 0
    for chain in range(len(boxes)):
        first, rightwards = line[index], line[index + 1].real > line[index].real
        low = high = first.imag
        while index < len(line) - 1 and (line[index + 1].real > line[index].real) == rightwards:
            index += 1
            low, high = min(low, line[index].imag), max(high, line[index].imag)
        left, right = min(first.real, line[index].real), max(first.real, line[index].real)
        ends[chain + 1], boxes[chain] = index, (left, right, low, high)
        if index == len(line) - 1:
            return chain + 1
    return 0


@kernel
def _chains_may_meet(line: np.ndarray, ends: np.ndarray, boxes: np.ndarray) -> bool:
    for one in range(1, len(boxes)):
        left, right, low, high = boxes[one, 0], boxes[one, 1], boxes[one, 2], boxes[one, 3]
        for other in range(one):
            beside = (boxes[other, 0] > right) | (boxes[other, 1] < left)
            if beside | (boxes[other, 2] > high) | (boxes[other, 3] < low):
                continue
            sides = _sides(line, ends[one], ends[one + 1], ends[other], ends[other + 1])
            opposite = _sides(line, ends[other], ends[other + 1], ends[one], ends[one + 1])
            if sides == _BOTH or opposite == _BOTH or sides & opposite:
                return True
    return False


@kernel
def _sides(line: np.ndarray, first: int, last: int, base_first: int, base_last: int) -> int:
    """On which sides of a base chain the points of another lie, apart from the ends that the two share."""
    closing = len(line) - 1
    start = first + (first == base_last or first + closing == base_last)
    stop = last - (last == base_first or last == base_first + closing)
    step = 1 if line[last].real > line[first].real else -1
    base_step = 1 if line[base_last].real > line[base_first].real else -1
    at, end = (base_first, base_last) if base_step > 0 else (base_last, base_first)
    sides, left, right = 0, line[at].real, line[end].real
    for offset in range(stop - start + 1):
        point = line[np.uint64(start + offset if step > 0 else stop - offset)]
        if point.real > right:
            break
        if point.real >= left:
            while line[np.uint64(at + base_step)].real < point.real:
                at += base_step
            along, away = line[np.uint64(at + base_step)] - line[np.uint64(at)], point - line[np.uint64(at)]
            height = along.real * away.imag - along.imag * away.real
            margin = _MARGIN * (abs(along.real) + abs(along.imag)) * (away.real + abs(away.imag))
            sides |= _ABOVE * (height >= -margin) | _BELOW * (height <= margin)
    return sides
