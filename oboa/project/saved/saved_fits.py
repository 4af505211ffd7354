"""Models and other fits in a saved project: JSON that describes each, and its arrays beside it."""

from contextlib import suppress
from typing import Any
from zipfile import ZipFile

import numpy as np

from oboa.project.saved.archive import read_array, write_array
from oboa.ruleset.step import load_builtins
from oboa.runtime.storable import NotStorable, pack, unpack
from oboa.scene.fits import Fit, Fits, KeptFits

Record = dict[str, Any]


def write_fits(archive: ZipFile, fits: Fits) -> Record:
    """Each value is written once, however many steps used it. A user's own estimator is left out."""
    values: Record = {}
    for number, (key, value) in enumerate({fit.key: fit.value for fit in fits.records}.items()):
        arrays: list[np.ndarray] = []
        with suppress(NotStorable):
            description = pack(value, arrays)
            names = [
                write_array(archive, f"fits/{number}/{place}.npy", each) for place, each in enumerate(arrays)
            ]
            values[key] = {"value": description, "arrays": names}
    uses = [
        {"name": fit.name, "key": fit.key, "samples": fit.samples, "step": fit.step}
        for fit in fits.records
        if fit.key in values
    ]
    return {"values": values, "uses": uses, "kept": fits.kept is not None}


def read_fits(archive: ZipFile, record: Record) -> list[Fit]:
    # `unpack` knows only the classes that have been imported.
    load_builtins()
    values = {
        key: unpack(each["value"], [read_array(archive, name) for name in each["arrays"]])
        for key, each in record["values"].items()
    }
    return [
        Fit(use["name"], use["key"], values[use["key"]], tuple(use["samples"]), int(use["step"]))
        for use in record["uses"]
    ]


def restore_fits(archive: ZipFile, record: Record, fits: Fits) -> None:
    for fit in read_fits(archive, record):
        fits.add(fit)
    if record["kept"]:
        fits.kept = KeptFits(list(fits.records))
