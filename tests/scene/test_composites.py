from datetime import date, timedelta

import numpy as np
import pytest
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal

import oboa
from oboa.runtime.workspace import Workspace
from oboa.scene.layers import compositing
from tests.scene.files import scene_of, write_raster

pytestmark = pytest.mark.filterwarnings("ignore:(All-NaN|Mean of empty):RuntimeWarning")

N = np.nan
DATES = ["2015-11-01", "2015-11-11", "2015-12-21", "2016-02-09"]
# Four pixels: clear, a gap in the middle, gaps at both ends, and never seen.
SERIES = np.array([[[1, 10, N, N]], [[2, N, 7, N]], [[3, N, 8, N]], [[9, 110, N, N]]], np.float32)


def stack_of(expression, series=SERIES, dates=DATES):
    layers = scene_of(ndvi={"path": series, "dates": dates}).layers(expression)
    return {layer.name: layer.read() for layer in layers}


def test_gaps_are_filled_by_the_time_that_has_passed_and_the_ends_stay_level():
    filled = np.concatenate([*stack_of("fill_gaps(ndvi)").values()])
    assert_allclose(filled.T, [[1, 2, 3, 9], [10, 20, 60, 110], [7, 7, 8, 8], [N] * 4], rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_filling_and_composites_agree_with_numpy(seed, monkeypatch):
    monkeypatch.setattr(compositing, "_MOST_VALUES", 5000)
    random = np.random.default_rng(seed)
    days = random.choice(400, 9, replace=False)
    dates = [date(2020, 1, 1) + timedelta(int(day)) for day in days]
    series = np.where(random.random((9, 3, 530)) < 0.6, N, random.random((9, 3, 530))).astype("f4")
    order, wanted = np.argsort(days), [*days, 150]

    def interpolated(values):
        known = order[~np.isnan(values[order])]
        return np.interp(wanted, days[known], values[known]) if len(known) else np.full(10, N)

    found = stack_of('[fill_gaps(ndvi), at_date(ndvi, date="2020-05-30")]', series, dates)
    assert_allclose([*found.values()], np.apply_along_axis(interpolated, 0, series), atol=1e-6)
    for statistic in ("median", "mean", "min", "max"):
        (composite,) = stack_of(f"composite(ndvi, statistic={statistic})", series, dates).values()
        assert_allclose(composite, getattr(np, f"nan{statistic}")(series, axis=0), atol=1e-6)


def test_months_are_named_and_dated_and_an_empty_one_can_be_filled():
    months = stack_of("monthly(ndvi)")
    assert list(months) == ["2015_11", "2015_12", "2016_01", "2016_02"]
    assert_array_equal([each[0, 0] for each in months.values()], [1.5, 3, N, 9])
    assert stack_of("fill_gaps(monthly(ndvi, statistic=max))")["2016_01"][0, 0] == 6
    (peak,) = stack_of("date_of_peak(monthly(ndvi))").values()
    assert peak[0, :3].tolist() == [365 + 46, 365 + 46, 349]


@pytest.mark.parametrize(
    ("bounds", "chosen"),
    [
        ('start="2015-11-11", end="2015-12-21"', [2, 3]),
        ('start="2015-12"', [3, 9]),
        ('end="2015-11"', [1, 2]),
        ("start=2016, end=2016", [9]),
        ('start="11-05", end="12-01"', [2]),
        ('start="12-01", end="02-29"', [3, 9]),
    ],
)
def test_dates_are_chosen_by_day_month_year_or_season(bounds, chosen):
    assert [each[0, 0] for each in stack_of(f"during(ndvi, {bounds})").values()] == chosen


def test_members_are_layers_and_columns_like_any_other():
    project = oboa.Project({"ndvi": {"path": SERIES, "dates": DATES}}, layers={"months": "monthly(ndvi)"})
    project.segment("pixels", method="chessboard", size=1, layers=["composite(ndvi)"])
    pixels = project.levels["pixels"]
    assert pixels["mean(months_2015_11)"].tolist() == [1.5, 10, 7]
    assert pixels.columns({"m": "mean(fill_gaps(months))"})["m_2015_12"][0] == 3


def test_a_long_series_can_be_filled_but_not_without_end():
    dates = [date(2015, 1, 1) + timedelta(5 * step) for step in range(240)]
    scene = scene_of(ndvi={"path": np.arange(240.0).reshape(240, 1, 1), "dates": dates})
    assert scene.layer("amplitude(fill_gaps(where(ndvi % 3 > 0, ndvi)))").read() == 238
    with pytest.raises(oboa.OboaError, match="parts"):
        scene.layer("amplitude(fill_gaps(fill_gaps(fill_gaps(ndvi))))")


def test_a_netcdf_time_axis_gives_the_dates(tmp_path):
    tags = {
        "NETCDF_DIM_EXTRA": "{time}",
        "NETCDF_DIM_time_DEF": "{4,6}",
        "NETCDF_DIM_time_VALUES": "{0,240,1200,2400}",
        "time#units": "hours since 2015-11-1 06:00:00",
    }
    rasterio.shutil.copy(
        write_raster(tmp_path / "a.tif", SERIES, tags=tags), tmp_path / "a.nc", driver="netCDF"
    )
    assert [str(min(layer.dates)) for layer in scene_of(ndvi=tmp_path / "a.nc").layers()] == DATES


@pytest.mark.parametrize(
    ("expression", "dates", "message"),
    [
        ("fill_gaps(ndvi)", None, r"'b1' has no date.*dates: \["),
        ("fill_gaps(b1)", DATES, "takes a stack"),
        ("monthly(ndvi)", DATES[:2] * 2, "4 layers for 2.*one band"),
        ("composite(ndvi)", DATES[:2] * 2, "4 layers for 2.*one band"),
        ('during(ndvi, start="2017")', DATES, "runs from 2015-11-01 to 2016-02-09"),
        ('during(ndvi, start="2015-13")', DATES, "not a date"),
        ('during(ndvi, start="2015", end="03-01")', DATES, "in both"),
        ('at_date(ndvi, date="June")', DATES, "not a date"),
        ("ndvi", DATES[:3], "4 bands, but 3 dates"),
        ("ndvi", ["11/1/2015"] * 4, "2015-07-11"),
    ],
)
def test_what_cannot_be_placed_in_time_is_refused(expression, dates, message):
    with pytest.raises(oboa.OboaError, match=message):
        stack_of(expression, dates=dates)


@pytest.mark.parametrize(
    "expression",
    ["amplitude(ndvi)", "date_of_peak(ndvi)", "fill_gaps(ndvi)", "principal_component(ndvi, number=1)"],
)
def test_the_blocks_of_a_long_series_are_counted_before_they_are_held(expression):
    dates = [date(2015, 1, 1) + timedelta(step) for step in range(60)]
    series = {"path": np.ones((60, 512, 512), "u1"), "dates": dates}
    scene = scene_of(Workspace(memory="50MB"), ndvi=series)
    with pytest.raises(oboa.OboaError, match=r"60 (layers|dates) needs about .* fewer --workers"):
        scene.layers(expression)
    assert (scene.layer("composite(ndvi)").read() == 1).all()
