from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from picksort.simulate.cells import simulate_cells


@dataclass
class Cells:
    folder: Path
    truth: pd.DataFrame

    def labels(self, each=3):
        return self.truth.groupby("label").head(each)

    def right(self, classes):
        joined = classes.merge(self.truth, on="image")
        return (joined["label_x"] == joined["label_y"]).mean()


@pytest.fixture(scope="session")
def cells(tmp_path_factory):
    """90 cells of three classes, as files."""
    folder = tmp_path_factory.mktemp("cells").resolve()
    images, labels = simulate_cells(90, size=32, shares=(0.4, 0, 0.3, 0, 0.3))
    paths = [str(folder / f"{index:03}.png") for index in range(90)]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image.transpose(1, 2, 0)).save(path)
    return Cells(folder, pd.DataFrame({"image": paths, "label": labels}))
