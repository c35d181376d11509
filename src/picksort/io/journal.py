"""Partial results of a long job, kept so that a rerun goes on where it stopped. Reading them runs no code."""

import dataclasses
import hashlib
import shutil
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from picksort.core.errors import PicksortError
from picksort.io.cache_folder import cache_folder
from picksort.io.content import stamp
from picksort.io.models import read_model, write_model

_KIND = "partial result"
_KEPT_SECONDS = 30 * 86400


class Journal:
    """Named values of one job. Other ``settings`` make another job, which sees none of them.

    A value is made of arrays, numbers, text, None, tuples, lists, dicts and the dataclasses in ``types``.
    Each is one file, which appears whole. They are deleted when the ``with`` block ends without an error, or
    after 30 days. The folder is in the user's cache, unless ``parent`` names another place. A journal that
    cannot be written is no reason to stop a job.
    """

    def __init__(self, settings: object, types: Iterable[type] = (), parent: Path | None = None) -> None:
        from importlib.metadata import version  # Both are slow to load, and most commands keep no journal.

        import joblib

        parent = parent or cache_folder() / "resume"
        self.folder = parent / f".resume-{joblib.hash((version('picksort'), settings), 'sha1')}"
        self._types = {kind.__name__: kind for kind in types}
        for other in parent.glob(".resume-*"):
            if (changed := stamp(other)) and time.time() - changed[1] / 1e9 > _KEPT_SECONDS:
                shutil.rmtree(other, ignore_errors=True)

    def _file(self, name: object) -> Path:
        return self.folder / hashlib.sha256(repr(name).encode()).hexdigest()[:32]

    def save(self, name: object, value: object) -> None:
        """Keep a value under a name, which is anything with a stable ``repr``."""
        arrays: dict[str, np.ndarray] = {}
        skeleton = _taken_apart(value, arrays)
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        with suppress(OSError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            write_model(_KIND, {"value": skeleton}, arrays, partial)
            partial.replace(self._file(name))

    def load(self, name: object) -> Any:
        """The value saved under a name, or None."""
        try:
            settings, arrays = read_model(_KIND, self._file(name))
            return self._put_together(settings["value"], arrays)
        except (PicksortError, OSError, KeyError, TypeError):
            return None

    def _put_together(self, skeleton: Any, arrays: dict[str, np.ndarray]) -> Any:
        if not isinstance(skeleton, list):
            return skeleton
        kind, parts = skeleton
        if kind == "array":
            return arrays[parts]
        if kind in ("list", "tuple"):
            return {"list": list, "tuple": tuple}[kind](self._put_together(part, arrays) for part in parts)
        fields = {key: self._put_together(part, arrays) for key, part in parts.items()}
        return fields if kind == "dict" else self._types[kind](**fields)

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            shutil.rmtree(self.folder, ignore_errors=True)


def _taken_apart(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A value as JSON, with its arrays moved to ``arrays``."""
    if isinstance(value, np.ndarray):
        arrays[key := str(len(arrays))] = value
        return ["array", key]
    if isinstance(value, list | tuple):
        return [type(value).__name__, [_taken_apart(part, arrays) for part in value]]
    if isinstance(value, dict):
        return ["dict", {key: _taken_apart(part, arrays) for key, part in value.items()}]
    if dataclasses.is_dataclass(value):
        fields = {f.name: _taken_apart(getattr(value, f.name), arrays) for f in dataclasses.fields(value)}
        return [type(value).__name__, fields]
    return value.item() if isinstance(value, np.generic) else value
