"""Lets one object take in many neighbours at once, where rounds of mutual best fits would crawl.

An object merges once in a round, and each round costs all of its edges anew. A background that is the best
fit of thousands of tree crowns would therefore take time in the square of their number.
"""

import numpy as np

from oboa.runtime.kernels import kernel
from oboa.segmentation.merging.costs import Terms, absorb_along
from oboa.segmentation.merging.edge_ranks import FORBIDDEN, rank_edges
from oboa.segmentation.merging.graph import RANK, Graph, new_edges
from oboa.segmentation.merging.inner_kernels import signed

# An object is a hub if it is the best fit of at least this many others, its suitors.
_SUITORS = 32


def absorb_suitors(graph: Graph, frozen: np.ndarray, terms: Terms) -> np.ndarray:
    """Merge suitors into their hubs, the cheapest first, each only if the scale still allows it.

    The hubs' rows in the graph are overwritten. Returns the row that each object now belongs to.
    """
    rows, (lower, higher, borders, ranks) = np.arange(len(graph.objects)), graph.used_edges.astype(np.int64)
    choices = np.full(len(rows), FORBIDDEN * graph.size)
    for end in (lower, higher):
        np.minimum.at(choices, end, ranks * graph.size + np.arange(graph.size))
    best_ranks, edges = np.divmod(choices, graph.size)
    willing = (best_ranks != FORBIDDEN) & ~frozen
    fits = np.where(willing, lower[edges] + higher[edges] - rows, rows)
    is_hub = (np.bincount(fits[willing], minlength=len(rows)) >= _SUITORS) & ~frozen
    is_suitor = willing & is_hub[fits] & ~is_hub
    # Of two suitors that touch, the dearer one waits: the other's merge changes its border with the hub.
    touching = is_suitor[lower] & is_suitor[higher]
    is_suitor[np.where(choices[lower] > choices[higher], lower, higher)[touching]] = False
    suitors = rows[is_suitor][np.argsort(choices[is_suitor])]
    turns = np.array([fits[suitors], suitors, borders[edges[suitors]]], np.uint32)
    _absorb_in_turn(Graph(graph.objects, new_edges(1), 1), turns, rows, terms)
    return rows


@kernel
def _absorb_in_turn(trial: Graph, turns: np.ndarray, targets: np.ndarray, terms: Terms) -> None:
    """Make each turn's hub, suitor and border the one edge of `trial`, and merge if that is permitted."""
    first = signed(0)  # For a literal, numba would compile `rank_edges` once more.
    for turn in range(turns.shape[1]):
        for field in range(len(turns)):
            trial.edges[field, 0] = turns[field, turn]
        rank_edges(trial, first, terms)
        if trial.edges[RANK, 0] != FORBIDDEN:
            absorb_along(trial.objects, trial.edges, trial.size, terms)
            targets[turns[1, turn]] = turns[0, turn]
