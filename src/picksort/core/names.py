"""Working out which image a name in a table means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from picksort.core.errors import PicksortError

PROJECT_FOLDER = "picksort-project"
"""The workbench's usual folder. It lies among the user's images, and is never searched for more."""
MRC_SUFFIXES = (".mrc", ".mrcs", ".map", ".st", ".ali", ".rec")
PACKED_MRC_SUFFIXES = tuple(
    f"{suffix}{packing}" for suffix in MRC_SUFFIXES[:3] for packing in (".gz", ".bz2")
)
TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
DM_SUFFIXES = (".dm3", ".dm4")
IMAGE_SUFFIXES = (
    *MRC_SUFFIXES,
    *PACKED_MRC_SUFFIXES,
    *TIFF_SUFFIXES,
    *(".btf", ".lsm", ".stk", ".eer", ".spi", ".xmp"),
    *PICTURE_SUFFIXES,
    *DM_SUFFIXES,
    *(".nd2", ".czi", ".lif", ".dcm", ".nii", ".nii.gz"),
)

_ALL_MRC_SUFFIXES = MRC_SUFFIXES + PACKED_MRC_SUFFIXES
_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})\\Z", re.IGNORECASE)
_SUM_ENDING = re.compile(r"_(?:PS|noDW|DWS?|EVN|ODD|doseweighted)(?=(?:\.mrc)?\Z)")
_CRYOSPARC_ID = re.compile(r"^\d{21}_")


class ImageName(str):
    """An image's name, with what a table's reader must know of how the image is read."""

    others: tuple[str, ...] = ()
    """Further names that it answers to: the files of its other channels and planes."""
    axes: str | None = None
    """The user's letters for its stored axes."""
    listed_as: str | None = None
    """Its exact spelling in the micrograph list that gave it. RELION compares names as text."""


def strip_suffix(name: str) -> str:
    """A name without its image extension. Other dots stay: ``c.frames.v2`` is unchanged."""
    return _SUFFIX.sub("", name)


def is_mrc(name: str) -> bool:
    """Whether a file is named as an MRC file is, compressed or not."""
    return name.lower().endswith(_ALL_MRC_SUFFIXES)


def exposure_of(name: str) -> str:
    """A name less the ending with which motion correction marks one of an exposure's sums, or its spectrum."""
    return _SUM_ENDING.sub("", name)


def is_spectrum(name: str) -> bool:
    """Whether this is named as RELION names a micrograph's power spectrum."""
    return name.endswith(("_PS", "_PS.mrc"))


def _parts(name: str) -> list[str]:
    """The file name without extension, id or case, then its folders from the innermost outwards."""
    *folders, file = unicodedata.normalize("NFKC", name).replace("\\", "/").casefold().split("/")
    return [_CRYOSPARC_ID.sub("", strip_suffix(file)).removesuffix(".ome"), *reversed(folders)]


def _file_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


class NameIndex:
    """Finds the image that a name means, among known images.

    A name means the images with its file name, whatever the extension, the letter case or a leading
    cryoSPARC id. Among several, the one that shares most enclosing folders wins, then the one whose file
    name is spelt exactly so. A tie is refused.
    """

    def __init__(self, images: Iterable[str]) -> None:
        self.names = {name: str(image) for image in images for name in (*getattr(image, "others", ()), image)}
        """The image of each name that is known exactly."""
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in self.names:
            self._by_ending[_parts(name)[0],].append(name)
        self._deepened: set[str] = set()

    def exactly(self, name: str) -> str | None:
        """The image that has this very name, or None."""
        return self.names.get(name)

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


def some_of(names: Iterable[object], most: int = 3) -> str:
    """The first few names for a message: ``a, b, c and 5 more``."""
    listed = [str(name) for name in names]
    rest = len(listed) - most
    return ", ".join(listed[:most]) + (f" and {rest} more" if rest > 0 else "")
