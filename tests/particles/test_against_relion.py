"""RELION reads what we write, and agrees with it."""

import shutil

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
import tifffile

from benchmarks.particles.relion import preprocess_command
from picksort.io.ctf_tables import read_ctf_table, write_ctf_table
from picksort.io.particles import read_particles
from picksort.particles.classes import classes
from picksort.particles.extract import extract
from picksort.particles.keep import keep


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize(
    ("size", "flip", "suffix"),
    [(64, False, "mrc"), (40, False, "mrc"), (64, True, "mrc"), (40, True, "mrc"), (40, True, "tif")],
)
def test_stacks_equal_relions(project, relion, images_of, tmp_path, size, flip, suffix):
    folder, source = tmp_path.resolve(), project.ctfs["image"][0]
    image, pixels = folder / f"a.{suffix}", mrcfile.read(source)
    shutil.copy(source, image) if suffix == "mrc" else tifffile.imwrite(image, pixels)
    edges = pd.DataFrame({"x": [32.7, 689.2], "y": [250.5, 467.0]})  # Their boxes touch the edge.
    whole = project.picks.query("32 < x < 689 and 32 < y < 468")
    picks = pd.concat([whole[whole["image"] == source].head(30), edges]).assign(image=str(image))
    ctf = project.ctfs.head(1).assign(
        image=str(image), defocus_u=24000, defocus_v=15000, defocus_angle=33, phase_shift=20, pixel_size=3.5
    )
    write_ctf_table(read_ctf_table(ctf), folder / "ctf.star")
    theirs = picks if suffix == "mrc" else picks.assign(y=len(pixels) - 1 - picks["y"])
    relion(preprocess_command(folder, theirs, 64, size, flip), folder)
    ours = extract(picks, 64, folder / "ours", ctf=folder / "ctf.star", rescale=size, phase_flip=flip).path

    for one, other in zip(images_of(ours), images_of(folder / "relion/particles.star"), strict=True):
        assert correlation(one, other) > 0.999
        assert one.std() == pytest.approx(other.std(), rel=0.01)
    labels = ["rlnCoordinateX", "rlnCoordinateY", "rlnImagePixelSize", "rlnImageSize"]
    tables = [read_particles(path) for path in (ours, folder / "relion/particles.star")]
    np.testing.assert_allclose(*(table.numbers(labels) for table in tables), atol=1e-4)
    np.testing.assert_allclose(*(table.ctfs() for table in tables), atol=1e-3)


def test_our_poses_give_our_averages_in_relion(project, relion, tmp_path):
    rng = np.random.default_rng(0)
    picks = project.picks.assign(x=project.picks["x"] + rng.normal(0, 3, len(project.picks)))
    classes(extract(picks, 56, tmp_path / "cut").path, 3, tmp_path / "classes", diameter=44)
    relion(
        "relion_stack_create --i ../classes/particles.star --o aligned --apply_transformation",
        tmp_path / "cut",
    )
    aligned = mrcfile.read(tmp_path / "cut/aligned.mrcs")
    labels = starfile.read(tmp_path / "classes/particles.star")["particles"]["rlnClassNumber"]
    for number, average in enumerate(mrcfile.read(tmp_path / "classes/classes.mrcs"), start=1):
        assert correlation(aligned[labels == number].mean(0)[12:-12, 12:-12], average[12:-12, 12:-12]) > 0.95


@pytest.mark.parametrize("with_ctf", [True, False])
def test_relion_classifies_our_particles(project, relion, tmp_path, with_ctf):
    cut = extract(
        project.picks.head(40),
        56,
        tmp_path / "cut",
        ctf=project.ctfs if with_ctf else None,
        rescale=24,
        phase_flip=with_ctf,
    )
    classes(cut.path, 1, tmp_path / "classes")
    keep(tmp_path / "classes", [1], tmp_path / "chosen/kept.star")
    extract(project.picks.tail(50), 40, tmp_path / "cut", rescale=24)
    flags = "--ctf --ctf_phase_flipped" if with_ctf else ""
    relion(
        f"relion_refine --i kept.star --o ./run --K 1 --iter 1 --particle_diameter 150 "
        f"--psi_step 30 --offset_range 1 {flags}",
        tmp_path / "chosen",
    )
    theirs = read_particles(tmp_path / "chosen/run_it001_data.star")
    for folder in ("cut", "classes"):
        relion("relion_stack_create --i particles.star --o all", tmp_path / folder)
    assert len(theirs.rows) == 40 and theirs.flipped().all() == with_ctf
    assert np.isfinite(mrcfile.read(tmp_path / "chosen/run_it001_classes.mrcs")).all()
