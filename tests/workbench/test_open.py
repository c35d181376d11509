import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time

import httpx2
import pytest

from benchmarks.workbench.driver import command
from picksort.workbench.server.address import listen, shown_in_browser
from tests.workbench.harness import picks_csv


def test_killing_the_server_loses_nothing_that_two_tabs_were_told_is_done(folder, truth, connect):
    done, enough = [], threading.Event()

    def click(url, y):
        with (
            httpx2.Client(base_url=url, timeout=120, trust_env=False) as tab,
            contextlib.suppress(httpx2.TransportError),
        ):
            for x in range(0, 700, 5):
                tab.post(
                    "api/pick/images/1/mark", json={"x": x, "y": y, "label": "example"}
                ).raise_for_status()
                done.append([x, y])
                if len(done) >= 30:
                    enough.set()

    with command(folder) as server:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", server.url)
        tabs = [threading.Thread(target=click, args=(server.url, y)) for y in (10, 90)]
        for tab in tabs:
            tab.start()
        assert enough.wait(120)
        server.kill()
        for tab in tabs:
            tab.join()
    saved = connect(folder).get("pick/images/1")["example"]
    assert all(place in saved for place in done)
    assert len(saved) <= len(done) + 2


def test_it_brings_files_in_and_ends_quietly_on_ctrl_c(folder, truth, capfd):
    (folder / "clicks.csv").write_text(picks_csv({"m1.mrc": [[5, 6]]}))
    with command(folder, "--examples", folder / "clicks.csv") as server:
        assert httpx2.get(f"{server.url}api/pick", timeout=120, trust_env=False).json()["examples"] == 1
        server.send_signal(signal.SIGTERM)
        assert server.wait(120) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_a_wrong_folder_or_a_taken_port_is_one_line(cli, tmp_path):
    missing = cli("open", tmp_path / "absent", "--port", 0)
    assert (missing.status, missing.out, "There is no folder" in missing.err) == (1, "", True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = cli("open", tmp_path, "--port", taken.getsockname()[1])
    assert (busy.status, "--port 0" in busy.err, list(tmp_path.iterdir())) == (1, True, [])


def test_it_listens_on_loopback_with_a_new_token_each_time():
    first, second = listen(0), listen(0)
    with first.listener, second.listener:
        assert first.listener.getsockname()[0] == "127.0.0.1"
        assert first.token != second.token


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_browser_gets_the_token_in_a_private_file(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    with shown_in_browser("http://127.0.0.1:1/token/", tmp_path):
        [file] = tmp_path.iterdir()
        while not opened:
            time.sleep(0.01)
        assert (opened, file.stat().st_mode & 0o077) == ([file.as_uri()], 0)
        assert "url=http://127.0.0.1:1/token/" in file.read_text()
    assert not file.exists()


def test_opening_loads_neither_torch_nor_matplotlib():
    code = "import sys, picksort.workbench.server.serve; "
    code += "print(sorted({'torch', 'matplotlib', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
