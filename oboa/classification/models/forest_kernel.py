"""A forest's votes. A node tests a word of points at once, and so pays only once for all that reach it.

`table` has a row of float32 values for each input and a column for each point. `words` has the same values in
a row for each word of points, input after input. The other arrays are those of a `Forest`, which has checked
every index in them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from oboa.runtime.kernels import kernel
from oboa.runtime.lanes import intrinsic

# The points of one word are its bits.
WORD = 64
# A word goes down this many trees together, so that the processor never waits for one node's answer.
_TREES = 50
# Unsigned indices spare numba the test for negative ones.
_index = np.uint64


@kernel
def sort_by_leaf(
    table: np.ndarray,
    root: int,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    words: np.ndarray,
) -> np.ndarray:
    """Fill `words` with the points in the order of their leaves in one tree, and return each one's place.

    Points that go the same way in one tree mostly do in the others too, so a word then reaches few nodes.
    """
    inputs, points = table.shape
    leaves = _leaves(table, root, columns, thresholds, children)
    starts = np.zeros(leaves.max() + 2, np.uint32)
    for leaf in leaves:
        starts[leaf + 1] += 1
    for leaf in range(1, len(starts)):
        starts[leaf] += starts[leaf - 1]
    # The first point also fills the rest of the last word.
    places, order = np.empty(points, np.int64), np.zeros(len(words) * WORD, np.uint32)
    for point, leaf in enumerate(leaves):
        places[point], order[starts[leaf]] = starts[leaf], point
        starts[leaf] += 1
    for row in range(inputs):
        for word in range(len(words)):
            for bit in range(WORD):
                words[word, row * WORD + bit] = table[row, order[word * WORD + bit]]
    return places


@kernel
def _leaves(
    table: np.ndarray, root: int, columns: np.ndarray, thresholds: np.ndarray, children: np.ndarray
) -> np.ndarray:
    """Each point's leaf in one tree. All points take a step in turn, so that none waits for its last."""
    points = table.shape[1]
    nodes, walking = np.empty((2, points), np.uint32)
    for point in range(points):
        nodes[point], walking[point] = root, point
    count = _index(points if thresholds[root] == thresholds[root] else 0)
    while count:
        kept = _index(0)
        for place in range(count):
            point = walking[place]
            node = nodes[point]
            child = children[node] + _index(not table[columns[node], point] <= thresholds[node])
            nodes[point], walking[kept] = child, point
            kept += _index(thresholds[child] == thresholds[child])
        count = kept
    return nodes


@kernel
def count_votes(
    words: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    outcomes: np.ndarray,
    mixtures: np.ndarray,
) -> np.ndarray:
    """The votes, with a row for each label. A point's do not depend on the other points."""
    labels, points = mixtures.shape[1], len(words) * WORD
    votes, whole_votes = np.zeros((labels, points)), np.empty((labels, WORD), np.uint16)
    # A visit is a node, then the bits of the points that reach it.
    visits, following, arrivals = np.empty((3, 2 * _TREES * WORD + 4), np.uint64)
    one, two = _index(1), _index(2)
    for word in range(_index(len(words))):
        first, whole_votes[:] = word * _index(WORD), 0
        for start in range(0, len(roots), _TREES):
            filled = arrived = _index(0)
            for tree in range(start, min(start + _TREES, len(roots))):
                visits[filled], visits[filled + one] = roots[tree], ~_index(0)
                filled += two
            while filled:
                queued = _index(0)
                for visit in range(filled >> one):
                    node, bits = visits[two * visit], visits[two * visit + one]
                    threshold, child = thresholds[node], _index(children[node])
                    is_split = _index(threshold == threshold)
                    # Entries are always written, and kept only by moving on from them.
                    arrivals[arrived], arrivals[arrived + one] = node, bits
                    arrived += two - two * is_split
                    bits *= is_split
                    right = bits & _bits_above(words, word, _index(columns[node]) * _index(WORD), threshold)
                    following[queued], following[queued + one] = child, bits ^ right
                    queued += two * _index(bits != right)
                    following[queued], following[queued + one] = child + one, right
                    queued += two * _index(right != 0)
                visits, following, filled = following, visits, queued
            for arrival in range(arrived >> one):
                outcome, bits = _index(outcomes[arrivals[two * arrival]]), arrivals[two * arrival + one]
                if outcome < _index(labels):
                    _add_bits(whole_votes, outcome, _index(0), bits)
                    continue
                while bits:
                    point = first + _lowest_bit(bits)
                    for label in range(labels):
                        votes[label, point] += mixtures[outcome - _index(labels), label]
                    bits &= bits - one
        for label in range(labels):
            for bit in range(_index(WORD)):
                votes[label, first + bit] += whole_votes[label, bit]
    return votes


@intrinsic
def _lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), emit


@intrinsic
def _bits_above(typing: Any, table: Any, row: Any, first: Any, threshold: Any) -> Any:
    """A bit for each value of `table[row, first : first + WORD]`, set if it is NaN or above the threshold."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_word_address(context, builder, table, *arguments[:3]), align=4)
        blank, place = ir.Constant(values.type, None), ir.IntType(32)
        single = builder.insert_element(blank, arguments[3], place(0))
        repeated = builder.shuffle_vector(single, blank, ir.Constant(ir.VectorType(place, WORD), None))
        return builder.bitcast(builder.fcmp_unordered(">", values, repeated), ir.IntType(WORD))

    return types.uint64(table, types.uint64, types.uint64, types.float32), emit


@intrinsic
def _add_bits(typing: Any, table: Any, row: Any, first: Any, bits: Any) -> Any:
    """Add 1 to each value of `table[row, first : first + WORD]` whose bit is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _word_address(context, builder, table, *arguments[:3])
        counts = builder.load(address, align=2)
        ones = builder.zext(builder.bitcast(arguments[3], ir.VectorType(ir.IntType(1), WORD)), counts.type)
        builder.store(builder.add(counts, ones), address, align=2)

    return types.void(table, types.uint64, types.uint64, types.uint64), emit


def _word_address(context: Any, builder: Any, kind: Any, table: Any, row: Any, first: Any) -> Any:
    array = context.make_array(kind)(context, builder, table)
    width = builder.extract_value(array.shape, 1)
    address = builder.gep(array.data, [builder.add(builder.mul(row, width), first)])
    return builder.bitcast(address, ir.VectorType(context.get_data_type(kind.dtype), WORD).as_pointer())
