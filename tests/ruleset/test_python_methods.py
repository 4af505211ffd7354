"""A step's options as `help()`, editors and mypy see them."""

import inspect
import pydoc
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import oboa
from oboa.ruleset.reference import COMMAND, STUB_FILE, steps_stub
from oboa.ruleset.step import STEPS, settings_of


def test_the_stub_is_fresh():
    assert STUB_FILE.read_text(encoding="utf-8") == steps_stub(), f"Run: {COMMAND}"


def test_help_shows_every_option_of_every_step_and_method():
    text = " ".join(pydoc.plain(pydoc.render_doc(oboa.Project)).replace("|", " ").split())
    for name, declared in STEPS.items():
        parameters = inspect.signature(getattr(oboa.Project, name)).parameters
        for settings in (declared.settings, *map(settings_of, declared.methods.values())):
            assert settings.keys() <= parameters.keys()
            assert all(
                f"{option} : {each.option.doc.split()[0]}" in text for option, each in settings.items()
            )
    assert 'With method="chessboard"' in oboa.Project.segment.__doc__


PROGRAM = """\
from pathlib import Path
import numpy as np
import oboa

project = oboa.Project({"image": "image.tif"})
project.segment("a", scale=20, shape=0.3, layers=["red", "nir"])
project.segment("b", below="a", method="chessboard", size=4)
project.assign("b", where=np.ones(3, bool), to="water")
written: Path = project.export("b", to=Path("map.gpkg"), dissolve=True)
project.segment("c", scael=20)  # wrong
project.segment("c", method="chessboard", size=4, compactness=0.5)  # wrong
project.assign("b")  # wrong
project.absorb("b", by="size")  # wrong
project.clasify("b")  # wrong
"""


def test_mypy_tells_right_calls_from_wrong_ones(tmp_path, monkeypatch, request):
    pytest.importorskip("mypy")
    (tmp_path / "job.py").write_text(PROGRAM, encoding="utf-8")
    # The project's own settings and cache make this quick.
    monkeypatch.chdir(request.config.rootpath)
    # In this process it would leave so many objects that each collection of garbage took seconds.
    command = [sys.executable, "-m", "mypy", tmp_path / "job.py"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    errors = [line.partition("job.py:")[2] for line in report.splitlines() if ": error:" in line]
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert {int(error.split(":")[0]) for error in errors if error} == wrong


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.longdouble, np.uint8])
def test_an_option_takes_any_numpy_number(kind):
    project = oboa.Project({"image": np.zeros((4, 4))}, params={"limit": kind(3)})
    project.segment("cells", method="chessboard", size=kind(2))
    assert len(project.levels["cells"]) == 4
    assert project.params["limit"] == 3


def test_a_file_in_place_of_an_input_is_told_where_it_goes():
    project = oboa.Project({"image": np.zeros((4, 4))})
    project.segment("cells", method="chessboard", size=2)
    with pytest.raises(oboa.OboaError, match="Add that under `inputs`"):
        project.edit("cells", source="fixes.gpkg")
    with pytest.raises(oboa.OboaError, match="Add that under `inputs`"):
        project.assess("cells", reference=pd.DataFrame({"label": ["oak"]}))
