"""The figures of an error matrix, with their intervals under any sampling design."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oboa.samples.units import Units, divide


@dataclass(frozen=True, eq=False)
class Figures:
    """Accuracy figures as fractions, per class in class order, and NaN where undefined.

    `proportions` is the error matrix as shares of the whole: rows are the map, columns the reference.
    A name that ends in `_ci95` is half the width of a 95 % confidence interval.
    """

    proportions: np.ndarray
    overall: float
    overall_ci95: float
    kappa: float
    kappa_variance: float
    kappa_ci95: float
    quantity_disagreement: float
    allocation_disagreement: float
    users: np.ndarray
    users_ci95: np.ndarray
    producers: np.ndarray
    producers_ci95: np.ndarray
    commission: np.ndarray
    omission: np.ndarray
    f1: np.ndarray
    iou: np.ndarray
    in_class: np.ndarray
    class_kappa: np.ndarray
    class_kappa_producers: np.ndarray
    share: np.ndarray
    share_ci95: np.ndarray


def cross(mapped: np.ndarray, reference: np.ndarray, amounts: np.ndarray, size: int) -> np.ndarray:
    """Sum amounts into a square matrix of map class by reference class."""
    return np.bincount(mapped * size + reference, amounts, size * size).reshape(size, size)


def estimate(
    mapped: np.ndarray, reference: np.ndarray, units: Units, size: int, *, sampled: bool = True
) -> Figures:
    """All figures for units with these classes, numbered below `size`. Only samples get intervals."""
    matrix = cross(mapped, reference, units.totals, size)
    proportions = matrix / matrix.sum()
    correct = proportions.diagonal()
    errors = proportions - np.diag(correct)
    committed, omitted = errors.sum(axis=1), errors.sum(axis=0)
    rows, columns = correct + committed, correct + omitted
    chance_disagreement = 1 - rows @ columns
    kappa = 1 - float(divide(errors.sum(), chance_disagreement))

    agrees = mapped == reference
    kappa_influence = divide(agrees - (1 - kappa) * (columns[mapped] + rows[reference]), chance_disagreement)
    # The published large-sample variance of kappa divides by n, not by n - 1.
    kappa_variance = units.ratio(kappa_influence)[1] * (1 - 1 / units.draws)
    margins = np.full((3, size), np.nan)
    for index in range(size if sampled else 0):
        on_map, in_reference = mapped == index, reference == index
        margins[:, index] = (
            units.share_margin(agrees, on_map),
            units.share_margin(agrees, in_reference),
            units.class_margin(in_reference),
        )
    users_ci95, producers_ci95, share_ci95 = margins
    overall_ci95 = units.share_margin(agrees, np.ones_like(agrees)) if sampled else np.nan
    # Without an error, kappa has no variance either, so it takes the doubt of the overall accuracy.
    kappa_ci95 = units.margin(kappa_variance) if errors.any() else divide(overall_ci95, chance_disagreement)
    return Figures(
        proportions=proportions,
        overall=float(matrix.trace() / matrix.sum()),
        overall_ci95=overall_ci95,
        kappa=kappa,
        kappa_variance=kappa_variance,
        kappa_ci95=float(kappa_ci95) if sampled else np.nan,
        quantity_disagreement=float(np.abs(committed - omitted).sum() / 2),
        allocation_disagreement=float(np.minimum(committed, omitted).sum()),
        users=divide(correct, rows),
        users_ci95=users_ci95,
        producers=divide(correct, columns),
        producers_ci95=producers_ci95,
        commission=divide(committed, rows),
        omission=divide(omitted, columns),
        f1=divide(2 * correct, rows + columns),
        iou=divide(correct, rows + omitted),
        in_class=divide(correct, omitted + committed),
        class_kappa=divide(correct - rows * columns, rows * (columns.sum() - columns)),
        class_kappa_producers=divide(correct - rows * columns, columns * (rows.sum() - rows)),
        share=columns,
        share_ci95=share_ci95,
    )
