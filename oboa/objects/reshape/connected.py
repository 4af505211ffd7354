"""Connected areas of a raster. Each block finds its pieces, which are then joined across blocks."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from oboa.objects.groups import connected_groups
from oboa.objects.partition import Partition, kept_partition
from oboa.runtime.blocks import BLOCK, LABEL, Raster, Shape, Window, blocks
from oboa.runtime.keys import key_of
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer


class Rim(NamedTuple):
    """How many pieces a block has, and their labels along its sides; 0 where a piece ends at the side."""

    pieces: int
    left: np.ndarray
    top: np.ndarray
    right: np.ndarray
    bottom: np.ndarray


# Labels the pieces in one block from 1, with 0 for no piece.
BlockLabeller = Callable[[Window], tuple[np.ndarray, Rim]]


def constant_areas(layers: Sequence[Layer], workspace: Workspace) -> Partition:
    """The 4-connected areas in which every layer keeps one value. NaN in any layer is no object."""
    key = key_of("constant areas", list(layers))

    def find() -> tuple[Partition]:
        labeller = partial(_constant_pieces, layers)
        labels, count = joined_pieces(labeller, layers[0].shape, workspace, "Finding areas")
        return (Partition(labels, count, key, workspace, connected=True),)

    return kept_partition(key, workspace, find)[0]


def connected_pieces(partition: Partition) -> tuple[Partition, np.ndarray]:
    """The separate parts of all objects, and the row of each part's object. Usually those are the objects."""
    if not partition.connected:
        layers = [partition.as_layer()]
        pieces = partition.cached("pieces", lambda: constant_areas(layers, partition.workspace))
        if pieces.count > partition.count:
            return pieces, pieces.rows_in(partition)
    return partition, np.arange(partition.count)


def joined_pieces(
    labeller: BlockLabeller, shape: Shape, workspace: Workspace, label: str
) -> tuple[Raster, int]:
    """Label every block, and join pieces where the rims of both blocks say that they go on.

    Returns the labels and their count. `label` names the work in the progress bar.
    """
    windows, pieces = blocks(shape), workspace.new_raster(shape, LABEL)
    rims = list(workspace.map(_label_block, windows, labeller, pieces, label=label))
    offsets = [0, *accumulate(rim.pieces for rim in rims)]
    workspace.require(40 * offsets[-1], f"Joining {offsets[-1]:,} areas", "make fewer, larger objects")
    groups = connected_groups(offsets[-1], *_pairs_across_blocks(rims, offsets, -(-shape[1] // BLOCK)))
    lookups = [np.append(0, part + 1).astype(LABEL) for part in np.split(groups, offsets[1:-1])]
    labels = workspace.new_raster(shape, LABEL)
    workspace.run(_relabel_block, list(zip(windows, lookups, strict=True)), pieces, labels)
    return labels, int(groups.max(initial=-1)) + 1


def _label_block(window: Window, labeller: BlockLabeller, pieces: Raster) -> Rim:
    labels, rim = labeller(window)
    pieces[window.slices] = labels.astype(LABEL)
    return rim


def _pairs_across_blocks(rims: Sequence[Rim], offsets: Sequence[int], across: int) -> np.ndarray:
    """The pieces that face each other at a block's side, numbered from 0 through all blocks."""
    sides = [(at, rims[at].right, at + 1, rims[at + 1].left) for at in range(len(rims)) if (at + 1) % across]
    sides += [(at, rims[at].bottom, at + across, rims[at + across].top) for at in range(len(rims) - across)]
    pairs = [np.empty((2, 0), np.int64)]
    for block, near, beyond, far in sides:
        agreed = (near > 0) & (far > 0)
        pairs.append(np.array([near[agreed] + offsets[block], far[agreed] + offsets[beyond]]) - 1)
    return np.concatenate(pairs, axis=1)


def _relabel_block(task: tuple[Window, np.ndarray], pieces: Raster, labels: Raster) -> None:
    window, lookup = task
    labels[window.slices] = lookup[pieces[window.slices]]


def _constant_pieces(layers: Sequence[Layer], window: Window) -> tuple[np.ndarray, Rim]:
    valid, same_right, same_below = np.ones((3, *window.shape), bool)
    for layer in layers:
        values = layer.read(Window(window.top, window.left, window.bottom + 1, window.right + 1))
        here = values[:-1, :-1]
        valid &= here == here
        same_right &= here == values[:-1, 1:]
        same_below &= here == values[1:, :-1]
    starts_run = valid.copy()
    starts_run[:, 1:] &= ~same_right[:, :-1]
    run_of = np.cumsum(starts_run).reshape(valid.shape) * valid
    # Two runs that overlap need one link, at the pixel where the later of them starts.
    linked = same_below[:-1] & (starts_run[:-1] | starts_run[1:])
    groups = connected_groups(int(starts_run.sum()), run_of[:-1][linked] - 1, run_of[1:][linked] - 1)
    labels = np.append(0, groups + 1)[run_of]
    right, bottom = labels[:, -1] * same_right[:, -1], labels[-1] * same_below[-1]
    return labels, Rim(int(groups.max(initial=-1)) + 1, labels[:, 0].copy(), labels[0].copy(), right, bottom)
