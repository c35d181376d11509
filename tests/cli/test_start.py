"""Light commands start at once."""

import subprocess
import sys

import numpy as np
import pytest

import picksort
from benchmarks.volumes.stacks import write_simulated
from picksort.io.images import write_mrc
from picksort.simulate.particles import Specimen
from picksort.simulate.volumes import make_specimen

SCRIPT = "import sys, picksort.cli.app as a; a.app(standalone_mode=False); sys.exit('torch' in sys.modules)"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("light"), np.random.default_rng(0)
    (folder / "picks.csv").write_text("image,x,y\na.mrc,20,21\n")
    write_mrc(rng.random((41, 50)), folder / "a.mrc", 2.0)
    write_mrc(rng.random((15, 15, 15)), folder / "half.mrc", 2.0)
    write_simulated(folder, Specimen(make_specimen(), 24, 16, 6.0, 1.0), 10)
    picksort.classes(folder, 1, folder / "classes")
    return folder


@pytest.mark.parametrize(
    "words",
    [
        "evaluate picks.csv picks.csv --diameter 9",
        "convert picks.csv picks.star",
        "keep classes --classes 1 --out kept.star",
        "extract picks.csv --box 16 --out cut",
        "fsc half.mrc half.mrc --mask half.mrc",
        "info a.mrc",
    ],
)
def test_they_load_no_torch(folder, words):
    done = subprocess.run([sys.executable, "-c", SCRIPT, *words.split()], cwd=folder, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"") and done.stdout
