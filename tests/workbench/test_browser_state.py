"""The page draws what the server holds: in its fields, its address, its downloads, and across a reload."""

import shutil
import threading
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from benchmarks.workbench.driver import button, step
from picksort.core.errors import PicksortError
from tests.workbench.test_out_of_date import PROJECT


@pytest.fixture
def client(connect, folder):
    return connect(shutil.copytree(PROJECT, folder))


def test_each_exported_file_downloads_under_its_name_with_its_content(visit, client):
    page = visit(client)
    button(page, "Export").click()
    expect(page.get_by_role("link", name="Download all")).to_be_visible()
    result = client.wait("export").result
    exported = client.session.bench.store.path("exports", result["name"])

    def download(name):
        with page.expect_download() as started:
            page.get_by_role("link", name=name, exact=True).click()
        return started.value

    for name in ("picks.csv", "picks.star", "picker.safetensors", "repeat.sh", "report.html"):
        file = download(name)
        assert (file.suggested_filename, file.path().read_bytes()) == (name, (exported / name).read_bytes())
    particles = download("particles.star")
    assert particles.suggested_filename == "particles.zip"
    with ZipFile(particles.path()) as archive:
        assert {name.split("/")[1] for name in archive.namelist()} == {"particles.star", "stacks"}
    whole = download("Download all")
    assert whole.suggested_filename == f"{exported.name}.zip"
    with ZipFile(whole.path()) as archive:
        found = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    files = [path for path in exported.rglob("[!.]*") if path.is_file()]
    assert found == {path.relative_to(exported).as_posix(): path.read_bytes() for path in files}


def test_a_job_keeps_its_settings_and_its_failure_across_a_reload_and_in_a_second_tab(visit, client):
    may_end = threading.Event()

    def refine(symmetry, progress):
        while not may_end.wait(0.02):
            progress("Aligning", 1, 4)
        raise PicksortError(f"Too few particles for `symmetry={symmetry}`.")

    client.session.bench.refining.refine = refine
    page = visit(client)
    step(page, "3D")
    page.get_by_label("Symmetry").fill("C5")
    page.keyboard.press("Enter")
    expect(page.locator(".job-card")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Symmetry")).to_have_value("C5")
    expect(page.get_by_label("Symmetry")).to_be_disabled()
    page.goto("about:blank")
    may_end.set()
    client.wait("refine", "failed")
    page.go_back()
    second = visit(client)
    for tab in (page, second):
        expect(tab.get_by_role("alert")).to_contain_text("Too few particles for “Symmetry: C5”.")
        expect(tab.locator(".saved")).to_have_text("3D refinement failed")
    expect(page.get_by_label("Symmetry")).to_have_value("C5")
    button(second, "Dismiss").click()
    expect(page.locator(".saved")).to_have_text("All work saved")


def test_a_refused_value_is_marked_and_blocks_the_job_and_an_accepted_one_outdates_results(visit, client):
    page = visit(client)
    step(page, "Clean")
    button(page, "CTF fits").click()
    contrast = page.get_by_label("Amplitude contrast")
    contrast.fill("7")
    page.keyboard.press("Enter")
    expect(contrast).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".saved")).to_have_text("Amplitude contrast was refused")
    button(page, "Fit CTFs").click()
    button(page, "Keep 0.1").click()
    expect(contrast).to_have_value("0.1")
    assert "clean" not in client.get("state")["jobs"]

    contrast.fill("0.07")
    page.keyboard.press("Tab")
    expect(page.locator(".out-of-date")).to_contain_text(
        "The CTF fits are out of date, because the optics changed."
    )
    button(page, "Update the fits").click()
    expect(page.locator(".out-of-date, .job-card")).to_have_count(0)
    assert client.get("state")["settings"]["ctf"]["optics"]["amplitude_contrast"] == 0.07


def test_the_place_survives_a_reload_and_undo_goes_to_where_it_acted(visit, connect, folder, truth):
    names = [f"2024-03-05_long screen_plate 7_{well}_site 1_widefield.mrc" for well in ("A01", "B01", "A02")]
    for file, name in zip(truth, names, strict=True):
        (folder / file).rename(folder / name)
    client = connect(folder)
    client.post("pick/diameter", diameter=32)
    client.post(f"pick/images/{client.ids[names[1]]}/mark", x=50, y=50, label="example")
    page = visit(client)
    expect(page.locator(".images .about b")).to_have_text(["…A01…", "…A02…", "…B01…"])
    page.get_by_label("Find an image").fill("01_site")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".viewer")).to_have_attribute("data-shown", names[1])
    page.get_by_label("View").select_option("denoised")
    page.reload()
    expect(page.locator(".viewer")).to_have_attribute("data-shown", names[1])
    expect(page.get_by_label("View")).to_have_value("denoised")

    page.keyboard.press("ArrowUp")
    step(page, "3D")
    button(page, "Undo").click()
    expect(page.get_by_role("status")).to_have_text(f"Undone: mark an example, on {names[1]}.")
    expect(page.locator(".viewer")).to_have_attribute("data-shown", names[1])
