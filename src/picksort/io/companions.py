"""Which of a folder's files are the specimen, and which are what microscopes and other programs leave beside it.

A name alone condemns a file only where no sample would have it, as with ``SuperRef_1.dm4``. Otherwise a file is
left out only when a better one of the same exposure or field is there: ``a_PS.mrc`` goes if there is ``a.mrc``.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from picksort.core.errors import BadImageError
from picksort.core.names import DM_SUFFIXES, PICTURE_SUFFIXES, is_mrc, strip_suffix
from picksort.io.content import stamp
from picksort.io.images import Layout, known_layouts, read_image
from picksort.io.images.layout import MOVIE

REFERENCES, OVERVIEWS, SPECTRA, SUMS = "camera references", "overviews", "spectra", "second sums"
MOVIES, STACKS, MASKS, PREVIEWS = "movies", "particle stacks", "masks and outlines", "previews"
RESULTS, COPIES, OTHER_JOBS = "processed copies", "copies in another format", "other jobs' files"

# Ranks: of the files of one exposure or field, those with the lowest are taken.
_PLAIN, _MOVIE, _PICTURE, _DERIVED = 0, 9, 10, 20
_SUM_RANKS = {
    **{"DW": -3, "doseweighted": -3},  # MotionCor2 and 3, cryoSPARC
    **{"patch_aligned": -2, "rigid_aligned": -2, "aligned": -2},
    **dict.fromkeys(["Fractions", "fractions", "EER", "frames", "movie", "Stk"], -1),  # Sums inherit these.
    **{"noDW": 1, "DWS": 2, "EVN": 3, "even": 3, "ODD": 4, "odd": 4},
}
_SUM_ENDINGS = re.compile(f"(?:_({'|'.join(_SUM_RANKS)}))+$")
_MRC_ENDINGS = {
    SPECTRA: re.compile(r"_(?:PS|ctf_diag_2D|(?i:ctf(?:find\d?)?|diag|fft|pow|spectrum))$"),
    RESULTS: re.compile(r"_background$"),
    STACKS: re.compile(r"_particles$"),
}
_ENDINGS = {
    MASKS: re.compile(
        r"(?:(?:_outlines|_flows|_dP)?_cp_masks|_cp_outputs?(?:_cp_masks)?|_(?:masks?|labels|seg|flows|outlines))$"
    ),
    PREVIEWS: re.compile(r"_(?:thumb(?:nail)?|preview)(?:_@\dx)?(?=_|$)|^thumb(?:nail)?_", re.IGNORECASE),
    RESULTS: re.compile(r"_(?:denoised|confidence|textons|Probabilities|Simple Segmentation)$"),
}
_FOLDERS = {
    **dict.fromkeys(["masks", "labels", "outlines", "flows"], MASKS),
    **dict.fromkeys(["thumbnails", "thumbs", "previews"], PREVIEWS),
    **dict.fromkeys(["denoised", "denoising", "deconv"], RESULTS),
}
_FOLDERS_BESIDE_MRC = {"powerspectrum": SPECTRA, "mask": MASKS} | dict.fromkeys(["odd", "even", "nodw"], SUMS)
"""Warp's, mostly. In light microscopy these could be conditions."""

GUID = r"[\dA-Fa-f]{8}(?:-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}"
_SERIAL = re.compile(rf"^\d{{21}}_|{GUID}|\.ome$")
"""What differs between the names of one image's files: cryoSPARC's id, MetaXpress's GUID, OME's mark."""
_CERTAIN = {
    REFERENCES: re.compile(
        r"(?i:(?:(?<![a-z])gain|dark|count|super|defects?)[ _-]?ref(?:erence)?(?![a-z])|^flat_?field$)"
        r"|GainRef|^DC_(?:sCMOS|DCAM|Andor)|^SC_BP\d"  # The last two are CellVoyager's.
    ),
    OVERVIEWS: re.compile(  # EPU's, then SerialEM's montages.
        r"^(?:Atlas(?:_\d+)?|Tile_\d{5,}_[\d_]+|(?:GridSquare|FoilHole_\d+)_\d{8}_\d{6})$|_[LM]MM$"
    ),
    PREVIEWS: re.compile(f"_[Tt]humb{GUID}$"),
    SPECTRA: re.compile(r"^diagnostic_output$"),  # CTFFIND's default.
}
_BARE_REFERENCE = re.compile(
    r"(?:(?:k\d|eer|falcon\w?|\d{6,})[_.-])*(?:gain|dark|defects?)"
    r"(?:[_.-]?(?:map|flip(?:ped)?_?[xy]?|rot\d*|inv(?:erse)?|k\d|eer|[xm]\d|\d{6,}))*",
    re.IGNORECASE,
)
_MAY_BE_GAIN = re.compile(r"(?<![a-z])(?:gain|norm|ref)(?![a-z])", re.IGNORECASE)
_PERHAPS_GAIN, _MOST_GAINS = "perhaps a gain", 4
_WITHOUT_NUMBERS = str.maketrans("123456789", "0" * 9)
"""No rule minds which digits a name has. So thousands of names share one form, which is matched once."""
_JOB = re.compile(r"[\\/](?:(?P<relion>\w+)[\\/]job(?P<number>\d+)|[JS]\d+[\\/](?P<cryosparc>\w+))(?=[\\/])")
_MOTION_JOBS = ("MotionCorr", "motioncorrected")


class _File(NamedTuple):
    path: str
    folder: str
    stem: str
    base: str
    """The stem less the endings that programs add: the name of the exposure or field."""
    kind: str
    """What it is, should a better file be there."""
    rank: int
    is_ours: bool = False


def companions(files: Sequence[str]) -> dict[str, str]:
    """Those of these image files that are not the specimen, or repeat it, each with its kind."""
    found = by_name(files, is_em=any(is_mrc(file) or file.lower().endswith(".eer") for file in files))
    rest = [_parsed(file) for file in files if file not in found]
    found |= _outranked(_with_headers(_with_namesakes(rest)))
    found |= _stray_spectra(rest, found)
    rest = [file for file in rest if file.path not in found]
    return found | _conversions(rest) | _particle_stacks(rest) | _other_jobs([file.path for file in rest])


def by_name(files: Iterable[str], is_em: bool = True) -> dict[str, str]:
    """The files that are no specimen whatever lies beside them. Only in EM is ``dark`` not a sample's name."""
    found, doubtful = {}, []
    for file in files:
        form = strip_suffix(os.path.split(file)[1]).translate(_WITHOUT_NUMBERS)
        kind = _named_kind(form, is_em or file.lower().endswith(DM_SUFFIXES))
        if kind == _PERHAPS_GAIN:
            doubtful.append(file)
        elif kind:
            found[file] = kind
    gains = [file for file in doubtful if len(doubtful) <= _MOST_GAINS and _is_gain(file, stamp(file))]
    return found | dict.fromkeys(gains, REFERENCES)


@lru_cache(maxsize=1024)
def _named_kind(stem: str, is_em: bool) -> str | None:
    for kind, pattern in _CERTAIN.items():
        if pattern.search(stem):
            return kind
    if is_em and _BARE_REFERENCE.fullmatch(stem):
        return REFERENCES
    return _PERHAPS_GAIN if is_em and _MAY_BE_GAIN.search(stem) else None


def is_our_picture(path: str | os.PathLike[str]) -> bool:
    """Whether a file is one of picksort's own plots, which a rerun in the same folder must not take for data."""
    if not os.fspath(path).lower().endswith(".png") or not os.access(path, os.R_OK):
        return False
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - A Path for each of many files is slow.
        return b"Software\0picksort" in file.read(128)


def is_stack(file: str) -> bool:
    """Whether a file holds several planes, as a movie or a map does."""
    layout = _header(file, stamp(file))
    return layout is not None and layout.count("PZ") > 1


def micrograph_folders(files: Iterable[str]) -> set[str]:
    """The folders whose ``.mrc`` files are single images, not maps or movies. One file speaks for each."""
    samples = {os.path.split(file)[0]: file for file in files if file.endswith(".mrc")}
    return {folder for folder, file in samples.items() if not is_stack(file)}


@lru_cache(maxsize=1 << 14)
def _header(file: str, _stamp: object) -> Layout | None:
    return next(iter(known_layouts(file)), None)


@lru_cache(maxsize=64)
def _is_gain(file: str, _stamp: object) -> bool:
    """Whether the pixels are factors: fractions, nearly all close to 1."""
    try:
        pixels = read_image(file).pixels[0, ::7, ::7]
    except BadImageError:
        return False
    return pixels.dtype.kind == "f" and bool(np.mean(abs(pixels - 1) < 0.3) > 0.9)


def _parsed(path: str) -> _File:
    folder, name = os.path.split(path)
    stem = _SERIAL.sub("", strip_suffix(name)).replace(".", "_")  # RELION turns dots into underscores.
    form = stem.translate(_WITHOUT_NUMBERS)
    cut, length, kind, rank = _endings(form, is_mrc(name), name.lower().endswith(PICTURE_SUFFIXES))
    return _File(path, folder, stem, (stem[: cut[0]] + stem[cut[1] :])[:length], kind, rank)


@lru_cache(maxsize=1024)
def _endings(stem: str, in_mrc: bool, is_picture: bool) -> tuple[tuple[int, int], int, str, int]:
    """The span of the stem that marks a derived file, the length of the base in what is left, its kind and rank."""
    cut, kind, rank = (0, 0), PREVIEWS if is_picture else SUMS, _PICTURE if is_picture else _PLAIN
    for own, ending in [*_ENDINGS.items(), *(_MRC_ENDINGS.items() if is_picture or in_mrc else ())]:
        if marked := ending.search(stem):
            cut, kind, rank = marked.span(), own, _DERIVED
            break
    base = (stem[: cut[0]] + stem[cut[1] :]).removesuffix("_img")  # Cellpose pairs a_img with a_masks.
    if sums := _SUM_ENDINGS.search(base):
        return cut, sums.start(), kind, _SUM_RANKS[sums[1]] if rank == _PLAIN and in_mrc else rank
    return cut, len(base), kind, rank


def _with_namesakes(files: list[_File]) -> list[_File]:
    """Those that share a name with another, with or without its endings. Only they can be outranked."""
    uses = Counter(name for file in files for name in {file.base, file.stem})
    return [file for file in files if uses[file.base] > 1 or uses[file.stem] > 1]


def _with_headers(files: list[_File]) -> list[_File]:
    """Rank down the movies and copies among namesakes. One header stands for all the like files of a folder."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[file.base].append(file)
    headers: dict[tuple[str, ...], Layout | None] = {}
    ranked = []
    for group in namesakes.values():
        if len(group) == 1:
            ranked += group
            continue
        has_mrc = any(is_mrc(file.path) for file in group)
        for file in group:
            layout = None
            if file.rank < _PICTURE:
                like = (file.folder, file.stem.removeprefix(file.base), file.path.rpartition(".")[2])
                layout = headers[like] = headers.get(like) or _header(file.path, stamp(file.path))
            ranked.append(_reranked(file, layout, has_mrc))
    return ranked


def _reranked(file: _File, layout: Layout | None, has_mrc: bool) -> _File:
    folder = os.path.split(file.folder)[1].casefold()
    kind = _FOLDERS.get(folder) or (_FOLDERS_BESIDE_MRC.get(folder) if has_mrc else None)
    if kind and file.rank < _DERIVED:
        return file._replace(kind=kind, rank=_DERIVED)
    is_movie = file.path.lower().endswith(".eer") or (layout is not None and layout.advice == MOVIE)
    if is_movie or (has_mrc and layout is not None and layout.count("PZ") > 1):
        return file._replace(kind=STACKS if layout and "P" in layout.axes else MOVIES, rank=_MOVIE)
    return file._replace(is_ours=layout is not None and layout.is_ours)


def _outranked(files: list[_File]) -> dict[str, str]:
    """The files that have a better one. A sum or a picture needs it in its own folder, as names recur."""
    best: dict[tuple[str | None, str], int] = defaultdict(lambda: _DERIVED)
    for file in files:
        # Its ending may be part of a sample's name, and then it has companions of its own.
        as_named = file.rank if file.rank < _DERIVED else _PICTURE
        for folder in (file.folder, None):
            best[folder, file.base] = min(best[folder, file.base], file.rank)
            best[folder, file.stem] = min(best[folder, file.stem], as_named)
    originals = {file.stem for file in files if file.rank < _DERIVED and not file.is_ours}
    found = {}
    for file in files:
        if best[None if file.rank in (_MOVIE, _DERIVED) else file.folder, file.base] < file.rank:
            found[file.path] = file.kind
        elif file.is_ours and file.stem in originals:
            found[file.path] = RESULTS
    return found


def _stray_spectra(files: list[_File], found: dict[str, str]) -> dict[str, str]:
    """The spectra whose sums are deleted or still to come, known by having the size of those beside them."""
    spectra = [file for file in files if file.kind == SPECTRA and is_mrc(file.path)]
    paired = {file.folder: file.path for file in spectra if file.path in found}
    strays = [file for file in spectra if file.path not in found and file.folder in paired]
    return {file.path: SPECTRA for file in strays if _shape(file.path) == _shape(paired[file.folder])}


def _conversions(files: list[_File]) -> dict[str, str]:
    """The files that repeat a ``.mrc`` file beside them, with its name and size, in another format."""
    originals = {file.path.removesuffix(".mrc"): file.path for file in files if file.path.endswith(".mrc")}
    others = (file.path for file in files if originals and not file.path.endswith(".mrc"))
    pairs = {file: originals[name] for file in others if (name := strip_suffix(file)) in originals}
    return {file: COPIES for file, mrc in pairs.items() if _shape(mrc) and _shape(file) == _shape(mrc)}


def _shape(file: str) -> tuple[int, ...] | None:
    layout = _header(file, stamp(file))
    return None if layout is None else layout.shape


def _particle_stacks(files: list[_File]) -> dict[str, str]:
    """The ``.mrcs`` files in folders of their own, where there are micrographs too."""
    stacks = [file for file in files if file.path.endswith(".mrcs")]
    micrographs = stacks and micrograph_folders(file.path for file in files)
    return {file.path: STACKS for file in stacks if micrographs and file.folder not in micrographs}


def _other_jobs(files: list[str]) -> dict[str, str]:
    """In a RELION or cryoSPARC project: what motion correction did not write, and the sums that it wrote again."""
    jobs = {file: job for file in files if (job := _JOB.search(file))}
    sums = [file for file, job in jobs.items() if (job["relion"] or job["cryosparc"]) in _MOTION_JOBS]
    sums.sort(key=lambda file: int(jobs[file]["number"] or 0))
    latest = {_JOB.sub("", file) if jobs[file]["relion"] else file: file for file in sums}
    return dict.fromkeys(sorted(jobs.keys() - latest.values()), OTHER_JOBS) if sums else {}
