"""Fitted models in a saved project. format_2 is what the first oboa of that format saved, with its inputs."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import oboa
from oboa.classification.models.model import Model
from oboa.runtime.storable import pack, unpack
from tests.classification.learned.farmland import all_scores, farmland, patches, plots
from tests.project.test_saved import npy, rewrite

FORMAT_2 = Path(__file__).parent / "format_2"
COVERS = ["field", "water", "wood", "field", "wood", "water"]


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FORMAT_2, tmp_path / "copy"))


def first_row(project):
    return project.levels["cells"].classes[:12:2].tolist()


def test_format_2_opens_with_its_models_and_their_samples(folder):
    project = oboa.open(folder)
    assert first_row(project) == COVERS
    kinds = {type(model.learner).__name__ for model in project.models.values() if isinstance(model, Model)}
    assert kinds == {"Forest", "Likelihood", "Nearest", "Centres", "Votes", "Trained"}
    forest = next(model for name, model in project.models.items() if name.startswith("random_forest"))
    assert forest.labels == ("field", "water", "wood") and forest.counts.tolist() == [8, 8, 8]
    assert forest.best([np.array([80.0, 10, 30]), np.array([120.0, 5, 200])]).tolist() == [0, 1, 2]
    assert [samples.name for samples in project.levels["cells"].trained_on] == ["plots"]


def test_a_map_that_was_trained_in_format_1_still_knows_its_samples(folder):
    # The first release saved this file, from the same inputs.
    project = oboa.open(folder / "format_1.oboa")
    assert first_row(project) == COVERS
    for each in (project, oboa.open(project.save())):
        assert [(samples.name, len(samples)) for samples in each.levels["cells"].trained_on] == [
            ("plots", 24)
        ]
        with pytest.raises(oboa.OboaError, match="train"):
            each.assess(level="cells", reference="plots")


def test_format_2_applies_without_its_samples(folder):
    (folder / "plots.geojson").unlink()
    applied = oboa.apply(folder, inputs={"image": folder / "image.tif"}, out=folder / "again")
    assert first_row(applied) == COVERS
    assert applied.levels["cells"].memberships == pytest.approx(oboa.open(folder).levels["cells"].memberships)


def test_every_fit_comes_back_as_it_was_packed(folder):
    for fit in oboa.open(folder).fits.records:
        arrays, again = [], []
        description = json.loads(json.dumps(pack(fit.value, arrays), allow_nan=False))
        assert pack(unpack(description, arrays), again) == description
        assert all(first is second for first, second in zip(arrays, again, strict=True))


def test_a_reopened_project_does_not_fit_again(folder):
    project = oboa.run(folder / "rules.yaml", out=folder / "fresh")
    reopened = oboa.open(folder / "fresh")
    for each in (project, reopened):
        each.classify("cells", classes=["field", "water", "wood"])
    assert {fit.key for fit in reopened.fits.records} == {fit.key for fit in project.fits.records}


DAMAGES = {
    "huge": lambda array: np.full_like(
        array, np.iinfo(array.dtype).max if array.dtype.kind in "iu" else 1e30
    ),
    "zero": np.zeros_like,
    "short": lambda array: array[:-1],
    "narrow": lambda array: array[..., :1],
    "bytes": lambda array: np.zeros(array.shape, np.int8),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_model_with_any_array_damaged_is_refused_or_still_runs(damage):
    refused = 0
    for sound in oboa.open(FORMAT_2).models.values():
        columns = list(np.linspace(0, 200, 9 * len(sound.features)).reshape(-1, 9))
        columns[0][0], arrays = np.nan, []
        description = pack(sound, arrays)
        for place, array in enumerate(arrays):
            try:
                model = unpack(description, [*arrays[:place], DAMAGES[damage](array), *arrays[place + 1 :]])
            except (ValueError, LookupError):
                refused += 1
            else:
                assert model.memberships(columns).shape == (len(model.labels), 9)
    assert refused


def point_outside_the_forest(manifest, members):
    for fit in manifest["fits"]["values"].values():
        if '"forest"' in json.dumps(fit):
            name = fit["arrays"][fit["value"]["fields"]["learner"]["fields"]["children"]["array"]]
            members[name] = npy(np.load(io.BytesIO(members[name])) + np.uint32(10**6))


def name_an_unknown_kind(manifest, _):
    manifest["fits"] = json.loads(json.dumps(manifest["fits"]).replace('"forest"', '"os.system"'))


def pickle_an_array(_, members):
    members["fits/0/0.npy"] = npy(np.array([{}], object))


@pytest.mark.parametrize("change", [point_outside_the_forest, name_an_unknown_kind, pickle_an_array])
def test_a_file_with_a_damaged_model_is_refused(folder, change):
    rewrite(folder / "project.oboa", change)
    for read in (oboa.open, oboa.apply):
        with pytest.raises(oboa.OboaError, match="is damaged"):
            read(folder, out=folder / "other")


def test_a_file_with_too_few_scores_is_refused(folder):
    rewrite(
        folder / "project.oboa",
        lambda _, members: members.update({"scores/0.npy": npy(np.ones((2, 3), "f4"))}),
    )
    with pytest.raises(oboa.OboaError, match="is damaged"):
        oboa.open(folder)


RESHAPINGS = {
    "none": lambda project: None,
    "slight": lambda project: project.merge("patches", where="x < 12"),
    "whole": lambda project: project.merge("patches"),
}


@pytest.mark.parametrize("before", RESHAPINGS)
@pytest.mark.parametrize("after", ["none", "whole"])
def test_scores_are_the_same_in_a_reopened_project_even_without_its_inputs(tmp_path, before, after):
    image, truth = farmland()
    project = patches(image, plots(truth), out=tmp_path)
    project.train("patches", model="cover", samples="plots")
    project.classify("patches", by="cover")
    RESHAPINGS[before](project)
    reopened = oboa.open(oboa.open(project.save()).save())
    for each in (project, reopened):
        RESHAPINGS[after](each)
    np.testing.assert_array_equal(all_scores(reopened), all_scores(project))
    reopened.classify("patches", by="cover")
    assert [samples.name for samples in reopened.levels["patches"].trained_on] == ["plots"]
