"""OGR's virtual format, in which a small XML file makes layers out of other files.

Such a file can also name a server, a database or SQL that opens further sources. So GDAL never gets the
file itself, but a copy that is built from the parts which are known to be harmless.
"""

from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from oboa.errors import OboaError

# GDAL takes a setting from an element or from an attribute alike, in any letter case.
_HARMLESS = {
    *("ogrvrtdatasource", "ogrvrtlayer", "ogrvrtunionlayer", "ogrvrtwarpedlayer", "name", "srclayer", "fid"),
    *("geometrytype", "layersrs", "srs", "srcsrs", "targetsrs", "warpedgeomfieldname", "srcregion", "clip"),
    *("geometryfield", "encoding", "field", "x", "y", "z", "m", "reportsrccolumn", "usespatialsubquery"),
    *("type", "subtype", "src", "width", "precision", "nullable", "unique", "preservesrcfid"),
    *("fieldstrategy", "sourcelayerfieldname", "featurecount"),
    *("extentxmin", "extentymin", "extentxmax", "extentymax"),
}
_SOURCE = "srcdatasource"
_CRS_SETTINGS = ("layersrs", "srs", "srcsrs", "targetsrs")
# Files with these marks make GDAL open whatever they name, under any suffix.
_POINTERS = (b"<ogrvrtdatasource", b"<ogrwfsdatasource", b"wfs_capabilities", b"gdal_streamed_alg")
_HEAD_BYTES = 2**14
_CONVERT = "`ogr2ogr layers.gpkg FILE.vrt` makes a file that oboa reads."


def is_virtual_layer(path: Path) -> bool:
    """Whether a .vrt file holds vector layers, and not a raster."""
    return path.suffix.lower() == ".vrt" and _POINTERS[0] in _head(path)


def refuse_pointers(path: Path) -> None:
    """Refuse a file that only points to other data, though its suffix says that it holds features."""
    head = _head(path)
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"{")) and any(map(head.count, _POINTERS)):
        raise OboaError(f"{path} holds no features, but points to other data. Give that data's own file.")


def read_virtual_layers(path: Path, suffixes: Collection[str]) -> tuple[str, tuple[Path, ...]]:
    """The XML for GDAL to open, and the local files that it reads, which must have one of the suffixes."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise OboaError(f"{path} is no valid XML ({error}). Mend it, or give the data's own file.") from error
    sources = []
    for element in root.iter():
        if element.tag.lower() == _SOURCE and not len(element):
            sources.append(_source_of(element, path, suffixes))
            element.text, element.attrib = str(sources[-1]), {}
            continue
        for name, text in [(element.tag, element.text or ""), *element.attrib.items()]:
            if name.lower() not in _HARMLESS:
                raise OboaError(f"{path} uses {name}, which oboa does not read. {_CONVERT}")
            if name.lower() in _CRS_SETTINGS and ("://" in text or "/vsi" in text):
                raise OboaError(f"{path} gives a CRS by an address. Write it like EPSG:32633.")
    return ElementTree.tostring(root, encoding="unicode"), tuple(dict.fromkeys(sources))


def _source_of(element: Element, path: Path, suffixes: Collection[str]) -> Path:
    """As in GDAL, a path counts from the working folder unless it is marked as relative to the file."""
    marks = {name.lower(): text.lower() for name, text in element.attrib.items()}
    is_beside = marks.get("relativetovrt", "0") not in ("0", "no", "false", "off")
    name = (element.text or "").strip().removeprefix("CSV:")
    source = Path(path.parent if is_beside else "", name).absolute()
    if source.suffix.lower() not in suffixes or not source.exists():
        raise OboaError(
            f"{path} reads from {name}, which is no vector file on this computer. Check that path and its "
            f"relativeToVRT. {_CONVERT}"
        )
    refuse_pointers(source)
    return source


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(_HEAD_BYTES).lower()
    except OSError:  # Some formats are folders. Whatever opens a file next says that it cannot be read.
        return b""
