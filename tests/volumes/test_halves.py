from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from picksort.core.errors import PicksortError
from picksort.particles.methods.stack import Stack
from picksort.particles.particles import open_particles
from picksort.simulate.particles import Specimen, simulate_particles
from picksort.simulate.volumes import make_specimen, posed_particles
from picksort.volumes.halves import half_sets
from picksort.volumes.methods.repeats import deal_groups, repeated_images
from picksort.volumes.reconstruct import reconstruct


def halves_of(particles, **columns):
    particles = particles.with_rows(particles.rows.assign(**columns))
    return half_sets(particles, particles.stack(), 0, 1)


@pytest.mark.parametrize(("box", "shift"), [(33, (2, 3)), (64, (9, 11)), (100, (0, 30))])
def test_boxes_cut_from_one_place_are_known_by_their_noise(box, shift, monkeypatch):
    monkeypatch.setattr("picksort.volumes.methods.repeats._BLOCK", 16)
    fields = np.random.default_rng(0).standard_normal((50, 2 * box, 2 * box), np.float32)
    again = 3 * fields[:10, shift[0] : shift[0] + box, shift[1] : shift[1] + box] + 7
    beside, blank = fields[10:20, 2 * box // 3 :, :box][:, :box], np.zeros((2, box, box), np.float32)
    pairs = repeated_images(Stack.of(np.concatenate([fields[:, :box, :box], again, beside, blank])))
    assert set(map(tuple, np.sort(pairs))) == {(number, 50 + number) for number in range(10)}


def test_clear_particles_in_one_view_are_not_repeats():
    found = simulate_particles(Specimen(make_specimen("O"), 48, 32, snr=1, views=1), 200)
    assert not len(repeated_images(Stack.of(found.images, 4.0, found.ctfs)))


def test_real_picks_with_junk_among_them_are_not_repeats(shared):
    assert not len(repeated_images(open_particles(shared("data/particles/bgal/particles.star")).stack()))


@pytest.mark.parametrize("given", [0, [1] * 150 + [2] * 150])
def test_real_particles_given_twice_have_the_fsc_of_once_each(shared, given):
    source = open_particles(shared("data/particles/bgal/reference_poses.star"))
    once = source.subset(np.arange(150))
    images = once.images()
    moved = once.rows.assign(rlnOriginXAngst=once.origins_yx()[:, 1] - 2 * 3.54)
    rows = pd.concat([once.rows, moved]).drop(columns=["rlnCoordinateX", "rlnCoordinateY"])
    rows = rows.assign(
        rlnImageName=[f"{number + 1}@both.mrcs" for number in range(300)], rlnRandomSubset=given
    )
    twice = replace(once, rows=rows, arrays={"both.mrcs": np.concatenate([images, np.roll(images, 2, 2)])})
    single, double = reconstruct(once, symmetry="D2"), reconstruct(twice, symmetry="D2")
    assert double.curve[16:].mean() == pytest.approx(single.curve[16:].mean(), abs=0.03)
    assert any("150 repeated or overlapping picks" in note for note in double.notes)
    assert any("too hopeful" in note for note in double.notes) == (given == 0)


def test_given_halves_are_changed_only_where_they_part_near_picks():
    particles, number = posed_particles(count=40), np.arange(40)
    columns = {"rlnMicrographName": number // 20, "rlnMicrographPixelSize": 1.5, "rlnCoordinateY": 0}
    places = 100.0 * (number % 20)
    halves, notes = halves_of(particles, rlnCoordinateX=places, **columns)
    assert np.array_equal(halves, number % 2) and not notes
    assert not halves_of(particles, rlnCoordinateX=0, **columns)[1]
    places[1] = 20
    halves, notes = halves_of(particles, rlnCoordinateX=places, **columns)
    assert halves[0] == halves[1] and np.array_equal(halves[2:], number[2:] % 2)
    assert "1 repeated or overlapping pick among the 40" in notes[0] and "changed for 1." in notes[1]


def test_the_segments_of_a_filament_fall_in_one_half():
    number = np.arange(60)
    columns = {"rlnMicrographName": number // 30, "rlnHelicalTubeID": number // 5 % 6, "rlnRandomSubset": 0}
    halves = halves_of(posed_particles(count=60), **columns)[0].reshape(12, 5)
    assert (halves == halves[:, :1]).all() and halves.sum() == 30


def test_groups_of_uneven_size_make_even_halves():
    groups = np.repeat(np.arange(21), [20] + [1] * 20)
    assert deal_groups(groups, np.random.default_rng(0)).tolist() == [0] * 20 + [1] * 20


def test_copies_of_one_particle_are_refused():
    with pytest.raises(PicksortError, match=r"too few particles.*29 repeated or overlapping picks"):
        halves_of(posed_particles(count=2).subset([0] * 30))
