"""A raster on disk: a folder with a compressed file for each block."""

import shutil
import uuid
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from oboa.errors import OboaError
from oboa.runtime.blocks import BLOCK, Raster, Shape, Window, blocks_under
from oboa.runtime.files.windows import patiently


class DiskRaster:
    """A block appears whole or not at all, and one that was never written is zeros.

    zarr would do the same job, but its reads cost several times what decoding does, and hold the GIL.
    """

    def __init__(self, path: Path, shape: Shape, dtype: DTypeLike) -> None:
        self.path = path
        self.shape = int(shape[0]), int(shape[1])
        self.dtype = np.dtype(dtype)

    @classmethod
    def create(cls, path: Path, shape: Shape, dtype: DTypeLike) -> "DiskRaster":
        try:
            path.mkdir()
        except OSError as error:
            raise ScratchError(path, error) from error
        return cls(path, shape, dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        window = self._window(key)
        if window is None:
            return self[:, :][key]
        parts = blocks_under(window, self.shape)
        if parts == [window]:
            return self._read(window)
        values = np.empty(window.shape, self.dtype)
        for block in parts:
            values[_part(window, block)] = self._read(block)[_part(block, window)]
        return values

    def __setitem__(self, key: Any, values: Any) -> None:
        window = self._window(key)
        if window is None:
            raise IndexError("A raster on disk is written a window at a time.")
        values = np.broadcast_to(values, window.shape)
        for block in blocks_under(window, self.shape):
            chunk = part = values[_part(window, block)]
            if part.shape != block.shape:
                chunk = self._read(block)
                chunk[_part(block, window)] = part
            self._write(self._file(block), _codec().encode(np.ascontiguousarray(chunk, self.dtype)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    def checksum(self, block: Window) -> int:
        """The checksum of a block's file, or 0 if the block was never written."""
        file = self._file(block)
        return zlib.crc32(file.read_bytes()) if file.exists() else 0

    def _window(self, key: Any) -> Window | None:
        """The window that an index stands for; None if it is anything but one or two plain slices."""
        key = (key, slice(None)) if isinstance(key, slice) else key
        if not (isinstance(key, tuple) and len(key) == 2 and all(isinstance(part, slice) for part in key)):
            return None
        rows, cols = (range(size)[part] for size, part in zip(self.shape, key, strict=True))
        plain = rows and cols and rows.step == cols.step == 1
        return Window(rows.start, cols.start, rows.stop, cols.stop) if plain else None

    def _file(self, block: Window) -> Path:
        return self.path / f"{block.top // BLOCK}.{block.left // BLOCK}"

    def _read(self, block: Window) -> np.ndarray:
        try:
            packed = self._file(block).read_bytes()
        except FileNotFoundError:
            if not self.path.is_dir():
                raise OboaError(
                    f"{self.path} has gone, or this machine cannot see it. Give --scratch a folder that "
                    "all workers share and that nothing else empties."
                ) from None
            return np.zeros(block.shape, self.dtype)
        chunk = np.empty(block.shape, self.dtype)
        _codec().decode(packed, chunk)
        return chunk

    def _write(self, file: Path, content: bytes) -> None:
        draft = file.with_name(f"{uuid.uuid4().hex}.partial")
        try:
            draft.write_bytes(content)
            patiently(draft.replace, file)
        except OSError as error:
            raise ScratchError(self.path, error) from error


class ScratchError(OboaError):
    """Working files could not be written."""

    def __init__(self, folder: Path, cause: OSError) -> None:
        super().__init__(folder, cause)

    def __str__(self) -> str:
        folder, cause = self.args
        return (
            f"Cannot write working files in {folder}: {cause.strerror or cause}. Make room there, or give "
            "--scratch another folder."
        )


def copy_block(block: Window, source: Raster, target: Raster) -> None:
    """Copy a block between rasters of one shape and dtype; from disk to disk, without decoding it."""
    if not (isinstance(source, DiskRaster) and isinstance(target, DiskRaster)):
        target[block.slices] = source[block.slices]
    elif source._file(block).exists():
        shutil.copyfile(source._file(block), target._file(block))


def _part(outer: Window, other: Window) -> tuple[slice, slice]:
    """The slices of `outer`'s own array that `other` covers."""
    return other.moved(-outer.top, -outer.left).clipped(outer.shape).slices


@cache
def _codec() -> Any:
    from numcodecs import Blosc

    return Blosc("lz4", clevel=5, shuffle=Blosc.SHUFFLE)
