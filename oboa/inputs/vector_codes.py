"""The numbers that stand for a vector's features where it serves as a layer."""

import numpy as np

from oboa.expressions.no_feature import NO_FEATURE
from oboa.samples.samples import encode_labels, is_numeral


def pixel_values(
    own: np.ndarray, labels: np.ndarray, background: str
) -> tuple[np.ndarray, dict[int, str] | None]:
    """The value outside the features, followed by that of each site; and the names of any categories.

    `own` are the field's values, and `labels` the same with the names that a legend gives them.
    """
    if labels.dtype != object and (not background or is_numeral(background)):
        return np.r_[float(background) if background else NO_FEATURE, own], None
    names, codes = encode_labels([background, *labels])
    # A field of whole numbers keeps them as its codes, and names count from 1.
    numbers, labelled = np.arange(1.0, len(names) + 1), codes[1:] >= 0
    if own.dtype != object and not (own[labelled] % 1).any():
        numbers[:] = np.inf
        np.minimum.at(numbers, codes[1:][labelled], own[labelled])
        numbers[np.isinf(numbers)] = 0 if 0 not in numbers else own[labelled].max() + 1
    values = np.r_[numbers, np.nan][codes]
    values[0] = values[0] if background else NO_FEATURE
    return values, dict(sorted(zip(map(int, numbers), names, strict=True)))
