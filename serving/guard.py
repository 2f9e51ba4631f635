"""Access, size, slow clients and load, checked before a request reaches a method."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import bentoml
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surespan.serving.errors import ApiError, overloaded
from surespan.serving.http.bodies import advice, check_body
from surespan.serving.http.locality import check_local
from surespan.serving.http.routes import ABOUT_THE_MODEL, PROBES, Routes
from surespan.serving.http.scrubber import PICKLE
from surespan.serving.http.uploads import Uploads
from surespan.serving.settings import Access, Limits

_CLIENT_GONE = 499
_LINGER_SECONDS = 30
_WATCH_AFTER_SECONDS = 0.2


class Guard:
    """ASGI middleware that refuses what a method must not get, and ends work that nobody awaits.

    Left alone, BentoML buffers a body of any size, writes rejected input to its log, and refuses
    the JSON that `curl -d` sends without a content type.

    Args:
        app: The rest of BentoML's application.
        routes: The paths that exist, and the schemas of the API methods.
        limits: The limits of size and time.
        access: Who is answered.
    """

    def __init__(self, app: ASGIApp, *, routes: Routes, limits: Limits, access: Access) -> None:
        self._app = app
        self._routes = routes
        self._limits = limits
        self._access = access
        self._uploads = Uploads(limits)
        self._open_requests = 0
        # Whether this worker runs behind another service, by `bentoml.depends`.
        self._is_dependency = bentoml.server_context.service_type == "service"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        incoming = Request(scope, receive).stream()
        try:
            self._check_head(scope)
            if scope["path"] not in self._routes.apis:
                # FastAPI's pages take no HEAD. The server leaves out the body for one.
                await self._app({**scope, "method": "GET"}, receive, send)
                return
            reply = await self._answer_in_time(scope, incoming, receive)
        except ClientDisconnect:
            # Nobody reads it, but it gives the request its line in the log and its count.
            await Response(status_code=_CLIENT_GONE)(scope, receive, send)
            return
        except ApiError as error:
            refusal = error.response()
        else:
            for message in reply:
                await send(message)
            return
        # Outside the handler, whose traceback holds whatever was read of the body.
        await _refuse(refusal, self._uploads.in_time(incoming), send)

    def _check_head(self, scope: Scope) -> None:
        # BentoML makes that socket in a private folder, for the services of one bento.
        is_trusted = self._is_dependency and _is_on_unix_socket(scope)
        if self._access.is_closed and not is_trusted and scope["path"] not in PROBES:
            check_local(scope)
        self._check_route(scope["method"], scope["path"])
        if not is_trusted:
            self._check_key(scope["path"], Headers(scope=scope))
        if scope["query_string"]:
            self._refuse_query(scope["path"])

    def _check_route(self, method: str, path: str) -> None:
        if path not in self._routes.methods:
            posted = ", ".join(f"POST {route}" for route in self._routes.apis)
            message = f"there is no such route. Use {posted}, GET /model or GET /ui."
            raise ApiError("not_found", message)
        if method not in self._routes.methods[path]:
            allowed = ", ".join(self._routes.methods[path])
            message = f"{path} does not take this method. Use {allowed}."
            raise ApiError("method_not_allowed", message, headers={"Allow": allowed})

    def _check_key(self, path: str, headers: Headers) -> None:
        has_key = "authorization" in headers
        # A scraper with a wrong key must notice, and not just miss some series.
        is_keyed_scrape = path == "/metrics" and has_key
        needs_key = path in self._routes.apis or path in ABOUT_THE_MODEL or is_keyed_scrape
        if needs_key and not self._access.allows(headers):
            problem = "wrong" if has_key else "missing"
            message = f"the API key is {problem}. Send the header 'Authorization: Bearer KEY'."
            raise ApiError("unauthorized", message, headers={"WWW-Authenticate": "Bearer"})

    def _refuse_query(self, path: str) -> None:
        """Refuse `?threshold=0.9` or `?model=mail`, which would be ignored without a word."""
        if path in self._routes.apis:
            remedy = advice(self._routes.apis[path])
        elif path == "/model":
            remedy = "GET /models describes each model."
        else:
            return
        raise ApiError("invalid_request", f"{path} takes no query in its URL. {remedy}")

    async def _answer_in_time(
        self, scope: Scope, incoming: AsyncIterator[bytes], receive: Receive
    ) -> list[Message]:
        """Read the body and call the method, until the deadline passes or the client leaves."""
        if self._open_requests >= self._limits.max_open_requests:
            raise overloaded(f"{self._open_requests} requests are open, which is the limit", 1)
        seconds = self._limits.deadline_seconds
        watch = _DisconnectWatch(receive)
        self._open_requests += 1
        try:
            async with asyncio.timeout(seconds) as deadline:
                body = await self._uploads.read(Headers(scope=scope), incoming)
                scope = self._check_content(scope, body)
                watch.start(deadline)
                return await self._call_method(scope, body)
        except TimeoutError:
            if watch.client_left:
                raise ClientDisconnect from None
            message = f"there was no answer within {seconds} s. Send less at once."
            raise ApiError("deadline", message) from None
        finally:
            self._open_requests -= 1
            watch.stop()

    def _check_content(self, scope: Scope, body: bytes) -> Scope:
        """Check a body against its method's schema, and return the scope to pass on with it."""
        # Services call their dependencies with pickles, which they have checked by that schema.
        if self._is_dependency and (b"content-type", PICKLE) in scope["headers"]:
            return scope
        check_body(self._routes.apis[scope["path"]], body)
        # With no content type, BentoML reads the body as JSON.
        headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        return {**scope, "headers": headers}

    async def _call_method(self, scope: Scope, body: bytes) -> list[Message]:
        """Return BentoML's reply unsent, so that the deadline cannot cut it in half."""
        messages: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def keep(message: Message) -> None:
            messages.append(message)

        await self._app(scope, receive, keep)
        start, *parts = messages
        content = b"".join(part["body"] for part in parts)
        return [start, {"type": "http.response.body", "body": content}]


def _is_on_unix_socket(scope: Scope) -> bool:
    server = scope.get("server")
    return server is None or server[1] is None


class _DisconnectWatch:
    """Ends a request's deadline at once if its client leaves."""

    def __init__(self, receive: Receive) -> None:
        self.client_left = False
        self._receive = receive
        self._pending: asyncio.TimerHandle | asyncio.Task[None] | None = None

    def start(self, deadline: asyncio.Timeout) -> None:
        """Listen after a delay, since BentoML traces each `receive` and most answers come first."""

        def listen() -> None:
            self._pending = asyncio.create_task(self._wait(deadline))

        self._pending = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, listen)

    def stop(self) -> None:
        if self._pending:
            self._pending.cancel()

    async def _wait(self, deadline: asyncio.Timeout) -> None:
        # With the body read, the only message left to come is the disconnect.
        await self._receive()
        self.client_left = True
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
