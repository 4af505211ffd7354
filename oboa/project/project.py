"""`Project`: a scene, its objects and what steps have found, under one ruleset."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oboa.classification.models.model import Model
from oboa.classification.models.rules.rule_file import InducedRules
from oboa.errors import Mistake, OboaError, Place, RulesError, mistakes_in
from oboa.export.result import Result
from oboa.expressions.ruleset import Ruleset
from oboa.expressions.terms import Term
from oboa.objects.network import ObjectNetwork
from oboa.objects.objects import Objects, Wanted, hierarchy_of
from oboa.project.history import StepRecord, as_recorded
from oboa.project.lineage import has_classes_from_python, tracing_step
from oboa.project.mappings import Levels, Params
from oboa.project.plugins import Plugins, load_installed_plugins, load_plugins
from oboa.project.reporting import main_level, subject_of, write_report
from oboa.project.saved.saved_process import ProcessStep, definitions_of, repeatable
from oboa.report.stages import Stage, Stages
from oboa.ruleset.definitions import check_class_tree, dependency_graph
from oboa.ruleset.draft import Draft
from oboa.ruleset.process import MAX_STEPS_RUN, named_step
from oboa.ruleset.sections import apply_extent, define_sections
from oboa.ruleset.step import Domain, Step, load_builtins
from oboa.ruleset.step_methods import StepMethods
from oboa.runtime.files.outputs import Outputs
from oboa.runtime.progress import log
from oboa.runtime.undoing import undone_on_failure
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import Samples
from oboa.scene.fits import Fits
from oboa.scene.scene import Scene

if TYPE_CHECKING:
    import networkx as nx
    import xarray

    from oboa.report.explanation import Explanation

Section = Mapping[str, Any] | None
# The report shows what these steps saw even where they have no `where`. `classify` sees to that itself.
_STAGED_STEPS = ("assign", "merge", "absorb")


class Project(StepMethods):
    """A scene, its levels of objects and their classes.

    Every step of a ruleset is a method with the same options, as in
    ``project.segment(level="stands", scale=25)``.

    Parameters
    ----------
    inputs, params, layers, features, classes : as in a ruleset. An input may also be an array, a
        DataArray or a GeoDataFrame.
    extent : the ground to map: an input's name, a file, bounds, a GeoDataFrame or a shapely polygon.
    plugins : Python files with custom functions, which only this project gets to see.
    out : the folder that exports go to.
    workers, memory : threads, and a cap such as "2GB". They never change a result.
    scheduler : a Dask scheduler's address, or a `Client`, to do the pixel work.
    scratch : where large rasters wait; by default the temporary folder or, on a cluster, `out`.
    """

    def __init__(
        self,
        inputs: Section = None,
        *,
        params: Section = None,
        layers: Section = None,
        features: Section = None,
        classes: Section = None,
        extent: Any = None,
        plugins: Plugins = (),
        out: str | Path = "out",
        workers: int | None = None,
        memory: int | str | None = None,
        scheduler: Any = None,
        scratch: str | Path | None = None,
    ) -> None:
        self._start(workspace_for(out, workers, memory, scheduler, scratch), out)
        self.ruleset = Ruleset(plugins=load_plugins(plugins))
        self.define(
            inputs=inputs, params=params, layers=layers, features=features, classes=classes, extent=extent
        )

    @classmethod
    def on(cls, workspace: Workspace, out: str | Path) -> Project:
        """An empty project that shares another's workers, memory and cache."""
        project = cls.__new__(cls)
        project._start(workspace, out)
        return project

    def _start(self, workspace: Workspace, out: str | Path) -> None:
        load_builtins()
        load_installed_plugins()
        self.workspace = workspace
        # What steps and fits have found out, by name: assessments, signatures, constants.
        self.results: dict[str, Any] = {}
        self.fits = Fits(workspace.cache, self.results)
        self.scene = Scene(workspace, self.fits)
        self.network = ObjectNetwork(self.scene.ruleset.classes)
        self.scene.custom.dependents.append(self.network.changed)
        self.outputs = Outputs(out)
        self.history: list[StepRecord] = []
        self.process: list[ProcessStep] = []
        self.stages = Stages()
        workspace.dispensable.add(self.stages)
        # How messages and explanations call the step that is running.
        self.step_label = ""
        # The texts of the rulesets in the saved project that this one was opened from.
        self.earlier_rulesets: Mapping[str, str] = {}

    def __repr__(self) -> str:
        levels = ", ".join(f"{name}: {len(objects):,} objects" for name, objects in self.levels.items())
        return f"<Project with {levels or 'no levels yet'}>"

    def define(
        self,
        *,
        inputs: Section = None,
        params: Section = None,
        layers: Section = None,
        features: Section = None,
        classes: Section = None,
        extent: Any = None,
    ) -> None:
        """Add to the sections of a ruleset. A param, layer, feature or class given again is replaced."""
        sections = {
            "inputs": inputs,
            "params": params,
            "layers": layers,
            "features": features,
            "classes": classes,
        }
        with self._whole_or_not_at_all():
            draft = self.draft()
            define_sections(draft, sections, {})
            draft.ruleset = draft.ruleset.with_extent(extent)
            check_class_tree(draft.ruleset.classes)
            self.take_on(draft)

    @property
    def ruleset(self) -> Ruleset:
        """The definitions in force, with the names that steps have made."""
        return self.scene.ruleset.with_levels(self.network.names, self.network.column_names)

    @ruleset.setter
    def ruleset(self, ruleset: Ruleset) -> None:
        # The network alone knows which levels and columns there are.
        self.scene.ruleset = replace(ruleset, levels=frozenset(), columns=frozenset())
        self.network.classes = ruleset.classes
        self.network.changed()

    @property
    def models(self) -> dict[str, Model | InducedRules]:
        """The fitted classifiers, clusters and induced rules, by name or by the call that made each."""
        return self.fits.of_kind(Model | InducedRules)

    def trained_on(self, classes: Objects | Term) -> list[Samples]:
        """The samples that a level's classes, or a layer, were learnt from."""
        if isinstance(classes, Objects):
            return classes.trained_on
        with self.fits.tracing() as keys:
            self.scene.layer(classes)
        return self.fits.samples_among(keys)

    @property
    def levels(self) -> Levels:
        """The levels by name, from the coarsest to the finest. `del project.levels[name]` drops one."""
        return Levels(self.scene, self.network)

    @property
    def params(self) -> dict[str, float]:
        """The parameters, and the values that `compute` steps have found."""
        return Params(self.ruleset.numbers)

    @property
    def hierarchy(self) -> nx.DiGraph:
        """(level, id) of every object, with edges from parent to child. Nodes have "class"."""
        from networkx import freeze

        return self.network.memo.cached("hierarchy", lambda: freeze(self.to_networkx()))

    @property
    def class_tree(self) -> nx.DiGraph:
        """The classes, with edges to their children and `any_of` members."""
        return self.network.classes.graph()

    @property
    def dependencies(self) -> nx.DiGraph:
        """(section, name) of each layer, feature and class, with edges to the definitions that use it."""
        return dependency_graph(self.ruleset)

    @property
    def rulesets(self) -> dict[str, str]:
        """The text of each ruleset that has been run, by its path, the main one first."""
        files = self.ruleset.files.values()
        return dict(self.earlier_rulesets) | {each.path.as_posix(): each.text for each in files}

    def to_networkx(self, features: Wanted = ()) -> nx.DiGraph:
        """A new graph like `hierarchy`, whose nodes also have the values of these expressions."""
        return hierarchy_of(self.scene, self.network, features)

    def to_xarray(self, layer: str | None = None) -> xarray.DataArray:
        """A pixel expression or a stack as a georeferenced DataArray; by default, the first input."""
        return self.scene.to_xarray(layer)

    def explain(self, x: float, y: float) -> Explanation:
        """Why the objects at a position, in the scene's coordinates, have their classes."""
        from oboa.report.explanation import explain_position

        return explain_position([*self.levels.values()], x, y)

    def save(self) -> Path:
        """Write project.oboa to the output folder, for `oboa.open` and `oboa explain`."""
        from oboa.project.saved.saving import save_project

        return save_project(self)

    def report(self, *, live: bool = False) -> Path:
        """Write report.html to the output folder. An open page follows, at once if it is `live`."""
        subject = subject_of(self.scene, self.network, self.history, list(self.rulesets), self.stages)
        with self.scene.custom.one_call():
            return write_report(subject, self.outputs, live=live)

    def _repr_html_(self) -> str | None:
        from oboa.report.page import notebook_html

        main = main_level(self.history, self.network)
        return notebook_html([*self.levels.values()], self.objects(main)) if main else None

    def objects(self, level: str) -> Objects:
        return Objects(self.scene, self.network, self.network[level].name)

    def add_samples(self, samples: Samples) -> None:
        """Name samples for later steps, and forget the features that learnt from others of that name."""
        self.scene.add_samples(samples)
        self.network.changed()

    def keep(self, title: str, result: Result, files: Sequence[str]) -> None:
        """Put what a step has found in `results`, and write it to these files."""
        for name in files:
            result.check_target(self.outputs.target(name))
        self.results[title] = result
        for name in files:
            with self.outputs.writing(name) as path:
                result.write(path)

    def note_domain(self, domain: Domain) -> None:
        """Keep the objects that the running step chooses among, for the report's threshold tool."""
        domain.chosen()  # The stage keeps the values that this works out.
        offered = domain.objects.selection(domain.only)
        self.stages.note(Stage(self.step_label, domain.objects, offered, where=domain.where))

    def fresh_title(self, title: str) -> str:
        """The title, numbered if a result has it already, as when a level is assessed more than once."""
        titles = (title if count == 1 else f"{title} ({count})" for count in range(1, len(self.results) + 2))
        return next(each for each in titles if each not in self.results)

    def draft(self, folder: Path = Path()) -> Draft:
        """A copy of the ruleset and the inputs, to check or extend. Its paths count from `folder`."""
        return Draft(self.ruleset, self.scene, self.outputs, folder)

    def take_on(self, draft: Draft) -> None:
        """Follow a draft's ruleset from now on, with the inputs that it has opened."""
        if draft.ruleset.extent is not self.ruleset.extent:
            if self.network.levels or self.history:
                raise OboaError("The extent must be set before the first step. Make a new project with it.")
            apply_extent(draft)
        self.scene.become(draft.scene)
        self.ruleset = draft.ruleset

    def run_steps(self, entries: Sequence[Any], *, quiet: bool = False) -> None:
        """Run a process, which is a list of `{step: options}`."""
        for entry in entries:
            declared, given = named_step(entry)
            place = getattr(entry, "place", None)
            if len(self.history) >= MAX_STEPS_RUN:
                raise OboaError(
                    f"The process has run {MAX_STEPS_RUN:,} steps, the most allowed. Repeat less often."
                )
            with _located(place):
                self._run_step(declared, given, place)
            record = self.history[-1]
            if not quiet and declared.name != "include":
                objects = f" {record.level}: {record.objects:,} objects" if record.level else ""
                log.info(f"{record.name}{objects} ({record.seconds:.2f} s)")

    def _call_step(self, declared: Step, given: Any) -> Any:
        """Run a step that is called as a method."""
        with self._whole_or_not_at_all(), self.scene.custom.one_call():
            # The step asks anew for what Python has looked at, so that it records the fits which it uses.
            self.network.changed()
            return self._run_step(declared, given, None)

    @contextmanager
    def _whole_or_not_at_all(self) -> Iterator[None]:
        """A call that is refused or interrupted leaves the project as it was."""
        try:
            with undone_on_failure(
                self, self.scene, self.fits, self.outputs, self.stages, self.network, *self.network.levels
            ):
                yield
        except BaseException:
            self.network.changed()
            raise

    def _run_step(self, declared: Step, given: Any, place: Place | None) -> Any:
        draft = self.draft(Path(place.file).parent if place else Path())
        options = declared.parse(draft, given)
        level = options.get("level")
        if declared.takes_domain:
            level, only, where = (options.pop(name) for name in ("level", "only", "where"))
            options["domain"] = Domain(self.objects(level), only, where) if level else None
        outer_label, started = self.step_label, time.perf_counter()
        label = self.step_label = f"{declared.name} ({place or f'step {len(self.history) + 1}'})"
        segmented, definitions = level if declared.name == "segment" else None, self.scene.ruleset
        first = self.fits.step = len(self.history)
        follows_python = has_classes_from_python(self.network)
        known, levels = dict(self.results), self.network.names
        if not outer_label:
            self.stages.begin()
        try:
            with self.outputs.together(), tracing_step(self.fits, self.network, segmented):
                self.fits.note(draft.behind_numbers)
                domain = options.get("domain")
                if domain and (domain.where or declared.name in _STAGED_STEPS):
                    self.note_domain(domain)
                result = declared.function(self, **options)
        finally:
            self.step_label = outer_label
        count = self.network[level].partition.count if level else None
        asked = given if isinstance(given, Mapping) else {declared.shorthand: given}
        seconds = time.perf_counter() - started
        found = [title for title, each in self.results.items() if known.get(title) is not each]
        self.history.append(
            StepRecord(declared.name, label, as_recorded(asked), seconds, level, count, found)
        )
        if declared.name != "include":
            # It stands for the steps that it ran, but those of an included file stand for themselves.
            while self.process and self.process[-1].first >= first:
                self.process.pop()
            plain, last = None if follows_python else repeatable(asked, self.ruleset), len(self.history) - 1
            self.process.append(
                ProcessStep(declared.name, plain, place, definitions_of(definitions), first, last, levels)
            )
        return result


@contextmanager
def _located(place: Place | None) -> Iterator[None]:
    """Say in which step a running ruleset failed."""
    try:
        yield
    except OboaError as error:
        mistakes = mistakes_in(error)
        if not place or all(mistake.place for mistake in mistakes):
            raise
        raise RulesError(Mistake(str(mistake), place=place) for mistake in mistakes) from error


def workspace_for(
    out: str | Path,
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    scratch: str | Path | None = None,
) -> Workspace:
    """A cluster rarely sees this machine's temporary folder, so its scratch files go with the outputs."""
    return Workspace(workers, memory, scheduler=scheduler, scratch=scratch or (out if scheduler else None))
