"""Finds and opens GDAL datasets. Only a name that is itself a URL may reach the network."""

import html
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import rasterio
import rasterio.drivers
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from oboa.errors import OboaError
from oboa.inputs.folders import Folder, is_web

_URL = re.compile(r"(https?|ftps?|s3|gs|az)://|/vsi(curl|s3|gs|az|adls|oss|swift|hdfs|webhdfs)", re.I)
# What GDAL's names put before a file's path.
_PREFIX = re.compile(
    r"""(?:
        vrt://
        | /vsisubfile/[\d_]+,
        | /vsi\w+/\{?                               # an archive, as in /vsizip/maps.zip/soil.tif
        | (?:GTIFF_DIR|NITF_IM|PDF):(?:off:)?\d+:   # a driver and a page, as in GTIFF_DIR:2:scans.tif
        | DERIVED_SUBDATASET:\w+:
        | (?:[A-Z]\w+|netcdf|hdf5|zarr):"?          # a driver, as in NETCDF:"rain.nc":total
    )*""",
    re.VERBOSE,
)
# rasterio's own way to name a file in an archive, as in zip://maps.zip!soil.tif.
_ARCHIVE_URI = re.compile(r"(zip|tar|gzip)(?:\+file)?://([^!]*)!?/?(.*)", re.S)
_HDF4_SIGNATURE = b"\x0e\x03\x13\x01"
_VRT_SOURCE = re.compile(r"<Source(?:Filename|Dataset)[^>]*>([^<]*)", re.I)
# These drivers read from servers, or from wherever an index says.
_WEB_DRIVERS = {"DAAS", "EEDAI", "GTI", "HTTP", "KMLSUPEROVERLAY", "NGW", "OGCAPI", "PLMOSAIC", "PLSCENES"}
_WEB_DRIVERS |= {"PostGISRaster", "STACIT", "STACTA", "WCS", "WMS", "WMTS"}
_SETTINGS: dict[str, Any] = {
    "GDAL_NETCDF_ASSUME_LONGLAT": True,
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    # GDAL would otherwise leave a file of its own beside a .tar.gz.
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,
}

# Threads share the warning filters, so only one at a time may change them and put them back.
_SILENCING = threading.Lock()


def is_remote(source: str) -> bool:
    return bool(_URL.search(source))


def with_home(path: str | Path) -> str:
    """A path with the home folder in place of a leading ~. A name such as ~scene.tif stays as it is."""
    return os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises on such a name


def locate(source: str | Path, folder: str | Path = ".") -> str:
    """A path or GDAL dataset name with its file made absolute, counting from `folder`. URLs stay."""
    text = str(source)
    if _names_no_file(text):
        return text
    if uri := _ARCHIVE_URI.fullmatch(text):
        text = f"/vsi{uri[1]}/{uri[2]}/{uri[3]}".rstrip("/")
    elif text.startswith("file://"):
        text = unquote(re.sub(r"^file://(/(?=[A-Za-z]:))?", "", text))
    # A file's own name can look like a driver's prefix.
    prefix, path, rest = ("", text, "") if os.path.lexists(Path(folder, text)) else _split(text)
    file = Path(folder, with_home(path)).absolute()
    # Inside an archive GDAL takes no backslashes, even on Windows.
    return prefix + (file.as_posix() if "/vsi" in prefix else str(file)) + rest


def relative_to(source: str, folder: Path) -> str:
    """The reverse of `locate`. A file on another drive keeps its absolute path."""
    if _names_no_file(source):
        return source
    prefix, text, rest = _split(source)
    path, start = Path(text).parent.resolve() / Path(text).name, folder.resolve()
    relative = Path(os.path.relpath(path, start) if path.anchor == start.anchor else path)
    return prefix + relative.as_posix() + rest


def in_folder(name: str) -> tuple[Folder, str]:
    """The folder or archive that holds a file, and the file's path in it."""
    if is_web(name):
        address, mark, query = name.partition("?")
        folder, _, member = address.rpartition("/")
        return Folder(folder + mark + query), member
    prefix, path, rest = _split(name)
    if _file_of(name) is None:
        raise OboaError(f"{path} does not exist. Check the path and its spelling.")
    archive = next((each for each in (Path(path), *Path(path).parents) if each.is_file()), None)
    if not (prefix and archive):
        return Folder(str(Path(path).parent)), Path(path).name
    return Folder(str(archive)), rest.lstrip("}/") or Path(path).relative_to(archive).as_posix()


def read_bytes(name: str) -> bytes:
    """The content of a small file, which may lie in an archive."""
    folder, member = in_folder(name)
    return folder.read(member)


@contextmanager
def guarded(name: str) -> Iterator[rasterio.Env]:
    """Keep GDAL offline unless `name` is a URL, and turn its failures into an OboaError."""
    offline = {} if is_remote(name) else {"CPL_VSIL_CURL_ALLOWED_FILENAME": "none"}
    try:
        with rasterio.Env(**_SETTINGS, **offline) as env:
            yield env
    except RasterioError as error:
        if "HDF4" not in rasterio.drivers.raster_driver_extensions().values():
            _refuse_hdf4(name)
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise OboaError(
            f"Cannot read {name} as a raster: {str(cause).strip().rstrip('.')}. Check that the file is "
            "whole and that it opens in QGIS or gdalinfo."
        ) from error


def open_dataset(name: str, *, alone: bool = False) -> DatasetReader:
    """Open a dataset. The caller closes it, and reads from it inside `guarded`.

    On a server, a dataset that is `alone` is opened without the many requests for its side files.
    """
    settings = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"} if alone and is_remote(name) else {}
    with guarded(name) as environment, rasterio.Env(**settings), _SILENCING, warnings.catch_warnings():
        # A picture with no georeferencing is a valid input.
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        offline_drivers = [driver for driver in environment.drivers() if driver not in _WEB_DRIVERS]
        return DatasetReader(name, driver=None if is_remote(name) else offline_drivers)


@contextmanager
def opened(name: str, *, alone: bool = False) -> Iterator[DatasetReader]:
    """Open a dataset for a short look, such as at its header."""
    with guarded(name), open_dataset(name, alone=alone) as dataset:
        yield dataset


def goes_through_archive(name: str) -> bool:
    """Whether this names a zip or a tar, or a file in one."""
    return bool(re.search(r"^/vsi(zip|tar)/|\.(zip|tar)($|\?)", name, re.I))


def forget_downloads(name: str) -> None:
    """Empty GDAL's cache of a URL, which would otherwise serve old content for as long as the process lives.

    GDAL does that on closing a file that it was told not to cache. No driver needs to accept the file.
    """
    if is_remote(name):
        settings = rasterio.Env(CPL_VSIL_CURL_NON_CACHED="/vsi", GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR")
        with guarded(name), settings, suppress(RasterioError):
            DatasetReader(name, driver=["BMP"]).close()


def local_files(name: str) -> tuple[Path, ...]:
    """Every local file that a dataset reads. Refuses a missing one, and one that points to a server."""
    if _names_no_file(name):
        return ()
    files: dict[Path, None] = {}
    waiting, seen = [name], {name}
    while waiting:
        current = waiting.pop()
        file = _file_of(current)
        if file is None:
            raise OboaError(f"{_split(current)[1]} does not exist. Check the path and its spelling.")
        files[file] = None
        text = _markup(file)
        if text and "<VRTDataset" in text:
            _refuse_servers(name, [html.unescape(source) for source in _VRT_SOURCE.findall(text)])
        # A mosaic's tiles are not opened, as there may be thousands; only what may name further files is.
        if current == name or current.lower().endswith(".vrt") or re.search("<VRTDataset|<GDAL_W", text):
            with opened(current) as dataset:
                parts = [part for part in dataset.files if part not in seen]
            _refuse_servers(name, parts)
            seen.update(parts)
            waiting += parts
    return tuple(files)


def _names_no_file(name: str) -> bool:
    return is_remote(name) or name.startswith(("/vsimem/", "<VRTDataset"))


def _split(name: str) -> tuple[str, str, str]:
    """A dataset name as GDAL's prefix, a path, and whatever follows the path and must stay as it is."""
    match = _PREFIX.match(name)
    prefix = match[0] if match else ""
    # A quote or a brace in the prefix closes after the path. Without one, the last driver's mark ends it.
    ends = [end for start, end in (('"', '"'), ("{", "}"), ("vrt://", "?"), (":", ":/")) if start in prefix]
    path = name[len(prefix) :]
    # The search starts past a Windows drive's colon.
    end = min((place for end in ends if (place := path.find(end, 2)) > 0), default=len(path))
    return prefix, path[:end], path[end:]


def _file_of(name: str) -> Path | None:
    """The file on disk behind a dataset name, which may go on into an archive or to a variable."""
    path = _split(name)[1]
    if Path(path).exists():
        return Path(path).resolve()
    starts = (Path(path[: end.start()]) for end in re.finditer(r"[/\\:]", path))
    return next((start.resolve() for start in starts if start.is_file()), None)


def _refuse_hdf4(name: str) -> None:
    """The GDAL that comes with rasterio cannot read HDF4, in which MODIS and ASTER are delivered."""
    file = None if _names_no_file(name) else _file_of(name)
    if file and _head(file).startswith(_HDF4_SIGNATURE):
        raise OboaError(
            f"{file} is HDF4, which this build of GDAL cannot read. Convert it with one that can, such as "
            "that of QGIS: `gdal_translate -sds FILE.hdf layer.tif` writes a GeoTIFF for each of its layers."
        )


def _head(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(1024)
    except OSError:  # Some formats are folders. GDAL reports a file that cannot be read.
        return b""


def _markup(file: Path) -> str:
    """The text of an XML file, or "" for any other file."""
    return file.read_text("utf-8", errors="replace") if re.match(rb"\W*<", _head(file)) else ""


def _refuse_servers(name: str, sources: list[str]) -> None:
    for source in filter(_URL.search, sources):
        raise OboaError(
            f"{name} reads from {source}, and oboa goes online only for a URL given as an input's path. "
            "Give that URL as the path, or download the file."
        )
