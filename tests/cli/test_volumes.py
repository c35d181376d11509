from benchmarks.volumes.stacks import write_simulated
from picksort.simulate.particles import Specimen
from picksort.simulate.volumes import make_specimen


def test_from_particles_alone_to_a_map_and_its_fsc(cli, tmp_path):
    write_simulated(tmp_path, Specimen(make_specimen("O", sigma=0.04), 24, 17, 8.0, 1.0, shift=0.7), 40)
    refined = cli("refine", tmp_path, "--symmetry", "o", "--out", tmp_path / "refined")
    assert refined.status == 0 and "hand is undetermined" in refined.err

    known = tmp_path / "known"
    built = cli(
        "reconstruct", tmp_path / "posed.star", "--symmetry", "O", "--no-pictures", "--out", known, "--json"
    )
    halves = cli("fsc", known / "half1.mrc", known / "half2.mrc", "--plot", tmp_path / "fsc.png", "--json")
    assert halves.json["fsc"] == built.json["fsc"] and halves.json["resolution"] == built.json["resolution"]
    assert (tmp_path / "fsc.png").is_file() and not (known / "map.png").exists()

    against = cli("fsc", known / "map.mrc", tmp_path / "refined" / "map.mrc", "--align", "--json")
    assert against.json["resolution_at_half"] < 22


def test_errors_are_one_line(cli, tmp_path):
    write_simulated(tmp_path, Specimen(make_specimen(), 16, 12), 4)
    for arguments, message in [
        (("reconstruct", tmp_path), "has no 3D poses"),
        (("refine", tmp_path), "too few particles"),
        (("compare", "a.csv", "--diameter", 20), "two or more"),
        (("compare", "a.csv", "b.csv", "--diameter", 20, "--review", "--keep", "1-3"), "not both"),
    ]:
        done = cli(*arguments, "--out", tmp_path / "out")
        assert done.status == 1 and message in done.err and done.err.count("\n") == 1
    assert not (tmp_path / "out").exists()
