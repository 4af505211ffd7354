"""`sort_classes`: changing mapped classes afterwards, by the stratum that they lie in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oboa.classification.strata import (
    code_in,
    require_same_codes,
    strata_among,
    stratum_index,
    stratum_name,
    table_strata,
)
from oboa.errors import OboaError, listing
from oboa.expressions.functions import layer_function
from oboa.runtime.progress import log
from oboa.samples.samples import Samples, SampleTable, code_named, encode_labels, label_key, label_text
from oboa.scene.layer import Layer, pixelwise
from oboa.scene.scene import Scene

# A class is moved on the word of no fewer sites than this.
LEAST_SITES_TO_SORT = 3


@layer_function(unit="class code")
def sort_classes(scene: Scene, classes: Layer, by: Layer, rules: Samples) -> Layer:
    """A class map in which classes are changed within strata of the map `by`.

    `rules` is a table with a row per stratum and a column per mapped class, whose cells name the new
    class or are empty. Or it is samples: then a mapped class in a stratum becomes the class that holds
    more than half of its sites there, given three or more.
    """
    if not classes.categories:
        raise OboaError(
            f"'{classes.name}' has no named classes to sort. Give a classified or categorical layer."
        )
    find_moves: Any = _tabled_moves if isinstance(rules, SampleTable) else _estimated_moves
    moves, zones = scene.fits.fit(
        f"sort_classes({classes.name}, {by.name}, {rules.name})",
        (classes, by, rules),
        lambda: (find_moves(rules, classes, by), by.categories or {}),
        [rules] if len(rules) else [],
    )
    require_same_codes(by.name, zones, by.categories or {})
    categories = dict(classes.categories)
    codes = {label_key(name): code for code, name in categories.items()}
    for label in moves.values():
        if label_key(label) not in codes:
            codes[label_key(label)] = max(categories) + 1
            categories[max(categories) + 1] = label
    changes = {
        cell: codes[label_key(label)] for cell, label in moves.items() if codes[label_key(label)] != cell[0]
    }
    said = [
        f"{categories[old]} to {categories[new]} in {stratum_name(by, zone)}"
        for (old, zone), new in changes.items()
    ]
    log.info(f"Sorting {classes.name} by {by.name}: {listing(said, 30) or 'nothing changes'}.")
    return replace(pixelwise(partial(_sorted_block, changes), classes, by), categories=categories)


def _sorted_block(
    changes: Mapping[tuple[int, float], int], classes: np.ndarray, zones: np.ndarray
) -> np.ndarray:
    olds, strata = (np.unique([cell[axis] for cell in changes]) for axis in (0, 1))
    table = np.full((len(olds) + 1, len(strata) + 1), np.nan, classes.dtype)
    for (old, zone), new in changes.items():
        table[np.searchsorted(olds, old), np.searchsorted(strata, zone)] = new
    moved = table[stratum_index(olds, classes), stratum_index(strata, zones)]
    return np.where(np.isnan(moved), classes, moved)


def _tabled_moves(rules: SampleTable, classes: Layer, by: Layer) -> dict[tuple[int, float], str]:
    # Where strata go by number and one class is moved, that class's column is the only one with text.
    if code_named(classes.categories or {}, rules.label_field) is not None:
        rules = _by_first_column(rules)
    zones = table_strata(rules, by)
    return {
        (int(code_in(classes, column, rules)), zone): label_text(cell)
        for column, cells in rules.attributes.items()
        if column != rules.label_field
        for zone, cell in zip(zones, cells[rules.row_sites], strict=True)
        if label_text(cell)
    }


def _by_first_column(table: SampleTable) -> SampleTable:
    field = next(iter(table.attributes))
    labels, codes = encode_labels(table.attributes[field])
    sites = np.flatnonzero(codes >= 0)
    return replace(table, labels=labels, label_field=field, row_codes=codes[sites], row_sites=sites)


def _estimated_moves(samples: Samples, classes: Layer, by: Layer) -> dict[tuple[int, float], str]:
    mapped, zones = classes.at(samples.rows, samples.cols), by.at(samples.rows, samples.cols)
    olds, strata = strata_among(mapped, classes), strata_among(zones, by)
    # The pixels of one site are not independent witnesses, so each site has one vote to share among them.
    votes = np.zeros((len(olds) + 1, len(strata) + 1, len(samples.labels)))
    cells = stratum_index(olds, mapped), stratum_index(strata, zones), samples.codes
    np.add.at(votes, cells, 1 / np.bincount(samples.sites)[samples.sites])
    votes = votes[:-1, :-1].round(9)
    decided = (votes.max(axis=2) >= LEAST_SITES_TO_SORT) & (2 * votes.max(axis=2) > votes.sum(axis=2))
    return {
        (int(olds[old]), strata[zone]): samples.labels[votes[old, zone].argmax()]
        for old, zone in np.argwhere(decided)
    }
