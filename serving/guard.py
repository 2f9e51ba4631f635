"""Checks on a request before BentoML reads it.

Left alone, BentoML buffers a body of any size, accepts misspelt keys, writes rejected input to its
log, and refuses JSON that `curl -d` sends without a content type.
"""

from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surespan.errors import explain
from surespan.serving.refusals import Refusal
from surespan.serving.schemas import ExtractRequest
from surespan.serving.settings import Limits


class RequestGuard:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["method"], scope["path"]) != ("POST", "/extract"):
            await self._app(scope, receive, send)
            return
        try:
            body = await self._read_body(Request(scope, receive))
            self._check(body)
        except ClientDisconnect:
            return
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
            return

        MutableHeaders(scope=scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)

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
