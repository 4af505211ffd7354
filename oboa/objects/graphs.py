"""The networkx views of the objects, built from their arrays."""

from collections.abc import Iterator, Mapping
from itertools import repeat

import networkx as nx
import numpy as np

from oboa.objects.measure.measurements import Links
from oboa.objects.network import ObjectNetwork
from oboa.runtime.memory.machine import collector_paused

# The attributes of a level's nodes, as one array for each name.
Attributes = Mapping[str, np.ndarray]


def adjacency_graph(level: str, links: Links, attributes: Attributes) -> nx.Graph:
    one, other, lengths = links.only(links.source < links.target)
    graph = nx.Graph(level=level)
    with collector_paused():
        # Edges share these Python objects, since making their own takes long. networkx copies attributes.
        ids = np.arange(1, len(attributes["class"]) + 1).astype(object)
        distinct, places = np.unique(lengths, return_inverse=True)
        borders = np.array([{"border": length} for length in distinct.tolist()], object)
        graph.add_nodes_from(ids.tolist())
        for name, column in attributes.items():
            for (_, node), value in zip(graph.nodes.data(), column.tolist(), strict=True):
                node[name] = value
        edges = zip(ids[one].tolist(), ids[other].tolist(), borders[places].tolist(), strict=True)
        graph.add_edges_from(edges)
    return graph


def hierarchy_graph(network: ObjectNetwork, attributes: Mapping[str, Attributes]) -> nx.DiGraph:
    graph = nx.DiGraph()
    above: list[tuple[str, int]] = []
    for level in network.levels:
        nodes = list(zip(repeat(level.name), range(1, level.partition.count + 1)))
        graph.add_nodes_from(zip(nodes, _by_node(attributes[level.name]), strict=True))
        if above:
            parents = map(above.__getitem__, network.parent_rows(level.name).tolist())
            graph.add_edges_from(zip(parents, nodes, strict=True))
        above = nodes
    return graph


def _by_node(attributes: Attributes) -> Iterator[dict[str, object]]:
    rows = zip(*(column.tolist() for column in attributes.values()), strict=True)
    return (dict(zip(attributes, row, strict=True)) for row in rows)
