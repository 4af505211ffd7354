"""Property-based tests try the same examples in every run, whichever tests came before."""

import importlib.util
import sys

from hypothesis import given
from hypothesis import strategies as st


def examples():
    drawn = []
    given(st.lists(st.integers(), min_size=20))(lambda numbers: drawn.append(numbers))()
    return drawn


def test_importing_a_module_changes_no_example(tmp_path, monkeypatch):
    before = examples()
    (tmp_path / "constants.py").write_text(f"NUMBERS = {list(range(70_000, 70_500))}", encoding="utf-8")
    spec = importlib.util.spec_from_file_location("constants", tmp_path / "constants.py")
    monkeypatch.setitem(sys.modules, "constants", importlib.util.module_from_spec(spec))
    assert examples() == before
