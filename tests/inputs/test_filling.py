"""A rerun decodes pixels only if it needs them."""

import pickle

import numpy as np
import pytest

import oboa
from oboa.errors import OboaError
from oboa.inputs.pixels import staging
from tests.inputs.downloads import sentinel2
from tests.runtime.jobs import RULES, everything, scene_values, write_job
from tests.support import write_raster

ON_A_PRODUCT = """\
oboa: 1
inputs: {{image: {product}}}
process:
  - segment: {{level: patches, scale: 30, layers: [red, nir]}}
  - export: {{level: patches, to: objects.csv, features: [{feature}]}}
"""


@pytest.fixture
def decoded(monkeypatch):
    """The windows that have been decoded."""
    seen, decode = [], staging._stage_windows
    monkeypatch.setattr(
        staging, "_stage_windows", lambda some, *rest: seen.extend(some) or decode(some, *rest)
    )
    return seen


def test_pixels_are_decoded_again_only_for_what_the_cache_lacks_and_then_once(tmp_path, decoded):
    ruleset = write_job(tmp_path)
    expected, once = everything(oboa.run(ruleset, out=tmp_path / "out")), sorted(decoded)
    decoded.clear()
    assert everything(oboa.run(ruleset, out=tmp_path / "out")) == expected
    assert decoded == []

    write_job(tmp_path, RULES.replace("std(red)", "median(red)"))
    edited = everything(oboa.run(ruleset, out=tmp_path / "out", workers=3))
    assert sorted(decoded) == once
    assert edited == everything(oboa.run(ruleset, out=tmp_path / "fresh"))


def test_a_rerun_on_a_product_gives_its_notes_and_hides_its_clouds(tmp_path, decoded, caplog):
    product = sentinel2(tmp_path).name

    def run(feature, out):
        decoded.clear()
        caplog.clear()
        (tmp_path / "rules.yaml").write_text(ON_A_PRODUCT.format(product=product, feature=feature), "utf-8")
        with caplog.at_level("INFO", "oboa"):
            oboa.run(tmp_path / "rules.yaml", out=tmp_path / out)
        return (tmp_path / out / "objects.csv").read_bytes(), [m for m in caplog.messages if "Masked" in m]

    first = run("mean(red)", "out")
    assert first[1]
    assert run("mean(red)", "out") == first
    assert decoded == []
    assert run("median(red)", "out") == run("median(red)", "fresh")


def test_a_reruns_project_serves_its_pixels_later_unless_the_file_has_changed(tmp_path):
    ruleset = write_job(tmp_path, shape=(60, 600))
    first, second, third = (oboa.run(ruleset, out=tmp_path / "out").scene.layer("red") for _ in range(3))
    assert np.array_equal(pickle.loads(pickle.dumps(second)).read(), first.read(), equal_nan=True)
    write_raster(tmp_path / "scene.tif", scene_values((60, 600), seed=1), nodata=0, tiled=True)
    with pytest.raises(OboaError, match="has changed since it was opened"):
        third.read()
