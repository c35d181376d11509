import numpy as np
import pytest
import safetensors.numpy
import torch

from picksort.simulate.cells import simulate_cells
from picksort.sorting.methods.features import SETS
from picksort.sorting.methods.features.vit import VisionTransformer


@pytest.mark.parametrize("capability", [None, "DEFAULT"])
def test_the_network_agrees_with_transformers(capability, monkeypatch, tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    if capability:  # The path that other processors and CUDA take.
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    torch.manual_seed(0)
    model = Dinov2Model(
        Dinov2Config(hidden_size=128, num_attention_heads=2, num_hidden_layers=2, image_size=70)
    ).eval()
    images = torch.randn(3, 3, 42, 42)
    with torch.inference_mode():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        model.save_pretrained(tmp_path)
        weights = safetensors.numpy.load_file(tmp_path / "model.safetensors")
        (ours,) = VisionTransformer(weights, 42, torch.device("cpu"), torch.float32, 2).layers(images, (2,))
        torch.testing.assert_close(ours, model(images).last_hidden_state, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_any_channels_on_any_scale(dinov2_weights, channels):
    measure = SETS["dinov2"].load(dinov2_weights, "cpu")
    first, second = np.tile(simulate_cells(2)[0].astype(np.float32), (1, 2, 1, 1))[:, :channels, 5:]
    values = measure(first)
    assert values.size == len(SETS["dinov2"].columns(channels))
    assert np.linalg.norm(measure(first * 200 + 900) - values) < 0.1 * np.linalg.norm(
        measure(second) - values
    )


def test_reduced_precision_changes_little(dinov2_weights, monkeypatch):
    """Both types are forced, since a processor without bfloat16 would otherwise use float32 twice."""

    def load(kind):
        monkeypatch.setattr("picksort.sorting.methods.features.dinov2.fast_type", lambda _: kind)
        return SETS["dinov2"].load(dinov2_weights, "cpu")

    first, second = simulate_cells(2)[0].astype(np.float32)
    reduced, exact = load(torch.bfloat16), load(torch.float32)
    error = np.linalg.norm(reduced(first) - exact(first))
    assert 0 < error < 0.05 * np.linalg.norm(exact(second) - exact(first))
