"""`apply`: a project's process and fitted models, on another scene."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from oboa.classification.unlike_ground import UNLIKE_GROUND, UNLIKE_RASTER
from oboa.errors import OboaError, listing, suggest
from oboa.expressions.functions import Declaration
from oboa.expressions.ruleset import Ruleset
from oboa.project.applied_inputs import moved_samples, open_inputs
from oboa.project.batches.batch import BatchProcess, SceneOutcome, run_scenes
from oboa.project.lineage import has_classes_from_python
from oboa.project.plugins import Plugins, load_plugins
from oboa.project.project import Project
from oboa.project.running import STANDARD_FILES, inputs_from_here, running
from oboa.project.saved.opening import project_file, reading
from oboa.project.saved.saved_fits import read_fits
from oboa.project.saved.saved_grid import read_grid
from oboa.project.saved.saved_inputs import describe_input, no_samples
from oboa.project.saved.saved_process import ProcessStep, restored_process, with_definitions
from oboa.project.saved.saved_samples import read_samples
from oboa.ruleset.document import PlacedMapping
from oboa.ruleset.draft import Draft
from oboa.ruleset.options import NewSamples, Number
from oboa.ruleset.process import named_step
from oboa.ruleset.step import STEPS
from oboa.runtime.keys import key_of, unique_key
from oboa.runtime.progress import log, silenced
from oboa.samples.samples import Samples
from oboa.scene.fits import Fit, KeptFits
from oboa.scene.grid import Grid

# The options by which a step names labelled data. Those of one scene say nothing about another.
_LABELLED = ("samples", "reference")
# With this share of the ground unlike its samples, a model is worth a warning.
_MOSTLY = 0.5
# So is a feature that lies outside its samples' range on this share, even if distances over all are small.
_NEARLY_ALL = 0.9


def apply(
    project: str | Path | Project,
    *,
    inputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    extent: Any = None,
    match: bool | None = None,
    plugins: Plugins = (),
    out: str | Path = "out",
    **resources: Any,
) -> Project:
    """Run a project's process on another scene, with its fitted models and scalings and without samples.

    Bands or pixel sizes that do not match are refused. `results["unlike ground"]` of the new project says
    how much of the scene is unlike anything that was trained on.

    Parameters
    ----------
    project : an output folder, the project.oboa in it, or a `Project`.
    inputs : the new scene's files or arrays. An input that is left out stays, if it covers the new scene.
    match : whether `tones` and the models of `train` get the new scene's bands matched to the first one's.
        By default they do where it shows the same ground, and that clearly makes the two alike.
    params, extent, plugins, out, resources : as for `run`.
    """
    applied = Project(out=out, **resources)
    trained = replace(TrainedProcess.of(project, load_plugins(plugins)), match=match)
    trained.prepare(applied, inputs or {}, params or {}, extent)(applied)
    return applied


def apply_many(
    project: str | Path | Project,
    scenes: Mapping[str, Mapping[str, Any]],
    *,
    inputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    extent: Any = None,
    match: bool | None = None,
    plugins: Plugins = (),
    out: str | Path = "out",
    **resources: Any,
) -> dict[str, SceneOutcome]:
    """`apply` for each of several scenes, with the arguments and the outcome of `run_many`."""
    trained = replace(TrainedProcess.of(project, load_plugins(plugins, files := set[Path]())), match=match)
    prepare = partial(trained.prepare_in_batch, params=params or {}, extent=extent)
    # Only a saved project has a file that tells whether it has changed since an earlier batch.
    key = key_of("apply", sorted((params or {}).items()), match) if trained.file else unique_key()
    return run_scenes(
        scenes, inputs or {}, BatchProcess(prepare, trained.plugins, files, key), out, resources
    )


@dataclass(frozen=True, eq=False)
class TrainedProcess:
    """What a project brings to another scene.

    Attributes
    ----------
    file : where it was saved, if it was.
    inputs : as `describe_input` gives them.
    trained_on : the samples that its fits learnt from, on its own `grid`.
    computed : the names of the values that its steps work out.
    match : as for `apply`.
    """

    file: Path | None
    grid: Grid
    inputs: dict[str, Any]
    process: Sequence[ProcessStep]
    fits: Sequence[Fit]
    trained_on: Sequence[Samples]
    computed: Sequence[str]
    plugins: tuple[Declaration, ...]
    match: bool | None = None

    @classmethod
    def of(cls, project: str | Path | Project, functions: tuple[Declaration, ...]) -> TrainedProcess:
        if isinstance(project, Project):
            scene, fits, ruleset = project.scene, project.fits, project.ruleset
            inputs = {name: describe_input(scene, name, Path()) for name in scene.inputs}
            learnt = project.process, fits.records, [*fits.samples.values()], [*ruleset.numbers]
            _require_no_python(has_classes_from_python(project.network), "The project has classes")
            return cls(None, scene.grid, inputs, *learnt, ruleset.plugins + functions)
        file = project_file(Path(project))
        with reading(file) as (archive, manifest):
            from_python = any(each.get("awaits_step") for each in manifest["decisions"].values())
            _require_no_python(from_python, "The project has classes")
            return cls(
                file,
                read_grid(manifest["grid"]),
                manifest["inputs"],
                restored_process(manifest.get("process", ())),
                read_fits(archive, manifest["fits"]) if "fits" in manifest else (),
                [read_samples(archive, each) for each in manifest["samples"]["trained_on"].values()],
                [*manifest["params"]],
                functions,
            )

    def __post_init__(self) -> None:
        if not self.process or any(step.first for step in self.process[:1]):
            raise OboaError(
                f"{self.file or 'The project'} does not hold its whole process, since it has run no step, or "
                "an earlier oboa saved it. Run its ruleset again, and apply that."
            )
        for step in self.process:
            _require_no_python(step.options is None, f"Step {step.last + 1}, {step.name}, rests on values")

    def prepare(
        self, project: Project, inputs: Mapping[str, Any], params: Mapping[str, Any], extent: Any
    ) -> Callable[[Project], None]:
        """Check the process against a scene, and give the function that runs it in an empty project."""
        # The run opens the inputs again, and gives their notes then.
        with silenced():
            draft = self._draft(project, inputs, extent)
        known = self.process[-1].definitions["params"]
        if strangers := sorted(params.keys() - known.keys()):
            raise OboaError(
                f"The project has no param '{listing(strangers)}'. {suggest(strangers[0], known)}"
            )
        numbers = {name: Number("").parse(value, draft) for name, value in params.items()}
        absent = set(draft.ruleset.samples - inputs.keys())
        draft.ruleset = _with_stand_ins(draft.ruleset, absent)
        for step in self.process:
            draft.ruleset = self._in_force(draft, step, numbers)
            _require_same_size(draft, step, numbers)
            draft.folder = Path(step.place.file).parent if step.place else Path()
            for entry in _without_absent([{step.name: step.options}], absent, []):
                declared, given = named_step(entry)
                declared.check_ahead(draft, given)
            draft.ruleset = _with_stand_ins(draft.ruleset, absent)
        project.outputs.check_plan(*STANDARD_FILES, UNLIKE_RASTER)
        return partial(self._run, inputs=inputs, params=numbers, extent=extent)

    def prepare_in_batch(
        self, project: Project, inputs: Mapping[str, Any], params: Mapping[str, Any], extent: Any
    ) -> Callable[[Project], None]:
        """`prepare`, which also opens the inputs in `project`. The function needs another, empty one."""
        with silenced():
            run = self.prepare(project, inputs, params, extent)
            project.take_on(self._draft(project, inputs, extent))
        return run

    def _draft(self, project: Project, inputs: Mapping[str, Any], extent: Any) -> Draft:
        project.fits.kept = KeptFits(self.fits, self.match)
        draft = project.draft()
        draft.ruleset = Ruleset(plugins=self.plugins).with_extent(extent)
        draft.outputs.inputs.update([self.file] if self.file else [])
        folder = self.file.parent if self.file else Path()
        open_inputs(draft, self.inputs, inputs_from_here(inputs), self.grid, folder)
        return draft

    def _in_force(self, draft: Draft, step: ProcessStep, params: Mapping[str, float]) -> Ruleset:
        """The definitions that a step had, with params that follow this scene's computed values."""
        ruleset = with_definitions(draft, step.definitions)
        ruleset = replace(ruleset, levels=ruleset.levels - step.dropped(ruleset.levels))
        waiting = dict.fromkeys(set(self.computed) - ruleset.numbers.keys(), math.nan)
        own = {name: value for name, value in params.items() if name in ruleset.params}
        worked_out = replace(ruleset, computed={**waiting, **ruleset.computed}).with_params(own)
        return replace(worked_out, computed=ruleset.computed)

    def _run(
        self, project: Project, inputs: Mapping[str, Any], params: Mapping[str, float], extent: Any
    ) -> None:
        project.take_on(self._draft(project, inputs, extent))
        kept, left_out = project.fits.kept, list[str]()
        assert kept
        for samples in self.trained_on:
            if (moved := moved_samples(samples, self.grid, project.scene.grid)) is not None:
                project.fits.samples[samples.key] = moved
        absent, stood_in = set(project.ruleset.samples - inputs.keys()), set[str]()
        # Corrections belong to their image, so they still hold where only the extent or a param is new.
        if project.scene.image.name not in inputs:
            edits = [step.options for step in self.process if step.name == "edit"]
            corrections = {str(options["source"]) for options in edits if options}
            absent -= corrections & project.ruleset.input_entries.keys()
        with running(project):
            for step in self.process:
                kept.begin(range(step.first, step.last + 1))
                for name in step.dropped(project.levels):
                    del project.levels[name]
                entries = _without_absent([{step.name: step.options}], absent, left_out)
                # Samples that a step would have made anew stand for other fits than before.
                for name in absent - stood_in | (set() if entries else {*_made_by(step.name, step.options)}):
                    project.add_samples(no_samples(name))
                stood_in = set(absent)
                project.ruleset = _with_stand_ins(self._in_force(project.draft(), step, params), absent)
                project.run_steps([_placed(entry, step) for entry in entries])
            kept.begin(None)
            if left_out:
                log.info(
                    f"Left out, for want of this scene's own samples: {listing(dict.fromkeys(left_out))}."
                )
            _report_unlike_ground(project)


def _require_no_python(found: bool, what: str) -> None:
    if found:
        raise OboaError(
            f"{what} from Python, which belong to one scene. To apply the project elsewhere, write them as "
            "an expression or a custom feature."
        )


def _require_same_size(draft: Draft, step: ProcessStep, params: Mapping[str, float]) -> None:
    """Refuse params that ask for objects of another mean size, since the scale that was found is kept."""
    options, saved = step.options or {}, with_definitions(draft, step.definitions)
    for option in ("mean_pixels", "mean_area") if step.name == "segment" and params else ():
        sizes = [Number("").number(options.get(option) or 0, each) for each in (saved, draft.ruleset)]
        if abs(sizes[0] - sizes[1]) > 0:
            raise OboaError(
                f"These params change the {option} of '{options['level']}' from {sizes[0]:g} to "
                f"{sizes[1]:g}, but apply keeps the scale of the first scene, whose objects the models know. "
                "Run the ruleset with these params, and apply that."
            )


def _without_absent(entries: Sequence[Any], absent: set[str], left_out: list[str]) -> list[dict[str, Any]]:
    """The steps that can run without the `absent` samples. Those that the others would make join `absent`."""
    kept = []
    for entry in entries:
        ((name, options),) = entry.items()
        options = dict(options) if isinstance(options, Mapping) else {STEPS[name].shorthand: options}
        if "steps" in options:
            options["steps"] = _without_absent(options["steps"], absent, left_out)
        needed = {str(options[option]) for option in _LABELLED if option in options}
        needed |= {str(options["source"])} if name == "edit" else set()
        made = _made_by(name, options)
        # New points from a map are drawn to be labelled, which is work for one scene.
        if (needed & absent and not STEPS[name].learns) or name == "sample":
            absent.update(made)
            left_out.append(name)
        elif options.get("steps") != []:
            absent.difference_update(made)
            kept.append({name: options})
    return kept


def _with_stand_ins(ruleset: Ruleset, absent: set[str]) -> Ruleset:
    """Absent samples keep their names. They count as split from no input, so no check reads their labels."""
    splits = {**ruleset.splits, **dict.fromkeys(absent, "")}
    return replace(ruleset, samples=ruleset.samples | absent, splits=splits)


def _made_by(step: str, options: Any) -> list[str]:
    """The names of the samples that a step makes."""
    settings = STEPS[step].settings.items()
    names = [
        options.get(name, each.default) for name, each in settings if isinstance(each.option, NewSamples)
    ]
    return [name for name in names if name]


def _placed(entry: Mapping[str, Any], step: ProcessStep) -> Mapping[str, Any]:
    """With its place in the original ruleset, which messages and explanations name."""
    if step.place is None:
        return entry
    placed = PlacedMapping(entry)
    placed.place = step.place
    return placed


def _report_unlike_ground(project: Project) -> None:
    from oboa.export.raster_export import write_layers

    if (unlike := project.results.get(UNLIKE_GROUND)) is None:
        return
    with project.outputs.writing(UNLIKE_RASTER) as path:
        layers = [each.distances for each in unlike.by_model.values()]
        write_layers(path, layers, project.scene.grid, project.workspace, smooth=False)
    for name, found in unlike.by_model.items():
        feature, outside = max(found.outside.items(), key=lambda item: item[1], default=("", 0.0))
        if found.share > _MOSTLY:
            log.warning(f"{found.share:.0%} of this scene is unlike anything that {name} was trained on.")
        elif outside > _NEARLY_ALL:
            log.warning(
                f"On {outside:.0%} of this scene, {feature} is outside the range that {name} was trained on, "
                "so the map may be wrong throughout. Check it, or train on samples of this scene."
            )
