import json

import pytest

from oboa.errors import OboaError
from oboa.inputs.vectors import open_vector

POINT = {"type": "Point", "coordinates": [15, 45]}
FEATURE = {"type": "Feature", "geometry": POINT, "properties": {"type": "oak"}}


def collection(tmp_path, *features):
    path = tmp_path / "plots.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8-sig")
    return path


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (FEATURE | {"type": "Featur"}, 'feature 2 has the type "Featur"'),
        (FEATURE | {"type": "feature"}, 'feature 2 has the type "feature"'),
        ({"geometry": POINT, "properties": {}}, 'feature 2 has no "type"'),
        (FEATURE | {"geometry": POINT | {"type": "Pont"}}, 'geometry of feature 2 has the type "Pont"'),
    ],
)
def test_a_feature_that_would_be_lost_is_named(tmp_path, feature, message):
    with pytest.raises(OboaError, match=message):
        open_vector("plots", collection(tmp_path, FEATURE, feature))


def test_what_is_read_whole_is_let_through(tmp_path):
    features = [FEATURE | {"geometry": each} for each in (POINT, POINT | {"type": "point"}, None)]
    plots = open_vector("plots", collection(tmp_path, *features))
    assert plots.count == 3
    assert plots.shapes(None)[1].tolist() == [0, 1]
