import http.client
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest

import oboa
from oboa.runtime.progress import track
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import raster_layer
from oboa.studio.raster_tiles import BandTiles, LabelTiles
from tests.studio.sitting import RULES, SAND, WATER, Refused, classes_of, opened, write_scene
from tests.support import command, save, write_raster


def response(address, path=None, method="GET", body=None, **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.request(method, parts.path if path is None else path, body, headers)
    answer = connection.getresponse()
    answer.text = answer.read().decode()
    connection.close()
    return answer


def test_only_the_right_token_host_and_origin_are_answered(studio, ruleset):
    parts = urlsplit(studio.address)
    assert parts.hostname == "127.0.0.1"

    def add(path=f"{parts.path}add_class", **headers):
        return response(studio.address, path, "POST", '{"name": "water"}', **headers).status

    assert {add("/add_class"), add(f"{parts.path[:-2]}/add_class"), add("/%C3%A9/add_class")} == {403}
    assert {add(Host=f"maps.example:{parts.port}"), add(Host="127.0.0.1")} == {403}
    assert {add(Origin=each) for each in ("http://maps.example", "http://127.0.0.1", "null")} == {403}
    assert response(studio.address, f"{parts.path}add_class").status == 405
    assert ruleset.read_text() == RULES
    assert add(Host=f"localhost:{parts.port}", Origin=f"http://localhost:{parts.port}") == 200
    assert "water" in ruleset.read_text()


def test_the_address_that_a_browser_is_started_with_works_once(studio):
    assert response(studio.launch_address).getheader("Location") == urlsplit(studio.address).path
    assert response(studio.launch_address).status == 403


@pytest.mark.parametrize(
    "body", ["", "[]", "{}", '{"name": 3}', '{"name": "a", "file": "b"}', "[" * 100_000], ids=len
)
def test_a_malformed_request_is_refused(studio, body):
    assert response(studio.address + "add_class", method="POST", body=body).status == 400


def test_an_overlong_request_is_refused_unread(studio):
    assert (
        response(studio.address + "save_rules", method="POST", **{"Content-Length": "8000001"}).status == 413
    )


def test_users_text_stays_text_in_the_tables(studio):
    studio.teach(**{"<img src=x>": WATER, "sand": SAND})
    assert "&lt;img src=x&gt;" in studio.ask("tables")["html"]


def test_a_mistake_keeps_the_last_map_says_where_it_is_and_bars_the_export(studio, ruleset):
    edition = studio.settled()["edition"]
    save(ruleset, RULES.replace("size: 10", "sise: 10"))
    state = studio.until(lambda state: state["mistakes"])
    assert {"line": 8, "column": 51, "width": 4}.items() <= state["mistakes"][-1].items()
    assert state["edition"] == edition
    with pytest.raises(Refused, match="Nothing was exported"):
        studio.ask("export", level="patches")
    save(ruleset, RULES)
    assert studio.until(lambda state: not state["mistakes"])["edition"] > edition


def test_an_input_that_arrives_late_or_changes_is_taken_in(tmp_path):
    ruleset = tmp_path / "ruleset.yaml"
    ruleset.write_text(RULES)
    with opened(ruleset, tmp_path / "out") as studio:
        assert "scene.tif" in studio.settled()["mistakes"][0]["text"]
        with studio.looking_away():
            write_scene(tmp_path)
        edition = studio.until(lambda state: not (state["mistakes"] or state["progress"]))["edition"]
        assert studio.classes().shape == (90, 120)
        with studio.looking_away():
            write_scene(tmp_path, rows=50)
        studio.until(lambda state: state["edition"] > edition and not state["progress"])
        assert studio.classes().shape == (50, 120)


def test_long_work_shows_its_progress_and_can_be_cancelled(studio, ruleset):
    released = threading.Event()

    @oboa.feature
    def slow(objects):
        for _ in track(range(3000), 3000, "Pondering"):
            released.wait(0.01)
        return np.ones(len(objects))

    def is_under_way(state):
        progress = state["progress"] or {}
        return progress.get("stage") == "Pondering" and progress["share"] > 0

    step = "  - assign: {level: patches, where: slow > 0, to: all}"
    studio.ask("save_rules", base=RULES, text=RULES.replace("  # Deliver.", step) + "classes: {all: }\n")
    studio.until(is_under_way)
    assert "cancelled" in studio.act("cancel")["mistakes"][0]["text"]
    released.set()
    assert studio.act("run_again")["mistakes"] == []
    assert (studio.classes() == "all").all()

    released.clear()
    with ThreadPoolExecutor(1) as beside:
        exporting = beside.submit(studio.ask, "export", level="patches")
        studio.until(is_under_way)
        studio.ask("cancel")
        assert "Nothing was written" in str(exporting.exception())
    assert [path.name for path in (ruleset.parent / "out").iterdir()] == [".oboa-cache"]


def test_a_ruleset_that_exports_nothing_gets_an_export(studio, ruleset):
    studio.act("save_rules", base=RULES, text=RULES.partition("  # Deliver.")[0])
    studio.teach(water=WATER, sand=SAND)
    assert {"map.gpkg", "report.html"} <= set(studio.ask("export", level="patches")["files"])
    assert (classes_of(oboa.open(ruleset.parent / "out"), "patches") == studio.classes()).all()


def test_an_export_keeps_a_file_that_was_edited_and_says_where(studio, ruleset):
    assert studio.ask("export", level="patches")["warnings"] == []
    (ruleset.parent / "out/map.tif").write_text("mine")
    (warning,) = studio.ask("export", level="patches")["warnings"]
    (kept,) = ruleset.parent.glob("out/kept-*/map.tif")
    assert kept.read_text() == "mine"
    assert kept.parent.name in warning


@pytest.mark.parametrize("size", ["mean_pixels: 30", "scale: wanted"])
def test_a_scale_tried_on_the_whole_scene_gives_the_objects_that_keeping_it_does(studio, ruleset, size):
    text = RULES.replace("method: chessboard, size: 10", f"layers: tones(image), {size}")
    studio.act("save_rules", base=RULES, text=text + "params: {wanted: 4}\n")
    trial = studio.ask("try_scale", level="patches", scale=3.5, box=[0, 0, 1, 1])
    tried = studio.column(trial["values"]).reshape(trial["shape"])
    assert studio.act("keep_scale", level="patches", scale=3.5)["mistakes"] == []
    assert ("wanted: 3.5" in ruleset.read_text()) == ("wanted" in size)
    assert trial["count"] > 10
    assert (studio.labels(studio.ask("edition")["data"]["levels"][0]["labels"]) == tried).all()


@pytest.mark.parametrize(("side", "scale", "objects"), [("above", 200, 1), ("below", 200, 12)])
def test_a_scale_is_tried_within_the_levels_beside_it(studio, side, scale, objects):
    step = f"  - segment: {{level: other, {side}: patches, scale: 20}}"
    studio.act("save_rules", base=RULES, text=RULES.replace("  # Deliver.", step))
    assert studio.ask("try_scale", level="other", scale=scale, box=[0, 0, 0.25, 40 / 90])["count"] == objects


@pytest.mark.parametrize("step", [1, 2, 4, 8])
def test_tiles_hold_the_labels_and_the_mean_tones_at_every_step(step):
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 2**31, (1040, 2101), np.uint32)
    values = rng.random(labels.shape, np.float32)
    values[:64] = np.nan
    col = 2100 // step // 512
    wanted = labels[::step, ::step][:512, 512 * col :]
    assert LabelTiles(labels).tile(step, 0, col) == wanted.tobytes()

    band = BandTiles(raster_layer(values), Workspace(1))
    content = np.frombuffer(band.tile(step, 0, 0), np.uint8)
    rows, cols = labels[::step, ::step][:512, :512].shape
    tones, nodata = content[: rows * cols].reshape(rows, cols), np.unpackbits(content[rows * cols :])
    assert nodata.sum() == nodata[: 64 // step * cols].sum() == 64 // step * cols
    means = (
        np.interp(values[64:128, :64], band.limits, [0, 255])
        .reshape(64 // step, step, -1, step)
        .mean(axis=(1, 3))
    )
    np.testing.assert_allclose(tones[64 // step : 128 // step, : 64 // step], means, atol=1.5)


def test_there_are_no_tiles_outside_the_scene_or_between_steps():
    tiles = LabelTiles(np.ones((600, 1100), np.uint32))
    assert [tiles.tile(*place) for place in [(1, 2, 0), (2, 0, 2), (3, 0, 0), (0, 0, 0), (8, 0, 0)]] == [
        None
    ] * 5


def test_the_command_refuses_what_it_cannot_start_with(tmp_path, ruleset):
    def said(*words):
        result = command("studio", *words, "--no-browser")
        assert result.exit_code == 1
        return result.output

    other = write_raster(tmp_path / "other.tif", np.ones((9, 9), np.uint8))
    assert "maps another image" in said(other, "--out", tmp_path)
    assert "would have no effect" in said(tmp_path / "scene.tif", "--out", tmp_path, "--bands", "a,b,c")
    assert "do not go with a ruleset" in said(ruleset, "--dem", other)
    assert "Cannot read the ruleset" in said(tmp_path / "missing.yaml")
    assert ruleset.read_text() == RULES
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in said(ruleset, "--port", taken.getsockname()[1])
