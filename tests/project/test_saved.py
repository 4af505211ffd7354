import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio

import oboa
from oboa.inputs import fingerprints
from oboa.project.saved import saved_objects
from tests.project.strips import BARE, DARK, GREEN, RULESET, image, run_strips
from tests.support import drawn, put_level, write_raster

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def folder(tmp_path):
    """A copy of the project that the first release saved, with its input."""
    return Path(shutil.copytree(FORMAT_1, tmp_path / "copy"))


def rewrite(file, change):
    """Pack a project anew, after `change` has had its manifest and its members."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["project.json"])
    change(manifest, members)
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in (members | {"project.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_format_1_opens(folder):
    project = oboa.open(folder)
    strips = project.levels["strips"]
    assert list(strips.classes) == ["plants", "soil", "unclassified"]
    assert strips["greenness"] == pytest.approx([0.6, 0.1, 0])
    assert project.explain(*BARE)["strips"].terms["soil"]["mean(red)"] == 45


def test_a_reopened_project_is_the_one_that_was_saved(tmp_path):
    made = run_strips(tmp_path, params={"bright": 50})
    project = oboa.open(tmp_path / "out")
    assert project.params == {"bright": 50}
    assert list(project.rulesets.values()) == [RULESET]
    assert project.history == made.history
    assert project.scene.grid == made.scene.grid
    assert dict(project.class_tree.nodes(data=True)) == dict(made.class_tree.nodes(data=True))
    assert set(project.hierarchy.edges) == set(made.hierarchy.edges)
    assert (
        project.levels["strips"]
        .to_geodataframe(["greenness"])
        .equals(made.levels["strips"].to_geodataframe(["greenness"]))
    )
    for position in (GREEN, BARE, DARK):
        assert project.explain(*position) == made.explain(*position)


def test_work_goes_on_and_is_saved_again(folder):
    project = oboa.open(folder / "project.oboa")
    project.assign("strips", where="mean(red) < 10", to="soil")
    project.merge("strips")
    project.segment("cells", below="strips", method="chessboard", size=2)
    assert list(geopandas.read_file(project.export("strips", to="a.gpkg"), layer="a").area) == [2400, 4800]
    project.save()
    again = oboa.open(folder)
    assert [len(level) for level in again.levels.values()] == [1, 2, 18]
    assert again.rulesets == project.rulesets != {}
    assert again.explain(*GREEN)["strips"].terms["crops"]["mean(nir)"] == 80


def test_the_folder_moves_with_its_inputs_or_alone(tmp_path):
    run_strips(tmp_path / "first")
    (tmp_path / "first/out").rename(tmp_path / "alone")
    assert oboa.open(tmp_path / "alone").levels["strips"]["mean(red)"].tolist() == [20, 45, 3]
    (tmp_path / "alone").rename(tmp_path / "first/out")
    (tmp_path / "first").rename(tmp_path / "sécond {1}")
    assert oboa.open(tmp_path / "sécond {1}/out").levels["strips"]["mean(red)"].tolist() == [20, 45, 3]


@pytest.fixture
def surveyed(tmp_path):
    """The folder of a job whose vector has a file of surveyed ground."""
    (job := tmp_path / "job").mkdir()
    write_raster(job / "image.tif", image())
    grid = oboa.Project({"image": job / "image.tif"}).scene.grid
    for name, shape in ("known", grid.footprint.centroid.buffer(1)), ("district", grid.footprint):
        geopandas.GeoDataFrame(geometry=[shape], crs=grid.crs).to_file(job / f"{name}.gpkg")
    known = {"path": job / "known.gpkg", "label": "roof", "surveyed": job / "district.gpkg"}
    project = oboa.Project({"image": job / "image.tif", "known": known}, out=job / "out")
    project.segment("squares", method="chessboard", size=2)
    project.save()
    return job


def test_files_that_options_name_move_with_the_project(surveyed):
    moved = surveyed.rename(surveyed.with_name("moved"))
    paths = oboa.open(moved / "out").scene.inputs["known"].paths
    assert [path.resolve() for path in paths] == [moved / "known.gpkg", moved / "district.gpkg"]


opened_or_applied = pytest.mark.parametrize(
    "use", [oboa.open, lambda saved: oboa.apply(saved, out=saved.with_name("applied"))]
)


@opened_or_applied
def test_the_suns_angles_move_with_the_project(tmp_path, use):
    (job := tmp_path / "job").mkdir()
    (job / "MTL.txt").write_text("SUN_AZIMUTH = 150\nSUN_ELEVATION = 30\n", encoding="utf-8")
    flat = write_raster(job / "flat.tif", np.full((4, 4), 10.0))
    project = oboa.Project(
        {"band": {"path": flat, "metadata": job / "MTL.txt"}, "dem": flat}, out=job / "out"
    )
    project.segment("squares", method="chessboard", size=4)
    project.save()
    moved = job.rename(tmp_path / "moved")
    # On flat ground, the cosine of the sun's incidence is the sine of its elevation.
    assert use(moved / "out").levels["squares"]["mean(illumination(dem))"].tolist() == pytest.approx([0.5])


@opened_or_applied
def test_an_input_that_has_not_moved_takes_no_namesake_of_its_other_files(surveyed, use):
    other = surveyed.with_name("other")
    shutil.copytree(surveyed / "out", other / "out")
    shutil.copy(surveyed / "known.gpkg", other / "district.gpkg")
    paths = use(other / "out").scene.inputs["known"].paths
    assert list(paths) == [surveyed / "known.gpkg", surveyed / "district.gpkg"]


def test_opening_does_not_follow_a_url_in_an_option(surveyed, monkeypatch):
    def to_a_url(manifest, _):
        for options in ("options", "relative_options"):
            manifest["inputs"]["known"][options]["surveyed"] = "http://127.0.0.1:9/district.gpkg"

    rewrite(surveyed / "out/project.oboa", to_a_url)
    monkeypatch.setattr("oboa.inputs.vectors.open_vector_source", lambda *_: pytest.fail("went online"))
    with pytest.raises(oboa.OboaError, match="a URL"):
        oboa.open(surveyed / "out").scene.samples("known")


def _overwrite(path):
    before = path.stat()
    write_raster(path, image() + 1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _rescale(path):
    Path(f"{path}.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )


@pytest.mark.parametrize(
    ("spoil", "cause"), [(Path.unlink, "cannot be opened"), (_overwrite, "not what"), (_rescale, "not what")]
)
def test_without_its_input_objects_open_and_pixels_are_refused(tmp_path, spoil, cause):
    run_strips(tmp_path)
    original = shutil.copy(tmp_path / "image.tif", tmp_path / "original.tif")
    spoil(tmp_path / "image.tif")
    project = oboa.open(tmp_path / "out")
    assert project.explain(*BARE)["strips"].class_name == "soil"
    assert project.levels["strips"]["area"].tolist() == [2400] * 3
    assert project.export("strips", to="a.gpkg").exists()
    assert "The image is not shown" in project.report().read_text(encoding="utf-8")
    with pytest.raises(oboa.OboaError, match=f"'image' .*{cause}.*oboa.open"):
        project.levels["strips"]["greenness"]
    project.save()
    found = oboa.open(tmp_path / "out", inputs={"image": original})
    assert found.levels["strips"]["mean(red)"].tolist() == [20, 45, 3]


def test_statistics_that_a_gis_leaves_beside_an_input_are_no_change(folder):
    with rasterio.open(folder / "image.tif") as dataset:
        dataset.stats()
    assert (folder / "image.tif.aux.xml").exists()
    assert oboa.open(folder).levels["strips"]["mean(red)"].tolist() == [20, 45, 3]


def test_an_input_changed_before_saving_is_not_taken_for_the_original(folder):
    project = oboa.open(folder)
    write_raster(folder / "image.tif", image().astype(np.uint16) + 1)
    project.save()
    with pytest.raises(oboa.OboaError, match="not what it was"):
        oboa.open(folder).levels["strips"]["mean(red)"]


def test_a_very_large_input_is_known_by_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "MOST_DIGESTED_BYTES", 10)
    run_strips(tmp_path)
    assert oboa.open(tmp_path / "out").levels["strips"]["mean(red)"].tolist() == [20, 45, 3]
    os.utime(tmp_path / "image.tif", (0, 0))
    with pytest.raises(oboa.OboaError, match="not what it was"):
        oboa.open(tmp_path / "out").levels["strips"]["mean(red)"]


def test_arrays_must_be_given_again_and_be_the_same(tmp_path):
    values = np.array([[1.0, 2, 4]])
    drawn([[1, 1, 2]], values, out=tmp_path).save()
    with pytest.raises(oboa.OboaError, match="was an array"):
        oboa.open(tmp_path).levels["objects"]["mean(image)"]
    assert oboa.open(tmp_path, inputs={"image": values}).levels["objects"]["mean(image)"].tolist() == [1.5, 4]
    with pytest.raises(oboa.OboaError, match="not what it was"):
        oboa.open(tmp_path, inputs={"image": values + 1})
    with pytest.raises(oboa.OboaError, match="Did you mean 'image'"):
        oboa.open(tmp_path, inputs={"imge": values})


def test_band_files_vectors_samples_and_results_come_back(tmp_path):
    bands = {
        name: write_raster(tmp_path / f"{name}.tif", band) for name, band in zip("ab", image(), strict=True)
    }
    points = [(*GREEN, "crop"), (*BARE, "soil"), (*DARK, "soil"), (DARK[0], DARK[1] - 20, "soil")]
    for name, rows in (("plots", points[:2]), ("truth", points)):
        (tmp_path / f"{name}.csv").write_text("x,y,class\n" + "".join(f"{x},{y},{c}\n" for x, y, c in rows))
    vectors = {name: {"path": tmp_path / f"{name}.csv", "crs": "EPSG:32633"} for name in ("plots", "truth")}
    made = oboa.Project(
        {"plots": vectors["plots"], "image": {"path": bands, "nodata": "nan"}, "truth": vectors["truth"]},
        classes=dict.fromkeys(["crop", "soil"], "nearest(plots, mean(b))"),
        out=tmp_path / "out",
    )
    made.segment("strips", scale=1, shape=0)
    made.classify("strips", classes=["crop", "soil"], min_membership=0)
    assessment = made.assess("strips", reference="truth")
    made.scene.add_samples(oboa.Samples(**vars(made.scene.samples("truth")) | {"name": "drawn"}))
    made.save()

    project = oboa.open(tmp_path / "out")
    (saved,) = project.results.values()
    assert (str(saved), saved.to_json(), saved.overall) == (
        str(assessment),
        assessment.to_json(),
        assessment.overall,
    )
    # The two training points must still be left out.
    assert project.assess("strips", reference="truth").to_json() == assessment.to_json()
    assert project.scene.samples("drawn").attributes["class"].tolist() == ["crop", "soil", "soil", "soil"]
    (tmp_path / "plots.csv").unlink()
    with pytest.raises(oboa.OboaError, match="'plots' cannot be opened"):
        oboa.open(tmp_path / "out").classify("strips", classes=["crop", "soil"])


def test_labels_stream_through_disk_across_blocks(tmp_path):
    labels = np.arange(1, 61).reshape(6, 10).repeat(100, axis=0).repeat(110, axis=1)
    project = oboa.Project({"image": np.ones(labels.shape, np.uint8)}, out=tmp_path)
    put_level(project, "cells", labels)
    project.save()
    cells = oboa.open(tmp_path, memory="1MB").levels["cells"]
    assert not isinstance(cells.partition.labels, np.ndarray)
    assert np.array_equal(cells.labels, labels)


def test_gdal_reads_the_labels_in_place(folder):
    shutil.copy(folder / "project.oboa", folder / "project.zip")
    with rasterio.open(f"/vsizip/{folder.as_posix()}/project.zip/levels/1.tif") as dataset:
        assert [int(each[0]) for each in dataset.sample([GREEN, BARE, DARK])] == [1, 2, 3]


def test_a_failed_save_leaves_the_earlier_project_and_nothing_else(folder, monkeypatch):
    project, before = oboa.open(folder), {path: path.read_bytes() for path in folder.iterdir()}

    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(saved_objects, "write_array", full_disk)
    with pytest.raises(oboa.OboaError, match="No space left"):
        project.save()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_newer_format_is_refused(folder):
    rewrite(folder / "project.oboa", lambda manifest, _: manifest.update(format=3, levels="anything"))
    with pytest.raises(oboa.OboaError, match=r"format 3.*Upgrade oboa"):
        oboa.open(folder)


@pytest.mark.parametrize(
    "damage",
    [
        lambda manifest, members: manifest.pop("levels"),
        lambda manifest, members: manifest["classes"].clear(),
        lambda manifest, members: manifest["decisions"].clear(),
        lambda manifest, members: manifest["grid"].update(shape=[10**6, 10**6]),
        lambda manifest, members: members.pop("levels/1.tif"),
        lambda manifest, members: members.update({"levels/1.npy": members["levels/0.npy"]}),
        lambda manifest, members: members.update({"levels/1.tif": b"not a picture"}),
        lambda manifest, members: members.update({"levels/1.npy": npy(np.array([{}], object))}),
        lambda manifest, members: members.update({"decisions/2.npy": npy(np.zeros((9, 0)))}),
    ],
)
def test_contents_that_do_not_fit_together_are_refused(folder, damage):
    rewrite(folder / "project.oboa", damage)
    with pytest.raises(oboa.OboaError, match="is damaged"):
        oboa.open(folder)


def test_damaged_bytes_are_refused_or_harmless(folder):
    file = folder / "project.oboa"
    whole, expected, refused = file.read_bytes(), oboa.open(folder).explain(*BARE), 0
    for place in range(0, len(whole), len(whole) // 40):
        file.write_bytes(whole[:place])
        with pytest.raises(oboa.OboaError, match="is damaged"):
            oboa.open(folder)
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        try:
            assert oboa.open(folder).explain(*BARE) == expected
        except oboa.OboaError as error:
            refused += "is damaged" in str(error)
    assert refused > 30


def test_a_folder_without_a_project_is_named(tmp_path):
    with pytest.raises(oboa.OboaError, match="no saved project"):
        oboa.open(tmp_path)


def test_opening_does_not_follow_a_url(folder, monkeypatch):
    url = "http://127.0.0.1:9/image.tif"
    rewrite(
        folder / "project.oboa",
        lambda manifest, _: manifest["inputs"]["image"].update(path=url, relative_path=url),
    )
    monkeypatch.setattr(oboa.Scene, "open_input", lambda *arguments, **options: pytest.fail("went online"))
    with pytest.raises(oboa.OboaError, match="a URL"):
        oboa.open(folder).levels["strips"]["mean(red)"]


def test_custom_features_run_only_when_their_plugin_is_given(tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text("import oboa\n@oboa.feature\ndef doubled_id(objects):\n    return 2 * objects.ids\n")
    run_strips(
        tmp_path, RULESET.replace("features:\n", "features:\n  twice: doubled_id\n", 1), plugins=plugin
    )
    assert oboa.open(tmp_path / "out", plugins=plugin).levels["strips"]["twice"].tolist() == [2, 4, 6]
    with pytest.raises(oboa.OboaError, match="doubled_id"):
        oboa.open(tmp_path / "out").levels["strips"]["twice"]
