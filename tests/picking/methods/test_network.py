import pytest
import torch

from picksort.picking.methods import network
from picksort.picking.methods.network import FIELD, Network, dense_logits


@pytest.fixture
def settled(monkeypatch):
    """A network whose running statistics are those of one batch, closed under quarter turns; and that batch."""
    monkeypatch.setattr(network, "fast_type", lambda device: torch.float32)
    generator = torch.Generator().manual_seed(0)
    patches = torch.randn(64, 2, FIELD, FIELD, generator=generator)
    patches = torch.cat([patches.rot90(turn, (2, 3)) for turn in range(4)])
    net = Network(2, generator)
    with torch.no_grad():
        logits = net(patches)
        for layer in net.layers:  # One step took the statistics a twentieth of the way from 0 and 1.
            layer.mean *= 20
            layer.variance.copy_(1 + 20 * (layer.variance - 1))
    return net.frozen(), patches, logits


def test_the_dense_pass_is_the_trained_network(settled):
    layers, patches, logits = settled
    dense = torch.stack([dense_logits(layers, patch)[0, 0] for patch in patches[:8]])
    assert torch.allclose(dense, logits[:8], atol=0.02)


def test_the_map_turns_with_the_image(settled):
    image = torch.randn(2, 51, 73, generator=torch.Generator().manual_seed(1))
    turned = dense_logits(settled[0], image.rot90(1, (1, 2)))
    assert torch.allclose(turned, dense_logits(settled[0], image).rot90(1), atol=1e-4)
