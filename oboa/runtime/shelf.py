"""Passes large values between a cluster's processes as files, so that its scheduler carries only names."""

import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from oboa.runtime.memory.chunks import ScratchError

MOST_BYTES_IN_A_TASK = 32_000


class Shelved(NamedTuple):
    """A value, or its pickle, or the file that holds its pickle."""

    value: Any = None
    pickled: bytes | None = None
    file: Path | None = None

    def get(self) -> Any:
        pickled = self.file.read_bytes() if self.file else self.pickled
        return self.value if pickled is None else pickle.loads(pickled)

    def discard(self) -> None:
        # A file that Windows keeps, because something has it open, goes later with its shelf.
        if self.file:
            with suppress(OSError):
                self.file.unlink()


class Shelf(NamedTuple):
    """A private scratch folder. Without a cluster there is none, and nothing is copied."""

    folder: Path | None

    def put(self, value: Any, pack: Callable[[Any], bytes] = pickle.dumps) -> Shelved:
        if self.folder is None:
            return Shelved(value)
        if len(pickled := pack(value)) <= MOST_BYTES_IN_A_TASK:
            return Shelved(pickled=pickled)
        file = self.folder / uuid.uuid4().hex
        try:
            file.write_bytes(pickled)
        except OSError as error:
            raise ScratchError(self.folder, error) from error
        return Shelved(file=file)
