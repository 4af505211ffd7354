import sqlite3
from contextlib import closing

import numpy as np
import pyogrio

import oboa


def test_a_large_geopackage_has_large_pages_and_leaves_gdals_settings_alone(tmp_path):
    project = oboa.Project({"image": np.zeros((100, 100))}, out=tmp_path)
    project.segment("cells", method="chessboard", size=1)
    path = project.export("cells", to="cells.gpkg")
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA page_size").fetchone() == (65536,)
    assert pyogrio.read_dataframe(path, layer="cells").area.sum() == 10_000
    assert pyogrio.get_gdal_config_option("OGR_SQLITE_PRAGMA") is None
    assert pyogrio.get_gdal_config_option("OGR_SQLITE_SYNCHRONOUS") is None
