"""Bringing existing examples, picks, labels, CTFs, pickers and references into a project."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.workbench.clean.ctfs import packed_rows
from picksort.workbench.clean.refinement import Refining
from picksort.workbench.pick.marks import place_key
from picksort.workbench.pick.picker import Training
from picksort.workbench.pick.picks import Picking, packed
from picksort.workbench.sort.labels import Given, Source, Spot, checked, spot
from picksort.workbench.sort.objects import Sorting
from picksort.workbench.store.facts import Changes, setting
from picksort.workbench.store.runs import IMPORTED, new_run
from picksort.workbench.wording import counted

Importable = Literal["examples", "picks", "labels", "ctf", "picker", "reference"]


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
        """The rows about this folder's images, with their ``number``, and a sentence that counts them."""
        table = table.assign(number=self._library.numbers(table))
        ours, others = table[table["number"] > 0], table.loc[table["number"] == 0, "image"]
        names = some_of(Path(str(name)).name for name in others.unique())
        if ours.empty:
            raise PicksortError(
                f"None of the {what}s are on this folder's images. They name {names or 'none'}."
            )
        left = f" Left out {len(others):,} on other images: {names}." if len(others) else ""
        return (
            ours,
            f"Imported {counted(len(ours), what)} on {counted(ours['number'].nunique(), 'image')}.{left}",
        )

    def _read_picks(self, path: Path, weak: bool) -> pd.DataFrame:
        from picksort.io.picks import read_picks

        return read_picks(path, self._library.images().names, must_match=False, weak=weak)

    def _examples(self, path: Path) -> str:
        from picksort.io.picks import is_junk

        table, message = self._ours(self._read_picks(path, weak=False), "example")
        rows = zip(table["number"].tolist(), table["x"], table["y"], is_junk(table), strict=True)
        changes: Changes = {
            ("mark", image, place_key(x, y)): "junk" if junk else "example" for image, x, y, junk in rows
        }
        self._store.facts.act("Import examples", changes)
        return message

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
        if self._picking.diameter is None and "diameter" in table and table["diameter"].median() > 0:
            settings[setting("diameter")] = round(float(table["diameter"].median()), 1)
        self._store.facts.act("Import picks", settings)
        return message

    def _labels(self, path: Path) -> str:
        from picksort.io.labels import AUDIT, read_labels

        table, message = self._ours(read_labels(path, self._library.images().names), "label")
        plan, labels = self._sorting.plan, dict[Spot, Given]()
        placed: Source = "windows" if plan and plan.source == "windows" else "picks"
        columns = table.reindex(columns=["number", "x", "y", "label", AUDIT]).itertuples(index=False)
        for image, x, y, name, audit in columns:
            place = (
                spot("images", int(image), None, None) if pd.isna(x + y) else spot(placed, int(image), x, y)
            )
            before = labels.get(place, Given(""))
            if name and before.name not in ("", name):
                title = self._library.entry(image).title
                raise PicksortError(
                    f"An object of {title} has the labels '{before.name}' and '{name}'. Keep one."
                )
            labels[place] = Given(checked(name) if name else before.name, bool(audit) or before.audit)
        with self._store.facts.lock:
            # An object drawn for the audit stays in it, or the sample would no longer be random.
            drawn = {place: given for place, given in self._sorting.labels.of().items() if given.audit}
            labels |= {
                place: Given(labels[place].name or drawn[place].name, True) for place in labels.keys() & drawn
            }
            self._sorting.labels.write("Import labels", labels)
        return message

    def _ctf(self, path: Path) -> str:
        from picksort.io.ctf_tables import ctf_notes, read_ctf_table

        images = self._library.images().names
        table, message = self._ours(read_ctf_table(path, images), "CTF")
        run = IMPORTED + new_run()
        self._store.results.put(
            "ctf", run, packed_rows(table.drop(columns="number"), table["number"].tolist())
        )
        self._store.facts.act("Import CTFs", {setting("ctf"): {"run": run}})
        return " ".join([message, *ctf_notes(table, images)])

    def _picker(self, path: Path) -> str:
        model = self._training.import_picker(path)
        return f"Imported a {model.method} picker for particles of {model.diameter:.0f} px."

    def _reference(self, path: Path) -> str:
        self._refining.set_reference(path)
        return f"The next refinement starts from {path.name}."
