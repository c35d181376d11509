"""The default picker's network: five convolutions that treat quarter turns of the image alike.

Each filter is used at four orientations, so the network has a quarter of the weights to learn, and a round
particle's peak cannot lean to one side (Cohen and Welling's group convolutions).
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

from picksort.imaging.device import fast_type

FIELD = 33
"""The side of the square that one score depends on."""
STRIDE = 2
FILTERS = (8, 8, 12, 12, 12)

Layers = list[tuple[torch.Tensor, torch.Tensor]]
"""The weight and bias of each convolution, and last those of the output."""


class _TurnedConvolution(nn.Module):
    """A convolution with each filter at four quarter turns, then batch normalisation and a rectifier."""

    layout: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor

    def __init__(self, shape: tuple[int, ...], generator: torch.Generator) -> None:
        """``shape`` is ``(filters, channels, k, k)`` on an image, and ``(filters, 4, inputs, k, k)`` after."""
        super().__init__()
        weight = torch.randn(shape, generator=generator)
        self.weight = nn.Parameter(weight.flatten() / (3 * weight[0].numel()) ** 0.5)
        self.gain, self.bias = nn.Parameter(torch.ones(shape[0])), nn.Parameter(torch.zeros(shape[0]))
        index = torch.arange(weight.numel()).view(shape)
        turns = [index if len(shape) == 4 else index.roll(turn, 1).flatten(1, 2) for turn in range(4)]
        layout = torch.cat([part.rot90(turn, (-2, -1)) for turn, part in enumerate(turns)])
        self.register_buffer("layout", layout.permute(0, 2, 3, 1).contiguous())
        self.register_buffer("mean", torch.zeros(shape[0]))
        self.register_buffer("variance", torch.ones(shape[0]))

    def _filters(self) -> torch.Tensor:
        return self.weight.index_select(0, self.layout.flatten()).view(self.layout.shape).permute(0, 3, 1, 2)

    def forward(self, batch: torch.Tensor, stride: int) -> torch.Tensor:
        batch = F.conv2d(batch, self._filters().to(batch.dtype), stride=stride)
        mean, variance = self.mean.new_zeros(batch.shape[1]), self.mean.new_zeros(batch.shape[1])
        batch = F.batch_norm(batch, mean, variance, self.gain.repeat(4), self.bias.repeat(4), True, 1.0)
        self.mean.lerp_(mean.view(4, -1).mean(0), 0.05)
        self.variance.lerp_(variance.view(4, -1).mean(0), 0.05)
        return batch.relu_()

    def folded(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The weight and bias of the plain convolution that does the same once trained."""
        scale = self.gain / (self.variance + 1e-5).sqrt()
        bias = self.bias - self.mean * scale
        return self._filters() * scale.repeat(4)[:, None, None, None], bias.repeat(4)


class Network(nn.Module):
    """The network as it is trained: one logit for each ``(channels, FIELD, FIELD)`` patch."""

    def __init__(self, channels: int, generator: torch.Generator) -> None:
        super().__init__()
        shapes = [(FILTERS[0], channels, 5, 5), *((out, 4, into, 3, 3) for into, out in pairwise(FILTERS))]
        self.layers = nn.ModuleList(_TurnedConvolution(shape, generator) for shape in shapes)
        self.weight = nn.Parameter(torch.randn(FILTERS[-1], generator=generator) / (12 * FILTERS[-1]) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        batch = patches.to(fast_type(patches.device), memory_format=torch.channels_last)
        for depth, layer in enumerate(self.layers):
            batch = layer(batch, 2 if depth < 2 else 1)
        return batch.flatten(1).float() @ self.weight.repeat(4) / 2 + self.bias

    @torch.no_grad()
    def frozen(self) -> Layers:
        """The trained network as plain arrays, for ``dense_logits``."""
        folded = [layer.folded() for layer in self.layers if isinstance(layer, _TurnedConvolution)]
        return [*folded, (self.weight.repeat(4) / 2, self.bias.clone())]


def dense_logits(layers: Layers, image: torch.Tensor) -> torch.Tensor:
    """The logit of every second patch, in both directions, that fits in a ``(c, h, w)`` image."""
    kind = fast_type(image.device)
    batch = image[None].to(kind, memory_format=torch.channels_last)
    for depth, (weight, bias) in enumerate(layers[:-1]):
        weight = weight.to(kind, memory_format=torch.channels_last)
        batch = F.conv2d(batch, weight, bias.to(kind), STRIDE if depth == 0 else 1, 0, 1 if depth < 2 else 2)
        batch.relu_()
    weight, bias = layers[-1]
    return batch[0].permute(1, 2, 0).float() @ weight + bias
