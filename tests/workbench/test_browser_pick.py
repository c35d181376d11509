"""The step Pick in Chromium: its fields, its tools and its questions."""

from playwright.sync_api import expect

from benchmarks.workbench.driver import button, on_screen, stroke
from tests.workbench.harness import picks_csv
from tests.workbench.test_pick import shown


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
