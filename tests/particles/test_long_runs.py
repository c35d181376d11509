"""An interrupted run goes on where it stopped, and a cluster gives the same result."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from picksort.core.errors import CancelledError
from picksort.execution.cluster import cluster
from picksort.particles.classes import classes
from picksort.particles.ctf import ctf
from picksort.particles.extract import extract
from picksort.particles.methods import checkpoints, classify, learner, placer, stack

OPTICS = {"voltage_kv": 300, "cs_mm": 2.7}


def interrupted(job, at_stage, after):
    def stop(stage, done, total):
        if stage == at_stage and done >= after:
            raise CancelledError

    with pytest.raises(CancelledError):
        job(stop)


@pytest.mark.usefixtures("slow_images")
def test_ctf(project):
    interrupted(lambda stop: ctf(project.folder / "mics", **OPTICS, progress=stop), "Fitting CTFs", 2)
    resumed, fresh = (ctf(project.folder / "mics", **OPTICS) for _ in range(2))
    assert (resumed.resumed, fresh.resumed) == (2, 0)
    pd.testing.assert_frame_equal(resumed.table, fresh.table)


@pytest.mark.parametrize(("box", "touched", "kept"), [(48, False, 2), (48, True, 1), (56, False, 0)])
def test_extract_notices_changes(project, images_of, tmp_path, box, touched, kept):
    picks, out = shutil.copytree(project.folder, tmp_path / "project") / "picks.csv", tmp_path / "out"
    interrupted(lambda stop: extract(picks, 48, out, contrast="dark", progress=stop), "Extracting", 2)
    assert not list(out.rglob("stacks/*"))
    if touched:
        os.utime(picks.parent / "mics/000.mrc", (0, 0))
    resumed, fresh = extract(picks, box, out, contrast="dark"), extract(picks, box, tmp_path / "fresh")
    assert resumed.resumed == kept and resumed.path.read_bytes() == fresh.path.read_bytes()
    np.testing.assert_array_equal(images_of(resumed.path), images_of(fresh.path))


@pytest.mark.parametrize(
    ("method", "stage", "after"), [("msa", "Learning classes", 117), ("likelihood", "Averaging", 250)]
)
def test_classes(extracted, monkeypatch, method, stage, after):
    for module, name, value in (
        (checkpoints, "_SECONDS", 0),
        (classify, "_SAMPLE", 100),
        (classify, "_SAMPLE_PER_CLASS", 1),
        (stack, "_BATCH_PIXELS", 40**2 * 50),
    ):
        monkeypatch.setattr(module, name, value)
    searches = []
    for owner, name in ((learner.Learner, "_update"), (placer.Placer, "_place")):
        method_of = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, call=method_of: searches.append(1) or call(*given))
    whole, work = classes(extracted, 3, method=method).classes, len(searches)
    interrupted(lambda stop: classes(extracted, 3, method=method, progress=stop), stage, after)
    searches.clear()
    np.testing.assert_equal(vars(classes(extracted, 3, method=method).classes), vars(whole))
    assert 0 < len(searches) < work / 3


def test_a_cluster_gives_the_same(project, extracted, images_of, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {
        "processes": False,
        "n_workers": 1,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as local, cluster(scheduler=local):
        table = ctf(project.folder / "mics", **OPTICS).table
        cut = extract(project.picks, 56, tmp_path, ctf=project.ctfs, rescale=40)
    pd.testing.assert_frame_equal(table, ctf(project.folder / "mics", **OPTICS).table, atol=0.2)
    np.testing.assert_array_equal(images_of(cut.path), images_of(extracted))
