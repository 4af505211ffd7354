"""STAC items as products. An item is plain JSON, and only a few of its fields matter here."""

import datetime
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urljoin

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.datasets import in_folder, is_remote, locate
from oboa.inputs.folders import is_web, read_file, without_query
from oboa.inputs.pixels.band_names import identifier
from oboa.inputs.pixels.raster_files import file_source
from oboa.inputs.products import sensors
from oboa.inputs.products.band_files import probed_values
from oboa.inputs.products.landsat import MTL, QA_FILL, read_landsat
from oboa.inputs.products.product import UNKNOWN, Product, ProductBand
from oboa.inputs.products.sentinel2 import unsaturated

# A search that finds more than this is refused before any raster is opened.
MOST_ITEMS = 500
# An item names its version near its start, or near its end if its keys are sorted.
_BYTES_SEARCHED = 2**18
# With the offset still in it, this stored number would be a reflectance of -0.03, which no ground has.
_LEAST_SHIFTED = 700
_RASTER = re.compile(r"image/(tiff|jp2|vnd\.stac\.geotiff|x\.geotiff)|\.(tiff?|jp2|vrt|img)$", re.I)
_PICTURE_ROLES = {"thumbnail", "overview", "visual"}
_COMMON_NAMES = {
    "swir16": "swir1",
    "swir22": "swir2",
    "lwir": "thermal",
    "lwir11": "thermal",
    "lwir12": "thermal2",
}

Json = Mapping[str, Any]


def is_stac(address: str) -> bool:
    """Whether a path holds STAC, or a URL looks as if it did. This makes no request."""
    if is_web(address):
        return bool(re.search(r"\.(geo)?json$|/items(/[^/]*)?$|/search$", without_query(address), re.I))
    path = Path(address)
    if path.suffix.lower() not in (".json", ".geojson") or not path.is_file():
        return False
    with path.open("rb") as stream:
        head = stream.read(_BYTES_SEARCHED)
        stream.seek(max(0, path.stat().st_size - _BYTES_SEARCHED))
        return b'"stac_version"' in head + stream.read()


def is_stac_object(source: object) -> bool:
    """Whether this is an Item or an ItemCollection of pystac."""
    return type(source).__module__.startswith("pystac") and hasattr(source, "to_dict")


def read_stac(source: Any, *, online: bool) -> list[Product]:
    """The products of an item or a collection of items, given by a path, a URL or an object of pystac.

    An item in a local file may send oboa to a server only if `online` is set.
    """
    if is_stac_object(source):
        items = [
            (item.to_dict(transform_hrefs=False), item.get_self_href() or "") for item in _iterable(source)
        ]
        return [
            _Item(item, address, online or not address or is_web(address), ()).product()
            for item, address in items
        ]
    products: list[Product] = []
    paths = () if is_web(source) else (Path(source).resolve(),)
    try:
        found = list(_items(source))
        for item, address in found:
            products.append(_Item(item, address, online or is_web(source), paths).product())
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise OboaError(
            f"Cannot read {source} as STAC: {cause}. Give an item, or the items that a search returns."
        ) from error
    if not products:
        raise OboaError(f"{source} lists no STAC items. Widen the search that made it.")
    return products


def _iterable(source: Any) -> Any:
    return [source] if hasattr(source, "properties") else source


def _items(source: str) -> Iterator[tuple[Json, str]]:
    """Each item with the address that its assets count from. The pages of a server's answer are followed."""
    address, count = source, 0
    while address:
        page = json.loads(read_file(address))
        if page.get("type") not in ("Feature", "FeatureCollection"):
            raise ValueError(f"it is a {page.get('type', 'catalog')}")
        items = page.get("features", [page])
        if (count := count + len(items)) > MOST_ITEMS:
            raise OboaError(f"{source} lists more than {MOST_ITEMS} items. Narrow the search.")
        yield from ((item, address) for item in items)
        following = [link["href"] for link in page.get("links", []) if link.get("rel") == "next"]
        more = following and page.get("features") and is_web(source)
        address = urljoin(address, following[0]) if more else ""
        if address and not is_web(address):
            raise ValueError(f"its next page, {address}, is not on a web server")


class _Item:
    """One item, with what its properties say of the mission that made it."""

    def __init__(self, item: Json, address: str, online: bool, paths: tuple[Path, ...]) -> None:
        self.title, self.assets, self.properties = str(item["id"]), item["assets"], item["properties"]
        self.address, self.online, self.paths = address, online, paths
        mission = " ".join(str(self._property(key) or "") for key in ("platform", "constellation"))
        # The harmonised products of both missions have factors and codes of their own.
        about = "" if self.title.startswith("HLS") else f"{self.title} {mission} {item.get('collection')}"
        self.is_sentinel2 = bool(re.search("sentinel.?2|^S2[A-D]_", about, re.I))
        self.is_landsat = bool(re.search(r"landsat|^L[COTEM]0\d_", about, re.I))

    def product(self) -> Product:
        if re.match(r"L\w0\d_L1", self.title):
            return self._landsat_level_1()
        listed = [
            (band, asset["href"]) for key, asset in self._raster_assets() for band in self._bands(key, asset)
        ]
        if not listed:
            raise OboaError(
                f"The STAC item {self.title} has no raster assets. Check that it is the right one."
            )
        bands: dict[str, ProductBand] = {}
        for band, href in listed:
            if band.name not in bands and (file := self._file(href)):
                bands[band.name] = replace(band, file=file)
        if not bands:
            raise self._out_of_reach(listed[0][1])
        if self._property("boa_offset_applied") is False and _has_lost_offset(bands.get("red")):
            bands = {
                name: replace(each, offset=0) if _is_shifted_tiff(each) else each
                for name, each in bands.items()
            }
        absent = tuple(dict.fromkeys(band.name for band, _ in listed if band.name not in bands))
        taken = self.properties.get("datetime") or self.properties.get("start_datetime")
        elevation, azimuth = self._property("sun_elevation"), self._property("sun_azimuth")
        if (zenith := self._property("mean_solar_zenith")) is not None and elevation is None:
            elevation, azimuth = 90 - zenith, self._property("mean_solar_azimuth")
        names = {band.name for band, _ in listed}
        is_level_2a = "scl" in names or (self.is_sentinel2 and "L2A" in self.title.upper())
        quality = "scl" if is_level_2a else "qa" if self.is_landsat else ""
        # The items of Sentinel-2's Level-1C list no mask at all.
        lacking = f"its {quality} band" if quality else "a cloud mask" if self.is_sentinel2 else ""
        return Product(
            title=self.title,
            quantity="reflectance" if self.is_sentinel2 or self.is_landsat else "values",
            bands=tuple(bands.values()),
            date=datetime.date.fromisoformat(taken[:10]) if taken else None,
            sun=None if elevation is None or azimuth is None else (float(elevation), float(azimuth)),
            paths=self.paths,
            quality=quality,
            lacking=lacking if quality not in bands else "",
            absent=absent,
        )

    def _property(self, name: str) -> Any:
        """A property under any extension's prefix, since these changed between versions of STAC."""
        return next((value for key, value in self.properties.items() if key.rpartition(":")[2] == name), None)

    def _landsat_level_1(self) -> Product:
        """Only the MTL file has the factors that turn Level-1 numbers into reflectance."""
        hrefs = [asset["href"] for asset in self.assets.values() if MTL.fullmatch(_file_name(asset["href"]))]
        for file in filter(None, map(self._file, hrefs)):
            return read_landsat(*in_folder(file))
        if hrefs:
            raise self._out_of_reach(hrefs[0])
        raise OboaError(f"The STAC item {self.title} lists no MTL file. Download the product, and give that.")

    def _raster_assets(self) -> list[tuple[str, Json]]:
        """The assets with pixels, the best first where several hold the same band."""
        rasters = [
            (key, asset)
            for key, asset in self.assets.items()
            if _RASTER.search(asset.get("type") or _file_name(asset["href"]))
        ]
        data = [
            (key, asset)
            for key, asset in rasters
            if not _PICTURE_ROLES & {key.split("-")[0], *asset.get("roles", [])}
        ]
        pictures = [(key, asset) for key, asset in rasters if "visual" in {key, *asset.get("roles", [])}]
        return sorted(data or pictures, key=lambda each: _rank(*each))

    def _bands(self, key: str, asset: Json) -> Iterator[ProductBand]:
        """An asset's bands, of which those of Sentinel-2 and Landsat get what their items leave unsaid."""
        entries = self._entries(asset)
        if len(entries) > 1 and (self.is_sentinel2 or self.is_landsat) and re.match("tci|visual", key, re.I):
            return
        for position, entry in enumerate(entries):
            own = (
                entry.get("common_name")
                or entry.get("name")
                or (key if len(entries) == 1 else f"{key}_{position + 1}")
            )
            name = identifier(_COMMON_NAMES.get(own, own), "band")
            classes = entry.get("classes") or asset.get("classification:classes") or []
            codes = {int(each["value"]): str(each.get("name") or each["value"]) for each in classes}
            is_quality = (
                sensors.is_quality(name)
                or codes
                or "bitfields" in entry
                or "classification:bitfields" in asset
            )
            nodata = entry.get("nodata")
            band = ProductBand(
                name,
                "",
                entry.get("scale"),
                entry.get("offset"),
                None if nodata is None else float(nodata),
                position,
                codes if is_quality else None,
            )
            if self.is_sentinel2 or key.lower() == "scl":
                yield from self._sentinel2_band(band, [entry.get("name", ""), *re.split("[-_]", key)], asset)
            else:
                yield from (
                    _landsat_band(band, f"{key} {_file_name(asset['href'])}") if self.is_landsat else [band]
                )

    def _entries(self, asset: Json) -> list[dict[str, Any]]:
        """What an asset says of each of its bands, under keys without their extension's prefix."""
        shared = {key: value for key, value in asset.items() if key.startswith("raster:") or key == "nodata"}
        lists = [asset.get(key) or [] for key in ("eo:bands", "raster:bands", "bands")]
        entries: list[dict[str, Any]] = [dict(shared) for _ in range(max(1, *map(len, lists)))]
        for listed in lists:
            for entry, described in zip(entries, listed, strict=False):
                # Before version 1.0, an asset pointed into a list among the item's properties.
                entry |= self.properties["eo:bands"][described] if isinstance(described, int) else described
        return [{key.rpartition(":")[2]: value for key, value in entry.items()} for entry in entries]

    def _sentinel2_band(self, band: ProductBand, words: list[str], asset: Json) -> Iterator[ProductBand]:
        role = next(filter(None, map(sensors.sentinel2_role, words)), "")
        role = role or (band.name if band.name in sensors.SENTINEL2_BANDS.values() else "")
        others = {word.lower() for word in words} & {"scl", "aot", "wvp"}
        if "scl" in others:
            yield replace(band, name="scl", nodata=0, codes=sensors.SCENE_CLASSES)
        elif others:
            yield replace(band, name=others.pop(), scale=band.scale or 1e-3, nodata=0)
        elif role:
            offset, baseline = band.offset, self._baseline()
            # Earth Search lists the offset even for the GeoTIFFs from which it has already taken it off.
            if self._property("boa_offset_applied") and "jp2" not in _file_name(asset["href"]):
                offset = 0
            elif offset is None and baseline:
                offset = sensors.sentinel2_offset(float(baseline))
            elif offset is None and not band.scale:
                offset = UNKNOWN
            scale = band.scale or sensors.SENTINEL2_SCALE
            yield replace(band, name=role, scale=scale, offset=offset or 0, nodata=0, finish=unsaturated)

    def _baseline(self) -> str:
        """The processing baseline of a Sentinel-2 item, such as 05.10, or "" if nothing gives it."""
        if stated := self._property("processing_baseline") or self.properties.get("processing:version"):
            return str(stated)
        named = re.search(r"_N(\d\d)(\d\d)_", f"{self.title} {self._property('product_uri')}")
        return ".".join(named.groups()) if named else ""

    def _file(self, href: str) -> str:
        """Where to read an asset, or "" if it is out of reach. A local copy is preferred to a server."""
        if is_web(self.address):
            href = urljoin(self.address, href)
            if not re.match(r"(https?|s3|gs|az)://", href):
                raise OboaError(
                    f"The STAC item {self.title} is on a server, yet names the local file {href}."
                    " Download the item and its assets."
                )
            return href
        folder = Path(self.address).parent
        if not is_remote(href):
            file = locate(href, folder)
            return file if file.startswith("/vsi") or Path(file).exists() else ""
        # A name such as B04.tif could be any item's, so it counts only in a folder named after this one.
        name = _file_name(href)
        is_own = re.search(r"\d{8}", name) or folder.name == self.title
        copies = [folder / self.title / name, *([folder / name] if is_own else [])] if self.address else []
        return next((str(copy) for copy in copies if copy.is_file()), href if self.online else "")

    def _out_of_reach(self, href: str) -> OboaError:
        if not is_remote(href):
            return OboaError(
                f"The STAC item {self.title} names {href}, which does not exist. Download it too."
            )
        return OboaError(
            f"The STAC item {self.title} names {without_query(href)}, and a local file sends oboa to a "
            "server only if you allow it. Add `online: true` to the input (--online in a command), or "
            f"download the assets into a folder {self.title} beside it."
        )


def _is_shifted_tiff(band: ProductBand) -> bool:
    return band.offset == sensors.SENTINEL2_OFFSET and "jp2" not in _file_name(band.file)


def _has_lost_offset(red: ProductBand | None) -> bool:
    """Whether Earth Search has taken the offset off a file, though its item denies that, as some do."""
    if red is None or not _is_shifted_tiff(red):
        return False
    with closing(probed_values(file_source(red.file, in_product=True))) as patches:
        return any(np.median(values) < _LEAST_SHIFTED for values in patches)


def _landsat_band(band: ProductBand, names: str) -> Iterator[ProductBand]:
    for ending, name in sensors.LANDSAT_QUALITY.items():
        if ending in names.upper() or band.name == name:
            yield replace(band, name=name, codes={}, nodata=QA_FILL if name == "qa" else None)
            return
    name = "nir" if band.name == "nir08" else band.name
    if name in (*sensors.STACK, "coastal", "pan", "cirrus", "nir09", "thermal", "thermal2"):
        level_2 = re.search(r"S([RT])_B\d", names.upper())
        if level_2 and band.scale is None:
            scale, offset = sensors.LANDSAT_REFLECTANCE if level_2[1] == "R" else sensors.LANDSAT_KELVIN
            band = replace(band, scale=scale, offset=offset)
        yield replace(band, name=name, nodata=0)


def _file_name(href: str) -> str:
    return PurePosixPath(without_query(href)).name


def _rank(key: str, asset: Json) -> tuple[float, bool]:
    """Finer pixels come first, and then GeoTIFF, which is quicker to read than JPEG 2000."""
    named = re.search(r"(\d+)m$", key)
    size = abs(asset["proj:transform"][0]) if "proj:transform" in asset else asset.get("gsd")
    return size or (int(named[1]) if named else 0), "jp2" in _file_name(asset["href"])
