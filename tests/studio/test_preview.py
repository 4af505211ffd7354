import numpy as np

from oboa.project.project import Project
from oboa.project.running import checked_for, follow
from oboa.runtime.workspace import Workspace
from oboa.studio.preview import Preview
from tests.support import write_raster


def test_an_included_export_is_skipped_like_any_other(tmp_path, caplog):
    caplog.set_level("INFO", "oboa")
    write_raster(tmp_path / "a.tif", np.ones((4, 4), "uint8"))
    steps = "[{segment: {level: cells, method: chessboard, size: 2}}, {export: {level: cells, to: a.gpkg}}]"
    (tmp_path / "part.yaml").write_text(f"oboa: 1\nprocess: {steps}", encoding="utf-8")
    rules = tmp_path / "rules.yaml"
    rules.write_text("oboa: 1\ninputs: {image: a.tif}\nprocess: [{include: part.yaml}]", encoding="utf-8")
    ruleset = checked_for(Project.on(Workspace(), tmp_path / "out"), rules, None, None, ())
    preview, announced = Preview(Project.on(Workspace(), tmp_path / "out")), []
    follow(preview.project, ruleset)
    preview.run(ruleset, announced.append)
    assert announced == ["segment"]
    assert len(preview.objects("cells")) == 4
    assert "export" not in caplog.text
