"""What a screen's file names say: which files are one image's channels and planes, and its well or condition."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import PICTURE_SUFFIXES, TIFF_SUFFIXES, is_mrc, some_of, strip_suffix
from picksort.core.reference import Ref
from picksort.io.companions import GUID
from picksort.io.inputs import natural_order

Markers = tuple[re.Pattern[str], ...]
"""Each finds a ``key`` in a file's name. All that it matches is the marker, except for its other groups."""


def _compiled(*expressions: str) -> Markers:
    return tuple(re.compile(expression, re.IGNORECASE) for expression in expressions)


_CHANNELS = _compiled(
    rf"_(?P<key>w\d)(?:{GUID}|[A-Z -][^_.]*)?(?=[_.])",  # MetaXpress, MetaMorph
    r"[_-](?P<key>ch\d\d?)(?=sk\d|[_.])",  # Leica, Opera
    r"(?<=F\d{3}L\d\d)A\d\d(Z\d+)(?P<key>C\d\d)(?=\.)",  # CellVoyager
    r"(?<=[( ])wv (?P<key>[^)]+?)(?= z \d| time \d|\))",  # IN Cell
    r"^([A-Z]\d\d?_-?\d\d?)_(?P<key>\d)(_\d+(?:Z\d+)?)_[^_]+(_\d{3}\.)",  # Cytation
)
_PLANES = _compiled(
    r"[_ -]z ?(?P<key>\d+)(?=[_.)-]|c\d)",
    r"(r\d\dc\d\df\d+)p(?P<key>\d+)(?=-ch)",  # Opera
    r"(L\d\dA\d\d|_\d+|[_-][st]\d+)Z(?P<key>\d+)(?=C\d|[_.])",  # CellVoyager, Cytation, ZEN
)
_Z_FOLDER = re.compile(r"(?<=[\\/])ZStep_([1-9]\d*)(?=[\\/])")  # MetaXpress. Its ZStep_0 is a projection.
_WELL_NUMBER = re.compile(r"_w\d\d+[_.]", re.IGNORECASE)
_WELL_ROW_Y = re.compile(r"[_ -]Y\d\d[_.-]")
_FIELD = re.compile(r"\{([^\W\d]\w*)\}|(\*)")

Channels = bool | str | Sequence[str]
"""True joins files named ``_w1``, ``_w2`` or ``_ch00``, ``_ch01``; a list has the text that marks each."""


@dataclass(frozen=True)
class JoinedFiles:
    """The images that have one file a channel, or one a plane. Each goes by its first file."""

    markers: Markers = _CHANNELS
    order: tuple[str, ...] = ()
    """The channels' markers. Empty if no channels are joined."""
    groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each name with its marker taken out, the file of each channel."""
    stacks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each file that is one plane of a z-stack, the files of all its planes."""

    def planes(self, file: str) -> tuple[str, ...]:
        """The files of the stack that has this one, or just itself."""
        return self.stacks.get(file, (file,))

    def channels(self, name: str) -> list[str]:
        """The first file of each channel of the image that has this file, whether or not it was listed."""
        name = self.planes(name)[0]
        if not self.order or (marked := _split(self.markers, name)) is None:
            return [name]
        group = self.groups.get(marked[0]) or _grouped(self.markers, _beside(name)).get(marked[0], {})
        if marked[1] not in self.order or group.get(marked[1]) != name:
            return [name]
        if missing := [channel for channel in self.order if channel not in group]:
            raise BadImageError(f"the file of its channel {some_of(missing)} is missing")
        return [group[channel] for channel in self.order]

    def files(self, name: str) -> list[str]:
        """All the files of the image that has this one."""
        return [file for channel in self.channels(name) for file in self.planes(channel)]

    def names(self, file: str) -> list[str]:
        """All the names of the image that has this file. If it has several files, the last is without a marker."""
        file = self.planes(file)[0]
        marked = _split(self.markers, file) if self.order else None
        if marked and (group := self.groups.get(marked[0], {})).get(marked[1]) == file:
            firsts, bare = [group[channel] for channel in self.order if channel in group], marked[0]
        elif file in self.stacks:
            firsts, bare = [file], file
        else:
            return [file]
        stack = _plane_of(bare) if file in self.stacks else None
        return [*(plane for first in firsts for plane in self.planes(first)), stack[0] if stack else bare]


def _split(markers: Markers, name: str) -> tuple[str, str] | None:
    """A path without its last marker, and that marker's key."""
    start = name.rfind(os.sep) + 1
    found = [] if is_mrc(name) else [own for marker in markers for own in marker.finditer(name[start:])]
    if not found:
        return None
    last = max(found, key=re.Match.start)
    key = last.re.groupindex["key"]
    kept = "".join(last.groups()[: key - 1] + last.groups()[key:])
    return name[: start + last.start()] + kept + name[start + last.end() :], last["key"].casefold()


def _plane_of(name: str) -> tuple[str, str] | None:
    """A path without its plane's number, and that number."""
    if not name.lower().endswith(TIFF_SUFFIXES + PICTURE_SUFFIXES):
        return None
    if folder := _Z_FOLDER.search(name):
        return re.sub(GUID, "", _Z_FOLDER.sub("ZStep", name)), folder[1]
    return _split(_PLANES, name)


def _beside(name: str) -> list[str]:
    folder = os.path.split(name)[0]
    return [entry.path for entry in os.scandir(folder)] if os.path.isdir(folder) else []  # noqa: PTH112


def _grouped(markers: Markers, files: Iterable[str]) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        if marked := _split(markers, file):
            groups[marked[0]].setdefault(marked[1], file)
    return dict(groups)


def _stacks(files: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each file whose name differs from others' only in a plane's number: all those files, in order."""
    groups = defaultdict(list)
    for file in files:
        if marked := _plane_of(file):
            groups[marked[0]].append((int(marked[1]), file))
    if groups and any(map(_WELL_ROW_Y.search, files)):  # Then Z01 is a well of a large plate.
        return {}
    stacks = [tuple(file for _, file in sorted(group)) for group in groups.values() if len(group) > 1]
    return {file: stack for stack in stacks for file in stack}


def _markers(channels: Channels | None) -> tuple[Markers, list[str]]:
    """The expressions that find a channel's marker, and the user's own markers in order, if any."""
    if channels is None or isinstance(channels, bool):
        return _CHANNELS, []
    listed = channels.split(",") if isinstance(channels, str) else channels
    order = list(dict.fromkeys(text.strip().casefold() for text in listed if text.strip()))
    if len(order) < 2:
        raise PicksortError(
            "`channels` lists the text that marks each channel's file, as in DAPI,GFP; or none."
        )
    either = "|".join(map(re.escape, sorted(order, key=len, reverse=True)))
    return _compiled(f"[_ -]?(?P<key>{either})(?!\\d)"), order


def join_files(
    files: Sequence[str], channels: Channels | None = None, *, planes: bool = True, strict: bool = True
) -> JoinedFiles:
    """Find the files whose names differ only in a channel's marker or, with ``planes``, in a plane's number.

    ``strict`` refuses the user's markers if they join none.
    """
    markers, order = _markers(channels)
    stacks = _stacks(files) if planes else {}
    files = [file for file in files if file not in stacks or stacks[file][0] == file]
    groups = {} if channels is False else _grouped(markers, files)
    if order:
        if strict and not any(len(group) == len(order) for group in groups.values()):
            raise PicksortError(
                f"No files' names differ only in {' and '.join(order)}, so none can be joined."
            )
        return JoinedFiles(markers, tuple(order), groups, stacks)
    used = {key for group in groups.values() if len(group) > 1 for key in group}
    if not used or any(map(_WELL_NUMBER.search, files)):
        return JoinedFiles(stacks=stacks)
    groups = {key: own for key, own in groups.items() if set(own) <= used}
    return JoinedFiles(markers, tuple(sorted(used, key=natural_order)), groups, stacks)


def other_files(files: Collection[str], channels: Channels | None = None, planes: bool = True) -> list[str]:
    """The files beside these that are further channels or planes of the same images."""
    markers = _markers(channels)[0]
    folders = {os.path.split(file)[0]: file for file in files if _split(markers, file) or _plane_of(file)}
    beside = [other for file in folders.values() for other in _beside(file)]
    joined = join_files(beside, channels, planes=planes, strict=False)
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
