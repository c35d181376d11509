import numpy as np
import pandas as pd
import pytest

from picksort.core.errors import PicksortError
from picksort.io.cellprofiler import is_cellprofiler, read_cellprofiler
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
