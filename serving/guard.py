"""Checks on a request before BentoML reads it, and an end to work that nobody waits for.

Left alone, BentoML buffers a body of any size, accepts misspelt keys, writes rejected input to its
log, and refuses JSON that `curl -d` sends without a content type.
"""

import asyncio

from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surespan.errors import explain
from surespan.serving.refusals import Refusal
from surespan.serving.schemas import ExtractRequest
from surespan.serving.settings import Limits

_CLIENT_GONE = 499


class RequestGuard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"], scope["path"]) != ("POST", "/extract"):
            await self._app(scope, receive, send)
            return
        seconds = self._limits.deadline_seconds
        try:
            async with asyncio.timeout(seconds):
                body = await self._read_body(Request(scope, receive))
                self._check(body)
                reply = await self._answer(scope, body, receive)
        except TimeoutError:
            late = Refusal(
                "deadline", f"there was no answer within {seconds} s. Send less at once."
            )
            await late.response()(scope, receive, send)
        except ClientDisconnect:
            # Nobody reads it, but BentoML holds a request until its deadline if none is sent.
            await Response(status_code=_CLIENT_GONE)(scope, receive, send)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        else:
            for message in reply:
                await send(message)

    async def _answer(self, scope: Scope, body: bytes, receive: Receive) -> list[Message]:
        """Run the route until it has a reply or the client goes."""
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": body}]
        reply: list[Message] = []
        # With the body read, the only message left to come is the disconnect.
        gone = asyncio.ensure_future(receive())

        async def replay() -> Message:
            return unread.pop() if unread else await asyncio.shield(gone)

        async def hold(message: Message) -> None:
            reply.append(message)

        work = asyncio.ensure_future(self._app(scope, replay, hold))
        try:
            done, _ = await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            gone.cancel()
        if work not in done:
            raise ClientDisconnect
        work.result()
        return reply

    async def _read_body(self, request: Request) -> bytes:
        limit = self._limits.max_body_bytes
        too_large = Refusal("too_large", f"the body is over {limit} bytes. Send fewer texts.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
        return bytes(body)

    def _check(self, body: bytes) -> None:
        try:
            texts = ExtractRequest.model_validate_json(body).texts
        except ValidationError as error:
            raise Refusal(
                "invalid_request",
                f'{explain(error)}. Send {{"texts": ["..."]}}, with threshold, labels and offsets '
                "if you need them.",
            ) from None
        for count, limit, unit in (
            (len(texts), self._limits.max_texts, "texts"),
            (sum(map(len, texts)), self._limits.max_request_characters, "characters"),
        ):
            if count > limit:
                message = f"the request has {count} {unit}, and the limit is {limit}. Split it."
                raise Refusal("too_large", message)
