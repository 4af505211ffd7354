"""What this process may use of the machine: cores, memory and a disk for scratch files."""

import ctypes
import gc
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

# For each version of cgroups: the files with the limit and the use, and the statistic of reclaimable cache.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
# glibc's names. Left alone, it raises its threshold as far as this once it has freed an array that large.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _REUSED_BYTES = -1, -3, 32_000_000

# False in the `oboa` command, where all of the process's memory counts against the cap.
has_host = ContextVar("has_host", default=True)


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, within any quota that a container sets."""
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = (
                    int(word) for name in names for word in (group / name).read_text("utf-8").split()
                )
                cores += [math.ceil(quota / period)] * (quota > 0)
    return min(cores)


def free_memory(root: Path = Path("/")) -> int:
    """The bytes that can still be taken, within any limit that a container or a batch system sets."""
    free = [psutil.virtual_memory().available]
    for group in _control_groups(root, "memory"):
        for limit, use, cache in _MEMORY_FILES:
            with suppress(OSError, ValueError):
                left = int((group / limit).read_text("utf-8")) - int((group / use).read_text("utf-8"))
                statistics = dict(
                    line.split() for line in (group / "memory.stat").read_text("utf-8").splitlines()
                )
                free.append(max(0, left + int(statistics.get(cache, 0))))
    return min(free)


def resident_memory() -> int:
    return psutil.Process().memory_info().rss


def return_freed_memory() -> None:
    """Hand back to the system what has been freed, which glibc otherwise keeps for each thread."""
    if library := _glibc():
        library.malloc_trim(0)


def reuse_freed_memory() -> None:
    """Let each block's arrays take the last one's place. New pages from the system cost a fault each."""
    if library := _glibc():
        library.mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        library.mallopt(_M_TRIM_THRESHOLD, 2 * _REUSED_BYTES)


def _glibc() -> ctypes.CDLL | None:
    return library if psutil.LINUX and hasattr(library := ctypes.CDLL(None), "malloc_trim") else None


def temporary_folder_on_disk() -> Path:
    """The system's temporary folder, unless that lives in memory, where spilling would save nothing."""
    usual = Path(tempfile.gettempdir())
    # Windows has no such folder, and listing its drives would wait for any that is on a lost network.
    if psutil.WINDOWS:
        return usual
    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    for folder in (usual, Path("/var/tmp"), Path.cwd()):
        path = folder.resolve()
        kind = next((kinds[place] for place in (path, *path.parents) if place in kinds), "")
        if kind not in ("tmpfs", "ramfs") and os.access(folder, os.W_OK):
            return folder
    return usual


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's Linux control group and of those above it, whose limits all apply."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text("utf-8").splitlines() if listing.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Making many dicts or lists sets off the garbage collector again and again, with nothing to collect."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
