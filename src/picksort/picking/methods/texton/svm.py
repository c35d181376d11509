"""The intersection-kernel SVM, and its form as a table.

The decision is a sum over histogram bins of ``sum_i a_i min(value, value_i)``. A bin's value is a whole number of
pixels over its zone's area, so each term can be tabulated exactly, whatever the number of support vectors.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import squareform

from picksort.picking.methods.texton.samples import Samples

_COST = 30.0
"""The SVM's C for all the examples together."""


def intersection_kernel(histograms: np.ndarray) -> np.ndarray:
    """The ``(n, n)`` sums of bin-wise minima between ``(n, ...)`` histograms."""
    rows = torch.tensor(histograms, dtype=torch.float32).flatten(1)
    totals = rows.double().sum(dim=1).numpy()
    # min(a, b) = (a + b - |a - b|) / 2
    return (totals[:, None] + totals - squareform(torch.pdist(rows, 1).numpy())) / 2


@dataclass(frozen=True)
class Svm:
    """A trained SVM. Its decision is positive for a particle."""

    support: np.ndarray
    """``(n, zones, bins)``."""
    coefficients: np.ndarray
    bias: float

    @staticmethod
    def train(samples: Samples) -> "Svm":
        """Find the separating surface with the widest soft margin."""
        from sklearn.svm import SVC  # Needed only to learn, and slow to load.

        solved = SVC(C=_COST, kernel="precomputed", random_state=0)
        solved.fit(intersection_kernel(samples.histograms), samples.is_particle, samples.weights)
        return Svm(samples.histograms[solved.support_], solved.dual_coef_[0], float(solved.intercept_[0]))

    def table(self, areas: np.ndarray) -> np.ndarray:
        """``(zones, bins, most + 1)``: what each count of pixels in each bin adds to the decision."""
        _, zones, bins = self.support.shape
        # Between whole counts, min(count, value) is the same as for a mix of the two counts around the value.
        values = self.support * areas[:, None]
        below = np.floor(values).astype(int)
        mass = np.zeros((zones, bins, areas.max() + 2))
        for count, share in ((below, 1 - (values - below)), (below + 1, values - below)):
            np.add.at(mass, (*np.indices((zones, bins)), count), self.coefficients[:, None, None] * share)
        slopes = mass.sum(axis=-1, keepdims=True) - mass.cumsum(axis=-1)[..., :-1]
        table = (slopes.cumsum(axis=-1) - slopes) / areas[:, None, None]
        table[0, 0] += self.bias
        return table.astype(np.float32)
