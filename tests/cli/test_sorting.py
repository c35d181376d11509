import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import picksort
from picksort.cli import sorting
from picksort.simulate.cells import simulate_cells

QUICK = ("--features", "rings")


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Writes cells/, and gives a function that fills in a table as a user would."""
    monkeypatch.chdir(tmp_path)
    Path("cells").mkdir()
    images, labels = simulate_cells(50, size=32, shares=(0.5, 0, 0.5, 0, 0))
    for index, image in enumerate(images):
        Image.fromarray(image.transpose(1, 2, 0)).save(f"cells/{index}.png")

    def fill(name):
        table = pd.read_csv(name)
        table.assign(label=[labels[int(Path(image).stem)] for image in table["image"]]).to_csv(
            name, index=False, sep=";"
        )

    return fill


def test_the_whole_loop(cli, answer):
    assert cli("suggest", "cells", "--count", 6, "--out", "first.csv", *QUICK).status == 0
    answer("first.csv")
    sorting = ("sort", "cells", "--labels", "first.csv", "--out", "classes.csv", *QUICK)
    assert "suggest --audit" in cli(*sorting).out
    cli("suggest", "cells", "--labels", "first.csv", "--audit", "--count", 20, "--out", "audit.csv")
    answer("audit.csv")
    assert "Accuracy on the audit sample of 20" in cli(*sorting, "--labels", "audit.csv").out
    figures = cli(*sorting, "--labels", "audit.csv", "--save-model", "m", "--counts", "n.csv", "--json").json
    assert figures["audit"]["accuracy"] > 0.9 and set(figures["corrected_counts"]) == {
        "interphase",
        "metaphase",
    }
    assert (
        cli("sort", "cells", "--model", "m", "--out", "again.csv", "--json").json["counts"]
        == figures["counts"]
    )
    drawn = cli(
        "map", "cells", "--metadata", "classes.csv", "--colour", "label", "--out", "map.pdf", "--json", *QUICK
    )
    assert drawn.json["objects"] == 50 and Path("map.pdf").read_bytes().startswith(b"%PDF")


def test_a_skipped_image_and_an_error_show_in_the_status(cli, answer):
    Path("cells/bad.png").write_text("?")
    done = cli("features", "cells", "--out", "f.csv", *QUICK)
    assert (done.status, pd.read_csv("f.csv").shape) == (3, (50, 391)) and "bad.png" in done.err
    Path("one.csv").write_text("image,label\ncells/1.png,a\n")
    failed = cli("sort", "cells", "--labels", "one.csv", "--out", "c.csv")
    assert failed.status == 1 and "two classes" in failed.err and not Path("c.csv").exists()


def test_with_features_cached_no_heavy_library_loads(cli, answer):
    cli("suggest", "cells", "--out", "first.csv", *QUICK)
    answer("first.csv")
    code = (
        "import sys, picksort; picksort.sort('cells', 'first.csv', features='rings');"
        "print({'torch', 'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("sort", "sort"),
        ("suggest", "suggest"),
        ("map_command", "map_images"),
        ("features_command", "features"),
    ],
)
def test_a_command_has_the_defaults_of_its_function(command, function):
    ours, theirs = (
        inspect.signature(each).parameters
        for each in (getattr(sorting, command), getattr(picksort, function))
    )
    for name in theirs.keys() - {"images", "out", "progress"}:
        assert ours[name].default == theirs[name].default, name


def test_a_table_of_picks_stands_for_its_images_and_is_read_by_the_flags(cli, tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.arange(3 * 20 * 31, dtype=np.uint16).reshape(3, 20, 31),
        imagej=True,
        metadata={"axes": "ZYX"},
    )
    (tmp_path / "picks.csv").write_text("image,x,y\na.tif,9,8\n")
    done = cli(
        "features",
        tmp_path / "picks.csv",
        "--box",
        5,
        "--z",
        "max",
        "--features",
        "kbi",
        "--out",
        tmp_path / "f.csv",
    )
    assert done.status == 0 and pd.read_csv(tmp_path / "f.csv")["origIntMean"].tolist() == [
        2 * 20 * 31 + 8 * 31 + 9
    ]
