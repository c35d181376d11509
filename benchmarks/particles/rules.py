"""The choices behind the rules for class editing: the number of classes, the mask, and teaching the rejects."""

import argparse

import pandas as pd

import picksort
from benchmarks.common import report, shared
from benchmarks.particles.classes import angle_within_classes, f1_of_kept
from benchmarks.picking.sets import SETS, PickingSet
from picksort.particles.examples import some_images

DIAMETER_PX = 51
"""β-galactosidase is 180 Å long."""
CHOICES = [(50, 1.15), (70, 1.15), (100, 1.15), (70, 1.12), (70, 1.2)]
"""Particles a class, and the mask in diameters."""


def one_choice(data, per_class, mask, seed):
    found = picksort.classes(
        data / "particles.star", 2374 // per_class, diameter=mask * DIAMETER_PX, seed=seed
    )
    rows = found.particles.rows
    return {
        "per_class": per_class,
        "mask": mask,
        "angle": angle_within_classes(data, rows),
        "f1": f1_of_kept(data, picksort.keep(found).particles.rows["rlnImageName"]),
    }


def sizes():
    data = shared("data/particles/bgal")
    runs = pd.DataFrame([one_choice(data, *choice, seed) for choice in CHOICES for seed in range(2)])
    report("particles_rules_sizes", runs.groupby(["per_class", "mask"]).mean())


def retrained(data):
    """Average precision after one round from no examples, with the clear rejects taught as junk or left out."""
    images = data.folder / "test"
    picks = some_images(picksort.pick(images, diameter=data.diameter))
    found = picksort.classes(picksort.extract(picks, diameter=data.diameter, rescale=64, pixel_size=1))
    kept, quality = picksort.keep(found, examples=True).examples, found.classes.quality[found.classes.labels]
    rejects = found.particles.picks()[(quality < 0.5) & (quality * found.classes.fits < 0.35)]
    lessons = {"taught": pd.concat([kept, rejects.assign(label="junk")]), "left out": kept}
    picked = {
        name: picksort.pick(images, lesson, diameter=data.diameter, keep_all=True)
        for name, lesson in lessons.items()
    }
    scores = {name: data.score(picks).average_precision for name, picks in picked.items()}
    print(data.name, len(kept), len(rejects), scores, flush=True)
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sets", nargs="*", help=f"retrain on these of {', '.join(SETS)}; by default, try the sizes"
    )
    if names := parser.parse_args().sets:
        report("particles_rules_rejects", pd.DataFrame({name: retrained(PickingSet(name)) for name in names}))
    else:
        sizes()
