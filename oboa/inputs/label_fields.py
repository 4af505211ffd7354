"""Which field of a vector or a table holds the class, where the user has not said."""

import re
from collections.abc import Mapping

import numpy as np

from oboa.inputs.tables import find_column, name_key
from oboa.samples.samples import label_text

# The field in which the points of a drawn sample are labelled, and those that record its design.
LABEL_FIELD = "reference"
_DESIGN_FIELDS = ("design", "stratum", "stratum_ha", "weight", "cluster")
# The field that holds the folder of each feature of a KML file.
FOLDER_FIELD = "folder"
_CLASS_FIELDS = ("class", "label", "class_name", "classname", FOLDER_FIELD)
USUAL_FIELDS = (LABEL_FIELD, *_CLASS_FIELDS)
# Names for a field that numbers the features. It is no class, even if it is the only field.
_NUMBERING = re.compile(
    r"(object|ogc_f|[ofgu])?id|n[or]|num(ber)?|index|(plot|point|site|sample)_?(id|n[or]|num(ber)?)?"
)
# So few features may well be one for each class, with its code as their id.
_MOST_LONE_CLASSES = 9

Attributes = Mapping[str, np.ndarray]


def filled_fields(attributes: Attributes) -> dict[str, np.ndarray]:
    """The fields that hold anything, other than ids and a sample's design."""
    is_drawn = find_column(attributes, "design", "stratum_ha", "weight")
    passed_over = ("id", "fid", *(_DESIGN_FIELDS if is_drawn else ()))
    return {
        name: values
        for name, values in attributes.items()
        if name.lower() not in passed_over and any(map(label_text, values))
    }


def plain_label_field(attributes: Attributes, *, placed: bool) -> str | None:
    """The field with a usual name, or else the only one that could hold classes.

    The rows of a table that is not `placed` may be named by any column, and by default by the first.
    """
    filled = filled_fields(attributes) if placed else attributes
    texts = [name for name, values in filled.items() if values.dtype == object]
    only = next((names[0] for names in (list(attributes), list(filled), texts) if len(names) == 1), None)
    if placed:
        only = None if only and _is_numbering(only, attributes[only]) else only
        return find_column(filled, *USUAL_FIELDS) or only
    return find_column(filled, *_CLASS_FIELDS) or only or next(iter(attributes))


def _is_numbering(name: str, values: np.ndarray) -> bool:
    """Whether a field is named like an id, and gives each of many features a value of its own."""
    is_distinct = len(set(map(label_text, values))) == len(values) > _MOST_LONE_CLASSES
    return is_distinct and bool(_NUMBERING.fullmatch(name_key(name).rstrip(".")))
