"""The cost of a million picks beside starfile and pandas, and of refusing input past a limit.

python -m benchmarks.io.tables [picks] [rivals] [limits]
"""

import resource
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import pandas as pd

from benchmarks.common import PICKSORT, measure, report

IMAGES, EACH = 2000, 500
TABLE = f"""
import time, numpy as np, pandas as pd
from pathlib import Path
rng = np.random.default_rng(0)
names = pd.array([f"MotionCorr/job002/Movies/FoilHole_{{n:07d}}_Data_EER.mrc" for n in range({IMAGES})], "str")
def table():
    x, y, score = rng.random((3, {IMAGES * EACH})) * [[5760], [4092], [1]]
    image = names.take(np.arange(len(x)) // {EACH})
    return pd.DataFrame({{"image": image, "x": x.round(2), "y": y.round(2), "score": score.round(4)}})
labels = dict(image="rlnMicrographName", x="rlnCoordinateX", y="rlnCoordinateY")
labels["score"] = "rlnAutopickFigureOfMerit"
"""
OURS = """
from picksort.io.outputs import Outputs
from picksort.io.picks import read_picks, write_picks
def write(target, **options):
    with Outputs(overwrite=True) as outputs:
        write_picks(picks, target, outputs, **options)
"""
WIDE = """
from picksort.io.star import write_star
picks = table().rename(columns=labels)
picks["rlnImageName"] = "000001@Extract/job007/" + picks["rlnMicrographName"] + "s"
picks = picks.assign(**{f"rlnOther{n}": picks["rlnCoordinateX"] for n in range(20)})
write_star({"particles": picks}, Path("wide.star"))
"""
EACH_FILE = "for n, (_, rows) in enumerate(picks.groupby('image')): starfile.write(rows.drop(columns='image')"
JOBS = {
    "write CSV": ("write('a.csv')", "picks.to_csv('b.csv', index=False)"),
    "read CSV": ("read_picks('a.csv', must_match=False)", "pd.read_csv('a.csv')"),
    "write one STAR": (
        "write('one.star', format='particles')",
        "starfile.write(picks.rename(columns=labels), 'b.star')",
    ),
    "read one STAR": ("read_picks('one.star', must_match=False)", "starfile.read('one.star')"),
    f"write {IMAGES:,} STARs": ("write('many.star')", f"{EACH_FILE}.rename(columns=labels), f'b{{n}}.star')"),
    f"read {IMAGES:,} STARs": (
        "read_picks('many.star', must_match=False)",
        "pd.concat(map(starfile.read, Path('many').rglob('*.star')))",
    ),
    "read 25-column STAR": ("read_picks('wide.star', must_match=False)", "starfile.read('wide.star')"),
}


def call(setup, statement, folder):
    """One statement in a process of its own: its wall time, and the process's peak memory."""
    made = "picks = table()" if "picks" in statement.replace("read_picks", "") or "write" in statement else ""
    timed = f"began = time.perf_counter()\n{statement}\nprint(time.perf_counter() - began)"
    cost = measure(sys.executable, "-c", "\n".join([TABLE, setup, made, timed]), cwd=folder)
    return float(cost.out), cost.peak_gib


def picks(folder, rivals):
    measure(sys.executable, "-c", TABLE + WIDE, cwd=folder)
    rows = {}
    for name, (ours, theirs) in JOBS.items():
        rows[name] = dict(zip(("seconds", "GiB"), call(OURS, ours, folder), strict=True))
        if rivals:
            rows[name] |= zip(
                ("rival seconds", "rival GiB"), call("import starfile", theirs, folder), strict=True
            )
    for source, target in (("a.csv", "c.star"), ("many.star", "c.csv")):
        cost = measure(*PICKSORT, "convert", source, target, cwd=folder)
        rows[f"picksort convert {source} {target}"] = {"seconds": cost.seconds, "GiB": cost.peak_gib}
    report("formats_picks", pd.DataFrame(rows).T, 2)


def limits(folder):
    (folder / "pixels.mrc").write_bytes(struct.pack("<4i", 60_000, 60_000, 1, 0).ljust(1024, b"\0"))
    (folder / "promise.mrc").write_bytes(struct.pack("<4i", 30_000, 30_000, 1, 2).ljust(2048, b"\0"))
    (folder / "rows.csv").write_bytes(b"image,x,y\n" + b"micrograph.mrc,1234.5,678.9\n" * 21_000_000)
    for name in ("pixels.mrc", "bytes.star"):
        with (folder / name).open("ab") as file:
            file.truncate(5 << 30)
    with zipfile.ZipFile(folder / "archive.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.roi", bytes(520 << 20))
    rows = {}
    for name in ("pixels.mrc", "promise.mrc", "rows.csv", "bytes.star", "archive.zip"):
        command, began = (
            ["info", name] if "mrc" in name else ["convert", name, "out.csv"],
            time.perf_counter(),
        )
        done = subprocess.run(
            [*PICKSORT, *command],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        )
        message = done.stderr.replace(f"{folder}/", "").strip()[-90:]
        rows[name] = {"seconds": time.perf_counter() - began, "status": done.returncode, "message": message}
    report("formats_limits", pd.DataFrame.from_dict(rows, orient="index"), 2)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["picks", "rivals", "limits"]
    with tempfile.TemporaryDirectory() as scratch:
        if "picks" in parts:
            picks(Path(scratch), "rivals" in parts)
        if "limits" in parts:
            limits(Path(scratch))
