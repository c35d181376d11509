"""Many short dot products."""

import torch
import torch.nn.functional as F


def dot_products(rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """``rows @ columns.T`` for ``(m, d)`` and ``(n, d)``, about twice as fast on an AMD CPU when ``d`` is small.

    It runs as a 1 x 1 convolution. The dilation changes no value, but makes torch use oneDNN on one thread too.
    """
    image, filters = rows[None, :, None].permute(0, 3, 1, 2), columns[:, None, None].permute(0, 3, 1, 2)
    return F.conv2d(image, filters, dilation=2)[0, :, :, 0].T
