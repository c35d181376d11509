import threading
import warnings

import pytest
import uvicorn
from playwright.sync_api import expect

from benchmarks.workbench.driver import LAPTOP, chromium
from picksort.core.notes import SkippedWarning
from picksort.workbench.server.address import listen
from tests.workbench.harness import TOKEN, Client, write_cells, write_micrographs

PATIENCE_MS = 180_000


@pytest.fixture(autouse=True)
def skips_are_notes():
    """As under ``picksort open``, whose page names the images that a job skipped."""
    warnings.simplefilter("ignore", SkippedWarning)


@pytest.fixture
def connect():
    """``connect(folder)`` opens a workbench, which is closed after the test."""
    clients = []
    yield lambda *folders: (clients.append(Client(*folders)), clients[-1])[1]
    for client in clients:
        client.close()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my images"


@pytest.fixture
def truth(folder):
    """Fills the folder with micrographs."""
    return write_micrographs(folder)


@pytest.fixture
def cells(folder):
    """Fills the folder with cells."""
    return write_cells(folder)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as started:
        yield started


@pytest.fixture
def serve(connect):
    """``serve(client)`` gives the address of its page, on a free port of this machine."""
    servers = {}

    def start(client):
        if client not in servers:
            address = listen(0)
            server = uvicorn.Server(uvicorn.Config(client.app, log_level="error", ws="none"))
            thread = threading.Thread(target=server.run, args=([address.listener],))
            thread.start()
            servers[client] = f"http://127.0.0.1:{address.port}/{TOKEN}/", server, thread
        return servers[client][0]

    yield start
    for _, server, thread in servers.values():
        server.should_exit = True
        thread.join()


@pytest.fixture
def visit(browser, serve):
    """``visit(client)`` gives a tab. A script error, an alert or a request elsewhere fails the test."""
    context, faults = browser.new_context(viewport=LAPTOP, reduced_motion="reduce"), []
    context.set_default_timeout(PATIENCE_MS)

    def open_tab(client):
        url, page = serve(client), context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url)
        )
        page.on("response", lambda response: response.status in (404, 500) and faults.append(response.url))
        page.goto(url)
        return page

    yield open_tab
    context.close()
    assert not faults
