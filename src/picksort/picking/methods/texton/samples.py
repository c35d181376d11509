"""What the SVM learns from: the examples, the paper's three synthetic negatives, random places and junk."""

from dataclasses import dataclass

import numpy as np

from picksort.picking.methods.picker import Lesson
from picksort.picking.methods.texton.windows import Texture, zone_areas

_MOST_SYNTHETIC = 200
_JUNK = 0.3
"""A piece of junk against an example. It looks much like one, so at equal weight it costs true particles."""


@dataclass(frozen=True)
class Weights:
    """How much each kind of negative counts, all its members together. Only the ratios matter."""

    background: float = 1.0
    """v2-v2: a crown's texture throughout."""
    crowding: float = 0.3
    """v1-v1: a particle's texture in the crown too. Real particles often do have close neighbours."""
    between: float = 1.0
    """v2-v1: background with particles around it."""
    anywhere: float = 3.0
    """Random places. Few of them are a particle's centre, and they show what else the images hold."""
    random_places: int = 1000


@dataclass(frozen=True)
class Samples:
    """Labelled ``(n, zones, bins)`` histograms."""

    histograms: np.ndarray
    is_particle: np.ndarray
    weights: np.ndarray
    """Those of the particles add up to 1, and so do the others."""


def synthetic_negatives(examples: np.ndarray, areas: np.ndarray) -> list[np.ndarray]:
    """Background, crowding and the gap between particles, by exchanging the N and C of ``(n, zones, bins)``."""
    rings, crown = examples[:, :-1], examples[:, -1:]
    particle = np.average(rings, axis=1, weights=areas[:-1], keepdims=True)
    empty = np.broadcast_to(crown, rings.shape)
    return [np.concatenate(pair, axis=1) for pair in ((empty, crown), (rings, particle), (empty, particle))]


def gather_samples(lesson: Lesson, textures: list[Texture], zones: np.ndarray, weights: Weights) -> Samples:
    """Describe a lesson's marks on its images' ``textures``, and make up the other negatives."""
    rng = np.random.default_rng(lesson.seed)

    def describe(places: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([own.histograms(at, zones) for own, at in zip(textures, places, strict=True)])

    shapes = np.array([marked.image.shape[1:] for marked in lesson.images])
    counts = rng.multinomial(weights.random_places, shapes.prod(axis=1) / lesson.area)
    anywhere = describe([rng.uniform(0, s - 1, (n, 2)) for s, n in zip(shapes, counts, strict=True)])
    examples = describe([marked.examples for marked in lesson.images])
    junk = describe([marked.junk for marked in lesson.images])
    made_up = synthetic_negatives(rng.permutation(examples)[:_MOST_SYNTHETIC], zone_areas(zones))
    shares = np.array([weights.background, weights.crowding, weights.between, weights.anywhere])
    shares = np.append(shares / shares.sum(), _JUNK * min(len(junk) / len(examples), 1))
    kinds = zip([examples, *made_up, anywhere, junk], [1.0, *(shares / shares.sum())], strict=True)
    kept = [(rows, share) for rows, share in kinds if len(rows) and share]
    histograms = np.concatenate([rows for rows, _ in kept])
    return Samples(
        histograms,
        np.arange(len(histograms)) < len(examples),
        np.concatenate([np.full(len(rows), share / len(rows)) for rows, share in kept]),
    )
