"""The features that a page holds for a level or a stage, and what it may spend on them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from oboa.errors import OboaError
from oboa.export.colors import legend_for
from oboa.expressions.operators import SYMBOLS
from oboa.expressions.terms import Call, Term
from oboa.objects.objects import Objects
from oboa.report.contents.blobs import Blobs

MOST_FEATURES = 100

_UNITS = {"m", "m²", "degrees"}
_LOGIC = set(SYMBOLS.values()) - {"+", "-", "*", "/", "%", "**", "-x", "+x"}

Record = dict[str, Any]
# By partition and term, the values last stored and their column. Most are the same at every stage.
StoredColumns = dict[tuple[str, str], tuple[np.ndarray, Record]]


class FeatureColumns:
    """Adds features to `records` for as long as the blobs have room, and lists the rest in `left_out`."""

    def __init__(self, objects: Objects, blobs: Blobs, stored: StoredColumns) -> None:
        self.objects = objects
        self.records: list[Record] = []
        self.shown: dict[str, tuple[Term, Record]] = {}
        self.left_out: list[str] = []
        self._blobs = blobs
        self._stored = stored
        self._tried: set[str] = set()

    def add(self, terms: Mapping[str, Term], reserve: int = 0) -> None:
        """Add terms by their text. `reserve` bytes of the page stay free."""
        for text, term in terms.items():
            if term.key in self._tried:
                continue
            self._tried.add(term.key)
            is_stored = (self.objects.partition.key, term.key) in self._stored
            has_room = self._blobs.columns_left(len(self.objects), 0 if is_stored else reserve)
            if len(self.shown) >= MOST_FEATURES or not has_room:
                self.left_out.append(text)
                continue
            # A feature need not make sense on every level: the top one has no parents.
            with suppress(OboaError):
                if not np.isnan(self.objects.values(term)).all():
                    self.records.append(self._feature(text, term))
                    self.shown[text] = term, self.records[-1]["values"]
                    self._blobs.room -= len(json.dumps(self.records[-1]))

    def _feature(self, text: str, term: Term) -> Record:
        name, unit = (term.declaration.name, term.declaration.unit) if isinstance(term, Call) else ("", "")
        legend = legend_for(self.objects.network.classes, self.objects.categories(term) or {})
        return {
            "text": text,
            "operand": f"({text})" if name in _LOGIC and not text.isidentifier() else text,
            "unit": "degrees" if term.angular else unit if unit in _UNITS else "",
            "angular": term.angular,
            "categories": {str(code): label for code, (label, _) in legend.items()},
            "colors": {str(code): color for code, (_, color) in legend.items()},
            "values": self._column(term),
        }

    def _column(self, term: Term) -> Record:
        key, values = (self.objects.partition.key, term.key), self.objects.values(term)
        if key not in self._stored or not np.array_equal(self._stored[key][0], values, equal_nan=True):
            self._stored[key] = values, self._blobs.column(values)
        return self._stored[key][1]
