"""The steps that steer a process: `repeat`, `include` and `compute`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from oboa.errors import OboaError
from oboa.expressions.terms import Term
from oboa.project.project import Project
from oboa.ruleset.checking import check_included
from oboa.ruleset.document import read_text
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import NewNumbers
from oboa.ruleset.options import InputFile, Integer
from oboa.ruleset.process import MAX_STEPS_RUN, Steps
from oboa.ruleset.step import Domain, misfit, step
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log

DEFAULT_CAP = 100


def _check_repeat(draft: Draft, options: dict[str, Any]) -> None:
    if options["times"] and options["at_most"]:
        raise misfit("give 'times' for a fixed count, or 'at_most' to cap a loop, not both.", "at_most")
    if _most_steps(options, draft) > MAX_STEPS_RUN:
        raise misfit(f"this could run more than {MAX_STEPS_RUN:,} steps. Lower 'times' or 'at_most'.")


def _most_steps(options: Mapping[str, Any], draft: Draft) -> float:
    entries = options["steps"] if isinstance(options["steps"], list | tuple) else ()
    inner = [entry.get("repeat") for entry in entries if isinstance(entry, Mapping)]
    per_round = sum(
        _most_steps(each, draft) if isinstance(each, Mapping) and "steps" in each else 1 for each in inner
    )
    rounds = options.get("times") or options.get("at_most") or DEFAULT_CAP
    return Integer("").parse(rounds, draft) * per_round


@step(check=_check_repeat, shorthand="steps")
def repeat(
    project: Project,
    *,
    steps: Annotated[list[Any], Steps("The steps to repeat.")],
    times: Annotated[int | None, Integer("How often. By default, until nothing changes.", least=1)] = None,
    at_most: Annotated[
        int | None, Integer("The cap on rounds until nothing changes; 100 by default.", least=1)
    ] = None,
) -> int:
    """Run steps a number of times, or until a round changes no object, class or computed value.

    Reaching the cap is reported. From Python, it returns the number of rounds.
    """
    most = times or at_most or DEFAULT_CAP
    for rounds in range(1, most + 1):
        before = None if times else _fingerprint(project)
        project.run_steps(steps, quiet=True)
        if before is not None and before == _fingerprint(project):
            return rounds
    if not times:
        log.warning(
            f"{project.step_label} was still changing things when it reached its cap of {most} rounds."
        )
    return most


def _fingerprint(project: Project) -> str:
    levels = [(level.partition.extent.pixels, level.state["class"]) for level in project.network.levels]
    return key_of(dict(project.ruleset.numbers), *(column for level in levels for column in level))


def _declare_include(draft: Draft, options: dict[str, Any]) -> None:
    check_included(draft, options["file"])


@step(declare=_declare_include, shorthand="file")
def include(
    project: Project, *, file: Annotated[Path, InputFile("The other ruleset, relative to this one.")]
) -> None:
    """Take in another ruleset's names, then run its process here.

    Inputs and params that are defined already keep their values, so the including ruleset can set them.
    """
    known = project.ruleset.files.get(file.resolve())
    # A checked ruleset holds the files that it includes. From Python, a file can be new, or edited since.
    if known is None or known.text != read_text(file):
        draft = project.draft()
        check_included(draft, file)
        draft.ruleset = draft.ruleset.rewound(project.ruleset)
        project.take_on(draft)
    project.run_steps(project.ruleset.files[file.resolve()].process)


@step
def compute(
    project: Project,
    domain: Domain,
    *,
    values: Annotated[
        dict[str, Term], NewNumbers("Names, each with an expression such as `otsu(brightness)`.")
    ],
) -> dict[str, float]:
    """Work out numbers over a domain, with level-wide features. Later steps use them as parameters."""
    with project.fits.tracing() as keys:
        found = _numbers_over(domain, values)
    keys |= project.network.shaped_by.get(domain.objects.name, frozenset())
    project.ruleset = project.ruleset.with_computed(found, keys & project.fits.samples.keys())
    return found


def _numbers_over(domain: Domain, values: Mapping[str, Term]) -> dict[str, float]:
    objects, chosen, found = domain.objects, domain.chosen(), {}
    with objects.viewing(chosen):
        for name, term in values.items():
            distinct = np.unique(objects.values(term))
            if len(distinct) > 1:
                raise OboaError(
                    f"'{name}' must be one number, but {term.text} differs from object to object. Sum it up "
                    "with level_mean(), level_quantile(), level_sum() or otsu()."
                )
            if math.isnan(distinct[0]):
                raise OboaError(
                    f"'{name}' is undefined over the {chosen.sum():,} objects of the domain. Widen it."
                )
            found[name] = float(distinct[0])
            log.info(f"{name} = {found[name]:.6g}")
    return found
