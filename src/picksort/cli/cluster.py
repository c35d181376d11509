"""The options ``--workers`` and ``--scheduler``, for the commands that do much per-image work."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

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

    @wraps(command)
    def wrapped(workers: int | None = None, scheduler: str | None = None, **arguments: Any) -> None:
        if workers is None and scheduler is None:
            return command(**arguments)
        from picksort.workflows.cluster import cluster

        with cluster(workers, scheduler):
            return command(**arguments)

    signature = inspect.signature(command)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _OPTIONS.items()
    ]
    wrapped.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {**command.__annotations__, **_OPTIONS}
    return wrapped
