"""Resuming, watching a folder, and Dask."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
import torch

import picksort
from picksort.core import cores
from picksort.core.errors import CancelledError
from picksort.execution.cluster import gpu_of_each
from picksort.execution.runner import Runner
from picksort.io.images import write_mrc
from picksort.io.journal import Journal
from picksort.picking.apply import ImagePicks
from tests.scenes import simulated

IMAGES, _ = simulated(count=8)
BLOB = {"diameter": 30, "method": "blob"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name, pixels in IMAGES.items():
        write_mrc(pixels, tmp_path / "in" / f"{name}.mrc")
    return tmp_path / "in"


@pytest.fixture
def model(folder, tmp_path):
    picksort.pick(folder, save_model=tmp_path / "model", **BLOB)
    return tmp_path / "model"


def interrupt(images, after=5, **options):
    def stop(stage, done, total):
        if stage == "Picking" and done == after:
            raise CancelledError

    with pytest.raises(CancelledError):
        picksort.pick(images, progress=stop, **options)


@pytest.mark.usefixtures("slow_images")
def test_an_interrupted_run_goes_on_where_it_stopped(folder, tmp_path):
    interrupt(folder, out=tmp_path / "p.csv", **BLOB)
    assert not (tmp_path / "p.csv").exists()
    stages = set()
    resumed = picksort.pick(folder, progress=lambda stage, *_: stages.add(stage), **BLOB)
    fresh = picksort.pick(folder, **BLOB)
    assert (resumed.attrs["resumed"], fresh.attrs["resumed"], stages) == (5, 0, {"Picking"})
    pd.testing.assert_frame_equal(resumed, fresh)


@pytest.mark.usefixtures("slow_images")
def test_resuming_notices_a_changed_image_or_setting(folder, model):
    interrupt(folder, model=model)
    assert picksort.pick(folder, model=model, margin=0).attrs["resumed"] == 0
    write_mrc(IMAGES["m7"], folder / "m1.mrc")
    resumed = picksort.pick(folder, model=model)
    assert resumed.attrs["resumed"] == 4
    pd.testing.assert_frame_equal(resumed, picksort.pick(folder, model=model))


def test_a_journal_gives_back_its_values_and_ignores_damage(tmp_path):
    value = {
        "picks": ImagePicks(np.ones((2, 2)), np.zeros(2), 3.5, np.arange(3), (np.eye(2, dtype="u1"), 1.0)),
        "more": [None, "a"],
    }
    with Journal("job", [ImagePicks], tmp_path) as journal:
        journal.save("name", value)
        assert repr(Journal("job", [ImagePicks], tmp_path).load("name")) == repr(value)
        assert Journal("job", [], tmp_path).load("name") is None
        next(journal.folder.iterdir()).write_bytes(b"cut")
        assert journal.load("name") is None
    assert not list(tmp_path.iterdir())


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def test_watching_waits_for_whole_files_and_keeps_its_output_valid(folder, model, tmp_path, monkeypatch):
    monkeypatch.setattr("picksort.execution.watch.SETTLE_SECONDS", 0.1)
    live, out, stop, results = tmp_path / "live", tmp_path / "p.star", threading.Event(), []
    live.mkdir()

    def progress(*_):
        if stop.is_set():
            raise CancelledError

    def picked():
        return picksort.read_picks(out)["image"].nunique() if out.exists() else 0

    def watch():
        results.append(picksort.pick(live, model=model, watch=True, out=out, progress=progress))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        whole = (folder / "m1.mrc").read_bytes()
        (live / "m1.mrc").write_bytes(whole[:50_000])
        (live / "m0.mrc").write_bytes((folder / "m0.mrc").read_bytes())
        wait_for(lambda: picked() == 1)
        (live / "m1.mrc").write_bytes(whole)
        wait_for(lambda: picked() == 2)
        (live / "m1.mrc").write_bytes(whole[:50_000])
        wait_for(lambda: picked() == 1)
        (live / "m1.mrc").write_bytes(whole)
        wait_for(lambda: picked() == 2)
    finally:
        stop.set()
        watcher.join()
    assert results[0].skipped == []
    pd.testing.assert_frame_equal(picksort.pick(live, model=model), results[0])
    assert picksort.read_picks(out).to_numpy().tolist() == results[0].to_numpy().tolist()


def test_watch_ends_when_idle(cli, folder, model, tmp_path):
    done = cli(
        "pick", folder, "--model", model, "--out", tmp_path / "p.csv", "--watch", "--idle", 0, "--json"
    )
    assert (done.status, done.json["images"]) == (0, 8)


def dying_once(marker):
    def work(ref, image):
        if ref.image.endswith("m3.mrc") and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid()

    return work


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_local_workers(folder, model, tmp_path):
    """They listen on loopback only, give the in-process result, and make up for one that is killed."""
    expected = picksort.pick(folder, model=model)
    with picksort.cluster(workers=2):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [
            c for process in family for c in process.net_connections() if c.status == psutil.CONN_LISTEN
        ]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        (folder / "z_bad.mrc").write_bytes(b"no image")
        with pytest.warns(UserWarning, match="z_bad"):
            pd.testing.assert_frame_equal(picksort.pick(folder, model=model), expected)
        runner = Runner(picksort.open_images(folder))
        done = list(runner.run(dying_once(tmp_path / "died"), "", bulk=True))
    assert (tmp_path / "died").exists()
    assert [ref for ref, _ in done] == runner.images.refs[:8]
    assert os.getpid() not in {pid for _, pid in done}


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_image_that_kills_every_worker_takes_no_others_with_it(monkeypatch):
    def work(ref, image):
        if ref.image == "20":
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr("picksort.execution.runner.next_size", lambda *_: 8)
    runner = Runner(picksort.open_images([np.zeros((2, 3))] * 60))
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}), picksort.cluster(workers=1):
        done = list(runner.run(work, "", bulk=True))
    assert [item.ref.image for item in runner.skipped] == ["20"]
    assert len(done) == 59


@pytest.mark.skipif(not shutil.which("openssl"), reason="the recipe needs openssl")
def test_the_manuals_cluster_gives_the_same_picks_and_listens_on_loopback_only(cli, folder, model, tmp_path):
    page = (Path(__file__).parents[2] / "docs/scale.md").read_text()
    blocks = [block for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if ".dask-keys" in block]
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = "".join(blocks).replace("8786", str(free.getsockname()[1]))
    (tmp_path / "micrographs").symlink_to(folder)
    shutil.copy(model, tmp_path / "ribosome.safetensors")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = psutil.Popen(
        ["bash", "-ec", f"{script}echo picked\nwait"],
        cwd=tmp_path,
        env=os.environ | {"HOME": str(tmp_path), "PATH": path},
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    with shell:
        try:
            assert b"picked\n" in iter(shell.stdout.readline, b"")
            sockets = [own for child in shell.children(recursive=True) for own in child.net_connections()]
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    assert {own.laddr.ip for own in sockets if own.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert not (tmp_path / ".dask-keys").stat().st_mode & 0o077
    here = tmp_path / "here.star"
    assert cli("pick", tmp_path / "micrographs", "--model", model, "--out", here).status == 0
    pd.testing.assert_frame_equal(picksort.read_picks(here), picksort.read_picks(tmp_path / "picks.star"))


def test_workers_take_the_visible_gpus_in_turn(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert [env["CUDA_VISIBLE_DEVICES"] for env in gpu_of_each(3, 2)] == ["4", "6", "4"]
    assert gpu_of_each(2, 0) == [{}, {}]


@pytest.mark.skipif(sys.platform != "linux", reason="torch uses GNU OpenMP only on Linux")
def test_idle_threads_do_not_spin_for_long_unless_the_user_says_so():
    script = "import picksort, torch"
    clean = {name: value for name, value in os.environ.items() if "OMP" not in name}
    for given, count in (({}, 1000), ({"GOMP_SPINCOUNT": "7"}, 7)):
        env = clean | given | {"OMP_DISPLAY_ENV": "verbose"}
        done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
        assert f"GOMP_SPINCOUNT = '{count}'" in done.stderr


def test_the_network_trains_on_one_thread_and_gives_the_others_back():
    seen, before = set(), torch.get_num_threads()

    def stop(stage, *_):
        if stage == "Training":
            seen.add(torch.get_num_threads())
            raise CancelledError

    images, truth = simulated(count=1)
    torch.set_num_threads(2)
    with pytest.raises(CancelledError):
        picksort.pick(images, truth.head(10), diameter=30, progress=stop)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert (seen, after) == ({1}, 2)


def test_threads_follow_what_a_scheduler_grants(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"SLURM_CPUS_PER_TASK": "3"})
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    cores.limit_thread_pools()
    assert os.environ["OMP_NUM_THREADS"] == os.environ["NUMBA_NUM_THREADS"] == "3"
    os.environ.clear()
    (tmp_path / "quota").write_text("50000 100000\n")
    monkeypatch.setattr(cores, "_QUOTA", tmp_path / "quota")
    assert cores.core_count() == 1
