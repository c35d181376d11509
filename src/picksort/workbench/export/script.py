"""The shell commands that repeat a project, and the script that holds them."""

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from picksort.io.screens import join_files
from picksort.workbench.project import Workbench
from picksort.workbench.store.database import FILE

IMAGES_FILE, LEFT_OUT_FILE = "images_folder.txt", "left_out.csv"

_VARIABLES = ("$IMAGES", "$OUT")
_FLAGS = {"voltage_kv": "--voltage", "cs_mm": "--cs"}
_START = """\
#!/bin/sh
# Repeats the workbench's steps and decisions, into the folder repeat/ beside this file.
#   sh repeat.sh          on the project's own images
#   sh repeat.sh FOLDER   on those in FOLDER, such as the whole data set
set -e
case ${1-} in "" | /*) ;; *) set -- "$PWD/$1" ;; esac
CDPATH= cd -- "$(dirname -- "$0")"
# A command that ends with the status 3 has done its job, and has named the images that it skipped.
picksort() { command picksort "$@" || [ $? = 3 ]; }
"""


def command_line(*words: object) -> str:
    """A command in which only a leading ``$IMAGES`` or ``$OUT`` expands. All other text is quoted."""
    return " ".join(["picksort", *(_quoted(str(word)) for word in words)])


def _quoted(word: str) -> str:
    start, slash, rest = word.partition("/")
    if start not in _VARIABLES:
        return shlex.quote(word)
    is_plain = not rest or shlex.quote(rest) == rest
    return f'"{word}"' if is_plain else f'"{start}"{slash}{shlex.quote(rest)}'


def flags(values: Mapping[str, object]) -> list[object]:
    """Python's arguments as a command's options. Those that are None are left out."""
    named = ((_FLAGS.get(name) or f"--{name.replace('_', '-')}", value) for name, value in values.items())
    return [word for flag, value in named if value is not None for word in (flag, value)]


def image_words(bench: Workbench) -> Iterator[str]:
    """The folder, and the files with the user's work on them that its listing leaves out."""
    yield "$IMAGES"
    for file in bench.library.images([]).inputs[1:]:
        yield f"$IMAGES/{Path(file).relative_to(bench.library.folder).as_posix()}"


def reading_flags(bench: Workbench) -> list[object]:
    """The options by which a command reads the files as the page does."""
    reading = bench.library.images([]).reading
    channels = "none" if reading.channels is False else reading.channels
    z = "each" if has_planes_apart(bench) else reading.z
    return flags({"z": z, "axes": reading.axes, "channels": channels})


def has_planes_apart(bench: Workbench) -> bool:
    """Whether the page shows files as separate images that a command would join as a z-stack."""
    images = bench.library.images([])
    return images.planes_apart and bool(join_files(list(images.listing.images), strict=False).stacks)


def variable_lines(bench: Workbench) -> list[str]:
    """Lines that set the commands' variables, from the export's folder.

    They hold no path of this machine, as the report shows them. An export that still lies in its project finds
    the images from there, so the whole folder can be moved.
    """
    lines = [f"OWN=$(cat {IMAGES_FILE})"]
    if bench.store.folder.parent == bench.library.folder:
        lines.append(f"if [ -f ../../{FILE} ]; then OWN=../../..; fi")
    return [*lines, "IMAGES=${1:-$OWN}", "OUT=repeat"]


def write_script(lines: list[str], path: Path) -> None:
    """Write the lines as a script that runs from any folder."""
    path.write_bytes(os.fsencode("\n".join([_START, *lines, ""])))
    path.chmod(path.stat().st_mode | 0o111)
