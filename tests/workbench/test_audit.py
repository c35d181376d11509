"""An audit speaks only for the objects that it was drawn from: on the page, in the report and in the export."""

import shutil

import numpy as np
import pandas as pd
import pytest

import picksort
from tests.workbench.harness import picks_csv, repeat


def teach(client, truth, each=4):
    for name in dict.fromkeys(truth):
        client.post(
            f"{client.base}/label", objects=np.flatnonzero(np.array(truth) == name)[:each].tolist(), name=name
        )


def answer_all(client, truth):
    """Gives the objects that were asked about."""
    asked = []
    while queue := client.get(f"{client.base}/queue", audit=True):
        client.post(f"{client.base}/answer", object=queue[0], name=truth[queue[0]])
        asked.append(queue[0])
    return asked


def complete(client):
    return client.post(client.get("results/audit")["update"]["path"])


def has_intervals(client):
    found = client.get(f"{client.base}/assessment")
    assert ("interval" in found) == ("95% interval" in found["table"]) == (found["source"] == "audit")
    return "interval" in found


@pytest.fixture
def audited(connect, folder, cells, tmp_path):
    """The first 50 cells are taught and audited. The others wait in ``tmp_path / "later"``."""
    (tmp_path / "later").mkdir()
    for name in list(cells)[50:]:
        shutil.move(folder / name, tmp_path / "later")
    client = connect(folder)
    client.base, client.truth = client.measure(), list(cells.values())
    teach(client, client.truth[:50])
    client.post(f"{client.base}/audit", count=19)
    assert "lacks 19 answers" in client.get("results/audit")["text"] and not has_intervals(client)
    client.asked = answer_all(client, client.truth)
    assert client.get("results/audit") is None and has_intervals(client)
    return client


def test_added_images_are_audited_at_the_same_rate_before_any_interval(audited, connect, folder, tmp_path):
    audited.close()
    shutil.copytree(tmp_path / "later", folder, dirs_exist_ok=True)
    client = connect(folder)
    assert client.changed("audit") == ["images"]
    exported = client.export()
    report = (exported / "report.html").read_text()
    assert "corrected" not in pd.read_csv(exported / "counts.csv")
    assert "The audit is out of date, because the images changed." in report and "95% interval" not in report
    assert "audit" not in (exported / "labels_used.csv").read_text()
    client.base = f"sort/{client.get('state')['edition']}"
    assert not has_intervals(client)
    assert complete(client)["message"] == "The audit needs 20 more answers."
    assert not has_intervals(client)
    assert min(answer_all(client, audited.truth)) >= 50
    true = pd.Series(audited.truth).value_counts()
    for row in client.get(f"{client.base}/assessment")["counts"]:
        assert row["corrected_low"] <= true[row["label"]] <= row["corrected_high"]
    for _ in range(21):
        client.post("undo")
    assert client.changed("audit") == ["images"] and not has_intervals(client)


def test_objects_that_are_left_out_leave_the_audit_and_return_to_it(audited):
    gone = sorted(audited.asked)[-10:]
    audited.post("clean/ctf/exclude", images=[at + 1 for at in gone], excluded=True)
    assert audited.changed("audit") == ["left_out"] and not has_intervals(audited)
    for count, excluded in ((9, True), (19, False)):
        audited.post("clean/ctf/exclude", images=[at + 1 for at in gone], excluded=excluded)
        audited.base = audited.measure()
        assert "no further answer" in complete(audited)["message"]
        assert audited.get(f"{audited.base}/assessment")["count"] == count and has_intervals(audited)


def test_deleting_a_class_asks_first_and_then_for_its_answers(audited):
    lost = [at for at in audited.asked if audited.truth[at] == "metaphase"]
    asked = audited.http.post("sort/classes/delete", json={"name": "metaphase"})
    assert asked.status_code == 409 and f"{len(lost)} answers in the audit" in asked.json()["error"]
    audited.post("sort/classes/delete?confirmed=true", name="metaphase")
    assert "drawn without 4 unlabelled objects" in audited.get("results/audit")["text"]
    assert not has_intervals(audited)
    complete(audited)
    again = answer_all(audited, [name.replace("metaphase", "interphase") for name in audited.truth])
    assert set(lost) < set(again) and len(again) == len(lost) + 2 and has_intervals(audited)


def test_cannot_tell_widens_the_intervals_which_read_alike_everywhere(
    audited, connect, folder, tmp_path, cli
):
    before = audited.get(f"{audited.base}/assessment")
    for at in audited.asked[:3]:
        audited.post(f"{audited.base}/answer", object=at, name=None)
    assert audited.get(f"{audited.base}/answers")[-1] == {"name": None, "objects": sorted(audited.asked[:3])}
    after, exported = audited.get(f"{audited.base}/assessment"), audited.export()
    assert after["interval"][0] < before["interval"][0] - 0.1 and "3 of the 19" in after["doubts"][0]
    report = (exported / "report.html").read_text()
    assert all(text in report for text in (*after["words"].values(), *after["table"]["95% interval"]))
    ours, again = (pd.read_csv(own / "counts.csv") for own in (exported, repeat(exported, folder, cli)))
    assert ours.set_index("label").sort_index().equals(again.set_index("label").sort_index())
    assert ours["corrected_high"].tolist() == [row["corrected_high"] for row in after["counts"]]

    larger = picksort.sort([folder, tmp_path / "later"], exported / "labels_used.csv", features="classic")
    assert "corrected" not in larger.counts and "among 50 objects and there are 90" in larger.notes[0]

    other = connect(folder, tmp_path / "other")
    other.base = other.measure()
    other.upload("labels", (exported / "labels.csv").read_bytes())
    assert other.get(f"{other.base}/assessment")["words"] == after["words"]


def test_an_imported_audit_does_not_speak_for_images_that_it_never_reached(
    audited, connect, folder, tmp_path
):
    labels = (audited.export() / "labels.csv").read_bytes()
    shutil.copytree(tmp_path / "later", folder, dirs_exist_ok=True)
    other = connect(folder, tmp_path / "other")
    other.upload("labels", labels)
    other.base = other.measure()
    assert "was drawn without 4" in other.get("results/audit")["text"] and not has_intervals(other)


def test_starting_again_keeps_the_answers_and_later_labels_are_doubted(audited):
    others = [at for at in range(30, 50) if at not in audited.asked]
    audited.post(f"{audited.base}/label", objects=others, name="interphase")
    assert "after the audit was drawn" in audited.get(f"{audited.base}/assessment")["doubts"][-1]
    assert audited.http.post(f"{audited.base}/audit/end").status_code == 409
    audited.post(f"{audited.base}/audit/end?confirmed=true")
    described = audited.post(f"{audited.base}/describe", objects=audited.asked)
    assert all(own["label"] >= 0 and not own["audit"] for own in described)
    audited.post(f"{audited.base}/audit", count=2)
    assert len(answer_all(audited, audited.truth)) == 2
    assert audited.get(f"{audited.base}/assessment")["doubts"] == [] and has_intervals(audited)


def test_fields_count_as_the_export_does_and_moved_picks_keep_their_audit(connect, folder, truth):
    client, places = connect(folder), {name: truth[name][:11] for name in ("m0.mrc", "m2.mrc")}
    client.upload("picks", picks_csv(places))
    client.base, classes = client.measure("picks", box=48), ["a", "b"] * 20
    teach(client, classes[:22], each=2)
    client.post(f"{client.base}/audit", count=9)
    first = answer_all(client, classes)[0]
    said = client.post(f"{client.base}/label", objects=[first], name="c")["message"]
    assert "its answer is now “c”" in said
    assert client.get(f"{client.base}/answers")[-1] == {"name": "c", "objects": [first]}
    said = client.post(f"{client.base}/label", objects=[0, first], name="a")["message"]
    assert said == "Labelled 1 pick as “a”. Passed over 1 pick of the audit."

    exported = client.export()
    counts, by_name = (
        pd.read_csv(exported / "counts.csv"),
        pd.read_csv(exported / "counts_by_image.csv", index_col="name"),
    )
    assert by_name["total"].to_dict() == {"m0.mrc": 11, "m1.mrc": 0, "m2.mrc": 11}
    for name, image in client.ids.items():
        field, rows = (
            client.get(f"{client.base}/fields/{image}"),
            counts["value"].str.endswith(name, na=False),
        )
        assert field["counts"] == counts.loc[rows, "count"].tolist() == by_name.loc[name].tolist()[:3]
        assert [field["class"].count(number) for number in range(3)] == field["counts"]

    moved = {name: xy + 2 for name, xy in places.items()}
    client.upload("picks", picks_csv(moved | {"m1.mrc": truth["m1.mrc"][:6]}))
    assert not has_intervals(client)
    client.base = client.measure("picks", box=48)
    complete(client)
    asked = client.post(f"{client.base}/describe", objects=answer_all(client, classes))
    assert [own["image"] for own in asked] == [client.ids["m1.mrc"]] * 3 and has_intervals(client)
