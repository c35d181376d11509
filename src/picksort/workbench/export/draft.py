"""An export while it is written: what each step adds its files, commands and notes to."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from picksort.core.progress import Progress
from picksort.io.outputs import Outputs
from picksort.plotting.html import Page
from picksort.workbench.project import Workbench


@dataclass
class Draft:
    """What the steps add to."""

    bench: Workbench
    folder: Path
    outputs: Outputs
    page: Page
    progress: Progress
    format: str | None
    files: dict[str, str] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def listed(self, name: str, about: str) -> Path:
        """The path of a file that the page offers, for a writer that stages it itself."""
        self.files[name] = about
        return self.folder / name

    def stage(self, name: str, about: str) -> Path:
        """Where to write a file that the page offers."""
        return self.outputs.stage(self.listed(name, about))

    def command(self, *words: object) -> None:
        """``$IMAGES`` and ``$OUT`` are the shell's variables, and need quotes that let them expand."""
        for name, choice in (
            self.bench.store.facts.setting("reading", {}).items() if "$IMAGES" in words else ()
        ):
            words += f"--{name}", "none" if choice is False else choice
        quoted = (f'"{word}"' if str(word).startswith("$") else shlex.quote(str(word)) for word in words)
        self.commands.append(" ".join(["picksort", *quoted]))

    @property
    def picks(self) -> str:
        """The picks that the later commands start from."""
        return "$OUT/picks.csv" if self.bench.picking.has_model else "picks.csv"
