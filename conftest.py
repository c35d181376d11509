"""Fixtures for the tests and for the docstrings' examples."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keep the tests away from the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PICKSORT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _examples_write_elsewhere(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
