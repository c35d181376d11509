"""An export while it is written: what each step adds its files, commands and notes to."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from picksort.core.progress import Progress
from picksort.core.reference import Ref
from picksort.io.file_names import as_text
from picksort.io.outputs import Outputs
from picksort.plotting.html import Page
from picksort.workbench.export.script import LEFT_OUT_FILE, command_line, image_words, reading_flags
from picksort.workbench.out_of_date import out_of_date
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
    """Lines of shell."""
    notes: list[str] = field(default_factory=list)

    def listed(self, name: str, about: str) -> Path:
        """The path of a file that the page offers, for a writer that stages it itself."""
        self.files[name] = about
        return self.folder / name

    def stage(self, name: str, about: str) -> Path:
        """Where to write a file that the page offers."""
        return self.outputs.stage(self.listed(name, about))

    def stage_for_script(self, name: str) -> Path:
        """Where to write a file that only repeat.sh needs."""
        return self.outputs.stage(self.folder / name)

    def command(self, *words: object) -> None:
        """Add a command. The word ``$IMAGES`` stands for the images in use, read as the page reads them."""
        if "$IMAGES" in words:
            at, images = words.index("$IMAGES"), list(image_words(self.bench))
            if words[at - 1] == "--images":  # The picks say which of them are used.
                images[1:] = [word for image in images[1:] for word in ("--images", image)]
            elif self.bench.picking.left_out():
                images += ["--leave-out", LEFT_OUT_FILE]
            words = *words[:at], *images, *reading_flags(self.bench), *words[at + 1 :]
        self.commands.append(command_line(*words))

    def caveat(self, result: str) -> str:
        """What to add to the description of a result's files."""
        return " Out of date." if out_of_date(self.bench, result) else ""

    def section(self, title: str, *results: str) -> Page:
        """Start a part of the report, with word of those of its results that are out of date."""
        self.page.heading(title)
        for found in filter(None, (out_of_date(self.bench, name) for name in results)):
            self.page.text(found.text)
        return self.page

    def portable(self, image: int) -> Ref:
        """An image by its path from the folder's own name, which finds it wherever the images are."""
        library = self.bench.library
        entry = library.entry(image)
        return replace(entry.ref, image=as_text(f"{library.folder.name}/{entry.name}"))

    @property
    def picks(self) -> str:
        """The picks that the later commands start from."""
        return "$OUT/picks.csv" if self.bench.picking.has_model else "picks.csv"

    @property
    def ctfs(self) -> str | None:
        """The CTF table that they use, if any."""
        if "ctf.csv" not in self.files:
            return None
        return "$OUT/ctf.csv" if self.bench.fitting.is_ours else "ctf.csv"
