"""The hot loops that turn arcs into curves and curves into rings. A point is a complex number, x + iy.

An arc is sampled at even steps, and the samples are filtered. The filter is fixed, so the length of the
steps decides how much is smoothed, and it can vary along an arc. A scene has hundreds of thousands of
short arcs, too many for a call of scipy each.
"""

import numpy as np

from oboa.runtime.kernels import kernel

REACH = 8

# Samples are dropped while the curve stays within this share of a step of the straight line.
_THINNING = 0.03


def filter_weights() -> np.ndarray:
    """A Gaussian of two steps, applied again to what it removed ("twicing"), so that bends do not shrink."""
    offsets = np.arange(-REACH, REACH + 1)
    once, twice = (np.exp(-(offsets**2) / (2 * variance)) for variance in (4, 8))
    return 2 * once / once.sum() - twice / twice.sum()


@kernel
def place_vertices(
    vertices: np.ndarray,
    to_map: tuple[complex, complex, complex],
    across: complex,
    down: complex,
    points: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Fill in each vertex's point on the map, and its metres to the next vertex.

    `to_map` holds the steps of a column and a row, and the origin; `across` and `down` are in metres.
    """
    for index in range(len(vertices)):
        col, row, following = vertices[index, 0], vertices[index, 1], min(index + 1, len(vertices) - 1)
        points[index] = to_map[0] * col + to_map[1] * row + to_map[2]
        step = across * (vertices[following, 0] - col) + down * (vertices[following, 1] - row)
        lengths[index] = np.sqrt(step.real**2 + step.imag**2)


@kernel
def _sample(points: np.ndarray, spans: np.ndarray, samples: np.ndarray, sources: np.ndarray) -> None:
    """Fill each sample with the mean of its stretch of the arc. Single points would alias the staircase.

    `spans` holds each segment's length in steps. Samples are relative to the first point.
    """
    scale = len(samples) / spans.sum()
    samples[:] = 0
    index, room = 0, 1.0
    for segment in range(len(spans)):
        left = spans[segment] * scale
        at, pace = points[segment] - points[0], (points[segment + 1] - points[segment]) * (1 / left)
        while left > 0:
            part = left if index == len(samples) - 1 else min(left, room)
            samples[index] += (at + pace * (part / 2)) * part
            sources[index] = segment
            at, left, room = at + pace * part, left - part, room - part
            if room <= 0 and index < len(samples) - 1:
                index, room = index + 1, 1.0


@kernel
def _cross(one: complex, other: complex) -> float:
    return one.real * other.imag - one.imag * other.real


@kernel
def _restore_area(points: np.ndarray, curve: np.ndarray) -> None:
    """Scale a closed curve about its middle, so that it encloses as much as the points do."""
    before = after = 0.0
    for index in range(len(points) - 1):
        before += _cross(points[index] - points[0], points[index + 1] - points[0])
    for index in range(len(curve)):
        after += _cross(curve[index - 1], curve[index])
    if before * after > 0:
        middle, scale = curve.sum() / len(curve), np.sqrt(before / after)
        for index in range(len(curve)):
            curve[index] = middle + (curve[index] - middle) * scale


@kernel
def smooth_arcs(
    points: np.ndarray,
    spans: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    free: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    curves: np.ndarray,
    sources: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Write the arcs' curves end to end, with the segment that each of their points stems from.

    An arc gets `counts` samples, which must be REACH or more; with 0 it is copied. Its ends stay where they
    are, unless it is a `free` ring.
    """
    padded, filtered = (
        np.empty(counts.max() + 2 * REACH, np.complex128),
        np.empty(counts.max(), np.complex128),
    )
    origins, used = np.empty(counts.max(), np.int64), 0
    for arc in range(len(firsts)):
        first, last, count, start = firsts[arc], lasts[arc], counts[arc], used
        if count == 0:
            for index in range(first, last + 1):
                curves[used], sources[used] = points[index], min(index, last - 1)
                used += 1
            sizes[arc] = used - start
            continue
        line, samples, curve = points[first : last + 1], padded[REACH : REACH + count], filtered[:count]
        _sample(line, spans[first:last], samples, origins)
        end = line[-1] - line[0]
        for index in range(REACH):
            # A ring goes on round. Any other arc is mirrored through its ends, which holds them in place.
            padded[REACH - 1 - index] = samples[-1 - index] if free[arc] else -samples[index]
            padded[REACH + count + index] = samples[index] if free[arc] else 2 * end - samples[-1 - index]
        for index in range(count):
            x = y = 0.0
            for offset in range(2 * REACH + 1):
                value = padded[np.uint64(index + offset)]
                x, y = x + weights[offset] * value.real, y + weights[offset] * value.imag
            curve[index] = complex(x, y)
        if free[arc]:
            _restore_area(line, curve)
            end = curve[0]
        used = _thin(line, curve, end, free[arc], origins, first, curves, sources, used)
        sources[used - 1], sizes[arc] = last - 1, used - start


@kernel
def _thin(
    line: np.ndarray,
    curve: np.ndarray,
    end: complex,
    free: bool,
    origins: np.ndarray,
    first: int,
    curves: np.ndarray,
    sources: np.ndarray,
    used: int,
) -> int:
    """Append the samples that a curve needs, between its two ends. Returns the number of points in use."""
    anchor, count, bulge, start = end if free else 0j, len(curve), 0.0, used
    curves[used], sources[used] = line[0] + anchor, first
    used += 1
    # Enough points always stay for a ring of one or two arcs to enclose something.
    spacing = (count + 2) // 3 if line[0] == line[-1] else (count + 1) // 2
    for index in range(1, count):
        following = curve[index + 1] if index + 1 < count else end
        chord, step = following - anchor, curve[index] - curve[index - 1]
        bulge += 0.75 * abs(_cross(curve[index] - anchor, chord))
        allowed = _THINNING**2 * (step.real**2 + step.imag**2) * (chord.real**2 + chord.imag**2)
        if bulge**2 > allowed or (index == spacing and used == start + 1) or (index == 2 * spacing):
            anchor, bulge = curve[index], 0.0
            curves[used], sources[used] = line[0] + anchor, first + origins[index]
            used += 1
    curves[used] = curves[start] if free else line[-1]
    return used + 1


@kernel
def join_curves(
    curves: np.ndarray,
    firsts: np.ndarray,
    sizes: np.ndarray,
    backwards: np.ndarray,
    ring_starts: np.ndarray,
    points: np.ndarray,
    areas: np.ndarray,
) -> None:
    """Lay the uses of curves end to end as closed rings, and find twice the signed area of each."""
    used = 0
    for ring in range(len(areas)):
        start = used
        for use in range(ring_starts[ring], ring_starts[ring + 1]):
            for index in range(sizes[use] - 1):
                points[used] = curves[firsts[use] + (sizes[use] - 1 - index if backwards[use] else index)]
                used += 1
        points[used], areas[ring] = points[start], 0
        for index in range(start, used):
            areas[ring] += _cross(points[index] - points[start], points[index + 1] - points[start])
        used += 1
