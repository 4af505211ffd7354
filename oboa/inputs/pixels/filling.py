"""Rasters that are filled only once something reads them."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from oboa.runtime.blocks import Raster


class Filling:
    """Work that fills some rasters. The first thread that needs it does it, and any others wait."""

    def __init__(self, fill: Callable[[], int]) -> None:
        self._fill, self._lock = fill, threading.Lock()
        self._result: int | None = None

    def result(self) -> int:
        with self._lock:
            if self._result is None:
                self._result = self._fill()
            return self._result

    def when_read(self, raster: Raster) -> Raster:
        """One of the rasters, to be read as if it were full already."""
        return _Unfilled(raster, self) if self._result is None else raster


class _Unfilled:
    def __init__(self, raster: Raster, filling: Filling) -> None:
        self._raster, self._filling = raster, filling
        self.shape, self.dtype = raster.shape, raster.dtype

    def __getitem__(self, key: Any) -> Any:
        self._filling.result()
        return self._raster[key]

    def __setitem__(self, key: Any, values: Any) -> None:
        raise TypeError("An input's pixels cannot be written to.")

    def __reduce__(self) -> Any:
        """A copy, or a pickle for another process, holds the pixels."""
        return np.asarray, (self[:, :],)
