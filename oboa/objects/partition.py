"""A division of the scene into objects, with what has been measured about them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from oboa.objects.measure.measurements import Edges, Extent, Moments, PixelSpread
from oboa.runtime.blocks import LABEL, Raster, Window, blocks, read_window
from oboa.runtime.cache import Stored
from oboa.runtime.keys import Memo, key_of
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer, raster_layer, values_at

Value = TypeVar("Value")

# An object's state, extent and a few features: the least that any ruleset holds for each.
BYTES_PER_OBJECT = 200


class Partition:
    """Labels 1 to `count`. It never changes, so its measurements never go stale.

    `key` is a digest of everything that made the labels. `connected` says that each object is known to be
    one 4-connected piece. Only an imported feature, or an object joined from one, can have several.
    """

    def __init__(
        self, labels: Raster, count: int, key: str, workspace: Workspace, *, connected: bool = False
    ) -> None:
        self.connected = connected
        self.labels = labels
        self.count = count
        self.key = key
        self.workspace = workspace
        self._measured = Memo()

    @property
    def shape(self) -> tuple[int, int]:
        return self.labels.shape[0], self.labels.shape[1]

    def cached(self, key: Hashable, measure: Callable[[], Value]) -> Value:
        """Measure something once. It may depend on these labels, and on layers whose keys are in `key`."""
        return self._measured.cached(key, measure)

    def kept(self, key: Hashable, measure: Callable[[], Sequence[np.ndarray]]) -> Sequence[np.ndarray]:
        """`cached`, and from run to run too: for arrays that only oboa's own code and `key` decide."""
        return self.cached(("kept", key), lambda: self.workspace.cache.arrays((self.key, key), measure))

    @cached_property
    def extent(self) -> Extent:
        return Extent(*self.kept("extent", lambda: _measuring().measure_extent(*self._job)))

    @cached_property
    def spread(self) -> PixelSpread:
        return PixelSpread(
            *self.kept(
                "spread", lambda: _measuring().measure_spread(self.labels, self.extent, self.workspace)
            )
        )

    @cached_property
    def edges(self) -> Edges:
        return Edges(*self.kept("edges", lambda: _measuring().measure_edges(*self._job)))

    @property
    def _job(self) -> tuple[Raster, int, Workspace]:
        return self.labels, self.count, self.workspace

    def moments(self, *layers: Layer) -> list[Moments]:
        """Statistics of each layer, those not yet known being measured in one pass."""
        cache, wanted = self.workspace.cache, {("moments", layer.key): layer for layer in layers}
        for key in wanted.keys() - self._measured.keys():
            if entry := cache.find((self.key, key)):
                self._measured[key] = Moments(*entry.arrays)
        if missing := {key: layer for key, layer in wanted.items() if key not in self._measured}:
            found = _measuring().measure_moments(self.labels, self.count, [*missing.values()], self.workspace)
            for key, each in zip(missing, found, strict=True):
                self._measured[key] = each
                cache.keep((self.key, key), Stored(each))
        return [self._measured["moments", layer.key] for layer in layers]

    def rows_at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The table row of the object at each pixel; -1 where there is none."""
        return (
            values_at(partial(read_window, self.labels), self.shape, rows, cols, np.int64, self.workspace) - 1
        )

    def rows_in(self, coarser: Partition) -> np.ndarray:
        """For each object, the table row of the object that holds it in a partition it nests in."""
        return self.kept(
            ("in", coarser.key), lambda: [coarser.rows_at(self.extent.top, self.extent.first_col)]
        )[0]

    def as_layer(self, values: np.ndarray | None = None) -> Layer:
        """A layer that shows a value per object, by default its id."""
        if values is None:
            return replace(raster_layer(self.labels, nodata=0), key=self.key)
        lookup = np.concatenate([[np.nan], values]).astype(np.result_type(values.dtype, np.float32))
        return Layer(self.shape, _Painter(self.labels, lookup), key=key_of(self.key, lookup))

    def grouped(self, groups: np.ndarray, *, touching: bool = True, stored: bool = True) -> Partition:
        """The partition in which objects of one group (0, 1, ...) are one; group -1 is left out.

        `touching` promises that the members of each group hang together. Labels that are not `stored`
        are looked up at each reading, which is cheaper if they are read only a few times.
        """
        if np.array_equal(groups, np.arange(self.count)):
            return self
        lookup = np.concatenate([[0], groups + 1]).astype(LABEL)
        painter = _Painter(self.labels, lookup)
        labels = self.workspace.new_raster(self.shape, LABEL) if stored else painter
        if stored:
            self.workspace.run(_paint_block, blocks(self.shape), painter, labels)
        return Partition(
            labels,
            int(lookup.max()),
            key_of(self.key, lookup),
            self.workspace,
            connected=self.connected and touching,
        )

    def filled_from(self, other: Partition) -> Partition:
        """These objects, followed by those of a partition that covers other pixels."""
        labels = self.workspace.new_raster(self.shape, LABEL)
        sources = self.labels, other.labels
        self.workspace.run(_fill_block, blocks(self.shape), sources, self.count, labels)
        return Partition(
            labels,
            self.count + other.count,
            key_of(self.key, other.key),
            self.workspace,
            connected=self.connected and other.connected,
        )


def kept_partition(
    key: str, workspace: Workspace, make: Callable[[], tuple[Partition, *tuple[Any, ...]]]
) -> tuple[Partition, *tuple[Any, ...]]:
    """What `make` gives, or gave in an earlier run: a partition, then any arrays, numbers, texts or Nones."""
    if entry := workspace.cache.find(("partition", key)):
        count, own_key, connected, *others = (
            each.item() if each.ndim == 0 else each for each in entry.arrays
        )
        partition = Partition(
            cast(Raster, entry.labels), int(count), str(own_key), workspace, connected=bool(connected)
        )
        others = [None if isinstance(each, bytes) else each for each in others]
    else:
        partition, *others = make()
        values = (
            partition.count,
            partition.key,
            partition.connected,
            *(b"none" if each is None else each for each in others),
        )
        workspace.cache.keep(("partition", key), Stored([*map(np.asarray, values)], partition.labels))
    purpose = f"A level of {partition.count:,} objects"
    workspace.require(BYTES_PER_OBJECT * partition.count, purpose, "make larger objects")
    return partition, *others


class _Painter:
    """Labels as the values that a lookup table gives them: a layer's reader, or a raster to read."""

    def __init__(self, labels: Raster, lookup: np.ndarray) -> None:
        self.labels = labels
        self.lookup = lookup
        self.shape, self.dtype = labels.shape, lookup.dtype

    def __call__(self, window: Window) -> np.ndarray:
        return self[window.slices]

    def __getitem__(self, key: Any) -> np.ndarray:
        return self.lookup.take(self.labels[key], mode="clip")

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("These labels can only be read.")


def _paint_block(window: Window, painter: _Painter, target: Raster) -> None:
    target[window.slices] = painter(window)


def _fill_block(window: Window, sources: Sequence[Raster], offset: int, target: Raster) -> None:
    first, second = (source[window.slices] for source in sources)
    target[window.slices] = np.where(second > 0, second + LABEL(offset), first)


def _measuring() -> ModuleType:
    # Loaded late, because it brings numba with it.
    from oboa.objects.measure import block_sums

    return block_sums
