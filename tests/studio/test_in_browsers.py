import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import rasterio

import oboa
from tests.studio.sitting import FOREST, RULES, SAND, WATER, Sitting, classes_of, opened, write_scene
from tests.support import save, write_raster

BLUE, GREEN, BEIGE, PINK = "#2b6cb0", "#1f6b35", "#d9b38c", "#ff2d8c"
# Places in the three strips, clear of the samples' dots.
BETWEEN = [0.1, 0.35], [0.45, 0.35], [0.9, 0.35]


@contextmanager
def started(*words, folder):
    """The address of `oboa studio` in a process of its own, which is ended with no warning."""
    command = [sys.executable, "-m", "oboa", "studio", *words, "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def test_the_whole_job_from_a_bare_image_to_the_map_that_oboa_run_gives(window, tmp_path):
    write_scene(tmp_path)
    with started("scene.tif", "--out", "work", folder=tmp_path) as address:
        seen = window(address)
        seen.solid()
        seen.submit("#class-name", "water")
        seen.click(*WATER)
        seen.submit("#class-name", "forest")
        seen.drag(FOREST[1], FOREST[2])
        seen.submit("#class-name", "sand")
        seen.click(*SAND)
        assert seen.colors(*BETWEEN) == [BLUE, GREEN, BEIGE]
        assert int(re.search(r"forest\s+(\d+) samples", seen.text("#class-list"))[1]) > 3

        seen.press("#next-doubt")
        assert "unsure" in seen.text("#caption")
        strip = int(3 * seen.tab.evaluate("studio.teach.doubt.position[0]"))
        seen.key(f"{strip + 1}")
        assert (
            seen.on("#undo", "(button) => button.title")
            == f"Undo: label 1 object as {('water', 'forest', 'sand')[strip]}"
        )
        seen.press("#end-doubt")

        seen.key("c")
        seen.key("1")
        seen.click([0.8, 0.65])
        corrected = Sitting(address).classes()
        assert corrected[58, 96] == "water"
        seen.key("Control+z")
        assert Sitting(address).classes()[58, 96] == "sand"
        seen.press("#redo")

        seen.press("#export")
        assert "map.gpkg" in seen.text("#message")
    with rasterio.open(tmp_path / "work/map.tif") as exported:
        assert (np.array(["", "water", "forest", "sand"])[exported.read(1)] == corrected).all()

    with started("scene.tif", "--out", "work", folder=tmp_path) as address:
        seen = window(address)
        seen.solid()
        assert seen.colors(*BETWEEN) == [BLUE, GREEN, BEIGE]
        assert "1 correction" in seen.text("#class-list")
        assert (Sitting(address).classes() == corrected).all()
    project = oboa.run(tmp_path / "work/ruleset.yaml", out=tmp_path / "elsewhere")
    assert (classes_of(project, "patches") == corrected).all()


def test_rules_are_edited_beside_the_map_and_another_editors_changes_are_kept(window, studio, ruleset):
    seen = window(studio.address)
    seen.solid()
    seen.press("[aria-controls=rules]")
    step = "  - assign: {level: patches, where: mean(blue) > 100, to: water}\n  # Deliver."
    text = RULES.replace("  # Deliver.", step) + "classes:\n  water:\n"
    seen.fill("#rules-text", text.replace("mean(blue)", "mean(bleu)"))
    assert re.match(r"Line 9: .*Did you mean 'blue'", seen.text("#mistakes"))
    assert "mean(bleu)" in seen.text("#shown-rules .faulty")
    assert ruleset.read_text() == RULES

    seen.fill("#rules-text", text)
    save(ruleset, RULES.replace("Three strips", "Three bands"))
    seen.key("Control+s")
    text = text.replace("Three strips", "Three bands")
    assert ruleset.read_text() == seen.text("#rules-text") == text
    assert seen.colors(*BETWEEN)[::2] == [BLUE, BLUE]

    save(ruleset, text := text.replace("mean(blue) > 100", "mean(red) < 25"))
    seen.wait("byId('rules-text').value.includes('mean(red) < 25')")
    seen.wait("byId('legend').innerText.includes('36.0 ha')")

    seen.fill("#rules-text", text.replace("25", "26"))
    save(ruleset, theirs := text.replace("25", "27"))
    seen.key("Control+s")
    assert "changed the same lines" in seen.text("#rules-state")
    assert ruleset.read_text() == theirs
    seen.press("#take-file")
    assert seen.text("#rules-text") == theirs


MERGING = """\
oboa: 1
inputs: {image: {path: scene.tif, bands: [red, green, blue]}}
classes: {sand: {when: mean(red) > 100}, water: {when: mean(green) < 80}, forest: {when: otherwise}}
process:
  - segment: {level: patches, method: chessboard, size: 10}
  - classify: {level: patches, classes: [sand, water, forest]}
  - merge: patches
"""


def test_the_highlight_is_what_the_rule_then_classes_though_the_ruleset_merges(window, studio, ruleset):
    save(ruleset, MERGING)
    studio.act("run_again")
    seen = window(studio.address)
    seen.solid()
    seen.fill("#fill", "mean(red)")
    seen.fill("#limit", "220")
    squares = [[(col + 0.5) / 12, (row + 0.5) / 9] for row in range(2, 9) for col in range(12)]
    highlighted = np.array(seen.colors(*squares)) == PINK

    save(ruleset, MERGING.replace("mean(red) > 100", seen.text("#expression")))
    classes = classes_of(oboa.run(ruleset, out=ruleset.parent / "rerun"), "patches")
    assert 0 < highlighted.sum() < 28
    assert (highlighted == (classes[25::10, 5::10] == "sand").ravel()).all()


def test_expressions_and_a_scale_are_tried_without_changing_a_file(window, studio, ruleset):
    save(ruleset, text := RULES.replace("method: chessboard, size: 10", "scale: 10"))
    studio.act("run_again")
    seen = window(studio.address)
    seen.solid()
    seen.submit("#expression-text", "mean(gren)")
    assert "Did you mean 'green'" in seen.text("#expression-mistake")
    seen.submit("#expression-text", "round(mean(green) / 100)")
    assert seen.colors(*BETWEEN)[::2] == ["#440154", "#fde725"]
    seen.submit("#expression-text", "red > 100")
    assert seen.colors(*BETWEEN) == ["#440154", "#440154", "#fde725"]

    seen.submit("#scale-value", "90")
    assert "gives 3 objects" in seen.text("#scale-text")
    assert ruleset.read_text() == text
    seen.press("#scale-keep")
    assert ruleset.read_text() == text.replace("scale: 10", "scale: 90")
    assert studio.ask("edition")["data"]["levels"][0]["count"] == 3


def test_single_pixels_and_objects_of_a_wide_scene_show_when_zoomed_in(window, tmp_path):
    image = np.full((600, 9000), 100, np.uint8)
    image[511, 4607], image[512, 4608] = 0, 255
    write_raster(tmp_path / "wide.tif", image)
    (tmp_path / "wide.yaml").write_text(
        "oboa: 1\ninputs: {image: wide.tif}\nclasses: {water: {when: mean(image) < 50}}\nprocess:\n"
        "  - segment: {level: parts, method: quadtree, difference: 1}\n"
        "  - classify: {level: parts, classes: [water]}\n"
    )
    with opened(tmp_path / "wide.yaml", tmp_path / "out") as studio:
        seen = window(studio.address)
        seen.solid()
        seen.tab.evaluate("studio.map.frameBox([4600 / 9000, 504 / 600, 16 / 9000, 16 / 600], 0.5)")
        seen.settle()
        # These four pixels lie in four tiles.
        corners = [[(col + 0.5) / 9000, (row + 0.5) / 600] for row in (511, 512) for col in (4607, 4608)]
        assert seen.colors(*corners) == [BLUE, *["#d9d9d9"] * 3]
        seen.fill("#fill", "Nothing")
        black, grey, other, white = seen.colors(*corners)
        assert black < "#111111" < grey == other < "#dddddd" < white
        seen.click(corners[0])
        assert seen.text("#object-class") == "water"


class _BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Another site</title>")


def test_a_wrong_token_host_or_origin_gets_nowhere(tab, studio, ruleset):
    def add_class(name):
        options = {"method": "POST", "mode": "no-cors", "body": json.dumps({"name": name})}
        tab.evaluate(
            f"fetch('{studio.address}add_class', {json.dumps(options)}).catch(() => 0).then(() => 0)"
        )

    tab.goto(studio.address[:-2] + "/")
    assert "Open the whole address" in tab.evaluate("document.body.innerText")
    tab.goto(studio.address.replace("127.0.0.1", "elsewhere.localhost"))
    assert "answers only at" in tab.evaluate("document.body.innerText")

    with ThreadingHTTPServer(("127.0.0.1", 0), _BlankPage) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        tab.goto(f"http://127.0.0.1:{site.server_port}/")
        add_class("theirs")
        site.shutdown()
    tab.goto(studio.address)
    add_class("ours")
    tab.goto("about:blank")
    assert "ours" in ruleset.read_text()
    assert "theirs" not in ruleset.read_text()
