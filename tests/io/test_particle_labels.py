"""Columns that change what particle images mean."""

from dataclasses import replace

import mrcfile
import numpy as np
import pytest
import torch

from picksort.core.errors import PicksortError
from picksort.io.images import write_mrc
from picksort.io.particle_labels import CORRECTED, PREMULTIPLIED, check_particle_labels
from picksort.io.particles import read_particles, write_particles
from picksort.particles.methods.stack import Stack, Weighting
from picksort.simulate.particles import Specimen, simulate_particles
from picksort.volumes.reconstruct import reconstruct

MAPS = "faults/neighbours/maps"


@pytest.fixture
def changed(shared, tmp_path):
    """Writes the plain table with more columns in its optics, or with other rows."""

    def write(rows=lambda rows: rows, **optics):
        plain = read_particles(shared(f"{MAPS}/plain.star"))
        table = replace(plain, optics=plain.optics.assign(**optics), rows=rows(plain.rows))
        write_particles(table, tmp_path / "changed.star")
        return tmp_path / "changed.star"

    return write


def likeness(volume, shared):
    return np.corrcoef(volume.ravel(), mrcfile.read(shared(f"{MAPS}/truth.mrc")).ravel())[0, 1]


@pytest.mark.parametrize("name", ["plain", "premultiplied", "pixel_origins"])
def test_each_way_of_storing_the_particles_gives_the_true_map(shared, name):
    assert likeness(reconstruct(shared(f"{MAPS}/{name}.star")).map, shared) > 0.995


def test_shifts_stay_the_same_pixels_when_the_pixel_size_is_corrected(shared, changed):
    def at_one_angstrom(rows):
        return rows.assign(**{name: rows[name].astype(float) / 3 for name in rows.filter(like="Origin")})

    result = reconstruct(changed(at_one_angstrom, rlnImagePixelSize=1), pixel_size=3)
    assert likeness(result.map, shared) > 0.995


def test_a_scale_and_a_b_factor_on_the_ctf_are_undone(shared, changed, tmp_path):
    rng, images = np.random.default_rng(0), mrcfile.read(shared(f"{MAPS}/proj.mrcs"))
    scale, b_factor = rng.choice([-0.5, 1.5], (300, 1, 1)), rng.uniform(100, 600, (300, 1, 1))
    squared = np.fft.fftfreq(32, 3)[:, None] ** 2 + np.fft.rfftfreq(32, 3) ** 2
    write_mrc(
        np.fft.irfft2(np.fft.rfft2(images) * scale * np.exp(-b_factor * squared / 4)), tmp_path / "b.mrcs"
    )
    columns = {"rlnCtfScalefactor": scale.ravel(), "rlnCtfBfactor": b_factor.ravel()}
    names = [f"{number}@{tmp_path / 'b.mrcs'}" for number in range(1, 301)]
    result = reconstruct(changed(lambda rows: rows.assign(rlnImageName=names, **columns)))
    assert likeness(result.map, shared) > 0.995


def test_alignment_weights_premultiplied_particles_as_it_does_plain_ones():
    found, rows = simulate_particles(Specimen(box=33, diameter=20, snr=0.3), 200), np.arange(200)
    plain, cpu = Stack.of(found.images, 4.0, found.ctfs), torch.device("cpu")
    ctfs = plain.transfer(rows, torch.fft.fftfreq(33, 1 / 33)[:, None], torch.fft.rfftfreq(33, 1 / 33))
    images = torch.fft.irfft2(torch.fft.rfft2(torch.tensor(found.images)) * ctfs, s=(33, 33)).numpy()
    done = replace(plain, read=images.__getitem__, premultiplied=np.ones(200, bool))
    (wanted, squares), (got, same_squares) = (Weighting(each, 24, cpu)(rows) for each in (plain, done))
    assert torch.equal(squares, same_squares)
    assert (got - wanted).norm() < 0.1 * wanted.norm()


@pytest.mark.parametrize(
    ("optics", "message"),
    [
        ({"rlnImageDimensionality": 3}, "subtomograms"),
        ({"rlnTomoName": "TS_01"}, "tilt series"),
        ({"rlnMagMat00": 1.1}, "stretches the particles by 10%"),
        ({"rlnImageSize": 128}, "boxes of 128 px, but its stacks hold boxes of 32"),
        ({"rlnCtfScalefactor": 0}, "leaves no signal"),
        ({"rows": lambda rows: rows.assign(**{CORRECTED: np.arange(300) % 2})}, "Only some"),
        ({"rows": lambda rows: rows.assign(rlnImagePixelSize=3 + np.arange(300) % 2)}, "mixed pixel sizes"),
    ],
)
def test_what_would_be_misread_is_refused(changed, optics, message):
    with pytest.raises(PicksortError, match=message):
        reconstruct(changed(**optics))


@pytest.mark.parametrize(
    ("optics", "words"),
    [
        ({"rlnBeamTiltX": 0.3}, "beam tilt"),
        ({"rlnOddZernike": "[0,-0.12,0]"}, "aberrations"),
        ({"rlnMagMat01": 0.004}, "magnification"),
        ({"rlnHelicalTubeID": 1}, "no helical symmetry"),
        ({CORRECTED: 1}, "CTF-corrected already"),
    ],
)
def test_what_is_not_applied_is_noted(changed, optics, words):
    table = read_particles(changed(**optics))
    (note,) = check_particle_labels(table)
    assert words in note and reconstruct(table.path).used_ctf == (CORRECTED not in optics)


def test_columns_that_change_nothing_give_no_note(changed):
    neutral = {
        "rlnBeamTiltX": 0,
        "rlnEvenZernike": "[0,0.0]",
        "rlnMagMat11": 1,
        PREMULTIPLIED: 0,
        CORRECTED: 0,
    }
    assert check_particle_labels(read_particles(changed(**neutral))) == []
