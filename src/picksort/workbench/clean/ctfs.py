"""The CTFs of a project's micrographs, and which micrographs the user leaves out."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import pandas as pd

from picksort.core.cores import core_count
from picksort.core.errors import NoUsableImageError, PicksortError
from picksort.core.names import some_of
from picksort.core.progress import Progress, silent
from picksort.core.wording import counted
from picksort.io.ctf_checks import check_optics
from picksort.io.ctf_tables import COLUMNS, OK
from picksort.io.optics import MICROSCOPE
from picksort.particles.ctf_lookup import USUAL_AMPLITUDE_CONTRAST, CtfLimits
from picksort.workbench.images.library import Library
from picksort.workbench.inputs import Inputs
from picksort.workbench.store.facts import Changes, setting
from picksort.workbench.store.runs import IMPORTED, new_run
from picksort.workbench.store.store import Store
from picksort.workbench.wording import with_fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from picksort.particles.ctf import CtfResult

LEFT_OUT = "left out by the user"
"""The ``status``, in an export, of a good fit whose micrograph is not to be used."""

_MOST_NAMED = 6


def _shared(rows: Mapping[int, Mapping[str, Any]], column: str) -> float | None:
    """The value that all rows have in a column, if there is one."""
    values = {row.get(column) for row in rows.values()}
    return values.pop() if len(values) == 1 else None


def _packed(table: pd.DataFrame, numbers: Iterable[int]) -> dict[int, bytes]:
    """The rows of a CTF table as the store keeps them, by image number."""
    rows = json.loads(table.drop(columns="image").to_json(orient="records"))
    return {number: json.dumps(row).encode() for number, row in zip(numbers, rows, strict=True) if number}


class Fitting:
    """The setting ``ctf`` names the run in use, with the ``optics`` that it was fitted with."""

    def __init__(self, store: Store, library: Library) -> None:
        self._store, self._facts, self._library = store, store.facts, library
        self._unfinished: dict[str, Any] = {}

    @property
    def optics(self) -> dict[str, Any]:
        """Those of ``pixel_size``, ``voltage_kv``, ``cs_mm`` and ``amplitude_contrast`` that the user gave."""
        return self._facts.setting("optics", {})

    @property
    def optics_of_fits(self) -> dict[str, Any]:
        """The same as they were when our fits were made. With no such fits, as they are."""
        return self._facts.setting("ctf", {}).get("optics", self.optics)

    @property
    def run(self) -> str:
        """The name of the run, or ``""``."""
        return self._facts.setting("ctf", {}).get("run", "")

    @property
    def is_ours(self) -> bool:
        """Whether the fits were made here, and not imported."""
        return bool(run := self.run) and not run.startswith(IMPORTED)

    def inputs(self, optics: Mapping[str, float]) -> Inputs:
        """Some optics as the inputs of a result."""
        others = sorted(item for item in optics.items() if item[0] != "pixel_size")
        return {"pixel_size": optics.get("pixel_size"), "optics": others}

    def set_optics(self, changes: Mapping[str, float | None]) -> None:
        """Set some of the optics. None leaves one to the files."""
        check_optics(changes)
        with self._facts.lock:
            optics = {
                name: value for name, value in (self.optics | dict(changes)).items() if value is not None
            }
            self._facts.act("Set the optics", {setting("optics"): optics or None})

    def left_out(self) -> list[int]:
        """The images that the user has left out."""
        return sorted(self._facts.images("excluded") & self._library.entries.keys())

    def exclude(self, images: Iterable[int], excluded: bool) -> None:
        """Leave micrographs out of all that follows, or let them back in."""
        changes: Changes = {
            ("excluded", self._library.entry(image).id, ""): excluded or None for image in images
        }
        self._facts.act("Leave out micrographs" if excluded else "Use micrographs again", changes)

    def exclude_worse_than(self, resolution: float) -> str:
        """Leave out the micrographs whose fit does not reach so many Å. Gives a sentence on them."""
        with self._facts.lock:
            table = self.table().reindex(columns=COLUMNS)
            worse = table["image"].isin(CtfLimits(max_fit_resolution=resolution).exclude(table))
            images = sorted(set(self._library.numbers(table[worse])).intersection(self.usable()))
            self.exclude(images, True)
        if not images:
            return f"No micrograph in use has a fit worse than {resolution:g} Å."
        return f"Left out {counted(len(images), 'micrograph')}: {self._named(images)}."

    def use_all(self) -> str:
        """Let back in all that the user left out. Gives a sentence on them."""
        with self._facts.lock:
            images = self.left_out()
            self.exclude(images, False)
        return f"Took back {counted(len(images), 'micrograph')} that you had left out."

    def rows(self) -> dict[int, dict[str, Any]]:
        """The columns of a CTF table for each image that has a fit, good or failed.

        In imported ones, the microscope is as the user gave it, and for the rest as in the file.
        """
        saved, optics = self._store.results.of_run("ctf", self.run), {} if self.is_ours else self.optics
        given = {name: optics[name] for name in MICROSCOPE if name in optics}
        return {image: json.loads(saved[image]) | given for image in self._library.entries if image in saved}

    def waiting(self) -> list[int]:
        """The images that have no fit of ours with the present optics."""
        done = self._store.results.images("ctf", self.run) if self._is_current() else ()
        return [image for image in self._library.entries if image not in done]

    def usable(self) -> list[int]:
        """The images that are not left out and, if CTFs are in use, have a good one."""
        rows, excluded, in_use = self.rows(), self._facts.images("excluded"), bool(self.run)
        good = (
            image for image in self._library.entries if not in_use or rows.get(image, {}).get("status") == OK
        )
        return [image for image in good if image not in excluded]

    def notes(self) -> list[str]:
        """Which micrographs are not in use and why, and whether imported fits are for other pixels."""
        rows, left_out = self.rows(), self.left_out()
        unusable = sorted(self._library.entries.keys() - {*self.usable(), *left_out})
        reasons = {
            "by your choice": left_out,
            "whose CTF fit failed": [image for image in unusable if image in rows],
            "with no imported CTF": []
            if self.is_ours
            else [image for image in unusable if image not in rows],
        }
        notes = [
            f"Left out {counted(len(images), 'micrograph')} {reason}: {self._named(images)}."
            for reason, images in reasons.items()
            if images
        ]
        given, fitted = self.optics.get("pixel_size"), _shared(rows, "pixel_size")
        if given and fitted and not self.is_ours and not math.isclose(given, fitted, rel_tol=0.01):
            notes.append(
                f"The imported CTFs were fitted at a pixel size of {fitted:g} Å, not {given:g} Å. Unless the "
                "micrographs were rescaled since, their defocus is wrong: fit them again."
            )
        return notes

    def review(self) -> dict[str, Any]:
        """The fits, how many images wait for one, which are ``usable``, and the optics that hold unless typed."""
        rows, usual = self.rows(), {"amplitude_contrast": USUAL_AMPLITUDE_CONTRAST}
        if not self.is_ours:
            usual |= {name: value for name in MICROSCOPE if (value := _shared(rows, name)) is not None}
        return {
            "fits": rows,
            "excluded": self.left_out(),
            "usable": self.usable(),
            "waiting": len(self.waiting()),
            "usual": usual,
            "notes": self.notes(),
        }

    def table(self) -> pd.DataFrame:
        """The CTF table of the images that have a fit."""
        rows = self.rows()
        return self._library.table(rows)[["image"]].join(pd.DataFrame(list(rows.values())))

    def table_as_used(self) -> pd.DataFrame:
        """The same with all columns, where the ``status`` also stops a command from using those left out."""
        table = self.table().reindex(columns=COLUMNS)
        is_left_out = table["image"].isin(self._library.images(self.left_out()).names)
        return table.assign(status=table["status"].mask(is_left_out & (table["status"] == OK), LEFT_OUT))

    def adopt(self, table: pd.DataFrame, images: list[int]) -> None:
        """Use a file's CTFs, a row for each of some images. Those that an export left out stay so."""
        run, is_left_out = IMPORTED + new_run(), table["status"] == LEFT_OUT
        rows = _packed(table.assign(status=table["status"].mask(is_left_out, OK)), images)
        self._store.results.put("ctf", run, rows)
        changes: Changes = {("excluded", image, ""): True for image in compress(images, is_left_out)}
        self._facts.act("Import CTFs", {setting("ctf"): {"run": run}, **changes})

    def fit(self, progress: Progress = silent) -> None:
        """Fit the images that lack a fit with the present optics. Each few are saved as they come.

        Earlier fits stay in use until all the new ones are there. Asked again after a stop, it goes on.
        """
        progress("Starting", 0, 1)
        reason = "The CTFs cannot change while they are being fitted. Wait for that, or stop it first."
        with self._facts.holding({"ctf"}, reason):
            about, size = self._run_to_fill(), 2 * core_count()
            done = self._store.results.images("ctf", about["run"]) & self._library.entries.keys()
            waiting = [image for image in self._library.entries if image not in done]
            for start in range(0, len(waiting), size):
                progress("Fitting CTFs", len(done) + start, len(done) + len(waiting))
                fitted = self._fitted(waiting[start : start + size], about["optics"])
                self._store.results.put("ctf", about["run"], fitted)
                if not self.run:
                    self._facts.act("Fit CTFs", {setting("ctf"): about})
            self._facts.act("Fit CTFs", {setting("ctf"): about})
            self._unfinished = {}

    def drop(self) -> None:
        """Go on without CTFs."""
        self._facts.act("Work without CTFs", {setting("ctf"): None})

    def figure(self, image: int) -> "Figure":
        """One image's rings against its fit, which is made again for the purpose."""
        if not self.is_ours:
            raise PicksortError("Imported fits have no picture. Fit the CTFs here to see the rings.")
        from picksort.particles.plots.ctf import draw_fit

        return draw_fit(*self._ctf([image], self.optics_of_fits).fits.popitem())

    def _is_current(self) -> bool:
        return self.is_ours and self.optics_of_fits == self.optics

    def _run_to_fill(self) -> dict[str, Any]:
        """The ``run`` for the present ``optics``: the one in use, one that was stopped, or a new one."""
        with self._facts.lock:
            optics = self.optics
            if not {"voltage_kv", "cs_mm"} <= optics.keys():
                raise PicksortError("Give the microscope's voltage and spherical aberration first.")
            if self._is_current():
                return self._facts.setting("ctf")
        if self._unfinished.get("optics") != optics:
            self._unfinished = {"run": new_run(), "optics": optics}
        return self._unfinished

    def _named(self, images: list[int]) -> str:
        return some_of((self._library.entry(image).title for image in images), _MOST_NAMED)

    def _ctf(self, images: list[int], optics: Mapping[str, Any]) -> "CtfResult":
        from picksort.particles.ctf import ctf

        return ctf(replace(self._library.images(images), pixel_size=None), **optics)

    def _fitted(self, images: list[int], optics: Mapping[str, float]) -> dict[int, bytes]:
        try:
            result = self._ctf(images, optics)
        except NoUsableImageError as error:
            rows, skipped = {}, error.skipped
        else:
            rows, skipped = _packed(result.table, self._library.numbers(result.table)), result.skipped
        failed = {
            self._library.ids[item.ref]: {"status": f"failed: {with_fields(item.reason)}"} for item in skipped
        }
        return rows | {image: json.dumps(row).encode() for image, row in failed.items()}
