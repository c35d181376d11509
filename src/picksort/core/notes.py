"""Notes: a job's one list of sentences on what it skipped, assumed or doubted."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from picksort.core.reference import Ref

BLANK = "it is blank"
"""How the reason starts for an image whose pixels are all equal."""


@dataclass(frozen=True)
class Skipped:
    """An image that was left out, and why."""

    ref: "Ref"
    reason: str

    @property
    def is_fault(self) -> bool:
        """False for a blank plane of a stack or a series, which is usual: it is named, and is no error."""
        is_plane = (self.ref.series, self.ref.t, self.ref.z) != (None, None, None)
        return not (is_plane and self.reason.startswith(BLANK))

    def __str__(self) -> str:
        return f"{self.ref}: {self.reason}"


class SkippedWarning(UserWarning):
    """A job went on without an image."""


class Result(Protocol):
    """What every job gives, besides its own values."""

    @property
    def notes(self) -> list[str]:
        """What was skipped, assumed or doubted, from ``job_notes``."""

    @property
    def skipped(self) -> Sequence[Skipped]:
        """The images that could not be used."""

    def figures(self) -> dict[str, Any]:
        """The counts and settings that ``--json`` prints."""


def job_notes(*sentences: Iterable[str], skipped: Iterable[Skipped] = ()) -> list[str]:
    """A finished job's notes: each sentence once, then one for each skipped image, which also gives a warning."""
    left_out = [f"Skipped {item}." for item in skipped]
    for note in left_out:
        warnings.warn(note, SkippedWarning, stacklevel=3)
    return list(dict.fromkeys([*(note for some in sentences for note in some), *left_out]))
