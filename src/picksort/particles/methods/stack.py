"""Particle images as the alignment sees them: read in batches, weighted by their CTF, and whitened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from picksort.core.errors import PicksortError
from picksort.imaging.device import batch_size
from picksort.imaging.patches import offsets
from picksort.particles.methods.ctf import ctf_values, frequencies
from picksort.particles.methods.fourier import Shells, power, shifted

_BATCH_PIXELS = 1 << 20
_NOISE_SAMPLE = 1000


@dataclass(frozen=True)
class Stack:
    """Square particle images, which need not fit in memory, and what is known about each."""

    read: Callable[[np.ndarray], np.ndarray]
    """Gives the ``(n, box, box)`` images at an array of indices."""
    count: int
    box: int
    pixel_size: float = 1.0
    """In Å. It matters only with ``ctfs``."""
    ctfs: np.ndarray | None = None
    """``(count, 7)``: the fields of each particle's ``Ctf``."""
    flipped: np.ndarray | None = None
    """``(count,)``: whether each image is phase-flipped already."""
    offsets_yx: np.ndarray | None = None
    """``(count, 2)``: where each particle is thought to lie, in pixels from index ``box // 2``."""

    @classmethod
    def of(cls, images: np.ndarray, pixel_size: float = 1.0, ctfs: np.ndarray | None = None) -> "Stack":
        """The stack of ``(n, box, box)`` images in memory."""
        return cls(images.__getitem__, len(images), images.shape[-1], pixel_size, ctfs)

    def part(self, rows: np.ndarray) -> "Stack":
        """The stack of some of the particles."""
        known = {name: getattr(self, name) for name in ("ctfs", "flipped", "offsets_yx")}
        some = {name: values[rows] for name, values in known.items() if values is not None}
        return replace(self, read=lambda indices: self.read(rows[indices]), count=len(rows), **some)


class Weighting:
    """Turns particles into spectra in which a plain dot product with a reference is a log-likelihood.

    The noise model is the particles' own mean power in each ring. That counts signal as noise, which plays
    down the strong low frequencies that all views share.
    """

    def __init__(self, stack: Stack, diameter_px: float, device: torch.device) -> None:
        self.stack, self.device, self.shells = stack, device, Shells(stack.box, device)
        self._batch = batch_size(device, 256 * stack.box**2, max(1, _BATCH_PIXELS // stack.box**2))
        outside = offsets(stack.box, device).norm(dim=-1) >= diameter_px / 2
        self._background = outside / outside.sum()
        sample = np.unique(np.linspace(0, stack.count - 1, _NOISE_SAMPLE).astype(int))
        powers, scales = [], []
        for batch in self.batches(sample):
            spectra, scale = self._transform(batch)
            powers.append(self.shells.mean(power(spectra)))
            scales.append(scale)
        mean = torch.cat(powers).mean(0)
        if not mean.max() > 0:
            raise PicksortError("The particle images are blank.")
        self.noise = mean.clamp_min(1e-4 * mean.max()).sqrt()
        """``(shells,)``: the amplitude of the noise in images of unit deviation."""
        self.scale = torch.cat(scales).median()
        """The usual deviation of the images as stored."""

    def batches(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        """``indices`` in pieces that are worth weighting at once."""
        return (indices[start : start + self._batch] for start in range(0, len(indices), self._batch))

    def _transform(self, indices: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Spectra at unit deviation, so that no one image can outweigh a class; and the deviations."""
        images = torch.as_tensor(np.asarray(self.stack.read(indices), np.float32), device=self.device)
        images = images - (images.flatten(1) @ self._background.ravel())[:, None, None]
        scale = torch.linalg.vector_norm(images, dim=(1, 2)) / self.stack.box
        if not (finite := scale.isfinite()).all():
            number = indices[int(finite.int().argmin())] + 1
            raise PicksortError(f"Particle {number} has pixels that are NaN or infinite.")
        return torch.fft.rfft2(images.div_(scale.clamp_min(1e-20)[:, None, None]), norm="ortho"), scale

    def __call__(self, indices: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """``(n, box, box // 2 + 1)`` whitened spectra times their CTF, and ``(n, shells)`` mean squared CTFs.

        The stack's own offsets are taken out, and the particle's centre stays at index ``box // 2``.
        """
        stack, device = self.stack, self.device
        spectra, weights = self._transform(indices)[0], 1 / self.noise[self.shells.index]
        squares = torch.ones(len(indices), len(self.noise), device=device)
        if stack.ctfs is not None:
            parameters = torch.as_tensor(stack.ctfs[indices], dtype=torch.float32, device=device)
            ctfs = ctf_values(parameters, *frequencies(spectra.shape[1:2] * 2, stack.pixel_size, device))
            if stack.flipped is not None:
                flipped = torch.as_tensor(stack.flipped[indices], device=device)
                ctfs = torch.where(flipped[:, None, None], ctfs.abs(), ctfs)
            weights, squares = weights * ctfs, self.shells.mean(ctfs.square())
        if stack.offsets_yx is not None:
            spectra = shifted(spectra, torch.as_tensor(stack.offsets_yx[indices]).to(squares))
        return spectra * weights, squares
