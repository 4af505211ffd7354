"""A rerun takes fits and predictions from the cache, unless what they depend on has changed."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import oboa
from oboa.classification.models.forest import Forest
from tests.classification.sampled import points

RULES = """\
oboa: 1
inputs: {{image: image.tif, plots: plots.gpkg}}
params: {{least: 0.5}}
classes:
  dark: {term} > least
  bright: otherwise
process:
  - segment: {{level: cells, method: chessboard, size: 1}}
  - classify: {{level: cells, classes: [dark, bright]}}
"""
GUIDED = """\
oboa: 1
inputs: {image: image.tif, height: height.tif, plots: plots.gpkg}
process:
  - segment: {level: cells, method: chessboard, size: 1, layers: height}
  - train: {model: cover, level: cells, samples: plots, features: mean(height)}
"""


@pytest.mark.parametrize(
    "term",
    [
        "random_forest(plots, mean(image), trees=15, label=dark)",
        "mean(random_forest(plots, image, trees=15, label=dark))",
        'mean(random_forest(plots, image, trees=15) == "dark")',
    ],
)
def test_only_a_change_of_samples_or_pixels_fits_and_predicts_again(tmp_path, monkeypatch, term):
    calls = []
    for owner, name in ((RandomForestClassifier, "fit"), (Forest, "memberships")):
        real = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, real=real: calls.append(real.__name__) or real(*given)
        )
    (tmp_path / "rules.yaml").write_text(RULES.format(term=term), encoding="utf-8")

    def run(image, labels, least=0.5):
        calls.clear()
        inputs = {"image": np.array([image], np.float32), "plots": points(labels, [0, 1, 4, 5])}
        project = oboa.run(
            tmp_path / "rules.yaml", inputs=inputs, params={"least": least}, out=tmp_path / "out"
        )
        return "".join(name[0] for name in project.levels["cells"].classes), calls

    labels, both = ["dark", "dark", "bright", "bright"], ["fit", "memberships"]
    assert run([1, 2, 2, 8, 8, 9], labels) == ("dddbbb", both)
    assert run([1, 2, 2, 8, 8, 9], labels, least=0.6) == ("dddbbb", [])
    assert run([1, 2, 2, 8, 8, 9], labels[::-1]) == ("bbbddd", both)
    assert run([1, 2, 8, 8, 8, 9], labels[::-1]) == ("bbdddd", both)


def test_a_model_of_features_is_trained_again_when_the_image_that_guides_it_changes(tmp_path):
    (tmp_path / "rules.yaml").write_text(GUIDED, encoding="utf-8")
    height, plots = (
        np.arange(36.0).reshape(6, 6),
        points(["low", "low", "high", "high"], [0, 1, 2, 3], [0, 1, 4, 5]),
    )

    def scores(seed, out):
        inputs = {"image": np.random.default_rng(seed).random((6, 6)), "height": height, "plots": plots}
        project = oboa.run(tmp_path / "rules.yaml", inputs=inputs, out=tmp_path / out)
        return project.levels["cells"]["score(cover, low)"].tolist()

    assert scores(0, "used") != scores(1, "used") == scores(1, "fresh")
