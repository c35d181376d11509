import mrcfile
import pandas as pd
import starfile
from playwright.sync_api import expect

from benchmarks.workbench.driver import button, step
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
    expect(page.locator(".figures")).to_contain_text(f"{about['resolution']:.1f} Å")
    expect(page.locator("aside")).to_contain_text("hand is undetermined")
    curve = pd.read_csv(exported / "fsc.csv")
    assert curve.loc[curve["resolution"] >= about["resolution"] - 0.01, "fsc"].min() > 0.143
    assert len(starfile.read(exported / "refined.star")["particles"]) == sum(map(len, truth.values()))
    assert mrcfile.read(exported / "half1.mrc").shape == (24, 24, 24)
    assert "3D map" in (exported / "report.html").read_text()

    page.get_by_label("Reference map").set_input_files(exported / "filtered.mrc")
    expect(page.locator("aside")).to_contain_text("Starts from filtered.mrc")
    client.post(verdict, classes=[2], keep=False)
    expect(page.locator("aside")).to_contain_text("Other particles are kept now")
    assert not (client.export() / "refined.star").exists()
    button(page, "Refine").click()
    expect(page.locator("aside")).not_to_contain_text("hand is undetermined")
    assert "--reference reference.mrc" in (client.export() / "repeat.sh").read_text()
