"""The step Pick in Chromium: its fields, its tools and its questions."""

import numpy as np
from playwright.sync_api import expect

from benchmarks.workbench.driver import button, on_screen, stroke
from picksort.io.images import write_mrc
from tests.picking.test_preview import two_sizes
from tests.workbench.harness import picks_csv
from tests.workbench.test_pick import shown
from tests.workbench.test_pick_state import with_carbon


def assert_clicks_mark_and_drags_pan(page, client, examples):
    expect(button(page, "Example")).to_have_attribute("aria-pressed", "true")
    page.mouse.click(*on_screen(page, 400, 300))
    expect(page.locator(".tallies")).to_contain_text(f"{examples} example")
    before, canvas = client.get("state")["diameter"], page.locator("canvas.marks")
    view = canvas.get_attribute("data-view")
    stroke(page, [on_screen(page, 300, 200), on_screen(page, 380, 240)], steps=5)
    expect(canvas).not_to_have_attribute("data-view", view)
    assert client.get("state")["diameter"] == before


def test_a_refused_diameter_blocks_training_and_a_typed_one_turns_on_the_example_tool(
    visit, connect, folder, truth
):
    client = connect(folder)
    page = visit(client)
    expect(page.locator("[data-shown]")).to_be_visible()
    button(page, "Diameter").click()
    field = page.get_by_role("textbox", name="Diameter px")
    field.fill("32.04")
    page.keyboard.press("Enter")
    expect(field).to_have_value("32")
    assert_clicks_mark_and_drags_pan(page, client, 1)
    field.fill("abc")
    page.keyboard.press("Enter")
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(button(page, "Train")).to_be_disabled()
    button(page, "Keep 32").click()
    expect(button(page, "Train")).to_be_enabled()


def test_imported_examples_turn_on_the_example_tool_and_a_deleted_pick_is_restored(
    visit, connect, folder, truth, tmp_path
):
    client = connect(folder)
    page = visit(client)
    expect(page.locator("[data-shown]")).to_be_visible()
    (tmp_path / "clicks.csv").write_text(picks_csv({"m1.mrc": truth["m1.mrc"][:10]}))
    button(page, "Import").click()
    page.get_by_label("Examples").set_input_files(tmp_path / "clicks.csv")
    expect(page.get_by_role("status")).to_have_text("Imported 10 examples on 1 image.")
    assert_clicks_mark_and_drags_pan(page, client, 11)

    client.run("pick/train", "pick", method="blob")
    page.keyboard.press("f")
    here, count = page.locator(".figures dd").first, client.get("pick")["counts"]["1"]
    expect(here).to_have_text(str(count))
    page.mouse.click(*on_screen(page, *shown(client, 1)[0]), button="right")
    expect(here).to_have_text(str(count - 1))
    button(page, "Restore").click()
    expect(here).to_have_text(str(count))


def test_the_first_screen_picks_with_no_clicks_and_then_offers_the_other_size(visit, connect, folder):
    folder.mkdir()
    write_mrc(two_sizes()[0], folder / "m0.mrc", 5.0)
    client = connect(folder)
    page = visit(client)
    page.get_by_label("Method").select_option("blob")
    button(page, "Pick with no clicks").click()
    expect(page.locator(".trust")).to_contain_text("of its picks at 0.50 are noise")
    other = client.get("state")["settings"]["picker"]["other"]["diameter"]
    button(page, f"Pick at {other:g} px instead").click()
    expect(page.locator("aside.right")).to_contain_text("objects of that size")
    assert client.get("state")["settings"]["picker"]["diameter"] == other


def test_the_mask_is_drawn_and_erase_takes_it_away(visit, connect, folder, truth):
    client = connect(folder)
    client.post("pick/diameter", diameter=32)
    y, x = np.argwhere(with_carbon(client, folder, truth)).mean(axis=0)
    page = visit(client)
    expect(page.locator(".trust")).to_contain_text("of the examples that it had not seen")
    page.get_by_role("button", name="m1.mrc").click()
    expect(page.locator(".viewer")).to_have_attribute("data-shown", "m1.mrc")
    expect(page.locator("aside.right")).to_contain_text("This image has over 40% masked")
    is_tinted = """([x, y]) => {
        const canvas = document.querySelector("canvas.marks"), box = canvas.getBoundingClientRect();
        const { data } = canvas.getContext("2d").getImageData(x - box.x - 5, y - box.y - 5, 10, 10);
        return new Uint32Array(data.buffer).every(Boolean);
    }"""
    page.wait_for_function(is_tinted, arg=on_screen(page, x, y))
    page.keyboard.press("o")
    with page.expect_response("**/paint"):
        stroke(page, [on_screen(page, x - 60, y), on_screen(page, x + 60, y)])
    page.wait_for_function(f"(place) => !({is_tinted})(place)", arg=on_screen(page, x, y))
