"""Values from Python, matched to a level's objects: by id where they have an index, and else in order."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oboa.errors import OboaError, listing
from oboa.objects.level import Level
from oboa.samples.samples import label_text

# The key in a table's `attrs` that says which objects it describes. pandas hands it on to derived tables.
ORIGIN = "oboa"
# This type marks an index of ids that cannot have a name. pandas numbers rows in int64.
UNNAMED_IDS = np.uint32

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_TEXTS = ("string", "mixed-integer")


class IdName(str):
    """The name of an index of ids, with its `origin`. A new table on that index gets this, but no `attrs`."""

    origin: dict[str, str]

    @classmethod
    def of(cls, level: Level) -> "IdName":
        name = cls("id")
        name.origin = origin_of(level)
        return name

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A pickled table opens without oboa."""
        return str, ("id",)


def origin_of(level: Level) -> dict[str, str]:
    return {"level": level.name, "objects": level.partition.key}


def is_indexed(data: object) -> bool:
    """Whether it is a Series, a DataFrame or a dict. Asking so spares the import of pandas."""
    return isinstance(data, Mapping) or hasattr(data, "reindex")


def aligned(data: Any, level: Level) -> np.ndarray:
    """One entry for each object: floats with NaN, or text with None, where `data` has no value for it."""
    if getattr(data, "ndim", 1) == 2 and hasattr(data, "columns"):
        return np.column_stack([aligned(column, level) for _, column in data.items()])
    rows, values = given_rows(data, level)
    is_text = values.dtype == object
    filled = np.full(level.partition.count, None if is_text else np.nan, object if is_text else float)
    filled[rows] = values
    return filled


def given_rows(data: Any, level: Level) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the objects that `data` has values for, and those values as floats or as text."""
    import pandas as pd

    count = level.partition.count
    if np.ndim(data) > 1:
        raise OboaError(f"give one value for each object, not a table of shape {np.shape(data)}.")
    if is_indexed(data):
        series = data.to_series() if hasattr(data, "to_series") else data
        series = series if isinstance(series, pd.Series) else pd.Series(dict(series)).rename_axis("id")
        return _rows(series, level), _plain_values(series)
    if isinstance(data, set | frozenset):
        raise OboaError("a set has no order. Give a list with a value for each object, or a dict by id.")
    series = pd.Series([data] * count if data is None or np.isscalar(data) else data)
    if len(series) != count:
        raise OboaError(
            f"there are {len(series):,} values, but '{level.name}' has {count:,} objects. Give one for each, "
            "or a Series indexed by id."
        )
    return np.arange(count), _plain_values(series)


def holds_flags(data: Any) -> bool:
    """Whether the values are true and false."""
    import pandas as pd

    values = list(data.values()) if isinstance(data, Mapping) else np.atleast_1d(data)
    return pd.api.types.infer_dtype(values) == "boolean"


def _rows(series: Any, level: Level) -> np.ndarray:
    count, index = level.partition.count, series.index
    _require_same_objects(series, level)
    ids = index.to_numpy()
    # No object has the id 0, so pandas' default index can only mean the objects in their order.
    if np.array_equal(ids, np.arange(count)):
        if ORIGIN in series.attrs:
            raise OboaError("these values have lost their index of ids. Restore it with set_index('id').")
        return np.arange(count)
    if len(ids) and ids.dtype.kind not in "iuf":
        raise OboaError(
            f"the index holds {listing(map(repr, ids.tolist()), 3)}, but ids are numbers. Index the values "
            "by id, with set_index('id')."
        )
    if not (known := np.isin(ids, np.arange(1, count + 1))).all():
        raise OboaError(
            f"the index holds {listing(ids[~known], 3)}, but the ids of '{level.name}' run from 1 to "
            f"{count:,}. Index the values by id, with set_index('id')."
        )
    # What a filter or a join leaves of row numbers looks just like ids.
    if 0 < len(np.unique(ids)) < count and index.name != "id" and not _has_unnamed_ids(series):
        raise OboaError(
            f"these values are for only some objects of '{level.name}', and their index may hold row "
            "numbers. Index them with set_index('id') or, if it holds ids already, use rename_axis('id')."
        )
    if index.has_duplicates:
        twice = listing(np.unique(ids[index.duplicated()]), 3)
        raise OboaError(f"the index holds {twice} more than once. Give one value for each id.")
    return ids.astype(np.intp) - 1


def _has_unnamed_ids(series: Any) -> bool:
    return ORIGIN in series.attrs and series.index.name is None and series.index.dtype == UNNAMED_IDS


def _require_same_objects(series: Any, level: Level) -> None:
    origin = series.attrs.get(ORIGIN)
    if isinstance(series.index.name, IdName):
        origin = series.index.name.origin
    elif origin and origin["level"] != level.name and not _has_unnamed_ids(series):
        # Another level's table can be given this one's ids, as when it is grouped by parent.
        return
    if not origin or origin["objects"] == level.partition.key:
        return
    if origin["level"] != level.name:
        raise OboaError(
            f"these values describe the objects of '{origin['level']}', whose ids are not those of "
            f"'{level.name}'. Take a table from '{level.name}'; features such as parent() reach other levels."
        )
    raise OboaError(
        f"these values describe the objects that '{level.name}' had before it was reshaped, and the ids "
        "have changed since. Take a new table from the level."
    )


def _plain_values(series: Any) -> np.ndarray:
    import pandas as pd

    missing = series.isna().to_numpy()
    values = series.to_numpy()[~missing]
    kind = pd.api.types.infer_dtype(values)
    if kind in ("boolean", *_NUMBERS):
        plain = np.full(len(series), np.nan)
        plain[~missing] = values
        return np.where(np.isinf(plain), np.nan, plain)
    if kind not in _TEXTS:
        raise OboaError("the values must be numbers, true and false, or text. Convert them first.")
    codes, distinct = pd.factorize(series)
    return np.array([*(label_text(each) or None for each in distinct), None], object)[codes]
