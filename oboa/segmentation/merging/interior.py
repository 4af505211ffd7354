"""Drops the settled interior of a tile, so that later joins hold and scan only what is near its sides."""

import numpy as np

from oboa.runtime.kernels import kernel
from oboa.segmentation.merging.edge_ranks import FORBIDDEN
from oboa.segmentation.merging.graph import BORDER, HIGHER, LOWER, RANK, ZONE, Graph
from oboa.segmentation.merging.tiles import PINNED


def drop_interior(graph: Graph, on_sides: np.ndarray, margin: int) -> tuple[Graph, np.ndarray]:
    """Keep the objects within `margin` neighbours of one that is on a side or could still merge.

    Returns their graph and which rows they were. The old graph's edges are overwritten. Objects that lose
    a neighbour are pinned, so that they never merge again. Should later merges reach that far, a pinned
    object is left with a permitted edge, which tells the caller that the margin was too narrow.
    """
    kept = _lower_depths(graph, np.where(on_sides, 0, margin + 1).astype(np.int32), margin) <= margin
    size = _keep_edges(graph, kept, np.cumsum(kept, dtype=np.int64) - 1)
    return graph._replace(size=size).with_objects(graph.objects.compress(kept, axis=0)), kept


@kernel
def _lower_depths(graph: Graph, depths: np.ndarray, margin: int) -> np.ndarray:
    """Count each object's steps from one that has depth 0 or can still merge, as far as `margin`."""
    _, edges, size = graph
    for _ in range(margin + 1):
        changed = False
        for edge in range(size):
            one, other = edges[LOWER, edge], edges[HIGHER, edge]
            first, second = depths[one], depths[other]
            reach = (min(first, second) + 1) * (edges[RANK, edge] == FORBIDDEN)
            if max(first, second) > reach:
                depths[one], depths[other], changed = min(first, reach), min(second, reach), True
        if not changed:
            break
    return depths


@kernel
def _keep_edges(graph: Graph, kept: np.ndarray, rows: np.ndarray) -> int:
    """Close up the edges between kept objects, with their new `rows`, and pin the ends of the others."""
    objects, edges, size = graph
    count = 0
    for edge in range(size):
        one, other = edges[LOWER, edge], edges[HIGHER, edge]
        if kept[one] & kept[other]:
            edges[LOWER, count], edges[HIGHER, count] = rows[one], rows[other]
            edges[BORDER, count], edges[RANK, count] = edges[BORDER, edge], edges[RANK, edge]
            count += 1
        else:
            objects[one, ZONE] = objects[other, ZONE] = PINNED
    return count
