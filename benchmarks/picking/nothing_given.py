"""The default picker with no diameter, from 20 clicks and from none; and its mask and its nulls, on the real sets.

About 7 minutes on one core.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image

import picksort
from benchmarks.common import report, shared
from benchmarks.picking.sets import CONTAMINATED, CRYO_SETS, SETS, PickingSet
from picksort.imaging.resample import to_shrunk
from picksort.simulate.artefacts import with_random_phases

CARBON = 3
"""Its number in the class images of the contamination set, which holds micrographs of bgal at a quarter size."""


def masked_at(model, pixels, places_yx):
    mask = model.scan(pixels).mask
    rows, columns = to_shrunk(places_yx, model.factor).round().astype(int).clip(0, np.array(mask.shape) - 1).T
    return mask[rows, columns]


def lost_to_mask(data, model):
    """The share of the test images' true particles that lie under the mask."""
    lost = []
    for name, rows in pd.read_csv(data.folder / "truth_test.csv").groupby("image"):
        images = picksort.open_images(data.folder / name)
        lost.append(masked_at(model, images.read(images.refs[0]).pixels, rows[["y", "x"]].to_numpy()))
    return np.concatenate(lost).mean()


def carbon_masked(model):
    """The share of the marked carbon that a model of bgal masks."""
    folder, covered = shared("data/contamination"), []
    for path in sorted((folder / "images").iterdir()):
        carbon = np.argwhere(np.array(Image.open(folder / "classes" / f"{path.stem}.png")) == CARBON)
        if len(carbon):
            pixels = np.array(Image.open(path).convert("L"))[None]
            covered.append(masked_at(replace(model, diameter=model.diameter / 4), pixels, carbon))
    return np.concatenate(covered).mean()


def picks_on_noise(data, model, real):
    """The picks on copies of the test images with random phases, against the ``real`` count."""
    images = picksort.open_images(data.folder / "test")
    copies = (with_random_phases(images.read(ref).pixels[0], seed) for seed, ref in enumerate(images.refs))
    return sum(int((model.scan(copy[None]).scores >= 0.5).sum()) for copy in copies) / real


def one_run(name, draw):
    data = PickingSet(name)
    picks = picksort.pick(data.folder / "test", data.examples(draw), keep_all=True)
    curve, model = data.score(picks), picks.model
    row = {"set": name, "draw": draw, "diameter": model.diameter, "ap": curve.average_precision}
    row |= {"f1": curve.at(0.5)["f1"], "false": 1 - curve.at(0.5)["precision"]}
    row |= {"false_said": picks.figures()["false_share"], "lost_to_mask": lost_to_mask(data, model)}
    if draw == "20a":
        row["on_noise"] = picks_on_noise(data, model, (picks["score"] >= 0.5).sum())
    if name == "bgal":
        row["carbon_masked"] = carbon_masked(model)
    print(*(f"{value:.3f}" if isinstance(value, float) else value for value in row.values()), flush=True)
    return row


def main():
    jobs = [(name, f"20{letter}") for letter in "abc" for name in (*SETS, CONTAMINATED)]
    runs = pd.DataFrame(
        [one_run(*job) for job in jobs + [(name, "none") for name in (*CRYO_SETS, CONTAMINATED)]]
    )
    report("picking_nothing_given_runs", runs)
    for figure in ("ap", "f1"):
        table = runs.assign(clicks=runs["draw"].str.rstrip("abc")).pivot_table(figure, "clicks", "set")
        report(
            f"picking_nothing_given_{figure}", table.assign(mean=table.mean(axis=1), worst=table.min(axis=1))
        )


if __name__ == "__main__":
    main()
