"""These need the extra oboa[deep]. The last one fetches real weights, and skips where it cannot."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest

import oboa
from oboa.runtime.blocks import Window
from oboa.scene.layers import embeddings, pretrained
from tests.classification.learned.farmland import farmland, patches, plots, share_right
from tests.support import put_level, write_raster

IMAGE = np.random.default_rng(0).uniform(0, 255, (3, 70, 150))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a very small transformer, whose weights are random."""
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    save_file(timm.create_model("test_vit", num_classes=0).state_dict(), folder / "model.safetensors")
    settings = {"architecture": "test_vit", "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def call(model, more=""):
    return f'embedding(image, network="{model}", cell=2, dimensions=6{more})'


def test_without_the_extra_one_message_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(pretrained, "find_spec", lambda name: None)
    with pytest.raises(oboa.OboaError, match=r"needs the extra oboa\[deep\]"):
        oboa.Project({"image": IMAGE}).scene.layers("embedding(image)")


def test_tiles_fade_into_each_other_without_a_seam():
    """Each tile is flat, at a height of its own, so any step would be a seam."""
    tiles = {(0, col): np.full((1, 1600), col, np.float16) for col in range(3)}
    values = embeddings.TileFeatures((50, 190), 2, 1, tiles, "key").read(0, Window(0, 0, 50, 190))
    np.testing.assert_allclose(values[:, [0, 95, 189]], [[0, 1, 2]] * 50, atol=1e-6)
    assert np.abs(np.diff(values)).max() == pytest.approx(1 / 16, abs=1e-5)


def test_cells_lie_where_the_network_saw_them(tiny, monkeypatch):
    """A stand-in network gives each cell's mean, so a ramp must come back as it was."""

    def cell_means(self, image, cells):
        return image.reshape(3, cells, 2, cells, 2).mean(axis=(2, 4))

    monkeypatch.setattr(pretrained.PretrainedNetwork, "features", cell_means)
    ramp = np.add(*np.indices((70, 150))).astype(float)
    found = oboa.Project({"image": np.array([ramp] * 3)}).scene.layer(call(tiny, ", number=1")).read()
    low, high = np.quantile(ramp, [0.001, 0.999])
    np.testing.assert_allclose((found * (high - low) + low)[5:-5, 5:-5], ramp[5:-5, 5:-5], atol=0.3)


def test_the_quick_means_of_objects_are_those_of_the_layers(tiny):
    project = oboa.Project({"image": IMAGE})
    objects = put_level(project, "patches", 1 + np.arange(70)[:, None] // 9 * 14 + np.arange(150) // 11)
    slow = np.array(list(objects.columns([f"mean({call(tiny)})"]).values())[-6:]).T
    features = embeddings.embedding(
        project.scene, *project.scene.layers(), network=str(tiny), cell=2, dimensions=6, number=1
    )
    quick = features.reader.features.means(objects.partition.labels, Window(0, 0, 70, 150), np.arange(3, 50))
    assert slow.std() > 0.1
    np.testing.assert_allclose(quick, slow[3:50], atol=1e-4)


def test_workers_and_memory_change_nothing_and_nodata_stays_nodata(tiny, monkeypatch):
    monkeypatch.setattr(embeddings, "_BYTES_FOR_TORCH", 0)
    monkeypatch.setattr(embeddings, "_BYTES_PER_WORKER", 0)
    image = np.where(np.arange(150) < 75, np.nan, IMAGE)
    one, other = (
        oboa.Project({"image": image}, **resources).scene.layer(call(tiny, ", number=4"))
        for resources in ({"workers": 1}, {"workers": 3, "memory": "400kB"})
    )
    np.testing.assert_array_equal(one.read(), pickle.loads(pickle.dumps(other)).read())
    assert (np.isnan(one.read()) == np.isnan(image[0])).all()


def test_a_network_that_has_changed_in_its_folder_gives_other_layers(tiny, tmp_path):
    def key():
        return oboa.Project({"image": IMAGE}).scene.layer(call(tmp_path, ", number=1")).key

    shutil.copytree(tiny, tmp_path, dirs_exist_ok=True)
    before, settings = key(), tmp_path / "config.json"
    assert key() == before
    settings.write_text(settings.read_text().replace("0.25", "0.5"))
    assert key() != before


def test_a_rerun_does_not_load_the_network(tiny, tmp_path, monkeypatch):
    write_raster(tmp_path / "image.tif", IMAGE)
    (tmp_path / "model").symlink_to(tiny)
    rules = tmp_path / "rules.yaml"
    step = f"export:\n    to: deep.tif\n    layer: {call('model', ', number=1')}"
    rules.write_text(f"oboa: 1\ninputs: {{image: image.tif}}\nprocess:\n- {step}")
    oboa.run(rules, out=tmp_path / "out")
    monkeypatch.setattr(pretrained.PretrainedNetwork, "loaded", None)
    oboa.run(rules, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"),
            "no model.safetensors",
        ),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot use the network"),
        (
            lambda folder: (folder / "config.json").write_text('{"architecture": "hf-hub:a/b"}'),
            "no architecture",
        ),
    ],
)
def test_a_folder_that_is_no_model_gets_a_message(tiny, tmp_path, change, message):
    for file in tiny.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    change(tmp_path)
    with pytest.raises(oboa.OboaError, match=message):
        oboa.Project({"image": IMAGE}).scene.layers(call(tmp_path))


def test_weights_that_cannot_be_fetched_get_a_message(tiny, monkeypatch):
    def offline(*names):
        raise FileNotFoundError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(oboa.OboaError, match="cannot be fetched"):
        oboa.Project({"image": IMAGE}).scene.layers("embedding(image)")


def test_two_bands_are_refused():
    with pytest.raises(oboa.OboaError, match="three bands"):
        oboa.Project({"image": IMAGE[:2]}).scene.layers("embedding(image)")


@pytest.mark.parametrize("model", [embeddings.DINOV2, "timm/resnet18.a1_in1k"])
def test_real_weights_tell_textures_apart_that_have_the_same_colours(tiny, model):
    try:
        pretrained.PretrainedNetwork(model, "cpu")._files()
    except oboa.OboaError:
        if os.environ.get("OBOA_REQUIRE_WEIGHTS"):
            raise
        pytest.skip("the weights cannot be fetched")
    truth = farmland(size=192, field=48)[1]
    rows, cols = np.indices(truth.shape)
    stripes = np.choose(truth, [rows, cols, rows + cols]) // 3 % 2
    project = patches(np.array([stripes] * 3, float), plots(truth))
    project.train(
        "patches", model="cover", samples="plots", layers=f'embedding(image, network="{model}", cell=6)'
    )
    project.classify("patches", by="cover")
    assert project.results["model cover"].to_json()["weights"] == {"network": pytest.approx(1)}
    assert share_right(project, truth) > 0.85
