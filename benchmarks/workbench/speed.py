"""How quickly the workbench answers, measured in Chromium.

    python -m benchmarks.workbench.speed [start] [viewer] [training] [lasso] [map]

The simulated inputs are made once, in the temporary folder, and take about 1 GB. Each wait is timed inside the
page, from the key or mouse event to the frame after the result is in place.
"""

import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from playwright.sync_api import expect

from benchmarks.common import report
from benchmarks.sorting.cells import write_cells
from benchmarks.workbench.driver import LAPTOP, button, chromium, command, lasso, on_screen, stroke

DATA = Path(tempfile.gettempdir()) / "picksort-workbench-benchmark"
"""Outside the checkout, since a tool that follows its hard links would read 500 GB."""
PATIENCE_MS = 900_000

_CLOCK = """() => {
    const isMet = () => CONDITION;
    window.NAME = new Promise((resolve) => addEventListener("EVENT", ({ timeStamp }) => {
        const observer = new MutationObserver(() => {
            if (isMet()) observer.disconnect(), requestAnimationFrame(() => resolve(performance.now() - timeStamp));
        });
        observer.observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
    }, { once: true, capture: true }));
}"""
_FRAMES = """() => {
    const times = (window.frameTimes = []);
    const tick = (time) => times === window.frameTimes && (times.push(time), requestAnimationFrame(tick));
    requestAnimationFrame(tick);
}"""


def made(name, make):
    """A folder of inputs, made if it is not there."""
    if not (DATA / name).exists():
        shutil.rmtree(partial := DATA / f"{name}.partial", ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial)
        partial.rename(DATA / name)
    return DATA / name


def linked(name, sources, count):
    """``count`` names for a few files, so that the disk holds them once."""

    def make(folder):
        for index in range(count):
            source = sources[index % len(sources)]
            os.link(source, folder / f"{index:06}{source.suffix}")

    return made(name, make)


def originals():
    """A 4096 px micrograph as MRC and TIFF, one of 11520 x 8184 px with 100,000 picks, and 20 clicks."""

    def make(folder):
        from picksort.io.images import write_mrc
        from picksort.simulate.micrographs import Scene, simulate_micrograph

        micrograph = simulate_micrograph(Scene(size=(4096, 4096), diameter=120, pixel_size=1.5, snr=0.03))
        write_mrc(micrograph.pixels, folder / "plain.mrc", 1.5)
        tifffile.imwrite(folder / "plain.tif", (100 * micrograph.pixels).astype(np.uint16))
        write_mrc(np.tile(micrograph.pixels, (2, 3))[:8184, :11520], folder / "huge.mrc", 1.5)
        clicks = pd.DataFrame(micrograph.centres_xy[:20], columns=["x", "y"]).assign(image="000000.mrc")
        clicks.to_csv(folder / "clicks.csv", index=False)
        picks = np.random.default_rng(0).random((100_000, 3)) * (11519, 8183, 1)
        pd.DataFrame(picks, columns=["x", "y", "score"]).assign(image="000000.mrc").to_csv(
            folder / "picks.csv"
        )

    return made("originals", make)


def cells():
    return made("cells", lambda folder: write_cells(folder, 10_000))


@contextmanager
def workbench(browser, folder, *more):
    """A new project on a folder. The browser is running already, as a user's is."""
    shutil.rmtree(project := DATA / "project", ignore_errors=True)
    with browser.new_page(viewport=LAPTOP) as page:
        page.set_default_timeout(PATIENCE_MS)
        page.began = time.perf_counter()
        with command(folder, "--project", project, *more) as server:
            page.goto(server.url, wait_until="commit")
            yield page
            page.goto("about:blank")


def start_clock(page, name, event, condition):
    page.evaluate(_CLOCK.replace("NAME", name).replace("EVENT", event).replace("CONDITION", condition))


def waited(page, event, condition, action):
    """Milliseconds from the first ``event`` of an action until a condition holds in the page."""
    start_clock(page, "clock", event, condition)
    action()
    return page.evaluate("window.clock")


def frames(page, action):
    """The milliseconds between frames during an action."""
    page.evaluate(_FRAMES)
    action()
    return np.diff(page.evaluate("[window.frameTimes, window.frameTimes = null][0]"))


def settle(page):
    page.locator("[data-shown]").wait_for()
    expect(page.locator("footer")).not_to_contain_text("Listing")
    page.wait_for_timeout(1500)


def next_image(page, number):
    page.wait_for_timeout(700)
    shown = f"document.querySelector('[data-shown=\"{number:06}.mrc\"]')"
    return waited(page, "keydown", shown, lambda: page.keyboard.press("ArrowRight"))


def start(browser):
    """From the command to the first image, and on to the next, with 5,000 micrographs in the folder."""
    found = {}
    for suffix in ("mrc", "tif"):
        folder, times = linked(suffix, [originals() / f"plain.{suffix}"], 5000), []
        for _ in range(3):
            with workbench(browser, folder) as page:
                page.wait_for_function("() => document.querySelector('[data-shown]')")
                times.append(1000 * (time.perf_counter() - page.began))
        found[f"first image, 5,000 {suffix.upper()} files"] = times
    with workbench(browser, DATA / "mrc") as page:
        settle(page)
        found["next micrograph"] = [next_image(page, number) for number in range(1, 11)]
        found["a micrograph not fetched ahead"] = []
        for number in range(1000, 5000, 800):
            page.get_by_label("Find an image").fill(name := f"{number:06}.mrc")
            page.wait_for_timeout(700)
            shown = f"document.querySelector('[data-shown=\"{name}\"]')"
            found["a micrograph not fetched ahead"].append(
                waited(page, "click", shown, page.get_by_title(name).click)
            )
    return found


def viewer(browser):
    """Frames while panning, zooming and sliding, with 100,000 picks on one super-resolution micrograph."""
    folder = linked("huge", [originals() / "huge.mrc"], 1)
    with workbench(browser, folder, "--picks", originals() / "picks.csv") as page:
        page.get_by_role("textbox", name="Diameter px").fill("24")
        page.keyboard.press("Enter")
        page.keyboard.press("e")
        expect(page.locator(".figures")).to_contain_text("100,000in this image")
        settle(page)
        box, path = (
            page.get_by_label("Threshold").bounding_box(),
            [(600, 400), (750, 480), (500, 350), (600, 400)],
        )
        ends = [(box["x"] + share * box["width"], box["y"] + 30) for share in (0.03, 0.95, 0.0)]

        def zoom():
            for _ in range(9):
                page.mouse.wheel(0, -100)
                page.wait_for_timeout(120)

        return {
            "frame, slider": frames(page, lambda: stroke(page, ends, 40)),
            "frame, panning with all in view": frames(page, lambda: stroke(page, path, 30)),
            "frame, zooming in": frames(page, zoom),
            "frame, panning close up": frames(page, lambda: stroke(page, path, 30)),
        }


def training(browser):
    """Clicks and the next micrograph while the network trains on both cores."""
    folder = linked("few", [originals() / "plain.mrc"], 12)
    with workbench(browser, folder, "--examples", originals() / "clicks.csv") as page:
        page.get_by_role("textbox", name="Diameter px").fill("120")
        page.keyboard.press("Enter")
        page.keyboard.press("j")
        settle(page)
        button(page, "Train").click()
        expect(page.locator(".job-card")).to_contain_text("Training")
        clicks, images = [], []
        while not page.get_by_label("Threshold").count() and len(images) < 10:
            counted = f"document.querySelector('.tallies').textContent.includes('{len(clicks) + 1} junk')"
            clicks.append(
                waited(page, "pointerup", counted, lambda: page.mouse.click(*on_screen(page, 900, 900)))
            )
            images.append(next_image(page, len(images) + 1))
        return {"a click, while training": clicks, "next micrograph, while training": images}


def _label_lassos(page, title):
    """Eight lassos, named in turn. Predictions exist from the second on."""
    opened, counted, mapped = [], [], []
    for turn in range(8):
        page.wait_for_timeout(1200)
        x, y = 0.5 + 0.3 * np.cos(turn * np.pi / 2), 0.5 + 0.3 * np.sin(turn * np.pi / 2)
        tile = "document.querySelector('.tile')"
        opened.append(waited(page, "pointerup", tile, lambda x=x, y=y: lasso(page, ".nodes", x, y, 0.15)))
        page.wait_for_timeout(600)
        page.get_by_label("New class").fill(name := f"class {turn}")
        layout = page.locator(".nodes").get_attribute("data-layout")
        start_clock(page, "mapped", "keydown", f"document.querySelector('.nodes').dataset.layout != {layout}")
        changed = f"document.querySelectorAll('.class[title*=\"{name}\"]').length"
        changed += f" && document.querySelector('.node[title*=\"{name}\"]')"
        counted.append(waited(page, "keydown", changed, lambda: page.keyboard.press("Enter")))
        mapped.append(page.evaluate("window.mapped") if turn else np.nan)
    return {
        f"lasso to its members, {title}": opened,
        f"label to predictions, {title}": counted[1:],
        f"label to the rearranged map, {title}": mapped[1:],
    }


@contextmanager
def _sorting(browser, folder, dinov2=False):
    with workbench(browser, folder) as page:
        page.get_by_label("Add DINOv2 features").set_checked(dinov2)
        button(page, "Make the map").click()
        page.locator(".node").first.wait_for()
        yield page


def lasso_to_predictions(browser):
    with _sorting(browser, cells()) as page:
        found = _label_lassos(page, "10,000 images")
    from picksort.sorting.collection import open_collection

    # 500 cells twenty times over, so that the costly features come from the cache.
    open_collection(few := sorted(cells().iterdir())[:500])
    with _sorting(browser, linked("repeated cells", few, 10_000), dinov2=True) as page:
        return found | _label_lassos(page, "10,000 with DINOv2")


def large_map(browser):
    """The 10,000 cells ten times over, so that their features come from the cache."""
    with _sorting(browser, linked("many cells", sorted(cells().iterdir()), 100_000)) as page:
        found = _label_lassos(page, "100,000 images")
        turns = np.linspace(0, 2 * np.pi, 120)
        loop = list(zip(640 + 200 * np.cos(turns), 400 + 200 * np.sin(turns), strict=True))
        page.wait_for_timeout(1500)
        return found | {"frame, lasso on 100,000 images": frames(page, lambda: stroke(page, loop, 1))}


PARTS = {
    "start": start,
    "viewer": viewer,
    "training": training,
    "lasso": lasso_to_predictions,
    "map": large_map,
}


def main():
    os.environ["PICKSORT_CACHE"] = str(DATA / "cache")
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        for name in sys.argv[1:] or PARTS:
            times = PARTS[name](browser)
            rows = {what: [len(own), *np.percentile(own, [50, 95, 100])] for what, own in times.items()}
            table = pd.DataFrame.from_dict(rows, "index", columns=["n", "median ms", "95% ms", "worst ms"])
            report(f"workbench_{name}", table, 0)


if __name__ == "__main__":
    main()
