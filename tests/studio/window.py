"""The studio in a browser, used as a person would: by mouse and keys, and by what is on the screen."""

import io
import json
import time

import numpy as np
from PIL import Image

from tests.studio.sitting import PATIENCE_SECONDS

_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_ON_SCREEN = """(map, places) => places.map(([x, y]) => {
  const [point, frame] = [studio.map.toScreen.transformPoint({ x, y }), map.getBoundingClientRect()];
  return [frame.left + point.x, frame.top + point.y].map(Math.round);
})"""
_MIDDLE = """(found) => {
  found.scrollIntoView({ block: "nearest" });
  const { x, y, width, height } = found.getBoundingClientRect();
  return [x + width / 2, y + height / 2].map(Math.round);
}"""
_FILL = """(field, text) => {
  field.focus();
  field.value = [...(field.options ?? [])].find((option) => option.text === text)?.value ?? text;
  field.dispatchEvent(new Event(field.options ? "change" : "input"));
}"""


class Window:
    def __init__(self, tab, address):
        self.tab = tab
        tab.goto(address)
        self.settle()

    def on(self, selector, function, argument=None):
        """What a function of JavaScript gives for an element."""
        element = f"document.querySelector({json.dumps(selector)})"
        return self.tab.evaluate(f"({function})({element}, {json.dumps(argument)})")

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.tab.evaluate(f"{_FRAMES}.then(() => {condition})"):
            assert time.monotonic() < deadline, (condition, self.tab.errors)

    def settle(self):
        self.wait("studio.isSettled")

    def text(self, selector):
        return self.on(selector, "(found) => found.value ?? found.innerText")

    def press(self, selector):
        self.wait(f"document.querySelector({json.dumps(f'{selector}:enabled')})?.checkVisibility()")
        self.tab.drag(self.on(selector, _MIDDLE))
        self.settle()

    def key(self, key):
        self.tab.press(key)
        self.settle()

    def fill(self, selector, text):
        """Put text into a field, or choose it from a list."""
        self.on(selector, _FILL, text)
        self.settle()

    def submit(self, selector, text):
        self.on(selector, _FILL, text)
        self.key("Enter")

    def click(self, *places):
        for point in self.on("#map", _ON_SCREEN, places):
            self.tab.drag(point)
        self.settle()

    def drag(self, *places):
        self.tab.drag(*self.on("#map", _ON_SCREEN, places))
        self.settle()

    def solid(self):
        """Show the classes' plain colours."""
        self.fill("#opacity", "100")
        self.fill("#outlines", "None")

    def colors(self, *places):
        """The colours on the screen at places, which are given in shares of the scene."""
        screen = np.asarray(Image.open(io.BytesIO(self.tab.screenshot())).convert("RGB"))
        return ["#" + screen[y, x].tobytes().hex() for x, y in self.on("#map", _ON_SCREEN, places)]
