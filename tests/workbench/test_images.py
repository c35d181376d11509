import io
import os
import shutil

import mrcfile
import numpy as np
import tifffile
from PIL import Image

from picksort.io.images import write_mrc


def marks(client):
    return {name: client.get(f"pick/images/{number}")["example"] for name, number in client.ids.items()}


def test_an_empty_folder_opens_and_a_file_counts_once_it_stops_growing(connect, folder):
    folder.mkdir()
    client = connect(folder)
    client.session.stop_watching()
    assert client.ids == {}
    os.utime(folder, ns=(0, 0))  # A file system's clock may not tick between the steps of a test.
    client.look()
    assert not client.session.bench.library.is_stirring()
    for size in (10, 2000):
        (folder / "a.mrc").write_bytes(bytes(size))
        assert client.session.bench.library.is_stirring()
        client.session.bench.library.refresh()
        assert client.ids == {}
    write_mrc(np.random.default_rng(0).normal(size=(33, 47)), folder / "a.mrc", 1.5)
    client.look()
    assert (
        client.get(f"images/{client.ids['a.mrc']}").items()
        >= {"width": 47, "height": 33, "pixel_size": 1.5}.items()
    )


def test_marks_stay_on_their_image_whatever_happens_to_the_folder(connect, folder, truth, tmp_path):
    client = connect(folder)
    client.post(f"pick/images/{client.ids['m1.mrc']}/mark", x=10.5, y=500, label="example")
    shutil.copy(folder / "m0.mrc", folder / "a.mrc")
    shutil.move(folder / "m1.mrc", tmp_path)
    client.look()
    assert client.get("images")["missing"] == ["m1.mrc"]
    assert marks(client) == {"a.mrc": [], "m0.mrc": [], "m2.mrc": []}
    client.close()
    shutil.move(tmp_path / "m1.mrc", folder)
    moved = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    (client := connect(moved)).close()
    (moved / "day1").mkdir()
    for file in list(moved.glob("*.mrc")):
        shutil.move(file, moved / "day1")
    client = connect(moved)
    assert {name: own for name, own in marks(client).items() if own} == {"day1/m1.mrc": [[10.5, 500]]}
    assert client.get("images")["missing"] == []


def picked(client):
    client.session.stop_watching()
    client.post("pick/diameter", diameter=32)
    client.run("pick/train", "pick", method="blob")
    client.close()


def with_results(client):
    return client.session.bench.store.results.computed()


def swap_a_pixel(file):
    before, content = file.stat(), bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_results_outlive_a_copy_but_not_a_change_at_the_same_size_and_time(connect, folder, truth, tmp_path):
    picked(connect(folder))
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    swap_a_pixel(folder / "m1.mrc")
    assert with_results(connect(copy)) == {1, 2, 3}
    assert with_results(connect(folder)) == {1, 3}


def test_a_large_copy_opens_unread_and_is_checked_before_any_job(
    connect, folder, truth, tmp_path, monkeypatch
):
    picked(connect(folder))
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    swap_a_pixel(copy / "m1.mrc")
    monkeypatch.setattr("picksort.workbench.images.library._CHECKED_AT_ONCE", 1000)
    monkeypatch.setattr("picksort.workbench.server.session.WATCH_SECONDS", 600)
    client = connect(copy)
    assert with_results(client) == {1, 2, 3}
    assert client.get("images")["notes"] == ["Checking that 3 images with new file dates did not change."]
    client.session.start("clean", "Look", lambda _: sorted(with_results(client)))
    assert (client.wait("clean").result, client.get("images")["notes"]) == ([1, 3], [])


def test_images_with_no_work_on_them_are_never_read_for_a_digest(connect, folder, truth, monkeypatch):
    read = []
    monkeypatch.setattr("picksort.workbench.images.contents.digest", read.append)
    client = connect(folder)
    client.post("pick/images/2/mark", x=5, y=5, label="example")
    client.close()
    assert read == [str(folder / "m1.mrc")]


def test_a_latin_1_name_keeps_its_picks_and_is_exported(connect, folder, truth):
    (folder / "m1.mrc").rename(folder / os.fsdecode(b"caf\xe9.mrc"))
    client = connect(folder)
    # Format 1 kept the name's own bytes.
    client.session.bench.store.database.read("UPDATE images SET name = ? WHERE id = 1", b"caf\xe9.mrc")
    client.close()
    picked(connect(folder))
    client = connect(folder)
    assert ("café.mrc" in client.ids, with_results(client)) == (True, {1, 2, 3})
    assert "café.mrc" in (client.export() / "picks.csv").read_text("utf-8")


def test_equal_and_odd_file_names_are_kept_apart(connect, folder):
    names = ["day1/001.png", "day2/001.png", "day2/<b>é.png", os.fsdecode(b"day2/\xff.png")]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (30, 20)).save(folder / name)
    client = connect(folder)
    client.post(f"pick/images/{client.ids[names[1]]}/mark", x=1, y=2, label="example")
    client.close()
    assert marks(connect(folder)) == {name: [] for name in [*names[:3], "day2/ÿ.png"]} | {names[1]: [[1, 2]]}


def test_with_a_project_elsewhere_the_folder_is_only_read(connect, folder, truth, tmp_path):
    def contents():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}

    before, client = contents(), connect(folder, tmp_path / "project")
    client.post("pick/images/1/mark", x=50, y=50, label="example")
    assert client.export().is_relative_to(tmp_path / "project")
    assert contents() == before


def test_a_damaged_image_is_named_and_the_others_show(connect, folder, truth):
    (folder / "m1.mrc").write_bytes((folder / "m1.mrc").read_bytes()[:5000])
    client = connect(folder)
    assert "m1.mrc cannot be shown: it is cut short" in client.refused("images/2", "GET")
    assert max(Image.open(io.BytesIO(client.get("images/3/thumbnail"))).size) == 112


def test_only_a_noisy_image_is_smoothed_unasked(connect, folder, truth):
    write_mrc(np.add.outer(np.arange(300.0), np.arange(200.0)) // 50, folder / "steps.mrc")
    client = connect(folder)

    def grain(name, **query):
        tile = Image.open(io.BytesIO(client.get(f"images/{client.ids[name]}/tiles/0/0/0", **query)))
        return np.diff(np.asarray(tile, float)).std()

    assert grain("m0.mrc", sigma=2) < grain("m0.mrc") < 0.5 * grain("m0.mrc", sigma=0)
    assert grain("steps.mrc") == grain("steps.mrc", sigma=0)


def test_a_z_stack_waits_for_a_choice_which_reaches_the_viewer_the_picks_and_the_commands(
    connect, folder, truth
):
    flat = mrcfile.read(folder / "m0.mrc")
    tifffile.imwrite(
        folder / "deep.tif", np.stack([flat * 0, flat, flat * 0]), imagej=True, metadata={"axes": "ZYX"}
    )
    client = connect(folder)
    assert client.get("images")["stacks"] == 1
    assert "is a z-stack. Choose" in client.refused(f"images/{client.ids['deep.tif']}", "GET")
    client.post("pick/diameter", diameter=32)
    client.run("pick/train", "pick", method="blob")
    client.post("images/stacks", z="max")
    client.wait("pick")
    deep, plain = (client.get(f"pick/images/{client.ids[name]}")["picks"] for name in ("deep.tif", "m0.mrc"))
    assert deep == plain != [[], [], []]
    assert "--z max" in (client.export() / "repeat.sh").read_text()
    client.post("images/stacks", z="each")
    assert list(client.ids)[:3] == [f"deep.tif (z {z})" for z in range(3)]


def test_a_large_folder_starts_with_its_first_images_and_whole_channel_sets(connect, folder):
    folder.mkdir()
    for number in range(120):
        for channel in (1, 2, 3):
            Image.new("L", (8, 6), 50 * channel).save(folder / f"well{number}_w{channel}.png")
    client = connect(folder)
    client.session.stop_watching()
    assert client.get("state")["listing"]
    assert len(first := client.ids) < 120
    client.upload("examples", "image,x,y\nwell119_w1.png,3,3")
    assert (len(client.ids), client.get("state")["listing"]) == (120, False)
    assert first.items() <= client.ids.items()
    client.close()
    assert connect(folder).get("images")["missing"] == []
