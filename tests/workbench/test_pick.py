import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import picksort
from picksort.core.errors import CancelledError
from picksort.io.images import write_mrc
from picksort.picking.methods.catalogue import METHODS
from picksort.workbench.server.app import PAGE
from tests.workbench.harness import SCENE, found_share, picks_csv, repeat


@pytest.fixture
def client(connect, folder, truth):
    client = connect(folder)
    client.post("pick/diameter", diameter="160A")
    return client


@pytest.fixture
def trained(client, truth):
    client.upload("examples", picks_csv({"m0.mrc": truth["m0.mrc"][:20]}))
    client.run("pick/train", "pick", method="correlation")
    return client


def shown(client, image):
    picks = np.array(client.get(f"pick/images/{image}")["picks"]).T
    return picks[picks[:, 2] >= client.get("state")["settings"]["threshold"], :2]


def test_the_page_offers_every_method():
    offered = re.search(r"const METHODS = \{(.*?)\}", (PAGE / "pick" / "panel.js").read_text(), re.DOTALL)[1]
    assert set(re.findall(r"(\w+):", offered)) == set(METHODS)


def test_marks_replace_close_ones_and_undo_step_by_step(client):
    assert client.get("state")["settings"]["diameter"] == SCENE.diameter
    for x, label in ((100, "example"), (200, "example"), (103, "junk")):
        client.post("pick/images/1/mark", x=x, y=50, label=label)
    client.post("pick/images/1/delete", x=205, y=52, radius=10)
    states = []
    for action in ("undo", "undo", "redo"):
        own = client.get("pick/images/1")
        states.append((own["example"], own["junk"], client.post(action)["title"]))
    assert states == [
        ([], [[103, 50]], "Delete a mark"),
        ([[200, 50]], [[103, 50]], "Mark junk"),
        ([[100, 50], [200, 50]], [], "Mark junk"),
    ]


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("pick/images/1/mark", {"x": 520, "y": 700, "label": "example"}, "outside the image"),
        ("pick/images/9/mark", {"x": 5, "y": 5, "label": "example"}, "no longer in the folder"),
        ("pick/images/1/mark", {"x": "NaN", "y": 5, "label": "example"}, "“X” must be a finite number"),
        ("pick/diameter", {"diameter": "wide"}, "not a size"),
        ("pick/diameter", {"diameter": 1}, "from 4 to"),
        ("pick/diameter", {"diameter": "10A"}, "from 4 to"),
        ("pick/margin", {"margin": "abc"}, "“Edge margin” must be a valid number"),
        ("pick/margin", {"margin": 101}, "“Edge margin” must be less than or equal to 100"),
        ("pick/threshold", {"threshold": 2}, "“Threshold” must be less than or equal to 1"),
        ("redo", {}, "nothing to redo"),
    ],
)
def test_bad_input_is_refused_in_plain_words_and_changes_nothing(client, path, body, message):
    before = client.get("state")
    assert message in client.refused(path, **body)
    assert client.get("state") == before


def test_too_few_examples_fail_the_job_with_advice(client):
    client.post("pick/images/1/mark", x=100, y=50, label="example")
    client.post("pick/train")
    assert "Too few examples: 1" in client.wait("pick", "failed").error


def test_counts_histogram_and_export_agree_after_corrections(trained, truth):
    assert found_share(shown(trained, 2), truth["m1.mrc"]) > 0.85
    deleted, junk, *_ = picks = shown(trained, 2)[shown(trained, 2)[:, 0] > 200]
    trained.post("pick/images/2/delete", x=deleted[0] + 4, y=deleted[1], radius=10)
    trained.post("pick/images/2/mark", x=junk[0], y=junk[1] + 3, label="junk")
    trained.post("pick/images/2/paint", points=[[100, 0], [100, 520]], radius=100)
    assert shown(trained, 2).tolist() == picks[2:].tolist()
    for threshold in (0.07, 0.57):
        trained.post("pick/threshold", threshold=threshold)
        summary, table = trained.get("pick"), pd.read_csv(trained.export() / "picks.csv")
        assert table.groupby("image").size().tolist() == list(summary["counts"].values())
        assert len(table) == summary["totals"][round(100 * threshold)]
        assert trained.get("pick/images/2")["counts"][round(100 * threshold)] == summary["counts"]["2"]
    assert trained.changed("picker") == ["marks"]
    trained.run("pick/train", "pick", method="correlation")
    assert np.linalg.norm(shown(trained, 2) - deleted, axis=1).min() > 10
    assert trained.changed("picker") is None


def test_undoing_a_training_brings_back_the_earlier_picks(trained):
    before = trained.get("pick/images/3")
    trained.run("pick/train", "pick", method="blob")
    assert trained.get("pick/images/3") != before
    trained.post("undo")
    assert trained.get("pick/images/3") == before


def test_new_and_changed_images_are_picked_and_a_bad_one_is_named(trained, folder):
    shutil.copy(folder / "m2.mrc", folder / "new.mrc")
    shutil.copy(folder / "m2.mrc", folder / "m1.mrc")
    (folder / "bad.mrc").write_bytes(b"nonsense")
    trained.look()
    trained.wait("pick")
    ids, summary = trained.ids, trained.get("pick")
    assert shown(trained, ids["new.mrc"]).tolist() == shown(trained, 2).tolist() == shown(trained, 3).tolist()
    assert (list(summary["problems"]), summary["waiting"]) == ([str(ids["bad.mrc"])], 0)


def test_picking_starts_in_view_and_an_export_finishes_what_was_stopped(client, truth):
    client.session.stop_watching()
    training = client.session.bench.training
    training.train("blob")
    client.get("pick/images/3")

    def stop_after_one(stage, done, total):
        if done:
            raise CancelledError

    with pytest.raises(CancelledError):
        training.pick_rest(stop_after_one)
    client.post("pick/threshold", threshold=0.4)
    assert (list(client.get("pick")["counts"]), client.get("state")["jobs"]) == (["3"], {})
    assert pd.read_csv(client.export() / "picks.csv")["image"].nunique() == 3


def test_an_annotated_image_is_a_fair_test_and_the_curve_is_that_of_evaluate(trained, truth, folder, cli):
    assert trained.get("pick/curve") == {}
    trained.upload("examples", picks_csv({"m2.mrc": truth["m2.mrc"]}))
    trained.run("pick/train", "pick", method="correlation")
    trained.post("pick/images/3/complete", on=True)
    assert trained.get("pick/curve")["seen"]
    trained.run("pick/train", "pick", method="correlation")
    curve, model = trained.get("pick/curve"), trained.export() / "picker.safetensors"
    assert (curve["seen"], trained.get("state")["settings"]["picker"]["examples"]) == (False, 20)
    (folder / "truth.csv").write_text(picks_csv({"m2.mrc": truth["m2.mrc"]}))
    cli("pick", folder / "m2.mrc", "--model", model, "--all", "--out", folder / "all.csv")
    figures = cli(
        "evaluate", folder / "all.csv", folder / "truth.csv", "--diameter", 32, "--threshold", 0.3, "--json"
    ).json
    assert curve["average_precision"] == pytest.approx(figures["average_precision"], abs=1e-3)
    assert curve["steps"][30]["recall"] == pytest.approx(figures["recall"], abs=1e-3)


def test_the_confidence_view_is_bright_at_the_picks(trained):
    about, picks = trained.get("images/2", view="confidence"), shown(trained, 2)[:20]
    tile = np.asarray(
        Image.open(io.BytesIO(trained.get("images/2/tiles/0/0/0", view="confidence"))).convert("L")
    )
    columns, rows = ((picks + 0.5 - about["offset"]) // about["factor"]).astype(int).T
    assert tile[rows, columns].min() > 100 > 3 * np.median(tile)


def test_the_texton_views_need_only_a_diameter(client):
    for view in ("denoised", "textons"):
        about = client.get("images/1", view=view)
        assert about["columns"] * about["factor"] == pytest.approx(701, abs=about["factor"])
    assert "no picker yet" in client.refused("images/1", "GET", view="confidence")


def test_imported_picks_keep_their_places_and_strangers_are_counted(client, truth):
    table = picks_csv({"elsewhere/m1.tif": [[5, 6], [70.25, 8]], "other.mrc": [[1, 1]]}, score=[-3, 7, 0])
    assert "Left out 1 on other images: other.mrc" in client.upload("picks", table)["message"]
    assert client.get("pick/images/2")["picks"] == [[5, 70.25], [6, 8], [0.5, 1]]
    assert client.upload("picks", "a,b\n1,2", "my.csv", "refused").startswith("my.csv ")


def test_picks_below_cryolos_threshold_are_no_examples(client):
    boxes = "10 10 32 32 0.9\n90 50 32 32 0.1\n"
    assert "Imported 1 example on" in client.upload("examples", boxes, "m0.cbox")["message"]
    assert "Imported 2 picks" in client.upload("picks", boxes, "m0.cbox")["message"]


def test_a_full_disk_is_told_and_nothing_shows_as_done(client):
    client.session.bench.store.database.read("PRAGMA max_page_count = 1")
    assert "disk is full" in client.refused("pick/images/1/paint", points=[[1, 2]] * 5000, radius=9)
    assert client.get("pick/images/1")["strokes"] == []


def test_every_format_that_the_page_offers_is_exported_and_comes_back(client, truth):
    offered = re.search(r"const FORMATS = \{(.*?)\}", (PAGE / "ui" / "exchange.js").read_text(), re.DOTALL)[1]
    places = {name: xy[:3].round() for name, xy in truth.items()}
    client.upload("picks", picks_csv(places))
    for name in re.findall(r"(\w+):", offered):
        result = client.run("exports", "export", format=name).result
        target = Path(result["folder"], f"picks_{name}")
        assert client.get(f"exports/{result['name']}/{target.name}")
        client.session.bench.importing.bring("picks", target)
        np.testing.assert_allclose(shown(client, 2), places["m1.mrc"], atol=0.51)
        client.post("undo")


def test_a_stopped_training_changes_nothing_and_the_page_is_answered_meanwhile(client):
    job = client.post("pick/train", method="net")["jobs"]["pick"]
    assert (
        job["status"]
        == client.post("pick/images/1/mark", x=9, y=9, label="junk")["jobs"]["pick"]["status"]
        == "running"
    )
    client.post("jobs/pick/stop")
    client.wait("pick", "stopped")
    state = client.get("state")
    assert ("picker" in state["settings"], state["history"]["undo"]) == (False, "Mark junk")


@pytest.mark.parametrize("pixel_size", [None, 2.5])
def test_the_command_repeats_the_picks_also_when_the_files_pixel_size_is_wrong(
    client, folder, cli, pixel_size
):
    client.post("clean/optics", pixel_size=pixel_size)
    client.run("pick/train", "pick", method="blob")
    client.post("pick/threshold", threshold=0.3)
    exported = client.export()
    ours, again = (
        pd.read_csv(each / "picks.csv")[["x", "y", "score"]]
        for each in (exported, repeat(exported, folder, cli))
    )
    np.testing.assert_allclose(ours, again, atol=0.011)


def places(picks):
    """A table of picks, or its file, as rows of ``x``, ``y`` and ``score`` by file name."""
    table = picksort.read_picks(picks)
    names = [Path(image).name for image in table["image"]]
    return {name: rows[["x", "y", "score"]].to_numpy() for name, rows in table.groupby(np.array(names))}


def assert_same_picks(*tables):
    first, *others = map(places, tables)
    for other in others:
        assert list(other) == list(first)
        for name, rows in first.items():
            np.testing.assert_allclose(other[name], rows, atol=0.011)


@pytest.mark.parametrize("margin", [None, 2.0])
def test_the_command_the_function_and_the_workbench_give_the_same_picks(
    client, truth, folder, cli, tmp_path, margin
):
    """The diameter is in Å, and one image has pixels of half the size."""
    pixels = picksort.read_image(folder / "m2.mrc").pixels[0]
    write_mrc(np.kron(pixels, np.ones((2, 2), "f4")), folder / "m2.mrc", SCENE.pixel_size / 2)
    client.look()
    clicks = tmp_path / "clicks.csv"
    clicks.write_text(picks_csv({"m0.mrc": truth["m0.mrc"][:20]}))
    client.upload("examples", clicks.read_text())
    client.post("pick/margin", margin=margin)
    client.run("pick/train", "pick", method="correlation")
    client.post("pick/images/1/clear")  # Marks stand in for the picks under them.
    exported = client.export()

    function = picksort.pick(folder, clicks, diameter="160A", method="correlation", margin=margin)
    flags = ["--diameter", "160A", "--method", "correlation", *(["--margin", margin] if margin else [])]
    assert cli("pick", folder, "--examples", clicks, *flags, "--out", tmp_path / "command.csv").status == 0
    again = repeat(exported, folder, cli) / "picks.csv"
    assert_same_picks(function, tmp_path / "command.csv", exported / "picks.csv", again)
    assert client.get("state")["settings"]["picker"]["margin"] == function.model.margin
    inner = np.minimum(truth["m2.mrc"], SCENE.size[::-1] - truth["m2.mrc"]).min(axis=1) > 2 * SCENE.diameter
    assert found_share(places(function)["m2.mrc"][:, :2] / 2, truth["m2.mrc"][inner]) > 0.8


def test_a_picker_trained_on_flipped_images_uses_the_projects_ctfs(client, folder, cli, tmp_path):
    model, importing = tmp_path / "flipped.safetensors", client.session.bench.importing
    ctfs = picksort.ctf(folder, voltage_kv=300, cs_mm=2.7).table
    picks = picksort.pick(folder, diameter=32, method="blob", ctf=ctfs, save_model=model)
    with pytest.raises(picksort.PicksortError, match="Fit or import them"):
        importing.bring("picker", model)
    (folder / "z_bad.mrc").write_bytes(b"nonsense")
    client.look()
    client.post("clean/optics", voltage_kv=300, cs_mm=2.7)
    client.run("clean/ctf/fit", "clean")
    importing.bring("picker", model)
    assert_same_picks(picks, client.export() / "picks.csv")
    assert list(client.get("pick")["problems"]) == [str(client.ids["z_bad.mrc"])]
    assert client.get("images/2", view="confidence")["factor"] > 1
    (folder / "z_bad.mrc").unlink()
    assert_same_picks(picks, repeat(client.export(), folder, cli) / "picks.csv")
