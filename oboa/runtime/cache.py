"""Results of pixel work, kept from run to run under a digest of all that they were made from."""

import os
import shutil
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

import oboa
from oboa.runtime.blocks import LABEL, Raster, Window, blocks
from oboa.runtime.files.claims import Claim, clear_abandoned
from oboa.runtime.files.windows import patiently
from oboa.runtime.keys import UNIQUE, key_of, stamp_of
from oboa.runtime.memory.budget import Budget
from oboa.runtime.memory.chunks import DiskRaster, ScratchError, copy_block
from oboa.runtime.progress import log
from oboa.runtime.workers.threads import Threads

Value = TypeVar("Value")

FOLDER = ".oboa-cache"
_LIBRARIES = ("numpy", "rasterio", "scikit-image", "scipy")
_DAMAGE = OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile
# A kept file passes through memory whole, so one beyond this share of the cap is written anew each time.
_SHARE_FOR_A_FILE = 0.01


class Stored(NamedTuple):
    """One result: plain arrays, and perhaps labels. It is never a pickle, since folders get passed around."""

    arrays: Sequence[np.ndarray]
    labels: Raster | None = None


class Cache:
    """The results that an output folder holds for later runs. Files are used only inside `in_folder`.

    Attributes
    ----------
    resident : whether results also stay in memory, for a process that runs a ruleset again and again.
    reused : how many results the present or last run found ready.
    is_rerun : whether the present or last run's folder had a cache already.
    """

    def __init__(self, budget: Budget, threads: Threads) -> None:
        self.resident = False
        self.reused = 0
        self.is_rerun = False
        self._budget = budget
        self._threads = threads
        self._folder: Path | None = None
        self._memory: dict[str, Any] = {}
        self._used: set[str] = set()
        self._writable = True
        # One thread writes the entries while the run goes on. These are its jobs, by the entries' names.
        self._writer: Executor | None = None
        self._writes: dict[str, Future[None]] = {}
        self._writer_lock = threading.Lock()

    @contextmanager
    def in_folder(self, out: Path) -> Iterator[None]:
        """Use the cache of an output folder for one run. If that succeeds, drop what it did not use."""
        self._folder, self._used, self.reused, self._writable = out / FOLDER, set(), 0, True
        self.is_rerun = self._folder.is_dir()
        try:
            with self._writing():
                yield
            for write in self._writes.values():
                write.result()
            if self.reused and not self.resident:
                log.info(f"Reused unchanged work of an earlier run, from {self._folder}.")
            self._memory = {name: value for name, value in self._memory.items() if name in self._used}
            clear_abandoned(self._folder)
            for path in self._folder.glob("[0-9a-f]" * 32):
                if path.name not in self._used:
                    shutil.rmtree(path, ignore_errors=True)
        finally:
            self._folder, self._writes = None, {}

    def remembered(self, key: object, compute: Callable[[], Value]) -> Value:
        """A result that is not worth a file. It is kept in memory, and only while the cache is resident."""
        if not self.resident:
            return compute()
        name = self._name(key)
        result = self._memory[name] = self._memory[name] if name in self._memory else compute()
        return result

    def arrays(self, key: object, compute: Callable[[], Sequence[Any]]) -> Sequence[np.ndarray]:
        """Arrays of numbers or text that nobody will change. `key` must say all that they depend on."""
        if not (entry := self.find(key)):
            self.keep(key, entry := Stored([np.asarray(each) for each in compute()]))
        return entry.arrays

    def file(self, key: object, path: Path, write: Callable[[], object]) -> None:
        """Let `write` make a file, unless an earlier run's can be put in its place."""
        if entry := self.find(key):
            path.write_bytes(entry.arrays[0].data)
            return
        write()
        if (self._folder or self.resident) and path.stat().st_size <= _SHARE_FOR_A_FILE * self._budget.memory:
            self.keep(key, Stored([np.fromfile(path, np.uint8)]))

    def find(self, key: object) -> Stored | None:
        if not (self._folder or self.resident):
            return None
        name = _entry_name(key)
        # What this run has asked for before may be its own work.
        is_new = name not in self._used
        self._used.add(name)
        if (write := self._writes.get(name)) and name not in self._memory:
            write.result()
        found = self._memory.get(name) or (self._load(self._folder / name) if self._folder else None)
        if found:
            self.reused += is_new
            self._hold(name, found)
        return found

    def keep(self, key: object, entry: Stored) -> None:
        """The entry is written in the background, so its arrays and labels must not change."""
        if not (self._folder or self.resident):
            return
        name = self._name(key)
        self._hold(name, entry)
        with self._writer_lock:
            if self._folder and self._writer and not name.startswith(UNIQUE):
                self._writes[name] = self._writer.submit(self._store_if_possible, self._folder / name, entry)

    def forget(self) -> None:
        """Let go of the results held in memory."""
        self._memory.clear()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Take entries to write inside the block, and wait for them at its end."""
        with ThreadPoolExecutor(1) as self._writer:
            try:
                yield
            finally:
                # Other threads, such as the studio's, may go on keeping entries during the wait.
                with self._writer_lock:
                    self._writer = None

    def _name(self, key: object) -> str:
        name = _entry_name(key)
        self._used.add(name)
        return name

    def _hold(self, name: str, entry: Stored) -> None:
        if self.resident:
            self._memory[name] = entry

    def _store_if_possible(self, path: Path, entry: Stored) -> None:
        try:
            if self._writable:
                self._store(path, entry)
        except (OSError, ScratchError):
            self._writable = False
            log.info(f"Cannot write to {path.parent}, so another run will have to repeat this work.")

    def _store(self, path: Path, entry: Stored) -> None:
        claim = Claim(path.parent)
        try:
            described: dict[str, Any] = {"count": len(entry.arrays)}
            if entry.labels is not None:
                shape = entry.labels.shape[0], entry.labels.shape[1]
                stored = DiskRaster.create(claim.folder / "labels", shape, LABEL)
                checksums = [_store_block(block, entry.labels, stored) for block in blocks(shape)]
                described |= {"shape": shape, "checksums": checksums}
            np.savez(claim.folder / "arrays.npz", *entry.arrays, **described)
            shutil.rmtree(path, ignore_errors=True)
            patiently(claim.folder.rename, path)
        finally:
            claim.release()

    def _load(self, path: Path) -> Stored | None:
        """None for an entry that is missing, or damaged in any byte that matters."""
        with suppress(*_DAMAGE), zipfile.ZipFile(path / "arrays.npz") as archive:
            self._budget.require((path / "arrays.npz").stat().st_size, "Reusing earlier measurements")
            found = {name.removesuffix(".npy"): _checked_array(archive, name) for name in archive.namelist()}
            arrays = [found[f"arr_{index}"] for index in range(found["count"])]
            labels = self._load_labels(path, found["shape"], found["checksums"]) if "shape" in found else None
            return Stored(arrays, labels)
        return None

    def _load_labels(self, path: Path, shape: np.ndarray, checksums: np.ndarray) -> Raster:
        """A copy, since a later run may drop the entry while these labels are still in use."""
        stored = DiskRaster(path / "labels", (shape[0], shape[1]), LABEL)
        labels = self._budget.new_raster(stored.shape, LABEL)
        tasks = list(zip(blocks(stored.shape), checksums.tolist(), strict=True))
        list(self._threads.map(_load_block, tasks, stored, labels))
        return labels


@cache
def program_key() -> str:
    """Changes with oboa's version, with any edit to its source, and with the libraries that shape results."""
    stamps = []
    for folder, below, names in os.walk(Path(oboa.__file__).parent):
        # Compiled code makes up most of the files, and listing it would delay every run.
        below[:] = sorted(set(below) - {"__pycache__"})
        stamps += [(name, stamp_of(Path(folder, name))) for name in sorted(names) if name.endswith(".py")]
    return key_of(oboa.__version__, repr(stamps), [version(name) for name in _LIBRARIES])


def _entry_name(key: object) -> str:
    return key_of(program_key(), key)


def _checked_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        # The checksum is tested at the member's end. numpy parses the header first, and may trip over it.
        try:
            return np.lib.format.read_array(member)
        finally:
            member.read()


def _store_block(block: Window, labels: Raster, stored: DiskRaster) -> int:
    copy_block(block, labels, stored)
    return stored.checksum(block)


def _load_block(task: tuple[Window, int], stored: DiskRaster, labels: Raster) -> None:
    block, checksum = task
    if stored.checksum(block) != checksum:
        raise ValueError("damaged")
    copy_block(block, stored, labels)
