"""Multivariate statistical analysis: aligned particles, reduced to eigenimages and clustered.

Reference: van Heel et al., J Struct Biol 116:17 (1996), as used in section 2.4 of Arbeláez et al. (2011).
"""

import warnings
from dataclasses import dataclass

import torch

_EIGENIMAGES = 40


@dataclass(frozen=True)
class Clusters:
    """Eigenimages, and the classes' centres in the space that they span."""

    eigenimages: torch.Tensor
    """``(coefficients, eigenimages)``."""
    centres: torch.Tensor
    """``(classes, eigenimages)``."""

    def nearest(self, vectors: torch.Tensor) -> torch.Tensor:
        """The class of each of ``(n, coefficients)`` aligned particles."""
        return torch.cdist(vectors @ self.eigenimages, self.centres).argmin(dim=1)


def cluster(vectors: torch.Tensor, count: int, seed: int) -> Clusters:
    """Find the leading eigenimages of ``(n, coefficients)`` aligned particles, then k-means classes."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    centred = vectors - vectors.mean(0)
    eigenimages = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors[:, -_EIGENIMAGES:].float()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Copies of one image leave classes empty.
        means = KMeans(count, n_init=1, random_state=seed).fit((vectors @ eigenimages).cpu().numpy())
    return Clusters(eigenimages, torch.as_tensor(means.cluster_centers_).to(vectors))
