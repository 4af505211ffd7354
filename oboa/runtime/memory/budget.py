"""The cap on memory: which rasters spill to disk, and which work is refused."""

import gc
import re
import shutil
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from oboa.errors import OboaError
from oboa.runtime.blocks import Raster, Shape
from oboa.runtime.files.claims import Claim, clear_abandoned
from oboa.runtime.memory import machine
from oboa.runtime.memory.chunks import DiskRaster, ScratchError

SHARE_OF_FREE_MEMORY = 0.6
# Python with numba and GDAL loaded, and blocks in flight.
BYTES_FOR_PROGRAM = 400_000_000
# Of the rest, most is for the objects' columns.
SHARE_FOR_RASTERS = 0.25
# A raster larger than this means many objects, whose columns need the memory more.
SHARE_FOR_ONE_RASTER = 0.04
# A smaller cap can bound only the data.
SMALLEST_TRUE_CAP = 500_000_000
# Whatever a process held beyond this before the workspace was made is its caller's, as in a notebook.
_BYTES_AT_START = 150_000_000
_BYTES_BETWEEN_TIDYING = 50_000_000
# Asking the system for the memory in use takes as long as a quick block, and holds up the other threads.
_SECONDS_BETWEEN_LOOKS = 0.02
# For what no estimate covers: a batch of polygons, the report's pictures, a library loaded late.
_BYTES_IN_RESERVE = 60_000_000
# Work this small is never refused: the libraries, not the job, would be to blame.
_TRIFLING_SHARE = 0.02


class Budget:
    """A cap on memory, and a scratch folder for the rasters that do not fit under it.

    With `shared`, every raster goes to that folder, where a cluster's workers can reach it.

    Attributes
    ----------
    is_capped : whether the cap was given, rather than taken from what is free.
    release_memory : called to drop what can be computed again, before any work is refused.
    dispensable : things that only a report wants. They are told to `forget` then, too.
    refusals : how often work has been refused for lack of memory.
    """

    def __init__(self, memory: int | str | None, scratch: str | Path | None, *, shared: bool) -> None:
        self.is_capped = memory is not None
        if memory is None:
            memory = int(machine.free_memory() * SHARE_OF_FREE_MEMORY)
        self.memory = parse_bytes(memory) if isinstance(memory, str) else memory
        self.scratch = Path(scratch or machine.temporary_folder_on_disk()).absolute()
        self.release_memory: Callable[[], None] = lambda: None
        self.dispensable: weakref.WeakSet[Any] = weakref.WeakSet()
        self.refusals = 0
        clear_abandoned(self.scratch)
        self._shared = shared
        self._raster_bytes = self._bytes_when_tidy = 0
        self._next_look = 0.0
        # The work last estimated, and the bytes in use when it began.
        self._work: tuple[object, int] = None, 0
        self._calls, self._bytes_after_call = 0, machine.resident_memory()
        self._callers_bytes = max(0, self._bytes_after_call - _BYTES_AT_START)
        if scratch:
            _ = self._claim  # A folder that cannot be written to is reported now.

    @contextmanager
    def one_call(self) -> Iterator[None]:
        """Marks a call from the host program. Memory that is taken between such calls is the host's own."""
        if not self._calls and machine.has_host.get():
            taken = machine.resident_memory() - self._bytes_after_call
            self._callers_bytes = max(0, self._callers_bytes + taken)
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            if not self._calls:
                self._bytes_after_call = machine.resident_memory()

    def new_raster(self, shape: Shape, dtype: DTypeLike) -> Raster:
        """A raster of zeros that block functions can fill: in memory while the budget allows."""
        size = shape[0] * shape[1] * np.dtype(dtype).itemsize
        room = max(self.memory - BYTES_FOR_PROGRAM, self.memory / 10) * SHARE_FOR_RASTERS - self._raster_bytes
        if self._shared or size > min(room, self.memory * SHARE_FOR_ONE_RASTER):
            spilled = DiskRaster.create(self._claim.folder / uuid.uuid4().hex, shape, dtype)
            weakref.finalize(spilled, _discard, spilled.path, self._claim)
            return spilled
        raster = np.zeros(shape, dtype)
        self._count_raster(size)
        weakref.finalize(raster, _uncount, weakref.ref(self), size)
        return raster

    def require(self, size: float, purpose: str, remedy: str = "") -> None:
        """Refuse work that needs `size` bytes at once, before any of them is allocated.

        Asking again straight away in the same words revises the estimate, which then includes what that
        work has taken so far.
        """
        self.tidy()
        if size < self.memory * _TRIFLING_SHARE:
            self._work = None, 0
            return
        # The smallest caps have no room to spare for it.
        size += min(_BYTES_IN_RESERVE, max(0, self.memory - SMALLEST_TRUE_CAP) * 0.6)
        if self._work[0] != (purpose, remedy):
            self._work = (purpose, remedy), self._in_use()
        if size + self._work[1] <= self.memory:
            return
        if self.memory >= SMALLEST_TRUE_CAP:
            self.release_memory()
            for each in self.dispensable:
                each.forget()
            gc.collect()
            machine.return_freed_memory()
        self._work = (purpose, remedy), min(self._work[1], self._in_use())
        if (needed := size + self._work[1]) > self.memory:
            self._work = None, 0
            self.refusals += 1
            raise OboaError(
                f"{purpose} needs about {format_bytes(needed)} of memory, but the cap is "
                f"{format_bytes(self.memory)}. Raise it with --memory{f', or {remedy}' if remedy else ''}."
            )

    def require_disk(self, size: float, purpose: str) -> None:
        """Refuse work whose rasters, of `size` bytes as stored, fit neither in memory nor on disk."""
        if size <= self.memory * SHARE_FOR_ONE_RASTER:
            return
        free = shutil.disk_usage(self._claim.folder).free
        if size > free:
            raise OboaError(
                f"{purpose} needs about {format_bytes(size)} of disk, but {self.scratch} has "
                f"{format_bytes(free)} free. Make room, or give --scratch another folder."
            )

    def tidy(self) -> None:
        """Past half of the cap, hand freed memory back whenever a little more has been taken."""
        if time.monotonic() < self._next_look:
            return
        resident = machine.resident_memory() - self._callers_bytes
        if resident < self.memory / 4:
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        self._bytes_when_tidy = min(self._bytes_when_tidy, resident)
        if resident > max(self.memory / 2, self._bytes_when_tidy + _BYTES_BETWEEN_TIDYING):
            machine.return_freed_memory()
            self._bytes_when_tidy = machine.resident_memory() - self._callers_bytes

    def make_room(self) -> None:
        """Before work that has no estimate, hand back what has been freed, unless the cap is far off."""
        if machine.resident_memory() - self._callers_bytes > self.memory / 4:
            machine.return_freed_memory()

    def _in_use(self) -> int:
        if self.memory < SMALLEST_TRUE_CAP:
            return self._raster_bytes
        return max(self._raster_bytes, machine.resident_memory() - self._callers_bytes)

    def _count_raster(self, size: int) -> None:
        self._raster_bytes += size

    @cached_property
    def _claim(self) -> Claim:
        try:
            return Claim(self.scratch)
        except OSError as error:
            raise ScratchError(self.scratch, error) from error


def _uncount(budget: "weakref.ref[Budget]", size: int) -> None:
    if owner := budget():
        owner._count_raster(-size)


def _discard(path: Path, claim: Claim) -> None:
    """Takes the claim only to keep the scratch folder for as long as one of its rasters lives."""
    shutil.rmtree(path, ignore_errors=True)


def parse_bytes(text: str) -> int:
    """Read a size such as "2GB", "1.5 GiB" or "500m"."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?\s*", text.lower())
    if not match:
        raise OboaError(f"'{text}' is not an amount of memory. Give a number and a unit, such as 2GB.")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix) + 1))


def format_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
