"""Driving RELION's extraction, for the benchmark and for the tests that compare with it."""

from pathlib import Path

import pandas as pd

from picksort.io.star import write_star


def preprocess_command(folder, picks, box, size, phase_flip=False, micrographs="ctf.star"):
    """The command, to be run in ``folder``, that extracts ``picks`` on its micrographs into ``relion/``.

    The picks are in RELION's row order. They are normalised and inverted, as RELION's job form would have it.
    """
    for image, rows in picks.groupby("image"):
        target = folder / "coordinates" / Path(image).relative_to(folder).with_suffix(".star")
        target.parent.mkdir(parents=True, exist_ok=True)
        write_star({"": pd.DataFrame({"rlnCoordinateX": rows["x"], "rlnCoordinateY": rows["y"]})}, target)
    (folder / "relion").mkdir(exist_ok=True)
    command = (
        f"relion_preprocess --i {micrographs} --coord_dir coordinates/ --coord_suffix .star --extract "
        f"--part_star relion/particles.star --part_dir relion/ --extract_size {box} --norm "
        f"--bg_radius {int(0.375 * size)} --white_dust -1 --black_dust -1 --invert_contrast"
    )
    return command.split() + ["--scale", str(size)] * (size != box) + ["--phase_flip"] * phase_flip
