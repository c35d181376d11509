"""Bringing images of any brightness, gain and shading to one scale."""

import numpy as np
import torch
import torch.nn.functional as F

from picksort.imaging.resample import blur

_SAMPLE = 1 << 16
_MAD_TO_SD = 1.4826
_KNEE = 3.0


def _sparse_step(images: torch.Tensor) -> int:
    return max(1, int((images[0].numel() / _SAMPLE) ** 0.5))


def sparse_sample(plane: np.ndarray) -> np.ndarray:
    """Enough of an ``(h, w)`` plane's pixels, evenly spread, for its statistics."""
    step = max(1, int((plane.size / _SAMPLE) ** 0.5))
    return plane[::step, ::step]


def robust_spread(values: np.ndarray) -> float:
    """The standard deviation of values, from their median distance to their median."""
    return _MAD_TO_SD * float(np.median(np.abs(values - np.median(values))))


def noise_level(images: torch.Tensor, valid: torch.Tensor | None = None) -> torch.Tensor:
    """The pixel-to-pixel noise of each channel of ``(c, h, w)``, as a robust standard deviation.

    With an ``(h, w)`` mask, only the ``valid`` pixels count.
    """
    step = _sparse_step(images)
    upper, lower = images[:, :-1:step], images[:, 1::step]
    mixed = upper[..., :-1:step] - upper[..., 1::step] - lower[..., :-1:step] + lower[..., 1::step]
    if valid is not None and (counted := valid[:-1:step, :-1:step]).any():
        mixed = mixed[:, counted]
    return mixed.abs().flatten(1).median(dim=1).values * _MAD_TO_SD / 2


def _high_quantile(rows: torch.Tensor, share: float) -> torch.Tensor:
    """``(n, 1)``: what ``torch.quantile`` gives, without sorting the rest of each row."""
    rank = torch.tensor(share) * (rows.shape[1] - 1)
    top = rows.topk(rows.shape[1] - int(rank)).values
    return top[:, -1:].lerp(top[:, -2:][:, :1], rank.frac())


def flatten(
    images: torch.Tensor, sigma: float, valid: torch.Tensor | None = None, least: torch.Tensor | None = None
) -> torch.Tensor:
    """Remove shading wider than ``sigma`` from ``(c, h, w)`` and scale each channel, in place.

    The unit is the image's own contrast, but never less than three times its noise, so the grain of an
    empty field is not stretched until it looks like objects. Extremes are compressed, not cut, which keeps
    the shape of very bright objects. With an ``(h, w)`` mask, only the ``valid`` pixels set the unit. Each
    channel may be given a ``least`` unit.
    """
    step = _sparse_step(images)
    images -= images[:, ::step, ::step].flatten(1).median(dim=1).values[:, None, None]
    images -= blur(images, sigma)
    sample = images[:, ::step, ::step].abs()
    if valid is not None and (counted := valid[::step, ::step]).any():
        sample = sample[:, counted]
    sample = sample.flatten(1)
    sample = sample.minimum(_high_quantile(sample, 0.99))
    unit = (sample.double().square().mean(dim=1).float() + (3 * noise_level(images, valid)).square()).sqrt()
    # A drawing with no noise and few objects has no robust contrast at all.
    floor = 0.01 * torch.maximum(images.amax(dim=(1, 2)), -images.amin(dim=(1, 2)))
    unit = torch.where(unit > 0.1 * floor, unit, floor).clamp_min(1e-30)
    if least is not None:
        unit = torch.maximum(unit, least)
    return images.div_(_KNEE * unit[:, None, None]).asinh_().mul_(_KNEE)


def uncompressed(flattened: torch.Tensor) -> torch.Tensor:
    """Values of an image from ``flatten``, in proportion to its pixels again."""
    return _KNEE * (flattened / _KNEE).sinh()


def level_outside(images: torch.Tensor, valid: torch.Tensor, sigma: float) -> None:
    """Bring the pixels of ``(c, h, w)`` that are not ``valid`` to the brightness and range of the rest, in place.

    They keep their detail, but a dark corner or a bright bar no longer casts a shadow when shading is removed.
    """
    step, weight = max(int(sigma / 3), 1), valid[None].float()
    images -= images.mean(dim=(1, 2), keepdim=True)
    share, kept, everything = (
        blur(F.avg_pool2d(part, step, ceil_mode=True), sigma / step)
        for part in (weight, images * weight, images)
    )
    # Far from any valid pixel, the brightness tends to the mean of them all.
    ground = (kept + 1e-3 * kept.sum(dim=(1, 2), keepdim=True) / share.sum()) / (share + 1e-3)
    own = (everything - kept) / (1 - share).clamp_min(1e-3)
    sampled = (images[:, ::step, ::step] - ground)[:, valid[::step, ::step]]
    reach = _KNEE * sampled.square().mean(dim=1, keepdim=True).sqrt().nan_to_num()
    wide = F.interpolate(torch.stack([ground, own]), scale_factor=float(step), mode="bilinear")
    ground, own = wide[..., : images.shape[1], : images.shape[2]]
    levelled = own.neg_().add_(images).clamp_(-reach[..., None], reach[..., None]).add_(ground)
    torch.where(valid, images, levelled, out=images)
