"""Labelled pixels, for training and for assessment, whatever kind of file they came from."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.tables import name_key
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.keys import key_of
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer

# Four columns of int64, and as much again while they are sorted.
BYTES_PER_SAMPLE = 64
_NUMERAL = re.compile(r"[-+]?\d+(\.\d*)?")


def label_text(value: object) -> str:
    """A label as it is shown: trimmed, 3.0 as 3, and empty where there is none."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.0f}" if value % 1 == 0 else str(value)
    return "" if value is None else " ".join(str(value).split())


def label_key(text: object) -> str:
    """What labels are matched by: `Pure beech ` equals `pure_beech`, and 3.0 equals "3"."""
    label = unicodedata.normalize("NFKC", label_text(text))
    if not _NUMERAL.fullmatch(label):
        return name_key(label.removesuffix(".") or label)
    whole, _, decimals = label.partition(".")
    return label_text(float(label)) if decimals.strip("0") else str(int(whole))


def is_numeral(label: str) -> bool:
    return bool(_NUMERAL.fullmatch(label))


def label_number(label: object) -> int | None:
    """The whole number that a label is, if it is one."""
    key = label_key(label)
    return int(key) if key.removeprefix("-").isdecimal() else None


def code_named(categories: Mapping[int, str], name: object) -> int | None:
    """The code of the first category that goes by a name, if one does."""
    position = find_label(categories.values(), name)
    return None if position is None else list(categories)[position]


def find_label(labels: Iterable[object], label: object) -> int | None:
    """The position of the first label that matches, if one does."""
    key = label_key(label)
    return next((position for position, own in enumerate(labels) if label_key(own) == key), None)


def encode_labels(values: Iterable[object]) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct labels in order (numbers, then names), and each value's index; -1 where it is empty."""
    texts = [label_text(value) for value in values]
    keys = {text: label_key(text) for text in dict.fromkeys(texts) if text}
    spellings = {key: text for text, key in reversed(keys.items())}
    ordered = sorted(spellings, key=lambda key: (float(key) if _NUMERAL.fullmatch(key) else math.inf, key))
    positions = {key: position for position, key in enumerate(ordered)}
    codes = np.array([positions[keys[text]] if text else -1 for text in texts], np.int64)
    return tuple(spellings[key] for key in ordered), codes


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled pixels, ordered by site. A pixel comes once for each site that holds it.

    Attributes
    ----------
    labels : the distinct labels, as they are first spelt.
    rows, cols : each sample's pixel.
    codes : each sample's index into `labels`.
    sites : the feature of the file that each sample comes from, counted from 0; in a raster, its patch.
    attributes : the file's columns, each with a value per feature, so `attributes[name][sites]` has one
        per sample. Numbers are floats, and text is None where it is empty.
    label_field : the column that the labels come from.
    shapes : of corrections that were drawn as polygons or lines. They may hold too many pixels to list.
    """

    name: str
    key: str
    labels: tuple[str, ...]
    rows: np.ndarray
    cols: np.ndarray
    codes: np.ndarray
    sites: np.ndarray
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    label_field: str = ""
    shapes: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def code_of(self, label: object) -> int | None:
        """The index of the label that matches, if one does."""
        return find_label(self.labels, label)

    def subset(self, name: str, keep: np.ndarray) -> Samples:
        """The samples that `keep` selects, under a new name."""
        rows, cols, codes, sites = (column[keep] for column in (self.rows, self.cols, self.codes, self.sites))
        key = key_of(self.key, keep)
        return Samples(name, key, self.labels, rows, cols, codes, sites, self.attributes, self.label_field)


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleTable(Samples):
    """Labelled rows of numbers, such as spectra measured elsewhere or an expert's priors. It has no pixels.

    Attributes
    ----------
    values : a row for each labelled row of the file, and a column for each of `columns`.
    row_codes, row_sites : each row's index into `labels`, and its place in the file from 0.
    by_order : whether the columns stand for a classifier's features in turn, and are not matched by name.
    """

    columns: tuple[str, ...]
    values: np.ndarray
    row_codes: np.ndarray
    row_sites: np.ndarray
    by_order: bool


def samples_from_layer(name: str, layer: Layer, workspace: Workspace) -> Samples:
    """Every pixel of a categorical layer that has a value. Each connected patch of one value is a site."""
    parts, count = [], 0
    for part in workspace.map(_valid_pixels, blocks(layer.shape), layer, label=f"Reading {name}"):
        parts.append(part)
        count += len(part[0])
        workspace.require(
            count * BYTES_PER_SAMPLE, f"Sampling '{name}'", "draw points from it with oboa sample"
        )
    if not count:
        raise OboaError(f"'{name}' has no samples: all its pixels on the image are nodata.")
    places, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(places, kind="stable")
    distinct, value_index = np.unique(values[order], return_inverse=True)
    if (distinct % 1).any():
        raise OboaError(
            f"'{name}' holds values such as {distinct[distinct % 1 != 0][0]:g}, but samples need codes. "
            "If it is a map of classes, mark the input with `categorical: true`."
        )
    names = layer.categories or {}
    labels, codes = encode_labels(names.get(int(value), int(value)) for value in distinct)
    places, codes = places[order], codes[value_index]
    # One spare column keeps the end of a row from touching the start of the next.
    sites = _patches(places, codes, layer.shape[1] + 1)
    order = np.argsort(sites, kind="stable")
    order = order[codes[order] >= 0]
    rows, cols = np.divmod(places[order], layer.shape[1] + 1)
    key = key_of(places, codes, labels)
    return Samples(name, key, labels, rows, cols, codes[order], sites[order])


def _valid_pixels(window: Window, layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    values = layer.read(window)
    rows, cols = np.nonzero(np.isfinite(values))
    return (rows + window.top) * (layer.shape[1] + 1) + cols + window.left, values[rows, cols]


def _patches(places: np.ndarray, codes: np.ndarray, width: int) -> np.ndarray:
    """Number the 4-connected patches of one code, by joining runs along rows to the runs below them."""
    from oboa.runtime.union_find import components

    starts = np.r_[True, (np.diff(places) != 1) | (np.diff(codes) != 0)]
    runs = np.cumsum(starts) - 1
    below = np.searchsorted(places, places + width).clip(max=len(places) - 1)
    joined = (places[below] == places + width) & (codes[below] == codes) & (starts | starts[below])
    return components(runs[-1] + 1, runs[joined], runs[below[joined]])[runs]
