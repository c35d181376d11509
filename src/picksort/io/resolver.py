"""Which image a name means. Every table and every file of picks goes by this one order.

1. A name that leads to a file means that file. If that is one of the given images, even by way of a link, or
   is another sum of the same exposure, it means the given image.
2. Any other name means the given image with that file name, as ``NameIndex`` finds it.
3. Failing that, the name of a sum or a spectrum means the given image of that exposure.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.core.names import IMAGE_SUFFIXES, NameIndex, exposure_of, is_spectrum, some_of
from picksort.io.file_names import as_text
from picksort.io.inputs import absolute, is_our_picture, locator


class Resolver:
    """Finds what names mean, among the ``known`` images. ``table`` is the file that holds the names, if any."""

    def __init__(self, known: Iterable[str] = (), table: Path | None = None) -> None:
        self._known = list(known)
        self._index, self._locate = NameIndex(self._known), locator(table or Path("table"))
        self._images_in = cache(_images_in)

    def find(self, name: str) -> str | None:
        """The image that a name in the table means, or None."""
        return self._index.exactly(name) or self._choose(name, self._locate(name))

    def find_beside(self, file: Path, name: str) -> str | None:
        """The image that a file of picks is named after, or None.

        Such a ``name`` leads to the image beside the file, or in ``images/`` for ``labels/`` and ``masks/``.
        """
        own = Path(absolute(file))
        twin = Path(*("images" if part in ("labels", "masks") else part for part in own.parent.parts))
        near = None
        for folder in (twin, own.parent):
            with suppress(PicksortError):  # Such as a micrograph and its preview: the known images may tell.
                near = near or self._images_in(folder).find(name)
        image = self._choose(f"{own.parent}/{name}", None if near == str(own) else near)
        if image == near and image and not self._index.exactly(image):
            # A namesake of another type is a preview; one of the same type is another image.
            given = self._index.find(f"{own.parent}/{name}")
            image = given if given and Path(given).suffix != Path(image).suffix else image
        return None if image == str(own) else image

    def _choose(self, name: str, file: str | None) -> str | None:
        if file is None:
            return self._index.find(name) or self._of_exposure(name)
        file = as_text(file)
        if image := self._index.exactly(file) or self._by_target.get(os.path.realpath(file)):
            return image
        # CTF programs read links to spectra and sums, from folders of their own.
        target = exposure_of(os.path.realpath(file))
        return self._by_target.get(target) or (is_spectrum(name) and self._of_exposure(name)) or file

    def _of_exposure(self, name: str) -> str | None:
        found = self._exposure_index.find(exposure_of(name))
        return found and self._exposures[found]

    @cached_property
    def _exposures(self) -> dict[str, str]:
        return {exposure_of(image): str(image) for image in self._known}

    @cached_property
    def _exposure_index(self) -> NameIndex:
        return NameIndex(self._exposures)

    @cached_property
    def _by_target(self) -> dict[str, str]:
        """The known images, by their exposures' paths and their own, with all links followed."""
        files = {
            os.path.realpath(file): image for file, image in self._index.names.items() if Path(file).anchor
        }
        return {exposure_of(file): image for file, image in files.items()} | files


def _images_in(folder: Path) -> NameIndex:
    files = (str(file) for file in folder.glob("[!.]*") if file.name.lower().endswith(IMAGE_SUFFIXES))
    return NameIndex(
        as_text(file) for file in files if not file.endswith(".spi") and not is_our_picture(file)
    )


def resolve_names(
    names: Iterable[str], table: Path | None, known: Iterable[str] = ()
) -> dict[str, str | None]:
    """Map each name in a table to the image that it means, or to None. ``table`` is None for one in memory."""
    resolver = Resolver(known, table)
    return {name: resolver.find(name) for name in dict.fromkeys(names)}


def mismatch_notes(
    named: Iterable[str], known: Iterable[str], table: str, *, covers: bool = True
) -> list[str]:
    """Notes that count the names in a table that are none of the ``known`` images, and the images that it lacks.

    ``named`` is the table's image column, once resolved. ``covers`` is False for a table that need not name
    every image, such as examples.

    >>> mismatch_notes(["/d/a.mrc", "c.mrc"], ["/d/a.mrc", "/d/b.mrc"], "t.csv")
    ['1 of the 2 names in t.csv match none of the images: c.mrc.', '1 of the 2 images are not in t.csv: b.mrc.']
    """
    names, images = dict.fromkeys(named), dict.fromkeys(known)
    notes = []
    if others := [Path(name).name for name in names if name not in images]:
        notes.append(
            f"{len(others):,} of the {len(names):,} names in {table} match none of the images: {some_of(others)}."
        )
    if covers and (lacking := [Path(image).name for image in images if image not in names]):
        notes.append(
            f"{len(lacking):,} of the {len(images):,} images are not in {table}: {some_of(lacking)}."
        )
    return notes
