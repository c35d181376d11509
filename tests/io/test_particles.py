import numpy as np
import pytest

from picksort.core.errors import PicksortError
from picksort.io.images import write_mrc
from picksort.io.particles import Stacks, read_particles, recentred_picks, write_particles

STAR = """data_optics
loop_
_rlnOpticsGroup
_rlnImagePixelSize
_rlnMicrographPixelSize
1 4.0 2.0
2 {} 2.0

data_particles
loop_
_rlnImageName
_rlnOpticsGroup
_rlnMicrographName
_rlnCoordinateX
_rlnCoordinateY
_rlnOriginXAngst
_rlnOriginYAngst
3@Extract/a.mrcs 1 001 100 50 6 -2
1@Extract/a.mrcs {} 001 200 70 6 -2
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project/Extract").mkdir(parents=True)
    write_mrc(np.arange(3)[:, None, None] * np.ones((3, 8, 8)), tmp_path / "project/Extract/a.mrcs")
    (tmp_path / "project/Extract/particles.star").write_text(STAR.format(4.0, 2))
    return tmp_path / "project"


def values(path):
    return Stacks(read_particles(path)).read(np.arange(2))[:, 0, 0].tolist()


def test_stacks_are_found_after_writing_elsewhere_and_moving(folder):
    (folder / "a/b/c/d/e").mkdir(parents=True)
    write_particles(read_particles(folder / "Extract"), folder / "a/b/c/d/e/kept.star")
    written = read_particles(folder / "a/b/c/d/e/kept.star").rows.iloc[0]
    assert (written["rlnImageName"], written["rlnMicrographName"]) == (
        "3@Extract/a.mrcs",
        "001",
    )
    (folder.parent / "alone.star").write_bytes((folder / "a/b/c/d/e/kept.star").read_bytes())
    assert values(folder.parent / "alone.star") == [2, 0]
    assert values(folder.rename(folder.with_name("moved")) / "a/b/c/d/e/kept.star") == [2, 0]


def test_names_in_a_relion_project_stay_as_they_are(folder):
    (folder / "default_pipeline.star").touch()
    (folder / "Select").mkdir()
    write_particles(read_particles(folder / "Extract"), folder / "Select/kept.star")
    assert read_particles(folder / "Select/kept.star").rows["rlnImageName"].iloc[0] == "3@Extract/a.mrcs"


def test_a_name_that_means_another_stack_beside_the_file_is_changed(folder, tmp_path):
    (tmp_path / "other/Extract").mkdir(parents=True)
    write_mrc(np.full((3, 8, 8), 9.0), tmp_path / "other/Extract/a.mrcs")
    written = write_particles(read_particles(folder / "Extract"), tmp_path / "other/kept.star")
    assert written.rows["rlnImageName"].iloc[0] == "3@../project/Extract/a.mrcs"
    assert values(tmp_path / "other/kept.star") == [2, 0]


def test_a_stack_named_as_one_image_is_marked_for_relion(folder):
    (folder / "Extract/a.mrcs").rename(folder / "Extract/a.mrc")
    (folder / "cs.star").write_text(STAR.format(4.0, 2).replace(".mrcs", ".mrc"))
    written = write_particles(read_particles(folder / "cs.star"), folder / "kept.star")
    assert written.rows["rlnImageName"].iloc[0] == "3@Extract/a.mrc:mrcs"
    assert values(folder / "kept.star") == [2, 0]


def test_a_whole_stack_is_no_particle(folder):
    (folder / "whole.star").write_text(STAR.format(4.0, 2).replace("3@", ""))
    with pytest.raises(PicksortError, match="names the whole of Extract/a"):
        values(folder / "whole.star")


def test_recentring_subtracts_the_shift_in_micrograph_pixels(folder):
    picks = recentred_picks(read_particles(folder / "Extract"), np.array([True, False]))
    assert picks.to_numpy().tolist() == [["001", 97, 51], ["001", 200, 70]]


@pytest.mark.parametrize(
    ("size", "group", "message"), [(5.0, 2, "mixed pixel sizes"), (4.0, 7, "no optics group 7")]
)
def test_faulty_groups(folder, size, group, message):
    (folder / "bad.star").write_text(STAR.format(size, group))
    with pytest.raises(PicksortError, match=message):
        values(folder / "bad.star")


def test_relion_30_reads_as_31_does(shared):
    old, new = (
        read_particles(shared(f"formats/relion/sample_particles_relion{version}.star"))
        for version in (30, 31)
    )
    np.testing.assert_allclose(old.ctfs(), new.ctfs())
    assert old.origins_yx()[0] == pytest.approx(0.1996 * 5e4 / 37369.207)
    np.testing.assert_allclose(old.numbers(["rlnImagePixelSize"]), 1.338)
