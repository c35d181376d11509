"""cryoSPARC's ``.cs`` files: NumPy structured arrays, whose fields may be split over a passthrough file."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.io.limits import check_file, check_rows, parsing

MICROGRAPH, STACK, SCORE = "location/micrograph_path", "blob/path", "pick_stats/ncc_score"

_OPTICS = {
    "rlnVoltage": "ctf/accel_kv",
    "rlnSphericalAberration": "ctf/cs_mm",
    "rlnAmplitudeContrast": "ctf/amp_contrast",
    "rlnImagePixelSize": "blob/psize_A",
    "rlnMicrographPixelSize": "location/micrograph_psize_A",
}
_AS_THEY_ARE = {
    "rlnDefocusU": "ctf/df1_A",
    "rlnDefocusV": "ctf/df2_A",
    "rlnCtfBfactor": "ctf/bfactor",
    "rlnCtfScalefactor": "ctf/scale",
    "rlnAutopickFigureOfMerit": SCORE,
    "cryosparcUid": "uid",
}
_RADIANS = {"rlnDefocusAngle": "ctf/df_angle_rad", "rlnPhaseShift": "ctf/phase_shift_rad"}
_LEFT_OUT = ("ctf/shift_A", "ctf/tilt_A", "ctf/trefoil_A", "ctf/tetra_A", "ctf/anisomag", "filament/")

Fields = dict[str, np.ndarray]


def _load(path: Path) -> Fields:
    check_file(path, 16 << 30)
    with path.open("rb") as file:
        if file.read(6) == b"\x95CSDAT":
            raise PicksortError(
                f"{path} is a compressed .cs file. Save it again with cryosparc-tools: Dataset.load(old).save(new)."
            )
    with parsing(path, "a cryoSPARC .cs file"):
        rows = np.lib.format.open_memmap(path, "r", max_header_size=1 << 20)
        check_rows(len(rows), path)
        if rows.ndim != 1 or "uid" not in (rows.dtype.names or ()):
            raise PicksortError(f"{path} is not a cryoSPARC .cs file: it has no field uid.")
        return {name: np.asarray(rows[name]) for name in rows.dtype.names or ()}


def read_fields(path: Path) -> Fields:
    """A file's fields, and those of the passthrough file beside it that holds all its particles."""
    fields = _load(path)
    others = [other for other in sorted(path.parent.glob("*passthrough*.cs")) if other != path]
    others.sort(key=lambda other: -len(os.path.commonprefix([other.name, path.name])))  # noqa: RUF071
    for other in others:
        extra = _load(other)
        with parsing(other, "a passthrough file"):
            rows = pd.Index(extra["uid"]).get_indexer(fields["uid"])
        if (rows >= 0).all():
            used = ("location/", "blob/", "ctf/", "pick_stats/", "alignments", "filament/")
            new = {name: extra[name][rows] for name in extra if name not in fields and name.startswith(used)}
            return fields | new
    return fields


def _paths(names: np.ndarray) -> pd.Series:
    codes, distinct = pd.factorize(names.astype(object))
    return pd.Series(pd.array([os.fsdecode(name).lstrip(">") for name in distinct], "str").take(codes))


def locations(fields: Fields) -> dict[str, np.ndarray | pd.Series]:
    """Each particle's ``image``, ``x`` and ``y``. cryoSPARC's shapes are (height, width), and no row is flipped."""
    height, width = fields["location/micrograph_shape"].astype(float).T
    x, y = fields["location/center_x_frac"] * width, fields["location/center_y_frac"] * height
    return {"image": _paths(fields[MICROGRAPH]), "x": x.round(3), "y": y.round(3)}


def as_star_blocks(path: Path) -> dict[str, pd.DataFrame]:
    """The particles as RELION 3.1's ``optics`` and ``particles`` tables. Aberrations are left out."""
    fields = read_fields(path)
    with parsing(path, "a cryoSPARC file of particles"), np.errstate(all="ignore"):
        rows = pd.DataFrame(_particle_columns(fields) | _alignment(fields), index=range(len(fields["uid"])))
        optics: dict[str, object] = {
            label: fields[name].astype(float) for label, name in _OPTICS.items() if name in fields
        }
        if "blob/shape" in fields:
            optics |= {"rlnImageSize": fields["blob/shape"][:, 0], "rlnImageDimensionality": 2}
        groups = pd.DataFrame({"exposures": fields.get("ctf/exp_group_id", 0), **optics}, index=rows.index)
        rows["rlnOpticsGroup"] = groups.groupby(list(groups), dropna=False).ngroup() + 1
    groups = groups.drop(columns="exposures").groupby(rows["rlnOpticsGroup"]).first().reset_index()
    groups.insert(0, "rlnOpticsGroupName", "opticsGroup" + groups["rlnOpticsGroup"].astype(str))
    return {"optics": groups, "particles": rows}


def left_out(path: Path) -> list[str]:
    """The fields that bear on a map and are not all zero, but that ``as_star_blocks`` does not convert."""
    return [name for name, values in read_fields(path).items() if name.startswith(_LEFT_OUT) and values.any()]


def _particle_columns(fields: Fields) -> dict[str, np.ndarray | pd.Series]:
    columns: dict[str, np.ndarray | pd.Series] = {}
    if STACK in fields:
        numbers = pd.Series(fields["blob/idx"].astype(int) + 1).astype(str).str.zfill(6)
        columns["rlnImageName"] = numbers + "@" + _paths(fields[STACK])
    if MICROGRAPH in fields:
        labels = ("rlnMicrographName", "rlnCoordinateX", "rlnCoordinateY")
        columns |= dict(zip(labels, locations(fields).values(), strict=True))
    columns |= {label: fields[name] for label, name in _AS_THEY_ARE.items() if name in fields}
    if "blob/sign" in fields and (dark := fields["blob/sign"] > 0).any():
        # RELION takes particles to be bright. A negative CTF says that they are dark.
        columns["rlnCtfScalefactor"] = np.where(dark, -1.0, 1.0) * fields.get("ctf/scale", 1.0)
    return columns | {
        label: np.degrees(fields[name].astype(float)) for label, name in _RADIANS.items() if name in fields
    }


def _alignment(fields: Fields) -> Fields:
    kind = next((kind for kind in ("alignments3D", "alignments2D") if f"{kind}/pose" in fields), None)
    if kind is None or not len(pose := fields[f"{kind}/pose"].astype(float)):
        return {}
    shift = fields[f"{kind}/shift"].astype(float) * fields[f"{kind}/psize_A"][:, None]
    columns = {"rlnOriginXAngst": shift[:, 0], "rlnOriginYAngst": shift[:, 1]}
    if f"{kind}/class" in fields:
        columns["rlnClassNumber"] = fields[f"{kind}/class"].astype(int) + 1
    if kind == "alignments2D":
        return columns | {"rlnAnglePsi": np.degrees(pose)}
    from scipy.spatial.transform import Rotation

    # RELION's matrix is the transpose both of the rotation vector's and of SciPy's for intrinsic ZYZ angles.
    with warnings.catch_warnings(action="ignore"):  # At a tilt of 0 any split of rot and psi will do.
        angles = Rotation.from_rotvec(pose).as_euler("ZYZ", degrees=True)
    columns |= dict(zip(("rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"), angles.T, strict=True))
    halves = fields.get(f"{kind}/split")
    return columns if halves is None else columns | {"rlnRandomSubset": halves.astype(int) + 1}
