"""Names for the files that are written for each image."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

from picksort.core.names import strip_suffix


def file_stems(images: Iterable[str]) -> dict[str, str]:
    """A distinct stem for each image, free of what RELION cannot have in a stack's name."""
    stems = {image: re.sub(r"[^\w.+-]", "_", strip_suffix(PurePath(image).name))[:200] for image in images}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {
        image: stem if uses[stem.casefold()] == 1 else f"{stem}~{number}"
        for number, (image, stem) in enumerate(stems.items(), start=1)
    }
