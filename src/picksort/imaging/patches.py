"""Cutting squares out of images, at any position, angle and scale."""

import torch
import torch.nn.functional as F


def rotations(angles: torch.Tensor, mirrored: torch.Tensor | None = None) -> torch.Tensor:
    """``(n, 2, 2)`` matrices that turn ``(y, x)`` offsets by ``angles`` (radians), after mirroring x."""
    cos, sin = angles.cos(), angles.sin()
    side = torch.ones_like(angles) if mirrored is None else 1 - 2 * mirrored.to(angles.dtype)
    return torch.stack([cos, sin * side, -sin, cos * side], dim=1).view(-1, 2, 2)


def offsets(size: int, device: torch.device | None = None) -> torch.Tensor:
    """``(size, size, 2)`` offsets ``(y, x)`` of a patch's pixels from its centre, index ``size // 2``."""
    steps = torch.arange(size, dtype=torch.float32, device=device) - size // 2
    return torch.stack(torch.meshgrid(steps, steps, indexing="ij"), dim=-1)


def cut_patches(
    image: torch.Tensor, centres_yx: torch.Tensor, size: int, matrices: torch.Tensor | None = None
) -> torch.Tensor:
    """Cut ``(n, c, size, size)`` patches from a ``(c, h, w)`` image by bilinear interpolation.

    A patch's pixel at offset ``o`` from index ``size // 2`` shows the image at ``centre + matrix @ o``.
    Outside the image, the nearest pixel is repeated.
    """
    count, (channels, height, width) = len(centres_yx), image.shape
    if not count:
        return image.new_zeros((0, channels, size, size))
    if matrices is None:
        matrices = torch.eye(2, device=image.device).expand(count, 2, 2)
    to_unit = torch.tensor([2 / height, 2 / width], device=image.device)
    origin = (centres_yx.to(image) + 0.5) * to_unit - 1
    affine = torch.cat([matrices * to_unit[:, None], origin[:, :, None]], dim=2).flip(1)  # rows x, y
    points = F.pad(offsets(size, image.device).view(-1, 2), (0, 1), value=1.0)
    grid = (affine.reshape(-1, 3) @ points.T).view(count, 2, -1).transpose(1, 2)
    patches = F.grid_sample(
        image.expand(count, -1, -1, -1), grid[:, None], padding_mode="border", align_corners=False
    )
    return patches.view(count, channels, size, size)


def window(image: torch.Tensor, top: int, bottom: int, left: int, right: int) -> torch.Tensor:
    """Rows ``top:bottom`` and columns ``left:right`` of a ``(c, h, w)`` image, its edge repeated beyond it.

    The window must overlap the image.
    """
    height, width = image.shape[-2:]
    inside = image[:, max(top, 0) : bottom, max(left, 0) : right]
    beyond = [max(-left, 0), max(right - width, 0), max(-top, 0), max(bottom - height, 0)]
    return F.pad(inside[None], beyond, mode="replicate")[0] if any(beyond) else inside
