"""The screenshots in the docs, from the simulated demo.

picksort demo DIR
python -m benchmarks.workbench.pictures DIR
"""

import io
import sys
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from benchmarks.common import ROOT
from benchmarks.workbench.driver import LAPTOP, button, chromium, command, lasso, step


@contextmanager
def tab(browser, folder):
    with command(folder) as server, browser.new_page(viewport=LAPTOP) as page:
        page.set_default_timeout(600_000)
        page.goto(server.url)
        yield page


def save(page, name, ready):
    page.locator(ready).first.wait_for()
    page.mouse.move(0, 0)
    page.wait_for_timeout(3000)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(192, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        ROOT / "docs" / "images" / f"{name}.png", optimize=True
    )


def main(demo):
    with chromium() as browser:
        with tab(browser, demo / "micrographs") as page:
            save(page, "workbench", "[data-shown]")
            step(page, "Clean")
            save(page, "workbench-clean", ".average")
            step(page, "3D")
            page.get_by_label("Symmetry").fill("D7")
            if not page.locator(".volume").count():
                button(page, "Refine").click()
            save(page, "workbench-3d", ".volume")
        with tab(browser, demo / "cells") as page:
            button(page, "Start search").click()
            page.get_by_text("settled").wait_for()
            page.wait_for_timeout(1500)
            lasso(page, ".nodes", 0.2, 0.8, 0.19)
            save(page, "workbench-sort", ".tile")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
