"""Decoding the small requests that are ready together. One sentence costs as much as twenty."""

import asyncio
import time
from collections.abc import Sequence

from surespan.backends.base import Logits
from surespan.extractor import Extraction, Extractor
from surespan.serving import metrics
from surespan.spans import Entity

# The entities of a request's texts, and its share of the CPU time.
Finished = tuple[list[list[Entity]], float]
_Waiting = tuple[Extraction, list[Logits], asyncio.Future[Finished]]


class SharedDecoding:
    """Runs on the event loop, and waits for nothing but the end of the loop's present turn."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._waiting: list[_Waiting] = []

    def finish(self, extraction: Extraction, logits: list[Logits]) -> asyncio.Future[Finished]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        future: asyncio.Future[Finished] = loop.create_future()
        self._waiting.append((extraction, logits, future))
        return future

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._decode([own for own in waiting if not own[2].cancelled()])

    def _decode(self, waiting: Sequence[_Waiting]) -> None:
        started, cpu = time.perf_counter(), time.thread_time()
        try:
            found = self._extractor.finish_all([own[:2] for own in waiting])
        except Exception as error:  # noqa: BLE001 (it goes to the request that caused it)
            if len(waiting) == 1:
                waiting[0][2].set_exception(error)
            else:
                for own in waiting:
                    self._decode([own])
            return
        seconds, cpu = time.perf_counter() - started, time.thread_time() - cpu
        for (_, _, future), entities in zip(waiting, found, strict=True):
            metrics.STAGE_SECONDS["decode"].observe(seconds)
            future.set_result((entities, cpu / len(waiting)))
