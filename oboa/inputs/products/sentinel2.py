"""Sentinel-2 products of Level-1C and Level-2A in the SAFE layout.

GDAL's own driver for them serves each resolution as a separate dataset, and leaves out the offset, the
cloud mask of Level-1C and the sun. So the metadata are read here, and GDAL decodes the band files.
"""

import datetime
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.folders import Folder
from oboa.inputs.pixels.sources import Pixels, RasterSource, also_hidden
from oboa.inputs.products.level_1c_masks import classification_mask, outline_mask
from oboa.inputs.products.product import Product, ProductBand
from oboa.inputs.products.sensors import SCENE_CLASSES, SENTINEL2_BANDS, SENTINEL2_SHIFTED_BASELINE
from oboa.runtime.blocks import Window

# The second form is that of products made before December 2016.
MTD = re.compile(r"MTD_MSIL(1C|2A)\.xml|S2\w_\w{4}_MTD_SAFL(1C|2A)_\w+\.xml", re.I)
_BAND_FILE = re.compile(r"_(B\d[\dA]|SCL|AOT|WVP)(?:_|$)(?:.*?(\d\d)m$)?")
_SATURATED = 65535


def read_sentinel2(folder: Folder, mtd: str) -> list[Product]:
    """A product for each tile that the metadata list. All but the oldest products have one tile."""
    with _parsing(folder.dataset_name(mtd)):
        root = ElementTree.fromstring(folder.read(mtd))
        granules = [*root.iterfind(".//Granule"), *root.iterfind(".//Granules")]
        tiles: dict[str, list[str]] = {}
        for granule in granules:
            for file in _image_files(granule):
                tiles.setdefault(file.partition("/IMG_DATA/")[0], []).append(file)
        if not tiles:
            raise ValueError("it lists no images")
        return [_tile(folder, mtd, root, tile, files) for tile, files in tiles.items()]


def read_factors(content: bytes, name: str) -> dict[str, tuple[float, float]]:
    """The scale and offset of each band, such as "B04", from the content of a product's metadata file."""
    with _parsing(name):
        return _factors(ElementTree.fromstring(content))


def unsaturated(source: RasterSource) -> RasterSource:
    """A band in which the value that marks saturation is nodata, since it is no measurement."""
    return source.converted(_hide_saturated, masked=True)


def _hide_saturated(values: np.ndarray, hidden: Any, window: Window) -> Pixels:
    return values, also_hidden(hidden, values == _SATURATED) if values.max() == _SATURATED else hidden


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, ZeroDivisionError, ElementTree.ParseError) as error:
        raise OboaError(
            f"Cannot read {name} as Sentinel-2 metadata: {error}. Download the product again."
        ) from error


def _text(root: Element, *tags: str) -> str:
    """The text of the first of these elements that is there. Their names changed between baselines."""
    for tag in tags:
        if text := root.findtext(f".//{tag}"):
            return text.strip()
    raise ValueError(f"it has no {tags[0]}")


def _image_files(granule: Element) -> Iterator[str]:
    """The paths of a tile's images in the product, without their suffix."""
    for entry in granule:
        name = (entry.text or "").strip()
        if entry.tag.startswith("IMAGE_FILE"):
            yield name
        elif entry.tag.startswith("IMAGE_ID"):
            resolution = f"R{name[-3:]}/" if re.search(r"_\d\dm$", name) else ""
            yield f"GRANULE/{granule.get('granuleIdentifier')}/IMG_DATA/{resolution}{name}"


def _factors(root: Element) -> dict[str, tuple[float, float]]:
    unit = float(
        _text(root, "BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
    )
    entries = [*root.iterfind(".//BOA_ADD_OFFSET"), *root.iterfind(".//RADIO_ADD_OFFSET")]
    shifts = {int(entry.get("band_id", "")): float(entry.text or "") for entry in entries}
    # Products that users process themselves have the baseline 99.99, with or without an offset.
    if not shifts and SENTINEL2_SHIFTED_BASELINE <= float(_text(root, "PROCESSING_BASELINE")) < 99:
        raise ValueError("its baseline has an offset, but it lists none")
    factors = {band: (1 / unit, shifts.get(number, 0) / unit) for number, band in enumerate(SENTINEL2_BANDS)}
    for band in ("AOT", "WVP"):
        text = root.findtext(f".//{band}_QUANTIFICATION_VALUE") or root.findtext(
            f".//L2A_{band}_QUANTIFICATION_VALUE"
        )
        factors[band] = 1 / float(text or 1), 0
    return factors


def _tile(folder: Folder, mtd: str, root: Element, tile: str, files: list[str]) -> Product:
    base, factors = PurePosixPath(mtd).parent, _factors(root)
    # Level-2A has most bands at several resolutions, of which the finest that is there is used.
    listed = sorted(
        (int(match[2] or 0), match[1], str(base / file))
        for file in files
        if (match := _BAND_FILE.search(PurePosixPath(file).name))
    )
    members: dict[str, str] = {}
    for _, band, stem in listed:
        if band not in members and (
            there := [each for each in (f"{stem}.jp2", f"{stem}.tif") if folder.holds(each)]
        ):
            members[band] = there[0]
    level_2 = "2A" in _text(root, "PRODUCT_TYPE", "PROCESSING_LEVEL")
    tile_mtd = _tile_metadata(folder, base / tile)
    product = Product(
        title=(root.findtext(".//PRODUCT_URI") or root.findtext(".//PRODUCT_URI_2A") or mtd).removesuffix(
            ".SAFE"
        ),
        quantity="surface reflectance" if level_2 else "top-of-atmosphere reflectance",
        bands=tuple(_band(band, folder.dataset_name(member), factors) for band, member in members.items()),
        date=datetime.date.fromisoformat(_text(root, "PRODUCT_START_TIME")[:10]),
        sun=_sun(ElementTree.fromstring(folder.read(tile_mtd))) if tile_mtd else None,
        paths=folder.paths(*filter(None, [mtd, tile_mtd])),
        quality="scl" if level_2 else "qa",
        lacking="its scene classification (SCL)" if level_2 and "SCL" not in members else "",
        absent=tuple(dict.fromkeys(_name(band) for _, band, _ in listed if band not in members)),
    )
    baseline = float(_text(root, "PROCESSING_BASELINE"))
    return product if level_2 else _with_level_1c_mask(product, folder, base / tile, baseline)


def _name(band: str) -> str:
    return SENTINEL2_BANDS.get(band, band.lower())


def _band(band: str, file: str, factors: dict[str, tuple[float, float]]) -> ProductBand:
    if band == "SCL":
        return ProductBand("scl", file, nodata=0, codes=SCENE_CLASSES)
    return ProductBand(_name(band), file, *factors[band], nodata=0, finish=unsaturated)


def _tile_metadata(folder: Folder, tile: PurePosixPath) -> str:
    old_name = re.sub(r"_MSI_(\w+)_N\d\d\.\d\d$", r"_MTD_\1.xml", tile.name)
    return next(filter(folder.holds, (str(tile / "MTD_TL.xml"), str(tile / old_name))), "")


def _sun(tile: Element) -> tuple[float, float]:
    zenith, azimuth = (float(_text(tile, f"Mean_Sun_Angle/{angle}_ANGLE")) for angle in ("ZENITH", "AZIMUTH"))
    return 90 - zenith, azimuth


def _with_level_1c_mask(product: Product, folder: Folder, tile: PurePosixPath, baseline: float) -> Product:
    """Level-1C has its clouds as outlines up to baseline 03.01, and as a raster from 04.00 on."""
    if baseline >= SENTINEL2_SHIFTED_BASELINE and folder.holds(
        raster := f"{tile}/QI_DATA/MSK_CLASSI_B00.jp2"
    ):
        return replace(product, draw_quality=partial(classification_mask, folder.dataset_name(raster)))
    old_name = re.sub(r"_MSI_L1C_TL_(\w+)_N\d\d\.\d\d$", r"_MSK_CLOUDS_\1_B00_MSIL1C.gml", tile.name)
    for member in filter(
        folder.holds, (f"{tile}/QI_DATA/{name}" for name in ("MSK_CLOUDS_B00.gml", old_name))
    ):
        with _parsing(folder.dataset_name(member)):
            outlines = ElementTree.fromstring(folder.read(member))
        paths = (*product.paths, *folder.paths(member))
        return replace(product, draw_quality=partial(outline_mask, outlines), paths=paths)
    return replace(product, lacking="its cloud mask (MSK_CLASSI or MSK_CLOUDS in QI_DATA)")
