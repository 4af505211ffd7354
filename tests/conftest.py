from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from oboa.expressions import functions

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Newer releases also draw on the constants of whichever of our modules are loaded, so the examples would
# depend on the tests that came before. No setting turns that off.
with suppress(ImportError):
    from hypothesis.internal.conjecture import providers

    providers.is_local_module_file = lambda path: False


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    """Custom functions that a test registers are forgotten after it."""
    monkeypatch.setattr(functions, "_CUSTOM", dict(functions._CUSTOM))


@pytest.fixture(scope="session")
def scenes():
    """The folder of real evaluation scenes, which are not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the evaluation scenes are not in ../shared/data")
    return folder
