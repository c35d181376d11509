"""Fixtures for all the tests."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from picksort.cli.app import run
from picksort.core.errors import PicksortError
from picksort.io.weights import read_weights

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

SHARED = (Path(__file__).resolve().parents[2] / "shared").resolve()


@pytest.fixture(scope="session")
def shared():
    """``shared("data/picking")`` is that path in the reference folder; the test skips if it is absent."""

    def find(name=""):
        if not (SHARED / name).exists():
            pytest.skip(f"the reference data ../shared/{name} is absent")
        return SHARED / name

    return find


@pytest.fixture(scope="module")
def dinov2_weights():
    try:
        return read_weights(None)
    except PicksortError as error:
        pytest.skip(str(error))


@pytest.fixture
def slow_images(monkeypatch):
    """As if each image took so long that it is a task of its own. Exact counts of finished work need that."""
    monkeypatch.setattr("picksort.execution.pool.ThreadPool.task_seconds", 0)


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """``cli("pick", folder, ...)`` runs a command in this process."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def relion():
    """``relion(command, cwd)`` runs one of RELION's programs; the test skips if it is not installed."""
    if not shutil.which("relion_preprocess"):
        pytest.skip("RELION is not installed")

    def run(command, cwd):
        words = command.split() if isinstance(command, str) else command
        done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, done.stderr[-2000:]

    return run
