"""A studio that runs in this process, and a small synthetic scene for it."""

import json
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from oboa.runtime.workspace import Workspace
from oboa.studio.server import serving
from oboa.studio.workbench import Workbench
from tests.support import write_raster

PATIENCE_SECONDS = 300
# Places in the scene's three kinds of ground, as shares of its width and height.
WATER, FOREST, SAND = ([[across, down] for down in (0.2, 0.5, 0.8)] for across in (0.15, 0.5, 0.85))
RULES = """\
# Three strips of ground.
oboa: 1

inputs:
  image: {path: scene.tif, bands: [red, green, blue]}   # synthetic

process:
  - segment: {level: patches, method: chessboard, size: 10}
  # Deliver.
  - export: {level: patches, to: map.tif}
"""


def write_scene(folder, rows=90, cols=120):
    """Water, forest and sand in three strips from west to east, with noise."""
    tones = np.array([[20, 40, 140], [30, 130, 40], [220, 200, 150]]).T
    image = tones[:, None, np.arange(cols) * 3 // cols] + np.random.default_rng(0).normal(
        0, 6, (3, rows, cols)
    )
    return write_raster(
        folder / "scene.tif", image.clip(1, 255).astype(np.uint8), bands=("red", "green", "blue")
    )


class Refused(Exception):
    pass


class Sitting:
    """Asks a studio what its page would."""

    def __init__(self, address):
        self.address = address
        self._open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

    def get(self, path):
        with self._open(self.address + path) as response:
            return response.read()

    def ask(self, request, /, **arguments):
        with self._open(self.address + request, json.dumps(arguments).encode()) as response:
            answer = json.load(response)
        if "error" in answer:
            raise Refused(answer["error"])
        return answer

    def until(self, condition):
        state, deadline = self.ask("state"), time.monotonic() + PATIENCE_SECONDS
        while not condition(state):
            assert time.monotonic() < deadline, state
            state = self.ask("state", after=state["version"])
        return state

    def settled(self):
        return self.until(lambda state: state["answered"] == state["wanted"] and not state["progress"])

    def act(self, request, /, **arguments):
        self.ask(request, **arguments)
        return self.settled()

    def teach(self, level="patches", **places):
        for name, path in places.items():
            self.act("add_class", name=name)
            for place in path:
                self.ask("label", level=level, name=name, path=[place])
        return self.settled()

    def column(self, record):
        return np.frombuffer(self.get(f"blobs/{record['blob']}"), record["type"])

    def classes(self, level=None):
        """The name of the class at each pixel, put together from tiles as the page does."""
        data = self.ask("edition")["data"]
        (record,) = (each for each in data["levels"] if each["name"] == (level or data["main"]))
        names = np.array([each["name"] for each in data["classes"]])[self.column(record["state"]["class"])]
        return np.r_[[""], names][self.labels(record["labels"])]

    def labels(self, record):
        (rows, cols), side = record["shape"], record["side"]

        def tile(top, left):
            content = self.get(f"tiles/{record['tiles']}/1/{top // side}/{left // side}")
            return np.frombuffer(content, "<u4").reshape(min(side, rows - top), -1)

        return np.block([[tile(top, left) for left in range(0, cols, side)] for top in range(0, rows, side)])


class OwnSitting(Sitting):
    """With a studio that runs in this process."""

    def __init__(self, guard, worker):
        super().__init__(guard.address)
        self.launch_address, self._worker = guard.launch_address, worker

    @contextmanager
    def looking_away(self):
        """Keep the studio from the files while the block writes them, which GDAL does in many steps."""
        meeting = threading.Barrier(2, timeout=PATIENCE_SECONDS)
        with ThreadPoolExecutor(1) as beside:
            beside.submit(self._worker.result_of, "Waiting", lambda: (meeting.wait(), meeting.wait()))
            meeting.wait()
            try:
                yield
            finally:
                meeting.wait()


@contextmanager
def opened(ruleset, out, plugins=()):
    workbench = Workbench(ruleset, out, Workspace(1), plugins)
    worker = threading.Thread(target=workbench.work)
    with serving(workbench) as guard:
        worker.start()
        try:
            yield OwnSitting(guard, workbench.live.worker)
        finally:
            workbench.close()
            worker.join()


def classes_of(project, level):
    objects = project.levels[level]
    return np.r_[[""], objects.classes.astype(str)][objects.labels]
