"""The images of a job, whether they are files or arrays, and how they are read."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import PICTURE_SUFFIXES, ImageName, some_of
from picksort.core.reference import Ref
from picksort.core.sizes import check_pixel_size
from picksort.core.wording import counted
from picksort.io.content import stamp
from picksort.io.images import Image, Layout, ZChoice
from picksort.io.images.layout import Series
from picksort.io.images.opening import array_series, open_file, stack_series
from picksort.io.images.planes import PROJECTIONS, checked_axes, checked_z, planes_of, read_plane
from picksort.io.inputs import Listing, PathLike, list_images
from picksort.io.left_out import read_left_out
from picksort.io.screens import Channels, JoinedFiles, join_files, name_fields, other_files


@dataclass(frozen=True)
class Reading:
    """The choices that ``open_images`` takes. None leaves one to the files."""

    z: ZChoice = None
    axes: str | None = None
    channels: Channels | None = None
    pattern: str | None = None

    def over(self, other: "Reading") -> "Reading":
        """These choices, checked, with the other's for those not made."""
        both = replace(other, **{name: value for name, value in vars(self).items() if value is not None})
        return replace(both, z=checked_z(both.z), axes=checked_axes(both.axes))


@dataclass(frozen=True)
class ImageSet:
    """Images by reference, read when asked for. ``open_images`` makes one, and every job takes it.

    Attributes
    ----------
    refs
        A ``Ref`` for each 2D image: each file, or each series, time and chosen plane of one.
    names
        Each file's path or array's name, once.
    metadata
        A table of ``image`` and the fields that ``pattern`` reads from its name, or None.

    Examples
    --------
    >>> import numpy as np, picksort
    >>> images = picksort.open_images({"film": np.ones((3, 48, 64))}, pixel_size=2.5, axes="TYX")
    >>> image = images.read(images.refs[2])
    >>> len(images.refs), image.pixels.shape, image.pixel_size
    (3, (1, 48, 64), 2.5)
    """

    refs: list[Ref]
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The pixels of the images that are not files, by name."""
    listing: Listing = field(default_factory=Listing)
    """The files and arrays that the inputs held, and what was left out."""
    pixel_size: float | None = None
    """The user's pixel size in Å, which overrides all others."""
    reading: Reading = Reading()
    joined: JoinedFiles = field(default_factory=JoinedFiles)
    layouts: Mapping[str, list[Layout]] = field(default_factory=dict)
    """The axes of each file or array that holds more than one plane of one channel."""
    inputs: tuple[str, ...] = ()
    """The files, folders, globs and micrograph lists as they were given."""
    stamps: Mapping[str, object] = field(default_factory=dict)
    """Each file's size and time of change when ``relisted`` last read its header."""
    planes_apart: bool = False
    """Whether files whose names differ in a plane's number stay separate images, whatever ``z`` is."""
    left_out: frozenset[Ref] = frozenset()
    """The files and planes that the user left out, which are not among ``refs``."""

    def __repr__(self) -> str:
        return "\n".join([f"{counted(len(self.refs), 'image')}: {some_of(self.refs[:3])}", *self.notes()])

    @property
    def names(self) -> list[str]:
        """Each image's ``image`` value, once."""
        names = list(dict.fromkeys(ref.image for ref in self.refs))
        is_plain = not (
            self.joined.order or self.joined.stacks or self.reading.axes or self.listing.listed_as
        )
        return names if is_plain else [self._name(name) for name in names]

    def _name(self, image: str) -> ImageName:
        name = ImageName(image)
        name.others, name.axes = tuple(self.joined.names(image)), self.reading.axes
        name.listed_as = self.listing.listed_as.get(image)
        return name

    @property
    def metadata(self) -> pd.DataFrame | None:
        """``image`` and the fields that the pattern reads from each name. None without a pattern."""
        return None if self.reading.pattern is None else name_fields(self.names, self.reading.pattern)

    @property
    def stacks(self) -> list[str]:
        """The names of the z-stacks."""
        return [
            name for name, found in self.layouts.items() if any(layout.count("Z") > 1 for layout in found)
        ]

    def given_pixel_size(self, name: str) -> float | None:
        """In Å: the user's, or else a micrograph list's. Either overrides the file's own."""
        return self.pixel_size or self.listing.images.get(name)

    def read(self, ref: Ref) -> Image:
        """The whole image of a reference, which need not be one of ``refs``. Its pixels are all finite."""
        files = [ref.image] if ref.image in self.arrays else self.joined.channels(ref.image)
        channels = []
        for file in files:
            with self._open(file) as series:
                channels.append(read_plane(series, ref, self.reading.z))
        image = _as_one(channels)
        if not _is_finite(image.pixels):
            raise BadImageError("it has pixels that are NaN or infinite")
        return Image(image.pixels, self.given_pixel_size(ref.image) or image.pixel_size)

    def _open(self, name: str) -> AbstractContextManager[list[Series]]:
        if name in self.arrays:
            return nullcontext([array_series(self.arrays[name], self.reading.axes)])
        if name in self.joined.stacks:
            return nullcontext([stack_series(self.joined.stacks[name], self.reading.axes)])
        return open_file(Path(name), self.reading.axes)

    def read_layouts(self, name: str) -> list[Layout]:
        """The axes of each series of a file, from its header alone, or of an array."""
        with self._open(name) as series:
            return [each.layout for each in series]

    def identity(self, ref: Ref) -> tuple[object, ...]:
        """What changes when any file behind an image does, or the way in which it is read."""
        try:
            files = self.joined.files(ref.image)
        except BadImageError:
            files = []
        sizes = (self.pixel_size, self.listing.images.get(ref.image))
        return ref, tuple(map(stamp, files)), self.reading.z, self.reading.axes, *sizes

    def others(self, images: "Images", *, all_channels: bool = False) -> "ImageSet":
        """Other images, such as those that a table names, read by the same choices and pixel size."""
        return open_images(images, self.pixel_size, **vars(self.reading), all_channels=all_channels)

    def relisted(self) -> "ImageSet":
        """The images that the inputs hold now, perhaps none. Only new and changed files are opened."""
        listing = list_images(self.inputs, may_be_empty=True)
        listing.images = dict.fromkeys(self.arrays) | listing.images
        stamps = {name: stamp(name) for name in listing.images}
        same = {name for name, own in stamps.items() if own and own == self.stamps.get(name)}
        listed = {ref.image for ref in self.refs}
        return _listed(replace(self, refs=[], listing=listing, stamps=stamps), same & listed, strict=False)

    def notes(self) -> list[str]:
        """Which files were left out or joined, and how each kind that is more than a plain picture was read."""
        kinds = defaultdict(list)
        for name, layouts in self.layouts.items():
            kinds[_described(layouts, self.reading.z)].append(PurePath(name).name)
        notes = [f"Read {some_of(names, 1)} as {kind}." for kind, names in kinds.items()]
        if len(notes) > 5:
            notes[4:] = [f"{len(notes) - 4} more kinds of file are listed by: picksort info"]
        if self.joined.order:
            notes.append(
                f"Joined the files {', '.join(self.joined.order)} as the channels of "
                f'{counted(len(self.joined.groups), "image")}; `channels="none"` keeps them apart.'
            )
        if self.joined.stacks:
            count = len({stack[0] for stack in self.joined.stacks.values()})
            notes.append(
                f"Joined {len(self.joined.stacks):,} files as the planes of {counted(count, 'z-stack')}; "
                '`z="each"` keeps them apart.'
            )
        if names := sorted(str(ref) for ref in self.left_out if ref.image in self.listing.images):
            notes.append(f"Left out {some_of(names)}, as asked.")
        if names := sorted(str(ref) for ref in self.left_out if ref.image not in self.listing.images):
            notes.append(f"Found no image {some_of(names)} to leave out.")
        return [*self.listing.notes(), *notes]


Images = PathLike | np.ndarray | Iterable[PathLike | np.ndarray] | Mapping[str, np.ndarray] | ImageSet
"""Files, folders, globs or micrograph lists; or one array, several, or a mapping of names to arrays."""


def open_images(
    images: Images,
    pixel_size: float | None = None,
    *,
    z: ZChoice = None,
    axes: str | None = None,
    channels: Channels | None = None,
    pattern: str | None = None,
    leave_out: PathLike | None = None,
    all_channels: bool = False,
    may_be_empty: bool = False,
) -> ImageSet:
    """List the images that a caller means. Every job takes the result in place of paths.

    A folder gives each exposure or field once, without the spectra, references, previews and masks beside it.
    Each time and series of a file is an image of its own. Arrays without names are named ``"0"``, ``"1"``,
    ... by position. An array is ``(h, w)``, ``(c, h, w)`` or ``(h, w, c)``, unless ``axes`` says otherwise.

    Parameters
    ----------
    images
        Files, folders, globs or RELION micrograph lists; or an array, several, or a mapping of names to arrays.
    pixel_size
        In Å, in place of the files' own.
    z
        What to do with a z-stack: a plane's number from 0, ``"middle"``, the projection ``"max"``, ``"min"``,
        ``"mean"`` or ``"sum"``, or ``"each"`` plane as an image. Without it, a stack cannot be read.
    axes
        The stored axes, such as ``"CYX"``, in place of what the files say. ``P`` numbers separate images.
    channels
        The text that marks each channel's file, such as ``["DAPI", "GFP"]``. By default, files named ``_w1``,
        ``_w2`` or ``_ch00``, ``_ch01`` are joined; False keeps them apart.
    pattern
        Reads ``metadata`` from the file names, as in ``"{condition}_{well}_*"``.
    leave_out
        A table whose ``image`` column names the images to leave out. With ``series``, ``t`` or ``z``, a row is
        one plane.
    all_channels
        Also take the files of other channels and planes that lie beside those given, as for a table's images.
    may_be_empty
        Accept a folder or a glob that has no images yet.

    Returns
    -------
    ImageSet
        ``refs`` lists the images, ``read(ref)`` gives one's ``(c, h, w)`` pixels and its pixel size in Å, and
        ``notes()`` says what was left out or joined.

    Examples
    --------
    >>> import numpy as np, picksort, tifffile
    >>> for name in ("B02_w1.tif", "B02_w2.tif", "B02_w1_thumb.tif"):
    ...     _ = tifffile.imwrite(name, np.ones((48, 64), "uint16"))
    >>> images = picksort.open_images("B02*.tif", pattern="{well}_*")
    >>> images.read(images.refs[0]).pixels.shape, images.metadata["well"].tolist()
    ((2, 48, 64), ['B02'])
    >>> images.notes()[0]
    'Left out previews (B02_w1_thumb.tif). A file that you name is always read.'
    """
    if leave_out is not None:
        choices = vars(Reading(z, axes, channels, pattern))
        whole = open_images(
            images, pixel_size, **choices, all_channels=all_channels, may_be_empty=may_be_empty
        )
        rest = _less(whole, read_left_out(leave_out, whole.names))
        if whole.refs and not (rest.refs or may_be_empty):
            raise PicksortError(f"{leave_out} leaves out every image.")
        return rest
    check_pixel_size(pixel_size)
    if isinstance(channels, str) and channels.strip().lower() == "none":
        channels = False
    asked = Reading(z, axes, channels, pattern)
    if isinstance(images, ImageSet):
        images = replace(images, pixel_size=pixel_size or images.pixel_size)
        if asked == Reading():
            return images
        return _listed(replace(images, reading=asked.over(images.reading)))
    reading = asked.over(Reading())
    sources = replace(_sources(images, may_be_empty), pixel_size=pixel_size, reading=reading)
    if all_channels:
        others = other_files(sources.listing.images, reading.channels, reading.z != "each")
        sources.listing.images |= dict.fromkeys(others)
    return _listed(sources, strict=not may_be_empty)


def _sources(images: Any, may_be_empty: bool) -> ImageSet:
    """A set with no references yet, whose ``listing`` names every file and array."""
    if isinstance(images, Mapping):
        items = {str(name): np.asarray(array) for name, array in images.items()}
    else:
        single = isinstance(images, str | os.PathLike) or getattr(images, "ndim", 0) >= 2
        items = {str(position): item for position, item in enumerate([images] if single else images)}
    inputs = {name: os.fspath(item) for name, item in items.items() if isinstance(item, str | os.PathLike)}
    arrays = {name: np.asarray(item) for name, item in items.items() if name not in inputs}
    listing = list_images(inputs.values(), may_be_empty)
    if arrays:  # They keep their places among the files.
        each = (
            [name] if name in arrays else list_images([inputs[name]], may_be_empty).images for name in items
        )
        listing.images = {name: listing.images.get(name) for names in each for name in names}
    if not (listing.images or may_be_empty):
        raise PicksortError("No images were given.")
    return ImageSet([], arrays, listing, inputs=tuple(inputs.values()))


def _listed(images: ImageSet, unchanged: Container[str] = (), strict: bool = True) -> ImageSet:
    """Join the channels' files, and make an image of each time, series and chosen plane.

    The ``unchanged`` files keep their layouts. ``strict`` refuses at once a choice that does not fit the names.
    """
    reading, sources = images.reading, list(images.listing.images or images.names)
    files = [name for name in sources if name not in images.arrays]
    planes = reading.z != "each" and not images.planes_apart
    joined = join_files(files, reading.channels, planes=planes, strict=strict)
    before, images = images, replace(images, joined=joined)
    refs, layouts = [], {}
    for name in dict.fromkeys(joined.names(source)[0] for source in sources):
        is_same = name in unchanged and joined.planes(name) == before.joined.planes(name)
        found = images.layouts.get(name, []) if is_same else _layouts(name, images)
        refs += planes_of(name, found, reading.z) if found else [Ref(name)]
        if len(found) > 1 or any(layout.axes not in ("YX", "YXS") for layout in found):
            layouts[name] = found
    listed = _less(replace(images, refs=refs, layouts=layouts), images.left_out)
    if strict and reading.pattern is not None:
        name_fields(listed.names, reading.pattern)
    return listed


def _less(images: ImageSet, left_out: frozenset[Ref]) -> ImageSet:
    if not left_out:
        return images
    refs = [ref for ref in images.refs if ref not in left_out and Ref(ref.image) not in left_out]
    return replace(images, refs=refs, left_out=images.left_out | left_out)


def _layouts(name: str, images: ImageSet) -> list[Layout]:
    """Empty for a plain picture, and for a bad image, which the runner names when it comes to it."""
    try:
        is_one_file = name not in images.arrays and name not in images.joined.stacks
        is_picture = is_one_file and name.lower().endswith(PICTURE_SUFFIXES)
        return [] if is_picture else images.read_layouts(name)
    except BadImageError:
        return []


def _is_finite(pixels: np.ndarray) -> bool:
    """Checked some rows at a time, which is quicker for a large image."""
    if pixels.dtype.kind != "f":
        return True
    step = max(1, (1 << 20) // pixels[:, 0].size)
    return all(np.isfinite(pixels[:, row : row + step]).all() for row in range(0, pixels.shape[1], step))


def _as_one(channels: list[Image]) -> Image:
    if len(channels) == 1:
        return channels[0]
    if len({image.pixels.shape[1:] for image in channels}) > 1:
        raise BadImageError("the files of its channels differ in size")
    # A channel exported in its display colour is still one channel.
    planes = [
        image.pixels.max(axis=0)[None] if len(image.pixels) == 3 else image.pixels for image in channels
    ]
    return Image(np.concatenate(planes), channels[0].pixel_size)


def _described(layouts: list[Layout], z: ZChoice) -> str:
    first = layouts[0]
    words = f"{first.axes.replace('S', 'C')} ({first})"
    words = f"{len(layouts)} series, the first {words}" if len(layouts) > 1 else words
    if z is None or all(layout.count("Z") == 1 for layout in layouts):
        return words
    if z in PROJECTIONS:
        return f"{words}, taking the {z} over z"
    planes = {"each": "each plane an image of its own", "middle": "the middle plane"}
    return f"{words}, taking {planes.get(str(z), f'plane {z}')}"
