"""Lists and reads the small files of a folder, a zip or a tar, on disk or on a web server.

GDAL reads the pixels in such places by itself, but rasterio has no call that reads any other file there.
"""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from oboa.errors import OboaError

# No product's metadata comes near this size.
MOST_METADATA_BYTES = 2**26
_TIMEOUT_SECONDS = 60
# A request brings at least this much, since archives are read in many small pieces.
_BYTES_PER_REQUEST = 2**14
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")


def is_web(address: str) -> bool:
    return bool(re.match("https?://", address, re.I))


def without_query(address: str) -> str:
    return address.partition("?")[0] if is_web(address) else address


def has_archive_suffix(address: str) -> bool:
    return without_query(address).lower().endswith((".zip", *_TAR_SUFFIXES))


def read_file(address: str) -> bytes:
    """The content of a small file, given by its path or its http(s) address."""
    with _failures(address), _request(address) if is_web(address) else Path(address).open("rb") as stream:
        return _limited(stream, address)


@dataclass(frozen=True)
class Folder:
    """A folder or an archive, given by its path or its http(s) address. Members are relative POSIX paths."""

    address: str

    @cached_property
    def members(self) -> list[str]:
        """The files in an archive, or directly in a local folder. A web folder cannot be listed."""
        if self._is_packed:
            # macOS adds a hidden twin of every file to an archive.
            return [name for name in self._entries if not re.search(r"(^|/)\._", name)]
        with _failures(self.address):
            return [] if is_web(self.address) else sorted(each.name for each in Path(self.address).iterdir())

    def holds(self, member: str) -> bool:
        if self._is_packed:
            return member in self.members
        if is_web(self.address):
            return _is_served(self.dataset_name(member))
        return Path(self.address, member).is_file() and "://" not in member

    def read(self, member: str) -> bytes:
        if not self._is_packed:
            return read_file(self.dataset_name(member))
        if not self.holds(member):
            raise OboaError(f"{self.address} holds no file {member}. Check the name, and that it is whole.")
        with self._archive() as archive:
            if isinstance(archive, zipfile.ZipFile):
                return _limited(archive.open(member), member)
            return _limited(archive.extractfile(self._entries[member]) or io.BytesIO(), member)

    def dataset_name(self, member: str) -> str:
        """The name under which GDAL opens a member."""
        if self._is_packed and not self._is_zip and member in self._entries and self._has_long_name(member):
            entry, file = self._entries[member], f"{'/vsicurl/' * is_web(self.address)}{self.address}"
            is_plain = without_query(self.address).lower().endswith(".tar")
            return f"/vsisubfile/{entry.offset_data}_{entry.size},{'' if is_plain else '/vsigzip/'}{file}"
        if self._is_packed:
            archive = f"{{/vsicurl/{self.address}}}" if is_web(self.address) else self.address
            return f"/vsi{'zip' if self._is_zip else 'tar'}/{archive}/{member}"
        if not is_web(self.address):
            return str(Path(self.address, member))
        # A query holds the permission to read, where a server asks for one.
        base, mark, query = self.address.partition("?")
        return f"{base.rstrip('/')}/{member}{mark}{query}"

    def paths(self, *members: str) -> tuple[Path, ...]:
        """The local files that hold these members."""
        if is_web(self.address):
            return ()
        names = [self.address] if self._is_packed else map(self.dataset_name, members)
        return tuple(Path(name).resolve() for name in names)

    @cached_property
    def _entries(self) -> dict[str, Any]:
        """An archive's headers, by the names of its members."""
        with self._archive() as archive:
            if isinstance(archive, zipfile.ZipFile):
                return {each.filename.removeprefix("./"): each for each in archive.infolist()}
            return {each.name.removeprefix("./"): each for each in archive}

    def _has_long_name(self, member: str) -> bool:
        """GDAL does not read the PAX headers in which a tar may keep long names, as Sentinel-2 has them."""
        return "path" in self._entries[member].pax_headers

    @property
    def _is_packed(self) -> bool:
        return has_archive_suffix(self.address) and (is_web(self.address) or not Path(self.address).is_dir())

    @property
    def _is_zip(self) -> bool:
        return without_query(self.address).lower().endswith(".zip")

    @cached_property
    def _web_file(self) -> "_WebFile":
        return _WebFile(self.address)

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
        with _failures(self.address), ExitStack() as stack:
            stream: Any = self._web_file if is_web(self.address) else None
            stream = stream or stack.enter_context(Path(self.address).open("rb"))
            stream.seek(0)
            with zipfile.ZipFile(stream) if self._is_zip else tarfile.open(fileobj=stream) as archive:
                yield archive


class _WebFile(io.RawIOBase):
    """A file on a server, of which only the parts that are read are fetched, and each of them once."""

    def __init__(self, address: str) -> None:
        self._address, self._position = address, 0
        self._pieces: dict[int, bytes] = {}
        self._fetch(0, 1)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        self._position = self._size if size is None or size < 0 else min(start + size, self._size)
        pieces = range(start // _BYTES_PER_REQUEST, -(-self._position // _BYTES_PER_REQUEST))
        if missing := [piece for piece in pieces if piece not in self._pieces]:
            self._fetch(missing[0], missing[-1] + 1)
        content = b"".join(self._pieces[piece] for piece in pieces)
        return content[start % _BYTES_PER_REQUEST :][: max(0, self._position - start)]

    def _fetch(self, first: int, end: int) -> None:
        span = f"bytes={first * _BYTES_PER_REQUEST}-{end * _BYTES_PER_REQUEST - 1}"
        with _request(self._address, Range=span) as response:
            if not (sent := re.search(r"/(\d+)$", response.headers.get("Content-Range", ""))):
                raise OboaError(
                    f"The server of {self._address} cannot send parts of a file. Download it, and give that."
                )
            self._size, content = int(sent[1]), _limited(response, self._address)
        for piece in range(first, end):
            start = (piece - first) * _BYTES_PER_REQUEST
            self._pieces[piece] = content[start : start + _BYTES_PER_REQUEST]


def _request(address: str, **headers: str) -> Any:
    from urllib.request import Request, urlopen

    return urlopen(Request(address, headers=headers), timeout=_TIMEOUT_SECONDS)


def _is_served(address: str) -> bool:
    from urllib.error import HTTPError

    with _failures(address):
        try:
            _request(address, Range="bytes=0-0").close()
        except HTTPError as error:
            # Stores that may not be listed answer 403 for a file that is not there.
            if error.code not in (403, 404):
                raise
            return False
    return True


def _limited(stream: IO[bytes], name: str) -> bytes:
    content = stream.read(MOST_METADATA_BYTES + 1)
    if len(content) > MOST_METADATA_BYTES:
        raise OboaError(
            f"{name} is larger than {MOST_METADATA_BYTES >> 20} MB, too large for a product's metadata. "
            "Check that it is the right file."
        )
    return content


@contextmanager
def _failures(address: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
        # zipfile gives no words for a member that ends early.
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0] or "it ends too soon"
        raise OboaError(
            f"Cannot read {address}: {cause.rstrip('.:')}. Check the address, and that the file is whole."
        ) from error
