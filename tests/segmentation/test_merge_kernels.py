"""The short cuts that the merge kernels take, each against the plain way."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from oboa import multiresolution
from oboa.runtime.blocks import Window
from oboa.runtime.kernels import kernel
from oboa.segmentation.merging.costs import terms_of
from oboa.segmentation.merging.criterion import Criterion
from oboa.segmentation.merging.edge_ranks import rank_edges
from oboa.segmentation.merging.graph import RANK, graph_of, inner_sides, new_edges
from oboa.segmentation.merging.pixel_graph import PixelGraphs
from oboa.segmentation.merging.rewiring import SLOTS_PER_EDGE, put_back, unite_twins


@given(st.integers(1, 9), st.sampled_from([0, 0.1, 0.9]), st.booleans(), st.integers(0, 1000))
def test_pixels_get_the_ranks_that_any_objects_would(layers, shape, gaps, seed):
    rng = np.random.default_rng(seed)
    image, zones = rng.normal(100, 30, (layers, 7, 13)), rng.integers(0, 3, (7, 13))
    image[gaps & (rng.random(image.shape) < 0.2)] = np.nan
    terms = terms_of(Criterion(5, shape, 0.3, tuple(rng.uniform(0.1, 1, layers))))
    window = Window(5, 9, 12, 22)
    graph, _ = PixelGraphs(layers, terms).make(window, inner_sides(window, (12, 22)), image, zones, gaps)
    expected = graph.with_objects(graph.objects)
    expected.edges[RANK] = 0
    rank_edges(expected, 0, terms)
    assert np.array_equal(graph.used_edges, expected.used_edges)


@kernel
def united(moved, count, slots, waiting, edges):
    unite_twins(moved, count, slots, waiting)
    return put_back(moved, count, edges, 0)


@given(st.integers(0, 300), st.sampled_from([2, 8, 1000]), st.integers(0, 1000))
def test_twin_edges_become_the_first_of_them_with_all_their_border(count, objects, seed):
    rng = np.random.default_rng(seed)
    moved = graph_of(None, *rng.integers(0, objects, (2, count)), rng.integers(1, 9, count))
    expected = Counter()
    for lower, higher, border in moved.used_edges[:RANK].T.tolist():
        expected[lower, higher] += border
    edges = new_edges(count)
    size = united(moved.edges, count, np.empty(SLOTS_PER_EDGE * count, np.uint32), new_edges(count), edges)
    assert edges[:RANK, :size].T.tolist() == [[*ends, border] for ends, border in expected.items()]


def test_a_processor_without_wide_registers_gives_the_same_labels(tmp_path):
    image = np.random.default_rng(0).integers(0, 60, (5, 140, 150))
    np.save(tmp_path / "image.npy", image)
    script = "import numpy, oboa; numpy.save('labels.npy', oboa.multiresolution(numpy.load('image.npy'), 6))"
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | plain, check=True)
    assert np.array_equal(np.load(tmp_path / "labels.npy"), multiresolution(image, 6))
