"""Clean and 3D use what they show: the optics, the micrographs in use, the verdicts and the typed settings."""

import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.workbench.driver import button, step
from picksort.core.errors import CancelledError
from picksort.io.images import write_mrc
from picksort.particles.particles import open_particles
from picksort.workbench.clean import ctfs
from tests.workbench.test_out_of_date import PROJECT

VERDICT = "clean/rounds/423a3af46706/verdict"


@pytest.fixture
def client(connect, folder):
    """Has 89 particles of m0 and m2 in four classes, of which the third is rejected. m1 is left out."""
    return connect(shutil.copytree(PROJECT, folder))


def kept_by_micrograph(client):
    names = client.session.bench.cleaning.kept_particles().rows["rlnMicrographName"]
    return names.map(lambda name: Path(name).name).value_counts().to_dict()


def ctf_csv(*images, **columns):
    fits = {"image": images, "defocus_u": 21000, "defocus_v": 20000, "defocus_angle": 5}
    return pd.DataFrame(fits | columns).to_csv(index=False)


@contextmanager
def paused(client, part, method, path, kind="clean", **body):
    """Start a job, and keep it at its first stage after the start for the length of the block."""
    reached, may_go_on, work = threading.Event(), threading.Event(), getattr(part, method)

    def slow(*arguments):
        def progress(stage, done, total):
            if stage != "Starting":
                reached.set()
                may_go_on.wait()
            arguments[-1](stage, done, total)

        return work(*arguments[:-1], progress)

    setattr(part, method, slow)
    client.post(path, **body)
    try:
        assert reached.wait(120), client.session.jobs.latest[kind].error
        yield
    finally:
        may_go_on.set()
        delattr(part, method)


def test_updating_after_a_correction_uses_the_new_optics_throughout(client):
    before = client.get("clean/ctf")["fits"]["1"]["defocus_u"]
    client.post("clean/optics", pixel_size=4.5, cs_mm=2.0)
    client.update("classes")
    assert (client.changed("ctf"), client.changed("classes"), client.changed("map")) == (None, None, ["kept"])
    fit = client.get("clean/ctf")["fits"]["1"]
    assert fit["defocus_u"] == pytest.approx(before * (4.5 / 5) ** 2, rel=0.02)
    particles = client.session.bench.cleaning.round().particles
    assert particles.optics[["rlnImagePixelSize", "rlnSphericalAberration"]].to_numpy(float).tolist() == [
        [13.5, 2]
    ]
    assert fit["defocus_u"] in set(particles.rows["rlnDefocusU"].astype(float))


def test_optics_that_change_while_the_classes_refit_leave_them_out_of_date(client):
    client.post("clean/optics", cs_mm=2.0)
    with paused(client, client.session.bench.cleaning, "classify", "clean/classify"):
        client.post("clean/optics", cs_mm=1.0)
    client.wait("clean")
    assert (client.changed("ctf"), client.changed("classes")) == (["optics"], ["optics"])
    assert set(
        client.session.bench.cleaning.round().particles.optics["rlnSphericalAberration"].astype(float)
    ) == {2}


def test_a_micrograph_left_out_after_the_classes_is_in_nothing_that_follows(client):
    cleaning, staying = client.session.bench.cleaning, kept_by_micrograph(client)["m0.mrc"]
    client.post("clean/ctf/exclude", images=[3], excluded=True)
    shown = client.get("clean/classes")
    assert kept_by_micrograph(client) == {"m0.mrc": staying}
    assert shown["kept"] == client.get("refine")["kept"] == staying < 72
    assert sum(own["particles"] for own in shown["classes"] if own["kept"]) == staying
    assert len(client.get("clean/rounds/423a3af46706/members/1")) == shown["classes"][0]["particles"]
    assert f"Dropped {89 - shown['particles']} particles" in shown["notes"][-1]

    exported = client.export()
    assert len(open_particles(exported / "particles.star")) == staying
    assert pd.read_csv(exported / "ctf.csv")["status"].tolist() == ["ok", *["left out by the user"] * 2]
    client.run("refine", "refine", symmetry="O")
    assert client.get("state")["settings"]["map"]["particles"] == staying
    client.run("clean/retrain", "pick")
    assert client.session.bench.store.facts.images("taught") == {1}
    client.post("undo")

    client.run("clean/again", "clean", count=2)
    assert len(cleaning.round().particles) == staying
    client.post("clean/ctf/exclude", images=[3], excluded=False)
    assert client.changed("classes") == ["left_out"]


def test_a_micrograph_stays_left_out_when_its_file_is_deleted(client, folder):
    client.post("clean/ctf/exclude", images=[3], excluded=True)
    (folder / "m2.mrc").unlink()
    client.look()
    assert list(kept_by_micrograph(client)) == ["m0.mrc"]


def test_an_exported_ctf_table_brings_back_what_was_left_out(client):
    table = (client.export() / "ctf.csv").read_text()
    client.post("clean/ctf/use-all")
    unconfirmed = client.http.post("import/ctf", json={"files": [{"name": "ctf.csv", "content": ""}]})
    assert "This replaces the CTF of 3" in unconfirmed.text
    client.upload("ctf", table)
    shown = client.get("clean/ctf")
    assert (shown["excluded"], shown["fits"]["2"]["status"]) == ([2], "ok")


def test_with_ctfs_for_some_micrographs_the_count_is_true_and_the_rest_are_named(client):
    client.post("clean/ctf/use-all")
    note = "Left out 2 micrographs with no imported CTF: m0.mrc, m2.mrc."
    assert note in client.upload("ctf", ctf_csv("m1"))["message"]
    client.post("pick/images/2/mark", x=15, y=100, label="example")
    promised, picks = client.get("clean/next"), client.get("pick")["counts"]["2"]
    assert promised["text"] == f"{picks - 1} picks on 1 micrograph, with CTFs. The images' edges cut 1 more."
    client.run("clean/classify", "clean")
    shown = client.get("clean/classes")
    assert (shown["particles"], shown["notes"][0]) == (promised["picks"], note)
    assert len(client.session.bench.cleaning.round().table) == promised["usual_count"]


def test_particles_are_cut_out_with_the_picker_s_contrast_and_the_notes_show(client, monkeypatch):
    picking = client.session.bench.picking
    bright = replace(picking.model(), contrast="bright")
    monkeypatch.setattr(picking, "model", lambda: bright)
    client.post("clean/ctf/drop")
    client.run("clean/classify", "clean", count=2)
    assert client.session.bench.cleaning.round().particles.images()[:, 6:10, 6:10].mean() < 0
    notes = client.get("clean/classes")["notes"]
    assert notes[0] == "Left out 1 micrograph by your choice: m1.mrc."
    assert notes[1].startswith("No CTF was used")


def test_a_note_accounts_for_classes_that_have_no_tile(client):
    last = client.session.bench.cleaning.round()
    last.filled = last.filled[:3]
    assert client.get("clean/classes")["notes"] == ["1 of the 4 classes came out empty."]


def test_errors_name_the_reference_as_the_user_does(client, tmp_path):
    write_mrc(np.random.default_rng(0).normal(size=(16, 16, 16)), tmp_path / "tiny.mrc", 0.5)
    client.upload("reference", (tmp_path / "tiny.mrc").read_bytes(), "tiny.mrc")
    client.post("refine")
    assert client.wait("refine", "failed").error.startswith("The reference tiny.mrc is 8 Å wide")


def test_typed_optics_overrule_imported_ones_and_another_pixel_size_is_doubted(client):
    client.post("clean/optics", cs_mm=None)
    client.upload("ctf", ctf_csv("m0", "m2", voltage_kv=200, cs_mm=1.4, pixel_size=4))
    shown = client.get("clean/ctf")
    assert (shown["fits"]["1"]["voltage_kv"], shown["usual"]["cs_mm"]) == (300, 1.4)
    assert "fitted at a pixel size of 4 Å, not 5 Å" in shown["notes"][-1]
    client.post("clean/optics", cs_mm=2.7)
    assert "replaces the imported CTF of 2" in client.http.post("clean/ctf/fit", json={}).text


def test_a_limit_on_the_fits_says_which_micrographs_it_left_out(client):
    client.post("clean/ctf/use-all")
    assert client.post("clean/ctf/limit", limit=11)["message"].startswith("No micrograph")
    assert client.post("clean/ctf/limit", limit=10.235)["message"] == "Left out 1 micrograph: m1.mrc."
    assert client.get("clean/ctf")["usable"] == [1, 3]


@pytest.mark.parametrize(
    ("method", "path"), [("classify", "clean/classify"), ("classify_kept", "clean/again")]
)
def test_a_verdict_or_its_undoing_is_refused_while_a_round_runs(client, method, path):
    client.post(VERDICT, classes=[1], keep=False)
    with paused(client, client.session.bench.cleaning, method, path, count=2):
        assert "while a round is running" in client.refused(VERDICT, classes=[2], keep=False)
        assert "while a round is running" in client.refused("undo")
        assert client.get("clean/classes")["kept"] == 47
    client.wait("clean")
    assert client.get("clean/classes")["particles"] == (47 if path == "clean/again" else 89)
    assert "replaced" in client.refused(VERDICT, classes=[2], keep=False)
    client.post("undo")
    assert "no class 9" in client.refused(VERDICT, classes=[9], keep=False)


def test_a_stopped_refit_keeps_the_old_fits_and_goes_on_from_the_new(client, monkeypatch):
    fitting, before, seen = client.session.bench.fitting, client.get("clean/ctf")["fits"], []
    monkeypatch.setattr(ctfs, "core_count", lambda: 1)
    client.post("clean/optics", cs_mm=2.0)

    def stop_after_the_first(stage, done, total):
        if done:
            raise CancelledError

    with pytest.raises(CancelledError):
        fitting.fit(stop_after_the_first)
    assert (client.get("clean/ctf")["fits"], client.changed("ctf")) == (before, ["optics"])
    fitting.fit(lambda stage, done, total: seen.append((stage, done)))
    assert seen[1:] == [("Fitting CTFs", 2)]
    assert [fit["cs_mm"] for fit in client.get("clean/ctf")["fits"].values()] == [2.0] * 3


def test_the_same_refinement_is_not_restarted_and_another_is_refused(client):
    with paused(client, client.session.bench.refining, "refine", "refine", "refine"):
        job = client.get("state")["jobs"]["refine"]
        assert job["settings"] == {"symmetry": "D7"}
        assert client.post("refine")["jobs"]["refine"]["id"] == job["id"]
        assert "still running" in client.refused("refine", symmetry="C1")
        client.post("jobs/refine/stop")
    client.wait("refine", "stopped")


def test_the_fields_show_what_is_in_force_across_a_reload_and_another_round_uses_them(visit, client):
    page = visit(client)
    step(page, "3D")
    page.get_by_label("Symmetry").fill("c3")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Symmetry")).to_have_value("C3")
    step(page, "Clean")
    expect(page.locator(".average .number")).to_have_text(["1", "2", "3", "4"])
    page.get_by_label("Particle size").fill("128")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("The particle size is 48 px")
    expect(page.get_by_label("Particle size")).to_have_value("48")
    page.get_by_label("Classes").fill("0")
    button(page, "Another round").click()
    expect(page.get_by_label("Classes")).to_have_attribute("aria-invalid", "true")
    assert "clean" not in client.get("state")["jobs"]

    page.get_by_label("Classes").fill("10")
    button(page, "Another round").click()
    expect(page.locator("aside")).to_contain_text("round 2")
    assert len(client.session.bench.cleaning.round().table) == 10
    page.reload()
    expect(page.get_by_label("Classes")).to_have_value("10")
    expect(page.get_by_label("Particle size")).to_have_value("48")
    step(page, "3D")
    expect(page.get_by_label("Symmetry")).to_have_value("C3")


def test_a_second_tab_shows_a_running_round_s_own_settings(visit, client):
    with paused(client, client.session.bench.cleaning, "classify", "clean/classify", count=7, size=20):
        page = visit(client)
        step(page, "Clean")
        expect(page.get_by_label("Classes")).to_have_value("7")
        expect(page.get_by_label("Particle size")).to_have_value("20")
        expect(page.get_by_label("Classes")).to_be_disabled()
        client.post("jobs/clean/stop")


def test_there_is_a_way_back_from_leaving_all_out_and_dropping_the_ctfs(visit, client):
    page = visit(client)
    step(page, "Clean")
    button(page, "CTF fits").click()
    page.get_by_label("Fits worse than").fill("5")
    button(page, "Leave out").click()
    expect(page.locator("aside")).to_contain_text("0 of 3 in use")
    button(page, "Work without CTFs").click()
    expect(page.get_by_text("Fit the CTFs")).to_be_visible()
    button(page, "Use all micrographs").click()
    button(page, "Skip to 2D classes").click()
    expect(page.locator("aside")).to_contain_text("picks on 3 micrographs, without CTFs.")
