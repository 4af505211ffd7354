"""The scores of trained models in a saved project, with the objects that they were worked out for."""

from typing import Any
from zipfile import ZipFile

import numpy as np

from oboa.classification.learned.scores import Scored, scored_by, trained_models
from oboa.objects.network import ObjectNetwork
from oboa.objects.partition import Partition
from oboa.project.saved.archive import read_array, read_labels, write_array, write_labels
from oboa.runtime.storable import require_array
from oboa.scene.grid import Grid
from oboa.scene.scene import Scene

Record = dict[str, Any]


def write_scores(archive: ZipFile, scene: Scene, network: ObjectNetwork) -> Record:
    """By the model's name. Objects that no level has any more are written too, once for all their models."""
    labels: dict[str, str | None] = dict.fromkeys(level.partition.key for level in network.levels)
    records = {}
    for number, (name, model) in enumerate(trained_models(scene).items()):
        partition, scores, sources = scored_by(scene)[model.key]
        if partition.key not in labels:
            labels[partition.key] = write_labels(archive, f"scores/{number}.tif", partition, scene.grid)
        records[name] = {
            "key": partition.key,
            "labels": labels[partition.key],
            "values": write_array(archive, f"scores/{number}.npy", scores),
            "sources": sorted(sources),
        }
    return records


def restore_scores(
    archive: ZipFile, manifest: Record, scene: Scene, network: ObjectNetwork, grid: Grid
) -> None:
    partitions = {level.partition.key: level.partition for level in network.levels}
    for name, model in trained_models(scene).items():
        record = manifest["scores"][name]
        key, scores = record["key"], read_array(archive, record["values"])
        if key not in partitions:
            labels = read_labels(archive, record["labels"], len(scores), grid, scene.workspace)
            partitions[key] = Partition(labels, len(scores), key, scene.workspace)
        require_array(scores, np.float32, partitions[key].count, len(model.labels))
        scored_by(scene)[model.key] = Scored(partitions[key], scores, set(record["sources"]))
