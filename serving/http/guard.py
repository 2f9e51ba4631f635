"""Checks on a request, and an end to work that nobody waits for.

Left alone, BentoML buffers a body of any size, accepts misspelt keys, writes rejected input to its
log, and refuses JSON that `curl -d` sends without a content type. So a posted body never reaches
its routes, which would also add a fifth to the cost of a short request.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from surespan.serving.errors import ApiError, overloaded
from surespan.serving.http.bodies import POSTED, Posted, parse
from surespan.serving.http.locality import check_local
from surespan.serving.http.uploads import Uploads
from surespan.serving.settings import Access, Limits

_CLIENT_GONE = 499
_LINGER_SECONDS = 30
# A kubelet or a load balancer asks these from outside. They tell no more than the open port does.
_PROBES = ("/livez", "/readyz", "/healthz")


class RequestGuard:
    """Middleware for access, routes, limits and the deadline.

    `routes` has each path's methods, and `answer` makes the reply to a checked body.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        routes: Mapping[str, Collection[str]],
        answer: Callable[[Posted], Awaitable[Response]],
        limits: Limits,
        access: Access,
    ) -> None:
        self._app = app
        self._routes = routes
        self._answer = answer
        self._limits = limits
        self._access = access
        self._open = 0
        self._uploads = Uploads(limits)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        incoming = Request(scope, receive).stream()
        try:
            self._check_head(scope)
            if scope["path"] not in POSTED:
                await self._app(scope, receive, send)
                return
            reply = await self._within_limits(scope, incoming, receive)
        except ClientDisconnect:
            # Nobody reads it, but it gives the request its line in the log and its count.
            await Response(status_code=_CLIENT_GONE)(scope, receive, send)
            return
        except ApiError as error:
            response = error.response()
        else:
            await reply(scope, receive, send)
            return
        # Outside the handler, whose traceback holds whatever was read of the body.
        await _refuse(response, self._uploads.in_time(incoming), send)

    def _check_head(self, scope: Scope) -> None:
        path, headers = scope["path"], Headers(scope=scope)
        if self._access.is_closed and path not in _PROBES:
            check_local(scope)
        if path not in self._routes:
            routes = "POST /extract, POST /redact, POST /hf, GET /model or GET /ui"
            raise ApiError("not_found", f"there is no such route. Use {routes}.")
        if scope["method"] not in self._routes[path]:
            allowed = ", ".join(sorted(self._routes[path]))
            message = f"{path} does not take this method. Use {allowed}."
            raise ApiError("method_not_allowed", message, headers={"Allow": allowed})
        # A scraper with a wrong key must notice, and not just miss some series.
        is_locked = path in (*POSTED, "/model", "/models") or (
            path == "/metrics" and "authorization" in headers
        )
        if is_locked and not self._access.allows(headers):
            problem = "wrong" if "authorization" in headers else "missing"
            message = f"the API key is {problem}. Send the header 'Authorization: Bearer KEY'."
            raise ApiError("unauthorized", message, headers={"WWW-Authenticate": "Bearer"})
        # `?threshold=0.9` or `?model=mail` would be ignored, and the client would not know.
        if scope["query_string"] and path in (*POSTED, "/model"):
            advice = POSTED[path][1] if path in POSTED else "GET /models describes each model."
            raise ApiError("invalid_request", f"{path} takes no query in its URL. {advice}")

    async def _within_limits(
        self, scope: Scope, incoming: AsyncIterator[bytes], receive: Receive
    ) -> Response:
        limits, headers = self._limits, Headers(scope=scope)
        if self._open >= limits.max_open_requests:
            raise overloaded(f"{self._open} requests are open, which is the limit", 1)
        self._open += 1
        watch = None
        try:
            async with asyncio.timeout(limits.deadline_seconds) as deadline:
                request = parse(scope["path"], await self._uploads.read(headers, incoming), limits)
                watch = asyncio.create_task(_end_on_disconnect(receive, deadline))
                return await self._answer(request)
        except TimeoutError:
            if watch and watch.done():
                raise ClientDisconnect from None
            message = f"there was no answer within {limits.deadline_seconds} s. Send less at once."
            raise ApiError("deadline", message) from None
        finally:
            self._open -= 1
            if watch:
                watch.cancel()


async def _end_on_disconnect(receive: Receive, deadline: asyncio.Timeout) -> None:
    # With the body read, the only message left to come is the disconnect.
    await receive()
    if not deadline.expired():
        deadline.reschedule(0)


async def _refuse(response: Response, incoming: AsyncIterator[bytes], send: Send) -> None:
    """Answer at once, but stay for the rest of the body.

    Many clients read only when they have sent it all, and would see a reset and not the error.
    """
    start = {"status": response.status_code, "headers": response.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError, ClientDisconnect, ApiError):
        async with asyncio.timeout(_LINGER_SECONDS):
            async for _ in incoming:
                pass
    await send({"type": "http.response.body"})
