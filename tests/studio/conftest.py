import shutil

import pytest

from tests.studio import tabs
from tests.studio.sitting import RULES, opened, write_scene
from tests.studio.window import Window

_PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}


@pytest.fixture
def ruleset(tmp_path):
    write_scene(tmp_path)
    (tmp_path / "ruleset.yaml").write_text(RULES)
    return tmp_path / "ruleset.yaml"


@pytest.fixture
def studio(ruleset):
    with opened(ruleset, ruleset.parent / "out") as sitting:
        sitting.settled()
        yield sitting


@pytest.fixture(scope="module", params=_PROGRAMS)
def tab(request, tmp_path_factory):
    program = next(filter(None, map(shutil.which, _PROGRAMS[request.param])), None)
    if not program:
        pytest.skip(f"there is no {request.param} on the PATH")
    with getattr(tabs, request.param)(program, tmp_path_factory.mktemp("profile")) as opened_tab:
        yield opened_tab


@pytest.fixture(scope="module")
def allowed():
    """It outlives a test, since a request of the page before may be reported late."""
    return ["data:"]


@pytest.fixture
def window(tab, allowed):
    """Opens a studio's page. Any error of its scripts, or request to another address, fails the test."""

    def open_page(address):
        allowed.append(address)
        return Window(tab, address)

    tab.goto("about:blank")
    tab.errors.clear()
    tab.requests.clear()
    yield open_page
    assert tab.errors == []
    assert [each for each in tab.requests if not each.startswith(tuple(allowed))] == []
