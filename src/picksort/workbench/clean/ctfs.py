"""The CTFs of a project's micrographs, and which micrographs the user leaves out."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from picksort.core.cores import core_count
from picksort.core.errors import NoUsableImageError, PicksortError
from picksort.core.progress import Progress, silent
from picksort.io.ctf_checks import check_optics
from picksort.io.ctf_tables import OK
from picksort.workbench.images.library import Library
from picksort.workbench.inputs import Inputs
from picksort.workbench.store.facts import Changes, setting
from picksort.workbench.store.runs import IMPORTED, new_run
from picksort.workbench.store.store import Store
from picksort.workbench.wording import with_fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from picksort.particles.ctf import CtfResult


def packed_rows(table: pd.DataFrame, numbers: Iterable[int]) -> dict[int, bytes]:
    """The rows of a CTF table as the store keeps them, by image number."""
    rows = json.loads(table.drop(columns="image").to_json(orient="records"))
    return {number: json.dumps(row).encode() for number, row in zip(numbers, rows, strict=True) if number}


class Fitting:
    """The setting ``ctf`` names the run in use, with the ``optics`` that it was fitted with."""

    def __init__(self, store: Store, library: Library) -> None:
        self._store, self._facts, self._library = store, store.facts, library

    @property
    def optics(self) -> dict[str, Any]:
        """Those of ``pixel_size``, ``voltage_kv``, ``cs_mm`` and ``amplitude_contrast`` that the user gave."""
        return self._facts.setting("optics", {})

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

    def exclude(self, images: Iterable[int], excluded: bool) -> None:
        """Leave micrographs out of the classes, or let them back in."""
        changes: Changes = {
            ("excluded", self._library.entry(image).id, ""): excluded or None for image in images
        }
        self._facts.act("Leave out micrographs" if excluded else "Use micrographs again", changes)

    def rows(self) -> dict[int, dict[str, Any]]:
        """The columns of a CTF table for each image that has a fit, good or failed."""
        saved = self._store.results.of_run("ctf", self.run)
        return {image: json.loads(saved[image]) for image in self._library.entries if image in saved}

    def review(self) -> dict[str, Any]:
        """The fits, the images that the user left out, and how many images wait for a fit."""
        rows = self.rows()
        waiting = len(self._library.entries) - len(rows) if self._is_current() else len(self._library.entries)
        return {"fits": rows, "excluded": sorted(self._facts.images("excluded")), "waiting": waiting}

    def usable(self) -> list[int]:
        """The images that are not left out and, if CTFs are in use, have a good one."""
        rows, excluded, in_use = self.rows(), self._facts.images("excluded"), bool(self.run)
        good = (
            image for image in self._library.entries if not in_use or rows.get(image, {}).get("status") == OK
        )
        return [image for image in good if image not in excluded]

    def table(self) -> pd.DataFrame:
        """The CTF table of the images that have a fit."""
        rows = self.rows()
        return self._library.table(rows)[["image"]].join(pd.DataFrame(list(rows.values())))

    def fit(self, progress: Progress = silent) -> None:
        """Fit the images that lack a fit with the present optics. Each few are saved as they come."""
        progress("Starting", 0, 1)
        optics, is_new = self.optics, not self._is_current()
        if not {"voltage_kv", "cs_mm"} <= optics.keys():
            raise PicksortError("Give the microscope's voltage and spherical aberration first.")
        run, size = new_run() if is_new else self.run, 2 * core_count()
        done = self._store.results.images("ctf", run)
        waiting = [image for image in self._library.entries if image not in done]
        for start in range(0, len(waiting), size):
            progress("Fitting CTFs", len(done) + start, len(done) + len(waiting))
            self._store.results.put("ctf", run, self._fitted(waiting[start : start + size], optics))
            if is_new and not start:
                self._facts.act("Fit CTFs", {setting("ctf"): {"run": run, "optics": optics}})

    def drop(self) -> None:
        """Go on without CTFs."""
        self._facts.act("Work without CTFs", {setting("ctf"): None})

    def figure(self, image: int) -> "Figure":
        """One image's rings against its fit, which is made again for the purpose."""
        if not self.is_ours:
            raise PicksortError("Imported fits have no picture. Fit the CTFs here to see the rings.")
        from picksort.particles.plots.ctf import draw_fit

        return draw_fit(*self._ctf([image], self._facts.setting("ctf")["optics"]).fits.popitem())

    def _is_current(self) -> bool:
        return self.is_ours and self._facts.setting("ctf")["optics"] == self.optics

    def _ctf(self, images: list[int], optics: Mapping[str, Any]) -> "CtfResult":
        from picksort.particles.ctf import ctf

        return ctf(replace(self._library.images(images), pixel_size=None), **optics)

    def _fitted(self, images: list[int], optics: Mapping[str, float]) -> dict[int, bytes]:
        try:
            result = self._ctf(images, optics)
        except NoUsableImageError as error:
            rows, skipped = {}, error.skipped
        else:
            rows, skipped = packed_rows(result.table, self._library.numbers(result.table)), result.skipped
        failed = {
            self._library.ids[item.ref]: {"status": f"failed: {with_fields(item.reason)}"} for item in skipped
        }
        return rows | {image: json.dumps(row).encode() for image, row in failed.items()}
