"""An edge's rank: its cost, turned into an integer that sorts in the same order and breaks ties."""

from typing import Any

import numpy as np

from oboa.runtime.kernels import kernel
from oboa.segmentation.merging.costs import Terms, cost_edges
from oboa.segmentation.merging.graph import BOTTOM, HIGHER, LOWER, RANK, RIGHT, Graph, graph_of, mixed, pad
from oboa.segmentation.merging.inner_kernels import inner
from oboa.segmentation.merging.row_pairs import HALF

# The rank of an edge that costs more than the scale allows. It lies above the rank of infinity.
FORBIDDEN = 0xFFC00000

# These last bits of a rank are a hash of the edge's ends, which breaks ties. They stay the same from round
# to round. If they changed, a pixel whose best fit is frozen at a tile's side would soon choose another
# neighbour, and the sides of the tiles would show in the objects.
LOT = 2**6 - 1

# So many edges are costed at a time. It must be a multiple of `LANES`.
_BATCH = 128
_SIGN = 2**31


def ranked_graph(
    objects: np.ndarray, first: np.ndarray, second: np.ndarray, borders: Any, terms: Terms
) -> Graph:
    """The graph with an edge for each pair of rows, ready for merging."""
    graph = graph_of(objects, first, second, borders)
    rank_edges(graph, 0, terms)
    return graph


@kernel
def rank_edges(graph: Graph, first: int, terms: Terms) -> None:
    """Give the edges from `first` on their ranks, from the cost of merging their ends."""
    objects, edges, size = graph
    sums, costs = np.zeros((3, _BATCH, HALF)), np.empty(_BATCH)
    pad(edges, size)
    for start in range(first, size, _BATCH):
        stop = min(start + _BATCH, size)
        cost_edges(objects, edges, start, stop, terms, sums, costs)
        rank_by_cost(objects, edges, start, stop, costs, terms)


@inner
def rank_by_cost(
    objects: np.ndarray, edges: np.ndarray, start: int, stop: int, costs: np.ndarray, terms: Terms
) -> None:
    """Give a run of edges the ranks of these costs."""
    lower, higher, ranks = edges[LOWER][start:stop], edges[HIGHER][start:stop], edges[RANK][start:stop]
    # Every tile numbers its rows from 0. Seeding the hash with the tile's place keeps ties from being
    # broken in the same pattern everywhere.
    seed = int(objects[0, BOTTOM]) * 0x27D4EB2F + int(objects[0, RIGHT]) * 0x165667B1
    for edge in range(len(ranks)):
        bits = np.float32(costs[edge]).view(np.int32)
        rank = bits ^ (bits >> 31 | _SIGN)  # the bits of negative floats count backwards
        lot = np.int64(mixed(lower[edge], higher[edge], seed) >> 26)
        ranks[edge] = rank & ~LOT | lot if costs[edge] < terms.limit else FORBIDDEN
