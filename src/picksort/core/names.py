"""What the name of an image says: its type, and which exposure it is a sum of."""

import re
from collections.abc import Iterable

PROJECT_FOLDER = "picksort-project"
"""The workbench's usual folder. It lies among the user's images, and is never searched for more."""
MRC_SUFFIXES = (
    *(".mrc", ".mrcs", ".map", ".st", ".ali", ".rec"),
    *(".mrc.gz", ".mrc.bz2", ".mrcs.gz", ".mrcs.bz2", ".map.gz", ".map.bz2"),
)
TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
DM_SUFFIXES = (".dm3", ".dm4")
IMAGE_SUFFIXES = (
    *MRC_SUFFIXES,
    *TIFF_SUFFIXES,
    *(".btf", ".lsm", ".stk", ".eer", ".spi", ".xmp"),
    *PICTURE_SUFFIXES,
    *DM_SUFFIXES,
    *(".nd2", ".czi", ".lif", ".dcm", ".nii", ".nii.gz"),
)

_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})\\Z", re.IGNORECASE)
_SUM_ENDING = re.compile(r"_(?:PS|noDW|DWS?|EVN|ODD|doseweighted)(?=(?:\.mrc)?\Z)")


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
    return name.lower().endswith(MRC_SUFFIXES)


def exposure_of(name: str) -> str:
    """A name less the ending with which motion correction marks one of an exposure's sums, or its spectrum."""
    return _SUM_ENDING.sub("", name)


def is_spectrum(name: str) -> bool:
    """Whether this is named as RELION names a micrograph's power spectrum."""
    return name.endswith(("_PS", "_PS.mrc"))


def some_of(names: Iterable[object], most: int = 3) -> str:
    """The first few names for a message: ``a, b, c and 5 more``."""
    listed = [str(name) for name in names]
    rest = len(listed) - most
    return ", ".join(listed[:most]) + (f" and {rest} more" if rest > 0 else "")
