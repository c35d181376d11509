import os
import signal
import subprocess
import sys

import pytest

from picksort.core.errors import PicksortError
from picksort.io.outputs import LEDGER, Outputs, output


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
    with pytest.raises(PicksortError, match="--overwrite"):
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
    write(target, "later")
    assert target.read_text() == "later"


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
