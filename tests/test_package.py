"""The package as users get it: the wheel, the public names, and the docs that are made from the code."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import picksort
from picksort.io.images import write_mrc
from tests import command_reference, python_reference
from tests.scenes import simulated

ROOT = Path(__file__).resolve().parents[1]


def test_every_public_name_loads():
    assert all(callable(getattr(picksort, name)) for name in picksort.__all__)


@pytest.mark.parametrize("name", picksort.__all__)
def test_a_public_name_shows_its_arguments_its_result_and_an_example(name):
    thing = getattr(picksort, name)
    sections = python_reference.sections(inspect.getdoc(thing))
    assert ">>> " in sections["Examples"] and "+SKIP" not in sections["Examples"]
    if not inspect.isclass(thing):
        assert sections.keys() & {"Returns", "Yields"}
        assert all(own.kind is not own.VAR_KEYWORD for own in inspect.signature(thing).parameters.values())


@pytest.mark.parametrize(
    ("page", "maker"), [("commands.md", command_reference), ("python-reference.md", python_reference)]
)
def test_the_references_are_current(page, maker):
    assert (ROOT / "docs" / page).read_text() == maker.reference(), "run: make docs"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-compile",
        "--target",
        tmp_path / "lib",
    ]
    subprocess.run([*pip, next(tmp_path.glob("*.whl"))], check=True)
    assert (tmp_path / "lib/picksort/workbench/page/index.html").is_file()
    images, truth = simulated(count=1)
    write_mrc(images["m0"], tmp_path / "m0.mrc")
    truth.head(10).to_csv(tmp_path / "clicks.csv", index=False)
    libraries = [folder for folder in sys.path if folder.endswith("-packages")]
    # With -S, the checkout's own editable install is out of sight.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "lib"), *libraries])}
    command = ["pick", "m0.mrc", "--examples", "clicks.csv", "--method", "blob", "--out", "picks.star"]
    subprocess.run(
        [sys.executable, "-S", "-m", "picksort", *command], cwd=tmp_path, env=environment, check=True
    )
    assert len(picksort.read_picks(tmp_path / "picks.star")) > 0.7 * len(truth)
