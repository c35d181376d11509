"""Simulated cells as files."""

import pandas as pd
from PIL import Image

from picksort.simulate.cells import simulate_cells


def write_cells(folder, count):
    """Write colour PNG files of 48 px, and give each one's ``image`` and ``label``."""
    folder.mkdir(exist_ok=True)
    images, labels = simulate_cells(count)
    files = [folder / f"{index:06}.png" for index in range(count)]
    for pixels, file in zip(images, files, strict=True):
        Image.fromarray(pixels.transpose(1, 2, 0)).save(file, compress_level=1)
    return pd.DataFrame({"image": files, "label": labels})
