"""Particle images as the alignment sees them: read in batches, weighted by their CTF, and whitened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from picksort.core.errors import PicksortError
from picksort.imaging.device import batch_size
from picksort.imaging.patches import offsets
from picksort.particles.methods.ctf import ctf_values, frequencies
from picksort.particles.methods.fourier import Shells, power, shifted

_BATCH_PIXELS = 1 << 20
_NOISE_SAMPLE = 1000
_LEAST_SQUARE = 0.01
"""Where a CTF is fainter than this, a premultiplied image holds mostly what leaks in from its edges."""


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
    premultiplied: np.ndarray | None = None
    """``(count,)``: whether each image has been multiplied by its CTF already."""
    envelopes: np.ndarray | None = None
    """``(count, 2)``: each CTF's scale, and its B-factor in Å²."""

    @classmethod
    def of(cls, images: np.ndarray, pixel_size: float = 1.0, ctfs: np.ndarray | None = None) -> "Stack":
        """The stack of ``(n, box, box)`` images in memory."""
        return cls(images.__getitem__, len(images), images.shape[-1], pixel_size, ctfs)

    def transfer(self, indices: np.ndarray, ky: torch.Tensor, kx: torch.Tensor) -> torch.Tensor:
        """``(n, *S)``: the particles' CTFs, at frequencies in cycles a box that broadcast to a shape S."""
        ky, kx = torch.broadcast_tensors(*(k / (self.box * self.pixel_size) for k in (ky, kx)))
        if self.ctfs is None:
            return ky.new_ones(len(indices), *ky.shape)
        ctfs = ctf_values(torch.as_tensor(self.ctfs[indices]).to(ky), ky, kx)
        if self.flipped is not None:
            ctfs = torch.where(_for_each(self.flipped[indices], ctfs), ctfs.abs(), ctfs)
        if self.envelopes is not None:
            scale, b_factor = (_for_each(each, ctfs).to(ky) for each in self.envelopes[indices].T)
            ctfs *= scale * torch.exp(-b_factor * (ky**2 + kx**2) / 4)
        return ctfs

    def still_to_apply(self, indices: np.ndarray, ctfs: torch.Tensor) -> torch.Tensor:
        """What to multiply the images' spectra by: their ``transfer``, unless that was done when they were cut."""
        if self.premultiplied is None:
            return ctfs
        return torch.where(_for_each(self.premultiplied[indices], ctfs), 1.0, ctfs)


def _for_each(values: np.ndarray, like: torch.Tensor) -> torch.Tensor:
    """One value for each particle, shaped to broadcast over its frequencies."""
    return torch.as_tensor(values, device=like.device).reshape(-1, *[1] * (like.ndim - 1))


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
        self._k_yx = frequencies((stack.box, stack.box), 1 / stack.box, device)
        powers, scales = [], []
        for batch in self.batches(sample):
            spectra, scale = self._transform(batch)
            powers.append(self.shells.mean(power(spectra)) / self._damping(batch))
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

    def _damping(self, indices: np.ndarray) -> torch.Tensor | float:
        """``(n, shells)``: the share of each image's power that premultiplying by the CTF has left."""
        if self.stack.premultiplied is None:
            return 1.0
        squares = self.shells.mean(self.stack.transfer(indices, *self._k_yx).square())
        done = _for_each(self.stack.premultiplied[indices], squares)
        return torch.where(done, squares.clamp_min(_LEAST_SQUARE), 1.0)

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
            ctfs = stack.transfer(indices, *self._k_yx)
            weights, squares = weights * stack.still_to_apply(indices, ctfs), self.shells.mean(ctfs.square())
        if stack.offsets_yx is not None:
            spectra = shifted(spectra, torch.as_tensor(stack.offsets_yx[indices]).to(squares))
        return spectra * weights, squares
