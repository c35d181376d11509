import os

import pytest

from picksort.io.cache_folder import cache_folder
from picksort.io.journal import Journal

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def others_may(path):
    return path.stat().st_mode & 0o077


def test_a_new_cache_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("PICKSORT_CACHE", str(tmp_path / "new"))
    assert not others_may(cache_folder())


def test_the_users_own_cache_becomes_private(tmp_path, monkeypatch):
    tmp_path.chmod(0o755)
    monkeypatch.delenv("PICKSORT_CACHE")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda _: tmp_path)
    assert not others_may(cache_folder())


def test_a_shared_folder_stays_shared_and_partial_results_in_it_are_private(tmp_path, monkeypatch):
    tmp_path.chmod(0o755)
    monkeypatch.setenv("PICKSORT_CACHE", str(tmp_path))
    journal = Journal("settings")
    journal.save("name", 1)
    assert others_may(tmp_path) and not others_may(journal.folder)


def test_a_job_goes_on_where_the_cache_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PICKSORT_CACHE", str(tmp_path / "file" / "cache"))
    with Journal("settings") as journal:
        journal.save("name", 1)
        assert journal.load("name") is None
