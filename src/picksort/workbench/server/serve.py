"""Serving a workbench until the user stops it."""

from contextlib import closing, suppress

import uvicorn
from threadpoolctl import threadpool_limits

from picksort.workbench.project import Workbench
from picksort.workbench.server.address import Address
from picksort.workbench.server.app import create_app
from picksort.workbench.server.session import Session


def serve(bench: Workbench, address: Address) -> None:
    """Answer requests until Ctrl-C, then stop the jobs and close the project."""
    # Answers come from small matrices, while jobs and the browser share the cores: there, BLAS threads only wait
    # for each other. The heavy work is torch's, which keeps its own.
    with threadpool_limits(1, "blas"), closing(Session(bench)) as session, suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            create_app(session, address.token),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=60,
        )
        uvicorn.Server(config).run([address.listener])
