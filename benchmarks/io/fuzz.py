"""Feed damaged files to the readers: python -m benchmarks.io.fuzz [SECONDS [SEED]].

A reader may give a result or a PicksortError. Any other error, a warning or a slow answer is a finding, and its
input is kept under benchmarks/results/fuzz/.
"""

import gzip
import logging
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import tifffile

from benchmarks.common import RESULTS
from picksort.core.errors import PicksortError
from picksort.io.image_set import open_images
from picksort.io.images import open_mrc, write_mrc
from picksort.io.outputs import Outputs
from picksort.io.picks import picks_files, read_picks, write_picks
from picksort.io.picks.catalogue import WRITTEN
from picksort.io.star import read_star

SLOWEST_SECONDS = 3
TOKENS = [
    *b"\" ' # , ; \0 \xff - . e nan inf -inf 1e999 1e300 -1 0 1,234 <NA> null [] {} true".split(b" "),
    *(
        b"\n",
        b"\r",
        b"\t",
        b" ",
        b"\ndata_\n",
        b"\nloop_\n",
        b"\n_rlnCoordinateX\n",
        b"\xef\xbb\xbf",
        b"../",
        b'""',
    ),
]
WORDS = [
    np.array(value, kind).tobytes()
    for kind in ("<i4", ">i4", "<f4")
    for value in (0, 1, -1, 101, 3e4, 2**31 - 1)
]
WORDS += [np.float32(value).tobytes() for value in (np.nan, np.inf)]


def seeds(folder):
    """A small, sound file of each format that we parse, with the function that reads it."""
    pixels = np.add.outer(np.arange(6), np.arange(9)).astype(np.uint8)
    image = folder / "a.tif"
    tifffile.imwrite(image, np.tile(pixels, (2, 3, 1, 1)), imagej=True, metadata={"axes": "TZYX"})
    return [*image_seeds(folder, pixels), *pick_seeds(folder, str(image), pixels)]


def image_seeds(folder, pixels):
    def read(path):
        images = open_images(path, z="max")
        for ref in images.refs[:5]:
            images.read(ref)
        if ".mrc" in path.name:
            open_mrc(path)

    write_mrc(np.stack([pixels] * 2), folder / "b.mrcs", 1.5)
    (folder / "b.mrc.gz").write_bytes(gzip.compress((folder / "b.mrcs").read_bytes(), mtime=0))
    PIL.Image.fromarray(pixels.astype("f4")).save(folder / "b.spi", "SPIDER")
    PIL.Image.fromarray(pixels).save(folder / "b.png")
    tifffile.imwrite(folder / "b.tif", np.stack([pixels] * 2), ome=True, compression="zlib")
    return [(folder / name, read) for name in ("b.mrcs", "b.mrc.gz", "b.spi", "b.png", "b.tif")]


def pick_seeds(folder, image, pixels):
    def read(path):
        return read_picks(path, [image], must_match=False, extras=True)

    picks = pd.DataFrame(
        {"image": image, "t": 1, "z": 2, "x": [1.5, 7], "y": 4.0, "score": 0.5, "label": ["a b", "junk"]}
    )
    suffixes = {"csv": ".csv", "star": ".star", "particles": ".star", "topaz": ".txt"}
    files = []
    for name, target in [*((name, name + suffixes.get(name, "")) for name in WRITTEN), ("csv", "a.xlsx")]:
        with Outputs() as outputs:
            write_picks(picks, folder / target, outputs, format=name, box=4)
        files += picks_files(folder / target, [image], name)
    texts = {
        "cells.csv": "ImageNumber,ObjectNumber,FileName_A,Location_Center_X,Location_Center_Y,Area\n"
        "1,1,a.tif,1,2,3\n",
        "old.cbox": "1 2 4 4 0.5\n",
        "coords_suffix_autopick.star": "particles.star\n",
        "areas.geojson": '[{"type":"Feature","geometry":{"type":"Polygon",'
        '"coordinates":[[[0,0],[4,0],[4,3]]]}}]',
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    PIL.Image.fromarray(pixels // 5).save(folder / "a_masks.png")
    fields = [("uid", "u8"), ("location/micrograph_path", "S5"), ("location/micrograph_shape", "u4", 2)]
    fields += [
        (name, "f4") for name in ("location/center_x_frac", "location/center_y_frac", "alignments3D/psize_A")
    ]
    fields += [("alignments3D/pose", "f4", 3), ("alignments3D/shift", "f4", 2)]
    with (folder / "a.cs").open("wb") as file:
        np.save(file, np.ones(2, fields))
    files += [folder / name for name in (*texts, "a_masks.png", "a.cs")]
    return [
        *((file, read) for file in files),
        (folder / "a.cs", read_star),
        (folder / "particles.star", read_star),
    ]


def mutated(content, rng):
    """The bytes with a few cuts, repeats, flips and awkward values."""
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(min(len(data), rng.choice([128, 1 << 20])) + 1)
        end, how = at + rng.choice([1, 4, 30]), rng.randrange(8)
        if how == 0:
            del data[at : rng.choice([end, len(data)])]
        elif how == 1:
            data[at:at] = data[at:end] * rng.choice([1, 5, 3000])
        elif how == 2:
            data[at : at + 1] = rng.randbytes(1)
        elif how in (3, 4):
            data[at - at % 4 : at - at % 4 + 4] = rng.choice(WORDS)
        elif how == 5:
            data[at:at] = rng.choice(TOKENS) * rng.choice([1, 1, 20000])
        elif values := list(re.finditer(rb"[\w.-]+", data[:5000])):
            data[slice(*rng.choice(values).span())] = rng.choice(TOKENS)
    return bytes(data)


def damage(path, rng):
    """Change a file; an archive mostly in one member, since a checksum would catch anything else."""
    if not zipfile.is_zipfile(path) or rng.random() < 0.2:
        path.write_bytes(mutated(path.read_bytes(), rng))
        return
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    chosen = rng.choice([name for name in members if "sheet1" in name or "Strings" in name or ".roi" in name])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, mutated(content, rng) if name == chosen else content)


def trials(folder, seed):
    """Yield ``(file, damaged bytes, finding or None)`` without end."""
    rng, corpus = random.Random(seed), seeds(folder)
    for path, read in corpus:
        read(path)
    while True:
        for path, read in corpus:
            sound, finding, began = path.read_bytes(), None, time.process_time()
            damage(path, rng)
            try:
                with warnings.catch_warnings(action="error"):
                    read(path)
            except PicksortError:
                pass
            except BaseException:  # noqa: BLE001 - Whatever else comes is what we look for.
                finding = traceback.format_exc(limit=-4)
            if time.process_time() - began > SLOWEST_SECONDS:
                finding = f"Slow: {finding}"
            content = path.read_bytes()
            path.write_bytes(sound)
            yield path, content, finding


def main(seconds=30, seed=0):
    logging.disable()
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    found, count, began = {}, 0, time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        for count, (path, content, finding) in enumerate(trials(Path(folder), seed), start=1):
            signal.setitimer(signal.ITIMER_PROF, 2 * SLOWEST_SECONDS)
            if finding and found.setdefault((path.suffix, finding.splitlines()[-1][:40]), count) == count:
                (kept := RESULTS / "fuzz" / f"{seed}-{count}" / path.name).parent.mkdir(
                    parents=True, exist_ok=True
                )
                kept.write_bytes(content)
                print(f"{kept}\n{finding[-1500:]}")
            if time.process_time() - began > seconds:
                break
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{count:,} damaged files, {len(found)} finding(s).")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
