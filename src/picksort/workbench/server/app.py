"""The application: routes, the page, and how errors are told."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from picksort.core.errors import PicksortError
from picksort.workbench.routes import clean, exchange, images, pick, project, refine, screen, sort
from picksort.workbench.server.guard import Guard
from picksort.workbench.server.jobs import in_plain_words
from picksort.workbench.server.session import Question, Session, reply
from picksort.workbench.store.database import NotSavedError
from picksort.workbench.wording import refusal

PAGE = Path(__file__).parents[1] / "page"


def create_app(session: Session, token: str) -> FastAPI:
    """The workbench of a session, at ``/TOKEN/``."""
    # The Windows registry may say otherwise, which breaks modules.
    mimetypes.add_type("text/javascript", ".js")
    app = FastAPI(openapi_url=None)
    app.state.session = session
    for area in (project, images, pick, sort, clean, refine, screen, exchange):
        app.include_router(area.routes, prefix="/api")
    app.mount("/", StaticFiles(directory=PAGE, html=True))
    for kind in (RequestValidationError, PicksortError, OSError, MemoryError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token)
    return app


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, Question):
        answer, status = {"error": str(error), "button": error.button}, 409
    elif isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        name = next(part for part in reversed(fault["loc"]) if isinstance(part, str))
        answer, status = {"error": refusal(name, fault["msg"])}, 400
    else:
        is_ours = isinstance(error, NotSavedError | OSError | MemoryError)
        answer, status = {"error": in_plain_words(error)}, 507 if is_ours else 400
    response = reply(answer)
    response.status_code = status
    return response
