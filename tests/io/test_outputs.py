import os
import signal
import subprocess
import sys

import pytest

from picksort.core.errors import PicksortError
from picksort.io.ledger import LEDGER
from picksort.io.outputs import Outputs, output


def write(target, text, overwrite=False):
    with output(target, overwrite) as path:
        path.write_text(text)


def test_our_own_unchanged_file_is_replaced(tmp_path):
    write(tmp_path / "a.csv", "one")
    write(tmp_path / "a.csv", "two")
    assert (tmp_path / "a.csv").read_text() == "two"
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", LEDGER}


@pytest.mark.parametrize("ours_first", [False, True])
def test_the_users_work_needs_overwrite(tmp_path, ours_first):
    target = tmp_path / "a.csv"
    if ours_first:
        write(target, "ours")
    target.write_text("filled in")
    with pytest.raises(PicksortError, match="`overwrite=True`"):
        write(target, "new")
    assert target.read_text() == "filled in"
    write(target, "new", overwrite=True)
    assert target.read_text() == "new"


def test_an_edit_made_while_the_job_runs_is_kept(tmp_path):
    target = tmp_path / "a.csv"
    write(target, "ours")
    with pytest.raises(PicksortError, match="changed"), output(target) as path:
        path.write_text("new")
        target.write_text("filled in")
    assert target.read_text() == "filled in"


def test_a_full_disk_leaves_the_earlier_state(tmp_path):
    write(tmp_path / "a.csv", "earlier")
    with pytest.raises(OSError, match="No space"), Outputs() as outputs:
        outputs.stage(tmp_path / "a.csv").write_text("half")
        outputs.stage(tmp_path / "new" / "deep" / "b.csv").write_text("half")
        raise OSError(28, "No space left on device")
    assert (tmp_path / "a.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", LEDGER}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_during_a_write_leaves_the_earlier_state(tmp_path):
    target = tmp_path / "a.csv"
    write(target, "earlier")
    script = (
        "import os, sys\nfrom picksort.io.outputs import output\n"
        "with output(sys.argv[1]) as path:\n path.write_text('half')\n os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, target], check=False).returncode == -signal.SIGKILL
    assert target.read_text() == "earlier"
    assert len(list(tmp_path.glob(".partial-*"))) == 1
    write(target, "later")
    assert target.read_text() == "later"
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", LEDGER}


def test_a_running_jobs_partial_files_are_left_to_it(tmp_path):
    with output(tmp_path / "slow.csv") as path:
        path.write_text("slow")
        write(tmp_path / "quick.csv", "quick")
    write(tmp_path / "quick.csv", "again")
    assert (tmp_path / "slow.csv").read_text() == "slow"


def test_another_machines_partial_file_goes_only_when_its_target_is_written(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "another node")
        left = Outputs().stage(tmp_path / "a.csv")
    left.write_text("half")
    write(tmp_path / "b.csv", "other work")
    assert left.exists()
    write(tmp_path / "a.csv", "rerun")
    assert not left.exists()


def test_the_record_has_a_line_for_each_file_that_is_there(tmp_path):
    for number in range(5):
        write(tmp_path / "gone.csv", "x")
        (tmp_path / "gone.csv").unlink()
        write(tmp_path / "a.csv", str(number // 2))
    assert len((tmp_path / LEDGER).read_text().splitlines()) == 1


def test_a_damaged_record_makes_files_the_users(tmp_path):
    write(tmp_path / "a.csv", "one")
    (tmp_path / LEDGER).write_bytes(b"\xff\0[\n7\n")
    with pytest.raises(PicksortError, match="did not write it"):
        write(tmp_path / "a.csv", "two")


def test_a_replaced_folder_loses_only_our_earlier_result(tmp_path):
    for name in ("a.box", "b.box", "edited.box", "day2/c.box", "other.csv"):
        write(tmp_path / name, "ours")
    for name in ("edited.box", "mine.box"):
        (tmp_path / name).write_text("the user's")
    with Outputs() as outputs:
        outputs.replace_folder(tmp_path, "*.box")
        outputs.stage(tmp_path / "a.box").write_text("new")
    assert {path.name for path in tmp_path.iterdir()} == {
        "a.box",
        "edited.box",
        "mine.box",
        "other.csv",
        LEDGER,
    }


def test_a_moved_folder_still_knows_our_files(tmp_path):
    write(tmp_path / "here" / "a.csv", "one")
    (tmp_path / "here").rename(tmp_path / "there")
    write(tmp_path / "there" / "a.csv", "two")
    assert (tmp_path / "there" / "a.csv").read_text() == "two"


def test_impossible_targets_are_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PicksortError, match="is a folder"):
        Outputs().check(tmp_path)
    with pytest.raises(PicksortError, match="not a writable folder"):
        Outputs().check(tmp_path / "file" / "a.csv")
    with pytest.raises(PicksortError, match="Two outputs"), Outputs() as outputs:
        outputs.stage(tmp_path / "a.csv")
        outputs.stage(tmp_path / "a.csv")
