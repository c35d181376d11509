"""Which image a file of picks is about, when it is only named after it."""

import re
from collections.abc import Sequence
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.core.names import IMAGE_SUFFIXES
from picksort.io.inputs import MASK_ENDINGS
from picksort.io.picks.base import PickedImage
from picksort.io.picks.catalogue import suffix_of
from picksort.io.resolver import Resolver

_ENDINGS = (*MASK_ENDINGS, "_(?:autopick|manualpick|extract|automatch|picks|points|roiset|rois)")
_DECORATION = re.compile(f"^(?:CellCounter|RoiSet)_|(?:{'|'.join(_ENDINGS)})$", re.IGNORECASE)


class ImageFinder:
    """Finds the image of each file in a folder of picks, and refuses two files about one image."""

    def __init__(self, known: Sequence[str]) -> None:
        self._known, self._resolver = {str(name): name for name in known}, Resolver(known)
        self._files: dict[str, Path] = {}

    def image_of(
        self, file: Path, root: Path | None, title: str | None = None, alone: bool = False
    ) -> PickedImage:
        """The image of a file within the folder ``root``, or only its name if there is no match.

        ``title`` is a name that the file itself gives. ``alone`` lets a file of any name be about the only image.
        """
        stem = file.name[: len(file.name) - len(suffix_of(file))]
        bare = _DECORATION.sub("", stem) or stem
        names = dict.fromkeys(filter(None, [bare, stem, title]))
        image = next(filter(None, (self._resolver.find_beside(file, name) for name in names)), None)
        if image is None and alone and len(self._known) == 1:
            image = next(iter(self._known))
        if image is None:
            named = title if title and title.lower().endswith(IMAGE_SUFFIXES) else bare
            return PickedImage((file.relative_to(root).parent / named).as_posix() if root else named)
        if (other := self._files.setdefault(image, file)) != file:
            raise PicksortError(
                f"{other} and {file} are both about {image}. Keep one, or give its own folder."
            )
        return PickedImage(image, getattr(self._known.get(image), "axes", None))
