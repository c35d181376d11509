"""The moves that take classes out of a poor optimum: centring them, and trading a spare one for a split."""

import math

import numpy as np
import torch

from picksort.imaging.patches import offsets, rotations
from picksort.particles.methods.alignment import Matches, Prepared
from picksort.particles.methods.references import Model, as_vectors, posed
from picksort.particles.methods.steerable import Basis

_GRID = 32
_SPLIT_SAMPLE = 400


def centre(matches: Matches, model: Model, noise: torch.Tensor) -> None:
    """Move each class's centre of mass to the middle, so that one view does not fill several classes."""
    basis = model.basis
    places = offsets(_GRID, noise.device).view(-1, 2) * basis.samples.diameter_px / _GRID
    places = places[places.norm(dim=1) < basis.samples.diameter_px / 2]
    shells = (basis.samples.k_yx[: basis.points].norm(dim=1) * basis.samples.box).round().long()
    values = basis.expand(model.references.T) * noise[shells, None]
    images = (values.T @ basis.samples.phases(places, basis.points)).real
    images = images * images.pow(3).sum().sign()  # Particles may be dark.
    mass = (images - 0.2 * images.amax(1, keepdim=True)).clamp_min(0)
    centres = mass @ places / mass.sum(1, keepdim=True).clamp_min(1e-20)
    moves = rotations(matches.turn[:, 0]) @ centres[matches.reference[:, 0], :, None]
    matches.offset_yx[:, 0] += moves[..., 0]


def split(particles: Prepared, matches: Matches, basis: Basis, count: int) -> None:
    """Give up the classes that others could replace, to halve those whose members differ most."""
    labels, scores = matches.reference[:, 0], matches.score[:, 0]
    usual = float(scores.median().clamp_min(1))
    groups = [(labels == label).nonzero()[:, 0] for label in range(count)]
    # Glaring lumps count no more than particles, or they would earn classes of their own.
    worth = [usual / max(usual, float(scores[rows].median())) if len(rows) else 0.0 for rows in groups]
    rivals = [_rival(matches[rows]) for rows in groups]
    cuts = [_best_cut(particles[rows], matches[rows], basis) for rows in groups]
    losses = np.array([loss for loss, _ in rivals]) * worth
    gains = np.array([gain for gain, _ in cuts]) * worth
    busy: set[int] = set()
    for low in np.argsort(losses, kind="stable")[: math.ceil(count / 4)].tolist():
        free = [label for label in np.argsort(-gains, kind="stable").tolist() if label not in busy | {low}]
        if low not in busy and free and gains[free[0]] >= losses[low]:
            scores[groups[low]] = -math.inf
            labels[groups[free[0]][cuts[free[0]][1]]] = low
            busy |= {low, free[0], rivals[low][1]}


def _rival(members: Matches) -> tuple[float, int]:
    """The log-likelihood that a class's members would lose without it, and the class that most would join."""
    if not len(members.score):
        return 0.0, -1
    return float(members.margin.sum()), int(members.rival[:, 0].mode().values)


def _best_cut(particles: Prepared, matches: Matches, basis: Basis) -> tuple[float, torch.Tensor]:
    """Halve a class along its first eigenimage: the log-likelihood to be gained, and who is on one side."""
    if len(particles) < 4:
        return 0.0, matches.score[:, 0] > math.inf
    vectors = as_vectors(posed(particles, matches, basis))
    vectors = vectors - vectors.mean(0)
    sample = vectors[:: math.ceil(len(vectors) / _SPLIT_SAMPLE)]
    variances, directions = torch.linalg.eigh(sample @ sample.T / len(sample))
    noise = float(basis.transfer(particles.ctf_squares).mean(0) @ basis.freedom / basis.freedom.sum())
    chance = (1 + math.sqrt(float(basis.freedom.sum()) / len(sample))) ** 2  # The Marchenko-Pastur edge.
    gain = len(vectors) / 2 * max(float(variances[-1]) / max(noise, 1e-9) - chance, 0)
    return gain, vectors @ (directions[:, -1] @ sample) > 0
