"""What the benchmarks share: where the data is, timing a command, and showing figures."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
RESULTS = ROOT / "benchmarks" / "results"
PICKSORT = [sys.executable, "-m", "picksort"]


def shared(name):
    """A path in the reference folder. Ends the benchmark if it is absent."""
    if not (SHARED / name).exists():
        sys.exit(f"This benchmark needs ../shared/{name}.")
    return SHARED / name


@dataclass
class Cost:
    seconds: float
    core_seconds: float
    peak_gib: float
    out: str


def measure(*command, cwd=None):
    """Run a command to its end, and give its wall time, CPU time, peak memory and standard output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=out, stderr=err, cwd=cwd)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        out.seek(0), err.seek(0)
        if status:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{err.read()[-2000:]}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, out.read())


def peer(name, *arguments):
    """Run a rival, and give the timings that it reports."""
    return json.loads(measure("bash", shared("peers/peer"), name, *arguments).out.splitlines()[-1])


def report(name, table, digits=3):
    """Print a DataFrame, and keep it as ``results/NAME.csv``."""
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"{name}.csv")
    print(f"\n{name}\n{table.round(digits).to_string()}", flush=True)
