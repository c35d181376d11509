"""From raw features to a few hundred well-scaled numbers for each object. No label is used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from picksort.sorting.methods.features import OWN_BLOCK, blocks_of

SAMPLE = 3000
"""How many objects are enough to fit a scaling or an embedding."""

_BLOCK_WIDTH = 64
_WHOLE_WIDTH = 512


@dataclass(frozen=True)
class Scaling:
    """Standardises each column after an asinh, which tames long tails but keeps gaps and rare extremes."""

    middle: np.ndarray
    gain: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> "Scaling":
        """Fit to ``(n, columns)`` values, of which some may be NaN. A constant column scales to zero."""
        ordered = np.sort(np.ascontiguousarray(features.T, dtype=np.float32), axis=1)
        last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
        places = (last[:, None] * [0, 0.1, 0.5, 0.9, 1]).round().astype(int)
        least, low, middle, high, most = np.nan_to_num(np.take_along_axis(ordered, places, 1)).T
        width = np.where(high - low > 1e-4 * (most - least), (high - low) / 2.56, (most - least) / 6)
        varies = most - least > np.maximum(1e-6 * np.abs(middle), 1e-30)
        gain = np.divide(1, width, out=np.zeros_like(width), where=varies)
        tamed = cls(middle, gain, np.zeros_like(gain), np.ones_like(gain))(features)
        return cls(middle, gain, tamed.mean(axis=0), np.maximum(tamed.std(axis=0), 1e-6))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The scaled values, as float32 within ±5. A missing value counts as the median."""
        values = np.asarray(features, np.float32) - self.middle
        values[np.isnan(values)] = 0
        with np.errstate(over="ignore"):
            values *= self.gain
        np.arcsinh(values, out=values)
        values -= self.mean
        values /= self.spread
        return np.clip(values, -5, 5, out=values)

    def subset(self, columns: np.ndarray) -> "Scaling":
        """The scaling of some of the columns."""
        return Scaling(self.middle[columns], self.gain[columns], self.mean[columns], self.spread[columns])


@dataclass(frozen=True)
class Embedding:
    """Scales the features, then keeps the principal components of each block of them."""

    scaling: Scaling
    block_of_column: np.ndarray
    """``(columns,)``: each feature's block."""
    block_of_output: np.ndarray
    """``(width,)``: each output's block, in rising order."""
    axes: np.ndarray
    """``(columns, widest block)``: each feature's share in the outputs of its block."""

    @classmethod
    def fit(cls, features: np.ndarray, columns: Sequence[str], seed: int = 0) -> "Embedding":
        """Fit to a sample ``(n, columns)``. Outputs have a mean squared length of 1."""
        scaling, rng = Scaling.fit(features), np.random.default_rng(seed)
        scaled, named = scaling(features), blocks_of(columns)
        blocks = list(dict.fromkeys(named))
        block_of_column = np.array([blocks.index(block) for block in named])
        parts = []
        for index, block in enumerate(blocks):
            values = scaled[:, block_of_column == index]
            own = block == OWN_BLOCK
            axes = principal_axes(values, _WHOLE_WIDTH if own else max(_BLOCK_WIDTH, 256 // len(blocks)), rng)
            power = np.square(values @ axes).sum(axis=1).mean()
            parts.append((axes / np.sqrt(max(power, 1e-12)), block[1] * (power > 1e-12)))
        total = sum(weight for _, weight in parts) or 1.0
        packed = np.zeros((len(columns), max(axes.shape[1] for axes, _ in parts)), np.float32)
        for index, (axes, weight) in enumerate(parts):
            packed[block_of_column == index, : axes.shape[1]] = axes * np.sqrt(weight / total)
        widths = [axes.shape[1] for axes, _ in parts]
        return cls(scaling, block_of_column, np.repeat(np.arange(len(parts)), widths), packed)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The points ``(n, width)`` of raw features ``(n, columns)``."""
        scaled, parts = self.scaling(features), []
        for block, width in enumerate(np.bincount(self.block_of_output)):
            columns = np.flatnonzero(self.block_of_column == block)
            parts.append(scaled.take(columns, axis=1) @ self.axes[columns, :width])
        return np.concatenate(parts, axis=1)


def principal_axes(values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``count`` leading axes ``(columns, count)`` of centred rows, by randomised subspace iteration.

    With no more columns than ``count`` the axes are the columns themselves.
    """
    if values.shape[1] <= count:
        return np.eye(values.shape[1], dtype=np.float32)
    basis = rng.standard_normal((values.shape[1], min(count + 16, *values.shape)), dtype=np.float32)
    for _ in range(3):
        basis = np.linalg.qr(values.T @ (values @ basis))[0]
    projected = (values @ basis).astype(np.float64)
    return (basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :count]).astype(np.float32)
