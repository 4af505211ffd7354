"""A report in a browser, used as a person would: by mouse, and by what is on the screen."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[2]
HIGHLIGHT, BACKGROUND = "#ff2d8c", "#e4e8ec"


class Visit:
    def __init__(self, browser, path, size=(1366, 768), **screen):
        self.page = browser.new_context(
            viewport={"width": size[0], "height": size[1]}, offline=True, **screen
        ).new_page()
        self.page.set_default_timeout(120_000)
        self.complaints, self.requests = [], []
        self._folder = path.parent.as_uri()
        self.page.on("console", lambda message: self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack or error.message))
        self.page.on("dialog", lambda dialog: (self.complaints.append(dialog.message), dialog.dismiss()))
        self.page.on("request", self._note)
        self.page.goto(path.as_uri())
        self.settle()

    def _note(self, request):
        self.requests.append(request.url)
        if not request.url.startswith((self._folder, "data:")):
            self.complaints.append(request.url)

    def settle(self):
        self.page.wait_for_selector("#viewer[aria-busy=false]")
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def choose(self, control, label):
        self.page.select_option(f"#{control}", label=label)
        self.settle()

    def enter(self, control, value):
        self.page.fill(f"#{control}", str(value))
        self.settle()

    def text(self, selector):
        return self.page.inner_text(selector)

    def rows(self, selector):
        cells = "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText))"
        return self.page.eval_on_selector_all(f"{selector} tr", cells)

    def point(self, grid, x, y):
        """Where a map position is on the screen while the whole scene is shown, north up."""
        box, (west, south, east, north) = self.page.locator("#map").bounding_box(), grid.bounds
        scale = min(box["width"] / (east - west), box["height"] / (north - south))
        return (
            box["x"] + box["width"] / 2 + (x - (west + east) / 2) * scale,
            box["y"] + box["height"] / 2 - (y - (south + north) / 2) * scale,
        )

    def click(self, point):
        self.page.mouse.click(*point)
        self.settle()

    def filled(self, color):
        """Which pixels of the scene the map fills with a colour, whatever its opacity."""
        script = """() => {
            const { labels, fills } = report.map.layers;
            return [labels.cols, Array.from(labels.values, (id) => fills[id] && fills[id] & 0xffffff).join()];
        }"""
        cols, pixels = self.page.evaluate(script)
        wanted = int.from_bytes(bytes.fromhex(color[1:]), "little")
        return np.array(pixels.split(","), int).reshape(-1, cols) == wanted

    def colors(self, *points):
        screen = np.asarray(Image.open(io.BytesIO(self.page.screenshot(scale="css"))).convert("RGB"))
        return ["#" + screen[int(y), int(x)].tobytes().hex() for x, y in points]
