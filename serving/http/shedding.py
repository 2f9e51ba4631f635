"""Refusing short requests before any other layer, while the queue is full.

BentoML's layers cost more than all the rest of a refusal. Under a flood they would leave
connections waiting where no limit sees them.
"""

from collections.abc import Callable, Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from surespan.serving import metrics
from surespan.serving.errors import queue_is_full
from surespan.serving.settings import Access, Limits

# No body of this size has more pieces than a short request.
_SHORT_BYTES = 512


class LoadShedder:
    """ASGI middleware that answers 429 to what a full queue would refuse anyway.

    Args:
        app: The layers behind it.
        paths: The routes that run a model.
        is_full: Says whether every model would refuse a short request.
        limits: Has the time after which to try again.
        access: A client without the key is passed on, to get its 401.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        paths: Collection[str],
        is_full: Callable[[], bool],
        limits: Limits,
        access: Access,
    ) -> None:
        self._app = app
        self._paths = paths
        self._is_full = is_full
        self._access = access
        self._refusal = queue_is_full(limits.max_wait_seconds).response()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._would_be_refused(scope):
            metrics.SHED.inc()
            await self._refusal(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _would_be_refused(self, scope: Scope) -> bool:
        runs_a_model = scope.get("method") == "POST" and scope["path"] in self._paths
        if not runs_a_model or not self._is_full():
            return False
        headers = Headers(scope=scope)
        is_short = 0 < int(headers.get("content-length", 0)) <= _SHORT_BYTES
        return is_short and self._access.allows(headers)
