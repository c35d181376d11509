"""What turns one object's pixels into features: a built-in set or the user's function. Workers get a copy."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from picksort.core.errors import BadImageError, PicksortError
from picksort.core.reference import Ref
from picksort.core.wording import counted
from picksort.io.images import Image
from picksort.io.weights import read_weights, weights_identity
from picksort.sorting.methods.features import SETS, Measure
from picksort.sorting.survey import content_digest

FeatureFunction = Callable[[np.ndarray], Any]
"""Takes float32 pixels ``(c, h, w)``; gives numbers, or a mapping of names to numbers."""

LARGEST = 1e37
"""Features are held within this, so that their differences fit in float32."""

_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, eq=False)
class BuiltIn:
    """A built-in feature set, as applied in one job."""

    name: str
    columns: list[str]
    tag: bytes
    """With an object's digest, this is its key in the cache."""
    source: tuple[Path | None, str, str] = (None, "", "cpu")
    """The file of weights, its identity, and the device."""

    @classmethod
    def of(cls, name: str, channels: int, weights: Path | None, device: str) -> "BuiltIn":
        """The set of this name, for images of so many channels."""
        source = (weights, weights_identity(weights), device) if name == "dinov2" else cls.source
        tag = f"{name}/{SETS[name].version}/{channels}/{source[1]}".encode()
        return cls(name, SETS[name].columns(channels), tag, source)

    def load(self) -> Measure:
        """Its function, which each process builds once."""
        with _ONE_AT_A_TIME:
            return _load(self.name, *self.source)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return self.load().each(pixels)

    def together(self, started: list[np.ndarray]) -> list[np.ndarray]:
        """Several objects' vectors, from what calling gave for each."""
        values = np.stack(self.load().together(started)).reshape(len(started), -1)
        return list(np.nan_to_num(values.clip(-LARGEST, LARGEST).astype(np.float32)))


@lru_cache(maxsize=len(SETS) + 1)
def _load(name: str, weights: Path | None, identity: str, device: str) -> Measure:
    return SETS[name].load(read_weights(weights) if name == "dinov2" else None, device)


@dataclass(frozen=True, eq=False)
class OwnFunction:
    """The user's feature function. Its values are never cached, since its code may change."""

    function: FeatureFunction
    columns: list[str]
    tag = None
    together = list

    @classmethod
    def of(cls, function: FeatureFunction, number: int, pixels: np.ndarray) -> "OwnFunction":
        """Learn the function's columns from one image. Unnamed ones are ``own1_0``, ``own1_1``, ..."""
        values = function(pixels)
        if not (len(values) if isinstance(values, Mapping) else np.size(values)):
            raise PicksortError("Your function gave no features.")
        unnamed = (f"own{number}_{index}" for index in range(np.size(values)))
        return cls(function, [*map(str, values)] if isinstance(values, Mapping) else [*unnamed])

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        with _ONE_AT_A_TIME:  # It need not be safe in threads.
            found = self.function(pixels.copy())
        if isinstance(found, Mapping):
            by_name = {str(name): value for name, value in found.items()}
            found = [by_name.get(name, np.nan) for name in self.columns]
        values = np.asarray(found, float).ravel()
        if len(values) != len(self.columns):
            raise PicksortError(
                f"Your function gave {len(self.columns)} features at first, then {len(values)}."
            )
        return np.where(np.isfinite(values), values.clip(-LARGEST, LARGEST), np.nan)


Extractor = BuiltIn | OwnFunction
Described = tuple[bytes, list[np.ndarray]]
"""The digest of the pixels that were measured, and a vector for each extractor."""


def prepared(ref: Ref, image: Image, channels: int, gains: Mapping[str, float]) -> np.ndarray:
    """Float32 pixels times their gain, turned from grey to colour or back where ``channels`` asks for that."""
    pixels = image.pixels.astype(np.float32) * np.float32(gains.get(ref.image, 1))
    if len(pixels) == channels:
        return pixels
    if {len(pixels), channels} != {1, 3}:
        raise BadImageError(f"it now has {counted(len(pixels), 'channel')}")
    return pixels.repeat(3, axis=0) if len(pixels) == 1 else pixels.mean(axis=0, keepdims=True)


def describe(
    parts: Sequence[Extractor], channels: int, gains: Mapping[str, float], ref: Ref, image: Image
) -> Described:
    """What each part makes of one object alone."""
    pixels = prepared(ref, image, channels, gains)
    return content_digest(image.pixels), [part(pixels) for part in parts]


def finish(parts: Sequence[Extractor], described: list[Described]) -> list[Described]:
    """Several objects' features."""
    by_part = [part.together([own[index] for _, own in described]) for index, part in enumerate(parts)]
    return [(digest, vectors) for (digest, _), *vectors in zip(described, *by_part, strict=True)]
