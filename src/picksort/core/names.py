"""Working out which image a name in a table means."""

import re
from collections import defaultdict
from collections.abc import Iterable

from picksort.core.errors import PicksortError

MRC_SUFFIXES = (".mrc", ".mrcs", ".map")
TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
IMAGE_SUFFIXES = MRC_SUFFIXES + TIFF_SUFFIXES + PICTURE_SUFFIXES

_CRYOSPARC_ID = re.compile(r"^\d{21}_")


def strip_suffix(name: str) -> str:
    """A name without its image extension. Other dots stay: ``c.frames.v2`` is unchanged."""
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def _parts(name: str) -> list[str]:
    """The file name without extension, id or case, then its folders from the innermost outwards."""
    *folders, file = name.replace("\\", "/").casefold().split("/")
    return [_CRYOSPARC_ID.sub("", strip_suffix(file)), *reversed(folders)]


class NameIndex:
    """Finds the image that a name means, among known images.

    A name means the images with its file name, whatever the extension, the letter case or a leading
    cryoSPARC id. Among several, the one that shares most enclosing folders wins, then the one whose file
    name is spelt exactly so. A tie is refused.
    """

    def __init__(self, images: Iterable[str]) -> None:
        self._by_stem: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for image in dict.fromkeys(images):
            parts = _parts(image)
            self._by_stem[parts[0]].append((image, parts))

    def find(self, name: str) -> str | None:
        """The image that ``name`` means, or None."""
        wanted, file = _parts(name), re.split(r"[\\/]", name)[-1]
        ranked: dict[tuple[bool, int, bool], list[str]] = defaultdict(list)
        for image, parts in self._by_stem.get(wanted[0], []):
            same = [ours == theirs for ours, theirs in zip(parts, wanted, strict=False)]
            spelt = re.split(r"[\\/]", image)[-1] == file
            ranked[image == name, [*same, False].index(False), spelt].append(image)
        if not ranked:
            return None
        best = ranked[max(ranked)]
        if len(best) > 1:
            raise PicksortError(f"The name '{name}' could mean {best[0]} or {best[1]}. Add its folder.")
        return best[0]


def some_of(names: Iterable[object], most: int = 3) -> str:
    """The first few names for a message: ``a, b, c and 5 more``."""
    listed = [str(name) for name in names]
    rest = len(listed) - most
    return ", ".join(listed[:most]) + (f" and {rest} more" if rest > 0 else "")
