"""The columns of a particle table that change what its images mean. Each is applied, refused or noted."""

import numpy as np

from picksort.core.errors import PicksortError
from picksort.io.optics import OpticsTable

PREMULTIPLIED = "rlnCtfDataAreCtfPremultiplied"
CORRECTED = "rlnCtfDataAreCtfCorrected"
ENVELOPE = {"rlnCtfScalefactor": 1.0, "rlnCtfBfactor": 0.0}
"""The CTF is multiplied by scale * exp(-B k² / 4). These values leave it as it is."""
FILAMENT = "rlnHelicalTubeID"
PIXEL_ORIGINS_YX = {"rlnOriginY": 0.0, "rlnOriginX": 0.0}
"""The shifts of RELION 3.0. Those in Å, where a table has them too, come first."""

_ORIGINS_YX = {"rlnOriginYAngst": 0.0, "rlnOriginXAngst": 0.0}
_TOMOGRAPHY = ("rlnTomoName", "rlnTomoParticleName", "rlnTomoVisibleFrames")
_BEAM_TILT = {"rlnBeamTiltX": 0.0, "rlnBeamTiltY": 0.0}
_ZERNIKE = ("rlnOddZernike", "rlnEvenZernike")
_MAGNIFICATION = {"rlnMagMat00": 1.0, "rlnMagMat01": 0.0, "rlnMagMat10": 0.0, "rlnMagMat11": 1.0}
_MOST_STRETCH = 0.03
"""This moves the edge of a particle 64 px wide by a pixel."""


def values_or(table: OpticsTable, defaults: dict[str, float]) -> np.ndarray:
    """``(n, labels)``: each particle's values, with a label's default where the table lacks that column."""
    values = np.tile(list(defaults.values()), (len(table.rows), 1)).astype(float)
    for column, label in enumerate(defaults):
        if label in table:
            values[:, column] = table.numbers([label])[label]
    return values


def flagged(table: OpticsTable, label: str) -> np.ndarray:
    """``(n,)``: whether each particle has a flag set."""
    return values_or(table, {label: 0.0})[:, 0] != 0


def shifts_yx(table: OpticsTable, pixel_size: float) -> np.ndarray:
    """``(n, 2)`` shifts in pixels. Those in Å go by the table's own pixel size, and else by the one given."""
    if not any(label in table for label in _ORIGINS_YX):
        return values_or(table, PIXEL_ORIGINS_YX)
    sizes = values_or(table, {"rlnImagePixelSize": pixel_size})
    return values_or(table, _ORIGINS_YX) / np.where(sizes > 0, sizes, pixel_size)


def envelopes(table: OpticsTable) -> np.ndarray | None:
    """``(n, 2)``: each CTF's scale and its B-factor in Å², or None if they change nothing."""
    if not _departure(table, ENVELOPE):
        return None
    values = values_or(table, ENVELOPE)
    if not values[:, 0].any():
        raise PicksortError(
            f"Every rlnCtfScalefactor in {table.path} is 0, which leaves no signal. Remove that column."
        )
    return values


def check_particle_labels(table: OpticsTable) -> list[str]:
    """Refuse particles that picksort would misread, and give notes on what it does not apply."""
    _check_single_particles(table)
    corrected, stretch = flagged(table, CORRECTED), _departure(table, _MAGNIFICATION)
    if corrected.any() and not corrected.all():
        raise PicksortError(
            f"Only some particles in {table.path} are CTF-corrected ({CORRECTED}). Use each kind on its own."
        )
    if stretch > _MOST_STRETCH:
        raise PicksortError(
            f"The magnification matrix in {table.path} (rlnMagMat) stretches the particles by {stretch:.0%}, "
            "which picksort cannot undo. Correct the micrographs' magnification, and extract them again."
        )
    notes = []
    if corrected.any():
        notes.append("The table says that the particles are CTF-corrected already, so its CTFs are not used.")
    if stretch or _departure(table, _BEAM_TILT) or _has_aberrations(table):
        notes.append(
            "The table's beam tilt, aberrations and anisotropic magnification are not applied, "
            "which can blur the finest detail."
        )
    if FILAMENT in table:
        notes.append("These segments of filaments are taken as single particles, with no helical symmetry.")
    return notes


def check_box(table: OpticsTable, box: int) -> None:
    """Refuse stacks that were rescaled after their table was written."""
    stated = values_or(table, {"rlnImageSize": box})
    if (other := stated[(stated != box) & (stated > 0)]).size:
        raise PicksortError(
            f"{table.path} is for boxes of {other[0]:g} px, but its stacks hold boxes of {box} px, so its pixel "
            "size cannot be theirs. Use the table that was written with these stacks."
        )


def _check_single_particles(table: OpticsTable) -> None:
    signs = [label for label in _TOMOGRAPHY if label in table]
    if (values_or(table, {"rlnImageDimensionality": 2.0}) == 3).any():
        signs.append("rlnImageDimensionality 3")
    if signs:
        raise PicksortError(
            f"{table.path} lists subtomograms or tilt series (it has {signs[0]}), and picksort takes one 2D image "
            "for each particle. Use RELION's tomography jobs for these."
        )


def _departure(table: OpticsTable, neutral: dict[str, float]) -> float:
    """How far any particle's values are from those that change nothing."""
    return float(np.abs(values_or(table, neutral) - list(neutral.values())).max(initial=0))


def _has_aberrations(table: OpticsTable) -> bool:
    """Zernike coefficients are lists, such as ``[0,0.12,0]``."""
    listed = table.optics.filter(_ZERNIKE)
    return any(listed[label].astype(str).str.contains("[1-9]").any() for label in listed)
