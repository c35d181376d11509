"""Agreement with RELION's own programs."""

import shutil
import subprocess

import mrcfile
import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.volumes.stacks import write_simulated
from picksort.io.star import read_star
from picksort.simulate.particles import Specimen
from picksort.simulate.volumes import make_specimen
from picksort.volumes.fsc import fsc
from picksort.volumes.methods.fsc import shell_correlation
from picksort.volumes.reconstruct import reconstruct

pytestmark = pytest.mark.skipif(not shutil.which("relion_reconstruct"), reason="RELION is not installed")


def relion(program, folder, *arguments):
    subprocess.run([f"relion_{program}", *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def rebuilt(folder, star, symmetry, out, *more):
    relion("reconstruct", folder, "--i", star, "--o", out, "--sym", symmetry, "--ctf", *more)
    return mrcfile.read(out)


def assert_same_map(ours, theirs):
    assert shell_correlation(torch.tensor(ours), torch.tensor(theirs))[: len(ours) // 2 - 2].min() > 0.97
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.98
    assert ours.std() == pytest.approx(theirs.std(), rel=0.08)


@pytest.mark.parametrize("symmetry", ["C1", "C2", "C5", "D2", "D7", "T", "O", "I", "I1"])
def test_each_symmetry_agrees(symmetry, tmp_path):
    """The specimen has no symmetry, so the maps agree only if both programs impose the same axes."""
    write_simulated(tmp_path, Specimen(make_specimen(sigma=0.03), 24, 17, 6.0, 20, shift=0.7), 300)
    ours = reconstruct(tmp_path / "posed.star", symmetry=symmetry).map
    assert_same_map(ours, rebuilt(tmp_path, "posed.star", symmetry, tmp_path / "theirs.mrc"))


def test_relion_rebuilds_our_maps_from_our_star_file(barrel, refined, tmp_path):
    """On the 50 particles of a half, RELION 3.1's gridding iterations add noise: its map then correlates 0.82 with
    the truth, and 0.85 without them. picksort has no such iterations."""
    folder, star = barrel.folder / "refined", "particles.star"
    assert_same_map(refined.map, rebuilt(folder, star, "D3", tmp_path / "map.mrc"))
    half = rebuilt(folder, star, "D3", tmp_path / "half.mrc", "--subset", 2, "--skip_gridding")
    assert_same_map(refined.halves[1], half)


def test_the_masked_fsc_and_the_sharpened_map_are_those_of_relion_postprocess(shared, tmp_path):
    maps = reconstruct(
        shared("data/particles/bgal/reference_poses.star"), tmp_path, symmetry="D2", pictures=False
    )
    assert maps.curve[[22, 26, 30]] == pytest.approx([0.78, 0.59, 0.42], abs=0.03)
    reference = mrcfile.read(shared("data/particles/bgal/reference_map.mrc"))
    assert np.corrcoef(maps.map.ravel(), reference.ravel())[0, 1] > 0.98

    halves = "--i", "half1.mrc", "--i2", "half2.mrc"
    relion(
        "postprocess",
        tmp_path,
        *halves,
        "--mask",
        "mask.mrc",
        "--angpix",
        3.54,
        "--auto_bfac",
        "--o",
        "./post",
    )
    theirs = read_star(tmp_path / "post.star")["fsc"].astype(float)
    ours = fsc(tmp_path / "half1.mrc", tmp_path / "half2.mrc", mask=tmp_path / "mask.mrc").curves
    for name, label, within in (
        ("unmasked", "UnmaskedMaps", 0.01),
        ("masked", "MaskedMaps", 0.01),
        ("fsc", "Corrected", 0.04),
    ):
        assert ours[name][:32] == pytest.approx(
            theirs[f"rlnFourierShellCorrelation{label}"].to_numpy()[:32], abs=within
        )
    written = pd.read_csv(tmp_path / "fsc_masked.csv")["fsc"]
    assert written.to_numpy() == pytest.approx(ours["fsc"][1:], abs=1e-3) and written[25] > 0.8

    general = read_star(tmp_path / "post.star")["general"].iloc[0]
    assert maps.masked_resolution == pytest.approx(float(general["rlnFinalResolution"]), abs=0.01)
    assert maps.b_factor == pytest.approx(float(general["rlnBfactorUsedForSharpening"]), rel=0.05)
    assert_same_map(mrcfile.read(tmp_path / "sharpened.mrc"), mrcfile.read(tmp_path / "post.mrc"))
