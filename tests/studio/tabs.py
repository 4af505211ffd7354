"""A tab in Chromium and one in Firefox, with the same few methods.

Playwright cannot drive the Firefox that systems ship, so that one is spoken to in WebDriver BiDi.
"""

import base64
import itertools
import json
import re
import subprocess
import time
from contextlib import closing, contextmanager

import pytest

LAPTOP = {"width": 1366, "height": 768}
# Neither browser uses a proxy or looks up a name. Names that end in .localhost need no looking up.
_CHROMIUM_OFFLINE = [
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_OFFLINE = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
_KEY_CODES = {"Control": "\ue009", "Enter": "\ue007"}


@contextmanager
def chromium(program, folder):
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=program, args=_CHROMIUM_OFFLINE) as browser,
    ):
        yield ChromiumTab(browser.new_page(viewport=LAPTOP))


@contextmanager
def firefox(program, folder):
    websocket = pytest.importorskip("websocket", reason="websocket-client is not installed")
    (folder / "user.js").write_text(_FIREFOX_OFFLINE)
    command = [program, "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", "0"]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while not (address := re.search(r"ws://\S+(?=\n)", (folder / "log").read_text())):
                assert process.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
            options = {"timeout": 120, "suppress_origin": True, "http_no_proxy": ["*"]}
            with closing(websocket.create_connection(f"{address[0]}/session", **options)) as connection:
                yield FirefoxTab(connection)
        finally:
            process.terminate()


class ChromiumTab:
    """`errors` are those of the page's scripts, and `requests` the addresses that it has asked for."""

    def __init__(self, page):
        self.errors, self.requests, self._page = [], [], page
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        page.on("request", lambda request: self.requests.append(request.url))
        self.goto, self.press, self.screenshot = page.goto, page.keyboard.press, page.screenshot

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def drag(self, first, *others):
        mouse = self._page.mouse
        mouse.move(*first)
        mouse.down()
        for point in others:
            mouse.move(*point)
        mouse.up()


class FirefoxTab:
    def __init__(self, connection):
        self.errors, self.requests = [], []
        self._connection, self._ids = connection, itertools.count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self._send("session.subscribe", events=events, contexts=[self._context])
        self._send("browsingContext.setViewport", context=self._context, viewport=LAPTOP)

    def goto(self, address):
        self._send("browsingContext.navigate", context=self._context, url=address, wait="complete")

    def evaluate(self, expression):
        as_json = f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))"
        target = {"context": self._context}
        found = self._send("script.evaluate", expression=as_json, target=target, awaitPromise=True)
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def press(self, keys):
        codes = [_KEY_CODES.get(key, key) for key in keys.split("+")]
        self._act("key", [{"type": way, "value": code} for way in ("keyDown", "keyUp") for code in codes])

    def drag(self, *points):
        first, *others = ({"type": "pointerMove", "x": x, "y": y} for x, y in points)
        down, up = ({"type": way, "button": 0} for way in ("pointerDown", "pointerUp"))
        self._act("pointer", [first, down, *others, up])

    def screenshot(self):
        return base64.b64decode(
            self._send("browsingContext.captureScreenshot", context=self._context)["data"]
        )

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def _send(self, method, **params):
        number = next(self._ids)
        self._connection.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._connection.recv())).get("id") != number:
            event = message["params"]
            if message["method"] == "network.beforeRequestSent":
                self.requests.append(event["request"]["url"])
            elif event["type"] == "javascript" and event["level"] == "error":
                self.errors.append(event["text"])
        assert message["type"] == "success", message
        return message["result"]
