"""The External jobs, as RELION calls them; and RELION itself, where it is installed."""

import shutil
import subprocess
import sys
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
import tifffile

from picksort.io.convert import convert
from picksort.io.images import write_mrc
from picksort.io.relion_job import ABORT_NOW, ABORTED, FAILURE, NODES, SUCCESS, project_version
from picksort.io.star import write_star
from picksort.simulate.micrographs import Scene, simulate_micrograph

SCENE = Scene(
    size=(300, 421), shape="barrel", diameter=24, coverage=0.25, snr=2, defocus=None, contaminants=0
)
NAMES = ["MotionCorr/job002/Movies/day1/a.mrc", "MotionCorr/job002/Movies/day2/a.tif"]
MICS, JOB = "CtfFind/job003/micrographs_ctf.star", Path("External/job005")
PICK = ["relion", "pick", "--o", f"{JOB}/", "--in_mics", MICS, "--diameter", "120A", "--method", "blob"]

needs_relion = pytest.mark.skipif(not shutil.which("relion_preprocess"), reason="RELION is not installed")


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """A RELION project as the working folder, and the true centres in its two micrographs."""
    monkeypatch.chdir(tmp_path)
    centres = []
    for seed, name in enumerate(NAMES):
        micrograph, path = simulate_micrograph(SCENE, seed), Path(name)
        path.parent.mkdir(parents=True)
        write_mrc(micrograph.pixels, path) if seed == 0 else tifffile.imwrite(path, micrograph.pixels)
        centres.append(pd.DataFrame(micrograph.centres_xy, columns=["x", "y"]).assign(image=name))
    optics = {
        "rlnOpticsGroupName": ["one"],
        "rlnOpticsGroup": 1,
        "rlnMicrographPixelSize": 5.0,
        "rlnVoltage": 300.0,
    }
    optics |= {"rlnSphericalAberration": 2.7, "rlnAmplitudeContrast": 0.1}
    rows = {"rlnMicrographName": NAMES, "rlnOpticsGroup": 1}
    Path(MICS).parent.mkdir(parents=True)
    write_star({"optics": pd.DataFrame(optics), "micrographs": pd.DataFrame(rows)}, Path(MICS))
    return pd.concat(centres)


def markers(folder=JOB):
    return {path.name for path in folder.glob("RELION_JOB_*")}


def run(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    assert done.returncode == 0, done.stderr[-2000:]


def extract(folder, ending="_autopick.star"):
    """RELION's stacks from the coordinates in a folder, and how far each one's mean is off centre."""
    command = f"relion_preprocess --i {MICS} --coord_dir {folder}/ --coord_suffix {ending} --extract "
    command += "--part_star Extract/job006/particles.star --part_dir Extract/job006/ --extract_size 32 "
    run(f"{command} --norm --bg_radius 14 --invert_contrast".split())
    stacks, offsets = [mrcfile.read(path) for path in sorted(Path("Extract").rglob("*.mrcs"))], []
    for stack in stacks:
        mean = stack.mean(axis=0)
        assert mean[10:22, 10:22].mean() > 0.7
        weights = np.clip(mean - mean.max() / 4, 0, None)
        offsets.append(np.abs((np.indices(mean.shape) * weights).sum(axis=(1, 2)) / weights.sum() - 16).max())
    return sum(map(len, stacks)), offsets


@pytest.mark.parametrize(
    ("pipeline", "node"),
    [
        ("# version 30001\n_rlnPipeLineNodeType #2", {"rlnPipeLineNodeType": 2}),
        (
            "# version 30001\n_rlnPipeLineNodeTypeLabel #2",
            {"rlnPipeLineNodeTypeLabel": "MicrographsCoords.star.relion"},
        ),
        (
            "# version 50001\n_rlnPipeLineNodeTypeLabel",
            {"rlnPipeLineNodeTypeLabel": "MicrographCoordsGroup.star.relion"},
        ),
    ],
)
def test_the_picking_job_leaves_what_each_relion_looks_for(cli, truth, pipeline, node):
    Path("default_pipeline.star").write_text(pipeline)
    JOB.mkdir(parents=True)
    (JOB / FAILURE).touch()
    assert cli(*PICK, "--pipeline_control", f"{JOB}/").status == 0
    listing = "coords_suffix_autopick.star" if project_version(Path()) == 3 else "autopick.star"
    assert starfile.read(JOB / NODES).to_dict("records") == [
        {"rlnPipeLineNodeName": f"{JOB}/{listing}", **node}
    ]
    assert starfile.read(JOB / "autopick.star").to_numpy().tolist() == [
        [name, f"{JOB}/Movies/day{day}/a_autopick.star"] for day, name in enumerate(NAMES, start=1)
    ]
    assert (JOB / "coords_suffix_autopick.star").read_text() == f"{MICS}\n"
    assert markers() == {SUCCESS}
    assert max(path.stat().st_mtime_ns for path in JOB.glob("*.*")) <= (JOB / SUCCESS).stat().st_mtime_ns


@pytest.mark.parametrize(
    "more", [["--treshold", "0.5"], ["--threshold", "7"], ["--in_coords", "absent.star"]]
)
def test_any_failure_is_marked(cli, truth, more):
    assert cli(*PICK, *more).status in (1, 2)
    assert markers() == {FAILURE} and not (JOB / NODES).exists()


def test_an_abort_is_answered(cli, truth):
    JOB.mkdir(parents=True)
    (JOB / ABORT_NOW).touch()
    assert "Aborted" in cli(*PICK).err
    assert [path.name for path in JOB.iterdir()] == [ABORTED]


@needs_relion
@pytest.mark.parametrize(("format", "ending"), [("star", "_autopick.star"), ("box", ".box")])
def test_relion_cuts_centred_particles_from_converted_picks(truth, format, ending):
    folder = "picks" if format == "star" else "picks/Movies"
    convert(truth, folder, format=format, box=32)
    count, offsets = extract("picks", ending)
    assert count == len(truth) and max(offsets) < 0.9


@needs_relion
def test_relions_pipeline_runs_the_picking_job_and_its_particles_go_to_the_classes_job(cli, truth):
    convert(truth.groupby("image").head(8), "ManualPick/job004", format="star")
    Path("ManualPick/job004/coords_suffix_autopick.star").write_text(MICS)
    Path("default_pipeline.star").write_text("data_pipeline_general\n_rlnPipeLineJobCounter 1\n")
    options = {
        "External executable:": f"{sys.executable} -m picksort relion pick",
        "Input micrographs: ": MICS,
        "Input coordinates: ": "ManualPick/job004/coords_suffix_autopick.star",
        "Additional arguments:": "--diameter 120A --method correlation",
    }
    listed = ";".join(f"{name} == {value}" for name, value in options.items())
    run(["relion_pipeliner", "--addJob", "External", "--addJobOptions", listed])
    run(["relion_pipeliner", "--RunJobs", "External/job001/", "--sec_wait_after", "0"])
    pipeline = starfile.read("default_pipeline.star")
    assert pipeline["pipeline_processes"]["rlnPipeLineProcessStatus"].tolist() == [
        2
    ]  # Finished with success.
    assert (
        "External/job001/coords_suffix_autopick.star"
        in pipeline["pipeline_nodes"]["rlnPipeLineNodeName"].tolist()
    )
    count, offsets = extract("External/job001")
    assert count == pytest.approx(len(truth), rel=0.2) and max(offsets) < 1

    done = cli("relion", "classes", "--o", JOB, "--in_parts", "Extract/job006/particles.star", "--count", 2)
    assert done.status == 0 and markers() == {SUCCESS}
    assert starfile.read(JOB / NODES)["rlnPipeLineNodeType"].tolist() == [3, 3, 5]
    run(f"relion_stack_create --i {JOB}/selected.star --o again".split())
    assert len(mrcfile.read("again.mrcs")) > count / 2
