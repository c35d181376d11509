import pickle

import numpy as np
import pandas as pd
import pytest
import tifffile

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.notes import SkippedWarning
from picksort.core.reference import Ref
from picksort.execution.runner import Runner
from picksort.io.image_set import Reading, open_images
from picksort.io.images import write_mrc
from picksort.io.info import describe_images
from picksort.io.picks import read_picks
from picksort.io.rasters import raster_suffix
from picksort.io.screens import join_files

PLANE = np.arange(35, dtype=np.uint16).reshape(5, 7)


@pytest.fixture
def stack(tmp_path):
    pixels = np.arange(2 * 3 * 2 * 35, dtype=np.uint16).reshape(2, 3, 2, 5, 7)
    tifffile.imwrite(tmp_path / "stack.tif", pixels, imagej=True, metadata={"axes": "TZCYX"})
    return str(tmp_path / "stack.tif"), pixels


def screen(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(folder / name, PLANE + number)
    return folder


def corners(images):
    return [images.read(ref).pixels[:, 0, 0].tolist() for ref in images.refs]


def test_times_become_images_and_a_stack_needs_a_choice(stack):
    path, pixels = stack
    images = open_images(path)
    assert images.refs == [Ref(path, t=0), Ref(path, t=1)] and images.stacks == [path]
    with pytest.raises(BadImageError, match="choose `z`"):
        images.read(images.refs[0])
    projected = open_images(images, z="max")
    assert projected.refs == images.refs
    np.testing.assert_array_equal(projected.read(Ref(path, t=1, z=0)).pixels, pixels[1].max(axis=0))
    assert projected.notes() == [
        "Read stack.tif as TZCYX (2 times, 3 planes, 2 channels, 7 x 5 px), taking the max over z."
    ]


def test_a_chosen_plane_is_recorded_in_the_references(stack):
    path, pixels = stack
    assert open_images(path, z="middle").refs == [Ref(path, t=0, z=1), Ref(path, t=1, z=1)]
    assert corners(open_images(path, z="each")) == pixels[..., 0, 0].reshape(6, 2).tolist()
    np.testing.assert_array_equal(open_images(path, z="2").read(Ref(path, t=0)).pixels, pixels[0, 2])


def test_choices_leave_plain_images_alone(tmp_path):
    images = open_images(screen(tmp_path, "a.tif"), z=3, axes="CYX")
    assert images.refs == [Ref(str(tmp_path / "a.tif"))] and corners(images) == [[0]] and not images.notes()


def test_the_members_of_a_particle_stack_are_images(tmp_path):
    write_mrc(np.arange(3)[:, None, None] + PLANE, tmp_path / "a.mrcs")
    assert corners(open_images(tmp_path)) == [[0], [1], [2]]


@pytest.mark.parametrize(
    "names",
    [
        ["A01_s1_w1.tif", "A01_s1_w2.tif", "A01_s2_w1.tif", "A01_s2_w2.tif"],
        ["e_w1DAPI_s1.TIF", "e_w2GFP 488_s1.TIF", "e_w1DAPI_s2.TIF", "e_w2GFP 488_s2.TIF"],
        [
            f"P_{well}_w{w}{w}2ABCDEF-0123-4567-89AB-0123456789A{well[-1]}.tif"
            for well in ("A01", "A02")
            for w in "12"
        ],
        [f"r01c01f0{field}p01-ch{c}sk1fk1fl1.tiff" for field in "12" for c in "12"],
        [f"Series{series}_ch0{c}.tif" for series in "12" for c in "01"],
    ],
)
def test_one_file_a_channel_is_joined(tmp_path, names):
    images = open_images(screen(tmp_path, *names))
    assert corners(images) == [[0, 1], [2, 3]]
    assert "as the channels of 2 images" in images.notes()[0]
    assert len(open_images(tmp_path, channels=False).refs) == 4
    assert corners(pickle.loads(pickle.dumps(images))) == [[0, 1], [2, 3]]


def test_numbered_wells_are_not_channels(tmp_path):
    assert len(open_images(screen(tmp_path, "a_w1.tif", "a_w2.tif", "a_w10.tif")).refs) == 3


def test_channels_by_name_come_in_the_order_given(tmp_path):
    screen(tmp_path, "a_DAPI.tif", "a_GFP.tif", "b_DAPI.tif", "overview.tif")
    images = open_images(tmp_path, channels="gfp,dapi")
    assert images.read(images.refs[0]).pixels[:, 0, 0].tolist() == [1, 0]
    with pytest.raises(BadImageError, match="channel gfp is missing"):
        images.read(images.refs[1])
    with pytest.raises(PicksortError, match="none can be joined"):
        open_images(tmp_path, channels=["DAPI", "RFP"])


def test_a_table_may_name_any_channel_or_none_or_an_image_not_listed(tmp_path):
    screen(tmp_path, "a_w1.tif", "a_w2.tif", "b_w1.tif", "b_w2.tif")
    images = open_images(tmp_path / "a_*")
    table = pd.DataFrame({"image": [str(tmp_path / "a_w2.tif"), "A_w2", "a"], "x": 1, "y": 1})
    assert set(read_picks(table, images.names)["image"]) == {str(tmp_path / "a_w1.tif")}
    assert images.read(Ref(str(tmp_path / "b_w2.tif"))).pixels[:, 0, 0].tolist() == [2, 3]


@pytest.mark.parametrize("pattern", ["{condition}/*_{well}_s*", r"(?P<condition>[^/]+)/p1_(?P<well>\w\d+)"])
def test_a_pattern_reads_well_and_condition(tmp_path, pattern):
    images = open_images(screen(tmp_path, "007/p1_B02_s1.tif", "drug/p1_C11_s1.tif"), pattern=pattern)
    assert images.metadata[["condition", "well"]].to_numpy().tolist() == [["007", "B02"], ["drug", "C11"]]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{well}-{site}", "does not fit B02_s1.tif"),
        ("*", "needs fields"),
        ("{t}_*", "other names"),
        ("(?P<a", "cannot"),
    ],
)
def test_a_bad_pattern_is_refused_at_once(tmp_path, pattern, message):
    with pytest.raises(PicksortError, match=message):
        open_images(screen(tmp_path, "B02_s1.tif"), pattern=pattern)


def test_arrays():
    colour, many = np.zeros((20, 30, 3)), np.zeros((40, 20, 30))
    images = open_images([PLANE, colour, colour.transpose(2, 0, 1)])
    assert [images.read(ref).pixels.shape for ref in images.refs] == [(1, 5, 7), (3, 20, 30), (3, 20, 30)]
    with pytest.raises(BadImageError, match="axes="):
        open_images(many).read(Ref("0"))
    assert open_images({"a": many}, axes="PYX").refs == [Ref("a", series=number) for number in range(40)]
    assert open_images(many, axes="ZYX", z="mean").read(Ref("0")).pixels.shape == (1, 20, 30)


def test_an_empty_set_carries_its_choices_to_the_images_that_a_table_names(stack):
    choices = open_images([], z="each", may_be_empty=True)
    assert len(choices.others(stack[0]).refs) == 6
    assert open_images(stack[0]).reading == Reading()


def test_bad_images_are_named_and_spoil_nothing(tmp_path):
    for name in ("good", "short"):
        write_mrc(PLANE, tmp_path / f"{name}.mrc")
    (tmp_path / "short.mrc").write_bytes((tmp_path / "short.mrc").read_bytes()[:-4])
    (tmp_path / "random.tif").write_bytes(np.random.default_rng(0).bytes(999))
    tifffile.imwrite(tmp_path / "nan.tif", np.where(PLANE == 34, np.nan, PLANE))
    runner = Runner(open_images(tmp_path))
    assert [total for _, total in runner.run(lambda _, image: image.pixels.sum(), "")] == [PLANE.sum()]
    assert [str(item.ref) for item in runner.skipped] == ["nan.tif", "random.tif", "short.mrc"]


def test_the_users_pixel_size_overrides_the_files(tmp_path):
    write_mrc(PLANE, tmp_path / "a.mrc", 1.3)
    images = open_images(open_images(tmp_path), 2.6)
    assert images.read(images.refs[0]).pixel_size == 2.6


def test_a_folder_can_be_listed_again_as_it_fills(tmp_path, stack):
    (tmp_path / "in").mkdir()
    images = open_images(tmp_path / "in", z="max", channels="DAPI,GFP", may_be_empty=True)
    assert images.refs == images.relisted().refs == []
    screen(tmp_path / "in", "a_DAPI.tif")
    (late := tmp_path / "in/b.tif").write_bytes(b"II*\0")
    images = images.relisted()
    before = [images.identity(ref) for ref in images.refs]
    assert before == [images.relisted().identity(ref) for ref in images.refs]
    screen(tmp_path / "in", "a_GFP.tif")
    (tmp_path / "stack.tif").replace(late)
    images = images.relisted().relisted()
    assert [ref.t for ref in images.refs] == [None, 0, 1] and images.identity(images.refs[0]) != before[0]


def test_an_image_that_a_table_names_can_bring_its_other_channels(tmp_path):
    first = screen(tmp_path, "a_w1.tif", "a_w2.tif", "b_w1.tif", "b_w2.tif") / "a_w1.tif"
    assert (
        corners(open_images(first)) == corners(open_images(first, channels=False, all_channels=True)) == [[0]]
    )
    assert corners(open_images(first, all_channels=True)) == [[0, 1]]


def test_arrays_are_described_as_files_are():
    with pytest.warns(SkippedWarning):
        info = describe_images([np.zeros((5, 7)), np.zeros((2, 6, 9)), np.zeros(3)])
    assert info.table[["axes", "width", "height"]].to_numpy().tolist() == [["YX", 7, 5], ["CYX", 9, 6]]
    assert "2D or 3D array" in info.skipped[0].reason and info.notes[-1].startswith("Skipped 2: ")


@pytest.mark.parametrize("suffix", [".mrc", ".mrc.gz"])
def test_a_compressed_mrc_file_counts_as_mrc(suffix):
    assert not join_files([f"/d/a_w1{suffix}", f"/d/a_w2{suffix}"]).order
    assert raster_suffix(f"a{suffix}") == ".mrc"


@pytest.mark.parametrize(
    "name",
    [
        "field_z{z}_ch0{c}.tif",
        "field_w{c}_Z{z:03}.TIF",
        "r01c01f01p{z:02}-ch{c}sk1fk1fl1.tiff",
        "P_A01_T0001F001L01A0{c}Z{z:02}C0{c}.tif",
        "A - 01(fld 1 wv Dye{c} - Filter{c} z {z}).tif",
        "A1_01_{c}_1Z{z}_Dye {c}_001.tif",
        "ZStep_{z}/P_A01_w{c}0123ABCD-0123-4567-89AB-0123456789{z:02}.tif",
    ],
)
def test_one_file_a_plane_is_a_stack(tmp_path, name):
    names = [name.format(z=z, c=c) for z in (8, 9, 10) for c in (1, 2)]
    images = open_images(screen(tmp_path, *names))
    with pytest.raises(BadImageError, match="z-stack of 3 planes: choose `z`"):
        corners(images)
    assert corners(open_images(tmp_path, z="max")) == [[4, 5]]
    assert corners(open_images(images, z=1)) == [[2, 3]]
    assert corners(open_images(tmp_path, z="each")) == [[0, 1], [2, 3], [4, 5]]
    assert corners(open_images(tmp_path / names[2])) == [[2]]
    table = pd.DataFrame({"image": [str(tmp_path / name) for name in names], "x": 1, "y": 1})
    assert set(read_picks(table, images.names)["image"]) == {str(tmp_path / names[0])}


def test_a_stack_grows_as_its_planes_arrive_and_names_a_bad_one(tmp_path):
    images = open_images(screen(tmp_path, "a_z1.tif", "a_z2.tif"), z="sum").relisted()
    assert corners(images) == [[1]]
    tifffile.imwrite(tmp_path / "a_z3.tif", PLANE + 5)
    images = images.relisted()
    assert corners(images) == [[6]] and "(3 planes" in images.notes()[0]
    tifffile.imwrite(tmp_path / "a_z3.tif", PLANE.T)
    with pytest.raises(BadImageError, match=r"a_z3\.tif cannot be used: it differs in size"):
        corners(images)


def test_wells_of_row_z_are_not_planes(tmp_path):
    assert len(open_images(screen(tmp_path, "p_Y01.tif", "p_Z01.tif", "p_Z02.tif")).refs) == 3
