import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from picksort.core.errors import PicksortError
from picksort.io.images import write_mrc
from picksort.io.particles import Stacks, read_particles
from picksort.io.picks import read_picks
from picksort.io.star import read_star, star_numbers

LOCATION = [
    ("uid", "<u8"),
    ("location/micrograph_path", "S60"),
    ("location/micrograph_shape", "<u4", (2,)),
    ("location/center_x_frac", "<f4"),
    ("location/center_y_frac", "<f4"),
]
NAME = b">J3/000000000000000000042_a.mrc"


def save(path, rows, fields):
    with path.open("wb") as file:
        np.save(file, np.array(rows, fields))
    return path


def test_shapes_are_height_then_width_and_names_lose_their_id(tmp_path):
    path = save(tmp_path / "a.cs", [(1, NAME, (400, 600), 0.75, 0.25)], LOCATION)
    image = "/project/MotionCorr/job002/Movies/a.mrc"
    assert read_picks(path, [image]).to_numpy().tolist() == [[image, 450, 100]]


def test_the_passthrough_file_is_joined_by_uid(tmp_path):
    big = 2**64 - 1
    main = save(tmp_path / "J9_particles_selected.cs", [(big,), (5,)], LOCATION[:1])
    with pytest.raises(PicksortError, match="passthrough"):
        read_picks(main)
    rows = [(uid, NAME, (100, 100), x, 0) for uid, x in ((5, 0.5), (big - 1, 0.1), (big, 0.25))]
    save(tmp_path / "J9_passthrough_particles_excluded.cs", rows[1:2], LOCATION)
    save(tmp_path / "J9_passthrough_particles_selected.cs", rows, LOCATION)
    assert read_picks(main, must_match=False)["x"].tolist() == [25, 50]


def test_a_pickle_a_compressed_file_and_one_cut_short_are_refused(tmp_path):
    path = save(tmp_path / "a.cs", [(1,)], [("uid", object)])
    whole = save(tmp_path / "b.cs", [(1, NAME, (4, 6), 0, 0)] * 9, LOCATION).read_bytes()
    for content, message in (
        (path.read_bytes(), "not a cryo"),
        (b"\x95CSDAT", "cryosparc-tools"),
        (whole[:-9], "damaged"),
    ):
        path.write_bytes(content)
        with pytest.raises(PicksortError, match=message):
            read_picks(path)


def relion_matrix(rot, tilt, psi):
    def about_z(angle):
        return np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])

    about_y = np.array([[np.cos(tilt), 0, -np.sin(tilt)], [0, 1, 0], [np.sin(tilt), 0, np.cos(tilt)]])
    return about_z(psi) @ about_y @ about_z(rot)


def test_refined_particles_become_relions(shared):
    np.testing.assert_allclose(
        relion_matrix(*np.radians([20, 50, 110]))[0], [-0.5280, 0.8078, 0.2620], atol=1e-4
    )
    path = shared("formats/cryosparc/cryosparc_P12_J24_001_particles.cs")
    theirs, blocks = np.load(path), read_star(path)
    rows, optics = blocks["particles"], blocks["optics"].iloc[0]
    assert rows["rlnImageName"].iloc[0] == f"000001@{theirs['blob/path'][0].decode()}"
    assert (optics["rlnVoltage"], optics["rlnImagePixelSize"], optics["rlnImageSize"]) == (
        "200.000000",
        "2.950000",
        "180",
    )
    numbers = star_numbers(rows, rows.columns.drop("rlnImageName"), path)
    np.testing.assert_allclose(numbers["rlnDefocusAngle"], np.degrees(theirs["ctf/df_angle_rad"]), atol=1e-4)
    np.testing.assert_allclose(
        numbers[["rlnOriginXAngst", "rlnOriginYAngst"]], theirs["alignments3D/shift"] * 2.95, atol=1e-4
    )
    assert numbers["rlnRandomSubset"].tolist() == (theirs["alignments3D/split"] + 1).tolist()
    angles = np.radians(numbers[["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]].to_numpy()[:50])
    expected = Rotation.from_rotvec(theirs["alignments3D/pose"][:50]).as_matrix().transpose(0, 2, 1)
    np.testing.assert_allclose([relion_matrix(*own) for own in angles], expected, atol=1e-5)


def test_exported_classes(shared):
    path = shared("formats/cryosparc/cryosparc_J2_particles_exported.cs")
    theirs, rows = np.load(path), read_star(path)["particles"]
    assert rows["rlnClassNumber"].astype(int).tolist() == (theirs["alignments2D/class"] + 1).tolist()
    assert rows["cryosparcUid"].tolist() == [str(uid) for uid in theirs["uid"]]
    assert rows["rlnImageName"].iloc[0].startswith("000001@J1/imported/")


def test_commands_that_take_particles_find_a_cs_files_stacks(tmp_path):
    (tmp_path / "J2/extract").mkdir(parents=True)
    stack = np.arange(3 * 16).reshape(3, 4, 4)
    write_mrc(stack, tmp_path / "J2/extract/a.mrc")
    fields = [("uid", "u8"), ("blob/path", "S30"), ("blob/idx", "u4"), ("blob/psize_A", "f4")]
    path = save(tmp_path / "J2/particles.cs", [(7, b"J2/extract/a.mrc", 2, 1.5)], fields)
    stacks = Stacks(read_particles(path))
    np.testing.assert_array_equal(stacks.read(np.array([0])), stack[2:])
    assert stacks.pixel_size == 1.5


def test_the_ctfs_scale_carries_the_particles_contrast(tmp_path):
    fields = [("uid", "<u8"), ("blob/sign", "<f4"), ("ctf/scale", "<f4"), ("ctf/bfactor", "<f4")]
    path = save(tmp_path / "a.cs", [(1, -1, 0.5, 0), (2, 1, 2, 40)], fields)
    values = star_numbers(read_star(path)["particles"], ["rlnCtfScalefactor", "rlnCtfBfactor"], path)
    assert values.to_numpy().tolist() == [[0.5, 0], [-2, 40]]
