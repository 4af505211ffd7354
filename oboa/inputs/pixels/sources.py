"""What oboa knows of one file or array of pixels before it reads them."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oboa.inputs.fingerprints import HeldArray
from oboa.runtime.blocks import Shape, Window
from oboa.runtime.keys import key_of
from oboa.scene.grid import Grid

# A reader gives a window's stored numbers as (bands, rows, cols), and a mask that is true where they are
# hidden. The mask broadcasts to the numbers, and is None if nothing is hidden.
Pixels = tuple[np.ndarray, np.ndarray | None]
Reader = Callable[[Window], Pixels]

# The values of a source that serves as another's `clouds`.
CLEAR, CLOUD, FILL = 0, 1, 2


@dataclass(frozen=True)
class BandHeader:
    """What the metadata say of one band.

    Attributes
    ----------
    metres_per_unit : known only where the header names a unit of length.
    other_unit : any other unit that the header names.
    name : the name that a product gives the band.
    role : the band's common name, such as "red", where its sensor is known.
    date : the day on which it was taken, where a product says so.
    aside : whether it stays out of its input's stack, as a quality band does.
    """

    description: str = ""
    colour: str = ""
    nodata: float | None = None
    scale: float = 1
    offset: float = 0
    metres_per_unit: float | None = None
    name: str = ""
    role: str = ""
    date: datetime.date | None = None
    aside: bool = False
    other_unit: str = ""


@dataclass(frozen=True, eq=False)
class RasterSource:
    """A raster's header, and the means to read its pixels. It can be pickled, so that workers can read.

    Attributes
    ----------
    label : names the source in messages.
    key : tells it from other sources, and from other readings of its files. Their content is not in it.
    reading : takes the most bytes that GDAL may cache, and is a context manager that gives a `Reader`.
    masked : whether the reader may hide pixels, apart from those that hold a band's nodata value.
    tile : the rows and columns that the file decodes in one piece.
    sequential : whether the file can only be decoded from the top.
    packed_bytes : the size of a tile in the file, where that is known.
    url : the name of a dataset that is no local file, as on a server.
    held : the array behind it, if it is one.
    categories : the names of the codes, if the values are codes; otherwise None.
    paths : the local files that it reads.
    clouds : a source of CLEAR, CLOUD and FILL in the same CRS. Only pixels that are CLEAR have values.
    parts : for a mosaic, the sources that are read in its place. The first with a value gives each pixel.
    note : what was applied to the stored numbers, for the run to report.
    """

    label: str
    grid: Grid
    bands: tuple[BandHeader, ...]
    dtype: np.dtype
    key: str
    reading: Callable[[int], Any]
    masked: bool = False
    tile: Shape = (1, 1)
    sequential: bool = False
    packed_bytes: int = 0
    url: str = ""
    held: HeldArray | None = None
    categories: Mapping[int, str] | None = None
    angular: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    clouds: RasterSource | None = None
    parts: tuple[RasterSource, ...] = ()
    note: str = ""

    @property
    def read_from(self) -> list[RasterSource]:
        """Itself, and the sources of its tiles and clouds."""
        others = [*self.parts, self.clouds] if self.clouds else self.parts
        return [self, *(each for other in others for each in other.read_from)]

    def with_bands(self, **changes: Any) -> RasterSource:
        """The same pixels, with these fields changed in every band's header."""
        bands = tuple(replace(band, **changes) for band in self.bands)
        return replace(self, bands=bands, key=key_of(self.key, bands))

    def converted(self, convert: Callable[..., Pixels], *settings: Any, **changes: Any) -> RasterSource:
        """A source whose pixels pass through `convert(values, hidden, window, *settings)` as they are read.

        `changes` are the fields that differ as a result, such as `dtype`.
        """
        reading = partial(_reading_converted, self.reading, convert, settings)
        return replace(self, reading=reading, key=key_of(self.key, convert.__name__, *settings), **changes)

    def only(self, positions: Sequence[int]) -> RasterSource:
        """A source of some of the bands, counted from 0."""
        if list(positions) == list(range(len(self.bands))):
            return self
        return self.converted(_chosen, list(positions), bands=tuple(self.bands[each] for each in positions))


def also_hidden(hidden: np.ndarray | None, more: np.ndarray) -> np.ndarray:
    """A reader's mask, with more pixels in it."""
    return more if hidden is None else hidden | more


@contextmanager
def _reading_converted(
    reading: Callable[[int], Any], convert: Callable[..., Pixels], settings: Sequence[Any], cache: int
) -> Iterator[Reader]:
    with reading(cache) as read:
        yield lambda window: convert(*read(window), window, *settings)


def _chosen(values: np.ndarray, hidden: np.ndarray | None, window: Window, positions: list[int]) -> Pixels:
    return values[positions], None if hidden is None else np.broadcast_to(hidden, values.shape)[positions]
