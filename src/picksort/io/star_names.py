"""How a STAR file spells the names of files. RELION compares names as text, from its project's folder."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from picksort.io.tables import relative_names


def star_root(target: Path) -> Path:
    """Where the names in a STAR file start.

    That is the RELION project that holds it, or else the working folder if the user named the file from there,
    or else the file's own folder.
    """
    folder = Path(os.path.abspath(target)).parent  # noqa: PTH100 - A job's folder may be a link out of its project.
    near = [folder, *folder.parents[:3]]
    projects = [above for above in near if (above / "default_pipeline.star").is_file()]
    if not target.is_absolute() and Path.cwd() in near:
        projects.append(Path.cwd())
    return projects[0] if projects else folder


def star_names(images: Iterable[str], target: Path) -> dict[str, str]:
    """Each image's name in the STAR file ``target``: as the user's list spells it, or else its path from the root.

    An image outside the root is named through any link in the root that leads to it.
    """
    images, root = list(images), star_root(target)
    names = relative_names(pd.Series(images, dtype=str), root).tolist()
    if any(name.startswith("../") for name in names) and root.is_dir():
        for link in sorted(entry for entry in root.iterdir() if entry.is_symlink() and entry.is_dir()):
            way = f"{Path(os.path.relpath(link.resolve(), root.resolve())).as_posix()}/"
            if way.startswith("../"):
                names = [
                    f"{link.name}/{name[len(way) :]}" if name.startswith(way) else name for name in names
                ]
    return {
        str(image): getattr(image, "listed_as", None) or name
        for image, name in zip(images, names, strict=True)
    }


def as_stack_members(names: pd.Series) -> pd.Series:
    """Particles' names as RELION can read them. It takes a ``.mrc`` file for one image, unless told otherwise."""
    return names.str.replace(r"^(\d+@.*\.mrc)$", r"\1:mrcs", regex=True)
