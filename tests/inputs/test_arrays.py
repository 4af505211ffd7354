import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_array_equal

import oboa
from oboa.errors import OboaError
from oboa.inputs.raster_options import open_raster
from oboa.scene.grid import Grid
from tests.scene.files import read_raster, write_raster

VALUES = np.arange(24, dtype=np.uint16).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", [bool, "u1", ">u2", "i8", "f2", "f4"])
def test_a_masked_array_of_any_type_is_read_and_left_alone(dtype):
    array = np.ma.array(VALUES.astype(dtype), mask=VALUES % 5 == 0)
    assert_array_equal(read_raster(array), array.astype(float).filled(np.nan))
    assert_array_equal(array.data, VALUES.astype(dtype))


def test_the_key_follows_content_and_mask():
    arrays = [VALUES, VALUES.copy(), VALUES + 1, np.ma.masked_equal(VALUES, 3)]
    keys = [open_raster("image", array).key for array in arrays]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


@pytest.mark.parametrize("options", [{}, {"mask_and_scale": True}])
def test_a_data_array_equals_its_file(tmp_path, options):
    rioxarray = pytest.importorskip("rioxarray")
    path = write_raster(tmp_path / "a.tif", VALUES, nodata=0, descriptions=["red", "nir"], scales=[0.5, 0.5])
    with rioxarray.open_rasterio(path, **options) as opened:
        array = opened.load().transpose("x", "y", "band")
    raster = open_raster("image", array)
    assert (raster.bands, raster.grid) == (("red", "nir"), open_raster("image", path).grid)
    assert_array_equal(read_raster(array), read_raster(path))


@pytest.mark.parametrize(
    ("source", "like", "message"),
    [
        (np.zeros((50, 60, 3)), None, "bands last"),
        (np.zeros((5, 6, 7)), (5, 6), "bands last"),
        (np.zeros((5, 6)), (6, 5), "5 rows and 6 columns, but the scene has 6 and 5"),
        (np.zeros(5), None, r"shape \(5,\)"),
        (np.zeros((0, 5)), None, r"shape \(0, 5\)"),
        (np.zeros((2, 2), complex), None, "real numbers"),
        (3, None, "Give a path"),
        ([], None, "lists no files"),
    ],
)
def test_what_is_no_raster_is_refused(source, like, message):
    with pytest.raises(OboaError, match=message):
        open_raster("image", source, like=like and Grid.of_pixels(like))


def test_the_key_follows_band_names():
    assert (
        len({open_raster("image", VALUES, bands=names).key for names in (["red", "nir"], ["nir", "red"])})
        == 2
    )


def test_many_bands_last_are_not_taken_for_a_narrow_scene():
    with pytest.raises(OboaError, match="bands last"):
        open_raster("image", np.zeros((101, 100, 13)))
    assert len(open_raster("image", np.zeros((68, 100, 3)), like=Grid.of_pixels((100, 3))).bands) == 68


@pytest.fixture
def opened(tmp_path):
    """Opens 40 x 40 pixels of red and near infrared, stored as reflectance x 10,000 + 1,000."""
    rioxarray = pytest.importorskip("rioxarray")
    stored = np.random.default_rng(0).integers(1200, 6000, (2, 40, 40)).astype("u2")
    tags = {"descriptions": ["red", "nir"], "scales": [1e-4] * 2, "offsets": [-0.1] * 2}
    path = write_raster(tmp_path / "a.tif", stored, nodata=0, **tags)
    return lambda **options: rioxarray.open_rasterio(path, **options).load()


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.coarsen(x=4, y=2).mean(),
        lambda image: image[:, 3::3, 5:31:2],
        lambda image: image.sortby("y"),
        lambda image: image.isel(x=slice(None, None, -1)).transpose("x", "band", "y"),
        lambda image: image.assign_coords(x=image.x + 75),
        lambda image: image.pad(x=1).assign_coords(x=image.x.values[0] + 30.0 * np.arange(-1, 41)),
    ],
)
def test_a_data_array_lies_where_rioxarray_writes_it(opened, tmp_path, change):
    array = change(opened(mask_and_scale=True))
    array.transpose("band", "y", "x").drop_encoding().rio.to_raster(tmp_path / "written.tif")
    assert open_raster("image", array).grid == open_raster("image", tmp_path / "written.tif").grid
    assert_array_equal(read_raster(array), read_raster(tmp_path / "written.tif"))


def test_uneven_coordinates_are_refused(opened):
    with pytest.raises(OboaError, match="unevenly spaced along 'x'"):
        open_raster("image", opened().isel(x=[0, 1, 2, 9, 10]))


def test_stored_numbers_are_scaled_once_and_computed_ones_never_silently(opened):
    expected = read_raster(opened(mask_and_scale=True))
    for array in (opened(), opened(masked=True)):
        np.testing.assert_allclose(read_raster(array), expected, atol=1e-6)
    in_place = opened(masked=True)
    in_place *= 1e-4
    computed = (opened(masked=True) * 1e-4 - 0.1).assign_attrs(opened().attrs)
    for array in (computed, in_place):
        with pytest.raises(OboaError, match="`scale: 1` if its values are final"):
            open_raster("image", array)
    np.testing.assert_allclose(read_raster(computed, scale=1), expected, atol=1e-6)
    condition = (opened() > 3000).assign_attrs(opened().attrs)
    assert_array_equal(read_raster(condition), opened().values > 3000)


def test_a_dataset_is_an_input_whose_variables_are_its_bands(opened, tmp_path):
    dataset = opened(band_as_variable=True).rename(band_1="red", band_2="nir").assign(note=("t", [1, 2]))
    project = oboa.Project({"image": dataset}, out=tmp_path)
    project.segment("cells", method="chessboard", size=40)
    project.save()
    cells = oboa.open(tmp_path, inputs={"image": dataset}).levels["cells"]
    assert cells.scene.image.bands == ("red", "nir")
    assert cells["mean(nir)"] == pytest.approx(dataset.nir.values.mean() * 1e-4 - 0.1)


def test_a_cube_in_latitude_and_longitude_gives_a_dated_series_of_each_band():
    xarray = pytest.importorskip("xarray")
    times = np.array(["2020-05-01T10:30", "2020-06-10T10:30"], "M8[ns]")
    axes = {"time": times, "band": ["red", "nir"], "lat": [60.0, 60.1, 60.2], "lon": [10.0, 10.1]}
    cube = xarray.DataArray(np.arange(24.0).reshape(2, 2, 3, 2), axes)
    for source in (cube, cube.to_dataset("band")):
        scene = oboa.Project({"image": source}).scene
        assert scene.grid.crs.to_epsg() == 4326
        assert scene.grid.bounds == pytest.approx((9.95, 59.95, 10.15, 60.25))
        assert scene.layer('at_date(nir, date="2020-05-11")').read()[0, 0] == 6 + 12 / 4
        assert scene.layer("red_2020_06_10").read()[0, 0] == 12


def test_bands_keep_their_names_when_reordered(opened):
    array = opened().assign_attrs(long_name=("red", "nir"))
    assert open_raster("image", array.isel(band=[1, 0])).bands == ("nir", "red")


def test_a_difference_of_stored_numbers_does_not_get_their_offset(opened):
    array = opened()
    with pytest.raises(OboaError, match="has been computed from other values"):
        open_raster("image", (array[1] - array[0]).assign_attrs(array.attrs))


def test_one_row_or_column_of_a_data_array_lies_where_its_pixels_do(tmp_path):
    rioxarray = pytest.importorskip("rioxarray")
    with rioxarray.open_rasterio(write_raster(tmp_path / "a.tif", np.ones((1, 4, 12), "f4"))) as opened:
        whole = opened.load()
    placed = whole.rio.transform()
    for array, transform in [
        (whole.coarsen(x=4, y=4).mean(), placed @ Affine.scale(4)),
        (whole.isel(x=slice(4, 12)).coarsen(x=4, y=4).mean(), placed @ Affine(4, 0, 4, 0, 4, 0)),
        (whole.isel(y=[2]), placed @ Affine.translation(0, 2)),
        (whole.isel(x=[5], y=[3]), placed @ Affine.translation(5, 3)),
    ]:
        assert open_raster("image", array).grid.transform.almost_equals(transform)
    for array in (whole.coarsen(y=4).mean(), whole.coarsen(x=2, y=4).mean()):
        with pytest.raises(OboaError, match="write_transform"):
            open_raster("image", array)
