"""Setting columns and classes from Python, and reading the columns back."""

from dataclasses import replace
from typing import Any

import numpy as np

from oboa.errors import OboaError, suggest
from oboa.expressions.classes import UNCLASSIFIED, ObjectClass
from oboa.objects import by_id
from oboa.objects.columns import SetColumn
from oboa.objects.level import Level
from oboa.objects.network import Decision, ObjectNetwork
from oboa.samples.samples import code_named, label_text


def set_column(network: ObjectNetwork, level: Level, name: str, data: Any, samples: frozenset[str]) -> None:
    values = by_id.aligned(data, level)
    if values.ndim > 1:
        raise OboaError(f"'{name}' takes one column, but is given a table. Set its columns one by one.")
    if values.dtype == object:
        column = SetColumn.of_text(values, network.labels_of(name, ignoring=level.name))
    else:
        column = SetColumn(values, is_quantity=not by_id.holds_flags(data))
    level.columns[name] = replace(column, trained_on=samples)
    network.changed()


def drop_column(network: ObjectNetwork, level: Level, name: str) -> None:
    _require_column(level, name)
    del level.columns[name]
    network.changed()


def column_values(level: Level, name: str) -> np.ndarray:
    if name == "source_id" and name not in level.columns:
        # It is a column only on levels whose ids are text.
        return level.state[name].copy()
    _require_column(level, name)
    if (values := level.columns[name].values) is None:
        raise OboaError(
            f"The numbers in '{name}' were set before '{level.name}' was reshaped, so they describe objects "
            "that are gone. Set them again, or use them before reshaping."
        )
    return values


def label_code(network: ObjectNetwork, column: str, label: str) -> int:
    """The code that stands for a label in a text column."""
    labels = network.labels_of(column)
    if (code := code_named(dict(enumerate(labels)), label)) is not None:
        return code
    if labels and label in network.classes:
        # A model need not have predicted every class. No object has this code.
        return -1
    hint = suggest(label, labels) if labels else "It holds numbers."
    raise OboaError(f"'{column}' has no category '{label}'. {hint}")


def set_named_classes(network: ObjectNetwork, level: Level, data: Any, samples: frozenset[str]) -> None:
    """Give objects the classes that `data` names. A new name extends the network's class tree."""
    import pandas as pd

    rows, given = by_id.given_rows(data, level)
    if given.dtype != object and (by_id.holds_flags(data) or np.any(given % 1 > 0)):
        raise OboaError("Classes take names. To classify by a mask or by scores, use assign or classify.")
    places, labels = pd.factorize(given, sort=True)
    codes = []
    for name in [*map(label_text, labels), UNCLASSIFIED]:
        if (code := code_named(dict(enumerate(network.classes)), name)) is None:
            code = len(network.classes)
            network.classes = network.classes.with_classes([ObjectClass(name)])
        codes.append(code)
    decision = Decision("Python", trained_on=samples)
    # A missing value has the place -1, which is that of "unclassified".
    network.set_classes(level.name, rows, np.array(codes)[places], decision, edited=False)


def _require_column(level: Level, name: str) -> None:
    if name not in level.columns:
        raise OboaError(f"The level '{level.name}' has no column '{name}'. Set it with level['{name}'] = ...")
