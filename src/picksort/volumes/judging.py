"""The steps of a comparison: read the sets, extract them, edit their union, score them and refine them."""

import itertools
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.progress import Progress
from picksort.core.reference import Ref
from picksort.core.scoring import score_picks
from picksort.core.sizes import Size, in_angstroms, to_pixels
from picksort.imaging.device import choose_device
from picksort.io.ctf_tables import CtfSource
from picksort.io.image_set import Images, ImageSet, open_images
from picksort.io.inputs import PathLike
from picksort.io.particles import write_particles
from picksort.io.picks import Picks, read_picks, without_junk
from picksort.particles.classes import classes
from picksort.particles.ctf_lookup import CtfLookup, Microscope
from picksort.particles.extract import extract
from picksort.particles.keep import keep as keep_classes
from picksort.particles.sizes import BOX, MASK
from picksort.volumes.comparison import Comparison
from picksort.volumes.halves import random_halves
from picksort.volumes.methods.search import Viewer
from picksort.volumes.methods.starting import starting_model
from picksort.volumes.methods.symmetry import Symmetry
from picksort.volumes.refine import LEAST_IN_HALF, NO_HAND, RefineSettings, read_reference
from picksort.volumes.study import STAGES, Candidates, between, refine_sets
from picksort.volumes.union import Union, same_places


@dataclass(frozen=True)
class CompareOptions:
    """The settings of ``compare``."""

    symmetry: str = "C1"
    reference: PathLike | None = None
    """A starting map. By default one is built from the edited union."""
    ctf: CtfSource | None = None
    microscope: Microscope | None = None
    """Optics that the CTF table lacks."""
    images: Images | None = None
    """Where the micrographs are, if the names in the picks do not lead to them."""
    pixel_size: float | None = None
    threshold: float | None = None
    """Picks that score less count only in the precision-recall curves."""
    count: int | None = None
    """Of classes. By default one for 50 objects, from 8 to 50."""
    particles: int = 2000
    """The most particles in each map."""
    rescale: int = 64
    """The largest side of the particles' boxes, which are 1.5 diameters wide."""
    device: str = "auto"
    seed: int = 0


class Judging:
    """The steps of one comparison, in order."""

    def __init__(
        self,
        picks: Mapping[str, Picks],
        truth: Picks | None,
        diameter: Size,
        options: CompareOptions,
        progress: Progress,
    ) -> None:
        self.options, self.progress, self.symmetry = options, progress, Symmetry.named(options.symmetry)
        self.images = open_images(
            ImageSet([]) if options.images is None else options.images, options.pixel_size
        )
        self.notes: list[str] = []
        self.sets, known = {}, list(self.images.names)
        for name, source in picks.items():
            self.sets[name] = without_junk(read_picks(source, known, weak=options.threshold is not None))
            known = list(dict.fromkeys([*known, *self.sets[name]["image"].unique()]))
        self._keep_common_images()
        self.truth = None if truth is None else self._read_truth(truth)
        self.diameter_px = to_pixels(diameter, self._pixel_size() if in_angstroms(diameter) else None)
        self.strong = {name: self._strong(name) for name in self.sets}
        self.union = Union.of(self.strong, self.diameter_px)

    def _keep_common_images(self) -> None:
        named = {name: set(table["image"]) for name, table in self.sets.items()}
        if empty := [name for name, images in named.items() if not images]:
            raise PicksortError(f"The set {empty[0]} holds no picks.")
        self.common = sorted(set.intersection(*named.values()))
        if not self.common:
            raise PicksortError(
                "The sets have no image in common. They must be picks on the same micrographs."
            )
        if others := len(set.union(*named.values())) - len(self.common):
            self.notes.append(f"{others} images are left out, since not every set has picks on them.")
        self.sets = {name: table[table["image"].isin(self.common)] for name, table in self.sets.items()}

    def _read_truth(self, source: Picks) -> pd.DataFrame:
        truth = without_junk(read_picks(source, self.common, must_match=False))
        truth = truth[truth["image"].isin(self.common)]
        if truth.empty:
            raise PicksortError("The truth has no particles on the images that the sets have in common.")
        if (covered := truth["image"].nunique()) < len(self.common):
            self.notes.append(f"Precision and recall are of the {covered} images that the truth covers.")
        return truth

    def _pixel_size(self) -> float | None:
        """That of the first image that can be read, as ``extract`` will find it."""
        options = self.options
        ctfs = (
            None
            if options.ctf is None
            else CtfLookup(options.ctf, self.common, options.microscope, options.pixel_size)
        )
        for ref in map(Ref, self.common):
            with suppress(BadImageError):
                image = self.images.read(ref)
                return ctfs.pixel_size(ref, image) if ctfs else image.pixel_size
        return None

    def _strong(self, name: str) -> pd.DataFrame:
        table, threshold = self.sets[name], self.options.threshold
        strong = table if threshold is None or "score" not in table else table[~(table["score"] < threshold)]
        if strong.empty:
            raise PicksortError(f"No pick of the set {name} reaches the threshold of {threshold:g}.")
        return strong

    def extract(self, scratch: Path) -> None:
        """Cut out the objects, and each set's picks where that set put them, in one pass over the images."""
        options, tables = self.options, [self.union.table, *self.strong.values()]
        box = 2 * math.ceil(BOX * self.diameter_px / 2)
        cut = extract(
            pd.concat([table[["image", "x", "y"]] for table in tables]).drop_duplicates(),
            box,
            scratch,
            images=self.images if options.images is not None else None,
            ctf=options.ctf,
            rescale=min(box, options.rescale),
            pixel_size=options.pixel_size,
            progress=self.progress,
            **vars(options.microscope or Microscope()),
        )
        self.skipped, self.particles = cut.skipped, cut.particles
        places = self.particles.picks()
        self.union_rows, *rows = (same_places(table, places) for table in tables)
        self.rows, self.stack = dict(zip(self.sets, rows, strict=True)), self.particles.stack()
        mask_px = MASK * self.diameter_px * cut.size / cut.box
        device = choose_device(options.device)
        self.settings = RefineSettings.of(self.stack, self.symmetry, mask_px, None, options.seed, device)
        self.model = (
            None
            if options.reference is None
            else read_reference(options.reference, self.stack, self.settings)
        )

    def classify(self, scratch: Path) -> tuple[np.ndarray, np.ndarray]:
        """Each object's class from 1, and the automatic verdict on it."""
        options, cut = self.options, self.union_rows >= 0
        star, folder = scratch / "union.star", scratch / "classes"
        write_particles(self.particles.with_rows(self.particles.rows.iloc[self.union_rows[cut]]), star)
        count = options.count or min(int(np.clip(cut.sum() // 50, 8, 50)), int(cut.sum()))
        found = classes(
            star,
            count,
            folder,
            diameter=self.settings.diameter_px,
            device=options.device,
            seed=options.seed,
            progress=self.progress,
        )
        labels, kept = np.zeros(len(cut), int), np.zeros(len(cut), bool)
        labels[cut] = found.classes.labels + 1
        kept[cut] = keep_classes(folder).kept if found.table["auto"].any() else False
        return labels, kept

    def judge(self, result: Comparison, editing: str) -> None:
        """Fill in the scores, the maps and the FSCs."""
        kept = result.union["kept"].to_numpy() & (self.union_rows >= 0)
        if kept.sum() < 2 * LEAST_IN_HALF:
            raise PicksortError(
                f"Class editing left {kept.sum()} of {len(kept)} objects, too few for a map. "
                "Check --diameter, or choose the classes yourself with --review and --keep."
            )
        self._score(result, kept)
        self._refine(result, kept)
        result.facts = {
            "Images": len(self.common) - len(self.skipped),
            "Objects": f"{len(kept):,}, of which editing ({editing}) kept {kept.sum():,}",
            "Scored against": "the class-edited union" if self.truth is None else "the truth",
            "Particles in each map": result.figures()["particles_a_map"],
            "Symmetry": self.symmetry.name,
            "Box": f"{self.stack.box} px at {self.stack.pixel_size:.3g} Å",
            "CTF": "not corrected" if self.stack.ctfs is None else "corrected",
            "Starting map": Path(self.options.reference).name
            if self.options.reference
            else "built from the edited union",
        }

    def _score(self, result: Comparison, kept: np.ndarray) -> None:
        truth = self.union.table[kept] if self.truth is None else self.truth
        images = set(self.common if self.truth is None else truth["image"]) - {
            each.ref.image for each in self.skipped
        }
        result.overlap = self.union.overlap(kept)
        for name, table in self.sets.items():
            picked, true = (each[each["image"].isin(images)] for each in (table, truth))
            result.curves[name] = curve = score_picks(picked, true, self.diameter_px)
            found = curve.at(-math.inf if self.options.threshold is None else self.options.threshold)
            counts = {"picks": len(self.strong[name]), "kept": int(kept[self.union.members[name]].sum())}
            result.scores[name] = {**counts, **found, "average_precision": curve.average_precision}
        if self.truth is None:
            result.notes.append(
                "With no truth, recall counts only the particles that some set found and editing kept."
            )

    def _refine(self, result: Comparison, kept: np.ndarray) -> None:
        settings, sets = self.settings, {}
        halves = random_halves(np.arange(len(kept)), settings.seed)
        ranks = np.random.default_rng([settings.seed, 6]).permutation(len(kept))
        for name, rows in self.rows.items():
            objects = self.union.members[name][rows >= 0]
            sets[name] = Candidates(rows[rows >= 0], halves[objects], kept[objects], ranks[objects])
        if (model := self.model) is None:
            viewer = Viewer(self.stack.part(self.union_rows[kept]), settings.diameter_px, settings.device)
            model = starting_model(viewer, self.symmetry, settings.seed, self.progress)
            result.notes.append(NO_HAND)
        result.maps = refine_sets(self.stack, sets, self.options.particles, model, settings, self.progress)
        mapped = [name for name in sets if (name, STAGES[0]) in result.maps]
        result.notes += [
            f"The set {name} has too few particles for a map once edited."
            for name in sets
            if name not in mapped
        ]
        result.notes += [
            f"The {stage} map of {name} is no better than its starting filter."
            for (name, stage), each in result.maps.items()
            if not each.informative
        ]
        for (first, second), stage in itertools.product(itertools.combinations(mapped, 2), STAGES[::-1]):
            result.cross_curves[first, second, stage] = between(
                result.maps[first, stage], result.maps[second, stage]
            )
