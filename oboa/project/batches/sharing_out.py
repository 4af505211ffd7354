"""Decides where the scenes of a batch run: side by side in other processes, or in turn in this one."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from oboa.errors import OboaError
from oboa.expressions.functions import registered_functions
from oboa.project.batches.scene_job import Attempt, SceneJob, SceneRunner, attempt
from oboa.runtime.cache import FOLDER as CACHE_FOLDER
from oboa.runtime.files.claims import Claim, clear_abandoned
from oboa.runtime.progress import log, track
from oboa.runtime.workers.processes import Died, side_by_side
from oboa.runtime.workers.user_code import packed
from oboa.runtime.workspace import Workspace

# The least share of the cap that is worth a process: its libraries, and as much again for its scene.
BYTES_FOR_A_SCENE = 800_000_000
# The process that only waits for the others has loaded few libraries.
_BYTES_FOR_WAITING = 200_000_000
_REMEDY_FOR_DEATH = "If the system ran out of memory, lower --memory; or else run it alone to see the cause."


class Pending(NamedTuple):
    """A checked scene. It is `on_disk` unless one of its inputs is an array or a table in memory."""

    name: str
    job: SceneJob
    pixels: int
    reads: set[Path]
    on_disk: bool


def attempts(
    scenes: Sequence[Pending], workspace: Workspace, out: Path, resources: Mapping[str, Any]
) -> Generator[tuple[str, Attempt]]:
    """Yield each scene's name with its last attempt, as they finish."""
    numbers = count(1)

    def announce(scene: Pending) -> None:
        log.info(f"Scene {next(numbers)} of {len(scenes)}: {scene.name}")

    # With the largest first, the last to finish is a small one.
    away = sorted(filter(_can_travel, scenes), key=lambda scene: -scene.pixels)
    lanes = _lanes(away, workspace, out)
    away, finished = away if lanes > 1 else [], set()
    # A scene whose process has died gets one more, which has the machine to itself.
    for at_once in (lanes, 1):
        tried, away = away, []
        with closing(_apart(tried, at_once, workspace, resources)) as results:
            for index, found in track(results, len(tried), "Running scenes" if tried else ""):
                scene = tried[index]
                if isinstance(found, Died):
                    clear_abandoned(scene.job.folder)
                    clear_abandoned(scene.job.folder / CACHE_FOLDER)
                    if at_once > 1:
                        log.info(f"The process of '{scene.name}' died. It will be run again, alone.")
                        away.append(scene)
                        continue
                    found = Attempt(error=f"Its process died twice ({found.cause}). {_REMEDY_FOR_DEATH}")
                if found.short_of_memory:
                    log.info(f"'{scene.name}' needs more than its share of the memory. It will be run alone.")
                    continue
                announce(scene)
                for level, note in found.notes:
                    log.log(level, note)
                finished.add(scene.name)
                yield scene.name, found
    for scene in scenes:
        if scene.name not in finished:
            announce(scene)
            yield scene.name, attempt(scene.job, workspace)


def _can_travel(scene: Pending) -> bool:
    from rasterio.env import hasenv

    # The caller's settings for GDAL, such as credentials, hold only in this process.
    if hasenv():
        return False
    try:
        return scene.on_disk and bool(packed((scene.job, registered_functions())))
    except OboaError:  # A custom function holds something that cannot be copied, such as an open file.
        return False


def _lanes(scenes: Sequence[Pending], workspace: Workspace, out: Path) -> int:
    """How many scenes to run at once."""
    if not workspace.cluster:
        return min(
            len(scenes), workspace.workers, (workspace.memory - _BYTES_FOR_WAITING) // BYTES_FOR_A_SCENE
        )
    # Blocks keep a cluster busier than a few scenes would.
    if len(scenes) < max(workspace.workers, 2):
        return 1
    # A new folder tells a shared output folder from one that merely has the same name.
    claim = Claim(out)
    try:
        if workspace.cluster.sees({Path.cwd(), claim.folder}.union(*(scene.reads for scene in scenes))):
            return workspace.workers
    finally:
        claim.release()
    log.info("The workers cannot see all files and folders, so they get blocks rather than whole scenes.")
    return 1


def _apart(
    scenes: Sequence[Pending], at_once: int, workspace: Workspace, resources: Mapping[str, Any]
) -> Generator[tuple[int, Attempt | Died]]:
    if not scenes:
        return
    jobs, scratch = [scene.job for scene in scenes], workspace.scratch if resources.get("scratch") else None
    runner = partial(SceneRunner, scratch=scratch, functions=registered_functions())
    if cluster := workspace.cluster:
        limits = cluster.memory_for_a_thread(), workspace.memory if resources.get("memory") else None
        start = partial(runner, 1, min(filter(None, limits), default=None))
        yield from cluster.side_by_side(start, jobs, at_once)
    else:
        share = (workspace.memory - _BYTES_FOR_WAITING) // at_once
        yield from side_by_side(partial(runner, workspace.workers // at_once, share), jobs, at_once)
