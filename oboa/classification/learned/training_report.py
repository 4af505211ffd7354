"""What `train` reports: how well held-out samples were told apart, and by what."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oboa.classification.learned.fitting import Trained
from oboa.classification.models.model import Model
from oboa.errors import listing
from oboa.export.charts import draw_matrix, name_rows, new_figure
from oboa.export.result import Result, Table, number, percent, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED = 8


class TrainingReport(Result):
    """The figures of a model's spatial cross-validation.

    Attributes
    ----------
    confusion : held-out sample objects, with a row per true label and a column per predicted one.
    accuracy, kappa : of those objects; NaN where no class has two sites, and kappa also where only one has.
    confused : (true label, predicted label, objects), the commonest first.
    importances : each family of features' share of the harm that shuffling does, the largest first.
    """

    # The tables say it all, and drawing would add to every run.
    plotted_in_report = False

    def __init__(self, name: str, model: Model) -> None:
        assert isinstance(model.learner, Trained)
        self.name, self.labels, self.counts = name, model.labels, model.counts
        self._validation = found = model.learner.validation
        self.confusion = found.confusion
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = self.confusion / self.confusion.sum()
            chance = shares.sum(axis=0) @ shares.sum(axis=1)
            self.accuracy = float(self.confusion.trace() / self.confusion.sum())
            # With one class held out, kappa is 0 however good the model is.
            several = np.count_nonzero(self.confusion.sum(axis=1)) > 1
            self.kappa = float((self.accuracy - chance) / (1 - chance)) if several else np.nan
            self._found = self.confusion.diagonal() / self.confusion.sum(axis=1)
        mistakes = [
            (self.labels[true], self.labels[predicted], int(count))
            for (true, predicted), count in np.ndenumerate(self.confusion)
            if count and true != predicted
        ]
        self.confused = sorted(mistakes, key=lambda mistake: -mistake[2])
        harms = sorted(((harm, what) for what, harm in found.importances.items() if harm > 0), reverse=True)
        total = sum(harm for harm, _ in harms)
        self.importances = {what: harm / total for harm, what in harms}
        self.notes = [
            "These figures describe the samples, before smoothing and priors. For the map's accuracy, assess "
            "it with other ones."
        ]
        if lone := [label for label, held in zip(self.labels, self._found, strict=True) if np.isnan(held)]:
            self.notes.append(
                f"With fewer than two sites, {listing(lone)} could not be cross-validated. "
                "Add samples in other places, each as a feature of its own."
            )

    def tables(self) -> list[Table]:
        weights, accuracies = self._validation.weights, self._validation.accuracies
        learners = [
            (name, number(weight, 2), percent(accuracies.get(name, np.nan)))
            for name, weight in weights.items()
        ]
        learners.append(("blend", number(1, 2), percent(self.accuracy)))
        classes = zip(self.labels, map("{:,}".format, self.counts), map(percent, self._found), strict=True)
        confused = [(true, taken, f"{count:,}") for true, taken, count in self.confused[:_MOST_LISTED]]
        features = [(what, percent(share)) for what, share in self.importances.items()][:_MOST_LISTED]
        title = f"Model '{self.name}', by spatial cross-validation (kappa {number(self.kappa)})"
        tables = [
            Table(title, ("learner", "weight", "right %"), learners),
            Table("Classes", ("class", "sample objects", "right %"), list(classes)),
            Table("Most often confused", ("class", "taken for", "objects"), confused),
            Table("Features that matter", ("feature, in all its contexts", "importance %"), features),
        ]
        return [table for table in tables if table.rows]

    def to_json(self) -> dict[str, Any]:
        found = self._validation
        figures = {"model": self.name, "accuracy": self.accuracy, "kappa": self.kappa}
        classes = {"labels": self.labels, "sample_objects": self.counts, "confusion": self.confusion}
        learners = {"weights": found.weights, "accuracies": found.accuracies}
        return plain(figures | classes | learners | {"importances": self.importances})

    def columns(self) -> dict[str, Any]:
        taken = {
            f"taken for {label}": each for label, each in zip(self.labels, self.confusion.T, strict=True)
        }
        return {"class": self.labels, "sample objects": self.counts, "right": self._found} | taken

    def plot(self) -> Figure:
        figure = new_figure(10, 2.5 + 0.3 * max(len(self.labels), 5))
        matrix, features = figure.subplots(1, 2, width_ratios=[3, 2])
        draw_matrix(matrix, self.confusion, self.labels, "{:,.0f}".format)
        matrix.set(xlabel="Predicted when held out", ylabel="Sample objects")
        names = list(self.importances)[:_MOST_LISTED]
        features.barh(range(len(names)), [100 * self.importances[name] for name in names])
        name_rows(features, names or [""])
        features.set_xlabel("Importance, %")
        return figure
