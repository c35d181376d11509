"""Every command, its Python call and its workbench action, on a tiny input and on a larger one.

    python -m benchmarks.interfaces [tiny] [large]

The inputs are simulated, and no setting was tuned on them. Each job uses the outputs of those before it.
A command's time includes its start. A call runs in this process, which has loaded its libraries, as in a notebook.
An action is timed from the request to the end of its job, on a server that was started for this chain and loads its
libraries when it first needs them. The floor is the time to read the job's input. About 8 minutes.
"""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx2 as httpx
import numpy as np
import pandas as pd

import picksort
from benchmarks.common import PICKSORT, measure, report
from benchmarks.sorting.cells import write_cells
from benchmarks.workbench.driver import command
from picksort.execution.runner import Runner
from picksort.io.cache_folder import FOLDER_VARIABLE
from picksort.io.images import write_mrc
from picksort.io.outputs import Outputs
from picksort.io.particles import Stacks, read_particles
from picksort.io.volumes import open_map
from picksort.pipelines.demo.demo import write_micrographs

OPTICS = {"voltage_kv": 300, "cs_mm": 2.7}


@dataclass(frozen=True)
class Size:
    micrographs: int
    scene: picksort.Scene
    cells: int


SIZES = {
    "tiny": Size(2, picksort.Scene(size=(600, 800), shape="octahedral", diameter=26, coverage=0.15), 100),
    "large": Size(
        12,
        picksort.Scene(size=(2046, 2880), shape="octahedral", diameter=78, pixel_size=2, coverage=0.2),
        2000,
    ),
}


@dataclass(frozen=True)
class Job:
    words: str
    call: Callable[[], object]
    read: Callable[[], object]
    cold: bool = False
    """Whether it starts with an empty feature cache."""


def images_in(*folders):
    return lambda: list(Runner(picksort.open_images(folders)).run(lambda *_: None, ""))


def picks_in(*files):
    return lambda: [picksort.read_picks(file) for file in files]


def particles_in(file):
    return lambda: Stacks(table := read_particles(file)).read(np.arange(len(table.rows)))


def jobs(d):
    """Each job, by name. ``d`` is the diameter."""
    p, box, fields, cells = picksort, round(1.5 * d), images_in("in"), images_in("cells")
    halves, labels = ("map/half1.mrc", "map/half2.mrc"), "cells --labels labels.csv"
    return {
        "info": Job("info in", lambda: p.describe_images("in"), lambda: p.open_images("in")),
        "pick --examples": Job(
            f"pick in --examples clicks.csv --diameter {d} --save-model m --out p.csv",
            lambda: p.pick("in", "clicks.csv", diameter=d, save_model="m", out="p.csv"),
            fields,
        ),
        "pick --model": Job(
            "pick in --model m --out p.csv", lambda: p.pick("in", model="m", out="p.csv"), fields
        ),
        "evaluate": Job(
            f"evaluate p.csv truth.csv --diameter {d}",
            lambda: p.evaluate("p.csv", "truth.csv", d),
            picks_in("p.csv", "truth.csv"),
        ),
        "convert": Job("convert p.csv p.star", lambda: p.convert("p.csv", "p.star"), picks_in("p.csv")),
        "denoise": Job(
            f"denoise in --diameter {d} --out dn", lambda: p.denoise("in", diameter=d, out="dn"), fields
        ),
        "transfer": Job(
            "transfer p.csv --from in --to pairs --out t.csv",
            lambda: p.transfer("p.csv", "in", "pairs", "t.csv"),
            images_in("in", "pairs"),
        ),
        "ctf": Job(
            "ctf in --voltage 300 --cs 2.7 --out ctf.csv", lambda: p.ctf("in", "ctf.csv", **OPTICS), fields
        ),
        "extract": Job(
            f"extract p.csv --box {box} --ctf ctf.csv --rescale 40 --out cut",
            lambda: p.extract("p.csv", box, "cut", ctf="ctf.csv", rescale=40),
            fields,
        ),
        "classes": Job(
            "classes cut --count 10 --out c2d", lambda: p.classes("cut", 10, "c2d"), particles_in("cut")
        ),
        "keep": Job(
            "keep c2d --auto --out kept.star",
            lambda: p.keep("c2d", None, "kept.star"),
            lambda: read_particles("c2d"),
        ),
        "refine": Job(
            "refine kept.star --symmetry O --out r3d",
            lambda: p.refine("kept.star", "r3d", symmetry="O"),
            particles_in("kept.star"),
        ),
        "reconstruct": Job(
            "reconstruct r3d --out map", lambda: p.reconstruct("r3d", "map"), particles_in("r3d")
        ),
        "fsc": Job(
            f"fsc {' '.join(halves)}", lambda: p.fsc(*halves), lambda: [open_map(h).read() for h in halves]
        ),
        "compare": Job(
            f"compare p.csv truth.csv --diameter {d} --symmetry O --out both",
            lambda: p.compare(["p.csv", "truth.csv"], d, "both", symmetry="O"),
            fields,
        ),
        "features": Job(
            "features cells --out f.csv", lambda: p.features("cells", out="f.csv"), cells, cold=True
        ),
        "map": Job(
            f"map {labels} --out m.png", lambda: p.map_images("cells", "labels.csv", out="m.png"), cells
        ),
        "suggest": Job(
            f"suggest {labels} --out n.csv", lambda: p.suggest("cells", "labels.csv", out="n.csv"), cells
        ),
        "sort": Job(f"sort {labels} --out s.csv", lambda: p.sort("cells", "labels.csv", out="s.csv"), cells),
        "sort --method carta": Job(
            f"sort {labels} --method carta --out s.csv",
            lambda: p.sort("cells", "labels.csv", method="carta", out="s.csv"),
            cells,
        ),
    }


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def empty_cache():
    os.environ[FOLDER_VARIABLE] = tempfile.mkdtemp(dir=Path.cwd())


def prepare(size):
    """Micrographs with their truth, 20 clicks and a moved copy of each; cells with 50 labels."""
    with Outputs() as outputs:
        truth = write_micrographs(Path("in"), size.scene, size.micrographs, 0, outputs)
    truth.to_csv("truth.csv", index=False)
    truth.head(20).to_csv("clicks.csv", index=False)
    Path("pairs").mkdir()
    for path in Path("in").glob("*.mrc"):
        write_mrc(np.roll(picksort.read_image(path).pixels[0], (9, -14), (0, 1)), Path("pairs", path.name))
    write_cells(Path("cells"), size.cells).head(50).to_csv("labels.csv", index=False)


def commands_and_calls(diameter, warm_up):
    rows = {}
    for name, job in jobs(diameter).items():
        ways = {"command": lambda job=job: measure(*PICKSORT, *job.words.split()), "call": job.call}
        for way in ["command", *["call"] * (1 + warm_up)]:
            if job.cold:
                empty_cache()
            rows.setdefault(name, {})[way] = seconds(ways[way])
        rows[name]["floor"] = seconds(job.read)
        print(name, *(f"{value:.2f}" for value in rows[name].values()), flush=True)
    return pd.DataFrame(rows).T


@contextlib.contextmanager
def server(folder, *more):
    """Gives a function that sends one request, waits for the job of a kind, and gives the answer."""
    with (
        command(folder, *more) as process,
        httpx.Client(base_url=f"{process.url}api/", trust_env=False) as http,
    ):

        def ask(path, body=None, kind=None):
            answer = http.request("GET" if body is None else "POST", path, json=body, timeout=600)
            while kind and (job := http.get("state").json()["jobs"][kind])["status"] != "done":
                if job["error"]:
                    sys.exit(job["error"])
                time.sleep(0.05)
            return answer.raise_for_status()

        yield ask


def actions(diameter):
    """The workbench cuts particles out and classifies them in one action, and measures cells and maps them."""
    empty_cache()
    began = time.perf_counter()
    with server("in", "--examples", "clicks.csv") as ask:
        ask("images/1")
        times = {"open": time.perf_counter() - began}
        ask("pick/diameter", {"diameter": diameter})
        ask("clean/optics", OPTICS)
        times["pick --examples"] = seconds(lambda: ask("pick/train", {}, "pick"))
        times["denoise"] = seconds(lambda: ask("images/1?view=denoised"))
        times["ctf"] = seconds(lambda: ask("clean/ctf/fit", {}, "clean"))
        times["classes"] = seconds(lambda: ask("clean/classify", {"count": 10, "size": 40}, "clean"))
        times["refine"] = seconds(lambda: ask("refine", {"symmetry": "O"}, "refine"))
        times["export"] = seconds(lambda: ask("exports", {}, "export"))
    with server("cells", "--labels", "labels.csv") as ask:
        times["features"] = seconds(lambda: ask("sort/measure", {"source": "images"}, "sort"))
        at = f"sort/{ask('state').json()['edition']}"
        ask(f"{at}/label", {"objects": [60], "name": "new"})
        times["sort"] = seconds(lambda: [ask(f"{at}/summary"), ask(f"{at}/assessment")])
        times["map"] = seconds(lambda: ask(f"{at}/layout"))
        times["suggest"] = seconds(lambda: ask(f"{at}/queue"))
    return pd.Series(times, name="action")


def main():
    tables = {}
    for name in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            empty_cache()
            prepare(SIZES[name])
            diameter = SIZES[name].scene.diameter
            table = commands_and_calls(diameter, warm_up=not tables).join(
                actions(diameter), how="outer", sort=False
            )
            tables[name] = table[["command", "call", "action", "floor"]]
    report("interfaces", pd.concat(tables, axis=1), 2)


if __name__ == "__main__":
    main()
