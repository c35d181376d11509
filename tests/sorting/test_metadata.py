import numpy as np
import pandas as pd
import pytest

from picksort.core.notes import SkippedWarning
from picksort.io.image_set import open_images
from picksort.sorting.sort import sort
from picksort.sorting.suggest import suggest

IMAGES = {name: np.eye(20, 31) * (1 + at) for at, name in enumerate("abcdef")}
LABELS = pd.DataFrame({"image": [*"af"], "label": ["dim", "bright"]})


def totals(result, by):
    return result.counts[result.counts["by"] == by].groupby("value")["count"].sum().to_dict()


def test_spellings_of_a_condition_are_one_but_short_codes_are_not():
    conditions = ["Control", "control", "control ", "control", "high dose", "High  dose"]
    metadata = pd.DataFrame({"image": list(IMAGES), "drug": conditions, "allele": ["Aa", "AA", " AA"] * 2})
    result = sort(IMAGES, LABELS, metadata=metadata, features=np.sum)
    assert totals(result, "drug") == {"control": 4, "high dose": 2}
    assert totals(result, "allele") == {"AA": 4, "Aa": 2}
    assert result.notes == [
        "In the column 'drug', read 'Control' as 'control', 'High  dose' as 'high dose'.",
        "In the column 'allele', these short codes are kept apart: 'Aa', 'AA'.",
    ]


def test_so_are_those_in_file_names_and_they_are_one_group():
    names = ["control_1", "Control_2", "control_3", "drug_4", "drug_5", "DRUG_6"]
    images = open_images(dict(zip(names, IMAGES.values(), strict=True)), pattern="{condition}_*")
    labels = pd.DataFrame({"image": names, "label": ["x"] * 3 + ["y"] * 3})
    result = sort(images, labels, group="condition", features=np.sum)
    assert totals(result, "condition") == {"control": 3, "drug": 3}
    assert result.assessment.accuracy.value == 0  # With its whole group held out, no class has been seen.


def test_metadata_that_does_not_fit_the_images_is_counted():
    metadata = pd.DataFrame({"image": [*"abcdxyz"], "well": "B02"})
    assert sort(IMAGES, LABELS, metadata=metadata, features=np.sum).notes == [
        "3 of the 7 names in the table match none of the images: x, y, z.",
        "2 of the 6 images are not in the table: e, f.",
    ]


def test_features_that_do_not_fit_are_counted_with_the_labels_lost():
    table = pd.DataFrame({"image": [*"abcdfz"], "area": range(6)})
    labels = pd.DataFrame({"image": [*"aef"], "label": ["dim", "bright", "bright"]})
    with pytest.warns(SkippedWarning, match="Skipped e"):
        notes = sort(IMAGES, labels, features=table).notes
    assert notes[:3] == [
        "1 of the 6 names in the table match none of the images: z.",
        "1 of the 6 images are not in the table: e.",
        "1 of the labels are on objects that were skipped.",
    ]


def test_picks_labels_and_audit_rows_that_do_not_fit_are_counted():
    picks = pd.DataFrame({"image": [*"aaabcdez"], "x": [5, 15, 25, *[5] * 5], "y": 5, "label": ""})
    picks.loc[2, "label"] = "Junk"
    labels = pd.DataFrame(
        {"image": [*"aecd"], "x": [5, 5, 20, 20], "y": 5, "label": [*"pqpq"], "role": ["", "", "", "audit"]}
    )
    metadata = pd.DataFrame({"image": [*"aabcdef"], "x": [5, 28, 5, 5, 5, 5, 5], "y": 5, "well": "A"})
    result = sort(IMAGES, labels, picks=picks, box=8, metadata=metadata, features=np.sum)
    assert result.classes["x"].tolist() == [5, 15, 5, 5, 5, 5]
    assert [note.split(":")[0] for note in result.notes] == [
        "1 of the 6 names in the picks match none of the images",
        "1 of the 6 images are not in the picks",
        "Left out 1 of the 8 picks, which are labelled junk.",
        "1 of the 3 labels are on none of the objects to sort, so they teach the sorter but are not counted",
        "1 of the 1 audit rows are on none of the objects to sort, so they test the sorter but correct no count",
        "3 of the 8 objects have no row in the table",
        "1 of the 7 rows of the table are about none of their image's objects.",
    ]
    assert suggest(IMAGES, picks=picks, box=8, audit=True).notes == result.notes[:3]
