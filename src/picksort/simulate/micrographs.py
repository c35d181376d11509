"""Electron micrographs with known particle centres."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from picksort.imaging.peaks import spread_out
from picksort.particles.methods.ctf import Ctf
from picksort.simulate.shapes import Shape, make_shape


@dataclass(frozen=True)
class Scene:
    """What a simulated micrograph shows.

    Parameters
    ----------
    size
        ``(height, width)`` in pixels.
    shape
        ``"asymmetric"``, ``"dimeric"``, ``"barrel"``, ``"octahedral"``, ``"icosahedral"``, ``"sphere"``
        or ``"rod"``.
    diameter, pixel_size
        The particles' width in pixels, and a pixel's in Å.
    coverage
        The share of the area that particles cover, as far as ``spacing`` lets them.
    spacing, margin
        In diameters: the least distance between centres, and from a centre to the edge.
    snr
        The variance of the signal inside a particle's disc over that of the pixel noise.
    stain
        Bright particles in a dark pool of stain, in place of dark ones in ice.
    defocus
        In Å, varied by a fifth from image to image. None leaves the CTF out.
    gradient
        The strength of the ice's shading, against the particles' contrast.
    contaminants, contaminant_size
        Dense, round lumps for each particle; and their least and greatest width, in diameters.
    carbon, on_carbon
        The share of the image under a darker, rougher film beyond a curved edge; and whether particles lie on it.
    section
        The strength of a stained section's texture, of pale vesicles with dark membranes, against the particles'.

    Examples
    --------
    >>> import picksort
    >>> picksort.Scene(shape="barrel", carbon=0.3).diameter
    40.0
    """

    size: tuple[int, int] = (768, 1024)
    shape: str | Shape = "asymmetric"
    diameter: float = 40.0
    pixel_size: float = 5.0
    coverage: float = 0.15
    spacing: float = 1.1
    margin: float = 0.7
    snr: float = 0.3
    stain: bool = False
    defocus: float | None = 20000.0
    gradient: float = 1.0
    contaminants: float = 0.05
    contaminant_size: tuple[float, float] = (0.5, 2.2)
    carbon: float = 0.0
    on_carbon: bool = False
    section: float = 0.0


@dataclass(frozen=True)
class Micrograph:
    """A simulated image and its answers."""

    pixels: np.ndarray
    """``(height, width)`` float32."""
    clean: np.ndarray
    """The same without noise or shading."""
    centres_xy: np.ndarray
    rotations: np.ndarray
    """``(n, 3, 3)``: each takes the shape's ``(x, y, z)`` to the image's."""
    contaminants_xy: np.ndarray
    ctf: Ctf | None
    carbon: np.ndarray
    """``(height, width)``: the mask of the film."""


def simulate_micrograph(scene: Scene, seed: int = 0) -> Micrograph:
    """Draw one micrograph, with the true places of its particles.

    Parameters
    ----------
    scene
        What it shows.
    seed
        Chooses the places, the views, the defocus and the noise. Every seed shows the same specimen.

    Returns
    -------
    Micrograph
        Its float32 ``pixels``, ``(height, width)``; the same without noise or ground, as ``clean``; the ``(n, 2)``
        ``centres_xy`` and ``contaminants_xy`` in pixels; the ``(n, 3, 3)`` ``rotations``; the ``ctf``; and the mask
        of the ``carbon``.

    Examples
    --------
    >>> import picksort
    >>> micrograph = picksort.simulate_micrograph(picksort.Scene(size=(200, 280), diameter=20))
    >>> micrograph.pixels.shape, micrograph.centres_xy.shape
    ((200, 280), (27, 2))
    """
    rng = np.random.default_rng(seed)
    shape = make_shape(scene.shape) if isinstance(scene.shape, str) else scene.shape
    centres, lumps, lump_sizes = _lay_out(scene, rng)
    carbon = _film(scene)
    if not scene.on_carbon:
        centres = centres[~carbon[tuple(centres.round().astype(int).T)]]
    rotations = Rotation.from_quat(rng.normal(size=(len(centres) + 1, 4))).as_matrix()[1:]
    density = np.zeros(scene.size, dtype=np.float32)
    box = 2 * int(0.7 * scene.diameter) + 5
    for centre, rotation in zip(centres, rotations, strict=True):
        _add(density, shape.project(rotation, scene.diameter, box, centre - centre.round()), centre)
    ctf = None
    if scene.defocus is not None:
        mean = scene.defocus * rng.uniform(0.8, 1.2)
        ctf = Ctf(
            mean * 1.02, mean * 0.98, rng.uniform(0, 180), amplitude_contrast=0.35 if scene.stain else 0.1
        )
    transfer = _transfer(scene, ctf)
    energy = np.square(_filtered(density, transfer), dtype=float).sum()
    contrast = (
        float(np.sqrt(energy / (len(centres) * np.pi * scene.diameter**2 / 4))) if len(centres) else 1.0
    )
    for centre, size in zip(lumps, lump_sizes, strict=True):
        steps = np.arange(-int(size / 2) - 1, int(size / 2) + 2) / (size / 2)
        chord = np.sqrt(np.clip(1 - steps[:, None] ** 2 - steps**2, 0, None))
        _add(density, chord * (1.5 + size / scene.diameter), centre)
    clean = _filtered(density, transfer) / contrast
    noise = rng.standard_normal(scene.size, dtype=np.float32)
    if ctf is not None:  # Part of the noise is the ice itself, which passes through the lens.
        ice = _filtered(rng.standard_normal(scene.size, dtype=np.float32), transfer)
        noise = 0.9 * noise + 0.44 * ice / ice.std()
    pixels = 100 + clean + noise / scene.snr**0.5 + scene.gradient * _shading(scene.size, rng)
    if scene.carbon:
        grain = _filtered(rng.standard_normal(scene.size), transfer)
        pixels += carbon * (0.7 * grain / grain.std() / scene.snr**0.5 - 2)
    if scene.section:
        pixels += scene.section * _section(scene, rng)
    return Micrograph(
        pixels.astype(np.float32), clean, centres[:, ::-1], rotations, lumps[:, ::-1], ctf, carbon
    )


def _film(scene: Scene) -> np.ndarray:
    """The mask of what lies outside a hole whose centre is beyond the image's lower right."""
    y, x = np.indices(scene.size, dtype=np.float32)
    distance = np.hypot(y - 0.9 * scene.size[0], x - 1.2 * scene.size[1])
    return distance > np.quantile(distance, 1 - scene.carbon)


def _section(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Pale patches of two sizes, the larger with dark outlines, in a grainy matrix. Its deviation is 1."""
    fields = [
        gaussian_filter(rng.standard_normal(scene.size, dtype=np.float32), width * scene.diameter)
        for width in (0.12, 0.35, 1.5)
    ]
    grain, small, large = (field / field.std() for field in fields)
    texture = 0.6 * grain + 1.5 * (small - 0.8).clip(0) + np.tanh(4 * (large - 0.8))
    texture -= 1.5 * np.exp(-(((large - 0.6) / 0.1) ** 2))
    return (texture - texture.mean()) / texture.std()


def _lay_out(scene: Scene, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Particle centres and lump centres as ``(y, x)``, and the lumps' diameters."""
    edge, far = scene.margin * scene.diameter, np.array(scene.size) - 1.0
    count = round(scene.coverage * np.prod(scene.size) / (np.pi * scene.diameter**2 / 4))
    lumps = rng.uniform(0, far, (round(scene.contaminants * count), 2))
    sizes = rng.uniform(*scene.contaminant_size, len(lumps)) * scene.diameter
    centres = rng.uniform(edge, far - edge, (12 * count, 2))
    for lump, size in zip(lumps, sizes, strict=True):
        centres = centres[np.linalg.norm(centres - lump, axis=1) > (size + scene.diameter) / 2]
    return centres[spread_out(centres, scene.spacing * scene.diameter)][:count], lumps, sizes


def _add(image: np.ndarray, patch: np.ndarray, centre_yx: np.ndarray) -> None:
    top, left = (int(start) for start in centre_yx.round() - len(patch) // 2)
    target = image[max(top, 0) : top + len(patch), max(left, 0) : left + len(patch)]
    target += patch[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]


def _transfer(scene: Scene, ctf: Ctf | None) -> np.ndarray:
    """From projected density to image, on the ``rfft2`` grid."""
    squared = fft.fftfreq(scene.size[0])[:, None] ** 2 + fft.rfftfreq(scene.size[1]) ** 2
    squared = squared.astype(np.float32)
    # Stain gathers round a particle and is pushed aside by it: a wide dark pool with a bright centre.
    pool = np.exp(-2 * (np.pi * 0.45 * scene.diameter) ** 2 * squared)
    transfer = 1 - 1.5 * pool if scene.stain else -np.ones_like(squared)
    return (
        transfer
        if ctf is None
        else transfer * ctf.on_grid(scene.size, scene.pixel_size, torch.device("cpu")).numpy()
    )


def _filtered(image: np.ndarray, transfer: np.ndarray) -> np.ndarray:
    return fft.irfft2(fft.rfft2(image) * transfer, image.shape)


def _shading(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A tilt and a slow swell, each of order 1."""
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in size)
    tilt_y, tilt_x, phase_y, phase_x = rng.uniform(-1, 1, 4).tolist()
    return (
        tilt_y * y[:, None] + tilt_x * x + np.cos(2 * y + 3 * phase_y)[:, None] * np.cos(2 * x + 3 * phase_x)
    )
