import bz2
import gzip
import re
import struct
import sys
import tracemalloc
import zlib
from types import SimpleNamespace

import imagecodecs
import mrcfile
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.io.images import extras, open_mrc, read_image, read_layouts, tiff, write_mrc
from picksort.io.rasters import write_raster

RAMP = np.add.outer(np.arange(31), np.arange(45) * 5)  # 0 to 250, with odd sides.


def counting(*shape, dtype=np.uint16):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def mrc(path, pixels, patches=(), pixel_size=1.3):
    with mrcfile.new(path, pixels, overwrite=True) as file:
        file.voxel_size = pixel_size
    content = bytearray(path.read_bytes())
    for at, new in dict(patches).items():
        content[at : at + len(new)] = new
    path.write_bytes(content)
    return path


def assert_pixels(image, expected):
    np.testing.assert_array_equal(image.pixels, np.reshape(expected, (-1, *np.shape(expected)[-2:])))
    assert image.pixels.dtype.isnative and image.pixels.flags.writeable


class TestMrc:
    @pytest.mark.parametrize("dtype", ["<i2", ">i2", "<u2", "<f2", "<f4", ">f4"])
    def test_modes_and_byte_orders(self, tmp_path, dtype):
        image = read_image(mrc(tmp_path / "a.mrc", RAMP.astype(dtype)))
        assert_pixels(image, RAMP)
        assert image.pixel_size == pytest.approx(1.3)

    @pytest.mark.parametrize(
        "patch",
        [
            {208: b"MAP\0"},
            {208: bytes(4)},
            {212: b"D\0\0\0"},
            {212: b"D   "},
            {212: bytes(4)},
            {212: b"\x11\x11"},
        ],
    )
    def test_faulty_tags_and_stamps(self, tmp_path, patch):
        assert_pixels(read_image(mrc(tmp_path / "a.mrc", RAMP.astype("f4"), patch)), RAMP)

    @pytest.mark.parametrize("values", [RAMP, RAMP - 128])
    def test_bytes_are_read_with_the_sign_that_makes_them_smooth(self, tmp_path, values):
        path = mrc(tmp_path / "a.mrc", values.astype(np.int8))
        assert_pixels(read_image(path), values)
        np.testing.assert_array_equal(open_mrc(path)[0][0], values)

    def test_signed_bytes_at_both_ends_stay_signed(self, tmp_path, shared):
        path = shared("faults/neighbours/misc/signed.mrc")
        assert_pixels(read_image(path), mrcfile.read(path))
        noise = np.random.default_rng(0).normal(0, 5, RAMP.shape)
        for level in (100, 120, 128):
            values = (np.where(RAMP > 99, level, -level) + noise).clip(-128, 127).astype(np.int8)
            assert_pixels(read_image(mrc(tmp_path / "a.mrc", values)), values)

    def test_a_header_range_past_127_means_unsigned(self, tmp_path):
        values = np.where(RAMP > 99, 255, 0).astype(np.uint8)
        path = mrc(tmp_path / "a.mrc", values.view(np.int8), {76: struct.pack("<ff", 0, 255)})
        assert_pixels(read_image(path), values)

    @pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint32])
    def test_a_narrow_index_does_not_overflow(self, tmp_path, kind):
        stack = counting(200, 11, 13)
        assert_pixels(read_image(Ref(str(mrc(tmp_path / "a.mrcs", stack)), kind(199))), stack[199])

    def test_imods_flag_settles_the_sign(self, tmp_path):
        path = mrc(tmp_path / "a.mrc", RAMP.astype(np.int8), {152: struct.pack("<ii", 1146047817, 1)})
        assert_pixels(read_image(path), RAMP.astype(np.int8))

    def test_half_bytes_with_padded_rows(self, tmp_path):
        packed = np.array([[0x21, 0x03], [0xFE, 0x0D]], np.uint8).view(np.int8)
        path = mrc(tmp_path / "a.mrc", packed, {0: struct.pack("<i", 3), 12: struct.pack("<i", 101)})
        assert_pixels(read_image(path), [[1, 2, 3], [14, 15, 13]])

    def test_imods_colour(self, tmp_path):
        path = mrc(tmp_path / "a.mrc", counting(2, 12, dtype="i1"), {0: struct.pack("<i", 4), 12: b"\x10"})
        assert_pixels(read_image(path), counting(2, 4, 3).transpose(2, 0, 1))

    def test_bytes_after_the_pixels_are_passed_over(self, tmp_path):
        path = mrc(tmp_path / "a.mrc", RAMP.astype("f4"))
        path.write_bytes(path.read_bytes() + bytes(100))
        assert_pixels(read_image(path), RAMP)

    def test_big_endian_bytes_with_no_stamp(self, tmp_path):
        values = counting(5, 7, dtype="i1")
        sizes = {0: struct.pack(">iii", 7, 5, 1), 212: bytes(4)}
        assert_pixels(read_image(mrc(tmp_path / "a.mrc", values, sizes)), values)

    def test_an_extended_header_is_passed_over(self, tmp_path):
        with mrcfile.new(tmp_path / "a.mrc", RAMP.astype("f4")) as file:
            file.set_extended_header(np.ones(333, np.uint8))
        assert_pixels(read_image(tmp_path / "a.mrc"), RAMP)

    @pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2)])
    def test_compressed(self, tmp_path, suffix, module):
        stack, path = counting(3, 5, 7), tmp_path / f"a.mrcs.{suffix}"
        path.write_bytes(module.compress(mrc(tmp_path / "a.mrcs", stack).read_bytes()))
        assert_pixels(read_image(Ref(str(path), series=2)), stack[2])
        np.testing.assert_array_equal(open_mrc(path)[0], stack)

    @pytest.mark.parametrize(("written", "read"), [(0, None), (1, None), (1.001, 1.001)])
    def test_a_placeholder_is_an_unknown_pixel_size(self, tmp_path, written, read):
        path = mrc(tmp_path / "a.mrc", RAMP.astype("f4"), pixel_size=written)
        assert read_image(path).pixel_size == open_mrc(path)[1] == read

    @pytest.mark.parametrize("name", ["a.mrc", "a.tif"])
    def test_our_own_1_angstrom_is_meant(self, tmp_path, name):
        write_raster(RAMP[None], tmp_path / name, 1.0)
        assert read_image(tmp_path / name).pixel_size == 1

    @pytest.mark.parametrize(
        ("name", "shape", "advice"),
        [
            ("a.mrc", (3, 2048, 2050), "movie: correct its motion"),
            ("a.mrcs", (3, 2048, 2050), "movie: correct its motion"),
            ("a.mrc", (9, 20, 30), "tomogram"),
            ("a.st", (9, 20, 30), "tilt series"),
        ],
    )
    def test_movies_and_tomograms_are_recognised(self, tmp_path, name, shape, advice):
        mrcfile.new_mmap(tmp_path / name, shape, mrc_mode=0).close()
        with pytest.raises(BadImageError, match=advice):
            read_image(tmp_path / name)

    @given(height=st.integers(1, 9), width=st.integers(1, 9), size=st.floats(0.1, 1000))
    def test_what_we_write_reads_back_here_and_in_mrcfile(self, tmp_path_factory, height, width, size):
        path, pixels = tmp_path_factory.mktemp("mrc") / "a.mrc", counting(height, width, dtype="f4")
        write_mrc(pixels, path, size)
        assert_pixels(read_image(path), mrcfile.read(path))
        assert_pixels(read_image(path), pixels)
        assert read_image(path).pixel_size == pytest.approx(size, rel=1e-5)


class TestTiff:
    @pytest.mark.parametrize("kind", ["imagej", "ome"])
    def test_the_metadata_says_whether_three_planes_are_channels_or_depths(self, tmp_path, kind):
        pixels = counting(3, 64, 80)
        for axes in ("CYX", "ZYX"):
            tifffile.imwrite(tmp_path / f"{axes}.tif", pixels, metadata={"axes": axes}, **{kind: True})
        assert_pixels(read_image(tmp_path / "CYX.tif"), pixels)
        with pytest.raises(BadImageError, match="z-stack of 3 planes: choose `z`"):
            read_image(tmp_path / "ZYX.tif")
        assert_pixels(read_image(tmp_path / "ZYX.tif", axes="cyx"), pixels)
        assert_pixels(read_image(tmp_path / "CYX.tif", axes="ZYX", z=1), pixels[1])

    def test_untagged_pages_are_not_guessed(self, tmp_path):
        tifffile.imwrite(tmp_path / "a.tif", counting(5, 6, 7), metadata=None)
        with pytest.raises(BadImageError, match="does not say what they are"):
            read_image(tmp_path / "a.tif")
        with pytest.raises(BadImageError, match="5 x 6 x 7, which the axes TZYX do not fit"):
            read_image(tmp_path / "a.tif", axes="TZYX")

    @pytest.mark.parametrize(
        "options",
        [
            {"imagej": True},
            {"imagej": True, "truncate": True, "byteorder": ">"},
            {"ome": True, "compression": "zlib", "tile": (16, 16), "bigtiff": True},
            {"compression": "lzw", "predictor": True},
        ],
    )
    def test_every_plane_of_a_hyperstack(self, tmp_path, monkeypatch, options):
        monkeypatch.setattr(tiff, "_REMEMBERED_FROM", 0)
        pixels, path = counting(2, 5, 2, 17, 21), str(tmp_path / "a.tif")
        tifffile.imwrite(path, pixels, metadata={"axes": "TZCYX"}, **options)
        for t, z in np.ndindex(2, 5):
            assert_pixels(read_image(Ref(path, t=t, z=z)), pixels[t, z])
        for how in ("max", "min", "mean", "sum"):
            assert_pixels(read_image(Ref(path, t=1), z=how), getattr(np, how)(pixels[1], axis=0))
        assert_pixels(read_image(Ref(path, t=1), z="middle"), pixels[1, 2])
        with pytest.raises(BadImageError, match="needs the column t"):
            read_image(path, z=0)
        with pytest.raises(BadImageError, match="no number 5"):
            read_image(Ref(path, t=0), z=5)

    def test_series_have_their_own_pixel_sizes(self, tmp_path):
        with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
            file.write(counting(5, 7), metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
            file.write(counting(9, 8), metadata={"PhysicalSizeX": 3.0, "PhysicalSizeXUnit": "nm"})
        assert [layout.pixel_size for layout in read_layouts(tmp_path / "a.ome.tif")] == [5000, 30]
        assert_pixels(read_image(Ref(str(tmp_path / "a.ome.tif"), series=1)), counting(9, 8))

    @pytest.mark.parametrize(
        ("options", "size"),
        [
            ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, 2500),
            ({"imagej": True, "resolution": (4, 2), "metadata": {"unit": "micron"}}, None),
            ({"imagej": True, "resolution": (0.5, 0.5), "metadata": {"unit": r"\u00C5"}}, 2),
            ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": r"\u00B5m"}}, 2500),
            ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "micron"}}, None),
            ({"ome": True, "metadata": {"PhysicalSizeX": 352.7778}}, None),
            ({"ome": True, "metadata": {"PhysicalSizeX": 1.5, "PhysicalSizeXUnit": "Å"}}, 1.5),
            ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
            ({"resolution": (5e7, 5e7), "resolutionunit": "centimeter"}, 2),
        ],
    )
    def test_pixel_sizes(self, tmp_path, options, size):
        tifffile.imwrite(tmp_path / "a.tif", counting(5, 7), **options)
        assert read_image(tmp_path / "a.tif").pixel_size == size

    def test_each_file_of_an_ome_set_gives_only_its_own_plane(self, tmp_path):
        planes = "".join(
            f'<TiffData FirstC="{c}" PlaneCount="1"><UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
            for c in range(2)
        )
        for c in range(2):
            description = (
                f'<?xml version="1.0"?><OME UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" '
                f'SizeX="7" SizeY="5" SizeC="2" SizeZ="1" SizeT="1" Type="uint16">{planes}</Pixels></Image></OME>'
            )
            tifffile.imwrite(
                tmp_path / f"{c}.ome.tif", counting(5, 7) + c, description=description, metadata=None
            )
        assert_pixels(read_image(tmp_path / "1.ome.tif"), counting(5, 7) + 1)

    def test_a_display_table_is_ignored_but_a_true_palette_is_looked_up(self, tmp_path):
        pixels, green = counting(5, 7, dtype="u1"), np.outer([0, 257, 0], np.arange(256)).astype("u2")
        tifffile.imwrite(tmp_path / "a.tif", pixels, colormap=green)
        assert_pixels(read_image(tmp_path / "a.tif"), pixels)
        palette = np.random.default_rng(0).integers(0, 65535, (3, 256), "u2")
        tifffile.imwrite(tmp_path / "b.tif", pixels, colormap=palette)
        assert_pixels(read_image(tmp_path / "b.tif"), palette[:, pixels])

    def test_channels_stored_as_samples_all_stay(self, tmp_path):
        pixels = np.stack([counting(5, 7), counting(5, 7), np.zeros((5, 7), "u2")])
        tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="minisblack", planarconfig="separate")
        assert_pixels(read_image(tmp_path / "a.tif"), pixels)

    @pytest.mark.parametrize("shape", [(1, 9, 11), (9, 11, 1), (1, 1, 9, 11, 1)])
    @pytest.mark.parametrize("options", [{}, {"compression": "zlib"}])
    @pytest.mark.parametrize("dtype", ["?", "f2", "i4", "f8"])
    def test_axes_of_length_one_do_not_count(self, tmp_path, shape, options, dtype):
        tifffile.imwrite(tmp_path / "a.tif", counting(*shape, dtype=dtype), **options)
        assert_pixels(read_image(tmp_path / "a.tif"), counting(9, 11, dtype=dtype))

    def test_a_thumbnail_is_not_a_series(self, tmp_path):
        with tifffile.TiffWriter(tmp_path / "a.tif") as file:
            file.write(counting(50, 70), metadata=None)
            file.write(counting(6, 6, 3, dtype="u1"), subfiletype=1, metadata=None)
        assert_pixels(read_image(tmp_path / "a.tif"), counting(50, 70))

    def test_a_movie_is_recognised(self, tmp_path):
        tifffile.imwrite(
            tmp_path / "a.tif", np.zeros((2, 3000, 3100), "u1"), compression="zstd", metadata=None
        )
        with pytest.raises(BadImageError, match="movie"):
            read_image(tmp_path / "a.tif")

    @pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
    def test_a_small_movie_is_known_by_its_noise(self, tmp_path, dtype):
        frames = np.random.default_rng(0).poisson(1, (12, 300, 310)).astype(dtype)
        tifffile.imwrite(tmp_path / "a.tif", frames)
        with pytest.raises(BadImageError, match=r"12 frames\. It looks like a movie[^`]*$"):
            read_image(tmp_path / "a.tif")
        tifffile.imwrite(tmp_path / "a.tif", frames, imagej=True, metadata={"axes": "ZYX"})
        with pytest.raises(BadImageError, match=r"correct its motion first.*choose `z`"):
            read_image(tmp_path / "a.tif")
        tifffile.imwrite(tmp_path / "b.tif", frames + np.arange(310, dtype="u2") // 8)
        with pytest.raises(BadImageError, match="choose `z`"):
            read_image(tmp_path / "b.tif")


class TestPictures:
    @pytest.mark.parametrize("shape", [(5, 7), (5, 7, 2), (5, 7, 3), (5, 7, 4)])
    @pytest.mark.parametrize("dtype", ["u1", "u2"])
    def test_png_keeps_its_depth_and_drops_transparency(self, tmp_path, shape, dtype):
        pixels = counting(*shape, dtype=dtype) * (1 if dtype == "u1" else 401)
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
        channels = np.atleast_3d(pixels).transpose(2, 0, 1)
        assert_pixels(read_image(tmp_path / "a.png"), channels[: 3 if len(channels) > 2 else 1])

    @pytest.mark.parametrize("name", ["a.png", "a.bmp", "png_in_disguise.tif"])
    def test_grey_saved_as_colour_has_one_channel(self, tmp_path, name):
        picture = PIL.Image.fromarray(RAMP.astype("u1")).convert("RGB")
        picture.save(tmp_path / name, "bmp" if "bmp" in name else "png")
        assert_pixels(read_image(tmp_path / name), RAMP)
        assert read_layouts(tmp_path / name)[0].shape[:2] == RAMP.shape

    def test_jpeg(self, tmp_path):
        PIL.Image.fromarray(counting(9, 11, 3, dtype="u1")).save(tmp_path / "a.jpg")
        assert_pixels(read_image(tmp_path / "a.jpg"), pillow(tmp_path / "a.jpg"))


def pillow(path):
    with PIL.Image.open(path) as picture:
        return np.atleast_3d(picture.convert("RGB") if picture.mode == "P" else picture).transpose(2, 0, 1)


class TestRealFiles:
    @pytest.mark.parametrize(
        "name", ["mrc/EMD-3197.map", "mrc/float16.mrc", "mrc/mode1_20may08a_16760340.mrc"]
    )
    def test_mrc(self, shared, name):
        with mrcfile.open(shared(f"formats/{name}"), permissive=True) as file:
            sections = file.data.reshape(-1, *file.data.shape[-2:])
        for z, section in enumerate(sections):
            assert_pixels(read_image(shared(f"formats/{name}"), z=z), section)

    def test_tiff(self, shared):
        def both(name):
            return str(shared(f"formats/{name}")), tifffile.imread(shared(f"formats/{name}"))

        for name in (
            "imagej_tiff/bbbc007_uint16.tif",
            "cellcounter_xml/tubulin_P0037_T00001_Crfp_Z1_S1.tif",
            "ome_tiff/170918_tn_neutrophil_migration_wave.ome.tif",
        ):
            path, pixels = both(name)
            assert_pixels(read_image(path), pixels)
        path, pixels = both("imagej_tiff/logo_hyperstack_TC.tif")
        assert_pixels(read_image(Ref(path, t=1)), pixels[1])
        path, pixels = both("ome_tiff/synthetic_multi-channel-z-series.ome.tif")
        assert_pixels(read_image(path, z=3), pixels[:, 3])
        path, pixels = both("tiff/EdU_lzw_rgba.tif")
        assert_pixels(read_image(path), pixels.transpose(2, 0, 1)[:3])
        path, pixels = both("tiff/mri_palette_packbits_stack.tif")
        assert_pixels(read_image(path, z=13), pixels[13])

    def test_palette_png(self, shared):
        path = shared("formats/png/palette.png")
        pixels = read_image(path).pixels
        np.testing.assert_array_equal(np.broadcast_to(pixels, pillow(path).shape), pillow(path))

    def test_spider(self, shared):
        assert_pixels(read_image(single := shared("formats/spider/singleImage.spi")), pillow(single))
        twin = shared("formats/spider/smallStack.mrcs")
        for series, expected in enumerate(open_mrc(twin)[0]):
            assert_pixels(read_image(Ref(str(twin.with_suffix(".stk")), series)), expected)
            assert_pixels(read_image(Ref(str(twin), series)), expected)

    def test_dm(self, shared):
        dm = pytest.importorskip("ncempy.io.dm")
        for path in shared("formats/dm").iterdir():
            image = read_image(path)
            assert_pixels(image, np.atleast_2d(dm.dmReader(str(path))["data"]))
            assert image.pixel_size is None  # One is a spectrum, and the other has oblong pixels.

    def test_nd2(self, shared):
        path = shared("formats/nd2/cluster.nd2")
        image = read_image(Ref(str(path), t=2, z=7))
        assert_pixels(image, pytest.importorskip("nd2").imread(path)[2, 7])
        assert image.pixel_size == pytest.approx(1678.09)

    def test_lif(self, shared):
        liffile, path = pytest.importorskip("liffile"), next(shared("formats/lif").iterdir())
        assert [layout.axes for layout in read_layouts(path)] == ["CYX", "CYX", "TCZYX"]
        assert_pixels(read_image(Ref(str(path), series=1)), liffile.imread(path, 1))
        image = read_image(Ref(str(path), 2, t=1, z=4))
        assert_pixels(image, liffile.imread(path, 2)[1, :, 4])
        assert image.pixel_size == pytest.approx(1048.144)

    def test_czi(self, shared):
        czi, path = pytest.importorskip("pylibCZIrw.czi"), next(shared("formats/czi").iterdir())
        with czi.open_czi(str(path)) as file:
            assert_pixels(read_image(path), file.read()[..., 0])
        assert read_image(path).pixel_size == pytest.approx(10833.33)

    def test_dicom(self, shared):
        pydicom, path = pytest.importorskip("pydicom"), shared("formats/dicom/MR_small.dcm")
        assert_pixels(read_image(path), pydicom.dcmread(path).pixel_array)
        assert read_image(path).pixel_size == 0.3125e7

    def test_nifti(self, shared):
        nibabel, path = pytest.importorskip("nibabel"), shared("formats/nifti/anatomical.nii")
        assert_pixels(read_image(path, z=11), nibabel.load(path).get_fdata()[:, :, 11].T)
        assert read_image(path, z=11).pixel_size == 2e7


class TestOtherMakers:
    def test_czi_with_scenes_times_planes_and_channels(self, tmp_path):
        czi, pixels = pytest.importorskip("pylibCZIrw.czi"), counting(2, 2, 3, 2, 5, 7)
        with czi.create_czi(str(tmp_path / "a.czi")) as file:
            for scene, t, z, c in np.ndindex(pixels.shape[:4]):
                file.write(
                    pixels[scene, t, z, c, ..., None], (40 * scene, 0), {"T": t, "Z": z, "C": c}, scene=scene
                )
        assert_pixels(read_image(Ref(str(tmp_path / "a.czi"), 1, 1, 2)), pixels[1, 1, 2])

    @pytest.mark.parametrize(
        ("stored", "depth", "rows"),
        [("YCZX", "Y", "Z"), ("CYZX", "Y", "Z"), ("ZYCX", "Z", "Y"), ("ZCYX", "Z", "Y")],
    )
    def test_leica_axes_in_any_order(self, tmp_path, stored, depth, rows):
        pixels = counting(*({"X": 7, "Y": 3, "Z": 5, "C": 2}[axis] for axis in stored))
        image = SimpleNamespace(dims=tuple(stored), shape=pixels.shape, nbytes=0, coords={})
        image.frame = lambda **at: pixels[at[stored[0]], at[stored[1]]]
        expected = np.einsum(f"{stored}->{depth}C{rows}X", pixels)
        np.testing.assert_array_equal(extras._lif_series(image, tmp_path).plane(0, 0, 2), expected[2])

    def test_czi_colours_come_as_rgb(self, tmp_path):
        czi, bgr = pytest.importorskip("pylibCZIrw.czi"), counting(5, 7, 3, dtype="u1")
        with czi.create_czi(str(tmp_path / "a.czi")) as file:
            file.write(bgr)
        assert_pixels(read_image(tmp_path / "a.czi"), bgr.transpose(2, 0, 1)[::-1])

    def test_compressed_nifti_with_times(self, tmp_path):
        nibabel, pixels = pytest.importorskip("nibabel"), counting(2, 3, 5, 7, dtype="i2")
        nibabel.Nifti1Image(pixels.T, np.eye(4)).to_filename(tmp_path / "a.nii.gz")
        assert_pixels(read_image(Ref(str(tmp_path / "a.nii.gz"), t=1, z=2)), pixels[1, 2])

    def test_dicom_frames_with_a_rescale_and_no_extension(self, shared, tmp_path):
        data = pytest.importorskip("pydicom").dcmread(shared("formats/dicom/MR_small.dcm"))
        data.set_pixel_data(counting(3, 5, 7), "MONOCHROME2", 16)
        data.RescaleSlope, data.RescaleIntercept = 2, -1024
        data.save_as(tmp_path / "IM0001")
        assert_pixels(read_image(tmp_path / "IM0001", z=2), counting(3, 5, 7)[2] * 2.0 - 1024)

    @pytest.mark.parametrize(
        "name", ["image_dfl", "SC_rgb_rle_2frame", "MR_small_jp2klossless", "MR_small_bigendian"]
    )
    def test_dicom_in_other_encodings(self, name):
        pydicom = pytest.importorskip("pydicom")
        path = pydicom.data.get_testdata_file(f"{name}.dcm", download=False)
        expected = pydicom.dcmread(path).pixel_array
        assert_pixels(
            read_image(path, z=1), expected[1].transpose(2, 0, 1) if expected.ndim == 4 else expected
        )

    def test_dm_with_square_pixels(self, shared, tmp_path):
        pytest.importorskip("ncempy")
        content = next(shared("formats/dm").glob("*.dm4")).read_bytes()
        two, ten = struct.pack("<f", 2), struct.pack("<f", 10)  # 10 Å down, to match 1 nm across.
        (tmp_path / "a.dm4").write_bytes(
            re.sub(b"(?s)(Scale.{28})" + re.escape(two), lambda found: found[1] + ten, content)
        )
        assert read_image(tmp_path / "a.dm4").pixel_size == 10

    def test_spider_from_another_writer_with_any_extension(self, tmp_path):
        PIL.Image.fromarray(RAMP.astype("f4")).save(tmp_path / "mic001.dat", "SPIDER")
        assert_pixels(read_image(tmp_path / "mic001.dat"), RAMP)
        np.fromfile(tmp_path / "mic001.dat", "f4").byteswap().tofile(tmp_path / "swapped.spi")
        assert_pixels(read_image(tmp_path / "swapped.spi"), RAMP)

    def test_a_missing_extra_gives_its_install_command(self, tmp_path, monkeypatch):
        monkeypatch.setitem(sys.modules, "pylibCZIrw.czi", None)
        (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
        with pytest.raises(BadImageError, match=r"pip install pylibCZIrw$"):
            read_image(tmp_path / "a.czi")


def promising(tmp_path, kind, side):
    """A small file whose header promises a square of this side."""
    path = tmp_path / f"a.{kind}"
    if kind.startswith("mrc"):
        content = mrc(tmp_path / "a.mrc", RAMP.astype("f4"), {0: struct.pack("<ii", side, side)}).read_bytes()
        path.write_bytes(gzip.compress(content) if kind.endswith("gz") else content)
    elif kind == "png":
        content = imagecodecs.png_encode(RAMP.astype("u1"))
        chunk = b"IHDR" + struct.pack(">ii", side, side) + content[24:29]
        path.write_bytes(content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:])
    else:
        tifffile.imwrite(
            path, RAMP.astype("f4"), compression="zlib" if kind == "tiff" else None, metadata=None
        )
        with tifffile.TiffFile(path, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(side, dtype=4)
    return path


@pytest.mark.parametrize("kind", ["mrc", "mrc.gz", "png", "tif", "tiff"])
@pytest.mark.parametrize("side", [30_000, 100_000])
def test_a_header_that_promises_too_much_allocates_nothing(tmp_path, kind, side):
    path = promising(tmp_path, kind, side)
    tracemalloc.start()
    try:
        with pytest.raises(BadImageError, match=r"cut short|past the limit"):
            read_image(path)
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "suffix", ["mrc", "tif", "png", "spi", "jpg", "nd2", "czi", "lif", "dcm", "nii", "dm4"]
)
@pytest.mark.parametrize("content", [b"", np.random.default_rng(0).bytes(5000)], ids=["empty", "random"])
def test_anything_else_is_a_bad_image(tmp_path, suffix, content):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    with pytest.raises(BadImageError):
        read_image(tmp_path / f"a.{suffix}")


def test_a_png_chunk_that_claims_gigabytes_allocates_nothing(tmp_path):
    content = imagecodecs.png_encode(RAMP.astype("u1"))
    at = content.index(b"IDAT") - 4
    (tmp_path / "a.png").write_bytes(content[:at] + b"\x7f\xff\xff\xff" + content[at + 4 :])
    tracemalloc.start()
    try:
        assert_pixels(read_image(tmp_path / "a.png"), RAMP)
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


def test_a_stack_cut_short_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", counting(6, 50, 70), imagej=True, metadata={"axes": "CYX"})
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:20000])
    with pytest.raises(BadImageError, match="cut short"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "options", [{"z": "top"}, {"z": -1}, {"axes": "CY"}, {"axes": "CCYX"}, {"axes": "QYX"}]
)
def test_bad_choices_are_refused(options):
    with pytest.raises(PicksortError, match=r"`z` is|`axes` names"):
        read_image("a.tif", **options)
