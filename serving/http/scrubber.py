"""Taking what a client wrote out of a request before BentoML records it.

BentoML logs the client, the path, the method and the content type, and keeps series for every path
that it sees. So a text sent in a URL would reach both, and each wrong URL would cost memory for
good.
"""

from collections.abc import Collection
from http import HTTPMethod
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

_UNKNOWN_PATH = "/unknown"
# The guard needs to know that there was a query.
_WITHHELD = b"withheld"
# Every body is read as JSON, whatever its type. The tracer logs the others if malformed.
_DROPPED = (b"content-type", b"baggage", b"tracestate")


class RequestScrubber:
    def __init__(self, app: ASGIApp, *, paths: Collection[str]) -> None:
        self._app = app
        self._paths = paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        if scope["type"] == "http":
            path = scope["path"] if scope["path"] in self._paths else _UNKNOWN_PATH
            # Changed in a copy, as the server still needs the real ones.
            scope = {
                **scope,
                "client": _address_only(scope.get("client")),
                "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER",
                "path": path,
                "raw_path": path.encode(),
                "query_string": scope["query_string"] and _WITHHELD,
                "headers": [header for header in scope["headers"] if header[0] not in _DROPPED],
            }
        await self._app(scope, receive, send)


def _address_only(client: tuple[str, int] | None) -> tuple[str, int]:
    """Keep the client only if it is an IP address, since it may come from X-Forwarded-For."""
    host, port = client or ("", 0)
    try:
        # What follows a % in an IPv6 address is free text.
        return str(ip_address(host.partition("%")[0])), port
    except ValueError:
        return "unknown", 0
