"""The contrast transfer function, in RELION's sign and axes.

CTF = sin(pi L d k^2 - (pi/2) Cs L^3 k^4 + phase shift + asin w), which is positive at low frequency.
The defocus d = (U+V)/2 + (U-V)/2 cos 2(t - angle) is positive for underfocus, and t = atan2(ky, kx) with
ky along increasing row index. Reference: Scheres, J Struct Biol 180:519 (2012).
"""

import math
from dataclasses import astuple, dataclass

import torch


@dataclass(frozen=True)
class Ctf:
    """The CTF of one image.

    Attributes
    ----------
    defocus_u, defocus_v
        Defocus along the two axes of astigmatism, in Å. ``defocus_v`` defaults to ``defocus_u``.
    defocus_angle
        From the x axis to the U axis, in degrees.
    phase_shift
        Of a phase plate, in degrees.
    voltage_kv, cs_mm, amplitude_contrast
        The microscope's voltage, its spherical aberration, and the share of amplitude contrast.

    Examples
    --------
    >>> round(float(Ctf(15000).on_grid((64, 64), 2.0)[0, 0]), 3)
    0.1
    """

    defocus_u: float
    defocus_v: float = math.nan
    defocus_angle: float = 0.0
    phase_shift: float = 0.0
    voltage_kv: float = 300.0
    cs_mm: float = 2.7
    amplitude_contrast: float = 0.1

    def __post_init__(self) -> None:
        if math.isnan(self.defocus_v):
            object.__setattr__(self, "defocus_v", self.defocus_u)

    @property
    def defocus(self) -> float:
        """The mean defocus, in Å."""
        return (self.defocus_u + self.defocus_v) / 2

    def as_tensor(self, device: torch.device | None = None) -> torch.Tensor:
        """The seven fields in order, shape (7,): one row of the ``parameters`` that `ctf_values` takes."""
        return torch.tensor(astuple(self), dtype=torch.float32, device=device)

    def on_grid(
        self, shape: tuple[int, ...], pixel_size: float, device: torch.device | None = None
    ) -> torch.Tensor:
        """The CTF on the ``rfft2`` grid of an (h, w) image with `pixel_size` in Å: shape (h, w // 2 + 1)."""
        return ctf_values(self.as_tensor(device), *frequencies(shape, pixel_size, device))


def frequencies(
    shape: tuple[int, ...], pixel_size: float = 1.0, device: torch.device | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The ``rfft2`` grid of an (..., h, w) image in 1/Å: ky of shape (h, 1) and kx of shape (1, w // 2 + 1)."""
    ky = torch.fft.fftfreq(shape[-2], pixel_size, device=device)
    kx = torch.fft.rfftfreq(shape[-1], pixel_size, device=device)
    return ky[:, None], kx[None, :]


def wavelength(voltage_kv: torch.Tensor) -> torch.Tensor:
    """The electrons' relativistic wavelength, in Å."""
    volts = voltage_kv * 1e3
    return 12.2643247 / torch.sqrt(volts * (1 + 0.978466e-6 * volts))


def ctf_phase(parameters: torch.Tensor, ky: torch.Tensor, kx: torch.Tensor) -> torch.Tensor:
    """The argument of the CTF's sine, in radians. Shapes as in `ctf_values`."""
    u, v, angle, shift, voltage, cs, contrast = parameters.unbind(-1)
    length, turn = wavelength(voltage), torch.deg2rad(2 * angle)
    half_difference = math.pi * length * (u - v) / 2
    weights = [
        math.pi * length * (u + v) / 2,
        half_difference * torch.cos(turn),
        half_difference * torch.sin(turn),
        -math.pi / 2 * cs * 1e7 * length**3,
        torch.deg2rad(shift) + torch.asin(contrast),
    ]
    squared = ky**2 + kx**2
    terms = [squared, kx**2 - ky**2, 2 * kx * ky, squared**2, torch.ones_like(squared)]
    return torch.tensordot(torch.stack(weights, -1), torch.stack(terms).to(parameters.dtype), dims=1)


def ctf_values(parameters: torch.Tensor, ky: torch.Tensor, kx: torch.Tensor) -> torch.Tensor:
    """Many CTFs at many frequencies.

    Parameters
    ----------
    parameters
        Shape (..., 7): the fields of `Ctf`, in order.
    ky, kx
        Frequencies in 1/Å, which broadcast to one shape S.

    Returns
    -------
    Shape (..., *S).
    """
    return ctf_phase(parameters, ky, kx).sin_()


def phase_flip(image: torch.Tensor, ctf: Ctf, pixel_size: float) -> torch.Tensor:
    """Multiply (..., h, w) images by the sign of their CTF. Low-frequency contrast is unchanged."""
    shape = tuple(image.shape[-2:])
    signs = torch.where(ctf.on_grid(shape, pixel_size, image.device) < 0, -1.0, 1.0)
    return torch.fft.irfft2(torch.fft.rfft2(image) * signs, s=shape)
