"""Builders for small projects whose answers can be worked out by hand."""

import ctypes
import sys

import numpy as np
import rasterio
from click.testing import CliRunner

import oboa
from oboa.cli import main
from oboa.expressions.classes import ClassTree, ObjectClass
from oboa.objects.level import Level, blank_state
from oboa.objects.partition import Partition
from oboa.runtime.blocks import LABEL
from oboa.runtime.files.windows import patiently
from oboa.runtime.keys import key_of

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.cdll.ntdll, "wine_get_version")


def command(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def save(path, text):
    """Replace a text file in one step, so that whatever is watching it never finds it empty."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
    patiently(draft.replace, path)


def write_raster(path, values, *, transform=None, crs="EPSG:32633", bands=None, **profile):
    """A GeoTIFF of (bands, rows, cols) or (rows, cols); by default with 10 m pixels in UTM."""
    values = np.asarray(values)
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    transform = transform or rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **profile
    ) as dataset:
        dataset.write(values)
        if bands:
            dataset.descriptions = bands
    return path


def class_tree(names, colors):
    """Classes with these names and colours, beside "unclassified", which comes first."""
    return ClassTree(ObjectClass(name, color=color) for name, color in zip(names, colors, strict=True))


def put_level(project, name, labels, *, under=None, classes=None):
    """Add a level drawn as a grid of ids 1..n, with a class name (or None) for each object."""
    labels = np.ascontiguousarray(labels, LABEL)
    partition = Partition(labels, int(labels.max()), key_of(labels), project.workspace)
    state = blank_state(partition.count)
    for row, each in enumerate(classes or ()):
        if each:
            if each not in project.network.classes:
                project.define(classes={each: None})
            state["class"][row], state["membership"][row] = project.network.classes[each].code, 1
    project.network.put(Level(name, partition, state), under=under and project.network[under])
    return project.levels[name]


def drawn(labels, image=None, *, names=None, **sections):
    """A project on 1 m pixels with the level "objects". `image` is the layer of that name."""
    labels = np.asarray(labels)
    inputs = {"image": np.asarray(labels if image is None else image, float), **sections.pop("inputs", {})}
    project = oboa.Project(inputs, **sections)
    put_level(project, "objects", labels, classes=names)
    return project
