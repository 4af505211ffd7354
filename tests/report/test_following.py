import re
import shutil

import oboa
from oboa.report.beacon import BEACON, announce
from tests.project.strips import DARK, RULESET, run_strips


def wait_for_header(seen, words):
    seen.page.locator("#freshness", has_text=re.compile(f"^{re.escape(words)}")).wait_for(state="attached")


def test_a_watched_report_refreshes_in_place_and_keeps_its_view(visit, tmp_path):
    project = run_strips(tmp_path)
    runs = oboa.watch(tmp_path / "strips.yaml", out=tmp_path / "out")
    next(runs)
    seen = visit(tmp_path / "out/report.html")
    dark = seen.point(project.scene.grid, *DARK)
    seen.enter("opacity", 100)
    seen.page.mouse.move(*dark)
    seen.page.mouse.wheel(0, 300)
    seen.click(dark)
    view = seen.page.evaluate("window.sameDocument = [report.map.zoom, report.map.centre]")
    for bright, name in ((10, "soil"), (600, "unclassified")):
        (tmp_path / "strips.yaml").write_text(
            RULESET.replace("bright: 60", f"bright: {bright}"), encoding="utf-8"
        )
        next(runs)
        seen.page.wait_for_selector(f"#object-class >> text={name}")
        seen.settle()
        assert seen.colors(dark) == [project.network.classes[name].color]
        assert ["bright", str(bright)] in seen.rows("#steps")
    assert seen.page.evaluate("[window.sameDocument, [report.map.zoom, report.map.centre]]") == [view, view]
    assert view[0] < 1
    runs.close()


def test_a_page_from_before_the_watch_follows_it_and_says_when_it_is_stale(visit, tmp_path):
    run_strips(tmp_path)
    seen, rules = visit(tmp_path / "out/report.html"), tmp_path / "strips.yaml"
    assert seen.text("#freshness") == ""
    rules.write_text(RULESET.replace("bright: 60", "bright: 10"), encoding="utf-8")
    runs = oboa.watch(rules, out=tmp_path / "out")
    next(runs)
    wait_for_header(seen, "Live")
    assert ["bright", "10"] in seen.rows("#steps")

    rules.write_text(RULESET.replace("mean(nir) > 100", "mean(nri) > 100"), encoding="utf-8")
    next(runs)
    wait_for_header(seen, "Out of date: the last save failed at strips.yaml:15.")
    assert tmp_path.name not in (tmp_path / "out" / BEACON).read_text(encoding="utf-8")
    rules.write_text(RULESET, encoding="utf-8")
    next(runs)
    wait_for_header(seen, "Live")
    runs.close()
    wait_for_header(seen, "Not live: the watcher has stopped")

    shutil.rmtree(tmp_path / "out")
    wait_for_header(seen, "Not live: this report is no longer in its folder")
    seen.page.close()
    assert all("ERR_FILE_NOT_FOUND" in each for each in seen.complaints)
    seen.complaints.clear()


def test_a_page_notices_a_watcher_that_was_killed(visit, tmp_path):
    run_strips(tmp_path)
    seen = visit(tmp_path / "out/report.html")
    announce(tmp_path / "out", "watching")
    wait_for_header(seen, "Live")
    wait_for_header(seen, "Not live: the watcher has stopped")


def test_a_watcher_does_not_bring_a_deleted_folder_back(tmp_path):
    run_strips(tmp_path)
    runs = oboa.watch(tmp_path / "strips.yaml", out=tmp_path / "out")
    next(runs)
    (tmp_path / "out").rename(tmp_path / "moved")
    runs.close()
    assert not (tmp_path / "out").exists()


def test_a_beacon_keeps_its_size_whatever_it_says(tmp_path):
    run_strips(tmp_path)
    size = (tmp_path / "out" / BEACON).stat().st_size
    announce(tmp_path / "out", "failed", [f"strips.yaml:{line}" for line in range(1000)])
    beacon = (tmp_path / "out" / BEACON).read_bytes()
    assert len(beacon) == size and b"strips.yaml:2" in beacon
