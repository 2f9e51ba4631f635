"""Reading request bodies within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator

from starlette.datastructures import Headers

from surespan.serving.errors import ApiError, overloaded
from surespan.serving.settings import Limits

# A client that sends a byte now and then is as good as stalled.
_FEWEST_BYTES_A_SECOND = 16_384
# A body up to this size is outside the budget, so large ones cannot shut out the usual request.
_SMALL_BYTES = 65_536


class Uploads:
    """The bodies that one worker is reading."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._budget = max(limits.max_upload_bytes, limits.max_body_bytes)
        self._held = 0

    async def read(self, headers: Headers, chunks: AsyncIterator[bytes]) -> bytes:
        """Return a whole body, or raise ApiError as soon as it passes a limit."""
        self._check_size(int(headers.get("content-length", 0)))
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise ApiError("invalid_request", "the body has a Content-Encoding. Send plain JSON.")
        parts = []
        size = 0
        try:
            async for chunk in self.in_time(chunks):
                parts.append(chunk)
                size += len(chunk)
                self._held += len(chunk)
                self._check_size(size)
                if size > _SMALL_BYTES and self._held > self._budget:
                    raise overloaded("too many large bodies are being sent", 1)
        finally:
            self._held -= size
        return b"".join(parts)

    async def in_time(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Yield the chunks, and raise ApiError if they stop or only trickle."""
        now = asyncio.get_running_loop().time
        seconds = self._limits.read_timeout_seconds
        due = now() + seconds
        while True:
            try:
                async with asyncio.timeout_at(due):
                    chunk = await anext(chunks, b"")
            except TimeoutError:
                message = f"the body stalled for {seconds:g} s. Send it whole, without a pause."
                raise ApiError("read_timeout", message, headers={"Connection": "close"}) from None
            if not chunk:
                return
            yield chunk
            due = min(due + len(chunk) / _FEWEST_BYTES_A_SECOND, now() + seconds)

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_body_bytes:
            raise ApiError(
                "too_large",
                f"the body is over {self._limits.max_body_bytes} bytes. Send fewer texts, of up to "
                f"{self._limits.max_text_characters} characters.",
            )
