"""Tells a product from any other input, and finds the metadata in a folder or an archive."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from oboa.errors import OboaError, listing
from oboa.inputs.datasets import in_folder, is_remote
from oboa.inputs.folders import Folder, has_archive_suffix, is_web, without_query
from oboa.inputs.products.landsat import MTL, read_landsat
from oboa.inputs.products.product import Product
from oboa.inputs.products.sentinel2 import MTD, read_sentinel2
from oboa.inputs.products.stac import is_stac, is_stac_object, read_stac

_LANDSAT_ID = re.compile(r"L[COTEM]0\d_L\w{3}_\d{6}_\d{8}_\d{8}_\d\d_\w\w")
_SAFE_NAME = re.compile(r"S2[A-Z]_MSIL(1C|2A)_\w+(\.SAFE)?")


def is_product(source: object) -> bool:
    """Whether this is a product, its metadata file or a STAC item. A URL is judged by its name alone."""
    if not isinstance(source, str | os.PathLike):
        return is_stac_object(source)
    address = _plain_address(os.fspath(source))
    name = _last_name(address)
    if _is_metadata(name) or is_stac(address):
        return True
    if is_remote(address):
        return has_archive_suffix(address) or bool(_SAFE_NAME.fullmatch(name) or _LANDSAT_ID.fullmatch(name))
    path = Path(address)
    if not (path.is_dir() or (has_archive_suffix(address) and path.is_file())):
        return False
    if _SAFE_NAME.match(name) or _LANDSAT_ID.match(name):
        return True
    try:
        return any(_metadata_in(Folder(address)))
    except OboaError:  # Whatever opens it next says that it is broken.
        return False


def read_products(source: Any, *, online: bool) -> list[Product]:
    """The products at an address for which `is_product` holds."""
    if is_stac_object(source):
        return read_stac(source, online=online)
    source = _plain_address(source)
    if is_remote(source) and not is_web(source):
        raise OboaError(
            f"{source} is a product in a bucket or an archive on a server. Give its https address."
        )
    if is_stac(source) and not _is_metadata(_last_name(source)):
        return read_stac(source, online=online)
    if _last_name(source).lower() == "manifest.safe":
        source = source.replace(_last_name(source), "")
    if _is_metadata(_last_name(source)):
        folder, member = in_folder(source)
        members = [member]
    else:
        folder = Folder(source)
        members = list(_metadata_in(folder))
    if not members:
        raise OboaError(
            f"{source} holds no Sentinel-2 metadata (MTD_MSIL*.xml) and no Landsat metadata (*_MTL.txt). "
            f"It holds {listing(folder.members, 4) or 'nothing that can be listed'}. Download the whole "
            "product, or give its band files as the path."
        )
    return [
        product
        for member in members
        for product in (
            read_sentinel2(folder, member)
            if MTD.fullmatch(_last_name(member))
            else [read_landsat(folder, member)]
        )
    ]


def _plain_address(address: str) -> str:
    """An address without the prefixes that GDAL would need for a URL or for a whole archive."""
    inner = re.sub(r"^/vsi(zip|tar)/\{?(.*?)\}?/?$", r"\2", address)
    return (inner if has_archive_suffix(inner) else address).removeprefix("/vsicurl/")


def _last_name(address: str) -> str:
    return PurePosixPath(without_query(address).replace("\\", "/")).name


def _is_metadata(name: str) -> bool:
    return bool(MTD.fullmatch(name) or MTL.fullmatch(name)) or name.lower() == "manifest.safe"


def _metadata_in(folder: Folder) -> Iterator[str]:
    """The metadata file of each product in a folder. An MTL file counts once, whatever forms it comes in."""
    members, name = folder.members, _last_name(folder.address)
    if is_web(folder.address) and not has_archive_suffix(folder.address):
        safe = _SAFE_NAME.fullmatch(name)
        members = [f"MTD_MSIL{safe[1]}.xml" if safe else f"{name}_MTL.txt"]
    elif not any(map(_is_metadata, map(_last_name, members))) and Path(folder.address).is_dir():
        # Unpacking often puts a product's folder inside another.
        inner = [each for each in members if _SAFE_NAME.fullmatch(each) or _LANDSAT_ID.fullmatch(each)]
        members = [
            f"{each}/{file}" for each in inner for file in Folder(str(Path(folder.address, each))).members
        ]
    found = {
        member.rpartition(".")[0]: member
        for member in sorted(members)
        if MTD.fullmatch(_last_name(member)) or MTL.fullmatch(_last_name(member))
    }
    yield from found.values()
