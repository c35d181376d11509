import mrcfile
import numpy as np
import pytest

from picksort.core.errors import PicksortError
from picksort.io.volumes import open_map


@pytest.mark.parametrize(("name", "compression"), [("a.map", None), ("a.map.gz", "gzip")])
def test_permuted_axes_are_put_in_order(tmp_path, name, compression):
    volume = np.random.default_rng(0).normal(size=(9, 10, 11)).astype(np.float32)
    with mrcfile.new(tmp_path / name, np.ascontiguousarray(volume.transpose(2, 0, 1)), compression) as mrc:
        mrc.header.maps, mrc.header.mapr, mrc.header.mapc = 1, 3, 2
    np.testing.assert_array_equal(open_map(tmp_path / name).read(), volume)


@pytest.mark.parametrize(("sides", "beta"), [((2, 2, 3), 90), ((2, 2, 2), 105)])
def test_voxels_that_are_not_cubes_are_refused(tmp_path, sides, beta):
    with mrcfile.new(tmp_path / "a.map", np.ones((9, 10, 11), np.float32)) as mrc:
        mrc.voxel_size, mrc.header.cellb.beta = sides, beta
    with pytest.raises(PicksortError, match="not cubes"):
        open_map(tmp_path / "a.map")
