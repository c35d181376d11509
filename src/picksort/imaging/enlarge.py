"""Reading a coarse map at the pixels of a finer image."""

import torch


def enlarge(coarse: torch.Tensor, shape: tuple[int, ...], factor: float, origin: float) -> torch.Tensor:
    """Interpolate ``(c, h, w)`` linearly to the last two sizes of ``shape``, repeating its edge.

    Pixel ``i`` of ``coarse`` lies at ``origin + i * factor`` of the result.
    """
    for axis in (-1, -2):
        last = coarse.shape[axis] - 1
        positions = ((torch.arange(shape[axis]) - origin) / factor).clamp(0, last)
        before = positions.long()
        share = (positions - before).view(-1, *[1] * (-1 - axis))
        after = coarse.index_select(axis, (before + 1).clamp_max(last))
        coarse = coarse.index_select(axis, before).lerp_(after, share)
    return coarse
