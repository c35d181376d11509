"""The forward pass of a DINOv2 vision transformer (Oquab et al. 2023), from its published weights.

It is written out here because importing ``transformers`` takes longer than describing a thousand images.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

PATCH_PX = 14
HEAD_WIDTH = 64


class VisionTransformer:
    """DINOv2 for square inputs of one size.

    Parameters
    ----------
    weights
        Arrays under the names that Hugging Face's ``Dinov2Model`` gives them.
    size_px
        Side of the inputs, a multiple of 14.
    dtype
        Precision of the matrix products. Sums along the residual stream are always float32.
    depth
        How many layers to run.
    """

    def __init__(
        self,
        weights: Mapping[str, np.ndarray],
        size_px: int,
        device: torch.device,
        dtype: torch.dtype,
        depth: int,
    ) -> None:
        self.device, self.dtype = device, dtype
        tensors = {name: torch.tensor(value, device=device).float() for name, value in weights.items()}
        self._embed = self._pack(tensors, ["embeddings.patch_embeddings.projection"])
        self._first, self._positions = _positions(tensors, size_px // PATCH_PX)
        self._blocks = [self._block(tensors, f"encoder.layer.{index}.") for index in range(depth)]
        self._norm = tensors["layernorm.weight"], tensors["layernorm.bias"]

    def layers(self, images: Tensor, wanted: tuple[int, ...]) -> Iterator[Tensor]:
        """Yield the normalised tokens ``(n, 1 + patches, width)`` after each wanted layer, counted from 1.

        ``images`` is ``(n, 3, size_px, size_px)``, already standardised. Token 0 is the class token.
        """
        patches = functional.unfold(images, PATCH_PX, stride=PATCH_PX).transpose(1, 2)
        tokens = self._linear(patches, self._embed) + self._positions
        tokens = torch.cat([self._first.expand(len(images), -1, -1), tokens], dim=1)
        for index, block in enumerate(self._blocks, start=1):
            tokens += self._attend(_normalise(tokens, block["norm1"]), block)
            hidden = functional.gelu(self._linear(_normalise(tokens, block["norm2"]), block["widen"]))
            tokens += self._linear(hidden, block["narrow"])
            if index in wanted:
                yield _normalise(tokens, self._norm)

    def _attend(self, tokens: Tensor, block: dict[str, tuple[Tensor, Tensor]]) -> Tensor:
        count, length, width = tokens.shape
        joined = self._linear(tokens, block["qkv"]).view(count, length, 3, -1, HEAD_WIDTH)
        mixed = functional.scaled_dot_product_attention(*joined.permute(2, 0, 3, 1, 4))
        return self._linear(mixed.transpose(1, 2).reshape(count, length, width), block["merge"])

    def _linear(self, tokens: Tensor, layer: tuple[Tensor, Tensor]) -> Tensor:
        if layer[0].is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(
                tokens.to(self.dtype).contiguous(), *layer, "none", [], ""
            )
        return functional.linear(tokens.to(self.dtype), *layer)

    def _block(self, tensors: dict[str, Tensor], at: str) -> dict[str, tuple[Tensor, Tensor]]:
        parts = [f"{at}attention.attention.{part}" for part in ("query", "key", "value")]
        return {
            "norm1": (tensors[f"{at}norm1.weight"], tensors[f"{at}norm1.bias"]),
            "norm2": (tensors[f"{at}norm2.weight"], tensors[f"{at}norm2.bias"]),
            "qkv": self._pack(tensors, parts),
            "merge": self._pack(
                tensors, [f"{at}attention.output.dense"], tensors[f"{at}layer_scale1.lambda1"]
            ),
            "widen": self._pack(tensors, [f"{at}mlp.fc1"]),
            "narrow": self._pack(tensors, [f"{at}mlp.fc2"], tensors[f"{at}layer_scale2.lambda1"]),
        }

    def _pack(
        self, tensors: dict[str, Tensor], names: list[str], gain: Tensor | float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Stack linear layers into one, with a gain on each output folded in."""
        weight = (torch.cat([tensors[f"{name}.weight"].flatten(1) for name in names]).T * gain).T
        bias = torch.cat([tensors[f"{name}.bias"] for name in names]) * gain
        weight = weight.contiguous().to(self.dtype)
        if self.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
            # Weights laid out once for oneDNN multiply 2.5 times faster than through MKL on AMD processors.
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, 128)
        return weight, bias.to(self.dtype)


def _normalise(tokens: Tensor, layer: tuple[Tensor, Tensor]) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:], *layer, eps=1e-6)


def _positions(tensors: dict[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
    """The class token with its position added, and the patches' positions resampled to ``side`` x ``side``."""
    table = tensors["embeddings.position_embeddings"]
    trained = round((table.shape[1] - 1) ** 0.5)
    grid = table[:, 1:].reshape(1, trained, trained, -1).permute(0, 3, 1, 2)
    grid = functional.interpolate(grid, size=(side, side), mode="bicubic", align_corners=False)
    return tensors["embeddings.cls_token"] + table[:, :1], grid.flatten(2).transpose(1, 2)
