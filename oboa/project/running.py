"""`check` and `run`: a ruleset file from start to finish."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from oboa.errors import OboaError, listing
from oboa.expressions.functions import Declaration
from oboa.expressions.ruleset import Ruleset
from oboa.inputs.datasets import locate
from oboa.inputs.rasters import RasterInput
from oboa.inputs.vectors import VectorInput
from oboa.inputs.xarray_inputs import is_mapping
from oboa.project.plugins import Plugins, load_plugins
from oboa.project.project import Project
from oboa.project.reporting import draw_level, final_level, picture_job, prepare_report
from oboa.project.saved.archive import PROJECT_FILE
from oboa.report.beacon import REPORT, announce
from oboa.ruleset.checking import check_ruleset
from oboa.ruleset.document import read_document
from oboa.ruleset.options import Flag
from oboa.ruleset.sections import names_files, open_input
from oboa.runtime.progress import log
from oboa.scene.scene import Given

MAP_PICTURE = "map.png"
# What every run writes, whatever its steps are.
STANDARD_FILES = (MAP_PICTURE, PROJECT_FILE, REPORT)

# Inputs of another project, each with how it was asked for.
Opened = Mapping[str, tuple[RasterInput | VectorInput, Given]]


def check(
    ruleset: str | Path,
    *,
    inputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    extent: Any = None,
    plugins: Plugins = (),
    out: str | Path = "out",
) -> Ruleset:
    """Return the `Ruleset` in a file, or raise an `OboaError` that lists every mistake in it.

    It reads no pixel. The arguments are those of `run`, which also takes the result in place of the file.
    """
    return checked_for(Project(out=out), ruleset, inputs, params, load_plugins(plugins), extent)


def run(
    ruleset: str | Path | Ruleset,
    *,
    inputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    extent: Any = None,
    plugins: Plugins = (),
    out: str | Path = "out",
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    scratch: str | Path | None = None,
) -> Project:
    """Check a ruleset, run it, and return the project. Its files appear together, and only if it succeeds.

    Segmentations and measurements that an earlier run left in `out` are reused where nothing that they
    depend on has changed.

    Parameters
    ----------
    ruleset : its file, or what `check` has returned.
    inputs : other files, or arrays or GeoDataFrames, for some of the ruleset's inputs. These keep their
        options, apart from those that a mapping gives beside its `path`.
    params : other values for some of its params.
    extent : the ground to map, in place of the ruleset's own extent.
    plugins : Python files with custom functions, which only this run and its project get to see.
    out : the output folder.
    workers, memory : threads, and a cap such as "2GB". They never change a result.
    scheduler : a Dask scheduler's address, or a `Client`, to do the pixel work.
    scratch : where large rasters wait; by default the temporary folder or, on a cluster, `out`.
    """
    project = Project(out=out, workers=workers, memory=memory, scheduler=scheduler, scratch=scratch)
    if not isinstance(ruleset, Ruleset):
        return run_in(project, checked_for(project, ruleset, inputs, params, load_plugins(plugins), extent))
    if inputs or plugins:
        raise OboaError("A checked ruleset has its inputs and plugins already. Give those to oboa.check.")
    if not ruleset.process:
        raise OboaError("This ruleset has no process, so nothing would happen. Take it from oboa.check.")
    return run_in(project, ruleset.rewound(Ruleset()).with_params(params).with_extent(extent))


def checked_for(
    project: Project,
    file: str | Path,
    inputs: Mapping[str, Any] | None,
    params: Mapping[str, Any] | None,
    functions: tuple[Declaration, ...],
    extent: Any = None,
) -> Ruleset:
    """The ruleset in a file, checked against the output folder of an empty project."""
    draft = project.draft()
    draft.ruleset = Ruleset(plugins=functions).with_extent(extent)
    draft.given = {"inputs": inputs_from_here(inputs or {}), "params": dict(params or {})}
    ruleset = check_ruleset(draft, read_document(Path(file)))
    project.outputs.check_plan(*STANDARD_FILES)
    if draft.scene.image.name not in draft.given["inputs"]:
        return ruleset
    learnt_from = {draft.ruleset.splits.get(name, name) for name in draft.learnt_from}
    refitted = learnt_from & draft.scene.inputs.keys() - draft.given["inputs"].keys()
    return replace(ruleset, refitted=tuple(sorted(refitted)))


def run_in(
    project: Project, ruleset: Ruleset, *, live: bool = False, opened: Opened | None = None
) -> Project:
    """Run a checked ruleset in an empty project. The caller announces a `live` run's report itself."""
    with running(project, live=live):
        follow(project, ruleset, opened)
        project.outputs.check_plan(*STANDARD_FILES)
        _say_that_fits_are_new(project, ruleset.refitted)
        project.run_steps(ruleset.process)
    return project


def follow(project: Project, ruleset: Ruleset, opened: Opened | None = None) -> None:
    """Give an empty project a checked ruleset.

    The inputs are opened anew, since they may have changed, apart from those that are `opened` already.
    """
    draft = project.draft()
    draft.ruleset = replace(ruleset, inputs={}, samples=frozenset())
    for name, entry in ruleset.input_entries.items():
        if opened and name in opened:
            source, given = opened[name]
            draft.scene.put_input(source, *given)
            project.outputs.inputs.update(source.paths)
        else:
            open_input(draft, name, entry)
    project.outputs.inputs.update(ruleset.files)
    project.take_on(draft)


@contextmanager
def running(project: Project, *, live: bool = False) -> Iterator[None]:
    """Use the output folder's cache for this block's steps, then publish their files and the usual ones."""
    outputs = project.outputs
    outputs.require_closed()
    with (
        project.workspace.cache.in_folder(outputs.folder),
        outputs.together(),
        project.scene.custom.one_call(),
    ):
        yield
        _write_standard_files(project, live)
    if not live:
        announce(outputs.folder)
    if earlier := [name.as_posix() for name in outputs.earlier()]:
        log.info(f"From earlier runs, and not written again: {listing(earlier)}")


def _say_that_fits_are_new(project: Project, names: Iterable[str]) -> None:
    """Warn that a ruleset learns again on another image, since most users expect the same model there."""
    instead = "To map it with the model of an earlier run, use: oboa apply THAT_FOLDER --input"
    instead += f" {project.scene.image.name}=FILE"
    for name in names:
        try:
            samples = project.scene.samples(name)
        except OboaError as error:
            raise OboaError(f"Another image means a new fit, to '{name}'. {instead}\n{error}") from error
        if len(samples):
            count = len(set(samples.sites.tolist()))
            log.warning(f"This is a new fit, to the {count:,} samples of '{name}' on this image. {instead}")


def _write_standard_files(project: Project, live: bool) -> None:
    """The map, the saved project and the report, except where a step has written a file of that name."""
    outputs, name = project.outputs, final_level(project.history)
    level = project.network[name] if name else None
    project.workspace.make_room()
    with ExitStack() as stack:
        has_map = level and not outputs.holds(MAP_PICTURE)
        path = stack.enter_context(outputs.writing(MAP_PICTURE)) if has_map else None
        # Drawing only reads pixels, so it can use the core that saving and the report's tables leave idle.
        beside = stack.enter_context(project.workspace.beside())
        pictures = None if outputs.holds(REPORT) else beside.submit(picture_job(project.scene))
        drawing = None
        if level and path:
            dissolve = _was_dissolved(project, level.name)
            drawing = beside.submit(draw_level, project.scene, path, level, dissolve=dissolve)
        project.save()
        if pictures:
            prepare_report(level)
            # If they have failed, the report tries again and says why.
            wait([pictures])
            project.report(live=live)
        if drawing:
            drawing.result()


def _was_dissolved(project: Project, level: str) -> bool:
    asked = [record.options.get("dissolve", False) for record in project.history if record.level == level]
    return any(Flag("").parse(each, project.draft()) for each in asked)


def inputs_from_here(inputs: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The caller's inputs, each as its `path` and any other options that came with it."""
    entries = {}
    for name, source in inputs.items():
        entry = dict(source) if is_mapping(source) and "path" in source else {"path": source}
        entries[name] = {
            key: from_here(each) if names_files(key, each) else each for key, each in entry.items()
        }
    return entries


def from_here(source: Any) -> Any:
    """Paths given by the caller count from the working folder, not from the ruleset's."""
    if is_mapping(source):
        return {name: from_here(part) for name, part in source.items()}
    if isinstance(source, list | tuple):
        return [from_here(part) for part in source]
    return locate(os.fspath(source)) if isinstance(source, str | os.PathLike) else source
