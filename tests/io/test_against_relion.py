"""What picksort hands over, as RELION's own programs take it."""

from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
from scipy import ndimage

from picksort.io.convert import convert
from picksort.io.images import write_mrc
from picksort.io.star import read_star, write_star
from picksort.particles.ctf import ctf
from picksort.simulate.micrographs import Scene, simulate_micrograph

HEIGHT, WIDTH, BOX = 91, 130, 24
OPTICS = {
    "rlnOpticsGroupName": ["one"],
    "rlnOpticsGroup": 1,
    "rlnVoltage": 300.0,
    "rlnSphericalAberration": 2.7,
    "rlnAmplitudeContrast": 0.1,
    "rlnMicrographPixelSize": 3.0,
}
EXTRACT = f"relion_preprocess --i mics.star --part_star e/p.star --part_dir e/ --extract --extract_size {BOX}"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def micrographs(names):
    rows = pd.DataFrame({"rlnMicrographName": names, "rlnOpticsGroup": 1})
    write_star({"optics": pd.DataFrame(OPTICS), "micrographs": rows}, Path("mics.star"))
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write_mrc(np.random.default_rng(0).normal(size=(HEIGHT, WIDTH)), Path(name), 3.0)


@pytest.mark.parametrize("images", [None, "mics.star", "Micrographs/*/*.mrc"])
@pytest.mark.parametrize("link", ["Micrographs", "Micrographs/grid1"])
def test_picks_under_a_linked_folder_are_extracted(relion, tmp_path, link, images):
    (tmp_path / "data").mkdir()
    Path(link).parent.mkdir(exist_ok=True)
    Path(link).symlink_to(tmp_path / "data")
    names = [f"Micrographs/grid1/m{number}.mrc" for number in range(4)]
    micrographs(names)
    # The last two have only junk, and no pick above the threshold.
    picks = {"image": names, "x": 40, "y": 50, "label": ["", "", "junk", ""], "score": [1, 1, 1, 0]}
    convert(pd.DataFrame(picks), "out/picks.star", images, threshold=0.5)
    assert starfile.read("out/picks.star")["rlnMicrographName"].tolist() == names
    relion(f"{EXTRACT} --coord_dir out/picks/ --coord_suffix _autopick.star", Path.cwd())
    assert starfile.read("e/p.star")["particles"]["rlnMicrographName"].tolist() == names[:2]


@pytest.mark.parametrize("name", ["Micrographs/grid1/m.mrc", "./Micrographs//grid1/m.mrc"])
def test_fits_and_picks_are_named_as_the_list_names_them(relion, tmp_path, name):
    (tmp_path / "data").mkdir()
    Path("Micrographs").mkdir()
    Path("Micrographs/grid1").symlink_to(tmp_path / "data")
    micrographs([name])
    scene = Scene(size=(500, 721), diameter=36, pixel_size=3.0, snr=0.6, defocus=25000.0)
    write_mrc(simulate_micrograph(scene, 0).pixels, Path(name), scene.pixel_size)
    ctf("mics.star", "fits/ctf.star")
    convert(pd.DataFrame({"image": ["m"], "x": 40, "y": 50}), "picks.star", "mics.star")
    assert starfile.read("picks.star")["rlnMicrographName"].tolist() == [name]
    extract = EXTRACT.replace("mics.star", "fits/ctf.star")
    relion(f"{extract} --coord_dir picks/ --coord_suffix _autopick.star", Path.cwd())
    (particle,) = starfile.read("e/p.star")["particles"].to_dict("records")
    assert particle["rlnMicrographName"] == name and particle["rlnDefocusU"] == pytest.approx(25000, rel=0.05)


def particles(count=60):
    """Noise, with every kind of column that a map depends on."""
    rng = np.random.default_rng(1)
    micrographs(["m.mrc"])
    images = ndimage.gaussian_filter(rng.normal(size=(count, BOX, BOX)), (0, 1, 1))
    window = np.hanning(BOX + 1)[:-1]
    write_mrc(images * np.outer(window, window), Path("stack.mrcs"), 3.0)
    aberrations = {
        "rlnOddZernike": "[9,-14,400,-500,600,700]",
        "rlnEvenZernike": "[0,30,10,-40,3000,-4000,0,2000,1000]",
        "rlnBeamTiltX": 8.0,
        "rlnBeamTiltY": -12.0,
        **{"rlnMagMat00": 1.0, "rlnMagMat01": 0.06, "rlnMagMat10": 0.04, "rlnMagMat11": 1.0},
    }
    optics = (
        OPTICS | aberrations | {"rlnImagePixelSize": 3.0, "rlnImageSize": BOX, "rlnImageDimensionality": 2}
    )
    rows = {
        "rlnImageName": [f"{number + 1}@stack.mrcs" for number in range(count)],
        "rlnMicrographName": "m.mrc",
        "rlnOpticsGroup": 1,
        "rlnCoordinateX": rng.integers(20, 100, count),
        "rlnCoordinateY": rng.integers(20, 70, count),
        "rlnDefocusU": 12000.0,
        "rlnDefocusV": 7000.0,
        "rlnHelicalTubeID": "007",
        "rlnAutopickFigureOfMerit": np.arange(count) / count,
    }
    rows |= {f"rln{name}": rng.uniform(0, 180, count) for name in ("DefocusAngle", "AngleTilt")}
    rows |= {f"rlnAngle{name}": rng.uniform(-180, 180, count) for name in ("Rot", "Psi")}
    rows |= {f"rlnOrigin{axis}Angst": rng.uniform(-6, 6, count) for axis in "XY"}
    write_star({"optics": pd.DataFrame(optics), "particles": pd.DataFrame(rows)}, Path("in.star"))
    return pd.DataFrame(rows)


def test_a_flipped_table_gives_the_same_map(relion):
    rows = particles()
    convert("in.star", "flipped.star", flip_y=True)
    for name in ("in", "flipped"):
        relion(f"relion_reconstruct --i {name}.star --o {name}.mrc --ctf --maxres 7", Path.cwd())
    first, second = (mrcfile.read(f"{name}.mrc").ravel() for name in ("in", "flipped"))
    assert np.corrcoef(first, second)[0, 1] > 0.999
    after = starfile.read("flipped.star")["particles"]
    assert (after["rlnCoordinateY"] == HEIGHT - 1 - rows["rlnCoordinateY"]).all()


def test_a_flip_without_the_stacks_cannot_be_used_with_them():
    particles()
    Path("stack.mrcs").unlink()
    result = convert("in.star", "flipped.star", flip_y=True)
    assert "rlnImageName" not in result.picks and "Extract these particles again" in result.notes[0]


def test_images_scale_and_threshold_keep_the_table_whole():
    rows = particles()
    Path("full").mkdir()
    Path("m.mrc").rename("full/m.mrc")
    convert("in.star", "out.star", "full", scale=2, threshold=0.5)
    before, after = read_star(Path("in.star")), read_star(Path("out.star"))
    assert after["optics"].equals(before["optics"].assign(rlnMicrographPixelSize="1.500000"))
    changed = ["rlnMicrographName", "rlnCoordinateX", "rlnCoordinateY"]
    kept = before["particles"][30:].drop(columns=changed)
    assert after["particles"].drop(columns=changed).to_numpy().tolist() == kept.to_numpy().tolist()
    assert set(after["particles"]["rlnMicrographName"]) == {"full/m.mrc"}
    assert after["particles"]["rlnCoordinateX"].astype(float).tolist() == list(
        2 * rows["rlnCoordinateX"][30:]
    )


def test_a_flip_turns_the_priors_of_coordinate_files():
    micrographs(["m.mrc"])
    block = {"rlnCoordinateX": [5], "rlnCoordinateY": 10, "rlnAnglePsiPrior": 30, "rlnAnglePsi": -999}
    write_star({"": pd.DataFrame(block)}, Path("m_autopick.star"))
    convert("m_autopick.star", "out.star", flip_y=True)
    assert starfile.read("out/m_autopick.star").to_numpy().tolist() == [[5, HEIGHT - 11, -30, -999]]


@pytest.mark.parametrize("flip_y", [False, True])
def test_cryosparcs_stacks_are_read_from_another_folder(relion, shared, flip_y):
    job = shared("faults/neighbours/cs/J5")
    convert(job / "particles.cs", "particles.star", flip_y=flip_y)
    relion("relion_stack_create --i particles.star --o all", Path.cwd())
    theirs = mrcfile.read(job / "extract/m0_particles.mrc")
    expected = np.roll(theirs[:, ::-1], 1, axis=1) if flip_y else theirs
    np.testing.assert_array_equal(mrcfile.read("all.mrcs"), expected)
