"""The one hook into uvicorn, for what must happen outside BentoML's application.

`add_asgi_middleware` puts the guard inside BentoML's metrics and access log, which record a path as
it was sent. And no middleware sees a connection that never finishes its headers: uvicorn has no
timeout for them, and a few thousand use up the worker's file descriptors.

BentoML passes no protocol to uvicorn, so we replace the one that uvicorn looks up by default. That
table is undocumented, which is why pyproject.toml bounds uvicorn. tests/serving/test_uploads.py and
test_guards.py fail if the hook stops working.
"""

import asyncio
from functools import cache
from typing import Any

import bentoml
from uvicorn.config import HTTP_PROTOCOLS, Config
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware
from uvicorn.protocols.http.auto import AutoHTTPProtocol
from uvicorn.protocols.http.h11_impl import H11Protocol

from surespan.serving.http.routes import Routes
from surespan.serving.http.scrubber import RequestScrubber
from surespan.serving.http.shedding import LoadShedder
from surespan.serving.settings import Access, Limits

# About half of a worker's descriptors. Past it the oldest goes, so that new clients still get in.
MOST_WAITING = 4096

# The connections that owe headers, the oldest first.
_timers: dict["_TimedProtocol", asyncio.TimerHandle] = {}


def guard_connections(*, routes: Routes, limits: Limits, access: Access) -> None:
    """Give the uvicorn of this service's workers a timeout for headers, and the outer layers.

    Args:
        routes: The service's paths, which alone may reach a log or a metric.
        limits: Has the timeout.
        access: Who is answered.
    """

    @cache
    def application(config: Config) -> Any:
        return with_outer_layers(config, routes=routes, limits=limits, access=access)

    def make_protocol(*, config: Config, **options: Any) -> asyncio.Protocol:
        # A service that depends on ours imports this module too, and keeps its uvicorn as it is.
        if bentoml.server_context.service_name != routes.service_name:
            return AutoHTTPProtocol(config=config, **options)  # type: ignore[call-arg]
        config.loaded_app = application(config)
        # After a large upload, the connection's next requests would inherit its trace.
        config.reset_contextvars = True
        protocol = _TimedProtocol(config=config, **options)
        protocol.header_seconds = limits.read_timeout_seconds
        return protocol

    HTTP_PROTOCOLS["auto"] = make_protocol  # type: ignore[assignment]


def with_outer_layers(config: Config, *, routes: Routes, limits: Limits, access: Access) -> Any:
    """Wrap the application that uvicorn was given. The last layer here sees a request first."""
    app: Any = config.app
    _bypass_bentomls_timeout(app)
    app = RequestScrubber(app, paths=routes.methods)
    app = LoadShedder(app, paths=routes.apis, is_full=_is_full, limits=limits, access=access)
    proxies = config.forwarded_allow_ips
    if access.is_closed:
        # FORWARDED_ALLOW_IPS could let in a stranger whose X-Forwarded-For says 127.0.0.1.
        proxies = ["127.0.0.1", "::1"]
    return ProxyHeadersMiddleware(app, trusted_hosts=proxies)


def _bypass_bentomls_timeout(app: Any) -> None:
    """Leave the deadline to the guard, since no setting turns BentoML's own timeout off.

    BentoML never cancels its timer, which keeps 5 kB of every request until the deadline has
    passed. The layer is found by its private name, so a release without it is left as it is.
    """
    layer = app.middleware_stack
    while inner := getattr(layer, "app", None):
        if type(inner).__name__ == "TimeoutMiddleware":
            layer.app = inner.app
            return
        layer = inner


def _is_full() -> bool:
    return bool(bentoml.get_current_service().models.are_full())


class _TimedProtocol(H11Protocol):
    """Closes a connection whose request has not sent its headers within `header_seconds`."""

    header_seconds: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        has_headers = self.cycle and not self.cycle.response_complete
        if has_headers:
            self._stop_timer()
        elif self not in _timers:
            self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        _timers[self] = asyncio.get_running_loop().call_later(self.header_seconds, self._close)
        if len(_timers) > MOST_WAITING:
            oldest = next(iter(_timers))
            oldest._close()

    def _stop_timer(self) -> None:
        if timer := _timers.pop(self, None):
            timer.cancel()

    def _close(self) -> None:
        self._stop_timer()
        self.transport.close()
