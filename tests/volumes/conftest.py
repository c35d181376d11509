"""A small simulated specimen on disk, refined once."""

from types import SimpleNamespace

import pytest

from benchmarks.volumes.stacks import write_simulated
from picksort.io.images import write_mrc
from picksort.simulate.particles import Specimen
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.refine import refine


@pytest.fixture(scope="session")
def barrel(tmp_path_factory):
    """Its reference has another box and pixel size than its particles."""
    folder, shape = tmp_path_factory.mktemp("barrel"), make_specimen("D3", sigma=0.03)
    truth = write_simulated(folder, Specimen(shape, 32, 22, 6.0, 0.6, shift=1.2), 100)
    write_mrc(true_map(shape, 22 * 6 / 3.7, 45), folder / "reference.mrc", 3.7)
    options = {"reference": folder / "reference.mrc", "symmetry": "D3", "diameter": "156A"}
    return SimpleNamespace(folder=folder, truth=truth, options=options, shape=shape)


@pytest.fixture(scope="session")
def refined(barrel):
    return refine(barrel.folder, barrel.folder / "refined", **barrel.options)
