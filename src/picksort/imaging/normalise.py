"""Bringing images of any brightness, gain and shading to one scale."""

import torch

from picksort.imaging.resample import blur

_SAMPLE = 1 << 16
_MAD_TO_SD = 1.4826
_KNEE = 3.0


def _sparse_step(images: torch.Tensor) -> int:
    return max(1, int((images[0].numel() / _SAMPLE) ** 0.5))


def noise_level(images: torch.Tensor) -> torch.Tensor:
    """The pixel-to-pixel noise of each channel of ``(c, h, w)``, as a robust standard deviation."""
    step = _sparse_step(images)
    upper, lower = images[:, :-1:step], images[:, 1::step]
    mixed = upper[..., :-1:step] - upper[..., 1::step] - lower[..., :-1:step] + lower[..., 1::step]
    return mixed.abs().flatten(1).median(dim=1).values * _MAD_TO_SD / 2


def _high_quantile(rows: torch.Tensor, share: float) -> torch.Tensor:
    """``(n, 1)``: what ``torch.quantile`` gives, without sorting the rest of each row."""
    rank = torch.tensor(share) * (rows.shape[1] - 1)
    top = rows.topk(rows.shape[1] - int(rank)).values
    return top[:, -1:].lerp(top[:, -2:][:, :1], rank.frac())


def flatten(images: torch.Tensor, sigma: float) -> torch.Tensor:
    """Remove shading wider than ``sigma`` from ``(c, h, w)`` and scale each channel, in place.

    The unit is the image's own contrast, but never less than three times its noise, so the grain of an
    empty field is not stretched until it looks like objects. Extremes are compressed, not cut, which keeps
    the shape of very bright objects.
    """
    step = _sparse_step(images)
    images -= images[:, ::step, ::step].flatten(1).median(dim=1).values[:, None, None]
    images -= blur(images, sigma)
    sample = images[:, ::step, ::step].flatten(1).abs()
    sample = sample.minimum(_high_quantile(sample, 0.99))
    unit = (sample.double().square().mean(dim=1).float() + (3 * noise_level(images)).square()).sqrt()
    # A drawing with no noise and few objects has no robust contrast at all.
    floor = 0.01 * torch.maximum(images.amax(dim=(1, 2)), -images.amin(dim=(1, 2)))
    unit = torch.where(unit > 0.1 * floor, unit, floor).clamp_min(1e-30)
    return images.div_(_KNEE * unit[:, None, None]).asinh_().mul_(_KNEE)
