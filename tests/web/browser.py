"""Headless Chromium, and pages that fail their test on a console error or a request that leaves the machine."""

import os
import shutil
import time
from urllib.parse import urlsplit

import pytest

FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_S = 60


# For one module only: while Playwright runs, `asyncio.run` fails in this thread.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the map's tests need Chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def tab(browser):
    context = browser.new_context(viewport={"width": 1120, "height": 640}, reduced_motion="reduce")
    context.set_default_timeout(1000 * PATIENCE_S)
    opened = Tab(context)
    yield opened
    context.close()
    assert (opened.errors, opened.outside) == ([], [])


class Tab:
    def __init__(self, context):
        self.errors, self.outside = [], []
        self.page = context.new_page()
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        context.route(_leaves_the_machine, self._refuse)

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def __call__(self, selector):
        return self.page.locator(selector)

    def open(self, url):
        self.page.goto(url)
        self.until(lambda: self.page.evaluate("Boolean(globalThis.streamMiner)"))

    def until(self, condition):
        """Playwright's own `wait_for_function` needs `eval`, which the page's policy forbids."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, self.errors
            self.page.wait_for_timeout(50)
        return result

    def drawn(self, layer):
        """The properties of what the map has really drawn in a layer."""
        script = "(layer) => streamMiner.atlas.map.queryRenderedFeatures({layers: [layer]}).map((f) => f.properties)"
        return self.page.evaluate(script, layer)

    def drawn_ids(self, layer):
        return {properties["id"] for properties in self.drawn(layer)}

    def click_map(self, position):
        script = "(at) => { const {x, y} = streamMiner.atlas.map.project(at); return {x, y}; }"
        self("#map").click(position=self.page.evaluate(script, position))

    def forgive_lost_connections(self):
        self.errors[:] = [error for error in self.errors if "net::ERR_" not in error]


def _leaves_the_machine(url):
    parts = urlsplit(url)
    return parts.scheme not in ("file", "blob", "data") and parts.hostname != "127.0.0.1"
