"""Closing connections that never finish a request's headers.

uvicorn times only the silence after a reply, and one byte stops that clock. No middleware sees such
a connection, and a few thousand of them use up the worker's file descriptors.
"""

import asyncio

from surespan.serving.bentoml_compat import HTTP_PROTOCOLS, H11Protocol

# About half of a worker's descriptors. Past it the oldest goes, so that new clients still get in.
MOST_WAITING = 4096


def time_out_headers(seconds: float) -> None:
    """Make the uvicorn that BentoML is about to start wait `seconds` for a request's headers."""

    class TimedProtocol(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._start_timer()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            if self.cycle and not self.cycle.response_complete:
                self._stop_timer()
            elif self not in timers:
                self._start_timer()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_timer()
            super().connection_lost(exc)

        def _start_timer(self) -> None:
            timers[self] = asyncio.get_running_loop().call_later(seconds, self._close)
            if len(timers) > MOST_WAITING:
                next(iter(timers))._close()

        def _stop_timer(self) -> None:
            if timer := timers.pop(self, None):
                timer.cancel()

        def _close(self) -> None:
            self._stop_timer()
            self.transport.close()

    # The connections that owe headers, the oldest first.
    timers: dict[TimedProtocol, asyncio.TimerHandle] = {}
    # BentoML passes no `http` to uvicorn, which then looks up "auto" and takes a class as it is.
    HTTP_PROTOCOLS["auto"] = TimedProtocol  # type: ignore[assignment]
