"""What the benchmarks share: where the data is, timing a command, and showing figures."""

import json
import subprocess
import sys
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


# A child's peak memory starts from its parent's, so a small process stands between the two.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - began} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss / 2**20}", end="")
sys.exit(status != 0)
"""


def measure(*command, cwd=None):
    """Run a command to its end, and give its wall time, CPU time, peak memory and standard output."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words], capture_output=True, text=True, cwd=cwd
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
    out, _, costs = done.stdout.rpartition("\n")
    return Cost(*map(float, costs.split()), out)


def peer(name, *arguments):
    """Run a rival, and give the timings that it reports."""
    return json.loads(measure("bash", shared("peers/peer"), name, *arguments).out.splitlines()[-1])


def report(name, table, digits=3):
    """Print a DataFrame, and keep it as ``results/NAME.csv``."""
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"{name}.csv")
    print(f"\n{name}\n{table.round(digits).to_string()}", flush=True)
