"""The three paths, end to end in Chromium, with real mouse strokes and keys."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from benchmarks.workbench.driver import button, lasso, on_screen, step, stroke
from picksort.picking.evaluate import evaluate
from tests.workbench.harness import MARKUP, found_share, picks_csv


def click_examples(page, places):
    for x, y in places:
        page.mouse.click(*on_screen(page, x, y))
    expect(page.locator(".tallies")).to_contain_text(f"{len(places)} examples")


def train(page, method):
    page.get_by_label("Method").select_option(method)
    button(page, "Train").click()
    expect(page.get_by_label("Threshold")).to_be_visible()
    expect(page.locator(".job-card")).to_have_count(0)


def download(page, name):
    button(page, "Export").click()
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    page.keyboard.press("Escape")
    return pd.read_csv(started.value.path())


def drawn_pixels(page):
    return page.locator("canvas.marks").evaluate(
        """async (canvas) => {
            await new Promise(requestAnimationFrame);
            const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            return new Uint32Array(data.buffer).filter(Boolean).length;
        }"""
    )


def make_map(page):
    page.get_by_label("Add DINOv2 features").uncheck()
    button(page, "Make the map").click()
    expect(page.locator(".node").first).to_be_visible()


def name_selection(page, truth):
    """Do as a user would: drop what is not of the commonest class, and give that class's name."""
    tiles = page.locator(".tile")
    expect(tiles.first).to_be_visible()
    classes = pd.Series(
        [truth[int(number)] for number in tiles.evaluate_all("(all) => all.map((own) => own.dataset.item)")]
    )
    name = classes.mode()[0]
    for stray in classes.index[classes != name]:
        tiles.nth(stray).click()
    page.get_by_label("New class").fill(name)
    page.keyboard.press("Enter")
    expect(tiles).to_have_count(0)
    expect(page.locator('.map[aria-busy="true"]')).to_have_count(0)


def answer_queue(page, truth, count):
    for _ in range(count):
        number = page.locator(".queue[data-object]").get_attribute("data-object")
        names = page.locator(".chip span").all_inner_texts()
        if (name := truth[int(number)]) in names:
            page.keyboard.press(str(names.index(name) + 1))
        else:
            page.get_by_label("New class").fill(name)
            page.keyboard.press("Enter")
        expect(page.locator(f'.queue:not([data-object]), .queue[data-object="{number}"]')).to_have_count(0)


def test_pick_from_the_first_drag_to_the_export(visit, connect, folder, truth):
    client = connect(folder)
    page = visit(client)
    expect(page.locator(".viewer")).to_have_attribute("data-shown", "m0.mrc")
    stroke(page, [on_screen(page, 100, 200), on_screen(page, 132, 200)])
    expect(page.get_by_role("textbox", name="Diameter px")).to_have_value("32")
    click_examples(page, clicks := truth["m0.mrc"][:15])
    np.testing.assert_allclose(
        np.sort(client.get("pick/images/1")["example"], axis=0), np.sort(clicks, axis=0), atol=1
    )
    page.keyboard.press("Control+z")
    expect(page.locator(".tallies")).to_contain_text("14 examples")
    button(page, "Redo").click()
    train(page, "correlation")

    page.keyboard.press("ArrowRight")
    expect(page.locator(".viewer")).to_have_attribute("data-shown", "m1.mrc")
    here = page.locator(".figures dd").first
    expect(here).to_have_text(str(client.get("pick")["counts"]["2"]))
    before, drawn, box = here.inner_text(), drawn_pixels(page), page.get_by_label("Threshold").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + 30, steps=3)
    expect(here).to_have_text("0")
    assert drawn_pixels(page) < drawn / 10
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30)
    page.mouse.up()
    expect(here).to_have_text(before)

    page.keyboard.press("p")
    stroke(page, [on_screen(page, 300, 0), on_screen(page, 300, 519)])
    expect(here).not_to_have_text(before)
    picks = download(page, "picks.csv")
    on = {name: rows[["x", "y"]].to_numpy() for name, rows in picks.groupby(picks["image"].str[-6:])}
    assert abs(on["m1.mrc"][:, 0] - 300).min() > 20
    assert found_share(on["m2.mrc"], truth["m2.mrc"]) > 0.85

    page.keyboard.press("ArrowRight")
    expect(page.locator(".viewer")).to_have_attribute("data-shown", "m2.mrc")
    button(page, "Accept picks").click()
    page.get_by_label("Fully annotated", exact=True).click()
    expect(page.get_by_label("Precision against recall")).to_be_visible()


def test_a_click_lands_on_its_pixel_after_zooming_and_panning(visit, connect, folder, truth):
    client = connect(folder)
    client.post("pick/diameter", diameter=32)
    page, canvas = visit(client), "canvas.marks"
    expect(page.locator("[data-shown]")).to_be_visible()
    before = float(page.locator(canvas).get_attribute("data-view").split()[0])
    page.mouse.move(*on_screen(page, 400, 150))
    for _ in range(4):
        page.mouse.wheel(0, -100)
        page.wait_for_timeout(80)
    stroke(page, [(600, 400), (640, 450)])
    view = None
    while view != (view := page.locator(canvas).get_attribute("data-view")):
        page.wait_for_timeout(500)
    assert float(view.split()[0]) > 1.3 * before
    click_examples(page, [(400, 150), (440, 170)])
    page.mouse.click(*on_screen(page, 440, 170), button="right")
    expect(page.locator(".tallies")).to_contain_text("1 example")
    np.testing.assert_allclose(client.get("pick/images/1")["example"], [[400, 150]], atol=0.7)


def test_two_tabs_follow_each_other_and_new_images_appear_as_text(visit, connect, folder, truth, tmp_path):
    shutil.move(folder, tmp_path / "later")
    folder.mkdir()
    client = connect(folder)
    first, second = visit(client), visit(client)
    expect(first.get_by_text("No images here yet")).to_be_visible()
    shutil.copy(tmp_path / "later" / "m0.mrc", folder / f"{MARKUP}.mrc")
    for page, x in ((first, 100), (second, 300)):
        expect(page.locator(".viewer")).to_have_attribute("data-shown", f"{MARKUP}.mrc")
        expect(page.locator(".images")).to_contain_text(MARKUP)
        page.mouse.click(*on_screen(page, x, 100))
    for page in (first, second):
        expect(page.locator(".tallies")).to_contain_text("2 examples")
    first.route("**/mark", lambda route: route.abort())
    first.mouse.click(*on_screen(first, 500, 100))
    expect(first.get_by_role("alert")).to_contain_text("not saved")
    expect(first.locator(".tallies")).to_contain_text("2 examples")
    first.keyboard.press("?")
    expect(first.get_by_role("dialog")).to_contain_text("Undo, redo")


def test_sort_from_the_first_lasso_to_the_counts(visit, connect, folder, cells):
    page, truth = visit(connect(folder)), list(cells.values())
    make_map(page)
    for x, y in ((0.2, 0.2), (0.8, 0.8), (0.2, 0.8)):
        lasso(page, ".nodes", x, y, 0.19)
        name_selection(page, truth)
    button(page, "Suggestions").click()
    answer_queue(page, truth, 6)
    expect(page.locator(".class")).to_have_count(3)
    expect(page.get_by_label("Confusion matrix").locator("tr")).to_have_count(4)
    button(page, "Audit").click()
    page.get_by_label("Sample size").fill("5")
    button(page, "Start the audit").click()
    expect(page.locator(".guess")).to_have_count(0)
    answer_queue(page, truth, 5)
    button(page, "Results").click()
    expect(page.locator(".cards")).to_contain_text("From an audit of 5")
    classes = download(page, "classes.csv")
    assert (classes["label"] == truth).mean() > 0.9

    page.locator(".class").first.click()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    button(page, "Rename").click()
    page.locator(".class", has_text=MARKUP).click()
    button(page, "Find more like these").click()
    expect(page.locator(".selection h2")).to_have_text(f"More like {MARKUP}")
    button(page, "Pies").click()
    expect(page.locator(".pie").first).to_be_visible()
    button(page, "Start search").click()
    expect(page.get_by_label("Fitness by generation")).to_be_visible()
    button(page, "Stop search").click()
    page.get_by_label("Merge into").select_option(index=1)
    expect(page.get_by_role("dialog")).to_contain_text("will become part of")
    button(page, "Merge").click()
    expect(page.locator(".class")).to_have_count(2)


def test_one_gesture_gives_one_answer_which_can_be_reviewed(visit, connect, folder, cells):
    client = connect(folder)
    base = client.measure()
    for position, name in enumerate(["a rather long name for a class of cells", "b", "c"]):
        client.post(f"{base}/label", objects=[position], name=name)
    page = visit(client)
    button(page, "Audit").click()
    page.get_by_label("Sample size").fill("0")
    button(page, "Start the audit").click()
    expect(page.get_by_label("Sample size")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Sample size").fill("3")
    button(page, "Start the audit").dblclick()

    def expect_answered(count):
        expect(page.locator(".queue[data-object]")).to_contain_text(f"{count} of 3 answered")

    expect_answered(0)
    page.keyboard.down("2")
    expect_answered(1)
    page.keyboard.down("2")  # A key that is still down repeats.
    page.keyboard.up("2")
    page.locator(".chip").first.hover()
    for clicks, answered in ((1, 2), (2, 2)):
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect_answered(answered)
    page.keyboard.press("c")
    expect(page.locator(".empty")).to_contain_text("of which 1 could not be judged")
    assert [own["name"] for own in client.get(f"{base}/answers")][1:] == ["b", None]

    button(page, "Review answers").click()
    page.get_by_label("Change this answer").last.click()
    expect(page.locator(".queue[data-object]")).to_contain_text("You answered “Cannot tell”")
    page.keyboard.press("3")
    expect(page.locator(".answers")).not_to_contain_text("Cannot tell")
    assert client.get(f"{base}/answers")[-1]["name"] == "c"

    page.locator(".class").last.click()
    page.get_by_label("Merge into").press("ArrowDown")
    button(page, "Cancel").click()
    expect(page.get_by_label("Merge into")).to_have_value("")
    assert len(client.get(f"{base}/summary")["classes"]) == 3


def test_eight_long_class_names_fit_at_1280_pixels(visit, connect, folder, cells):
    client = connect(folder)
    base = client.measure()
    for number in range(8):
        name = f"polymorphonuclear leukocyte, segmented, of kind {number}"
        client.post(f"{base}/label", objects=[number, number + 8], name=name)
    client.post("sort/classes/delete", name=name.replace("7", "0"))
    client.post(f"{base}/label", objects=[0, 8], name="w" * 120)
    page = visit(client)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.locator(".node:has(.key)").first.click()
    expect(page.locator(".tile .key").first).to_have_text(re.compile("^[1-8]$"))
    expect(page.get_by_label("New class")).to_be_in_viewport(ratio=1)
    button(page, "Results").click()
    expect(page.locator(".card")).to_have_count(2)
    assert page.locator(".card").evaluate_all(
        "(all) => all.every((own) => own.scrollWidth <= own.clientWidth)"
    )
    counts, accuracy = (card.bounding_box() for card in page.locator(".card").all())
    assert counts["y"] + counts["height"] <= accuracy["y"]


def test_clean_from_imported_picks_to_a_retrained_picker(visit, connect, folder, truth):
    client = connect(folder)
    client.post("pick/diameter", diameter=32)
    page = visit(client)
    button(page, "Import").click()
    page.get_by_label("Picks", exact=True).set_input_files(
        {"name": "old.csv", "mimeType": "text/csv", "buffer": picks_csv(truth).encode()}
    )
    expect(page.get_by_role("status")).to_contain_text("on 3 images")
    step(page, "Clean")
    page.get_by_label("Voltage").fill("300")
    page.get_by_label("Spherical aberration").fill("2.7")
    button(page, "Fit CTFs").click()
    page.get_by_label("Use m1.mrc").click()
    expect(page.locator("aside")).to_contain_text("2 of 3 in use")
    button(page, "Go on to 2D classes").click()
    page.get_by_label("Particle size").fill("32")
    button(page, "Make classes").click()
    button(page, "None").click()
    kept = page.locator('.average[aria-checked="true"]')
    expect(kept).to_have_count(0)
    one, three = (page.locator(".average").nth(index).bounding_box() for index in (0, 2))
    left, top, right, bottom = (
        one["x"] - 8,
        one["y"] - 6,
        three["x"] + three["width"],
        one["y"] + one["height"],
    )
    stroke(page, [(left, top), (right, top), (right, bottom), (left, bottom)])
    page.keyboard.press("k")
    expect(kept).to_have_count(3)
    page.locator(".average img").nth(1).click()
    expect(kept).to_have_count(2)
    size = int(page.get_by_title("See the members").first.inner_text())
    page.get_by_title("See the members").first.click()
    expect(page.locator(".members img")).to_have_count(min(size, 59) + 1)
    page.keyboard.press("Escape")
    button(page, "Another round").click()
    expect(page.locator("aside")).to_contain_text("round 2")
    button(page, "All").click()
    button(page, "Retrain the picker from this").click()
    button(page, "Train").click()
    expect(page.locator("aside")).to_contain_text("The 2D classes are out of date, because the picks changed")
    step(page, "Pick")
    expect(page.locator("aside.right")).to_contain_text("And from Clean")


def test_real_micrographs_are_picked_and_cleaned(visit, connect, shared, tmp_path):
    data = shared("data/picking/apoferritin")
    client, truth = connect(data / "train", tmp_path), pd.read_csv(data / "truth_train.csv")
    page, diameter = visit(client), json.loads((data / "info.json").read_text())["diameter_px"]
    first = page.locator("[data-shown]").get_attribute("data-shown")
    stroke(page, [on_screen(page, 300, 300), on_screen(page, 300 + diameter, 300)])
    expect(button(page, "Example")).to_have_attribute("aria-pressed", "true")
    click_examples(page, truth.loc[truth["image"].str.endswith(first), ["x", "y"]].to_numpy()[:15])
    train(page, "texton")
    assert evaluate(client.export() / "picks.csv", data / "truth_train.csv", diameter).figures()["f1"] > 0.8
    step(page, "Clean")
    button(page, "Skip to 2D classes").click()
    page.get_by_label("Pixel size").fill("1.5")
    page.get_by_label("Particle size").fill("32")
    button(page, "Make classes").click()
    expect(page.locator('.average[aria-checked="true"]').first).to_be_visible()


def test_real_cells_are_sorted(visit, connect, shared, folder):
    data = shared("data/sorting/mitosis")
    table = pd.read_csv(data / "truth_pool.csv").groupby("label").head(25)
    table = table[table["label"].isin(table["label"].unique()[:3])].sample(frac=1, random_state=0)
    folder.mkdir()
    for index, name in enumerate(table["image"]):
        (folder / f"{index:03}{Path(name).suffix}").symlink_to(data / name)
    page, truth = visit(connect(folder)), table["label"].tolist()
    make_map(page)
    lasso(page, ".nodes", 0.25, 0.25, 0.2)
    name_selection(page, truth)
    button(page, "Suggestions").click()
    answer_queue(page, truth, 14)
    assert (download(page, "classes.csv")["label"] == truth).mean() > 0.75


def test_classes_are_drawn_on_their_fields_and_a_click_labels_one(visit, connect, folder, truth):
    client = connect(folder)
    client.upload("picks", picks_csv({"m0.mrc": truth["m0.mrc"][:12]}))
    page = visit(client)
    expect(page.locator("[data-shown]")).to_be_visible()
    step(page, "Sort")
    expect(page.get_by_label("Picked objects")).to_be_checked()
    make_map(page)
    button(page, "Fields").click()
    expect(page.locator("[data-shown]")).to_be_visible()
    page.mouse.click(*on_screen(page, *truth["m0.mrc"][7]))
    name_selection(page, dict.fromkeys(range(12), "seventh"))
    expect(page.locator(".legend")).to_contain_text("seventh: 1")
    assert download(page, "labels.csv")[["x", "y"]].to_numpy().tolist() == [truth["m0.mrc"][7].tolist()]
