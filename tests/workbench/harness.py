"""Folders of simulated images, and a client that talks to a workbench in this process."""

import base64
import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from starlette.testclient import TestClient

from picksort.io.images import write_mrc
from picksort.simulate.cells import simulate_cells
from picksort.simulate.micrographs import Scene, simulate_micrograph
from picksort.workbench.project import Workbench
from picksort.workbench.server.app import create_app
from picksort.workbench.server.session import Session
from picksort.workbench.store.store import open_store

TOKEN = "secret"
SCENE = Scene(size=(520, 701), shape="barrel", diameter=32, coverage=0.25, snr=0.6, contaminants=0.15)
MARKUP = "<img src=x onerror=alert(1)>"


def write_micrographs(folder, count=3):
    """Gives each file's true centres."""
    folder.mkdir(exist_ok=True)
    truth = {}
    for seed in range(count):
        micrograph = simulate_micrograph(SCENE, seed)
        write_mrc(micrograph.pixels, folder / f"m{seed}.mrc", SCENE.pixel_size)
        truth[f"m{seed}.mrc"] = micrograph.centres_xy.round(2)
    return truth


def write_cells(folder, count=90):
    """Cells of three classes. Gives each file's class."""
    folder.mkdir(exist_ok=True)
    images, labels = simulate_cells(count, shares=(0.4, 0, 0.3, 0, 0.3))
    for index, pixels in enumerate(images):
        Image.fromarray(pixels.transpose(1, 2, 0)).save(folder / f"c{index:03}.png")
    return {f"c{index:03}.png": str(label) for index, label in enumerate(labels)}


def picks_csv(places, **columns):
    tables = [pd.DataFrame(xy, columns=["x", "y"]).assign(image=name) for name, xy in places.items()]
    return pd.concat(tables).assign(**columns).to_csv(index=False)


def found_share(xy, truth):
    """The share of ``truth`` that has one of the places close by."""
    return (np.linalg.norm(np.asarray(xy)[:, None] - truth, axis=2).min(axis=0) < SCENE.diameter / 3).mean()


def shell(folder, *words):
    """Run ``sh`` with this ``picksort`` on its path. Gives what it said on stderr."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", *words],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr.decode(errors="replace")


def repeat(exported, folder, cli):
    """Run the commands of an export's script in this process, which is quicker. They write to ``again/``.

    Where the script has a choice, this takes the user's verdicts.
    """
    script = re.sub(r"(?ms)^else$.*?^fi$", "", (exported / "repeat.sh").read_text())
    for line in re.findall(r"(?m)^ *picksort (.*)", script):
        with contextlib.chdir(exported):
            finished = cli(*shlex.split(line.replace("$IMAGES", str(folder)).replace("$OUT", "again")))
        assert finished.status == 0, finished.err
    return exported / "again"


class Client:
    """``get`` and ``post`` give the JSON of an answer that must be good; ``refused`` the message of a bad one."""

    def __init__(self, folder, project=None):
        self.session = Session(Workbench(folder, open_store(folder, project)))
        self.app = create_app(self.session, TOKEN)
        self.http = TestClient(self.app, f"http://127.0.0.1:8765/{TOKEN}/api/")
        self.is_open = True

    def close(self):
        if self.is_open:
            self.is_open = False
            self.http.close()
            self.session.close()

    def get(self, path, **query):
        answer = self.http.get(path, params=query)
        assert answer.status_code == 200, answer.text
        return answer.json() if "json" in answer.headers["content-type"] else answer.content

    def post(self, path, **body):
        answer = self.http.post(path, json=body)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def refused(self, path, method="POST", **body):
        answer = self.http.request(method, path, **{"json" if method == "POST" else "params": body})
        assert answer.status_code in (400, 507)
        return answer.json()["error"]

    def wait(self, kind, status="done"):
        """The job of a kind, once it has ended as expected."""
        job = self.session.jobs.latest[kind]
        assert job.ended.wait(600)
        assert job.status == status, job.error
        return job

    def run(self, path, kind, **body):
        self.post(path, **body)
        return self.wait(kind)

    def upload(self, kind, content, name="table.csv", send="post"):
        data = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
        return getattr(self, send)(f"import/{kind}?confirmed=true", files=[{"name": name, "content": data}])

    def export(self):
        return Path(self.run("exports", "export").result["folder"])

    def changed(self, result):
        """The names of the inputs that have changed since a result was made, or None if it is current."""
        found = self.get(f"results/{result}")
        return found and found["changed"]

    def update(self, result):
        """Press the button that brings a result up to date."""
        update = self.get(f"results/{result}")["update"]
        return self.run(update["path"], update["job"], **update["body"])

    def look(self):
        """Let the server see what has changed in the folder."""
        self.session.bench.library.refresh()
        self.session.bench.library.refresh()
        self.session.tend()

    @property
    def ids(self):
        return {name: number for number, name, _ in self.get("images")["images"]}

    def measure(self, source="images", **more):
        """Gives the start of the paths of the objects."""
        self.run("sort/measure", "sort", source=source, features="classic", **more)
        return f"sort/{self.get('state')['edition']}"
