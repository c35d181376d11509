"""Bringing existing examples, picks, labels, CTFs, pickers and references into a project."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.wording import counted
from picksort.workbench.clean.ctfs import Fitting
from picksort.workbench.clean.refinement import Refining
from picksort.workbench.pick.marks import painted, places
from picksort.workbench.pick.picker import Training
from picksort.workbench.pick.picks import Picking, packed
from picksort.workbench.sort.labels import Given, Source, Spot, checked, spot
from picksort.workbench.sort.objects import Sorting
from picksort.workbench.store.facts import Key, setting
from picksort.workbench.store.runs import IMPORTED, new_run

Importable = Literal["examples", "picks", "labels", "ctf", "picker", "reference"]

_MOST_OUTSIDE = 0.1
"""With a greater share of its points outside their images, a file is on another scale, and all are wrong."""


class Importing:
    """Each import is one step of the history, and gives a sentence on what came in."""

    def __init__(self, picking: Picking, training: Training, sorting: Sorting, refining: Refining) -> None:
        self._picking, self._training, self._sorting = picking, training, sorting
        self._store, self._library, self._refining = picking.store, picking.library, refining

    def bring(self, kind: Importable, path: Path) -> str:
        """Import a file, or a folder with a file for each image."""
        self._store.database.require_writable()
        self._library.complete()
        readers = {
            "examples": self._examples,
            "picks": self._picks,
            "labels": self._labels,
            "ctf": self._ctf,
            "picker": self._picker,
            "reference": self._reference,
        }
        return readers[kind](path)

    def bring_uploaded(self, kind: Importable, files: Mapping[str, bytes]) -> str:
        """Import files by name and content."""
        self._store.database.require_writable()
        with TemporaryDirectory(dir=self._store.folder, prefix=".upload-") as temporary:
            # As deep as an export, so that the names in one lead to the same images.
            folder = Path(temporary, "files")
            folder.mkdir()
            for name, content in files.items():
                if Path(name).name != name or name in ("", "..") or "\0" in name:
                    raise PicksortError(f"'{name}' is not a file's name.")
                (folder / name).write_bytes(content)
            try:
                return self.bring(kind, folder / next(iter(files)) if len(files) == 1 else folder)
            except PicksortError as error:
                message = (
                    str(error).replace(str(folder / "_")[:-1], "").replace(str(folder), "the files chosen")
                )
                raise type(error)(message) from error

    def _ours(self, table: pd.DataFrame, what: str) -> tuple[pd.DataFrame, str]:
        """The rows that fit this folder's images, with their ``number``, and a sentence that counts them."""
        ours, left = self._matched(table, what)
        return (
            ours,
            f"Imported {counted(len(ours), what)} on {counted(ours['number'].nunique(), 'image')}.{left}",
        )

    def _matched(self, table: pd.DataFrame, what: str) -> tuple[pd.DataFrame, str]:
        """The same rows, and sentences on the others."""
        table = table.assign(number=self._library.numbers(table))
        ours, others = table[table["number"] > 0], table.loc[table["number"] == 0, "image"]
        names = some_of(Path(str(name)).name for name in others.unique())
        if ours.empty:
            raise PicksortError(
                f"None of the {what}s are on this folder's images. They name {names or 'none'}."
            )
        left = f" Left out {len(others):,} on other images: {names}." if len(others) else ""
        ours, refused = self._inside(ours, what) if "x" in ours else (ours, "")
        return ours, left + refused

    def _inside(self, table: pd.DataFrame, what: str) -> tuple[pd.DataFrame, str]:
        """The points that lie inside their images, and a sentence on the others. If those are many, none fits."""
        codes, images = pd.factorize(table["number"])
        sizes = np.array([self._picking.headers.size(image) or (np.inf, np.inf) for image in images])[codes]
        xy = table[["x", "y"]].to_numpy(float)
        outside = ((xy < -1) | (xy > sizes)).any(axis=1)
        if not outside.any():
            return table, ""
        first = int(outside.argmax())
        (x, y), (width, height) = xy[first], sizes[first]
        title = self._library.entry(images[codes[first]]).title
        where = f"such as x {x:g}, y {y:g} on {title}, which is {width:g} x {height:g} px"
        if outside.mean() > _MOST_OUTSIDE:
            raise PicksortError(
                f"Nothing was imported: outside the images are {outside.sum():,} of {counted(len(table), what)}, "
                f"{where}. Were they made at another binning, or are x and y swapped?"
            )
        return table[~outside], f" Refused {outside.sum():,} outside the images, {where}."

    def _read_picks(self, path: Path, weak: bool) -> pd.DataFrame:
        from picksort.io.picks import read_picks

        return read_picks(path, self._library.images().names, must_match=False, weak=weak)

    def _examples(self, path: Path) -> str:
        from picksort.io.picks import is_junk

        table, left = self._matched(self._read_picks(path, weak=False), "example")
        table = table.assign(junk=is_junk(table))
        changes: dict[Key, str | None] = {}
        added, replaced, hidden = Counter[str](), 0, 0
        with self._store.facts.lock:
            for image, rows in table.groupby("number"):
                marking = self._picking.marking(int(image))
                new = marking.new_marks(rows[["x", "y"]].to_numpy(float), rows["junk"].to_numpy())
                old = marking.replaced_by(places(new))
                changes |= {
                    ("mark", int(image), key): label for key, label in (dict.fromkeys(old) | new).items()
                }
                added.update(new.values())
                replaced += sum(marking.marks[key] != "removed" for key in old)
                hidden += painted(places(new), marking.strokes).sum()
            self._store.facts.act("Import examples", changes)
        junk = f" and {added['junk']:,} junk" if added["junk"] else ""
        images = counted(len({image for _, image, _ in changes}), "image")
        sentences = {
            " Merged {} with marks at the same places.": len(table) - added.total(),
            " Replaced {} of your marks that said the opposite.": replaced,
            " Under paint, where they do not count, are {}.": hidden,
        }
        more = "".join(text.format(f"{count:,}") for text, count in sentences.items() if count)
        saved = f"Imported {counted(added['example'], 'example')}{junk} on {images}."
        return (saved if changes else "Nothing is new.") + more + left

    def _picks(self, path: Path) -> str:
        from picksort.io.picks import without_junk

        table, message = self._ours(without_junk(self._read_picks(path, weak=True)), "pick")
        scores = table["score"] if "score" in table else pd.Series(np.nan, table.index)
        if not scores.dropna().between(0, 1).all():
            scores, message = scores.rank(pct=True), f"{message} Their scores became ranks from 0 to 1."
        by_image = table.assign(score=scores.fillna(1.0)).groupby("number")
        run = IMPORTED + new_run()
        self._store.results.put(
            "picks",
            run,
            {int(image): packed(rows[["x", "y", "score"]].to_numpy()) for image, rows in by_image},
        )
        settings = {setting("picker"): {"run": run}, setting("threshold"): 0.0}
        sizes = table["diameter"] if "diameter" in table else pd.Series([0.0])
        # With the picker goes any diameter that was its own.
        if self._picking.given_size is None:
            stated = round(float(sizes.median()), 1)
            settings[setting("diameter")] = stated if stated > 0 else self._picking.diameter
        self._store.facts.act("Import picks", settings)
        return message

    def _labels(self, path: Path) -> str:
        from picksort.io.labels import AUDIT, UNSURE, read_labels

        table, message = self._ours(read_labels(path, self._library.images().names), "label")
        plan, labels = self._sorting.plan, dict[Spot, Given]()
        placed: Source = "windows" if plan and plan.source == "windows" else "picks"
        columns = table.reindex(columns=["number", "x", "y", "label", AUDIT, UNSURE]).itertuples(index=False)
        for image, x, y, name, audit, unsure in columns:
            place = (
                spot("images", int(image), None, None) if pd.isna(x + y) else spot(placed, int(image), x, y)
            )
            before = labels.get(place, Given(""))
            if name and before.name not in ("", name):
                title = self._library.entry(image).title
                raise PicksortError(
                    f"An object of {title} has the labels '{before.name}' and '{name}'. Keep one."
                )
            labels[place] = _merged(Given(checked(name) if name else "", bool(audit), bool(unsure)), before)
        with self._store.facts.lock:
            # An object drawn for the audit stays in it, or the sample would no longer be random.
            drawn = self._sorting.labels.sample()
            labels |= {place: _merged(labels[place], drawn[place]) for place in labels.keys() & drawn}
            # How an imported sample was drawn is not known, so its record is made anew.
            added = {place[1].partition(":")[0] for place in labels.keys() - drawn if labels[place].audit}
            records = self._store.facts.setting("audit", {}) | {
                source: {"run": new_run()} for source in added
            }
            self._sorting.labels.write("Import labels", labels, more={setting("audit"): records or None})
            if measured := self._sorting.current:
                measured.audit.adopt()
        audited = sum(given.audit for given in labels.values())
        return (
            f"{message} The audit has {audited:,} of them, which are not trained on." if audited else message
        )

    def _ctf(self, path: Path) -> str:
        from picksort.io.ctf_tables import read_ctf_table

        table, message = self._ours(read_ctf_table(path, self._library.images().names), "CTF")
        fitting = Fitting(self._store, self._library)
        fitting.adopt(table.drop(columns="number"), table["number"].tolist())
        return " ".join([message, *fitting.notes()])

    def _picker(self, path: Path) -> str:
        model = self._training.import_picker(path)
        diameter, threshold = self._picking.diameter, self._picking.threshold
        return (
            f"Imported a {model.method} picker for {diameter:.0f} px, with its threshold of {threshold:.2f}."
        )

    def _reference(self, path: Path) -> str:
        self._refining.set_reference(path)
        return f"The next refinement starts from {path.name}."


def _merged(new: Given, old: Given) -> Given:
    """Two labels of one object. A class goes before none, and the audit before training."""
    name = new.name or old.name
    return Given(name, new.audit or old.audit, not name and (new.unsure or old.unsure))
