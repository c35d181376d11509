def test_the_demo_runs_offline_from_clicks_to_projects(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = cli("demo", tmp_path, "--json")
    assert done.status == 0
    assert done.json["picking"]["f1"] > 0.93
    assert done.json["screen"]["kept"] > 0.5 * done.json["picking"]["picks"]
    assert done.json["screen"]["resolution"] < 0.75 * done.json["screen"]["map"]["start_resolution"]
    assert done.json["screen"]["one_sided"] is False
    assert all((tmp_path / name).is_file() for name in ("picks_preview.png", "screen/report.html", "map.png"))
    assert len(list(tmp_path.glob("*/picksort-project"))) == 2
