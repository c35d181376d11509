"""What an instrument or its software adds to an image, and copies of an image that hold no object."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import fft
from scipy.special import expit

from picksort.core.choices import check_choice

ARTEFACTS = ("dark corner", "scale bar", "text", "hot pixels", "lines", "zero border", "repeated border")


def with_artefact(pixels: np.ndarray, kind: str, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A float copy of ``(h, w)`` pixels with one of ``ARTEFACTS``, and the mask of the area that it spoils.

    Hot pixels and lines spoil none, since what lies under them can still be seen.
    """
    check_choice("kind", kind, ARTEFACTS)
    rng, (height, width) = np.random.default_rng(seed), pixels.shape
    image, spoilt = pixels.astype(np.float32), np.zeros(pixels.shape, dtype=bool)
    white, border = image.max() + 0.3 * np.ptp(image), min(height, width) // 12
    if kind == "dark corner":
        lit = 0.85 * np.hypot(height, width) - np.hypot(*np.indices(pixels.shape))
        fringes = 1 + 0.08 * np.cos(lit.clip(0) ** 2 / 60) * np.exp(-np.abs(lit) / 15)
        image, spoilt = image * (0.1 + 0.9 * expit(lit / 3)) * fringes, lit < 30
    elif kind == "scale bar":
        spoilt[-border : -border + max(border // 5, 3), border : border + width // 4] = True
        image[spoilt] = white
    elif kind == "text":
        canvas = Image.new("L", (width, height))
        font = ImageFont.load_default(max(0.6 * border, 12))
        ImageDraw.Draw(canvas).text((border, border // 2), "300 kV x50,000  00:08", 255, font)
        ink = np.asarray(canvas) / 255
        image, spoilt = np.where(ink == 1, white, image + ink * (white - image)), ink > 0
    elif kind == "hot pixels":
        image.flat[rng.choice(image.size, image.size // 5000)] += 100 * image.std()
    elif kind == "lines":
        image[rng.integers(height)] = 0
        image[:, rng.integers(width, size=2)] += 2 * pixels.std()
    else:
        inner = image[border:-border, border:-border]
        image = np.pad(inner, border) if kind == "zero border" else np.pad(inner, border, mode="edge")
        spoilt = np.pad(np.zeros(inner.shape, dtype=bool), border, constant_values=True)
    return image.astype(np.float32), spoilt


def with_random_phases(pixels: np.ndarray, seed: int = 0) -> np.ndarray:
    """Noise with the mean and the power spectrum of ``(h, w)`` pixels."""
    noise = fft.rfft2(np.random.default_rng(seed).standard_normal(pixels.shape, dtype=np.float32))
    amplitudes = np.abs(fft.rfft2(pixels - pixels.mean(dtype=np.float32)))
    return (fft.irfft2(amplitudes * np.exp(1j * np.angle(noise)), pixels.shape) + pixels.mean()).astype(
        np.float32
    )
