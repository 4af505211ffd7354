"""The style that colours a polygon layer by class in QGIS."""

import time
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyarrow as pa

from oboa.export.colors import rgb
from oboa.export.vector.records import arrow_array, plain_column
from oboa.expressions.classes import ClassTree


def style_table(tree: ClassTree, layer: str, column: str) -> pa.Table:
    """The `layer_styles` table of a GeoPackage, in which QGIS looks for a layer's default style."""
    unused = "f_table_catalog", "f_table_schema", "styleSLD", "description", "owner", "ui"
    style = {
        "f_table_name": layer,
        "f_geometry_column": "geom",
        "styleName": "classes",
        "styleQML": _class_style(tree, column),
        "useAsDefault": True,
        "update_time": int(time.time()),
    }
    style |= dict.fromkeys(unused, "")
    columns = {name: arrow_array(plain_column(np.array([value]))) for name, value in style.items()}
    columns["update_time"] = columns["update_time"].view(pa.timestamp("s", "UTC"))
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _class_style(tree: ClassTree, column: str) -> str:
    """A QML document with one fill for each class. Hairlines in a darker shade show the objects."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=column)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for code, (name, color) in enumerate(zip(tree.names, tree.colors, strict=True)):
        SubElement(categories, "category", value=name, label=name, symbol=str(code), render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(code), alpha="1")
        options = SubElement(SubElement(symbol, "layer", {"class": "SimpleFill"}), "Option", type="Map")
        fill = {"color": _shade(color, 1), "outline_color": _shade(color, 0.8), "outline_width": "0"}
        for key, value in fill.items():
            SubElement(options, "Option", type="QString", name=key, value=value)
    return tostring(root, "unicode")


def _shade(color: str, brightness: float) -> str:
    return ",".join(str(round(channel * brightness)) for channel in rgb(color)) + ",255"
