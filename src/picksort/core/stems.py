"""Naming the files of a job that writes some for each image."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from picksort.core.names import strip_suffix
from picksort.core.reference import Ref


def output_stems(refs: Sequence[Ref]) -> dict[Ref, str]:
    """A relative path without extension for each image, no two alike, even where letter case does not count.

    Sub-folders are kept. A plane adds its place, as in ``day1/a_t3``. Images that would still share a name keep
    their extension, and then get a number.
    """
    paths = [PurePath(ref.image) for ref in refs]
    folders = [path.parent for path in paths if path.is_absolute()]
    root = os.path.commonpath(folders) if folders else ""
    names = [path.relative_to(root).as_posix() if path.is_absolute() else path.name for path in paths]
    planes = ["".join(f"_{k}{v:g}" for k, v in ref.columns().items() if k != "image") for ref in refs]
    short = [strip_suffix(name) + plane for name, plane in zip(names, planes, strict=True)]
    uses = Counter(stem.casefold() for stem in short)
    stems, taken = {}, {"", ".."}
    for ref, name, plane, stem in zip(refs, names, planes, short, strict=True):
        wanted = stem if uses[stem.casefold()] == 1 else name + plane
        stems[ref], number = wanted, 1
        while stems[ref].casefold() in taken:
            number += 1
            stems[ref] = f"{wanted}_{number}"
        taken.add(stems[ref].casefold())
    return stems


def short_names(images: Sequence[str]) -> list[str]:
    """A distinct name for each image, with no extension and only the folders that tell them apart."""
    # A name that leads to no file keeps its folders, but cannot climb out of them.
    tamed = ("/" + image.replace("\\", "/").replace(":", "").strip("/") for image in images)
    refs = [Ref(os.path.abspath(name)) for name in tamed]  # noqa: PTH100 - Links must not be followed.
    stems = output_stems(refs)
    return [stems[ref] for ref in refs]


def flat_stems(images: Iterable[str]) -> dict[str, str]:
    """A distinct stem for each image, with no folders and free of what RELION cannot have in a stack's name."""
    stems = {image: re.sub(r"[^\w.+-]", "_", strip_suffix(PurePath(image).name))[:200] for image in images}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {
        image: stem if uses[stem.casefold()] == 1 else f"{stem}~{number}"
        for number, (image, stem) in enumerate(stems.items(), start=1)
    }
