"""Which particles of a round are kept: by the user's verdicts, the classes' quality and the micrographs in use."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.particles.keep import keep
from picksort.particles.particles import Particles

if TYPE_CHECKING:
    from picksort.workbench.clean.rounds import Round


@dataclass(frozen=True)
class Decision:
    """As it stood at one moment, so that a job is not affected by later clicks. The rule is that of ``keep``."""

    round: "Round"
    verdicts: dict[int, bool]
    """Whether to keep each class that the user has judged."""
    trims: bool
    """Whether the other good classes lose their poor members, as with ``auto``. If not, they stay whole."""
    left_out: np.ndarray
    """``(n,)``: whether each particle's micrograph has been left out since it was cut out."""

    @property
    def whole(self) -> list[int]:
        """The classes that are kept with all their members."""
        table = self.round.filled
        rows = zip(table["class"], table["auto"], strict=True)
        return [number for number, good in rows if self.verdicts.get(number, good and not self.trims)]

    @property
    def junk(self) -> list[int]:
        """The classes that the user has rejected."""
        return [number for number, is_kept in self.verdicts.items() if not is_kept]

    @property
    def classes(self) -> list[int]:
        """The classes that are kept, whole or not."""
        return [number for number in self.round.filled["class"] if number in self._chosen[0]]

    @property
    def kept(self) -> np.ndarray:
        """``(n,)``: whether each particle is kept."""
        return self._chosen[1] & ~self.left_out

    @property
    def sizes(self) -> pd.Series:
        """By class, how many members are on micrographs in use."""
        labels = pd.Series(self.round.members.labels[~self.left_out])
        return labels.value_counts().reindex(self.round.table["class"], fill_value=0)

    def members_of(self, number: int) -> list[int]:
        """Those members of a class, in a random order, so that the first few are a fair sample."""
        rows = np.flatnonzero((self.round.members.labels == number) & ~self.left_out)
        return np.random.default_rng(0).permutation(rows).tolist()

    def particles(self) -> Particles:
        """The kept particles."""
        self.require_some()
        return self.round.particles.subset(self.kept)

    def examples(self) -> pd.DataFrame:
        """The examples and junk that ``keep`` gives a picker, on all micrographs."""
        found = keep(self.round.folder, self.whole, auto=self.trims, junk=self.junk, examples=True)
        return pd.DataFrame(found.examples)

    def require_some(self) -> None:
        """Refuse to go on if no particle is kept."""
        if not self.classes:
            raise PicksortError("No class is kept. Click the good ones first.")
        if not self.kept.any():
            raise PicksortError(
                "The kept particles are all on micrographs that you left out. Use some again."
            )

    @cached_property
    def _chosen(self) -> tuple[list[int], np.ndarray]:
        return self.round.members.choose(self.whole, self.trims, self.junk)
