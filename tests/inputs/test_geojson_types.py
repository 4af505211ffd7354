import json
import zipfile

import pytest

from oboa.errors import OboaError
from oboa.inputs.vectors import open_vector

POINT = {"type": "Point", "coordinates": [15, 45]}
FEATURE = {"type": "Feature", "geometry": POINT, "properties": {"type": "oak"}}


@pytest.fixture(params=["plain", "zipped", "lines"])
def collection(request, tmp_path):
    def write(*features):
        path, whole = tmp_path / "plots.geojson", {"type": "FeatureCollection", "features": features}
        if request.param == "lines":
            path = path.with_suffix(".geojsonl")
            path.write_text("\n".join(map(json.dumps, features)), encoding="utf-8")
        else:
            path.write_text(json.dumps(whole), encoding="utf-8-sig")
        if request.param != "zipped":
            return path
        with zipfile.ZipFile(tmp_path / "plots.zip", "w") as archive:
            archive.write(path, "survey/plots.geojson")
        return tmp_path / "plots.zip"

    return write


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (FEATURE | {"type": "Featur"}, 'feature 2 has the type "Featur"'),
        (FEATURE | {"type": "feature"}, 'feature 2 has the type "feature"'),
        ({"geometry": POINT, "properties": {}}, 'feature 2 has no "type"'),
        (FEATURE | {"geometry": POINT | {"type": "Pont"}}, 'geometry of feature 2 has the type "Pont"'),
        (FEATURE | {"geometry": {"type": "GeometryCollection", "geometries": [{"type": "Pont"}]}}, '"Pont"'),
    ],
)
def test_a_feature_that_would_be_lost_is_named(collection, feature, message):
    with pytest.raises(OboaError, match=message):
        open_vector("plots", collection(FEATURE, feature))


def test_what_is_read_whole_is_let_through(collection):
    features = [FEATURE | {"geometry": each} for each in (POINT, POINT | {"type": "point"}, None)]
    plots = open_vector("plots", collection(*features))
    assert plots.count == 3
    assert plots.shapes(None)[1].tolist() == [0, 1]


def test_the_features_of_esri_json_need_no_type(tmp_path):
    features = [{"attributes": {"kind": "oak"}, "geometry": {"x": 15, "y": 45}}]
    fields = [{"name": "kind", "type": "esriFieldTypeString"}]
    whole = {"geometryType": "esriGeometryPoint", "fields": fields, "features": features}
    (tmp_path / "plots.json").write_text(json.dumps(whole), encoding="utf-8")
    assert open_vector("plots", tmp_path / "plots.json").count == 1
