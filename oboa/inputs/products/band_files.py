"""Gives files that were taken out of a product the factors, fill and codes that they had in it."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path, PurePath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.datasets import is_remote, locate, read_bytes
from oboa.inputs.folders import without_query
from oboa.inputs.pixels.sources import BandHeader, RasterSource
from oboa.inputs.products import sensors
from oboa.inputs.products.landsat import QA_FILL
from oboa.inputs.products.product import UNKNOWN
from oboa.inputs.products.sentinel2 import read_factors, unsaturated
from oboa.runtime.blocks import Window
from oboa.runtime.keys import key_of

_LANDSAT_BAND = re.compile(
    r"(L[COTEM]0\d)_\w+_\d{8}_\d{8}_0\d_(?:\w\w_)??(?:S([RT])_)?B(\d+(?:_VCID_\d)?)(?!\d)", re.I
)
# Only Collection 2 names its files like this, but a file that has lost its product's name may be rescaled.
_RENAMED_LANDSAT_BAND = re.compile(r"(?<![a-z])SR_B\d(?!\d)", re.I)
_RENAMED_LANDSAT_HEAT = re.compile(r"(?<![a-z])ST_B(6|10)(?!\d)", re.I)
_SENTINEL2_BAND = re.compile(r"T\d\d[A-Z]{3}_\d{8}T\d{6}_(B\d[\dA])(?![a-z\d])", re.I)
# Archives in the cloud name a file by its band alone, as JPEG 2000 or under the name of its product.
_SHORT_SENTINEL2_BAND = re.compile(
    r"(?:/|^)(B\d[\dA])(?:_\d\dm)?\.jp2$|S2[A-D]_\w+(?:\.SAFE)?[/_](B\d[\dA])(?:_\d\dm)?\.\w+$", re.I
)
# Of the missions that store unsigned 16-bit numbers, only Sentinel-2 counts its bands from B01. Landsat has a
# B10 and a B11 too, but its files' names start with the mission's.
_BARE_SENTINEL2_BAND = re.compile(r"(?!L[COTEM]\d)(?:.*_(?=B))?([Bb](?:0[1-9]|8[Aa]|1[0-2]))(?:_.*)?\.\w+")
_BASELINE = re.compile(r"S2[A-Z]_MSIL\w\w_\d{8}T\d{6}_N(\d\d)(\d\d)_")
# A quality band's name stands at the end of its file's name, or straight after the name of its product.
_QUALITY_WORDS = r"(SCL|QA_PIXEL|PIXEL_QA|QA_RADSAT|SR_QA_AEROSOL|SR_CLOUD_QA|BQA|QA60|Fmask)"
_QUALITY_FILE = re.compile(
    rf"(?<![a-z\d]){_QUALITY_WORDS}(?:_\d\dm)?\.\w+$|(?:T\d{{6}}|_0\d_(?:T1|T2|RT))_{_QUALITY_WORDS}(?![a-z\d])",
    re.I,
)
_KELVIN_SCALE, _KELVIN_OFFSET = sensors.LANDSAT_KELVIN
_VRT_ARITHMETIC = {"ScaleRatio", "ScaleOffset", "Exponent", "LUT", "Kernel"}
# A Level-2A band file lies this many folders below its product's metadata, at most.
_DEPTH_IN_SAFE = 5
# A file is probed at these shares of the way down and across, so many pixels to each side.
_PROBED_PLACES, _PROBE_REACH = (0.5, 0.25, 0.75), 16


def with_product_meaning(
    source: RasterSource, metadata: str | None, names: Sequence[str] = ()
) -> list[RasterSource]:
    """The source as its name describes it. Quality bands among other bands become a source of their own.

    `metadata` is the Sentinel-2 metadata file that the user gave, and `names` are the user's for the bands.
    """
    members = _files_in_vrt(source) or [[source.label] * (len(source.bands) == 1)] * len(source.bands)
    called = names if len(names) == len(source.bands) else [""] * len(source.bands)
    kinds = [
        next(filter(sensors.is_quality, (band.description, name, *map(_quality_in_name, files[:1]))), "")
        for band, name, files in zip(source.bands, called, members, strict=True)
    ]
    if members == [[source.label]]:
        return [_as_codes(source, kinds[0]) if kinds[0] else _as_named(source, metadata)]
    return list(_quality_apart(_as_stacked(source, members, metadata), kinds))


def _quality_in_name(name: str) -> str:
    match = _QUALITY_FILE.search(PurePath(without_query(name)).name)
    return match[1] or match[2] if match else ""


def _files_in_vrt(source: RasterSource) -> list[list[str]]:
    """For each band of a local VRT, the files whose numbers it passes on unchanged; otherwise empty."""
    if not (source.label.lower().endswith(".vrt") and Path(source.label).is_file()):
        return []
    try:
        bands = ElementTree.parse(source.label).findall("VRTRasterBand")
    except ElementTree.ParseError:  # GDAL's parser is the more lenient.
        return []
    folder, files = Path(source.label).parent, []
    for band in bands:
        is_changed = band.get("subClass") or any(part.tag in _VRT_ARITHMETIC for part in band.iter())
        names = [] if is_changed else band.iterfind("*/SourceFilename")
        files.append([locate(each.text or "", folder) for each in names])
    return files if len(files) == len(source.bands) else []


def _as_stacked(source: RasterSource, members: list[list[str]], metadata: str | None) -> RasterSource:
    """A stack of bands, each with the meaning of the files that it is made of, or else of its description."""
    headers, paths, note = [], list(source.paths), ""
    for band, files in zip(source.bands, members, strict=True):
        names = files or [band.description] * (source.dtype == np.uint16)
        parts = [_as_named(replace(source, label=name, bands=(band,), paths=()), metadata) for name in names]
        meanings = {part.bands[0] for part in parts} or {band}
        if len(meanings) > 1 and len({(each.scale, each.offset) for each in meanings}) > 1:
            raise OboaError(
                f"{source.label} joins files that differ in their factors, as Sentinel-2's baselines do. "
                "List the files or their products as the path, in place of the VRT."
            )
        headers.append(parts[0].bands[0] if parts else band)
        paths += [path for part in parts for path in part.paths]
        note = note or next((part.note for part in parts), "")
    if tuple(headers) == source.bands:
        return source
    return replace(source, bands=tuple(headers), paths=tuple(paths), note=note, key=key_of(source, headers))


def _as_named(source: RasterSource, metadata: str | None) -> RasterSource:
    """A single band with the factors and fill that its file's name stands for."""
    file = PurePath(without_query(source.label)).name
    landsat, is_heat = _LANDSAT_BAND.search(file), _RENAMED_LANDSAT_HEAT.search(file)
    is_renamed = is_heat or _RENAMED_LANDSAT_BAND.search(file)
    band = _sentinel2_band_in(source.label, metadata) or _bare_sentinel2_band(source, file)
    source = _with_role(source, file)
    if not (landsat or is_renamed or band) or not _holds_stored_numbers(source, file):
        return source
    if landsat:
        is_thermal = source.bands[0].role == "thermal"
        factors = sensors.LANDSAT_KELVIN if is_thermal else sensors.LANDSAT_REFLECTANCE
        is_level_2 = landsat[2] or "_L2S" in file.upper()
        return _with_factors(source, factors if is_level_2 else None, "as in every Landsat Level-2 product")
    if is_renamed:
        scale = _KELVIN_SCALE if is_heat else sensors.LANDSAT_REFLECTANCE[0]
        return _with_factors(source, (scale, UNKNOWN), "")
    return _sentinel2_band(source, band, metadata)


def _sentinel2_band_in(name: str, metadata: str | None) -> str:
    """The band of Sentinel-2 that a file holds, such as "B04", or "" if nothing says that it holds one."""
    path = without_query(name).replace("\\", "/")
    file = path.rpartition("/")[2]
    if match := _SENTINEL2_BAND.search(file) or _SHORT_SENTINEL2_BAND.search(path):
        return str(match[match.lastindex or 0]).upper()
    is_in_product = metadata or ("/IMG_DATA/" in path and path.lower().endswith(".jp2"))
    # All bands of reflectance have the same factors, so any stands for one that has been renamed.
    return "B04" if is_in_product and not re.search("AOT|WVP", file, re.I) else ""


def _bare_sentinel2_band(source: RasterSource, file: str) -> str:
    """The band in a name such as B04.tif, unless the file's own header says what its numbers are."""
    match, band = _BARE_SENTINEL2_BAND.fullmatch(file), source.bands[0]
    is_untagged = (band.scale, band.offset) == (1, 0) and source.categories is None
    return match[1].upper() if match and is_untagged and source.dtype.kind != "i" else ""


def _holds_stored_numbers(source: RasterSource, file: str) -> bool:
    """Products store 16-bit integers, or bytes in old Level-1. A GIS often copies those into floats."""
    if source.dtype.kind != "f":
        return source.dtype.itemsize > 1 or "_L1" in file.upper()
    with closing(probed_values(source)) as patches:
        values = next(patches, None)
    return values is not None and bool(values.max() > 100 and not (values % 1).any())


def probed_values(source: RasterSource) -> Generator[np.ndarray, None, None]:
    """The stored numbers above 0 in each of a few small patches that has any."""
    rows, cols = source.grid.shape
    with source.reading(2**24) as read:
        for down, across in product(_PROBED_PLACES, repeat=2):
            top, left = int(down * rows), int(across * cols)
            values, _ = read(Window(top, left, top, left).grown(_PROBE_REACH).clipped((rows, cols)))
            if (values := values[(values > 0) & (values != source.bands[0].nodata)]).size:
                yield values


def with_user_factors(
    name: str, source: RasterSource, scale: float | None, offset: float | None
) -> RasterSource:
    """The source with the user's factors in place of its own. An unknown offset must be among them."""
    unknown = [band for band in source.bands if band.offset == UNKNOWN]
    band = min(unknown, key=lambda each: each.scale == _KELVIN_SCALE, default=source.bands[0])
    if unknown and offset is None:
        raise OboaError(_unknown_offset(name, source.label, band))
    if (source.categories is not None and band.aside) or (scale is None and offset is None):
        return source
    if scale is None and band.role not in ("", "thermal") and band.scale != 1 and abs(offset or 0) > 1:
        raise OboaError(
            f"The offset of '{name}' is added after the scale of {band.scale:g}, so it is in reflectance. "
            f"Write `offset: {(offset or 0) * band.scale:g}`, or give `scale:` too."
        )
    if scale is None and band.scale == 1 and source.dtype.kind in "iu" and 0 < abs(offset or 0) < 1:
        raise OboaError(
            f"{source.label} holds whole numbers and names no scale, so an offset of {offset:g} would hardly "
            f"change them. Give '{name}' its `scale:` too: 0.0001 for Sentinel-2, 0.0000275 for Landsat."
        )
    given: dict[str, Any] = {
        option: value for option, value in (("scale", scale), ("offset", offset)) if value is not None
    }
    # An offset that was asked for goes only to the bands that need it, and not to a thermal one beside them.
    bands = tuple(
        _completed(each, given, band) if each in unknown or not unknown else each for each in source.bands
    )
    return replace(source, bands=bands, key=key_of(source, bands), note=source.note if band.name else "")


def _completed(band: BandHeader, given: dict[str, Any], first: BandHeader) -> BandHeader:
    """A band with the user's factors, which are meant for the band `first`.

    Landsat's own offset says that the numbers are as downloaded, which holds for its temperatures too.
    """
    if (band.scale, band.offset) != (_KELVIN_SCALE, UNKNOWN):
        return replace(band, **given)
    if (given.get("scale", sensors.LANDSAT_REFLECTANCE[0]), given["offset"]) == sensors.LANDSAT_REFLECTANCE:
        return replace(band, offset=_KELVIN_OFFSET)
    return replace(band, **given) if first.scale == _KELVIN_SCALE else replace(band, scale=1, offset=0)


def formula(band: BandHeader) -> str:
    """A band's factors in words."""
    shift = f" {'-' if band.offset < 0 else '+'} {abs(band.offset):.6g}" if band.offset else ""
    return f"stored number x {np.format_float_positional(band.scale, 5, fractional=False, trim='-')}{shift}"


def _unknown_offset(name: str, label: str, band: BandHeader) -> str:
    if band.scale == sensors.SENTINEL2_SCALE:
        return (
            f"{label} is named as a band of Sentinel-2, but its product's metadata are not with it, so its "
            f"offset is unknown. Give the input '{name}' `offset: -0.1` for baseline 04.00 or later (N0400 "
            "and up in the product's name), or `offset: 0` for an earlier one or for harmonised data. In a "
            "command, use --offset. Or give the whole product as the path, or `raw: true` for no factors."
        )
    usual = _KELVIN_OFFSET if band.scale == _KELVIN_SCALE else sensors.LANDSAT_REFLECTANCE[1]
    return (
        f"{label} has a band named as in Landsat Level-2, but no product's name. If it holds the "
        f"numbers as downloaded, give the input '{name}' `offset: {usual:g}` (--offset in a command). "
        "Otherwise give its `scale:` and `offset:`, or `raw: true` to take the numbers as they are."
    )


def _quality_apart(source: RasterSource, kinds: Sequence[str]) -> Iterator[RasterSource]:
    """Runs of bands, in their order, with each quality band by itself."""
    run: list[int] = []
    for position, kind in enumerate(kinds):
        if kind:
            yield from [source.only(run)] if run else []
            yield _as_codes(source.only([position]), kind)
            run = []
        else:
            run.append(position)
    yield from [source.only(run)] if run else []


def _as_codes(source: RasterSource, kind: str) -> RasterSource:
    kind, own = kind.upper(), source.bands[0].nodata
    fill = {"SCL": 0, "QA_PIXEL": QA_FILL}.get(kind) if own is None else own
    names = source.categories or (sensors.SCENE_CLASSES if kind == "SCL" else {})
    name = "" if source.bands[0].description else kind
    return replace(source.with_bands(aside=True, nodata=fill, scale=1, offset=0, name=name), categories=names)


def _with_role(source: RasterSource, file: str) -> RasterSource:
    if match := _LANDSAT_BAND.search(file):
        return source.with_bands(role=sensors.landsat_roles(match[1]).get(match[3].upper(), ""))
    match = _SENTINEL2_BAND.search(file)
    return source.with_bands(role=sensors.sentinel2_role(match[1])) if match else source


def _with_factors(source: RasterSource, factors: tuple[float, float] | None, origin: str) -> RasterSource:
    """Both missions store fill as 0. Factors in the file's own header are left as they are."""
    band = source.bands[0]
    filled = source.with_bands(nodata=0) if band.nodata is None else source
    if factors is None or (band.scale, band.offset) != (1, 0):
        return filled
    scaled = filled.with_bands(scale=factors[0], offset=factors[1])
    return replace(scaled, note=f"values are the {formula(scaled.bands[0])}, {origin}, and fill is nodata.")


def _sentinel2_band(source: RasterSource, band: str, metadata: str | None) -> RasterSource:
    source = unsaturated(source) if source.dtype == np.uint16 else source
    stem = _SENTINEL2_BAND.search(source.label.rpartition("/")[2])
    for name in [metadata] if metadata else _metadata_above(source.label):
        try:
            content = read_bytes(name)
        except OboaError:
            if metadata:
                raise
            continue
        # Metadata that do not list the file belong to another product.
        if metadata or (stem and stem[0].encode() in content):
            listed = replace(source, paths=(*source.paths, *filter(Path.is_file, [Path(name)])))
            return _with_factors(
                listed, read_factors(content, name).get(band), "as the product's metadata say"
            )
    if (named := _BASELINE.findall(source.label)) and named[-1][0] != "99":
        factors = sensors.SENTINEL2_SCALE, sensors.sentinel2_offset(float(".".join(named[-1])))
        return _with_factors(source, factors, "as the baseline in the product's name says")
    return _with_factors(source, (sensors.SENTINEL2_SCALE, UNKNOWN), "")


def _metadata_above(name: str) -> list[str]:
    """Where the product's metadata would be: beside the file, or in a folder above it, in an archive too."""
    steps = [] if is_remote(name) else re.split(r"[/\\]", name)
    folders = ["/".join(steps[:-depth]) for depth in range(1, min(_DEPTH_IN_SAFE + 1, len(steps)))]
    return [f"{folder}/MTD_MSIL{level}.xml" for folder in folders for level in ("2A", "1C")]
