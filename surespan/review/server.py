"""Serving a review's page on loopback, to the one browser that was given its address."""

import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel
from starlette.middleware.trustedhost import TrustedHostMiddleware

from surespan.errors import InputError
from surespan.io.json_rows import to_json
from surespan.io.pages import page_and_policy
from surespan.review.advice import Advisor
from surespan.review.questions import Questions, Reply, StaleReplyError

_LOOPBACK = "127.0.0.1"
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin"}


class _Answer(BaseModel):
    number: int
    reply: Reply
    version: str | None = None


def _same_origin(request: Request) -> None:
    page_origin = f"http://{request.url.netloc}"
    if request.headers.get("origin", page_origin) != page_origin:
        raise HTTPException(403, "only the review's own page may use it.")


def serve_page(
    questions: Questions, advisor: Advisor, *, port: int, open_page: Callable[[str], object]
) -> None:
    """Serve until the page says that it is finished, or until Ctrl-C.

    Args:
        questions: The review, which saves each reply.
        advisor: Suggests the command that the page shows at the end.
        port: On loopback, or 0 for any that is free.
        open_page: Is called with the page's address, in a thread of its own.
    """
    # Every route lies under it, so no other page or user of this machine can read or answer.
    secret = secrets.token_urlsafe(24)
    app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=[Depends(_same_origin)])
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))

    def state() -> Response:
        body = to_json(questions.state(advisor))
        return Response(body, media_type="application/json", headers=_PRIVATE)

    @app.exception_handler(OSError)
    @app.exception_handler(InputError)
    async def failed(_: Request, error: Exception) -> Response:
        return Response(to_json({"detail": str(error)}), 500, media_type="application/json")

    # The routes are coroutines so that they run one at a time.
    @app.get(f"/{secret}/")
    async def show() -> HTMLResponse:
        page, policy = page_and_policy(Path(__file__).with_name("review.html"))
        policy += "; frame-ancestors 'none'"
        return HTMLResponse(page, headers={"Content-Security-Policy": policy, **_PRIVATE})

    @app.get(f"/{secret}/state")
    async def get_state() -> Response:
        return state()

    @app.post(f"/{secret}/answer")
    async def answer(given: _Answer) -> Response:
        if not 0 <= given.number < len(questions):
            raise HTTPException(422, f"there is no question {given.number}.")
        try:
            questions.reply(given.number, given.reply, given.version)
        except StaleReplyError:
            raise HTTPException(409, "the review has gone on in another tab.") from None
        return state()

    @app.post(f"/{secret}/finish")
    async def finish() -> dict[str, Any]:
        server.should_exit = True
        return {}

    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error}. Give another --port.") from None
    with listener, suppress(KeyboardInterrupt):
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{secret}/"
        # Starting a browser can block for as long as it runs.
        threading.Thread(target=open_page, args=(address,), daemon=True).start()
        server.run([listener])
