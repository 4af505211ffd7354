"""What an input holds, told without decoding it. The cache, saved projects and watching all go by this."""

from __future__ import annotations

import hashlib
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oboa.errors import OboaError
from oboa.runtime.files.digests import file_digest
from oboa.runtime.keys import key_of, stamp_of, unique_key

# Of a larger input only samples are digested, since a run may read no more than a corner of it.
MOST_DIGESTED_BYTES = 2**30
# Up to this size, files are digested again when they are read, in case a change has left no other sign.
_MOST_REDIGESTED_BYTES = 2**24
_SAMPLES, _SAMPLE_BYTES = 16, 2**14
_SECONDS_FOR_A_SERVER = 20

# Files that share their stem with a file of this suffix, and belong to it.
_PARTS = {
    ".shp": (".dbf", ".shx", ".prj", ".cpg"),
    ".tab": (".dat", ".dbf", ".map", ".id"),
    ".mif": (".mid",),
    ".gml": (".xsd",),
}
# Endings that are added to a file's whole name. A GIS keeps its latest edits to a GeoPackage in "-wal".
_SIDECARS = (".msk", ".hdr", ".vat.dbf", "-wal", ".aux.xml", ".ovr")
# A GIS writes these when it merely shows a file. All that they can change is in the input's headers.
_WRITTEN_BY_VIEWERS = (".aux.xml", ".ovr")
_NO_DATA_FILE = re.compile(r".*\.(lock|gmac)|\.DS_Store|Thumbs\.db|desktop\.ini", re.I)
_ZARR_HEADERS = (".zarray", ".zgroup", ".zmetadata", "zarr.json")

Stamps = dict[Path, tuple[int, ...]]


class HeldArray(NamedTuple):
    """An array of the user's, which oboa does not copy, with its mask and their digest at the opening."""

    values: np.ndarray
    hidden: np.ndarray | None
    digest: str


class Fingerprint:
    """The files, URLs and arrays of an input, as they were when it was opened.

    Sizes and times are noted at once. Contents are digested on first use, so that checking a ruleset reads
    none. Times alone would not do: a copy can bring them along, and some disks keep no time of change.
    """

    def __init__(
        self, name: str, paths: Iterable[Path], urls: Iterable[str] = (), arrays: Iterable[HeldArray] = ()
    ) -> None:
        self._name = name
        self._stamps = stamps_by_path(paths)
        self._urls = list(dict.fromkeys(urls))
        self._array_digests = [array.digest for array in arrays]

    @property
    def paths(self) -> tuple[Path, ...]:
        """Each file or folder, followed by its parts in the order of their names."""
        listed = (
            each for path, stamps in self._stamps.items() for each in (path, *_in_order(_essential([stamps])))
        )
        return tuple(dict.fromkeys(listed))

    @cached_property
    def key(self) -> str:
        """Changes whenever the input's values may have. It is unique if a server will not say."""
        # Where the content is only sampled, or not read at all, the exact times have to speak for it.
        stamps = [
            stamp for file, stamp in self._all_stamps.items() if self._is_sampled(file) or _is_cosmetic(file)
        ]
        versions = [version or unique_key() for version in self._versions.values()]
        files = {str(file): digest for file, digest in self._digests.items()}
        return key_of(files, stamps, versions, self._array_digests)

    @property
    def record(self) -> dict[str, Any]:
        """Plain data that tells the input from any other, wherever its files lie."""
        files = [
            {"bytes": self._all_stamps[file][0], "digest": digest}
            | ({"changed": self._all_stamps[file][1] // 10**9} if self._is_sampled(file) else {})
            for file, digest in self._digests.items()
        ]
        return {"files": files, "arrays": self._array_digests, "versions": [*self._versions.values()]}

    @contextmanager
    def unchanged(
        self, paths: Sequence[Path] | None = None, url: str = "", array: HeldArray | None = None
    ) -> Iterator[None]:
        """Refuse what the block reads, by default all files, if it has changed since the opening."""
        paths = list(self._stamps if paths is None else self._stamps.keys() & paths)
        version = url and self._versions.get(url)
        self._require_same(paths)
        yield
        self._require_same(paths, redigested_bytes=_MOST_REDIGESTED_BYTES)
        if version and _version_of(url) not in (version, None):
            raise self._changed()
        if array and key_of(array.values, array.hidden) != array.digest:
            raise self._changed()

    @cached_property
    def _all_stamps(self) -> Stamps:
        return {file: stamp for stamps in self._stamps.values() for file, stamp in stamps.items()}

    @cached_property
    def _is_large(self) -> bool:
        stamps = _essential([self._all_stamps])
        return sum(stamp[0] for file, stamp in stamps.items() if not _is_zip(file)) > MOST_DIGESTED_BYTES

    def _is_sampled(self, file: Path) -> bool:
        return self._is_large and not _is_zip(file)

    @cached_property
    def _digests(self) -> dict[Path, str]:
        self._require_same(list(self._stamps))
        digests = {file: self._digest(file) for file in _essential([self._all_stamps])}
        self._require_same(list(self._stamps))
        return digests

    @cached_property
    def _versions(self) -> dict[str, str | None]:
        with ThreadPoolExecutor(8) as pool:
            return dict(zip(self._urls, pool.map(_version_of, self._urls), strict=True))

    def _digest(self, file: Path) -> str:
        try:
            if _is_zip(file):
                return _archive_digest(file)
            return _sampled_digest(file) if self._is_large else file_digest(file)
        except (OSError, zipfile.BadZipFile) as error:
            raise OboaError(f"Cannot read {file}: {error}. Check that it is whole and readable.") from error

    def _require_same(self, paths: Sequence[Path], redigested_bytes: int = -1) -> None:
        """Once there are digests they decide, so that a file which was only touched still counts."""
        before = _essential(self._stamps[path] for path in paths)
        now = _essential(stamps_by_path(paths).values())
        if "_digests" not in vars(self) or self._is_large or now.keys() != before.keys():
            same = now == before
        else:
            small = sum(stamp[0] for stamp in now.values()) <= redigested_bytes
            doubtful = [file for file in now if small or now[file] != before[file]]
            same = all(self._digest(file) == self._digests[file] for file in doubtful)
        if not same:
            raise self._changed()

    def _changed(self) -> OboaError:
        return OboaError(
            f"The input '{self._name}' has changed since it was opened, and old and new values must not "
            "mix. Run the ruleset again, or make a new project."
        )


def stamps_by_path(paths: Iterable[Path]) -> dict[Path, Stamps]:
    """For each file or folder, the stamps of all the files that make it up. A missing one has none."""
    folders: dict[Path, dict[str, Path]] = {}
    found: dict[Path, Stamps] = {}
    for path in paths:
        found[path] = {}
        for file in _files_of(path, folders):
            with suppress(OSError):
                stamp = stamp_of(file)
                # Merely opening a GeoPackage makes an empty "-wal", or sets the change time of a full one.
                if file == path or not file.name.endswith("-wal"):
                    found[path][file] = stamp
                elif stamp[0]:
                    found[path][file] = stamp[:2]
    return found


def _files_of(path: Path, folders: dict[Path, dict[str, Path]]) -> list[Path]:
    """`folders` keeps each folder's listing by lower-case name, since a mosaic has many tiles in one."""
    whole = path.parent if path.name in _ZARR_HEADERS else path
    if whole.is_dir():
        return _in_order(
            each for each in whole.rglob("*") if each.is_file() and not _NO_DATA_FILE.fullmatch(each.name)
        )
    if path.parent not in folders:
        folders[path.parent] = {each.name.lower(): each for each in sorted(path.parent.glob("*"))}
    name, stem, suffix = path.name.lower(), path.stem.lower(), path.suffix.lower()
    parts = _PARTS.get(suffix, () if suffix.startswith(".tif") else (".hdr",))
    wanted = [stem + ending for ending in parts] + [name + ending for ending in _SIDECARS]
    return [path, *filter(None, map(folders[path.parent].get, wanted))]


def _in_order(files: Iterable[Path]) -> list[Path]:
    """The same order on every system, since saved projects travel. Windows would ignore letter case."""
    return sorted(files, key=lambda file: file.parts)


def _is_cosmetic(file: Path) -> bool:
    return file.name.lower().endswith(_WRITTEN_BY_VIEWERS)


def _is_zip(file: Path) -> bool:
    return file.suffix.lower() == ".zip"


def _essential(groups: Iterable[Stamps]) -> Stamps:
    return {file: stamp for stamps in groups for file, stamp in stamps.items() if not _is_cosmetic(file)}


def _archive_digest(file: Path) -> str:
    """A zip lists a checksum for each member, so only that list is read."""
    with zipfile.ZipFile(file) as archive:
        return key_of([(member.filename, member.file_size, member.CRC) for member in archive.infolist()])


def _sampled_digest(file: Path) -> str:
    digest, size = hashlib.sha256(), file.stat().st_size
    last = max(size - _SAMPLE_BYTES, 0)
    with file.open("rb") as stream:
        for start in sorted({last * index // (_SAMPLES - 1) for index in range(_SAMPLES)}):
            stream.seek(start)
            digest.update(stream.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def _version_of(name: str) -> str | None:
    """The ETag by which a web server tells this content from any other; None if it gives none."""
    import http.client
    import urllib.request

    if not (url := re.fullmatch(r"(?:/vsicurl/)?(https?://.+)", name)):
        return None
    request = urllib.request.Request(url[1], method="HEAD")
    try:
        with urllib.request.urlopen(request, timeout=_SECONDS_FOR_A_SERVER) as reply:
            tag = reply.headers["ETag"]
    except (OSError, ValueError, http.client.HTTPException):  # GDAL reports a server that it cannot reach.
        return None
    return tag if tag and not tag.startswith("W/") else None
