import numpy as np
import pandas as pd
import pytest
import tifffile

from picksort.core.errors import PicksortError
from picksort.io.cellprofiler import is_cellprofiler, read_cellprofiler
from picksort.io.images import write_mrc
from picksort.io.picks import read_picks

OBJECTS = """\
ImageNumber,ObjectNumber,AreaShape_Area,Location_Center_X,Location_Center_Y,Parent_Nuclei,Intensity_Mean
1,1,50,10.5,20.5,1,0.25
2,1,60,30,40,1,nan
2,2,nan,nan,nan,0,nan
"""


def test_a_real_table_gives_places_and_measurements_only(shared):
    path = shared("formats/cellprofiler_csv/Nuclei.csv")
    theirs, ours = pd.read_csv(path), read_cellprofiler(path, ["/data/a.tif"])
    assert is_cellprofiler(path) and set(ours["image"]) == {"/data/a.tif"}
    np.testing.assert_allclose(ours[["x", "y"]], theirs[["Location_Center_X", "Location_Center_Y"]])
    features = ours.columns[3:]
    np.testing.assert_allclose(ours[features], theirs[features])
    assert len(features) > 500
    assert not [name for name in features if "Location" in name or "Center" in name or "ObjectNumber" in name]


def test_images_are_named_by_the_image_table_beside_it(tmp_path):
    path = tmp_path / "MyExpt_Cells.csv"
    path.write_text(OBJECTS)
    known = ["/data/a_dna.tif", "/data/b_dna.tif"]
    with pytest.raises(PicksortError, match="does not say which file"):
        read_cellprofiler(path, known)
    (tmp_path / "MyExpt_Image.csv").write_text(
        "FileName_Actin,FileName_DNA,ImageNumber,PathName_DNA\nb_act.tif,b_dna.tif,2,C:\\x\na_act.tif,a_dna.tif,1,C:\\x\n"
    )
    assert list(read_cellprofiler(path, known)) == ["image", "x", "y", "AreaShape_Area", "Intensity_Mean"]
    assert read_picks(path, known).to_numpy().tolist() == [[known[0], 10.5, 20.5], [known[1], 30, 40]]


def exported(folder, name, frames):
    (folder / "Cells.csv").write_text(OBJECTS)
    rows = "".join(f"{name},{frame},{number}\n" for number, frame in enumerate(frames, start=1))
    (folder / "Image.csv").write_text("FileName_DNA,Frame_DNA,ImageNumber\n" + rows)
    return folder / "Cells.csv"


@pytest.mark.parametrize(
    ("axes", "planes"), [("TYX", {"t": [1, 4]}), ("ZYX", {"z": [1, 4]}), ("TCYX", {"t": [0, 2]})]
)
def test_frames_are_the_times_or_planes_of_their_file(tmp_path, axes, planes):
    pixels = np.zeros((*(5, 2)[: len(axes) - 2], 51, 40), "u1")
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, metadata={"axes": axes})
    picks = read_picks(exported(tmp_path, "a.tif", [1, 4]))
    assert picks.drop(columns=["image", "x", "y"]).to_dict("list") == planes


def test_frames_of_an_absent_file_stay_apart(tmp_path):
    assert read_picks(exported(tmp_path, "a.tif", [0, 1]), must_match=False)["t"].tolist() == [0, 1]


def test_rows_of_an_mrc_file_are_reversed_by_bio_formats(tmp_path):
    write_mrc(np.zeros((51, 40)), tmp_path / "a.mrc")
    assert read_picks(exported(tmp_path, "a.mrc", [0, 0]))["y"].tolist() == [29.5, 10]
