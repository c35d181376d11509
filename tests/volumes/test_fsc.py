import mrcfile
import numpy as np
import pandas as pd
import pytest

from picksort.core.errors import PicksortError
from picksort.io.images import write_mrc
from picksort.simulate.shapes import Shape
from picksort.simulate.volumes import make_specimen, true_map
from picksort.volumes.fsc import fsc
from picksort.volumes.methods.poses import about

SHAPE = make_specimen(sigma=0.04)


@pytest.fixture
def first(tmp_path):
    write_mrc(true_map(SHAPE, 24, 36), tmp_path / "first.mrc", 4.0)
    return tmp_path / "first.mrc"


def test_another_size_pose_and_hand_are_undone(first, tmp_path):
    moved = Shape(-SHAPE.beads @ about((1, 2, 3), 1.0) + 0.05, SHAPE.sigma)
    write_mrc(true_map(moved, 32, 47), tmp_path / "second.mrc", 3.0)
    assert fsc(first, tmp_path / "second.mrc").resolution_at_half > 30
    found = fsc(first, tmp_path / "second.mrc", aligned=tmp_path / "moved.mrc", out=tmp_path / "fsc.csv")
    assert found.placement.mirrored and found.placement.angle_deg == pytest.approx(57.3, abs=1)
    assert "rescaled from 47 x 47 x 47 at 3 Å" in found.notes[0]
    assert pd.read_csv(tmp_path / "fsc.csv")["fsc"][:14].min() > 0.98
    assert fsc(first, tmp_path / "moved.mrc").resolution_at_half == 8


def test_the_curve_ends_at_the_coarser_maps_nyquist(first, tmp_path):
    write_mrc(true_map(SHAPE, 16, 24), tmp_path / "coarse.mrc", 6.0)
    assert fsc(first, tmp_path / "coarse.mrc").resolution == 12


def test_maps_with_no_pixel_size_are_measured_in_pixels(tmp_path):
    write_mrc(true_map(SHAPE, 16, 24), tmp_path / "a.mrc")
    write_mrc(-true_map(SHAPE, 16, 24), tmp_path / "b.mrc")
    assert fsc(tmp_path / "a.mrc", tmp_path / "a.mrc").summary().startswith("Resolution 2.00 px")
    assert fsc(tmp_path / "a.mrc", tmp_path / "a.mrc", pixel_size=1.5).resolution == 3
    assert fsc(tmp_path / "a.mrc", tmp_path / "b.mrc").resolution is None


def test_bad_input_is_refused(first, tmp_path):
    write_mrc(true_map(SHAPE, 16, 24), tmp_path / "bare.mrc")
    (tmp_path / "cut.mrc").write_bytes(first.read_bytes()[:5000])
    for second, options, message in [
        (tmp_path / "bare.mrc", {}, "no pixel size to rescale"),
        (tmp_path / "cut.mrc", {}, "cut short"),
        (first, {"mask": first}, "mask runs from 0 to 1"),
        (first, {"aligned": first}, "replace its own input"),
        (first, {"pixel_size": 0}, "above zero"),
    ]:
        with pytest.raises(PicksortError, match=message):
            fsc(first, second, **options)


def test_a_masks_placeholder_pixel_size_does_not_rescale_it(first, tmp_path):
    noisy = mrcfile.read(first) + np.random.default_rng(0).normal(0, 0.01, (36, 36, 36))
    write_mrc(noisy, tmp_path / "noisy.mrc", 4.0)
    ball, curves = np.float32(np.linalg.norm(np.mgrid[-18:18, -18:18, -18:18], axis=0) < 14), []
    for name, pixel_size in (("true.mrc", 4), ("placeholder.mrc", 1)):
        mrcfile.write(tmp_path / name, ball, voxel_size=pixel_size)
        curves.append(fsc(first, tmp_path / "noisy.mrc", mask=tmp_path / name).curves["masked"])
    assert np.array_equal(*curves)
