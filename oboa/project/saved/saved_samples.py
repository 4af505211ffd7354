"""Samples in a saved project."""

from typing import Any
from zipfile import ZipFile

import numpy as np

from oboa.project.saved.archive import read_array, write_array
from oboa.project.saved.saved_grid import read_shape
from oboa.samples.samples import Samples
from oboa.scene.scene import Scene

Record = dict[str, Any]


def write_samples(archive: ZipFile, scene: Scene) -> Record:
    """Samples that steps made, and those that were trained on, which later assessments must leave out."""
    made = {name: scene.samples(name) for name in sorted(scene.ruleset.samples - scene.inputs.keys())}
    return {
        kind: {
            name: _write_one(archive, f"samples/{kind}-{number}.npy", samples)
            for number, (name, samples) in enumerate(group.items())
        }
        for kind, group in (("made", made), ("trained_on", scene.fits.samples))
    }


def _write_one(archive: ZipFile, member: str, samples: Samples) -> Record:
    pixels = np.array([samples.rows, samples.cols, samples.codes, samples.sites], np.int64)
    return {
        "name": samples.name,
        "key": samples.key,
        "labels": samples.labels,
        "label_field": samples.label_field,
        "pixels": write_array(archive, member, pixels),
        "shapes": [shape.wkb_hex for shape in samples.shapes],
        "numbers": {name: each for name, each in samples.attributes.items() if each.dtype != object},
        "texts": {name: each for name, each in samples.attributes.items() if each.dtype == object},
    }


def restore_samples(archive: ZipFile, record: Record, scene: Scene) -> None:
    for each in record["made"].values():
        scene.add_samples(read_samples(archive, each))
    for each in record["trained_on"].values():
        scene.fits.samples[each["key"]] = read_samples(archive, each)


def read_samples(archive: ZipFile, record: Record) -> Samples:
    rows, cols, codes, sites = read_array(archive, record["pixels"])
    attributes = {name: np.array(values, float) for name, values in record["numbers"].items()}
    attributes |= {name: np.array(values, object) for name, values in record["texts"].items()}
    identity = record["name"], record["key"], tuple(record["labels"])
    shapes = tuple(read_shape(each, "a correction") for each in record.get("shapes", ()))
    return Samples(*identity, rows, cols, codes, sites, attributes, record["label_field"], shapes)
