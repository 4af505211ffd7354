"""Temporary folders that a later run can clear away if, and only if, their owner has died."""

import secrets
import shutil
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

PREFIX = ".oboa-unfinished-"
_LOCK = "in-use"
_FURTHER_TRIES = 50


class Claim:
    """A folder for unfinished work, held by a lock that the system releases however the process ends.

    Attributes
    ----------
    folder : an empty folder, which goes when this is released or forgotten.
    publishing : whether its files are being moved into place or back, which must not be cut short.
    """

    publishing = False

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        clear_abandoned(parent)
        # Until it has its `folder`, a claim looks like one whose owner was killed, and may be cleared away.
        for _ in range(_FURTHER_TRIES):
            # Windows denies access to a folder that is being removed.
            with suppress(FileNotFoundError, PermissionError):
                self._begin(parent)
                return
        self._begin(parent)

    def _begin(self, parent: Path) -> None:
        root = parent / f"{PREFIX}{secrets.token_hex(4)}"
        # On Windows, files that move out of a private folder would stay closed to their user's colleagues.
        root.mkdir(0o777 if sys.platform == "win32" else 0o700)
        lock = (root / _LOCK).open("wb", buffering=0)
        self.folder = root / "files"
        self.release = weakref.finalize(self, _remove, root, lock)
        try:
            # Others clear files only if their lock file has this text, in case locks do not work here.
            if _take(lock, wait=True):
                lock.write(b"oboa")
            # Only the holder of a lock removes its file, so one that is still there now will stay.
            (root / _LOCK).stat()
            self.folder.mkdir()
        except OSError:
            self.release()
            raise


def clear_abandoned(parent: Path) -> None:
    """Remove the claimed folders of processes that were killed, at whatever point."""
    for root in parent.glob(PREFIX + "[0-9a-f]" * 8):
        with suppress(OSError):
            _clear_if_abandoned(root)


def _clear_if_abandoned(root: Path) -> None:
    # A living claim has its lock file before and after its files, so the order of these two looks matters.
    had_files = (root / "files").exists()
    try:
        lock = (root / _LOCK).open("r+b")
    except FileNotFoundError:
        if had_files:
            shutil.rmtree(root)
        else:
            root.rmdir()
        return
    with lock:
        if _take(lock) and ((root / _LOCK).stat().st_size or not (root / "files").exists()):
            _remove(root, lock)


def _remove(root: Path, lock: IO[bytes]) -> None:
    # The lock goes last, so that the next run finishes a removal that was cut short. On Windows, any file
    # that is still open does that.
    shutil.rmtree(root / "files", ignore_errors=True)
    with suppress(OSError), lock:
        if (root / "files").exists():
            return
        if sys.platform == "win32":
            lock.close()
        (root / _LOCK).unlink()
        # A network drive keeps a file that is still open under another name.
        lock.close()
        shutil.rmtree(root)


def _take(lock: IO[bytes], *, wait: bool = False) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True
