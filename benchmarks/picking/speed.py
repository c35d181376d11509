"""Time and memory of ``picksort pick``, beside Topaz and RELION in the same run. About 3 minutes."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import picksort
from benchmarks.common import PICKSORT, measure, peer, report
from benchmarks.picking.sets import PickingSet
from picksort.io.images import write_mrc

BGAL = PickingSet("bgal")
FEW, MANY = 2, 22


def linked(sources, folder, count):
    """A folder of ``count`` images, made of links to the sources in turn."""
    folder.mkdir()
    for index in range(count):
        (folder / f"{index}.mrc").hardlink_to(sources[index % len(sources)])
    return folder


def pick_command(images, model, *more):
    return measure(*PICKSORT, "pick", images, "--model", model, "--out", images.with_suffix(".star"), *more)


def training_seconds(model):
    """From the call to the first image to pick: reading the examples, training and calibrating."""
    times = {}
    pick = picksort.pick
    began = time.perf_counter()
    image = next((BGAL.folder / "test").iterdir())
    pick(
        image,
        BGAL.examples("100a"),
        diameter=BGAL.diameter,
        save_model=model,
        progress=lambda stage, *_: times.setdefault(stage, time.perf_counter()),
    )
    return times["Picking"] - began


def rivals(sources, work):
    """Seconds for a Topaz step, and for each image by Topaz and RELION. Their start-up is left out."""
    common = ("--diameter", BGAL.diameter, "--out", work / "rival.csv")
    small = next((PickingSet("ribosome").folder / "test").iterdir())
    trained = peer("topaz_trained", small, "--train", BGAL.examples("100a"), "--steps", 50, *common)
    topaz = peer("topaz_pretrained", *sources[:2], "--model", "resnet8_u32", *common)
    relion = peer("relion_log", *sources, *common)
    return {
        "Topaz: 50 training steps, s": trained["train_s"],
        "Topaz resnet8_u32: each image, picking alone, s": topaz["pick_s"] / 2,
        "Topaz resnet8_u32: each image, with its preprocessing, s": (topaz["pick_s"] + topaz["preprocess_s"])
        / 2,
        "RELION LoG: each image, s": relion["pick_s"] / len(sources),
    }


def main():
    with tempfile.TemporaryDirectory() as name:
        work, sources = Path(name), []
        for path in sorted((BGAL.folder / "test").iterdir()):
            sources.append(work / f"{path.stem}.mrc")
            write_mrc(picksort.read_image(path).pixels[0], sources[-1])
        model = work / "model.safetensors"
        figures = {"picksort: training on 100 examples, s": training_seconds(model)}
        few, many = (pick_command(linked(sources, work / f"n{n}", n), model) for n in (FEW, MANY))
        figures["picksort: each further 4096 px MRC, read to written, s"] = (many.seconds - few.seconds) / (
            MANY - FEW
        )
        figures[f"picksort: whole command on {FEW} images with a model, s"] = few.seconds
        figures |= rivals(sources, work)
        write_mrc(
            np.tile(picksort.read_image(sources[0]).pixels[0], (2, 3))[:8184, :11520], work / "huge.mrc"
        )
        for count in (1, 6):
            cost = pick_command(linked([work / "huge.mrc"], work / f"huge{count}", count), model)
            figures[f"picksort: {count} of 11520 x 8184, peak GiB"] = cost.peak_gib
        figures["picksort --help, s"] = min(measure(*PICKSORT, "--help").seconds for _ in range(3))
    report("picking_speed", pd.Series(figures, name="value").to_frame())


if __name__ == "__main__":
    main()
