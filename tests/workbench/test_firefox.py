"""One pass through Pick, Sort and Export in the installed Firefox, which is driven by Marionette."""

import gc
import math
import shutil
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import StaleElementException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.workbench.harness import found_share

# The driver does not close its sockets and its log.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed:ResourceWarning")

PATIENCE_SECONDS = 60
OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "dom.push.connection.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}
WATCH_FOR_ERRORS = """
    window.faults = [];
    window.addEventListener("error", (event) => window.faults.push(event.message));
    window.addEventListener("unhandledrejection", (event) => window.faults.push(String(event.reason)));
"""


class Tab:
    """Real strokes and keys, and waiting for what they do. Elements go by CSS selectors."""

    def __init__(self, driver):
        self.driver = driver

    def until(self, condition):
        wait = Wait(self.driver, PATIENCE_SECONDS, ignored_exceptions=StaleElementException)
        return wait.until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector, text=""):
        return self.until(lambda: [own for own in self.all(selector) if text in own.text])[0]

    def run(self, script):
        return self.driver.execute_script(script, sandbox=None)

    def press(self, *keys):
        sequence = self.driver.actions.sequence("key", "keyboard")
        for key in keys:
            sequence.key_down(key)
        for key in reversed(keys):
            sequence.key_up(key)
        sequence.perform()

    def stroke(self, *points):
        """Press at the first point, move through any others, and let go."""
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(*points[0]).pointer_down()
        for point in points[1:]:
            mouse.pointer_move(*point, duration=30)
        mouse.pointer_up().perform()

    def on_screen(self, x, y):
        canvas = self.one("canvas.marks")
        (scale, left, top), box = map(float, canvas.get_attribute("data-view").split()), canvas.rect
        return round(box["x"] + left + x * scale), round(box["y"] + top + y * scale)


@pytest.fixture
def downloads(tmp_path):
    (tmp_path / "downloads").mkdir()
    return tmp_path / "downloads"


@pytest.fixture
def firefox(tmp_path, downloads):
    """With a fresh profile."""
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    own = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "ui.prefersReducedMotion": 1,
    }
    log = str(tmp_path / "firefox.log")
    driver = Marionette(bin=path, app="fxdesktop", port=0, headless=True, prefs=OFFLINE | own, gecko_log=log)
    try:
        driver.start_session()
        driver.set_window_rect(width=1280, height=850)
        yield Tab(driver)
    finally:
        driver.cleanup()
        gc.collect()


def pick(tab, client, truth):
    tab.one('.viewer[data-shown="m0.mrc"]')
    tab.stroke(tab.on_screen(100, 200), tab.on_screen(116, 200), tab.on_screen(132, 200))
    assert tab.until(lambda: client.get("state")["diameter"]) == pytest.approx(32, abs=1)
    tab.until(lambda: tab.one('input[name="diameter"]').get_property("value"))
    for x, y in (clicks := truth["m0.mrc"][:12]):
        tab.stroke(tab.on_screen(x, y))
    tab.one(".tallies", "12 examples")
    marked = client.get("pick/images/1")["example"]
    np.testing.assert_allclose(np.sort(marked, axis=0), np.sort(clicks, axis=0), atol=1)
    tab.press(Keys.CONTROL, "z")
    tab.one(".tallies", "11 examples")
    tab.one('[aria-label="Method"] [value="blob"]').click()
    tab.one("button", "Train").click()
    tab.until(lambda: tab.all('[aria-label="Threshold"]') and not tab.all(".job-card"))
    tab.press(Keys.ARROW_RIGHT)
    tab.one('.viewer[data-shown="m1.mrc"]')
    before = client.get("pick")["counts"]["2"]
    tab.until(lambda: tab.one(".figures dd").text == str(before))
    tab.press("p")
    tab.stroke(*(tab.on_screen(300, y) for y in (2, 260, 517)))
    tab.until(lambda: int(tab.one(".figures dd").text) < before)


def sort(tab):
    tab.one("nav a", "Sort").click()
    tab.one('input[name="learnt"]').click()
    tab.one("button", "Make the map").click()
    for name, centre in (("left", 0.3), ("right", 0.7)):
        tab.one('.map:not([aria-busy="true"]) .node')
        box = tab.one(".map").rect
        loop = [(centre + 0.18 * math.cos(turn / 2), 0.5 + 0.18 * math.sin(turn / 2)) for turn in range(13)]
        tab.stroke(
            *((round(box["x"] + x * box["width"]), round(box["y"] + y * box["height"])) for x, y in loop)
        )
        tab.one(".tile")
        tab.one('[aria-label="New class"]').send_keys(name, Keys.ENTER)
        tab.until(lambda: not tab.all(".tile"))


def test_pick_sort_and_export(serve, firefox, downloads, connect, folder, truth):
    client = connect(folder)
    firefox.driver.navigate(serve(client))
    firefox.run(WATCH_FOR_ERRORS)
    pick(firefox, client, truth)
    sort(firefox)

    firefox.one("button", "Export").click()
    firefox.until(lambda: "export" in client.get("state")["jobs"])
    name = client.wait("export").result["name"]
    for link in ("picks.csv", "classes.csv", "Download all"):
        firefox.one("dialog a", link).click()
    expected = {"picks.csv", "classes.csv", f"{name}.zip"}
    firefox.until(lambda: {file.name for file in downloads.iterdir() if file.stat().st_size} == expected)
    picks, classes = pd.read_csv(downloads / "picks.csv"), pd.read_csv(downloads / "classes.csv")
    on = {file: rows[["x", "y"]].to_numpy() for file, rows in picks.groupby(picks["image"].str[-6:])}
    assert abs(on["m1.mrc"][:, 0] - 300).min() > 20
    assert found_share(on["m2.mrc"], truth["m2.mrc"]) > 0.7
    assert len(classes) == len(picks) == sum(client.get("pick")["counts"].values())
    assert set(classes["label"]) == {"left", "right"}
    with ZipFile(downloads / f"{name}.zip") as archive:
        assert archive.read(f"{name}/picks.csv") == (downloads / "picks.csv").read_bytes()
    assert firefox.run("return window.faults") == []
