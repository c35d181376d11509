"""Times cp_measure's core features on the images of a .npy file. It runs in cp_measure's own environment."""

import json
import sys
import time

import cp_measure
import numpy as np
from cp_measure.bulk import get_core_measurements

images = np.load(sys.argv[1]) / 255
side = images.shape[1]
masks = {"whole image": np.ones((side, side), int)}
masks["central disc"] = (np.hypot(*(np.indices((side, side)) - side // 2)) < side / 3).astype(int)
masks["whole image"][[0, -1]] = masks["whole image"][:, [0, -1]] = 0
figures = {}
for backend in (None, "numba"):
    cp_measure.set_accelerator(backend)
    functions = get_core_measurements().values()
    for name, mask in masks.items():
        times = []
        for image in images:
            began = time.process_time()
            count = sum(len(function(mask, image)) for function in functions)
            times.append(time.process_time() - began)
        figures[f"cp_measure, {backend or 'numpy'}, {name}"] = {
            "ms": 1e3 * np.median(times),
            "features": count,
        }
print(json.dumps(figures))
