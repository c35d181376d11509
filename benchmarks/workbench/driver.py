"""Driving the workbench in Chromium with real mouse strokes. The browser tests use this too."""

import math
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from benchmarks.common import PICKSORT

LAPTOP, DESKTOP = {"width": 1366, "height": 768}, {"width": 1920, "height": 1080}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    """The Chromium on PATH, or else Playwright's own."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_QUIET) as browser,
    ):
        yield browser


@contextmanager
def command(folder, *more):
    """Run ``picksort open``; gives the process, with the address that it printed as ``url``."""
    words = [*PICKSORT, "open", folder, "--no-browser", "--port", "0", *more]
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = process.stdout.readline().strip()
            yield process
        finally:
            process.terminate()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def step(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def on_screen(page, x, y):
    """Where a place in the viewer's image is in the window."""
    canvas = page.locator("canvas.marks")
    (scale, left, top), box = map(float, canvas.get_attribute("data-view").split()), canvas.bounding_box()
    return box["x"] + left + x * scale, box["y"] + top + y * scale


def stroke(page, points, steps=2):
    """Press at the first point, move through the others, and let go."""
    page.mouse.move(*points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*point, steps=steps)
    page.mouse.up()


def lasso(page, selector, x, y, radius):
    """Draw a loop in an element. The centre and the radius are shares of its size."""
    box, turns = page.locator(selector).bounding_box(), [index / 2 for index in range(13)]
    shares = [(x + radius * math.cos(turn), y + radius * math.sin(turn)) for turn in turns]
    stroke(
        page,
        [(box["x"] + across * box["width"], box["y"] + down * box["height"]) for across, down in shares],
        1,
    )
