import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.formats.tables import read_table, write_table

CLEAN = "image,x,y,label\nä.mrc,1.5,20,große Zelle\n00255,3,4.25,01\n"
ROWS = [["ä.mrc", 1.5, 20.0, "große Zelle"], ["00255", 3.0, 4.25, "01"]]


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ["image", "x", "y"], ["x", "y", "score"], ["label"])


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": "image;x;y;label\nä.mrc;1,5;20;große Zelle\n00255;3;4,25;01\n",
    "quoted decimal commas": 'image,x,y,label\nä.mrc,"1,5",20,große Zelle\n00255,3,"4,25",01\n',
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "letter case": CLEAN.replace("image,x,y,label", "Image,X,Y,LABEL"),
    "stray spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "a title": "Clicks of 3 May; grid 2,,,\n\n" + CLEAN,
    "Excel's hint": "sep=,\n" + CLEAN,
    "two tables joined": CLEAN.replace("00255", "image,x,y,label\n00255"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, how):
    table = read(tmp_path, SAVED[how])
    assert list(table) == ["image", "x", "y", "label"]
    assert table.to_numpy().tolist() == ROWS


def test_names_that_look_like_numbers_stay_text(tmp_path):
    table = read(tmp_path, "image,x,y,label\n00255,1,2,1\n1e3,1,2,01\nNA,1,2,None\n")
    assert table["image"].tolist() == ["00255", "1e3", "NA"]
    assert table["label"].tolist() == ["1", "01", "None"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("name,u,v\na,1,2\n", "needs a header with the columns image, x, y"),
        ("image,x,y\na,1,2\n\nb,one,2\n", "line 4: x is 'one'"),
        ("image,x,y\na,1,\n", "line 2: y is empty"),
        ("image,x,y\na,inf,2\n", "line 2: x is 'inf'"),
        ("image,x,y\na,1,5,2,5\n", "line 2: more values"),
        ('image,x,y\n"a,1,2\nb,1,2\n', "quotation mark"),
        ("image,x,X,y\na,1,2,3\n", "two columns named 'x'"),
        (b"\x89PNG\r\n\x1a\n\x00\x81\x8d", "not a text file"),
    ],
)
def test_a_fault_is_located(tmp_path, content, message):
    with pytest.raises(PicksortError, match=message):
        read(tmp_path, content)


TEXT = st.text(st.sampled_from("ab=+-@'\",; \n1é")).map(str.strip)


@given(labels=st.lists(TEXT, max_size=6), x=st.floats(allow_nan=False, allow_infinity=False))
def test_text_never_becomes_a_formula_and_reads_back(tmp_path_factory, labels, x):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    write_table(pd.DataFrame({"label": pd.Series(labels, dtype=str), "x": x}), path)
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file))
    table = read_table(path, ["x"], ["x"])
    assert table["label"].tolist() == labels
    assert table["x"].tolist() == [x] * len(labels)


def test_images_are_written_relative_to_the_table(tmp_path):
    (tmp_path / "out").mkdir()
    write_table(pd.DataFrame({"image": [str(tmp_path / "raw" / "a.mrc"), "b"]}), tmp_path / "out" / "a.csv")
    assert (tmp_path / "out" / "a.csv").read_text() == "image\n../raw/a.mrc\nb\n"
