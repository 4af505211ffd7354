"""Exports onto a vector input's own features, on a synthetic scene of 10 m pixels."""

import datetime

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import oboa
from tests.support import write_raster


def box(left, right, top=0, bottom=1):
    return shapely.box(
        500_000 + 10 * left, 5_000_000 - 10 * bottom, 500_000 + 10 * right, 5_000_000 - 10 * top
    )


# In two parts; plain; two tiny ones that share a pixel; off the image; without a shape.
SHAPES = [
    box(0, 1.2) | box(7, 8),
    box(1.2, 6),
    box(5.1, 5.2, 0.1, 0.2),
    box(5.7, 5.8, 0.1, 0.2),
    box(30, 31),
    None,
]
TABLE = {
    "fid": [7, 9, 30, 31, 32, 40],
    "class": list("uvwxyz"),
    "year": pd.array([2020, None, 2021, 2022, 2023, 2024], "Int32"),
    "seen": pd.array([datetime.date(2024, 5, day) for day in range(1, 7)], "date32[pyarrow]"),
}


@pytest.fixture
def project(tmp_path):
    parcels = geopandas.GeoDataFrame(TABLE, geometry=SHAPES, crs=32633).to_crs(4326)
    parcels.to_file(tmp_path / "parcels.gpkg", use_arrow=True, promote_to_multi=False)
    image = write_raster(tmp_path / "image.tif", np.array([[1, 8, 2, 2, 4, 9, 1, 3]], "uint8"))
    inputs = {"image": image, "parcels": tmp_path / "parcels.gpkg"}
    return oboa.Project(
        inputs, classes={"high": "mean(image) > 5", "low": "mean(image) <= 5"}, out=tmp_path / "out"
    )


def classified(project, **options):
    project.segment("made", **options)
    project.classify("made", classes=["high", "low"])


@pytest.mark.parametrize(
    "options", [{"method": "import", "source": "parcels"}, {"method": "chessboard", "size": 1}], ids=str
)
def test_each_feature_keeps_its_geometry_and_fields_and_gets_the_class_that_covers_most(
    project, options, tmp_path
):
    classified(project, **options)
    path = project.export("made", to="fields.gpkg", onto="parcels", features={"value": "mean(image)"})
    original = geopandas.read_file(tmp_path / "parcels.gpkg", fid_as_index=True)
    written = geopandas.read_file(path, layer="fields", fid_as_index=True)
    pd.testing.assert_frame_equal(written[original.columns], original)
    assert written.crs == original.crs
    assert list(pyogrio.read_info(path, "fields")["ogr_types"][:3]) == ["OFTString", "OFTInteger", "OFTDate"]
    assert written["oboa_class"].fillna("").tolist() == ["low", "low", "high", "high", "", ""]
    np.testing.assert_array_equal(written["value"], [2, 4, 9, 9, np.nan, np.nan])
    assert 'attr="oboa_class"' in pyogrio.read_dataframe(path, "layer_styles")["styleQML"][0]


@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".fgb", ".parquet", ".csv"])
def test_every_format_takes_the_chosen_features(project, suffix):
    classified(project, method="import", source="parcels")
    path = project.export("made", only="low", to=f"fields{suffix}", onto="parcels", features="year")
    written = {".parquet": geopandas.read_parquet, ".csv": pd.read_csv}.get(suffix, geopandas.read_file)(path)
    assert written["fid"].tolist() == [7, 9]
    assert written["oboa_class"].tolist() == ["low", "low"]


def test_an_imported_level_can_look_at_its_children(project):
    classified(project, method="import", source="parcels")
    project.segment("cells", below="made", method="chessboard", size=1)
    path = project.export("made", to="fields.csv", onto="parcels", features={"cells": "children()"})
    assert pd.read_csv(path)["cells"].tolist()[:3] == [2, 4, 1]


def test_without_onto_an_object_in_parts_is_one_multipolygon(project):
    classified(project, method="import", source="parcels")
    written = geopandas.read_file(project.export("made", to="fields.gpkg"), layer="fields")
    assert written["source_id"].tolist() == [7, 9, 30]
    assert set(written.geom_type) == {"MultiPolygon"}
    assert written.geometry[0].equals(box(0, 1) | box(7, 8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "a.tif"}, "'onto' has no effect"),
        ({"smooth": 5}, "own outlines"),
        ({"onto": "image"}, "vector input"),
    ],
)
def test_options_that_do_not_fit_are_refused(project, options, message):
    classified(project, method="chessboard", size=4)
    with pytest.raises(oboa.OboaError, match=message):
        project.export("made", **{"to": "a.gpkg", "onto": "parcels", **options})
