"""Strata: the zones of an ancillary map, such as soil types, within which a classifier works apart."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oboa.errors import OboaError, listing, suggest
from oboa.samples.samples import Samples, SampleTable, code_named, label_key, label_number, label_text
from oboa.scene.layer import Layer

MOST_STRATA = 256


def stratum_index(strata: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place among the sorted strata, or their number where it is none of them."""
    index = np.searchsorted(strata, values)
    return np.where(np.r_[strata, np.nan][index] == values, index, len(strata))


def strata_among(values: np.ndarray, layer: Layer) -> np.ndarray:
    """The distinct codes among some values of a map of strata. Refuses values that are no codes."""
    strata = np.unique(values[np.isfinite(values)])
    if len(strata) > MOST_STRATA or (strata % 1).any():
        raise OboaError(
            f"'{layer.name}' has values such as {listing(f'{value:g}' for value in strata[:3])}, but strata "
            f"need at most {MOST_STRATA} whole-number codes. Mark a raster as `categorical: true`, or cut a "
            "quantity into zones, as in floor(elevation / 200)."
        )
    return strata


def stratum_name(layer: Layer, code: float) -> str:
    return (layer.categories or {}).get(int(code), label_text(code))


def require_same_codes(name: str, learnt: Mapping[int, str], found: Mapping[int, str]) -> None:
    """Refuse a categorical map whose codes meant something else on the scene that a fit comes from."""
    for code, category in found.items():
        has_moved = code_named(learnt, category) not in (None, code)
        if has_moved or label_key(learnt.get(code, category)) != label_key(category):
            raise OboaError(
                f"In {name}, '{category}' has the code {code}, but the model learnt other codes: "
                f"{listing(f'{each} is {text}' for each, text in learnt.items())}. Give a map with those."
            )


def table_strata(table: SampleTable, by: Layer) -> np.ndarray:
    """The code of the stratum that each row of an expert's table is about."""
    strata = np.array([code_in(by, label, table) for label in table.labels])[table.row_codes]
    distinct, counts = np.unique(strata, return_counts=True)
    if counts.max() > 1:
        raise OboaError(
            f"'{table.name}' has several rows for {stratum_name(by, distinct[counts.argmax()])}. Keep one."
        )
    return strata


def code_in(layer: Layer, label: str, table: Samples) -> float:
    """The code that a name or a number in an expert's table has in a map."""
    categories = layer.categories or {}
    for code in (code_named(categories, label), label_number(label)):
        if code is not None:
            return code
    hint = suggest(label, categories.values()) if categories else "It has only numbers: use those."
    raise OboaError(f"'{table.name}' names '{label}', which is not in '{layer.name}'. {hint}")
