from itertools import islice

import pytest

pytest.importorskip("resource", reason="the harness needs a Unix")

from benchmarks.io import fuzz


def test_damaged_files_give_results_or_clear_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(fuzz, "SLOWEST_SECONDS", float("inf"))
    trials = islice(fuzz.trials(tmp_path, seed=0), 600)
    assert [(path.name, finding) for path, _, finding in trials if finding] == []
