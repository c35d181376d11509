"""Draw the guide's pictures, from simulated cells: ``python -m benchmarks.sorting.pictures``."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.common import ROOT
from picksort.pipelines.demo.sorting import demo_sorting
from picksort.simulate.cells import simulate_cells
from picksort.sorting.sort import sort


def keep(source, name, width):
    with Image.open(source) as picture:
        picture.thumbnail((width, width))
        picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(ROOT / "docs" / "images" / name)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    demo_sorting(folder)
    keep(folder / "map.png", "sorting-map.png", 1300)
    field = (
        simulate_cells(36, seed=9)[0].reshape(4, 9, 3, 48, 48).transpose(2, 0, 3, 1, 4).reshape(3, 192, -1)
    )
    y, x = np.indices((4, 9)).reshape(2, -1) * 48 + 23.5
    picks = pd.DataFrame({"image": "field", "x": x, "y": y})
    labels = pd.read_csv(folder / "labels.csv").query("role != 'audit'")
    labels["image"] = [folder / image for image in labels["image"]]
    sort({"field": field}, labels, picks=picks, box=48, features="classic", pictures=folder / "drawn")
    keep(folder / "drawn" / "fields" / "field_classes.png", "sorting-field.png", 900)
