"""What the file names of a screen say: which files are channels of one image, and its well or condition."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import MRC_SUFFIXES, PACKED_MRC_SUFFIXES, some_of, strip_suffix
from picksort.core.reference import Ref
from picksort.io.inputs import natural_order

# MetaXpress follows the number with a GUID and MetaMorph with the filter's name; Leica and Opera write ch00.
_USUAL = re.compile(
    r"_(w\d)(?:[\dA-F]{8}(?:-[\dA-F]{4}){3}-[\dA-F]{12}|[A-Z -][^_.]*)?(?=[_.])|[_-](ch\d\d?)(?=sk\d|[_.])",
    re.IGNORECASE,
)
_WELL_NUMBER = re.compile(r"_w\d\d+[_.]", re.IGNORECASE)
_FIELD = re.compile(r"\{([^\W\d]\w*)\}|(\*)")

Channels = bool | str | Sequence[str]
"""True joins files named ``_w1``, ``_w2`` or ``_ch00``, ``_ch01``; a list has the text that marks each."""


@dataclass(frozen=True)
class ChannelFiles:
    """The images that have one file a channel."""

    marker: re.Pattern[str] = _USUAL
    order: tuple[str, ...] = ()
    """The channels' markers. Empty if nothing is joined."""
    groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each name with its marker taken out, the file of each channel."""

    def files(self, name: str) -> list[str]:
        """The file of each channel of the image that has this file, whether or not it was listed."""
        if not self.order or (marked := _split(self.marker, name)) is None:
            return [name]
        group = self.groups.get(marked[0]) or _grouped(self.marker, _beside(name)).get(marked[0], {})
        if marked[1] not in self.order or group.get(marked[1]) != name:
            return [name]
        if missing := [channel for channel in self.order if channel not in group]:
            raise BadImageError(f"the file of its channel {some_of(missing)} is missing")
        return [group[channel] for channel in self.order]

    def names(self, file: str) -> list[str]:
        """All the names of the image that has this file: its channels' files, then the name without a marker."""
        marked = _split(self.marker, file) if self.order else None
        if marked is None or (group := self.groups.get(marked[0], {})).get(marked[1]) != file:
            return [file]
        return [*(group[channel] for channel in self.order if channel in group), marked[0]]


def _split(marker: re.Pattern[str], name: str) -> tuple[str, str] | None:
    """A path without its channel's marker, and that marker."""
    start = name.rfind(os.sep) + 1
    is_mrc = name.lower().endswith(MRC_SUFFIXES + PACKED_MRC_SUFFIXES)
    if is_mrc or not (found := list(marker.finditer(name, start))):
        return None
    last = found[-1]
    return name[: last.start()] + name[last.end() :], last[last.lastindex or 0].casefold()


def _beside(name: str) -> list[str]:
    folder = os.path.split(name)[0]
    return [entry.path for entry in os.scandir(folder)] if os.path.isdir(folder) else []  # noqa: PTH112


def _grouped(marker: re.Pattern[str], files: Iterable[str]) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        if marked := _split(marker, file):
            groups[marked[0]].setdefault(marked[1], file)
    return dict(groups)


def _markers(channels: Channels | None) -> tuple[re.Pattern[str], list[str]]:
    """The expression that finds a marker, and the user's own markers in order, if any."""
    if channels is None or isinstance(channels, bool):
        return _USUAL, []
    listed = channels.split(",") if isinstance(channels, str) else channels
    order = list(dict.fromkeys(text.strip().casefold() for text in listed if text.strip()))
    if len(order) < 2:
        raise PicksortError(
            "--channels lists the text that marks each channel's file, as in DAPI,GFP; or none."
        )
    either = "|".join(map(re.escape, sorted(order, key=len, reverse=True)))
    return re.compile(f"[_ -]?({either})(?!\\d)", re.IGNORECASE), order


def join_channels(
    files: Sequence[str], channels: Channels | None = None, strict: bool = True
) -> ChannelFiles:
    """Find the files whose names differ only in a channel's marker. ``strict`` refuses markers that join none."""
    marker, order = _markers(channels)
    groups = {} if channels is False else _grouped(marker, files)
    if order:
        if strict and not any(len(group) == len(order) for group in groups.values()):
            raise PicksortError(
                f"No files' names differ only in {' and '.join(order)}, so none can be joined."
            )
        return ChannelFiles(marker, tuple(order), groups)
    used = {key for group in groups.values() if len(group) > 1 for key in group}
    if not used or any(map(_WELL_NUMBER.search, files)):
        return ChannelFiles()
    groups = {key: own for key, own in groups.items() if set(own) <= used}
    return ChannelFiles(marker, tuple(sorted(used, key=natural_order)), groups)


def other_channels(files: Collection[str], channels: Channels | None = None) -> list[str]:
    """The files beside these that are further channels of the same images."""
    marker = _markers(channels)[0]
    folders = {os.path.split(file)[0]: file for file in files if _split(marker, file)}
    joined = join_channels(
        [other for file in folders.values() for other in _beside(file)], channels, strict=False
    )
    return [other for file in files for other in joined.names(file)[:-1] if other not in files]


def name_fields(names: Sequence[str], pattern: str) -> pd.DataFrame:
    """A row for each image, with the parts of its name that a pattern picks out.

    The pattern is the name without its extension, with ``{field}`` for a part to keep and ``*`` for one to
    skip; ``/`` reaches into the folders. A regular expression with named groups will do too.

    >>> name_fields(["/data/drug/B02_s1.tif"], "{condition}/{well}_*").iloc[0].tolist()
    ['/data/drug/B02_s1.tif', 'drug', 'B02']
    """
    try:
        expression = re.compile(pattern if "(?P<" in pattern else _as_expression(pattern))
    except re.error as error:
        raise PicksortError(f"The pattern '{pattern}' cannot be used: {error}.") from error
    if not expression.groupindex or set(expression.groupindex) & set(Ref.__slots__):
        taken = ", ".join(Ref.__slots__)
        raise PicksortError(
            f"The pattern needs fields, as in {{drug}}_{{well}}_*, with other names than {taken}."
        )
    depth = re.sub(r"\[[^]]*]", "", pattern).count("/") + 1
    tails = ["/".join(name.replace("\\", "/").split("/")[-depth:]) for name in names]
    found = [expression.search(strip_suffix(tail)) or expression.search(tail) for tail in tails]
    if unfit := [tail for tail, match in zip(tails, found, strict=True) if match is None]:
        raise PicksortError(f"The pattern '{pattern}' does not fit {some_of(unfit)}.")
    table = pd.DataFrame(
        [match.groupdict("") for match in found if match], columns=list(expression.groupindex), dtype=str
    )
    table.insert(0, "image", [str(name) for name in names])
    return table


def _as_expression(pattern: str) -> str:
    pieces = _FIELD.split(strip_suffix(pattern))
    expression = re.escape(pieces[0])
    for name, text in zip(pieces[1::3], pieces[3::3], strict=True):
        expression += (f"(?P<{name}>[^/]+?)" if name else "[^/]*?") + re.escape(text)
    return f"^{expression}$"
