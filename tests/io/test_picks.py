import json
import re
import zipfile

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import roifile
import starfile
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.io import limits
from picksort.io.image_set import open_images
from picksort.io.images import write_mrc
from picksort.io.outputs import Outputs
from picksort.io.picks import picks_files, read_picks, write_picks
from picksort.io.picks.catalogue import WRITTEN
from picksort.io.picks.writing import holds

HEIGHT, WIDTH = 64, 96
ROUNDING = {"box": 0.5, "topaz": 0.5, "cellcounter": 0.5}
STAR = "data_\nloop_\n_rlnCoordinateX\n_rlnCoordinateY\n"


def image(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    write_mrc(pixels, path) if path.suffix == ".mrc" else PIL.Image.fromarray(pixels).save(path)
    return str(path)


def write(picks, target, images=(), **options):
    with Outputs() as outputs:
        write_picks(pd.DataFrame(picks), target, outputs, images, **options)
    return target


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def places(source, *known, **options):
    return read_picks(source, known, must_match=False, **options)[["x", "y"]].to_numpy().tolist()


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    return [image(root / name) for name in ("day1/001.mrc", "day2/001.mrc", "c.v2 é.tif", "1e3.png")]


ROWS = st.tuples(
    st.integers(0, 3),
    st.floats(0, WIDTH - 1),
    st.floats(0, HEIGHT - 1),
    st.floats(0, 1),
    st.sampled_from(["junk", "01", "None", "a & <b>", "=große Zelle", "type-1"]),
)


@pytest.mark.parametrize("format", WRITTEN)
@settings(max_examples=8)
@given(rows=st.lists(ROWS, max_size=8), box=st.integers(5, 40))
def test_round_trip(tmp_path_factory, images, format, rows, box):
    picks = pd.DataFrame(rows, columns=["image", "x", "y", "score", "label"]).astype({"label": str})
    picks = picks.assign(image=[images[row[0]] for row in rows]).astype(
        {"image": str, "x": float, "y": float, "score": float}
    )
    target = write(picks, tmp_path_factory.mktemp("out") / "picks", images, format=format, box=box)
    back = read_picks(target, images, format=format)
    expected = picks if holds(format, "label") else picks[picks["label"] != "junk"]
    assert len(back) == len(expected)
    keys = ["image", "label"] if holds(format, "label") and len(back) else ["image"]
    back, expected = (table.sort_values(keys, kind="stable") for table in (back, expected))
    assert back[keys].to_numpy().tolist() == expected[keys].to_numpy().tolist()
    np.testing.assert_allclose(back[["x", "y"]], expected[["x", "y"]], atol=ROUNDING.get(format, 1e-4) + 1e-9)
    if holds(format, "score") and len(back):
        np.testing.assert_allclose(back["score"], expected["score"], atol=1e-6)


@pytest.mark.parametrize("format", ["csv", "star", "roiset", "cellcounter", "napari", "geojson"])
@pytest.mark.parametrize("axes", ["TZCYX", "TYX", "ZYX"])
def test_times_and_planes_round_trip(tmp_path, format, axes):
    path = str(tmp_path / "a.tif")
    tifffile.imwrite(
        path, np.zeros((*(3, 4, 2)[: len(axes) - 2], 8, 9), "u1"), imagej=True, metadata={"axes": axes}
    )
    picks = {"image": path, "x": [1.0, 2.0], "y": 3.0} | {
        name: [0.0, 2.0] for name in "tz" if name.upper() in axes
    }
    back = read_picks(write(picks, tmp_path / "out", format=format), [path], format=format)
    pd.testing.assert_frame_equal(back[list(picks)], pd.DataFrame(picks))
    assert set(back) - {"label"} == set(picks)


def test_a_format_that_would_merge_planes_is_refused(tmp_path):
    with pytest.raises(PicksortError, match="differ in t, which the format box cannot record"):
        write({"image": "a", "x": 1.0, "y": 1.0, "t": [0, 1]}, tmp_path / "a.box", box=9)


class TestRowOrder:
    @pytest.mark.parametrize(
        ("name", "text", "mirrored"),
        [
            ("a_autopick.star", STAR + "70 20\n", {".tif"}),
            ("a.box", "65\t15\t11\t11\n", {".tif", ".png"}),
            ("a.cbox", "65 15 10 10 0.9\n", {".tif", ".png"}),
            ("a.txt", "image_name\tx_coord\ty_coord\na\t70\t20\n", set()),
            ("a.geojson", '{"type": "Point", "coordinates": [70.5, 20.5]}', {".mrc"}),
            ("a.spi", " ;\n    1 2 71.0 21.0\n", set()),
        ],
    )
    @pytest.mark.parametrize("suffix", [".mrc", ".tif", ".png"])
    def test_each_programs_own(self, tmp_path, name, text, mirrored, suffix):
        path = image(tmp_path / f"images/a{suffix}")
        picks = read_picks(saved(tmp_path / name, text), [path])
        assert picks[["image", "x", "y"]].to_numpy().tolist() == [
            [path, 70, 43 if suffix in mirrored else 20]
        ]

    def test_a_tiff_that_is_not_there_cannot_be_mirrored(self, tmp_path):
        with pytest.raises(PicksortError, match="`images`"):
            write({"image": ["gone.tif"], "x": 1.0, "y": 2.0}, tmp_path / "a.star")


class TestMatching:
    def test_equal_file_names_keep_their_own_picks(self, tmp_path, images):
        picks = {"image": [images[0]] * 3 + [images[1]] * 5, "x": 1.0, "y": 2.0}
        for name in ("a.csv", "a.star", "a.box"):
            back = read_picks(write(picks, tmp_path / name, box=4), images)
            assert back["image"].tolist() == picks["image"]
        with pytest.raises(PicksortError, match="could mean"):
            read_picks(saved(tmp_path / "001.box", "1 1 4 4"), images)

    def test_no_match_at_all_is_an_error(self, tmp_path, images):
        with pytest.raises(PicksortError, match=r"1 of the 1 image names .* match none"):
            read_picks(saved(tmp_path / "other_autopick.star", STAR + "1 2\n"), images[:1])

    def test_a_file_of_any_name_is_about_the_only_image(self, tmp_path, images):
        assert (
            read_picks(saved(tmp_path / "clicks.box", "1 1 4 4"), images[:1])["image"].tolist() == images[:1]
        )

    def test_the_image_beside_a_file_wins_over_a_namesake_but_a_preview_does_not(self, tmp_path):
        known, beside = image(tmp_path / "day2/a.mrc"), image(tmp_path / "day1/a.mrc")
        assert read_picks(saved(tmp_path / "day1/a.box", "1 1 4 4"), [known])["image"][0] == beside
        image(tmp_path / "boxes/a.png")
        assert read_picks(saved(tmp_path / "boxes/a.box", "1 1 4 4"), [known])["image"][0] == known

    def test_a_folder_of_several_formats_is_refused(self, tmp_path):
        saved(tmp_path / "EMAN/a.box", "1 1 4 4")
        saved(tmp_path / "STAR/a.star", STAR + "3 3")
        with pytest.raises(PicksortError, match="several formats"):
            read_picks(tmp_path)
        assert places(tmp_path, format="eman") == [[3, 3]]


class TestRelion:
    def test_empty_against_unreadable(self, tmp_path):
        assert places(saved(tmp_path / "a.star", STAR)) == places(saved(tmp_path / "b.star", "data_\n")) == []
        for text, message in (("x,y\n1,2", "not a STAR"), ("data_\nloop_\n_rlnA\n1\n", "holds no picks")):
            with pytest.raises(PicksortError, match=message):
                read_picks(saved(tmp_path / "c.star", text))

    def test_in_a_project_names_and_folders_are_relions(self, tmp_path):
        (tmp_path / "project").mkdir()
        project = saved(tmp_path / "project/default_pipeline.star", "").parent
        far = image(tmp_path / "scratch/job002/Movies/day1/a.mrc")
        (project / "MotionCorr").symlink_to(tmp_path / "scratch")
        target = write({"image": [far], "x": 1.0, "y": 2.0}, project / "Ours/picks.star")
        assert starfile.read(target).to_numpy().tolist() == [
            ["MotionCorr/job002/Movies/day1/a.mrc", "Ours/picks/Movies/day1/a_autopick.star"]
        ]
        assert read_picks(target)["image"].tolist() == [str(project / "MotionCorr/job002/Movies/day1/a.mrc")]
        assert read_picks(target, [far])["image"].tolist() == [far]

    def test_relion_does_not_see_counter_examples(self, tmp_path, images):
        picks = {"image": images[0], "x": [1.0, 2.0], "y": 3.0, "label": ["Junk", ""]}
        file = picks_files(write(picks, tmp_path / "a.star"), images[:1])[1]
        assert starfile.read(file)["rlnCoordinateX"].tolist() == [2]
        assert read_picks(tmp_path / "a.star")["label"].tolist() == ["", "Junk"]

    def test_the_list_of_relion_3(self, tmp_path):
        names = [f"MotionCorr/job002/Movies/{name}.mrc" for name in "ab"]
        paths = [image(tmp_path / name) for name in names]
        saved(tmp_path / "CtfFind/job003/mics.star", "data_\nloop_\n_rlnMicrographName\n" + "\n".join(names))
        saved(tmp_path / "ManualPick/job004/Movies/b_manualpick.star", STAR + "5 6\n")
        listing = saved(
            tmp_path / "ManualPick/job004/coords_suffix_manualpick.star", "CtfFind/job003/mics.star\n"
        )
        for source in (listing, listing.parent):
            assert read_picks(source).to_numpy().tolist() == [[paths[1], 5, 6]]

    def test_picks_in_a_tomogram_are_refused(self, tmp_path):
        with pytest.raises(PicksortError, match="tomogram"):
            places(saved(tmp_path / "a.star", STAR + "_rlnCoordinateZ\n1 2 30\n"))


class TestLightMicroscopy:
    def test_napari_is_row_first_and_skips_the_channel(self, tmp_path):
        path = str(tmp_path / "a.tif")
        tifffile.imwrite(path, np.zeros((3, 2, 8, 9), "u1"), imagej=True, metadata={"axes": "ZCYX"})
        for axes, row in ((4, "2.0,1.0,4.5,7.25"), (3, "2.0,4.5,7.25")):
            header = ",".join(f"axis-{number}" for number in range(axes))
            file = saved(tmp_path / "Points.csv", f"index,{header}\n0.0,{row}\n")
            assert read_picks(file, [path]).to_dict("records") == [
                {"image": path, "x": 7.25, "y": 4.5, "z": 2}
            ]
        assert read_picks(file, open_images(path, axes="TCYX").names)["t"].tolist() == [2]

    def test_qupath_counts_from_the_corner_and_its_search_region_is_no_cell(self, tmp_path):
        def feature(kind, geometry, places, name):
            properties = {"objectType": kind, "classification": name}
            return {
                "type": "Feature",
                "geometry": {"type": geometry, "coordinates": places},
                "properties": properties,
            }

        features = [
            feature("annotation", "Polygon", [[[0, 0], [90, 0], [90, 60], [0, 0]]], None),
            feature(
                "cell", "Polygon", [[[10, 20], [14, 20], [14, 22], [10, 22], [10, 20]]], {"names": ["a", "b"]}
            ),
            feature("annotation", "MultiPoint", [[0.5, 1.5]], {"name": "junk"}),
        ]
        for content in (features, {"type": "FeatureCollection", "features": features}):
            picks = read_picks(saved(tmp_path / "a.geojson", json.dumps(content)), must_match=False)
            assert picks[["x", "y", "label"]].to_numpy().tolist() == [[11.5, 20.5, "a: b"], [0, 1, "junk"]]

    def test_yolo_finds_its_images_and_class_names(self, tmp_path):
        path = image(tmp_path / "images/train/a.png")
        saved(tmp_path / "classes.txt", "round\nlong\n")
        saved(tmp_path / "labels/train/a.txt", "1 0.75 0.25 0.125 0.1 0.9\n0 0 0 0.5 0 0.5 0.5 0 0.5\n")
        picks = read_picks(tmp_path / "labels")
        assert picks[["image", "x", "y", "label"]].to_numpy().tolist() == [
            [path, 71.5, 15.5, "long"],
            [path, 23.5, 15.5, "round"],
        ]
        assert picks["score"][0] == 0.9 and picks["diameter"][0] == 12

    def test_yolo_keeps_class_numbers(self, tmp_path, images):
        write(
            {"image": images[0], "x": 1.0, "y": 2.0, "label": ["10", "2"]},
            tmp_path / "a.txt",
            format="yolo",
            box=8,
        )
        assert [line.split()[0] for line in (tmp_path / "a.txt").read_text().splitlines()] == ["10", "2"]

    def test_cell_counter_with_an_unescaped_name(self, tmp_path):
        text = (
            "<CellCounter_Marker_File><Image_Filename>b.tif</Image_Filename><Marker_Type><Type>2</Type>"
            "<Name>small & <5</Name><Marker><MarkerX>3</MarkerX><MarkerY>4</MarkerY><MarkerZ>1</MarkerZ></Marker>"
            "</Marker_Type></CellCounter_Marker_File>"
        )
        known = [image(tmp_path / "raw" / name) for name in ("a.tif", "b.tif")]
        picks = read_picks(saved(tmp_path / "counts.xml", text), known)
        assert picks.to_numpy().tolist() == [[known[1], 3, 4, "small & <5"]]
        with pytest.raises(PicksortError, match="cut short"):
            read_picks(saved(tmp_path / "counts.xml", text[:-30]), known)

    def test_the_counters_of_a_multi_point_roi_are_its_labels(self, tmp_path):
        roi = roifile.ImagejRoi.frompoints([[1, 2], [3, 4]], name="0002-0001")
        roi.roitype, roi.counters = roifile.ROI_TYPE.POINT, np.array([0, 3], "u1")
        roi.tofile(tmp_path / "a.roi")
        assert read_picks(tmp_path / "a.roi", must_match=False)["label"].tolist() == ["0", "3"]

    @pytest.mark.parametrize(
        ("name", "counters", "label"),
        [("junk", [1, 2], "junk"), ("Junk-1", [0, 0], "junk"), ("dead", [1, 1], "dead")],
    )
    def test_a_name_that_the_user_gave_wins_over_the_counter(self, tmp_path, name, counters, label):
        roi = roifile.ImagejRoi.frompoints([[1, 2], [3, 4]], name=name)
        roi.roitype, roi.counters = roifile.ROI_TYPE.POINT, np.array(counters, "u1")
        roi.tofile(tmp_path / "a.roi")
        assert read_picks(tmp_path / "a.roi", must_match=False)["label"].tolist() == [label] * 2


class TestMasks:
    @pytest.fixture
    def labels(self):
        labels = np.zeros((HEIGHT, WIDTH), np.uint16)
        labels[10:13, 20:25], labels[40:50, 70:80] = 7, 300
        return labels

    @pytest.mark.parametrize("kind", ["numbered", "binary", "coloured"])
    def test_cellposes_masks_lie_among_the_images(self, tmp_path, labels, kind):
        path = image(tmp_path / "a.tif")
        coloured = np.dstack([labels == 7, labels == 300, labels == 7]).astype("u1") * 200
        pixels = {"numbered": labels, "binary": labels > 0, "coloured": coloured}[kind]
        PIL.Image.fromarray(pixels).save(tmp_path / "a_cp_masks.png")
        assert open_images(tmp_path).names == [path]
        picks = read_picks(tmp_path, [path]).sort_values("x")
        assert picks[["image", "x", "y"]].to_numpy().tolist() == [[path, 22, 11], [path, 74.5, 44.5]]
        assert picks["diameter"].max() == pytest.approx(11.28, abs=0.01)

    def test_stardists_masks_have_the_images_names(self, tmp_path, labels):
        path = image(tmp_path / "images/a.tif")
        (tmp_path / "masks").mkdir()
        tifffile.imwrite(tmp_path / "masks/a.tif", labels)
        assert set(read_picks(tmp_path / "masks")["image"]) == {path}

    def test_an_object_in_3d_counts_once_but_once_a_time(self, tmp_path, labels):
        stack = np.stack([labels] * 5) * (np.arange(5) < 3)[:, None, None].astype("u2")
        tifffile.imwrite(tmp_path / "a_masks.tif", stack)
        tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
        assert read_picks(tmp_path / "a_masks.tif")["z"].tolist() == [1, 1]
        tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TYX"})
        assert read_picks(tmp_path / "a_masks.tif")["t"].tolist() == [0, 0, 1, 1, 2, 2]

    def test_a_picture_a_wrong_size_and_a_pickle_are_refused(self, tmp_path, labels):
        path = image(tmp_path / "a.png")
        tifffile.imwrite(tmp_path / "noise.tif", np.random.default_rng(0).integers(0, 99, labels.shape, "u1"))
        tifffile.imwrite(tmp_path / "small.tif", labels[::2, ::2])
        saved(tmp_path / "a_seg.npy", "")
        for name, message in {
            "noise.tif": "like a picture",
            "small.tif": "48 x 32 px",
            "a_seg.npy": "pickle",
        }.items():
            with pytest.raises(PicksortError, match=message):
                read_picks(tmp_path / name, [path])


class TestRealFiles:
    def test_cryolos_box_and_star_agree(self, shared):
        star = shared("formats/cryolo/TcdA1-0018_frames.star")
        expected = starfile.read(star)[["rlnCoordinateX", "rlnCoordinateY"]].to_numpy().tolist()
        assert places(star) == places(star.with_suffix(".box")) == expected
        assert "score" not in read_picks(star, must_match=False)

    def test_cbox_is_cut_at_cryolos_threshold_unless_all_are_wanted(self, shared):
        path = shared("formats/cryolo/TcdA1-0018_frames_sum.cbox")
        table = starfile.read(path)["cryolo"]
        expected = table[["CoordinateX", "CoordinateY"]].to_numpy() + 110
        np.testing.assert_allclose(places(path, weak=True), expected)
        np.testing.assert_allclose(places(path), expected[table["Confidence"] >= 0.3])

    @pytest.mark.parametrize(
        "name",
        [
            "relion5/20170629_00021_frameImage_autopick.star",
            "relion5/20170629_00021_frameImage_manualpick.star",
            "relion/relion5.star",
            "relion/sample_particles_relion30.star",
            "relion/sample_particles_relion31.star",
        ],
    )
    def test_relion(self, shared, name):
        table = list(starfile.read(shared(f"formats/{name}"), always_dict=True).values())[-1]
        np.testing.assert_allclose(
            places(shared(f"formats/{name}")), table[["rlnCoordinateX", "rlnCoordinateY"]]
        )

    def test_relions_lists(self, shared):
        picks = read_picks(shared("formats/relion5/manualpick.star"), must_match=False)
        assert picks.iloc[0].tolist() == ["MotionCorr/job002/Movies/20170629_00021_frameImage.mrc", 2207, 547]
        with pytest.raises(PicksortError, match=r"00022_frameImage_autopick\.star, which cannot be found"):
            places(shared("formats/relion5/autopick.star"))

    def test_topaz(self, shared):
        path = shared("formats/topaz/particles.txt")
        assert (
            read_picks(path, must_match=False).to_numpy().tolist() == pd.read_table(path).to_numpy().tolist()
        )

    def test_spider(self, shared):
        for path in shared("formats/spider").glob("*.dat"):
            np.testing.assert_allclose(places(path), np.loadtxt(path, comments=";")[:, 2:4] - 1)

    def test_rois(self, shared):
        folder = shared("formats/roi")
        np.testing.assert_allclose(
            places(folder / "multipoint.roi"), roifile.roiread(folder / "multipoint.roi").coordinates()
        )
        assert places(folder / "rectangle.roi") == [[64, 36.5]] and places(folder / "oval.roi") == [
            [113.5, 76]
        ]
        from matplotlib.path import Path as Outline

        grid = np.mgrid[:707, :707].reshape(2, -1).T[::3]
        roi = roifile.roiread(folder / "EduROIs_RoiSet.zip")[0]
        inside = grid[Outline(roi.coordinates()[::4]).contains_points(grid + 0.5)]
        found = places(folder / "EduROIs_RoiSet.zip")
        assert len(found) == 4
        np.testing.assert_allclose(found[0], inside.mean(axis=0), atol=0.4)

    def test_cell_counter(self, shared):
        from xml.etree import ElementTree

        path = next(shared("formats/cellcounter_xml").glob("*.xml"))
        expected = [
            [float(marker.findtext("MarkerX")), float(marker.findtext("MarkerY")), kind.findtext("Type")]
            for kind in ElementTree.parse(path).iter("Marker_Type")
            for marker in kind.iter("Marker")
        ]
        assert read_picks(path, must_match=False)[["x", "y", "label"]].to_numpy().tolist() == expected


def test_spider_columns_that_touch_or_follow_a_particle_number(tmp_path):
    assert places(saved(tmp_path / "a.dat", "   1 2-0.11000E+02-0.20000E+01\n")) == [[-12, -3]]
    assert places(saved(tmp_path / "a.dat", " ;spi\n 1 3 1 11 21\n 2 3 2 31 41\n")) == [[10, 20], [30, 40]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.box", "1 2 3\n", "row 1: it needs at least 4"),
        ("a.box", "1 2 three 4\n", "'three'"),
        ("a.spi", "1 3 4 5\n", "line 1"),
        ("a.geojson", '{"type": "Feature"}', "not a GeoJSON"),
        ("a.geojson", "[" * 100_000, "not a GeoJSON"),
        ("a.roi", "Iout", "not an ImageJ ROI"),
        ("a.zip", "PK", "not a set of ImageJ ROIs"),
        ("a.cs", "text", "not a cryoSPARC"),
        ("a.csv", "image,x,y,z\na,1,2,0.5\n", "z cannot be 0.5"),
        ("a.csv", "image,x,y\na,1e300,2\n", "x cannot be"),
        ("a.pdf", "%PDF", "no format of picks"),
    ],
)
def test_damage_is_explained(tmp_path, name, text, message):
    with pytest.raises(PicksortError, match=re.escape(message)):
        places(saved(tmp_path / name, text))


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(PicksortError, match="past the limit of 10 rows"):
        places(saved(tmp_path / "a.csv", "image,x,y\n" + "a,1,2\n" * 2000))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.roi", bytes(2 << 20))
    with pytest.raises(PicksortError, match="unpacks to more than the limit"):
        places(tmp_path / "a.zip")


@pytest.mark.parametrize("name", ["a.csv", "a.star", "a.xlsx", "a.geojson"])
def test_a_stream_of_tables_gives_what_one_table_gives(tmp_path, images, name):
    first = pd.DataFrame({"image": [images[0], images[1], images[1]], "x": [1.5, 2.5, 3.5], "y": 4.0})
    tables = [
        first[:0],
        first[:2],
        first[2:],
        pd.DataFrame({"image": images[2], "t": [0], "x": 5.5, "y": 6.0}),
    ]
    with Outputs() as outputs:
        write_picks(iter(tables), tmp_path / "stream" / name, outputs, images)
    write(pd.concat(tables), tmp_path / "whole" / name, images)
    stream, whole = (read_picks(tmp_path / folder / name, images) for folder in ("stream", "whole"))
    pd.testing.assert_frame_equal(stream, whole, check_like=True)
    assert len(stream) == 4


@pytest.mark.parametrize("format", ["star", "box"])
def test_no_name_leads_a_file_out_of_its_folder(tmp_path, format):
    names = ["../../a.mrc", "/data/b.mrc", r"C:\x\..\..\c.mrc", "job001/../../d"]
    files = picks_files(tmp_path / "out", names, format)
    assert len(set(files)) >= len(names) and all(tmp_path / "out" in file.resolve().parents for file in files)


@pytest.mark.parametrize(("name", "text"), [("a.box", "1 1 4 4"), ("a_autopick.star", STAR + "3 3")])
def test_no_image_is_counted_twice_from_a_folder(tmp_path, name, text):
    path = image(tmp_path / "raw/a.mrc")
    for folder in ("picks", "picks/.ipynb_checkpoints"):
        saved(tmp_path / folder / name, text)
    assert places(tmp_path / "picks", path) == [[3, 3]]
    saved(tmp_path / "picks/old" / name, text)
    with pytest.raises(PicksortError, match="are both about"):
        places(tmp_path / "picks", path)


@pytest.mark.parametrize("format", [name for name in WRITTEN if name not in ("csv", "particles", "topaz")])
def test_a_folder_holds_only_the_latest_result(tmp_path, images, format):
    picks = pd.DataFrame({"image": images, "x": 5.0, "y": 7.0, "label": "cell"})
    others = [write(picks, tmp_path / "out/all.csv"), saved(tmp_path / "out/notes.txt", "mine")]
    write(picks, tmp_path / "out", format=format, box=4)
    write(picks[2:].drop(columns="label"), tmp_path / "out", format=format, box=4)
    left = {file for file in (tmp_path / "out").rglob("[!.]*") if file.is_file()}
    assert left == {*others, *picks_files(tmp_path / "out", images[2:], format)}
