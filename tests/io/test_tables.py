import csv

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.io.tables import number_columns, read_table, write_table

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


TEXT = st.text(st.sampled_from("ab=+-@'\",;|\t \n1é")).map(str.strip)


@given(labels=st.lists(TEXT, max_size=6), x=st.floats(allow_nan=False, allow_infinity=False))
@example(labels=["a;=1+1", 'a;"=1'], x=1.0)
def test_text_never_becomes_a_formula_and_reads_back(tmp_path_factory, labels, x):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    write_table(pd.DataFrame({"label": pd.Series(labels, dtype=str), "x": x}), path)
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file))
        for separator in ";\t|":
            file.seek(0)
            cells = [cell.strip() for row in csv.reader(file, delimiter=separator) for cell in row]
            assert not any(cell.startswith(tuple("=+@")) for cell in cells)
    table = read_table(path, ["x"], ["x"])
    assert table["label"].tolist() == labels
    assert table["x"].tolist() == [x] * len(labels)


def test_images_are_written_relative_to_the_table(tmp_path):
    (tmp_path / "out").mkdir()
    write_table(pd.DataFrame({"image": [str(tmp_path / "raw" / "a.mrc"), "b"]}), tmp_path / "out" / "a.csv")
    assert (tmp_path / "out" / "a.csv").read_text() == "image\n../raw/a.mrc\nb\n"


@pytest.mark.parametrize(
    ("row", "x"),
    [
        ("a;1.234,5;2", 1234.5),
        ("a;1\xa0234,5;2", 1234.5),
        ("a;1,234;2", 1.234),
        ("a;1.234;2", 1.234),
        ("a;1,234.5;2", 1234.5),
        ("a;1'234.5;2", 1234.5),
        ("a;−１２;2", -12),
        ("a;1,5E+02;2.5", 150),
    ],
)
def test_numbers_as_other_countries_write_them(tmp_path, row, x):
    assert read(tmp_path, f"image;x;y\n{row}\n")["x"].tolist() == [x]


@pytest.mark.parametrize(
    "text", ['image,x,y\na,"1,234",2\n', "image;x;y\na;1.234;2,5\n", "image;x;y\na;1,234;2.5\n"]
)
def test_thousands_that_could_be_decimals_are_not_guessed(tmp_path, text):
    with pytest.raises(PicksortError, match=r"line 2: x is '1.234', which may be thousands or a decimal"):
        read(tmp_path, text)


def test_columns_of_numbers_share_one_decimal_mark():
    table = pd.DataFrame({"a": ["1,234", "inf"], "note": ["ok", "3rd"], "b": ["0,5", ""], "c": ["1", "2"]})
    assert number_columns(table, "row").fillna(-1).to_dict("list") == {
        "a": [1.234, -1],
        "b": [0.5, -1],
        "c": [1, 2],
    }
    with pytest.raises(PicksortError, match="thousands"):
        number_columns(table[["a", "c"]], "row")


def test_a_workbook_as_people_fill_it_in(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Clicks")
    for row in (
        ["Grid 2"],
        [],
        [None, "Image", "X", "Y", "Label"],
        [None, 255, 1.5, "2,5", "=A1"],
        [],
        [None, 1000.0, 3, 4],
    ):
        sheet.append(row)
    sheet["B4"].number_format, sheet["E4"].data_type = "00000", "s"
    sheet.merge_cells("E4:E6")
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", ["image", "x", "y"], "xy", ["label"])
    assert table.to_numpy().tolist() == [["00255", 1.5, 2.5, "=A1"], ["1000", 3, 4, "=A1"]]
    assert table.index.tolist() == [4, 6]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(PicksortError, match="both the sheets"):
        read_table(tmp_path / "a.xlsx", ["image"])


@pytest.mark.parametrize("suffix", ["xlsx", "tsv"])
@settings(max_examples=8)
@given(labels=st.lists(TEXT, max_size=6))
def test_other_kinds_of_table_read_back(tmp_path_factory, suffix, labels):
    path, labels = tmp_path_factory.mktemp("table") / f"a.{suffix}", ["=1+1", "007", *labels]
    write_table(pd.DataFrame({"label": labels, "x": 0.1}), path)
    assert read_table(path, ["x"], ["x"]).to_dict("list") == {"label": labels, "x": [0.1] * len(labels)}
    if suffix == "xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"] if cell.value} == {"s"}


def test_negative_numbers_get_no_guard(tmp_path):
    table = pd.DataFrame(
        {"a": pd.Series([-1.5, None], dtype=object), "b": pd.array([None, -2], "Int64"), "c": True}
    )
    write_table(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "a,b,c\n-1.5,,True\n,-2,True\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["µ", "Å", "5 µm²", "é", "±2°", "große", "a–b", "œuf", "“ok”", "×"])
def test_one_odd_letter_is_enough_to_tell_the_encoding(tmp_path, encoding, label):
    assert read(tmp_path, f"image,x,y,label\na,1,2,{label}\n".encode(encoding))["label"].tolist() == [label]


@pytest.mark.parametrize("label", ["γH2AX", "ΔF508", "κB", "細胞"])
def test_utf8_is_never_taken_for_windows_1252(tmp_path, label):
    assert read(tmp_path, f"image,x,y,label\na,1,2,{label}\n")["label"].tolist() == [label]
