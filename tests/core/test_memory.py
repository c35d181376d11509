import subprocess
import sys

import numpy as np
import pytest
import torch

from picksort.core.errors import PicksortError
from picksort.core.memory import require_memory


def test_too_large_a_job_is_refused_with_the_remedy():
    require_memory(1000, "A small job", "")
    with pytest.raises(PicksortError, match=r"This needs about 1048576\.0 GiB of memory.* Do less\."):
        require_memory(2**50, "This", "Do less.")


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
def test_the_limit_on_the_address_space_counts():
    script = (
        "import resource; from picksort.core.memory import free_memory\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)); print(free_memory())"
    )
    assert 0 < int(subprocess.check_output([sys.executable, "-c", script])) < 2**30


@pytest.mark.parametrize("library", [np, torch])
def test_a_failed_allocation_ends_a_command_in_one_line(library, cli, monkeypatch):
    monkeypatch.setattr("picksort.cli.app.app", lambda *_, **__: library.empty(2**55))
    done = cli("anything")
    assert done.status == 1 and done.err.count("\n") == 1 and "not enough memory" in done.err
