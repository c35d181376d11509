"""Folders as other programs leave them. A name that starts with + is the specimen."""

import gzip
from pathlib import Path

import mrcfile
import numpy as np
import PIL.Image
import pytest
import tifffile

from picksort.core.errors import PicksortError
from picksort.io.image_set import open_images
from picksort.io.inputs import list_images
from picksort.io.rasters import write_raster

ID, GUID = "000000000000000000042_", "0123ABCD-0123-4567-89AB-0123456789A"
HOLE, SQUARE = "FoilHole_9015883_Data_9017347_6_20250108_154915", "Images-Disc1/GridSquare_89"
FOLDERS = {
    "relion": "gain.mrc +Movies/a.mrc Movies/a_PS.mrc Movies/a_noDW.mrc Movies/a_EVN.mrc Movies/a_ODD.mrc",
    "relion project": "Movies/a.1.tiff* Movies/SuperRef_a.dm4 MotionCorr/job002/Movies/a_1.mrc ref.mrc=1 "
    "+MotionCorr/job010/Movies/a_1.mrc +MotionCorr/job002/Movies/b.mrc CtfFind/job003/Movies/b.mrc "
    "CtfFind/job003/Movies/a_1_PS.mrc Extract/job005/Movies/b.mrcs* Refine3D/job007/run_class001.mrc*",
    "motioncor": "a.tif* a.mrc +a_DW.mrc a_DWS.mrc a_Ctf.mrc a_Stk.mrc* +b.mrc dark.mrc defects.tif",
    "cryosparc": f"J1/imported/{ID}a.eer J2/motioncorrected/{ID}a_patch_aligned.mrc "
    f"+J2/motioncorrected/{ID}a_patch_aligned_doseweighted.mrc J2/motioncorrected/{ID}a_background.mrc "
    f"J2/thumbnails/{ID}a_thumb_@1x.png J3/ctfestimated/{ID}a_patch_aligned_ctf_diag_2D.mrc",
    "warp": "a.tif* gain_flipx.mrc +average/a.mrc average/odd/a.mrc powerspectrum/a.mrc thumbnails/a.png "
    "denoising/even/a.mrc denoising/odd/a.mrc mask/a.tif deconv/a.mrc particles/a_BoxNet2.mrcs*",
    "epu": f"Atlas/Atlas_1.mrc Atlas/Tile_8999138_0_1.mrc {SQUARE}/GridSquare_20250108_151151.mrc "
    f"{SQUARE}/FoilHoles/FoilHole_9015889_20250108_154715.jpg +{SQUARE}/Data/{HOLE}.mrc "
    f"{SQUARE}/Data/{HOLE}.jpg {SQUARE}/Data/{HOLE}_Fractions.mrc* 20250108_EER_GainReference.tif",
    "serialem": "grid_LMM.st CountRef_a_0001.mrc session_gain.mrc=1 +a_0001.mrc frames/a_0001.tif*",
    "converted": "+a.mrc a.tif a.tiff +b.tif +c.mrc",
    "namesakes in other folders": "+em/a.mrc +light/a.tif",
    "ctffind": "+a.mrc a_diag.mrc a_ctf.mrc diagnostic_output.mrc",
    "a spectrum whose sum is gone": "+a.mrc a_PS.mrc b_PS.mrc",
    "metaxpress": f"+P_A01_w1{GUID}1.tif P_A01_w1_thumb{GUID}2.tif +P_A02_w1.TIF P_A02_thumb_w1.TIF",
    "cellvoyager": "+P_A01_T0001F001L01A01Z01C01.tif DC_sCMOS#1_CAM1.tif SC_BP445-45_10x_M10_CH01.tif",
    "cellpose": "+a.tif a_cp_masks.png a_dP_cp_masks.tif a_flows_cp_masks.tif a_outlines_cp_masks.png "
    "a_cp_output.png +b_img.png b_masks.png b_img_flows.tif",
    "masks in folders": "+images/a.png masks/a.tif outlines/a_outlines.png thumbs/a.jpg",
    "a plate's map": "layout.png +Images/A01.tif +Images/A02.tif",
    "samples in EM": "+gain_01.mrc +gain_of_function.mrc +dark_01.mrc +dark_state.mrc +lipid_PC.mrc +lipid_PS.mrc "
    "lipid_PS_PS.mrc +PS.mrc +mask.mrc +again.mrc",
    "samples in light": "+gain.tif +dark.tif +x.tif +x_PS.tif +gas_mask.tif gas_mask_cp_masks.png "
    "+left_thumb_1.tif +Tile_1_2.tif +x_movie.tif* +atlas.tif",
    "conditions": "+PS/1.tif +mask/1.tif +dark/1.tif +odd/1.tif +even/1.tif +average/1.tif +control/1.png",
    "grids that were corrected differently": "+one/a.mrc +two/a_DW.mrc two/a.mrc +three/a_noDW.mrc",
    "particles with a map below them": "+a.mrcs* refined/map.mrc*",
    "particles with a map beside them": "+stacks/a.mrcs* +refined/map.mrc*",
    "only spectra": "+a_PS.mrc +b_PS.mrc",
    "only halves": "+a_EVN.mrc a_ODD.mrc a_PS.mrc",
    "only masks": "+a_cp_masks.png +b_cp_masks.png",
    "only overviews": "+GridSquare_20250108_151151.mrc",
}


def write(root, *words):
    """A file for each word. ``*`` after its name makes a stack, and ``=1`` a gain's pixels."""
    for word in words:
        path = root / word.lstrip("+").removesuffix("*").removesuffix("=1")
        path.parent.mkdir(parents=True, exist_ok=True)
        shape = (
            (4, 9, 11) if word.endswith("*") else (8, 8) if "_PS." in word[1:] and word[0] != "+" else (9, 11)
        )
        pixels = np.random.default_rng(0).normal(*((1, 0.02) if word.endswith("=1") else (40, 6)), shape)
        if path.suffix in (".png", ".jpg"):
            PIL.Image.fromarray(pixels.astype("u1")).save(path)
        elif "tif" in path.suffix.lower():
            tifffile.imwrite(path, pixels.astype("u1"), photometric="minisblack")
        else:
            mrcfile.write(path, pixels.astype("f4"))


def taken(root, *inputs):
    listing = list_images([root / item for item in inputs] or [root])
    return sorted(Path(name).relative_to(root).as_posix() for name in listing.images)


@pytest.mark.parametrize("maker", FOLDERS)
def test_each_exposure_or_field_is_taken_once(tmp_path, maker):
    words = FOLDERS[maker].split()
    write(tmp_path, *words)
    assert taken(tmp_path) == sorted(word[1:].removesuffix("*") for word in words if word[0] == "+")


def test_a_namesake_in_another_format_is_a_copy_only_at_the_same_size(tmp_path):
    write(tmp_path, "a.mrc", "b.mrc")
    (tmp_path / "a.mrc.gz").write_bytes(gzip.compress((tmp_path / "a.mrc").read_bytes()))
    tifffile.imwrite(tmp_path / "b.tif", np.ones((11, 9), "u1"))
    assert taken(tmp_path) == ["a.mrc", "b.mrc", "b.tif"]
    assert "copies in another format (a.mrc.gz)" in open_images(tmp_path).notes()[0]


def test_cellposes_own_files(shared):
    assert taken(shared("faults/neighbours/cellpose")) == ["a.tif"]


def test_one_line_says_what_was_left_out(tmp_path):
    write(tmp_path, "gain.mrc", "a.mrc", "a_PS.mrc", "b.mrc", "b_PS.mrc")
    assert open_images(tmp_path).notes() == [
        "Left out spectra (a_PS.mrc and 1 more), camera references (gain.mrc). A file that you name is always read."
    ]


def test_a_named_file_is_read_and_a_glob_chooses_among_its_matches(tmp_path):
    write(tmp_path, "gain.mrc", "a.mrc", "a_noDW.mrc")
    assert taken(tmp_path, ".", "gain.mrc") == ["a.mrc", "gain.mrc"]
    assert taken(tmp_path, "*.mrc") == ["a.mrc"]
    assert taken(tmp_path, "*_noDW.mrc", "g*") == ["a_noDW.mrc", "gain.mrc"]
    named = open_images([tmp_path / "a.mrc", tmp_path / "a_noDW.mrc"])
    assert len(named.refs) == 2 and "even second sums (a_noDW.mrc)" in named.notes()[0]


def test_a_folder_with_only_a_gain_has_no_images_yet(tmp_path):
    write(tmp_path, "gain.mrc")
    with pytest.raises(PicksortError, match=r"no images.*camera references \(gain\.mrc\)"):
        open_images(tmp_path)
    images = open_images(tmp_path, may_be_empty=True)
    write(tmp_path, "Movies/a.mrc")
    assert not images.refs and images.relisted().names == [str(tmp_path / "Movies/a.mrc")]


def test_our_own_results_are_not_taken_again(tmp_path):
    write(tmp_path, "raw/a.mrc", "raw/b.png")
    (tmp_path / "out").mkdir()
    for name in ("a.mrc", "b.tif", "a_confidence.mrc"):
        write_raster(np.ones((1, 5, 7)), tmp_path / "out" / name)
    assert taken(tmp_path) == ["raw/a.mrc", "raw/b.png"]


def test_sub_folders_that_are_not_searched_are_named(tmp_path):
    write(tmp_path, "a.tif", "day2/deep/b.tif")
    assert "sub-folders day2," in open_images(tmp_path).notes()[0]
    assert open_images([tmp_path, tmp_path / "day2"]).notes() == []
