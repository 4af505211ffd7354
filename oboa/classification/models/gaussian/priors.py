"""How likely each class is before the image is seen: from an expert's table, or from samples."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from oboa.classification.strata import strata_among, table_strata
from oboa.errors import OboaError, listing
from oboa.runtime.progress import log
from oboa.runtime.storable import Storable
from oboa.samples.samples import Samples, SampleTable, label_key
from oboa.scene.layer import Layer


@dataclass(frozen=True, eq=False)
class Priors(Storable):
    """A row of class probabilities for each of `strata`, and a last one for everywhere else."""

    kind = "priors"

    strata: np.ndarray
    table: np.ndarray


def priors_from(source: Samples, labels: tuple[str, ...], by: Layer | None) -> Priors:
    """Priors as an expert's table gives them, or as the classes' shares among samples."""
    if isinstance(source, SampleTable):
        priors = _tabled_priors(source, labels, by)
    else:
        priors = _estimated_priors(source, labels, by)
    totals = priors.table.sum(axis=1, keepdims=True)
    if (priors.table < 0).any() or not totals.all():
        raise OboaError(f"The priors in '{source.name}' must be 0 or more, and not 0 for every class.")
    return replace(priors, table=priors.table / totals)


def _estimated_priors(samples: Samples, labels: tuple[str, ...], by: Layer | None) -> Priors:
    own = {label_key(label): code for code, label in enumerate(labels)}
    codes = np.array([own.get(label_key(label), -1) for label in samples.labels])[samples.codes]
    known = codes >= 0
    if not known.any():
        raise OboaError(
            f"'{samples.name}' has the labels {listing(samples.labels)}, but priors are needed for "
            f"{listing(labels)}."
        )
    # A class that the samples missed is rare, but not impossible.
    overall = np.maximum(np.bincount(codes[known], minlength=len(labels)), 0.5)
    overall /= overall.sum()
    if by is None:
        return Priors(np.empty(0), overall[None])
    zones = by.at(samples.rows[known], samples.cols[known])
    strata, rows = strata_among(zones, by), []
    for stratum in strata:
        here = zones == stratum
        shares = np.bincount(codes[known][here], minlength=len(labels)) / here.sum()
        # The fewer sites a stratum has, the nearer its priors stay to the whole scene's.
        rows.append(len(np.unique(samples.sites[known][here])) * shares + len(labels) * overall)
    return Priors(strata, np.array([*rows, overall]))


def _tabled_priors(table: SampleTable, labels: tuple[str, ...], by: Layer | None) -> Priors:
    columns, values = table.columns, np.nan_to_num(table.values)
    if by is None:
        if len(columns) != 1:
            raise OboaError(
                f"Without by=, '{table.name}' must have a row per class and one column of priors, but it has "
                f"{len(columns)} columns of numbers. For a row per stratum, name the map of strata with by=."
            )
        rows = [table.labels[code] for code in table.row_codes]
        return Priors(np.empty(0), values.T[:, _places(labels, rows, table, "row")])
    strata = table_strata(table, by)
    order = np.argsort(strata)
    if missing := [name for code, name in (by.categories or {}).items() if code not in strata]:
        log.info(f"'{table.name}' has no row for {listing(missing)} of {by.name}, so priors are equal there.")
    chosen = values[order][:, _places(labels, list(columns), table, "column of numbers")]
    return Priors(strata[order], np.vstack([chosen, np.ones(len(labels))]))


def _places(labels: tuple[str, ...], given: list[str], table: Samples, what: str) -> list[int]:
    keys = [label_key(name) for name in given]
    for label in labels:
        if keys.count(label_key(label)) != 1:
            raise OboaError(
                f"'{table.name}' needs one {what} for the class '{label}', but has {listing(given)}."
            )
    return [keys.index(label_key(label)) for label in labels]
