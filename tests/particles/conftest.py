"""A small simulated project, and its particles."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from picksort.io.images import write_mrc
from picksort.io.particles import Stacks, read_particles
from picksort.io.tables import write_table
from picksort.particles.classes import classes
from picksort.particles.extract import extract
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(
    size=(500, 721), shape="barrel", diameter=36, pixel_size=3.5, coverage=0.3, snr=0.6, defocus=25000.0
)


@dataclass
class Project:
    folder: Path
    picks: pd.DataFrame
    ctfs: pd.DataFrame


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """Three micrographs in ``mics/``, with their true ``picks.csv`` and ``ctf.csv``. Tests leave it unchanged."""
    folder = tmp_path_factory.mktemp("project").resolve()
    (folder / "mics").mkdir()
    picks, ctfs = [], []
    for seed in range(3):
        micrograph, path = simulate_micrograph(SCENE, seed), folder / "mics" / f"00{seed}.mrc"
        write_mrc(micrograph.pixels, path, SCENE.pixel_size)
        x, y = micrograph.centres_xy.round(2).T
        picks.append(pd.DataFrame({"image": str(path), "x": x, "y": y}))
        ctfs.append({"image": str(path), **vars(micrograph.ctf)})
    made = Project(folder, pd.concat(picks, ignore_index=True), pd.DataFrame(ctfs))
    write_table(made.picks, folder / "picks.csv")
    write_table(made.ctfs, folder / "ctf.csv")
    return made


@pytest.fixture(scope="session")
def extracted(project, tmp_path_factory):
    return extract(project.picks, 56, tmp_path_factory.mktemp("extracted"), ctf=project.ctfs, rescale=40).path


@pytest.fixture(scope="session")
def classified(extracted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classified")
    classes(extracted, 4, folder, diameter="150A")
    return folder


@pytest.fixture(scope="session")
def images_of():
    """All the images that a particle STAR file names."""

    def read(path):
        particles = read_particles(path)
        return Stacks(particles).read(pd.RangeIndex(len(particles.rows)).to_numpy())

    return read
