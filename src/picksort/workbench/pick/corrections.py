"""The user's marks and paint as a file, so that a command can do to picks what the page does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.notes import Skipped
from picksort.core.reference import Ref, by_plane, refs_to_table
from picksort.io.content import digest
from picksort.io.image_set import Images, open_images
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs, check_not_inputs
from picksort.io.picks import read_picks, without_junk, write_picks
from picksort.io.resolver import Resolver
from picksort.io.tables import read_text
from picksort.workbench.pick.marks import Label, Marking, near, place_key, places


class _Stroke(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    points: list[tuple[float, float]] = Field(min_length=1)
    radius: float
    erase: bool


class CorrectedImage(BaseModel):
    """What the file holds for one image. Places are in its pixels."""

    model_config = ConfigDict(allow_inf_nan=False)
    image: str
    series: int | None = None
    t: int | None = None
    z: int | None = None
    digest: str
    """Of its file. The images of another plate may have the same names."""
    diameter: float = Field(gt=0)
    complete: bool
    marks: list[tuple[float, float, Label]]
    paint: list[_Stroke]
    uncovered: list[tuple[float, float, float]] = []
    """The ``x``, ``y`` and score of the picks that erasing the picker's mask gave back."""

    @staticmethod
    def of(name: Ref, file: str, marking: Marking, uncovered: np.ndarray) -> "CorrectedImage":
        """The marking of an image that goes by ``name`` in the file."""
        xy = places(marking.marks).tolist()
        return CorrectedImage(
            **name.columns(),
            digest=_content(file),
            diameter=marking.diameter,
            complete=marking.complete,
            marks=[(x, y, label) for (x, y), label in zip(xy, marking.marks.values(), strict=True)],
            paint=[_Stroke(**stroke) for stroke in marking.strokes],
            uncovered=uncovered.tolist(),
        )

    def corrected(self, picks: np.ndarray) -> np.ndarray:
        """What the page makes of the picker's ``(n, 3)`` picks."""
        marks = {place_key(x, y): label for x, y, label in self.marks}
        marking = Marking(marks, [stroke.model_dump() for stroke in self.paint], self.complete, self.diameter)
        uncovered = np.reshape(self.uncovered, (-1, 3))
        is_new = ~near(uncovered[:, :2], picks[:, :2], 1)  # The mask may have been off.
        return marking.corrected(np.concatenate([picks, uncovered[is_new]]))


@dataclass(frozen=True)
class Corrected:
    """What ``correct`` gives."""

    picks: pd.DataFrame
    before: int
    """How many picks came in."""
    images: int
    """How many images had corrections."""
    notes: list[str]
    skipped: Sequence[Skipped] = ()

    def figures(self) -> dict[str, int]:
        """The counts that ``--json`` prints."""
        return {"picks": len(self.picks), "before": self.before, "images": self.images}


def write_corrections(images: Iterable[CorrectedImage], path: Path) -> None:
    """Write a JSON list, with a line for each image."""
    lines = (image.model_dump_json(exclude_none=True) for image in images)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8")


def correct(
    images: Images, picks: PathLike, corrections: PathLike, out: PathLike, *, overwrite: bool = False
) -> Corrected:
    """Apply the workbench's marks and paint to picks: add the examples, and drop what was deleted or painted over.

    Parameters
    ----------
    images
        The images whose picks to write. Corrections apply only to an image of the same name and content.
    picks, corrections
        What ``pick`` wrote, and the ``corrections.json`` of a workbench export.
    out
        Where the corrected picks go.

    Returns
    -------
    Corrected
        Its ``picks`` have ``image``, ``x`` and ``y`` in pixels, and ``score``.

    Examples
    --------
    >>> import pathlib, picksort, tifffile
    >>> tifffile.imwrite("a.tif", picksort.simulate_micrograph(picksort.Scene(size=(200, 280))).pixels)
    >>> _ = pathlib.Path("picks.csv").write_text("image,x,y\\na.tif,50,60\\n")
    >>> _ = pathlib.Path("corrections.json").write_text("[]")
    >>> picksort.correct("a.tif", "picks.csv", "corrections.json", "corrected.csv").figures()
    {'picks': 1, 'before': 1, 'images': 0}
    """
    images = open_images(images)
    check_not_inputs([Path(out)], picks, corrections)
    known = list(dict.fromkeys([*images.names, *(ref.image for ref in images.left_out)]))
    table = without_junk(read_picks(picks, known))
    planes = by_plane(table if "score" in table else table.assign(score=1.0))
    markings, unmatched = _read_markings(Path(corrections), known)
    found = {}
    for ref in images.refs:
        own = planes[ref][["x", "y", "score"]].to_numpy(float) if ref in planes else np.empty((0, 3))
        found[ref] = markings[ref].corrected(own) if ref in markings else own
    rows = np.repeat(np.arange(len(found)), [len(own) for own in found.values()])
    x, y, score = np.concatenate(list(found.values())).T
    corrected = refs_to_table(found).take(rows).reset_index(drop=True).assign(x=x, y=y, score=score)
    if "diameter" in table:
        sizes = {ref: own.diameter for ref, own in markings.items()}
        sizes |= {ref: own["diameter"].iloc[0] for ref, own in planes.items()}
        corrected["diameter"] = np.array([sizes.get(ref) for ref in found], float)[rows]
    if "contrast" in table and table["contrast"].nunique() == 1:
        corrected["contrast"] = table["contrast"].iloc[0]
    with Outputs(overwrite) as outputs:
        write_picks(corrected, out, outputs, images.names)
    notes = images.notes()
    if others := [ref for ref in planes if ref not in found]:
        notes.append(f"Dropped the picks of {some_of(others)}, as only the images given are written.")
    if unmatched:
        notes.append(
            f"Did not use the corrections of {some_of(unmatched)}: no image has that name and content."
        )
    return Corrected(corrected, len(table), len(markings.keys() & found.keys()), notes)


def _read_markings(path: Path, known: list[str]) -> tuple[dict[Ref, CorrectedImage], list[str]]:
    """The markings of the ``known`` images, and the names of the others."""
    try:
        images = TypeAdapter(list[CorrectedImage]).validate_json(read_text(path))
    except ValidationError:
        raise PicksortError(f"{path} is not the corrections.json of an export, or it is damaged.") from None
    resolver, content, markings, unmatched = Resolver(known, path), cache(_content), {}, []
    for own in images:
        if (file := resolver.namesake(own.image)) and content(file) == own.digest:
            markings[Ref(file, own.series, own.t, own.z)] = own
        else:
            unmatched.append(own.image)
    return markings, unmatched


def _content(file: str) -> str:
    try:
        return digest(file)
    except OSError:
        return ""
