"""The step Screen starts the job with the project's settings, and shows its report as it changes."""

import pandas as pd
from playwright.sync_api import expect

import picksort
from benchmarks.workbench.driver import button, step
from picksort.io.images import write_mrc

SCENE = picksort.Scene(size=(200, 281), diameter=24, coverage=0.1, snr=1.0, defocus=None)


def test_the_report_follows_the_folder_and_leaves_out_what_the_project_does(visit, connect, folder, tmp_path):
    folder.mkdir()
    made = [picksort.simulate_micrograph(SCENE, seed) for seed in range(3)]
    for number in range(2):
        write_mrc(made[number].pixels, folder / f"m{number}.mrc", SCENE.pixel_size)
    model = tmp_path / "picker.safetensors"
    picksort.pick(folder / "m0.mrc", made[0].centres_xy, diameter=24, method="blob", save_model=model)
    client = connect(folder)
    client.upload("picker", model.read_bytes(), model.name)
    client.post("clean/ctf/exclude", images=[client.get("images")["images"][1][0]], excluded=True)
    assert "no report yet" in client.refused("screen/report", "GET")

    page = visit(client)
    step(page, "Screen")
    page.get_by_label("Follow new micrographs").check()
    button(page, "Screen").click()
    report = page.frame_locator("iframe")
    expect(report.locator(".verdict")).to_contain_text("in 1 micrograph.")
    write_mrc(made[2].pixels, folder / "m2.mrc", SCENE.pixel_size)
    expect(report.locator(".verdict")).to_contain_text("in 2 micrographs.")
    page.locator(".job-card").get_by_role("button", name="Stop").click()
    expect(report.get_by_text("The screen was stopped")).to_be_visible()
    table = pd.read_csv(client.session.bench.store.folder / "screen/micrographs.csv")
    assert table["image"].str[-6:].tolist() == ["m0.mrc", "m2.mrc"] and table["picks"].min() > 5
