import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from picksort.core.errors import PicksortError
from picksort.io.outputs import output
from picksort.workbench.store import facts as facts_module
from picksort.workbench.store.database import FILE, NotSavedError
from picksort.workbench.store.facts import setting
from picksort.workbench.store.runs import IMPORTED
from picksort.workbench.store.store import Store

KEYS = st.tuples(st.just("mark"), st.integers(1, 2), st.sampled_from(["a", "b", "1", "01"]))
STEPS = st.sampled_from(["undo", "redo", "reopen"]) | st.dictionaries(
    KEYS, st.none() | st.text(max_size=3), max_size=3
)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as opened:
        yield opened


@given(st.lists(STEPS, max_size=12))
def test_the_history_behaves_like_a_list_of_states_also_across_reopening(steps):
    states, now = [{}], 0
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        for step in steps:
            if step == "reopen":
                store.close()
                store = Store(Path(folder))
            elif step in ("undo", "redo"):
                then = now + (1 if step == "redo" else -1)
                assert bool(store.facts.next_steps()[step]) == (0 <= then < len(states))
                if 0 <= then < len(states):
                    getattr(store.facts, step)()
                    now = then
            else:
                store.facts.act("Change", step)
                after = states[now] | {key[1:]: value for key, value in step.items()}
                if (after := {key: value for key, value in after.items() if value is not None}) != states[
                    now
                ]:
                    states, now = [*states[: now + 1], after], now + 1
            assert store.facts.of_kind("mark") == states[now]
        store.close()


def test_the_history_is_bounded(store, monkeypatch):
    monkeypatch.setattr(facts_module, "MOST_STEPS", 2)
    for value in range(5):
        store.facts.act(f"Set {value}", {setting("a"): value})
    assert [store.facts.undo().title, store.facts.undo().title] == ["Set 4", "Set 3"]
    with pytest.raises(PicksortError, match="nothing to undo"):
        store.facts.undo()
    assert store.facts.setting("a") == 2


def test_a_full_disk_refuses_the_action_whole_and_keeps_the_rest(store):
    store.facts.act("First", {setting("a"): 1})
    store.database.read("PRAGMA max_page_count = 1")
    large = {setting("a"): 2} | {("mark", 1, str(index)): "x" * 100 for index in range(500)}
    with pytest.raises(NotSavedError, match="disk is full"):
        store.facts.act("Second", large)
    assert (store.facts.setting("a"), store.facts.of_kind("mark")) == (1, {})
    assert store.facts.next_steps()["undo"] == "First"
    store.database.read("PRAGMA max_page_count = 100000")
    store.facts.act("Second", large)
    assert len(store.facts.of_kind("mark")) == 500


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 99", "newer picksort"),
        ("PRAGMA application_id = 7", "not a picksort project"),
        (None, "damaged"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_untouched(tmp_path, damage, message):
    Store(tmp_path).close()
    if damage:
        with closing(sqlite3.connect(tmp_path / FILE)) as connection:
            connection.execute(damage)
    else:
        (tmp_path / FILE).write_bytes(b"not a database" * 100)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(PicksortError, match=message):
        Store(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def filled(folder):
    with closing(Store(folder)) as store:
        store.facts.act("Mark", {("mark", 1, str(index)): "example" for index in range(400)})
        store.results.put("picks", "run", {1: bytes(range(1, 256)) * 60})
    return (folder / FILE).read_bytes()


def test_any_lost_page_or_cut_is_named_and_left_untouched(tmp_path):
    whole, page = filled(tmp_path), 4096
    zeroed = [whole[:at] + bytes(page) + whole[at + page :] for at in range(0, len(whole), page)]
    cut = [whole[:length] for length in (0, 1, 100, page, len(whole) - page, len(whole) - 1)]
    for content in zeroed + cut:
        (tmp_path / FILE).write_bytes(content)
        with pytest.raises(PicksortError, match=r"project\.sqlite is (damaged|empty), and .* left as it is"):
            Store(tmp_path)
        assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {FILE: content}


def test_a_project_that_lost_its_database_is_not_started_anew(tmp_path):
    with closing(Store(tmp_path)) as store, store.making("maps"):
        pass
    (tmp_path / FILE).unlink()
    with pytest.raises(PicksortError, match="is missing"):
        Store(tmp_path)
    assert not (tmp_path / FILE).exists()


def make_map(store):
    with store.making("maps") as folder:
        with output(folder / "map.mrc") as path:
            path.write_text(folder.name)
        store.facts.act("Refine", {setting("map"): {"run": folder.name}})
    store.tidy()
    return folder.name


def test_old_runs_are_deleted_and_undo_still_passes_through_every_other_action(store):
    runs = []
    for number in range(7):
        store.facts.act("Mark", {("mark", 1, str(number)): "example"})
        runs.append(make_map(store))
    assert sorted(path.name for path in (store.folder / "maps").iterdir()) == sorted(runs[-4:])
    reached = []
    while store.facts.next_steps()["undo"]:
        reached.append(store.facts.setting("map", {}).get("run"))
        store.facts.undo()
    assert list(dict.fromkeys(reached)) == [*runs[:2:-1], None]
    assert store.facts.of_kind("mark") == {}
    store.tidy()
    while store.facts.next_steps()["redo"]:
        store.facts.redo()
        store.check()
        assert store.damage() == []
    assert (store.facts.setting("map"), len(store.facts.of_kind("mark"))) == ({"run": runs[-1]}, 7)


def test_a_run_that_only_a_lost_redo_pointed_to_is_deleted_but_no_file_of_the_user(store):
    make_map(store)
    (store.folder / "maps" / "mine.mrc").touch()
    store.facts.undo()
    last = make_map(store)
    assert {path.name for path in (store.folder / "maps").iterdir()} == {last, "mine.mrc"}


def test_the_next_export_clears_one_that_was_killed(store):
    with store.making("exports", "whole") as folder:
        (folder / "picks.csv").touch()
    kill = "import os, sys, pathlib; from picksort.workbench.store.store import Store\n"
    kill += "with Store(pathlib.Path(sys.argv[1])).making('exports', 'half') as folder:\n"
    kill += "    (folder / 'picks.csv').touch(); os._exit(9)"
    store.close()
    assert subprocess.run([sys.executable, "-c", kill, store.folder]).returncode == 9
    with closing(Store(store.folder)) as again, again.making("exports", "next"):
        pass
    assert sorted(path.name for path in (store.folder / "exports").iterdir()) == ["next", "whole"]


def test_a_project_has_one_owner(store, tmp_path):
    with pytest.raises(PicksortError, match="open in another picksort"):
        Store(tmp_path)


def test_a_place_that_cannot_hold_a_project_names_the_remedy(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PicksortError, match="`project`"):
        Store(tmp_path / "file" / "project")


def test_imported_results_outlive_pruning_and_changed_images(store):
    for run in ("old", "last", "new", f"{IMPORTED}a"):
        store.results.put("picks", run, {1: b"x", 2: b"y"})
    store.results.keep_only("picks", ("last", "new"))
    store.results.forget([1])
    found = [store.results.images("picks", run) for run in ("old", "last", f"{IMPORTED}a")]
    assert found == [set(), {2}, {1, 2}]


def test_a_run_stays_in_the_project_and_a_failed_one_leaves_nothing(store):
    assert store.path("rounds", "../../elsewhere").parent == store.folder / "rounds"
    with pytest.raises(PicksortError), store.making("rounds") as folder:
        (folder / "half").touch()
        raise PicksortError
    assert not folder.exists()
