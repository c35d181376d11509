"""Which image a name means. Every table and every file of picks goes by this one order.

1. A name that leads to a file means that file. If that is one of the given images, even by way of a link, or
   is another sum of the same exposure, it means the given image.
2. Any other name means the given image with that file name, whatever the extension, the letter case or a leading
   cryoSPARC id. Among several, the one that shares most enclosing folders wins, then the one whose file name is
   spelt exactly so. A tie is refused.
3. Failing that, the name of a sum or a spectrum means the given image of that exposure.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import IMAGE_SUFFIXES, exposure_of, is_spectrum, some_of, strip_suffix
from picksort.io.companions import is_our_picture
from picksort.io.file_names import absolute, as_text, on_disk

_CRYOSPARC_ID = re.compile(r"^\d{21}_")


class Resolver:
    """Finds what names mean, among the ``known`` images. ``table`` is the file that holds the names, if any."""

    def __init__(self, known: Iterable[str] = (), table: Path | None = None) -> None:
        self._known = list(known)
        self._exact = {
            name: str(image) for image in self._known for name in (*getattr(image, "others", ()), image)
        }
        self._locate = locator(table or Path("table"))
        self._images_in = cache(_images_in)

    def find(self, name: str) -> str | None:
        """The image that a name in the table means, or None."""
        return self._exact.get(name) or self._choose(name, self._locate(name))

    def namesake(self, name: str) -> str | None:
        """The known image with this file name, even if the name leads to another file, or None."""
        return self._by_name.find(name)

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
        if image == near and image and image not in self._exact:
            # A namesake of another type is a preview; one of the same type is another image.
            given = self.namesake(f"{own.parent}/{name}")
            image = given if given and Path(given).suffix != Path(image).suffix else image
        return None if image == str(own) else image

    def _choose(self, name: str, file: str | None) -> str | None:
        if file is None:
            return self.namesake(name) or self._of_exposure(name)
        file = as_text(file)
        if image := self._exact.get(file) or self._by_target.get(os.path.realpath(file)):
            return image
        # CTF programs read links to spectra and sums, from folders of their own.
        target = exposure_of(os.path.realpath(file))
        return self._by_target.get(target) or (is_spectrum(name) and self._of_exposure(name)) or file

    def _of_exposure(self, name: str) -> str | None:
        return self._by_exposure.find(exposure_of(name))

    @cached_property
    def _by_name(self) -> "_NameIndex":
        return _NameIndex(self._exact)

    @cached_property
    def _by_exposure(self) -> "_NameIndex":
        return _NameIndex({exposure_of(image): str(image) for image in self._known})

    @cached_property
    def _by_target(self) -> dict[str, str]:
        """The known images, by their exposures' paths and their own, with all links followed."""
        files = {os.path.realpath(file): image for file, image in self._exact.items() if Path(file).anchor}
        return {exposure_of(file): image for file, image in files.items()} | files


class _NameIndex:
    """Finds an image by its file name, as in the second step above."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names
        """The image of each name that is known exactly."""
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in self.names:
            self._by_ending[_parts(name)[0],].append(name)
        self._deepened: set[str] = set()

    def find(self, name: str) -> str | None:
        """The image that ``name`` means, or None."""
        if name in self.names:
            return self.names[name]
        wanted = tuple(_parts(name))
        best = self._by_ending.get(wanted[:1], [])
        if len(best) > 1:
            self._deepen(wanted[0])
            endings = (wanted[:length] for length in range(len(wanted), 0, -1))
            best = next(self._by_ending[ending] for ending in endings if ending in self._by_ending)
            best = [image for image in best if _file_name(image) == _file_name(name)] or best
        images = list(dict.fromkeys(self.names[image] for image in best))
        if len(images) > 1:
            raise PicksortError(f"The name '{name}' could mean {images[0]} or {images[1]}. Add its folder.")
        return images[0] if images else None

    def _deepen(self, stem: str) -> None:
        """Index the folders of the images that share a file name, so that thousands of them stay quick."""
        if stem not in self._deepened:
            self._deepened.add(stem)
            for image in self._by_ending[stem,]:
                parts = tuple(_parts(image))
                for length in range(2, len(parts) + 1):
                    self._by_ending[parts[:length]].append(image)


def _parts(name: str) -> list[str]:
    """The file name without extension, id or case, then its folders from the innermost outwards."""
    *folders, file = unicodedata.normalize("NFKC", name).replace("\\", "/").casefold().split("/")
    return [_CRYOSPARC_ID.sub("", strip_suffix(file)).removesuffix(".ome"), *reversed(folders)]


def _file_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _images_in(folder: Path) -> _NameIndex:
    files = (str(file) for file in folder.glob("[!.]*") if file.name.lower().endswith(IMAGE_SUFFIXES))
    images = (as_text(file) for file in files if not file.endswith(".spi") and not is_our_picture(file))
    return _NameIndex({image: image for image in images})


def name_roots(table: Path) -> list[Path]:
    """The folders at which a table's names may start, in order: its own, then the working folder.

    The names in a STAR or ``.cs`` file start at its project, so the folders above it follow. A table that is
    reached through a link has these folders at both ends of the link.
    """
    folder, *others = dict.fromkeys([Path(absolute(table)).parent, table.resolve().parent])
    levels = 3 if table.suffix.lower() in (".star", ".cs") else 0
    above = [parent for start in (folder, *others) for parent in start.parents[:levels]]
    return list(dict.fromkeys([folder, *others, Path.cwd(), *above]))


def locator(table: Path) -> Callable[[str], str | None]:
    """A function from a name in a table to the file that it leads to, or to None."""
    bases = list(map(str, name_roots(table)))
    whole = cache(absolute)

    def find(name: str) -> str | None:
        spellings = [name, name.replace("\\", "/")]
        if not name.isascii():  # macOS stores accents as separate characters.
            spellings += [unicodedata.normalize(form, spellings[1]) for form in ("NFC", "NFD")]
        for base, spelling in product(bases, dict.fromkeys(spellings)):
            if os.path.isfile(path := on_disk(os.path.join(base, spelling))):  # noqa: PTH113, PTH118 - Path's is slow and raises.
                parent, file = os.path.split(path)
                return os.path.join(whole(parent), file)  # noqa: PTH118
        return None

    return find


def resolve_names(
    names: Iterable[str], table: Path | None, known: Iterable[str] = ()
) -> dict[str, str | None]:
    """Map each name in a table to the image that it means, or to None. ``table`` is None for one in memory."""
    resolver = Resolver(known, table)
    return {name: resolver.find(name) for name in dict.fromkeys(names)}


def resolve_column(names: pd.Series, table: Path | None, known: Iterable[str] = ()) -> pd.Series:
    """A table's names as the images that they mean. A name that means none is kept as it is."""
    resolved = resolve_names(names.unique(), table, known)
    return names.map({name: image or name for name, image in resolved.items()})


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
