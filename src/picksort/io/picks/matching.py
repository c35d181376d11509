"""Which image a file of picks is about, when it is only named after it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from picksort.core.errors import PicksortError
from picksort.core.names import IMAGE_SUFFIXES, NameIndex
from picksort.io.inputs import MASK_ENDINGS, is_our_picture, same_file_among
from picksort.io.picks.base import Subject
from picksort.io.picks.catalogue import suffix_of

_ENDINGS = (
    *MASK_ENDINGS,
    "_autopick",
    "_manualpick",
    "_extract",
    "_automatch",
    "_picks",
    "_points",
    "_roiset",
    "_rois",
)
_DECORATION = re.compile(f"^(?:CellCounter|RoiSet)_|(?:{'|'.join(_ENDINGS)})$", re.IGNORECASE)


class Matcher:
    """Matches files to the known images, or else to images beside them or in a neighbouring ``images`` folder."""

    def __init__(self, known: Sequence[str]) -> None:
        self._known, self._index = {str(name): name for name in known}, NameIndex(known)
        self._folders: dict[Path, NameIndex] = {}
        self._files: dict[str, Path] = {}

    def subject(
        self, file: Path, root: Path | None, title: str | None = None, alone: bool = False
    ) -> Subject:
        """The image of a file within the folder ``root``, or only its name if there is no match.

        ``title`` is a name that the file itself gives. ``alone`` lets a file of any name be about the only image.
        """
        stem = file.name[: len(file.name) - len(suffix_of(file))]
        bare, folder = _DECORATION.sub("", stem) or stem, file.absolute().parent.resolve()
        names = dict.fromkeys(filter(None, [bare, stem, title]))
        image = next(filter(None, (self._find(folder, name, file) for name in names)), None)
        if image is None and alone and len(self._known) == 1:
            image = next(iter(self._known))
        if image is None:
            named = title if title and title.lower().endswith(IMAGE_SUFFIXES) else bare
            return Subject((file.relative_to(root).parent / named).as_posix() if root else named)
        if (other := self._files.setdefault(image, file)) != file:
            raise PicksortError(
                f"{other} and {file} are both about {image}. Keep one, or give its own folder."
            )
        return Subject(image, getattr(self._known.get(image), "axes", None))

    def _find(self, folder: Path, name: str, file: Path) -> str | None:
        own, near = str(folder / file.name), None
        images = Path(*("images" if part in ("labels", "masks") else part for part in folder.parts))
        for where in dict.fromkeys([images, folder]):
            with suppress(PicksortError):  # Such as a micrograph and its preview: the known images may tell.
                near = near or self._images_in(where).find(name)
        near = None if near == own else near
        if near and (same := same_file_among(near, self._index)):
            return same
        known = self._index.find(f"{folder}/{name}")
        # A namesake of another type is a preview; one of the same type is another image.
        return (
            known
            if known not in (None, own) and (not near or Path(near).suffix != Path(known or "").suffix)
            else near
        )

    def _images_in(self, folder: Path) -> NameIndex:
        if folder not in self._folders:
            files = (str(file) for file in folder.glob("[!.]*") if file.name.lower().endswith(IMAGE_SUFFIXES))
            self._folders[folder] = NameIndex(
                file for file in files if not file.endswith(".spi") and not is_our_picture(file)
            )
        return self._folders[folder]
