"""SPIDER images, stacks and volumes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from picksort.core.errors import BadImageError
from picksort.io.images.layout import Series, series_of
from picksort.io.limits import check_length

_WORDS = {
    "depth": 0,
    "height": 1,
    "form": 4,
    "width": 11,
    "records": 12,
    "size": 21,
    "record": 22,
    "stack": 23,
}
_LAST_IMAGE, _PIXEL_SIZE = 25, 37


def find_header(start: bytes) -> np.ndarray | None:
    """The first 40 words of a header, if a file's first bytes are a SPIDER image's in either byte order."""
    for order in "<>" if len(start) >= 160 else "":
        words = np.frombuffer(start, f"{order}f4", 40)
        depth, height, form, width, records, size, record, _ = whole = words[list(_WORDS.values())].tolist()
        sane = all(abs(word) < 1 << 31 and word % 1 == 0 for word in whole)
        if sane and form in (1, 3) and min(abs(depth), height, width, size) > 0 and size == records * record:
            return words
    return None


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """The file's one series. In a stack, each image follows a header of its own."""
    with path.open("rb") as file:
        words = find_header(file.read(160))
        if words is None:
            raise BadImageError("it is not a SPIDER image in real space")
        depth, height, _, width, _, header, _, stack = (int(words[index]) for index in _WORDS.values())
        if stack < 0:
            raise BadImageError("it is an indexed SPIDER stack; copy it to a plain one (CP)")
        shape = (int(words[_LAST_IMAGE]) if stack else 1, abs(depth), height, width)
        step, first = header + 4 * math.prod(shape[1:]), header if stack else 0
        check_length(path.stat().st_size, first + shape[0] * step)

        def frame(index: tuple[int, ...]) -> np.ndarray:
            file.seek(first + index[0] * step + header + 4 * index[1] * height * width)
            return np.fromfile(file, words.dtype, height * width)

        yield [series_of("PZYX", shape, frame, 2, float(words[_PIXEL_SIZE]))]
