from contextlib import closing

from picksort.picking.pick import pick
from picksort.workbench.demo import create_demo_project
from picksort.workbench.project import Workbench
from picksort.workbench.store.store import open_store
from tests.workbench.harness import picks_csv, write_cells, write_micrographs


def test_the_demo_projects_open_filled_and_a_second_run_leaves_them_alone(tmp_path):
    micrographs, cells = tmp_path / "micrographs", tmp_path / "cells"
    truth = {f"micrographs/{name}": xy for name, xy in write_micrographs(micrographs).items()}
    (tmp_path / "truth.csv").write_text(picks_csv(truth))
    (tmp_path / "examples.csv").write_text(picks_csv({name: truth[name][:20] for name in list(truth)[:1]}))
    rows = [f"{name},{label}" for name, label in write_cells(cells, 20).items()]
    (tmp_path / "labels.csv").write_text("\n".join(["image,label", *rows[:12]]))
    model = tmp_path / "picker.safetensors"
    pick(micrographs, tmp_path / "examples.csv", diameter=32, method="correlation", save_model=model)

    assert create_demo_project(tmp_path) == [micrographs, cells]
    with closing(Workbench(micrographs, open_store(micrographs))) as bench:
        assert bench.picking.curve_figures()["average_precision"] > 0.9
        assert bench.cleaning.kept_count() > 100
        bench.editing.set_threshold(0.3)
    create_demo_project(tmp_path)
    with closing(Workbench(micrographs, open_store(micrographs))) as bench:
        assert bench.store.facts.undo().title == "Set the threshold"
    with closing(Workbench(cells, open_store(cells))) as bench:
        assert (len(bench.sorting.labels.of("images")), bench.sorting.plan.features) == (12, "classic")
