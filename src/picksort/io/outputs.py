"""Writing results whole or not at all, and never over a file that the user made or changed."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.io.content import digest
from picksort.io.ledger import Ledger
from picksort.io.partial import clear_abandoned, partial_file

_FLUSHES_AT_ONCE = 32


def _flushed(path: Path) -> str:
    """A file's digest, once it is safely on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return digest(path)


class Outputs:
    """The files of one job, which appear together when the ``with`` block ends without an error.

    ``check`` the targets before the long work, to fail early. Then write each to the path that ``stage`` gives.
    """

    def __init__(self, overwrite: bool = False) -> None:
        self._overwrite = overwrite
        self._staged: dict[Path, Path] = {}
        self._made: list[Path] = []
        self._replaced: list[tuple[Path, str, Callable[[Path], bool]]] = []
        self._ledger = cache(Ledger)

    def check(self, *targets: str | os.PathLike[str] | None) -> None:
        """Refuse targets that cannot be written, or whose replacement would lose the user's work."""
        for target in (Path(name) for name in targets if name is not None):
            if target.exists() and not target.is_file():
                raise PicksortError(f"{target} is a folder or a device. Give a file name.")
            folder = next(parent for parent in target.absolute().parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise PicksortError(f"Cannot write {target}: {folder} is not a writable folder.")
            if target.exists() and not self._overwrite and not self._is_ours(target.resolve()):
                raise PicksortError(
                    f"{target} exists, and picksort did not write it or it has been changed since. "
                    "Choose another name, or give `overwrite=True`."
                )

    def stage(self, target: str | os.PathLike[str]) -> Path:
        """The hidden file to write in place of ``target``: same folder, same extension."""
        self.check(target)
        final = Path(target).resolve()
        if final in self._staged:
            raise PicksortError(f"Two outputs would both be written to {target}. Give them different names.")
        self._made += [folder for folder in reversed(final.parents) if not folder.exists()]
        final.parent.mkdir(parents=True, exist_ok=True)
        self._staged[final] = partial_file(final)
        return self._staged[final]

    def replace_folder(
        self, folder: str | os.PathLike[str], pattern: str, only: Callable[[Path], bool] = Path.is_file
    ) -> None:
        """Make this job's files the only result below a folder, when they appear.

        Earlier files there that match the glob ``pattern`` are then deleted, if picksort wrote them and they are
        unchanged. The user's own are never deleted, nor those that ``only`` turns down.
        """
        self._replaced.append((Path(folder).resolve(), pattern, only))

    def _is_ours(self, path: Path) -> bool:
        return self._ledger(path.parent).holds(path)

    def _commit(self) -> None:
        self.check(*self._staged)  # The user may have edited a target while the job ran.
        # Side by side, the files share the disk's waits: thousands take a second, not ten.
        with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
            digests = list(pool.map(_flushed, self._staged.values()))
        written: dict[Path, dict[str, str]] = defaultdict(dict)
        for final, content in zip(self._staged, digests, strict=True):
            written[final.parent][final.name] = content
        for folder, own in written.items():
            self._ledger(folder).add(own)
        for final, partial in self._staged.items():
            partial.replace(final)
        self._made.clear()
        for folder in sorted({*written, *self._delete_replaced()}, reverse=True):
            clear_abandoned(folder, written[folder])
            self._ledger(folder).prune(written[folder])
            if not any(folder.iterdir()) and folder not in [root for root, *_ in self._replaced]:
                folder.rmdir()

    def _delete_replaced(self) -> set[Path]:
        """Delete what ``replace_folder`` asked for, and give the folders that held it."""
        earlier = {
            path
            for folder, pattern, only in self._replaced
            for path in folder.rglob(pattern)
            if path not in self._staged and path.is_file() and self._is_ours(path) and only(path)
        }
        for path in earlier:
            path.unlink()
        return {path.parent for path in earlier}

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._commit()
        finally:
            for partial in self._staged.values():
                partial.unlink(missing_ok=True)
            for folder in reversed(self._made):
                with suppress(OSError):
                    folder.rmdir()


@contextmanager
def output(target: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Write one file by the rules of ``Outputs``: yields the path to write to."""
    with Outputs(overwrite) as outputs:
        yield outputs.stage(target)


def check_not_inputs(targets: list[Path], *inputs: str | os.PathLike[str] | None) -> None:
    """Refuse outputs that would replace what the job reads."""
    for source in inputs:
        if source is not None and Path(source).resolve() in [target.resolve() for target in targets]:
            raise PicksortError(
                f"The result would replace its own input, {source}. Choose another place for it."
            )
