"""Places on the map as the page names them, which is in shares of the grid's width and height."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import shapely

from oboa.errors import OboaError
from oboa.objects.objects import Objects
from oboa.objects.partition import Partition
from oboa.runtime.blocks import Shape, Window, blocks
from oboa.scene.grid import Grid

MOST_STROKE_PIXELS = 100_000
# An object under this share of the mean size is a sliver, which is not worth asking about.
_SLIVER = 0.5
# The next object to ask about lies at least this share of the scene from the last few, if one of the
# least sure does.
_APART, _LAST_FEW, _CANDIDATES = 0.08, 5, 200


class Stroke:
    """A click, or the path of a drag. `line` is in pixels, with the column first."""

    def __init__(self, path: Sequence[Sequence[float]], grid: Grid) -> None:
        places = pixels_at(path, grid.shape)
        if not len(places):
            raise OboaError("A stroke needs at least one place.")
        self.grid = grid
        self.line = shapely.linestrings(places) if np.ptp(places, axis=0).any() else shapely.points(places[0])
        if self.line.length > MOST_STROKE_PIXELS:
            raise OboaError(f"A stroke may be {MOST_STROKE_PIXELS:,} pixels long. Zoom in, or draw less.")

    def crossings(self, partition: Partition) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the objects that it passes over, and on the map a point of its way through each."""
        pixels = shapely.get_coordinates(shapely.segmentize(self.line, 0.5))
        holders = rows_under(partition, pixels)
        order = np.argsort(holders, kind="stable")
        rows, starts, counts = np.unique(holders[order], return_index=True, return_counts=True)
        cols, lines = np.floor(pixels[order[starts + counts // 2]][rows >= 0]).T + 0.5
        return rows[rows >= 0], shapely.points(*self.grid.to_map(lines, cols))


def pixels_at(places: Sequence[Sequence[float]], shape: Shape) -> np.ndarray:
    """The column and the row of each place."""
    with suppress(TypeError, ValueError):
        if np.isfinite(pixels := np.array(places, float).reshape(len(places), 2) * shape[::-1]).all():
            return pixels
    raise OboaError("Places are pairs of numbers.")


def rows_under(partition: Partition, pixels: np.ndarray) -> np.ndarray:
    """The row of the object at each (column, row); -1 where there is none."""
    inside = ((pixels >= 0) & (pixels < partition.shape[::-1])).all(axis=1)
    found = np.full(len(pixels), -1)
    found[inside] = partition.rows_at(*pixels[inside].astype(np.int64).T[::-1])
    return found


def window_of(box: Sequence[float], shape: Shape) -> Window:
    """The pixels in a box of left, top, width and height."""
    (left, top), (width, height) = pixels_at([box[:2], box[2:]], shape).round(6)
    return Window(int(top), int(left), int(np.ceil(top + height)), int(np.ceil(left + width))).clipped(shape)


def box_of(window: Window, shape: Shape) -> list[float]:
    return (np.array([window.left, window.top, *window.shape[::-1]]) / (*shape[::-1], *shape[::-1])).tolist()


def whereabouts(partition: Partition, row: int) -> dict[str, Any]:
    """An object's box, and the position of a pixel that lies well inside it."""
    from scipy.ndimage import distance_transform_edt

    extent = partition.extent
    window = Window(*(int(side[row]) for side in (extent.top, extent.left, extent.bottom, extent.right)))
    # Of a very large object, the block with its first pixel will do.
    parts = [part.moved(window.top, window.left) for part in blocks(window.shape)]
    part = next(each for each in parts if each.left <= extent.first_col[row] < each.right)
    depths = distance_transform_edt(np.pad(partition.labels[part.slices] == row + 1, 1))
    down, across = np.unravel_index(depths.argmax(), depths.shape)
    position = np.array([part.left + across - 0.5, part.top + down - 0.5]) / partition.shape[::-1]
    return {"id": row + 1, "position": position.tolist(), "box": box_of(window, partition.shape)}


def least_sure(objects: Objects, settled: np.ndarray, visited: np.ndarray) -> dict[str, Any] | None:
    """The object whose two best classes are closest, with those. None if no object has a rival.

    Objects at the `settled` and `visited` pixels are passed over. So are slivers, and for a while the
    neighbourhoods just visited, since one answer there often settles the rest.
    """
    state, partition = objects.level.state, objects.partition
    extent = partition.extent
    is_open = (
        (state["runner_up"] > 0) & ~state["edited"] & (extent.pixels >= _SLIVER * np.median(extent.pixels))
    )
    passed = rows_under(partition, np.vstack([settled, visited]))
    is_open[passed[passed >= 0]] = False
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return None
    margins = np.abs(state["membership"] - state["runner_up_membership"])[rows]
    rows = rows[np.argsort(margins, kind="stable")[:_CANDIDATES]]
    corners = np.column_stack([extent.first_col[rows], extent.top[rows]])
    distances = np.linalg.norm(corners[:, None] - visited[-_LAST_FEW:], axis=2)
    row = int(rows[(distances >= _APART * max(partition.shape)).all(axis=1).argmax()])
    names, own = objects.network.classes.names, state[row]
    rivals = [(own["class"], own["membership"]), (own["runner_up"], own["runner_up_membership"])]
    return whereabouts(partition, row) | {
        "rivals": [[names[code], float(each)] for code, each in rivals if code]
    }
