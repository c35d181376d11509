import shutil

import mrcfile
import numpy as np
import pandas as pd

from picksort.io.images import write_mrc


def test_picks_cross_over_and_a_wrong_pair_is_named(project, cli, tmp_path):
    rng, first = np.random.default_rng(0), project.ctfs["image"]
    (tmp_path / "near").mkdir()
    for name, source in zip("ab", first, strict=False):
        pixels = mrcfile.read(source)[11:, 60:]
        write_mrc(pixels + rng.normal(size=pixels.shape), tmp_path / f"near/{name}.mrc")
    shutil.copy(first[0], tmp_path / "near/c.mrc")
    arguments = (
        "transfer",
        project.folder / "picks.csv",
        "--from",
        project.folder / "mics",
        "--out",
        tmp_path / "near.csv",
    )
    done = cli(*arguments, "--to", tmp_path / "near", "--json")
    assert done.status == 3 and "002.mrc: with c.mrc, it does not align" in done.err
    paired = project.picks[project.picks["image"] != first[2]]
    expected = paired[(paired["x"] > 60) & (paired["y"] > 11)]
    moved = pd.read_csv(tmp_path / "near.csv")
    np.testing.assert_allclose(moved[["x", "y"]], expected[["x", "y"]] - [60, 11], atol=0.3)
    assert set(moved["image"]) == {"near/a.mrc", "near/b.mrc"}
    assert done.json["outside"] == len(paired) - len(expected) > 0
    assert "must be equal" in cli(*arguments, "--to", tmp_path / "near/a.mrc").err
