import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from oboa.export.vector.records import arrow_array

EXPORT_THEN_READ = """
import sys, numpy, oboa
project = oboa.Project({"image": numpy.zeros((4, 4))}, classes={"all": "otherwise"})
project.segment("cells", method="chessboard", size=2)
path = project.export("cells", to="cells.gpkg")
print("pandas" in sys.modules or "geopandas" in sys.modules)
import pyogrio
print(pyogrio.read_dataframe(path, layer="cells").area.sum())
"""


def test_an_export_loads_no_pandas_and_pyogrio_can_still_use_it(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", EXPORT_THEN_READ], cwd=tmp_path, text=True)
    assert printed.split() == ["False", "16.0"]


@pytest.mark.parametrize("count", [0, 1, 8, 77])
@pytest.mark.parametrize(
    "choices",
    [
        np.array([True, False]),
        np.array([-(2**63), 0, 7]),
        np.array([np.nan, np.inf, -0.5]),
        np.array(["", "forêt", "水", None, np.nan], object),
    ],
)
def test_columns_are_those_that_arrow_makes(choices, count):
    values = np.random.default_rng(count).choice(choices, 2 * count)[::2]
    found = arrow_array(values)
    found.validate(full=True)
    assert found.equals(pa.array(values, pa.array(choices, from_pandas=True).type, from_pandas=True))
