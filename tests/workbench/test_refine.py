import mrcfile
import numpy as np
import pandas as pd
import starfile
from playwright.sync_api import expect

from benchmarks.workbench.driver import button, step
from picksort.io.images import write_mrc
from picksort.volumes.refine import refine
from tests.workbench.harness import picks_csv


def test_the_kept_particles_give_a_map_and_its_fsc(visit, connect, folder, truth):
    client = connect(folder)
    page = visit(client)
    step(page, "3D")
    expect(page.get_by_text("Keep some classes first")).to_be_visible()
    client.post("pick/diameter", diameter=32)
    client.upload("picks", picks_csv(truth))
    client.run("clean/classify", "clean", count=2, size=24)
    verdict = f"clean/rounds/{client.get('clean/classes')['run']}/verdict"
    client.post(verdict, classes=[1, 2], keep=True)
    page.get_by_label("Symmetry").fill("Q9")
    button(page, "Refine").click()
    expect(page.get_by_role("alert")).to_contain_text("Q9")
    assert "m0.mrc" in client.upload("reference", (folder / "m0.mrc").read_bytes(), "m0.mrc", "refused")
    page.get_by_label("Symmetry").fill("D7")
    button(page, "Refine").click()
    expect(page.locator(".volume img")).to_have_count(3)
    assert page.locator(".volume img").evaluate_all("(all) => Promise.all(all.map((own) => own.decode()))")

    about, exported = client.get("state")["settings"]["map"], client.export()
    expect(page.locator("aside")).to_contain_text(about["views_summary"])
    expect(page.locator("aside")).to_contain_text("hand is undetermined")
    assert about["independent_starts"]
    assert len(starfile.read(exported / "refined.star")["particles"]) == sum(map(len, truth.values()))
    assert mrcfile.read(exported / "half1.mrc").shape == (24, 24, 24)
    assert "3D map" in (exported / "report.html").read_text()

    page.get_by_label("Reference map").set_input_files(exported / "filtered.mrc")
    expect(page.locator("aside")).to_contain_text("Starts from filtered.mrc")
    client.post(verdict, classes=[2], keep=False)
    expect(page.locator("aside")).to_contain_text(
        "The map is out of date, because the kept particles and the reference changed."
    )
    assert not (client.export() / "refined.star").exists()
    button(page, "Refine").click()
    expect(page.locator("aside")).not_to_contain_text("hand is undetermined")
    about, exported = client.get("state")["settings"]["map"], client.export()
    assert "--reference reference.mrc" in (exported / "repeat.sh").read_text()
    expect(page.locator(".figures")).to_contain_text(f"{about['resolution']:.1f} Å")
    expect(page.locator(".figures")).to_contain_text(f"{about['masked_resolution']:.1f} Å")
    curve = pd.read_csv(exported / "fsc.csv")
    assert curve.loc[curve["resolution"] >= about["resolution"] - 0.01, "fsc"].min() > 0.143


def test_the_workbench_the_command_and_the_function_give_one_map(connect, folder, truth, cli, tmp_path):
    client = connect(folder)
    client.post("pick/diameter", diameter=32)
    client.upload("picks", picks_csv(truth))
    client.run("clean/classify", "clean", count=2, size=24)
    client.post(f"clean/rounds/{client.get('clean/classes')['run']}/verdict", classes=[1, 2], keep=True)
    ball = tmp_path / "ball.mrc"
    write_mrc(np.linalg.norm(np.mgrid[-12:12, -12:12, -12:12], axis=0) < 7, ball)
    client.upload("reference", ball.read_bytes(), "ball.mrc")
    client.run("refine", "refine", symmetry="O")
    exported, settings = client.export(), client.get("state")["settings"]
    kept, reference, mask = exported / "particles.star", exported / "reference.mrc", settings["clean"]["mask"]
    result = refine(kept, reference=reference, symmetry="O", diameter=mask)
    options = "--reference", reference, "--symmetry", "O", "--diameter", mask
    printed = cli("refine", kept, *options, "--out", tmp_path / "map", "--json")
    assert settings["map"]["notes"] == printed.json["notes"] == result.notes
    for place in (exported, tmp_path / "map"):
        assert np.array_equal(mrcfile.read(place / "half1.mrc"), result.halves[0])
