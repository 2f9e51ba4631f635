"""Taking what a client wrote out of a request before BentoML records it.

BentoML logs the client, the path, the method and the content type, and keeps series for every path
that it sees. So a text sent in a URL would reach both, and each wrong URL would cost memory for
good.
"""

from collections.abc import Collection
from functools import lru_cache
from http import HTTPMethod
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

# The content type in which BentoML's services call their dependencies.
PICKLE = b"application/vnd.bentoml+pickle"
_KNOWN_CONTENT_TYPES = (b"application/json", PICKLE)
# The tracer logs these if they are malformed.
_TRACE_HEADERS = (b"baggage", b"tracestate")


class RequestScrubber:
    """ASGI middleware that replaces all free text that BentoML would record.

    Args:
        app: BentoML's application.
        paths: The paths that may be recorded. Any other becomes `/unknown`.
    """

    def __init__(self, app: ASGIApp, *, paths: Collection[str]) -> None:
        self._app = app
        self._paths = paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http":
            await self._app(self._scrubbed(scope), receive, send)
        else:
            await self._app(scope, receive, send)

    def _scrubbed(self, original: Scope) -> Scope:
        # A copy, as the server still needs the real values.
        scope = dict(original)
        if scope["path"] not in self._paths:
            scope["path"] = "/unknown"
        scope["raw_path"] = scope["path"].encode()
        if scope["method"] not in HTTPMethod.__members__:
            scope["method"] = "OTHER"
        if scope["query_string"]:
            # The guard needs to know that there was one.
            scope["query_string"] = b"withheld"
        host, port = scope.get("client") or ("", 0)
        scope["client"] = _address_only(host), port
        scope["headers"] = _harmless_headers(scope["headers"])
        return scope


def _harmless_headers(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    kept = []
    for name, value in headers:
        is_unknown_type = name == b"content-type" and value not in _KNOWN_CONTENT_TYPES
        if not is_unknown_type and name not in _TRACE_HEADERS:
            kept.append((name, value))
    return kept


@lru_cache(maxsize=64)
def _address_only(host: str) -> str:
    """Keep the client only if it is an IP address, since it may come from X-Forwarded-For."""
    # What follows a % in an IPv6 address is free text.
    address, _, _ = host.partition("%")
    try:
        return str(ip_address(address))
    except ValueError:
        return "unknown"
