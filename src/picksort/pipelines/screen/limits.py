"""Which micrographs to use, and why not the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.ctf_tables import COLUMNS, OK
from picksort.pipelines.screen.records import Micrograph

_DEVIATIONS = 4
_SURELY_CRYSTALLINE = 1.5
_MOSTLY, _NEARLY_ALL = 0.5, 0.8
_FEW = 0.2
"""The share of a rich micrograph's particles below which another has few."""


@dataclass(frozen=True)
class Limits:
    """What a micrograph must meet. ``judge`` takes those that are None from the spread of the data."""

    max_fit_resolution: float | None = None
    max_astigmatism: float | None = None
    max_ice: float | None = None
    max_masked: float | None = None
    min_kept: int | None = None

    def check(self) -> None:
        """Refuse limits that cannot be meant."""
        for name, value in vars(self).items():
            if value is not None and not 0 <= value < math.inf:
                raise PicksortError(f"`{name}` must be a number from 0 up, not {value}.")
        if (self.max_masked or 0) > 1:
            raise PicksortError(f"`max_masked` is a share from 0 to 1, not {self.max_masked}.")


def has_pixel_size(own: float, pixel_size: float) -> bool:
    """Whether two pixel sizes are so close that their particles can share classes."""
    return math.isclose(own, pixel_size, rel_tol=0.002)


def judge(
    micrographs: Sequence[Micrograph], pixel_size: float, given: Limits, *, after: str
) -> tuple[pd.DataFrame, Limits]:
    """A row for each micrograph, with ``use`` and ``reason``; and the limits that applied.

    ``after`` is the last step whose results count: ``"ctf"``, ``"picks"`` or ``"classes"``.
    """
    table = _measures(micrographs)
    reasons = [_unfit(own, pixel_size) for own in micrographs]
    is_fit = np.array([not own for own in reasons], bool)
    limits = replace(_usual_limits(table[is_fit]), **{k: v for k, v in vars(given).items() if v is not None})
    rows = table.to_dict("records")
    for own, row, fit in zip(reasons, rows, is_fit, strict=True):
        own += _beyond(row, limits, fit, with_mask=after != "ctf")

    rich = _rich(table["picks"], reasons)
    if after != "ctf":
        for own, micrograph in zip(reasons, micrographs, strict=True):
            is_noise = micrograph.scan is not None and micrograph.scan.is_noise
            if not own and (not micrograph.picks or (is_noise and micrograph.picks < rich / 2)):
                own.append("empty")
    if after == "classes":
        if limits.min_kept is None:
            limits = replace(limits, min_kept=max(1, round(_FEW * _rich(table["good"], reasons))))
        for own, row in zip(reasons, rows, strict=True):
            if not own and row["good"] < limits.min_kept:
                is_empty = row["picks"] < _FEW * rich
                own.append("empty" if is_empty else f"few particles kept ({row['good']} of {row['picks']})")
    use = np.array([not own for own in reasons], bool)
    return table.assign(kept=table["good"] * use, use=use, reason=["; ".join(own) for own in reasons]), limits


def reason_kinds(reasons: pd.Series) -> pd.Series:
    """The first reason of each micrograph that has any, without its figures."""
    return reasons[reasons != ""].str.extract(r"^([^;(]*)")[0].str.strip()


def _measures(micrographs: Sequence[Micrograph]) -> pd.DataFrame:
    table = pd.DataFrame([own.ctf for own in micrographs], columns=list(COLUMNS))
    return table.assign(
        image=[own.ref.image for own in micrographs],
        pixel_size=[own.pixel_size for own in micrographs],
        astigmatism=(table["defocus_u"] - table["defocus_v"]).astype(float).abs().round(1),
        ice=np.round([own.ice for own in micrographs], 3),
        masked=[round(own.scan.masked, 3) if own.scan else math.nan for own in micrographs],
        picks=[own.picks for own in micrographs],
        good=[own.good for own in micrographs],
    )


def _unfit(micrograph: Micrograph, pixel_size: float) -> list[str]:
    """Why a micrograph cannot be picked, whatever the limits."""
    if micrograph.fault:
        return [f"skipped ({micrograph.fault})"]
    if not has_pixel_size(micrograph.pixel_size, pixel_size):
        return [f"another pixel size ({micrograph.pixel_size:g} Å, not {pixel_size:g})"]
    status = micrograph.ctf.get("status", OK)
    return [] if status == OK else [f"failed CTF fit ({status.removeprefix('failed: ')})"]


def can_be_picked(micrograph: Micrograph, pixel_size: float) -> bool:
    """Whether it could be read, has this pixel size, and has no failed CTF."""
    return not _unfit(micrograph, pixel_size)


def _usual_limits(table: pd.DataFrame) -> Limits:
    resolutions = table["fit_resolution"].astype(float).dropna()
    ice, masked = _upper(table["ice"], 0.15), _upper(table["masked"], 0)
    return Limits(
        max_fit_resolution=_upper(resolutions, max(2.5, resolutions.median() / 2) if len(resolutions) else 0),
        max_astigmatism=_upper(table["astigmatism"], 1000),
        max_ice=ice and min(ice, _SURELY_CRYSTALLINE),
        max_masked=None if masked is None else float(np.clip(masked, _MOSTLY, _NEARLY_ALL)),
    )


def _upper(values: pd.Series, least_gap: float) -> float | None:
    """Some robust deviations above the median, and at least ``least_gap``, so that an even set loses nothing."""
    if (values := values.dropna()).empty:
        return None
    deviation = 1.4826 * (values - values.median()).abs().median()
    return float(f"{values.median() + max(_DEVIATIONS * deviation, least_gap):.3g}")


def _beyond(row: dict[Any, Any], limits: Limits, is_fit: bool, with_mask: bool) -> list[str]:
    """The limits that a micrograph breaks. Crystals may be why a fit failed, so they are named even then."""
    tests = [
        (True, "ice", limits.max_ice, "crystalline ice (ring of {:.2f})"),
        (is_fit, "fit_resolution", limits.max_fit_resolution, "poor CTF fit ({:.1f} Å)"),
        (is_fit, "astigmatism", limits.max_astigmatism, "astigmatism ({:.0f} Å)"),
        (is_fit and with_mask, "masked", limits.max_masked, "mostly masked ({:.0%})"),
    ]
    return [
        words.format(row[name])
        for applies, name, limit, words in tests
        if applies and limit is not None and row[name] > limit
    ]


def _rich(counts: pd.Series, reasons: list[list[str]]) -> float:
    """The upper quartile among the micrographs still in use, which many empty ones do not drag down."""
    counts = counts[np.array([not own for own in reasons], bool)]
    return float(counts.quantile(0.75)) if len(counts) else 0.0
