import numpy as np
import pandas as pd
import pytest

import picksort
from tests.workbench.harness import MARKUP, picks_csv, repeat


@pytest.fixture
def client(connect, folder, cells):
    client = connect(folder)
    client.base, client.truth = client.measure(), np.array(list(cells.values()))
    return client


@pytest.fixture
def taught(client):
    for name in dict.fromkeys(client.truth.tolist()):
        client.post(
            f"{client.base}/label", objects=np.flatnonzero(client.truth == name)[:4].tolist(), name=name
        )
    return client


def the_map(client):
    return client.get(f"{client.base}/map/{client.get(f'{client.base}/layout')}")


def labelled(client):
    return {own["name"]: own["labelled"] for own in client.get(f"{client.base}/summary")["classes"]}


def test_a_few_labels_sort_the_rest(taught):
    classes = taught.get(f"{taught.base}/summary")["classes"]
    guesses = [
        classes[own["guess"]]["name"]
        for own in taught.post(f"{taught.base}/describe", objects=list(range(90)))
    ]
    assert (guesses == taught.truth).mean() > 0.9
    assert {own["name"]: own["count"] for own in classes} == pd.Series(guesses).value_counts().to_dict()
    assert (taught.truth[taught.get(f"{taught.base}/like", name="metaphase")[:10]] == "metaphase").all()
    assert taught.get(f"{taught.base}/assessment")["source"] == "cross-validation"


def test_a_lasso_means_the_map_that_was_on_the_screen(client):
    before = the_map(client)
    nodes = [node for node, shown in enumerate(before["shown"]) if shown >= 0][:9]
    inside = client.post(f"{client.base}/inside", layout=before["layout"], nodes=nodes)
    assert inside[:9] == [before["shown"][node] for node in nodes]
    assert len(inside) == sum(before["predicted"][node][-1] for node in nodes)
    client.post(f"{client.base}/label", objects=inside[:3], name="a")
    client.post(f"{client.base}/label", objects=inside[3:], name="b")
    assert the_map(client)["layout"] > before["layout"]
    assert client.post(f"{client.base}/inside", layout=before["layout"], nodes=nodes) == inside


def test_classes_are_renamed_merged_and_deleted_and_all_of_it_undone(taught):
    before = labelled(taught)
    taught.post("sort/classes/rename", name="metaphase", to=" 01 ")
    asked = taught.http.post("sort/classes/rename", json={"name": "apoptotic", "to": "01"})
    assert (asked.status_code, asked.json()["button"]) == (409, "Merge")
    assert "apoptotic" in taught.get("state")["settings"]["classes"]
    taught.post("sort/classes/rename?confirmed=true", name="apoptotic", to="01")
    assert labelled(taught) == {"interphase": 4, "01": 8}
    taught.post("sort/classes/delete", name="01")
    assert labelled(taught) == {"interphase": 4}
    assert "needs a name" in taught.refused(f"{taught.base}/label", objects=[1], name="  ")
    assert "no such object" in taught.refused(f"{taught.base}/label", objects=[-1], name="a")
    for _ in range(3):
        taught.post("undo")
    assert list(labelled(taught).items()) == list(before.items())


def test_spellings_of_a_word_are_one_class(client):
    for position, name in enumerate(["Live", "live ", "AA", "Aa", "dead"]):
        client.post(f"{client.base}/label", objects=[position], name=name)
    client.post("sort/classes/add", name="LIVE")
    assert labelled(client) == {"Live": 2, "AA": 1, "Aa": 1, "dead": 1}
    client.post("sort/classes/rename", name="Live", to="live")
    assert list(labelled(client).items()) == [("live", 2), ("AA", 1), ("Aa", 1), ("dead", 1)]


def test_a_project_that_stored_two_spellings_loses_no_label(client):
    stored = {1: ["Live", False], 2: ["live", False], 3: ["live", True], 4: ["dead", False]}
    facts = {("label", image, "images:"): given for image, given in stored.items()}
    client.session.bench.store.facts.act(
        "Label", facts | {("setting", 0, "classes"): ["Live", "dead", "live"]}
    )
    assert labelled(client) == {"Live": 2, "dead": 1}
    assert pd.read_csv(client.export() / "labels.csv")["label"].tolist() == ["Live", "Live", "Live", "dead"]


def test_the_queue_moves_on_skips_and_follows_undo(taught):
    first, second, third, *_ = taught.get(f"{taught.base}/queue")
    taught.post(f"{taught.base}/label", objects=[first], name="interphase")
    taught.post(f"{taught.base}/skip", object=second)
    assert taught.get(f"{taught.base}/queue")[0] == third
    taught.post("undo")
    assert taught.get(f"{taught.base}/queue")[:2] == [first, third]


def test_the_audit_is_blind_and_never_trained_on(taught):
    base, before, drawn = taught.base, labelled(taught), []
    taught.post(f"{base}/audit", count=12)
    while queue := taught.get(f"{base}/queue", audit=True):
        drawn.append(queue[0])
        assert taught.post(f"{base}/describe", objects=queue[:1])[0]["guess"] == -1
        taught.post(f"{base}/answer", object=queue[0], name=str(taught.truth[queue[0]]))
    assert len(drawn) == 12
    assert drawn != sorted(drawn)
    layout = the_map(taught)
    everything = taught.post(f"{base}/inside", layout=layout["layout"], nodes=list(range(144)))
    assert set(everything) == set(range(90)) - set(drawn) >= set(layout["shown"]) - {-1}
    taught.post(f"{base}/label", objects=drawn, name="interphase")
    assessment = taught.get(f"{base}/assessment")
    assert (labelled(taught), assessment["source"], assessment["count"]) == (before, "audit", 12)
    assert sum(row["corrected"] for row in assessment["counts"]) == pytest.approx(90, abs=0.2)


def test_the_search_rearranges_the_map_restarts_on_new_labels_and_stops(taught):
    before = the_map(taught)["layout"]
    first = taught.run(f"{taught.base}/search", "search", mode="on")
    search = taught.get("state")["search"]
    assert search["fitness"] == sorted(search["fitness"])
    assert search["fitness"][-1] > search["fitness"][0]
    assert 0 < len(search["features"]) <= 30
    assert the_map(taught)["layout"] > before
    assert taught.post(f"{taught.base}/label", objects=[88], name="new")["jobs"]["search"]["id"] > first.id
    taught.post(f"{taught.base}/search", mode="stopped")
    stopped = taught.wait("search")
    assert taught.post(f"{taught.base}/label", objects=[89], name="new")["jobs"]["search"]["id"] == stopped.id
    assert taught.post(f"{taught.base}/search", mode="off")["search"]["features"] == []


def test_the_search_is_saved_exported_and_out_of_date_after_new_labels(taught, connect, folder):
    taught.run(f"{taught.base}/search", "search", mode="on")
    found = taught.get("state")["search"]
    taught.close()
    client = connect(folder)
    base = client.measure()
    assert client.get("state")["search"] == found | {"on": False}
    assert pd.read_csv(client.export() / "chosen_features.csv")["feature"].tolist() == found["features"]
    client.post("sort/classes/rename", name="metaphase", to="dividing")
    assert client.changed("search") is None
    client.post(f"{base}/label", objects=[88], name="new")
    assert client.changed("search") == ["labels"]
    client.post("undo")
    client.post("undo")
    assert client.changed("search") is None
    assert client.post("undo")["search"]["features"] == []
    assert client.post("redo")["search"]["features"] == found["features"]


def test_classes_keep_their_keys_and_colours_when_another_goes(client):
    def keys():
        return {
            own["name"]: (own["key"], own["colour"])
            for own in client.get(f"{client.base}/summary")["classes"]
        }

    for name in "abcd":
        client.post("sort/classes/add", name=name)
    a, b, c, d = keys().values()
    client.post("sort/classes/delete", name="a")
    client.post("sort/classes/rename?confirmed=true", name="c", to="b")
    client.post("sort/classes/rename", name="d", to="e")
    assert keys() == {"b": b, "e": d}
    client.post(f"{client.base}/label", objects=[0], name="f")
    assert list(keys().items()) == [("f", a), ("b", b), ("e", d)]
    for _ in range(4):
        client.post("undo")
    assert keys() == {"a": a, "b": b, "c": c, "d": d}


def test_deleting_a_class_names_its_labels_on_other_kinds_of_object_first(connect, folder, truth):
    client = connect(folder)
    client.upload("labels", picks_csv({"m0.mrc": truth["m0.mrc"][:3]}, label="a"))
    client.measure("windows", box=400)
    asked = client.http.post("sort/classes/delete", json={"name": "a"})
    assert (asked.status_code, asked.json()["error"]) == (
        409,
        "Deleting “a” also erases its 3 labels on picks.",
    )


def test_small_fields_are_not_taken_for_single_cells(connect, shared, tmp_path):
    for data, source in (("fields/live_dead/train", None), ("sorting/blood/pool", "images")):
        (folder := tmp_path / data).mkdir(parents=True)
        for file in sorted(shared(f"data/{data}").iterdir())[:7]:
            (folder / file.name).symlink_to(file)
        assert connect(folder).get("sort/setup")["source"] == source


def test_names_stay_text_and_an_export_comes_back_in_and_repeats(taught, connect, folder, tmp_path, cli):
    taught.post("sort/classes/rename", name="metaphase", to=MARKUP)
    taught.post("sort/classes/rename", name="apoptotic", to="=1+1")
    taught.post(f"{taught.base}/audit", count=3)
    exported = taught.export()
    report, classes = (exported / "report.html").read_text(), pd.read_csv(exported / "classes.csv")
    assert MARKUP not in report
    assert "&lt;img src=x" in report
    assert str(tmp_path) not in report
    assert set(classes["label"]) == {"interphase", MARKUP, "'=1+1"}
    other = connect(folder, tmp_path / "other")
    other.upload("labels", (exported / "labels.csv").read_bytes())
    other.base = other.measure()
    assert (labelled(other), other.get(f"{other.base}/summary")["audit"]["drawn"]) == (labelled(taught), 3)
    assert pd.read_csv(repeat(exported, folder, cli) / "classes.csv")["label"].equals(classes["label"])


def test_the_command_the_function_and_the_workbench_agree(connect, folder, truth, tmp_path, cli):
    """On picks with junk among them, and labels in two spellings with an audit."""
    picks = pd.DataFrame(truth["m1.mrc"][:20].round(), columns=["x", "y"]).assign(
        image=str(folder / "m1.mrc")
    )
    picks.assign(label=[""] * 18 + ["junk"] * 2).to_csv(tmp_path / "picks.csv", index=False)
    names = ["dead", "dead", "Live", "live", "Live", "dead", "Live", "dead"]
    picks[:8].assign(label=names, role=[""] * 5 + ["audit"] * 3).to_csv(tmp_path / "labels.csv", index=False)
    client = connect(folder)
    for kind in ("picks", "labels"):
        client.upload(kind, (tmp_path / f"{kind}.csv").read_bytes())
    client.measure("picks", box=48)
    exported = client.export()
    given = {
        "labels": tmp_path / "labels.csv",
        "picks": tmp_path / "picks.csv",
        "box": 48,
        "features": "classic",
    }
    result = picksort.sort(folder, **given)
    flags = [word for name, value in given.items() for word in (f"--{name}", value)]
    done = cli(
        "sort",
        folder,
        *flags,
        "--out",
        tmp_path / "classes.csv",
        "--counts",
        tmp_path / "counts.csv",
        "--json",
    )
    assert done.json["notes"] == result.notes and len(result.classes) == 18
    wanted = result.classes.sort_values(["x", "y"])
    for place in (tmp_path, exported):
        classes, counts = (
            pd.read_csv(place / "classes.csv").sort_values(["x", "y"]),
            pd.read_csv(place / "counts.csv"),
        )
        assert classes["label"].tolist() == wanted["label"].tolist()
        assert classes["p_Live"].to_numpy() == pytest.approx(wanted["p_Live"], abs=1e-4)
        columns = ["by", "label", "count", "corrected"]
        assert (
            counts[columns]
            .sort_values(columns, ignore_index=True)
            .equals(result.counts[columns].sort_values(columns, ignore_index=True))
        )


def test_labels_follow_their_objects_through_picking_again_new_images_and_reopening(connect, folder, truth):
    client, places = connect(folder), truth["m1.mrc"][:12]
    client.upload("picks", picks_csv({"m1.mrc": places}))
    stale = client.measure("picks", box=48)
    client.post(f"{stale}/label", objects=[0, 1], name="first")
    client.post(f"{stale}/label", objects=[5], name="second")
    (folder / "a.mrc").write_bytes((folder / "m0.mrc").read_bytes())
    client.look()
    client.upload("picks", picks_csv({"a.mrc": truth["m0.mrc"][:3], "m1.mrc": places[:0:-1] + 2}))
    assert client.get("results/features")
    client.close()
    client = connect(folder)
    client.base = client.measure("picks", box=48)
    assert "measured again" in client.refused(f"{stale}/label", objects=[2], name="first")
    field = client.get(f"{client.base}/fields/{client.ids['m1.mrc']}")
    given = {
        (x, own)
        for x, own, is_given in zip(field["x"], field["class"], field["labelled"], strict=True)
        if is_given
    }
    assert given == {(round(places[1, 0] + 2, 2), 0), (round(places[5, 0] + 2, 2), 1)}
    assert labelled(client) == {"first": 2, "second": 1}  # The object that is no longer picked still teaches.
    client.post(f"{client.base}/label", objects=[field["id"][-1]], name="second")
    assert pd.read_csv(client.export() / "labels.csv")["label"].tolist().count("second") == 2
    assert labelled(client) == {"first": 1, "second": 2}


def test_windows_cover_each_image(connect, folder, truth):
    client = connect(folder)
    base = client.measure("windows", box=400)
    field = client.get(f"{base}/fields/2")
    assert (sorted(set(field["x"])), sorted(set(field["y"]))) == ([199.5, 399.5, 500.5], [199.5, 319.5])
    assert client.get(f"{base}/objects/7").startswith(b"\xff\xd8")


def test_without_the_model_the_way_round_is_named(connect, folder, cells, monkeypatch):
    monkeypatch.setenv("PICKSORT_DINOV2", str(folder))
    client = connect(folder)
    client.post("sort/measure", source="images")
    assert "Untick" in client.wait("sort", "failed").error
