"""STAC items, mosaics and series of products, and products on a server. All are synthetic."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oboa.errors import OboaError
from oboa.inputs.products import stac
from oboa.inputs.raster_options import open_raster
from oboa.runtime.blocks import Window
from oboa.runtime.workspace import Workspace
from tests.inputs.downloads import FOREST, landsat, placed, save, sentinel2, stac_item
from tests.inputs.test_products import assert_clear_forest, band, packed
from tests.scene.files import read_raster, write_raster


def collection(*items):
    return {"type": "FeatureCollection", "features": list(items)}


@pytest.mark.parametrize("baseline", ["02.14", "05.10"])
def test_the_baseline_gives_the_offset_where_an_item_lists_none(tmp_path, baseline):
    assert_clear_forest(save(tmp_path / "item.json", stac_item(sentinel2(tmp_path, baseline=baseline))))


@pytest.mark.parametrize(
    "stated",
    [
        {"raster:bands": [{"scale": 1e-4, "offset": -0.1}]},
        {"raster:scale": 1e-4, "raster:offset": -0.1, "bands": [{}]},
        {"bands": [{"raster:scale": 1e-4, "raster:offset": -0.1}]},
    ],
)
def test_factors_in_each_version_of_stac(tmp_path, stated):
    item = stac_item(sentinel2(tmp_path), **{"s2:processing_baseline": None}) | {"id": "S2B_33UXP_L2A"}
    with pytest.raises(OboaError, match=r"`offset: -0.1`"):
        open_raster("image", save(tmp_path / "item.json", item))
    for key in item["assets"].keys() - {"SCL"}:
        item["assets"][key] |= stated
    assert_clear_forest(save(tmp_path / "item.json", item))


@pytest.mark.parametrize(("flag", "stored"), [(True, 300), (False, 300), (False, 1300)])
def test_an_offset_that_the_provider_took_off_is_not_applied_again(tmp_path, flag, stored):
    item = stac_item(sentinel2(tmp_path), **{"earthsearch:boa_offset_applied": flag})
    write_raster(tmp_path / "B04.tif", np.full((48, 48), stored, "u2"), **placed(10))
    item["assets"]["B04"] = {"href": "B04.tif", "raster:bands": [{"scale": 1e-4, "offset": -0.1}]}
    assert_clear_forest(save(tmp_path / "item.json", item))


def test_an_item_of_any_other_kind(tmp_path):
    values = np.random.default_rng(0).integers(1, 255, (4, 8, 8), np.uint8)
    write_raster(tmp_path / "aerial.tif", values)
    names = ("red", "green", "blue", "nir")
    asset = {"href": "aerial.tif", "eo:bands": [{"common_name": name} for name in names]}
    item = {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": "a",
        "properties": {},
        "assets": {"image": asset},
    }
    assert_array_equal(read_raster(save(tmp_path / "a.json", item)), values[[2, 1, 0, 3]])
    del asset["eo:bands"]
    assert len(open_raster("image", save(tmp_path / "a.json", item)).bands) > 2


def test_objects_of_pystac(tmp_path):
    pystac = pytest.importorskip("pystac")
    item = pystac.Item.from_file(save(tmp_path / "item.json", stac_item(sentinel2(tmp_path))))
    assert_clear_forest(item)
    assert_clear_forest(pystac.ItemCollection([item]))


def test_products_of_one_date_make_a_mosaic_whatever_their_baselines(tmp_path):
    tiles = [sentinel2(tmp_path), sentinel2(tmp_path, baseline="02.14", east=360)]
    for source in (tiles, save(tmp_path / "found.json", collection(*map(stac_item, tiles)))):
        raster = assert_clear_forest(source)
        assert raster.grid.shape == (48, 84)
    stored = raster.layer("red", raster.grid, Workspace()).untagged(Window(47, 0, 48, 84))
    assert_allclose(stored, 1300, atol=0.01)


def test_products_of_several_dates_make_a_series(tmp_path):
    def clear(name, side):
        return np.full((side, side), 4, "u1") if name == "SCL" else np.full((side, side), 0.5)

    products = [sentinel2(tmp_path, day="20240712", paint=clear), sentinel2(tmp_path)]
    raster = open_raster("image", products, bands=["red", "nir"])
    assert raster.bands == ("red_2024_06_02", "nir_2024_06_02", "red_2024_07_12", "nir_2024_07_12")
    assert raster.series["scl"] == {"2024_06_02": "scl_2024_06_02", "2024_07_12": "scl_2024_07_12"}
    assert_allclose(
        read_raster(products, bands=["nir"])[:, [0, -1], 0], [[np.nan, 0.4], [0.5, 0.5]], atol=1e-6
    )
    filled = band(open_raster("image", products[::-1], mosaic=True), "nir")
    assert_allclose(filled[[0, 12, -1], 0], [0.5, 0.5, FOREST["nir"]], atol=1e-6)


def test_a_local_item_goes_online_only_when_asked(tmp_path, served):
    safe = sentinel2(tmp_path)
    item = save(tmp_path / "item.json", stac_item(safe, f"{served.url}/{safe.name}"))
    with pytest.raises(OboaError, match="`online: true`"):
        open_raster("image", item)
    assert not served.sent()
    assert_clear_forest(item, online=True)


def test_copies_beside_an_item_are_read_in_place_of_its_server(tmp_path, served):
    safe = sentinel2(tmp_path)
    for path in list(safe.rglob("*.jp2")):
        shutil.copy(path, tmp_path)
    assert_clear_forest(save(tmp_path / "item.json", stac_item(safe, f"{served.url}/{safe.name}")))
    assert not served.sent()


def test_a_file_that_could_be_any_items_is_not_taken_for_a_copy(tmp_path, served):
    item = stac_item(sentinel2(tmp_path))
    item["assets"] = {"B04": {"href": f"{served.url}/B04.tif"}}
    write_raster(tmp_path / "B04.tif", np.full((4, 4), 1300, "u2"))
    with pytest.raises(OboaError, match="`online: true`"):
        open_raster("image", save(tmp_path / "item.json", item), clouds="keep")
    (tmp_path / item["id"]).mkdir()
    shutil.move(tmp_path / "B04.tif", tmp_path / item["id"])
    assert_allclose(read_raster(tmp_path / "item.json", clouds="keep"), 0.03, atol=1e-6)
    assert not served.sent()


def test_an_item_of_which_some_assets_were_downloaded(tmp_path):
    safe = sentinel2(tmp_path)
    item = save(tmp_path / "item.json", stac_item(safe))
    next(safe.rglob("*B12*")).unlink()
    assert_clear_forest(item, list(FOREST)[:5])
    next(safe.rglob("*SCL*")).unlink()
    with pytest.raises(OboaError, match="lacks its scl band"):
        open_raster("image", item)


@pytest.mark.parametrize("level", [1, 2])
def test_a_landsat_item(tmp_path, level):
    product = landsat(tmp_path, level=level)
    names = dict(zip("234567", ["blue", "green", "red", "nir08", "swir16", "swir22"], strict=True))
    assets = {names.get(path.stem[-1], path.name[41:]): {"href": path.name} for path in product.iterdir()}
    item = {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": product.name,
        "properties": {},
        "assets": assets,
    }
    assert_clear_forest(save(product / "item.json", item))


def test_an_item_on_a_server_cannot_name_local_files(tmp_path, served):
    safe = sentinel2(tmp_path)
    save(tmp_path / "item.json", stac_item(safe, safe.as_uri()))
    with pytest.raises(OboaError, match="names the local file"):
        open_raster("image", f"{served.url}/item.json")


def test_every_form_opens_from_a_server(tmp_path, served):
    safe, product = sentinel2(tmp_path), landsat(tmp_path)
    save(tmp_path / "item.json", stac_item(safe))
    packed(safe, "zip"), packed(product, "tar")
    names = [safe.name, f"{safe.name}.zip", f"{safe.name}/MTD_MSIL2A.xml", "item.json"]
    for name in [
        *names,
        product.name,
        f"{product.name}.tar?token=1",
        f"{product.name}/{product.name}_MTL.txt",
    ]:
        assert_clear_forest(f"{served.url}/{name}")
    assert_clear_forest(f"/vsizip//vsicurl/{served.url}/{safe.name}.zip", ["nir"], bands=["nir"])


def test_the_pages_of_a_search_are_followed_up_to_a_limit(tmp_path, served, monkeypatch):
    first, second = (stac_item(sentinel2(tmp_path, day=day)) for day in ("20240602", "20240612"))
    save(tmp_path / "search", collection(first) | {"links": [{"rel": "next", "href": "more"}]})
    save(tmp_path / "more", collection(second))
    assert len(open_raster("image", f"{served.url}/search?bbox=0").series["red"]) == 2
    monkeypatch.setattr(stac, "MOST_ITEMS", 1)
    with pytest.raises(OboaError, match="Narrow the search"):
        open_raster("image", f"{served.url}/search")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"stac_version": "1.0.0", "type": "Catalog"}, "it is a Catalog"),
        ({"stac_version": "1.0.0", "type": "Feature", "id": "a"}, "no 'assets'"),
        ({"stac_version": "1.0.0", **collection()}, "lists no STAC items"),
    ],
)
def test_what_is_no_item_is_refused(tmp_path, content, cause):
    with pytest.raises(OboaError, match=cause):
        open_raster("image", save(tmp_path / "a.json", content))


def test_an_item_of_level_1c_has_no_mask_and_is_refused_until_clouds_are_asked_for(tmp_path):
    item = stac_item(sentinel2(tmp_path))
    item["id"] = item["id"].replace("L2A", "L1C")
    del item["assets"]["SCL"]
    with pytest.raises(OboaError, match="lacks a cloud mask"):
        open_raster("image", save(tmp_path / "item.json", item))
    assert "red" in open_raster("image", tmp_path / "item.json", clouds="keep").bands
