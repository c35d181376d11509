"""What the step Pick shows is what it counts, learns from and exports, whatever is done and when."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import picksort
from picksort.io.images import write_mrc
from picksort.simulate.micrographs import simulate_micrograph
from tests.picking.test_preview import two_sizes
from tests.workbench.harness import SCENE, found_share, picks_csv, repeat
from tests.workbench.test_pick import assert_same_picks, places, shown


@pytest.fixture
def client(connect, folder, truth):
    client = connect(folder)
    client.post("pick/diameter", diameter=32)
    return client


@pytest.fixture
def picked(client):
    client.run("pick/train", "pick", method="blob")
    return client


def settings(client):
    return client.get("state")["settings"]


def question(client, path, **body):
    """What the server asks before an action, which it has not done."""
    before, answer = client.get("state")["history"], client.http.post(path, json=body).json()
    assert "button" in answer and client.get("state")["history"] == before
    return answer["error"]


def halve_pixels(client, folder, name):
    pixels = picksort.read_image(folder / name).pixels[0]
    write_mrc(np.kron(pixels, np.ones((2, 2), "f4")), folder / name, SCENE.pixel_size / 2)
    client.look()


def test_the_threshold_outlasts_training_unless_it_was_for_imported_scores(picked, truth):
    picked.post("pick/threshold", threshold=0.71)
    picked.run("pick/train", "pick", method="correlation")
    assert settings(picked)["threshold"] == 0.71
    picked.upload("picks", picks_csv({"m0.mrc": truth["m0.mrc"][:7]}))
    assert question(picked, "pick/train").startswith("Training replaces the 7 picks from a file, on 1 image.")
    picked.run("pick/train?confirmed=true", "pick", method="blob")
    assert settings(picked)["threshold"] == 0.5
    assert "The threshold went back to 0.50" in settings(picked)["picker"]["notes"][-1]


def test_an_estimated_diameter_is_in_force_but_is_not_the_users(client, truth):
    client.post("pick/diameter", diameter=None)
    client.upload("examples", picks_csv({"m0.mrc": truth["m0.mrc"][:20]}))
    client.run("pick/train", "pick", method="blob")
    state, before = client.get("state"), shown(client, 2)
    assert "diameter" not in state["settings"] and state["diameter"] == pytest.approx(32, rel=0.3)
    client.post("clean/optics", pixel_size=2.5)  # The particles are as many pixels wide as they were.
    assert (client.get("state")["diameter"], client.changed("picker")) == (state["diameter"], None)
    bench = client.session.bench
    bench.store.results.drop([bench.picking.run])
    client.run("pick/resume", "pick")
    assert shown(client, 2).tolist() == before.tolist()


def test_imported_examples_are_merged_or_refused_and_the_message_says_what_was_saved(client):
    for x, label in ((100, "example"), (200, "example"), (300, "junk")):
        client.post("pick/images/1/mark", x=x, y=50, label=label)
    client.post("pick/images/1/paint", points=[[600, 400]], radius=20)
    new = [[x, 200] for x in range(50, 400, 50)]
    points = [[103, 50], [300, 53], [50, 202], [600, 400], [701.5, 9], *new]
    assert client.upload("examples", picks_csv({"m0.mrc": points}))["message"] == (
        "Imported 9 examples on 1 image. Merged 2 with marks at the same places. Replaced 1 of your marks that "
        "said the opposite. Under paint, where they do not count, are 1. Refused 1 outside the images, such as "
        "x 701.5, y 9 on m0.mrc, which is 701 x 520 px."
    )
    own = client.get("pick/images/1")
    assert sorted(own["example"]) == sorted([[100, 50], [200, 50], [300, 53], [50, 202], *new[1:]])
    assert (own["junk"], client.get("pick")["examples"]) == ([], 10)
    again = client.upload("examples", picks_csv({"m0.mrc": new}))["message"]
    assert again == "Nothing is new. Merged 7 with marks at the same places."


@pytest.mark.parametrize("kind", ["examples", "picks", "labels"])
def test_points_of_another_binning_are_refused_whole(client, truth, kind):
    before = client.get("state")
    table = picks_csv({"m1.mrc": 2 * truth["m1.mrc"]}, label="cell")
    assert "Nothing was imported" in client.upload(kind, table, send="refused")
    assert client.get("state") == before


def test_deleted_picks_are_shown_and_come_back_one_by_one_or_all(picked):
    picks = shown(picked, 2)
    for x, y in picks[:3]:
        picked.post("pick/images/2/delete", x=x, y=y, radius=5)
    assert picked.get("pick/images/2")["deleted"] == picks[:3].tolist()
    picked.post("pick/images/2/paint", points=[picks[1].tolist()], radius=5, erase=True)
    assert shown(picked, 2).tolist() == picks[[1, *range(3, len(picks))]].tolist()
    assert picked.post("pick/images/2/restore")["message"] == "Restored 2 picks."
    assert shown(picked, 2).tolist() == picks.tolist()


def test_marks_under_paint_are_not_counted_made_or_deleted(client):
    for x, label in ((100, "example"), (150, "junk"), (400, "example")):
        client.post("pick/images/1/mark", x=x, y=50, label=label)
    client.session.bench.store.facts.act(
        "Teach", {("taught", 1, f"{x}.00,90.00"): "example" for x in (99, 500)}
    )
    client.post("pick/images/1/paint", points=[[100, 50], [150, 50]], radius=45)
    summary = client.get("pick")
    assert (summary["examples"], summary["junk"], summary["taught"]) == (1, 0, {"example": 1})
    assert len(client.session.bench.training.examples()) == 2
    assert "painted out" in client.refused("pick/images/1/mark", x=120, y=50, label="example")
    assert client.post("pick/images/1/delete", x=100, y=50, radius=9)["history"]["undo"] == "Paint an area"
    assert "the 1 particle from Clean" in question(client, "pick/forget")


def test_a_left_out_image_counts_nowhere_and_outdates_the_picker_that_learnt_from_it(client, truth):
    client.upload("examples", picks_csv({name: truth[name][:8] for name in ("m0.mrc", "m1.mrc")}))
    client.run("pick/train", "pick", method="blob")
    client.post("clean/ctf/exclude", images=[3], excluded=True)
    assert client.changed("picker") is None
    client.post("clean/ctf/exclude", images=[1], excluded=True)
    assert client.changed("picker") == ["left_out"]
    summary, table = client.get("pick"), pd.read_csv(client.export() / "picks.csv")
    assert (list(summary["counts"]), summary["examples"], len(shown(client, 3))) == (["2"], 8, 0)
    assert (table["image"].nunique(), len(table)) == (1, summary["totals"][50])
    client.update("picker")
    assert (settings(client)["picker"]["learnt_from"], client.changed("picker")) == ([2], None)
    client.post("clean/ctf/exclude", images=[1], excluded=False)
    assert client.changed("picker") == ["left_out"]


def test_a_picker_that_taught_itself_depends_on_the_images_that_it_studied(picked, folder):
    shutil.copy(folder / "m2.mrc", folder / "new.mrc")
    picked.look()
    assert picked.changed("picker") is None
    (folder / "m0.mrc").unlink()
    picked.look()
    assert picked.changed("picker") == ["images"]


@pytest.mark.parametrize(
    ("path", "body", "changed"),
    [("undo", {}, "diameter"), ("clean/ctf/exclude", {"images": [1], "excluded": True}, "left_out")],
)
def test_a_change_during_training_leaves_the_picker_out_of_date(client, path, body, changed):
    def change(stage, done, total):
        if stage == "Saving":
            client.post(path, **body)

    client.session.bench.training.train("blob", change)
    assert client.changed("picker") == [changed]


def test_undoing_the_picker_or_changing_its_scale_ends_the_picking_without_mixing_picks(client):
    client.session.stop_watching()
    bench = client.session.bench
    client.post("pick/diameter", diameter="160A")
    bench.training.train("blob")
    bench.training.pick_rest(lambda *_: bench.fitting.set_optics({"pixel_size": 4.0}))
    assert (list(client.get("pick")["counts"]), client.changed("picks")) == (["1"], ["pixel_size"])
    bench.store.facts.undo()
    bench.training.pick_rest(lambda *_: bench.picking.run and bench.store.facts.undo())
    assert (client.get("pick")["counts"], client.changed("picks")) == ({}, None)


def test_a_saved_model_and_the_reach_of_a_mark_follow_each_images_pixel_size(client, folder, truth, tmp_path):
    picksort.pick(folder / "m0.mrc", diameter=32, method="blob", save_model=tmp_path / "model.safetensors")
    halve_pixels(client, folder, "m0.mrc")
    client.post("pick/diameter", diameter=None)
    model = (tmp_path / "model.safetensors").read_bytes()
    assert "blob picker for 64 px" in client.upload("picker", model, "model.safetensors")["message"]
    client.wait("pick")
    assert [client.get(f"pick/images/{image}")["diameter"] for image in (1, 2)] == [64, 32]
    assert (
        found_share(shown(client, 1) / 2, truth["m0.mrc"])
        > 0.7
        < found_share(shown(client, 2), truth["m1.mrc"])
    )
    for image, replaced in ((1, 1), (2, 0)):
        picks = shown(client, image)
        x, y = next(own for own in picks if np.sort(np.linalg.norm(picks - own - (20, 0), axis=1))[1] > 30)
        client.post(f"pick/images/{image}/mark", x=x + 20, y=y, label="junk")
        assert len(shown(client, image)) == len(picks) - replaced

    client.post("pick/diameter?image=1", diameter=64)
    assert (settings(client)["angstroms"], client.changed("picks")) == (160, ["diameter"])
    client.update("picks")
    assert client.changed("picks") is None
    assert "This replaces the picker and its" in question(
        client, "import/picks", files=[{"name": "a", "content": ""}]
    )


def with_carbon(client, folder, truth):
    """Train on the first image, and give the second a film. Gives the film's mask."""
    micrograph = simulate_micrograph(replace(SCENE, carbon=0.45, on_carbon=True))
    write_mrc(micrograph.pixels, folder / "m1.mrc", SCENE.pixel_size)
    client.look()
    client.upload("examples", picks_csv({"m0.mrc": truth["m0.mrc"][:20]}))
    client.run("pick/train", "pick", method="blob")
    return micrograph.carbon


def test_the_mask_is_shown_and_flagged_and_erasing_it_gives_back_picks_also_in_the_export(
    client, folder, truth, cli
):
    film, own = with_carbon(client, folder, truth), client.get("pick/images/2")
    mask = np.zeros(own["mask"]["rows"] * own["mask"]["columns"], bool)
    for start, end in own["mask"]["runs"]:
        mask[start:end] = True
    rows, columns = np.divmod(np.arange(len(mask)), own["mask"]["columns"])
    centres = ((np.array([rows, columns]).T + 0.5) * own["mask"]["cell"]).astype(int)
    assert (film[tuple(centres.clip(0, np.array(film.shape) - 1).T)] == mask).mean() > 0.9
    assert client.get("pick")["flags"] == {"2": ["masked"]}
    assert own["flags"] == ["This image has over 40% masked as unlike the examples' ground."]

    before, everywhere = shown(client, 2), {"points": [[350, 260]], "radius": 500}
    assert not film[tuple(before[:, ::-1].astype(int).T)].any()
    client.post("pick/images/2/paint", **everywhere, erase=True)
    after, result = shown(client, 2), client.run("exports", "export").result
    assert film[tuple(after[:, ::-1].astype(int).T)].sum() > 10
    assert len(after) == client.get("pick")["counts"]["2"]
    exported = client.session.bench.store.path("exports", result["name"])
    assert places(exported / "picks.csv")["m1.mrc"][:, :2].tolist() == after.tolist()
    assert_same_picks(exported / "picks.csv", repeat(exported, folder, cli) / "picks.csv")
    assert "1 of the 3 images has over 40% masked as unlike the examples' ground: m1.mrc." in result["notes"]
    client.post("pick/images/2/paint", **everywhere)
    assert len(shown(client, 2)) == 0
    client.post("pick/images/2/clear")
    assert shown(client, 2).tolist() == before.tolist()


def test_with_nothing_given_it_picks_and_doubts_as_the_function_does_and_offers_the_other_size(
    connect, folder
):
    folder.mkdir()
    write_mrc(two_sizes()[0], folder / "m0.mrc", 5.0)
    client, wanted = connect(folder), picksort.pick(folder, method="blob")
    client.run("pick/train", "pick", method="blob")
    picker, figures = settings(client)["picker"], wanted.figures()
    np.testing.assert_allclose(shown(client, 1), wanted[["x", "y"]], atol=0.011)
    assert (picker["other"]["diameter"], picker["trust"]["false"]) == (
        figures["other_diameter"],
        figures["false_share"],
    )
    assert client.session.bench.picking.notes() == wanted.notes
