"""The real picking sets, their protocol, and the rivals' published scores."""

import json
from dataclasses import dataclass

import pandas as pd

import picksort
from benchmarks.common import RESULTS, shared
from picksort.core.scoring import Curve

SETS = ("apoferritin", "bgal", "origami", "ribosome", "trpv1")
CRYO_SETS = ("apoferritin", "bgal", "ribosome", "trpv1")
CONTAMINATED = "viral"
"""A sixth set, with carbon and ice crystals, on which the rivals were not all run."""

# Average precision on draw a, in the order of SETS, as published with the data.
PUBLISHED = pd.DataFrame(
    {
        ("Topaz", "20a"): [0.991, 0.656, 0.756, 0.812, 0.794],
        ("RELION templates", "20a"): [0.862, 0.757, 0.042, 0.797, 0.683],
        ("Topaz", "100a"): [0.991, 0.726, 0.825, 0.853, 0.809],
        ("RELION templates", "100a"): [0.856, 0.764, 0.448, 0.803, 0.714],
        ("Topaz", "none"): [0.958, 0.656, None, 0.773, 0.787],
        ("RELION LoG", "none"): [0.764, 0.590, None, 0.805, 0.565],
    },
    index=SETS,
).T


@dataclass(frozen=True)
class PickingSet:
    """One of ``SETS``, ``CONTAMINATED``, or a light-microscopy set: ``nuclei`` or ``live_dead``."""

    name: str

    @property
    def folder(self):
        return shared(f"data/{'picking' if self.name in (*SETS, CONTAMINATED) else 'fields'}/{self.name}")

    @property
    def diameter(self):
        return json.loads((self.folder / "info.json").read_text())["diameter_px"]

    def examples(self, draw):
        """The table of a draw such as ``20a``; None for the draw ``none``."""
        return None if draw == "none" else self.folder / f"examples_{draw}.csv"

    def picks_file(self, method, draw):
        """Where ``run`` leaves its picks."""
        return RESULTS / "picks" / f"{self.name}_{method}_{draw}.csv"

    def run(self, method, draw, **options) -> Curve:
        """Learn from a draw, pick the test images with default settings, and score all the picks."""
        picks = picksort.pick(
            self.folder / "test",
            self.examples(draw),
            diameter=self.diameter,
            method=method,
            keep_all=True,
            **options,
        )
        if not options:
            self.picks_file(method, draw).parent.mkdir(parents=True, exist_ok=True)
            picks.to_csv(self.picks_file(method, draw), index=False)
        return self.score(picks)

    def score(self, picks) -> Curve:
        """Score a table or file of picks on the test images."""
        return picksort.evaluate(picks, self.folder / "truth_test.csv", self.diameter).curve
