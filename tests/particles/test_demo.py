from picksort.pipelines.demo.classes import demo_classes


def test_the_demo_reaches_class_averages(project, tmp_path):
    figures = demo_classes(project.picks, 36, tmp_path).figures
    assert figures["ctfs_fitted"] == 3 and figures["particles_kept"] > 0.75 * len(project.picks)
    assert (tmp_path / "classes2d/classes.png").is_file()
