"""The things to sort: whole images, boxes around picks, or sliding windows."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.reference import PLANE_COLUMNS, Ref, table_to_refs
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.execution.runner import Runner
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.images import Image
from picksort.io.picks import Picks, read_picks
from picksort.io.tables import TABLE_SUFFIXES

_MOST_WINDOWS = 20_000_000
_READING = threading.Lock()


@dataclass(frozen=True)
class Objects(ImageSet):
    """An image set whose references may be boxes. Reading one gives its cut-out."""

    fields: Sequence[Ref] = ()
    """The whole images that the boxes come from, those without any included. Empty if objects are whole."""
    box: float | None = None
    """The usual side of a box, in pixels."""
    _recent: dict[Ref, Image | str] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Workers are sent neither the list of objects nor the fields last read."""
        return vars(self) | {"refs": [], "fields": (), "_recent": {}}

    def read(self, ref: Ref) -> Image:
        """An object's pixels. Boxes of one image, read one after another, cost one reading of its file."""
        if ref.x is None or ref.y is None or ref.box is None:
            return super().read(ref)
        with _READING:
            if ref.plane not in self._recent:
                for old in list(self._recent)[:-1]:
                    del self._recent[old]
                try:
                    self._recent[ref.plane] = super().read(ref.plane)
                except BadImageError as error:
                    self._recent[ref.plane] = str(error)
            whole = self._recent[ref.plane]
        if isinstance(whole, str):
            raise BadImageError(whole)
        return replace(whole, pixels=cut_box(whole.pixels, ref.x, ref.y, round(ref.box)))


def cut_box(pixels: np.ndarray, x: float, y: float, side: int) -> np.ndarray:
    """The ``(c, side, side)`` pixels around a place, not resampled, and mirrored past the image's edge."""
    height, width = pixels.shape[1:]
    if not (-1 <= x <= width and -1 <= y <= height):
        raise BadImageError(f"the place x {x:g}, y {y:g} is outside its {width} x {height} pixels")
    if not 2 <= side <= 2 * max(height, width):
        raise BadImageError(f"a box of {side} pixels does not suit its {width} x {height} pixels")
    indices = []
    for centre, length in ((y, height), (x, width)):
        steps = (np.arange(side) + int(np.floor(centre - side / 2 + 1))) % (2 * length)
        indices.append(np.minimum(steps, 2 * length - 1 - steps))
    return pixels[:, indices[0][:, None], indices[1]]


@dataclass(frozen=True)
class Cutting:
    """How images become objects. With nothing set, each image is one."""

    picks: Picks | None = None
    box: Size | None = None
    window: Size | None = None
    stride: Size | None = None
    pixel_size: float | None = None


def open_objects(images: Images, cutting: Cutting, usual_box: float | None = None) -> Objects:
    """List the objects. A table in place of the images is taken as their picks."""
    if isinstance(images, Objects):
        return images
    only = images[0] if isinstance(images, list | tuple) and len(images) == 1 else images
    named = None
    if isinstance(only, pd.DataFrame) or (
        isinstance(only, str | os.PathLike) and str(only).lower().endswith(TABLE_SUFFIXES)
    ):
        named = read_picks(only)
        images = named["image"].unique().tolist()
    whole = open_images(images, cutting.pixel_size, all_channels=named is not None)
    objects, source = Objects(**vars(whole)), named if cutting.picks is None else cutting.picks
    picks = None if source is None else read_picks(source, whole.names, must_match=False)
    if cutting.window is not None and (picks is not None or cutting.box is not None):
        raise PicksortError("Give --window, or --picks with --box, but not both.")
    if cutting.stride is not None and cutting.window is None:
        raise PicksortError("--stride is the step between sliding windows, so it needs --window.")
    if cutting.window is not None:
        return _windows(objects, cutting.window, cutting.stride)
    if picks is not None:
        return _boxes(objects, picks, cutting.box, usual_box)
    if cutting.box is not None:
        raise PicksortError("--box is the size of the square around each pick, so it needs --picks.")
    return objects


def _pixels(size: Size, images: ImageSet, name: str) -> float:
    pixel_size = Runner(images).first_pixel_size() if in_angstroms(size) else None
    return max(1, round(to_pixels(size, pixel_size, name)))


def _boxes(images: Objects, picks: pd.DataFrame, box: Size | None, usual_box: float | None) -> Objects:
    ours = picks[picks["image"].isin(images.names)]
    if ours.empty:
        elsewhere = f" They name {some_of(picks['image'].unique())}." if len(picks) else ""
        raise PicksortError(f"There are no picks in these images, so there is nothing to sort.{elsewhere}")
    if box is not None:
        ours = ours.assign(box=_pixels(box, images, "box"))
    elif "box" not in ours or ours["box"].isna().any():
        if usual_box is None and "diameter" in ours:  # Objects from masks or outlines know their size.
            usual_box = float(np.ceil(2 * pd.to_numeric(ours["diameter"], errors="coerce").median()))
        if usual_box is None or not usual_box > 0:
            raise PicksortError(
                "Picks need --box, the side of the square to cut out: about twice an object's width."
            )
        ours = ours.assign(box=usual_box)
    planes = ours.groupby(
        [name for name in ("image", *PLANE_COLUMNS) if name in ours], sort=False, dropna=False
    )
    by_field = ours.iloc[np.argsort(planes.ngroup().to_numpy(), kind="stable")]
    refs = list(dict.fromkeys(table_to_refs(by_field)))
    return replace(images, refs=refs, fields=images.refs, box=float(ours["box"].median()))


def _windows(images: Objects, window: Size, stride: Size | None) -> Objects:
    side = float(_pixels(window, images, "window"))
    step = max(1, side // 2) if stride is None else _pixels(stride, images, "stride")
    runner, refs = Runner(images), list[Ref]()
    for ref, shape in runner.map(lambda _, image: image.pixels.shape[1:], "Reading images"):
        ys, xs = (_window_centres(length, side, step) for length in shape)
        if len(refs) + len(ys) * len(xs) > _MOST_WINDOWS:
            raise PicksortError(f"That would be over {_MOST_WINDOWS:,} windows. Raise --window or --stride.")
        refs += [replace(ref, x=x, y=y, box=side) for y in ys for x in xs]
    # An unreadable image keeps one window, so that it is named along with any others that fail later.
    refs += [replace(bad.ref, x=0.0, y=0.0, box=side) for bad in runner.skipped]
    return replace(images, refs=refs, fields=images.refs, box=side)


def _window_centres(length: int, side: float, step: float) -> list[float]:
    """Windows a step apart, and a last one flush with the edge if those leave a strip uncovered."""
    starts = (
        [*np.arange(0, length - side, step).tolist(), length - side]
        if length > side
        else [(length - side) // 2]
    )
    return [start + (side - 1) / 2 for start in starts]
