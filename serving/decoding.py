"""Decoding the small requests that are ready together, as most of its cost is for each call."""

import asyncio
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from surespan.backends.routing import Answers
from surespan.extractor import Extraction, Extractor
from surespan.serving import metrics

T = TypeVar("T")
# The results for a request's texts, and its share of the CPU time.
Finished = tuple[list[T], float]


@dataclass(frozen=True, slots=True)
class _Request:
    extraction: Extraction[Any]
    job: Future[Answers]
    answer: asyncio.Future[Finished[Any]]


class SharedDecoding:
    """Runs on the event loop, and waits for nothing but the end of the loop's present turn."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._ready: list[_Request] = []
        self._lock = threading.Lock()

    async def finish(self, extraction: Extraction[T], job: Future[Answers]) -> Finished[T]:
        """Wait for the job of an extraction's rows, and decode it. Cancelling drops the job."""
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[Finished[T]] = loop.create_future()

        def on_done(_: object) -> None:
            with self._lock:
                self._ready.append(_Request(extraction, job, answer))
                if len(self._ready) == 1 and not loop.is_closed():
                    loop.call_soon_threadsafe(self._flush)

        job.add_done_callback(on_done)
        try:
            return await answer
        finally:
            job.cancel()

    def _flush(self) -> None:
        with self._lock:
            ready, self._ready = self._ready, []
        waiting = []
        for request in ready:
            if request.answer.cancelled():
                continue
            if error := request.job.exception():
                request.answer.set_exception(error)
            else:
                waiting.append(request)
        if waiting:
            self._decode(waiting)

    def _decode(self, requests: Sequence[_Request]) -> None:
        """Decode requests together. If that fails, decode each alone, so that only one fails."""
        started = time.perf_counter()
        cpu_started = time.thread_time()
        with_answers = [(request.extraction, request.job.result()) for request in requests]
        try:
            found = self._extractor.finish_all(with_answers)
        except Exception as error:  # noqa: BLE001 (it goes to the request that caused it)
            if len(requests) == 1:
                requests[0].answer.set_exception(error)
            else:
                for request in requests:
                    self._decode([request])
            return
        seconds = time.perf_counter() - started
        cpu_share = (time.thread_time() - cpu_started) / len(requests)
        for request, results in zip(requests, found, strict=True):
            metrics.STAGE_SECONDS["decode"].observe(seconds)
            request.answer.set_result((results, cpu_share))
