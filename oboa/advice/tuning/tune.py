"""`oboa.tune`: search for better params, and take them only if they gain on ground that they never saw."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oboa.accuracy.matching import Pairs, Renaming
from oboa.advice.ruleset_text import as_options, free_name
from oboa.advice.tuning.param_search import ParamSearch
from oboa.advice.tuning.param_writing import edited_files, write_params
from oboa.advice.tuning.rehearsal import Rehearsal
from oboa.advice.tuning.scoreboard import FOLDS, Agreement, Scoreboard
from oboa.advice.tuning.tuning_result import Tuning
from oboa.errors import OboaError, listing
from oboa.expressions.ruleset import InputEntry, Ruleset
from oboa.project.plugins import Plugins
from oboa.project.reporting import final_level
from oboa.project.running import check
from oboa.runtime.progress import track
from oboa.runtime.workspace import Workspace

TRIALS_PER_PARAM = 100
_RESAMPLINGS = 500


def tune(
    ruleset: str | Path,
    reference: Any,
    *,
    trials: int | None = None,
    level: str | None = None,
    field: str | None = None,
    mapping: Pairs = None,
    write: bool = True,
    inputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    extent: Any = None,
    plugins: Plugins = (),
    workers: int | None = None,
    memory: int | str | None = None,
) -> Tuning:
    """Fit the params that have a `between` to a reference, and write them if held-out folds gain.

    Parameters
    ----------
    reference : the name of one of the ruleset's inputs, or a file or GeoDataFrame of labelled places.
    trials : the most runs of the process; by default 100 for each param.
    level : the level to score; by default the one exported last.
    field, mapping : the reference's field with the class, and new names for its labels, as for `assess`.
    write : whether to put the values into the ruleset. They are in the result's `params` either way.
    params : values that hold some params still. The other arguments are those of `run`.
    """
    if trials is not None and trials < 2 * (FOLDS + 1):
        raise OboaError(f"{trials} trials are too few for {FOLDS} folds. Give {2 * (FOLDS + 1)} or more.")
    with tempfile.TemporaryDirectory(prefix="oboa-", ignore_cleanup_errors=True) as scratch:
        checked = check(ruleset, inputs=inputs, params=params, extent=extent, plugins=plugins, out=scratch)
        before = {name: checked.params[name] for name in checked.ranges}
        if not before:
            raise OboaError(
                f"{ruleset} has no param to tune. Give some a range, as in "
                "'tree_line: {value: 900, between: [500, 1500]}'."
            )
        if write:
            edited_files(checked, before)  # Refuses now what could not be written at the end.
        checked, name = _with_reference(checked, reference, field)
        rehearsal = Rehearsal(checked, Workspace(workers, memory), Path(scratch))
        project = rehearsal.run({})
        level = level or rehearsal.exported or final_level(project.history)
        if level is None:
            raise OboaError(f"{ruleset} makes no level, so there is no map to tune. Add a segment step.")
        board = Scoreboard(project, level, name, Renaming.of(mapping))
        first = board.score(project)
        search = ParamSearch(
            checked.ranges, (*before.values(),), first, lambda values: board.score(rehearsal.run(values))
        )
        budget = trials or TRIALS_PER_PARAM * len(before)
        held_out, everywhere = first, np.ones(len(board.folds))
        for fold in track(range(FOLDS), FOLDS, "Tuning"):
            _, fitted = search.best(board.folds != fold, budget * (fold + 1) // (FOLDS + 1))
            held_out = fitted.within(board.folds == fold, held_out)
        values, fitted = search.best(everywhere, budget)

    tuning = Tuning(
        str(reference) if isinstance(reference, str | Path) else name,
        before,
        dict(zip(before, values, strict=True)),
        float(first.kappa(everywhere)),
        float(held_out.kappa(everywhere)),
        _error_of_gain(first, held_out),
        float(fitted.kappa(everywhere)),
        len(search.tried),
    )
    changed = {name: value for name, value in tuning.params.items() if value != before[name]}
    files = write_params(checked, changed) if write else []
    return replace(tuning, notes=_notes(tuning, search, files))


def _with_reference(ruleset: Ruleset, reference: Any, field: str | None) -> tuple[Ruleset, str]:
    """The ruleset with the reference among its inputs, and that input's name."""
    entries = ruleset.input_entries
    named = isinstance(reference, str) and reference in entries
    written, folder = entries[reference] if named else InputEntry(reference, Path.cwd())
    name = free_name("reference", [*ruleset.inputs, *ruleset.layers, *ruleset.numbers])
    entry = InputEntry(as_options(written) | ({"field": field} if field else {}), folder)
    return replace(ruleset, input_entries={**entries, name: entry}), name


def _error_of_gain(before: Agreement, after: Agreement) -> float:
    """By resampling whole parts of the reference, since pixels that lie together err together."""
    parts = len(before.correct)
    counts = np.random.default_rng(0).multinomial(parts, np.full(parts, 1 / parts), _RESAMPLINGS)
    return float(np.std(after.kappa(counts) - before.kappa(counts)))


def _notes(tuning: Tuning, search: ParamSearch, files: list[Path]) -> list[str]:
    notes = []
    if failures := [each for each in search.tried.values() if isinstance(each, OboaError)]:
        notes.append(f"{len(failures):,} trials failed and were passed over. The first: {failures[0]}")
    if not tuning.gained:
        return [*notes, "The held-out folds gained no more than chance would, so the ruleset's values stay."]
    if files:
        notes.append(f"The tuned values are now in {listing(files)}.")
    return [*notes, f"The values now fit {tuning.reference}, so assess the map on another reference."]
