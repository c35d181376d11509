"""The options ``--workers`` and ``--scheduler``, for the commands that do much per-image work."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from picksort.cli.common import add_options

_OPTIONS = {
    "workers": Annotated[
        int | None,
        typer.Option(metavar="N", help="Share the images between N worker processes on this machine."),
    ],
    "scheduler": Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Share them between the workers of a Dask scheduler."),
    ],
}


def with_cluster_options(command: Callable[..., None]) -> Callable[..., None]:
    """The same command, with the two options."""

    if "workers" in inspect.signature(command).parameters:
        return command

    @wraps(command)
    def wrapped(workers: int | None = None, scheduler: str | None = None, **arguments: Any) -> None:
        if workers is None and scheduler is None:
            return command(**arguments)
        from picksort.execution.cluster import cluster

        with cluster(workers, scheduler):
            return command(**arguments)

    add_options(wrapped, _OPTIONS)
    return wrapped
