"""The Extractor's steps for many requests at once, with the backend behind one queue."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from surespan.backends.onnx.session import OnnxBackend
from surespan.backends.references import PROBE_TEXTS
from surespan.errors import BackendError, InputError
from surespan.extractor import EncodedTexts, Extractor
from surespan.serving import metrics
from surespan.serving.admission import OverloadedError, ThroughputEstimator
from surespan.serving.batcher import Batcher
from surespan.serving.errors import ApiError, internal_error, overloaded
from surespan.spans import Entity

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Cutting or decoding this much takes about a millisecond, which a change of thread would double.
_INLINE_CHARACTERS = 1_000
# Larger requests take turns on one thread, so that a burst of them holds up no smaller one.
_LARGE_CHARACTERS = 20_000
# Cutting and decoding hold Python's lock, which HTTP needs too. They set the limit on a GPU.
_SHARE_OF_DEADLINE_IN_PYTHON = 0.2


class Engine:
    """It is warm once it is made. `worker` numbers it in the metrics."""

    def __init__(self, extractor: Extractor, *, deadline_seconds: float, worker: int = 0) -> None:
        self.extractor = extractor
        self._deadline = deadline_seconds
        if isinstance(extractor.backend, OnnxBackend):
            extractor.backend.warm_up()
        self._batcher = Batcher(extractor.backend, deadline_seconds=deadline_seconds, worker=worker)
        self._for_large = ThreadPoolExecutor(1)
        self._open_characters = 0
        self._python_pace = ThroughputEstimator(deadline_seconds)
        self._warm_up()
        metrics.record_model(extractor, worker)

    async def extract(
        self, texts: Sequence[str], threshold: float | None, labels: Collection[str] | None
    ) -> Sequence[list[Entity] | ApiError]:
        """As `Extractor.extract`, with a ApiError for a text that fails where others do not.

        Cancelling it drops whatever has not run.
        """
        try:
            self.extractor.check_filters(threshold, labels)
        except InputError as error:
            raise ApiError("invalid_request", str(error)) from None
        found = await self._attempt(texts)
        if isinstance(found, ApiError):
            results = await self._each_alone(texts, found)
        else:
            results = list(found)
        return [
            r if isinstance(r, ApiError) else self.extractor.select(r, threshold, labels)
            for r in results
        ]

    def close(self) -> None:
        self._batcher.close()
        self._for_large.shutdown()

    def _warm_up(self) -> None:
        """A full batch claims the memory, and each step gives a first measure of its speed."""
        extractor, [text] = self.extractor, PROBE_TEXTS[1:2]
        pieces = sum(map(len, extractor.encode([text]).rows))
        texts = [text] * -(-extractor.backend.max_batch_tokens // pieces)
        started = time.thread_time()
        encoded = extractor.encode(texts)
        for scored in encoded.scored(self._batcher.submit(encoded.rows).result()):
            extractor.decode(scored)
        self._python_pace.record(sum(map(len, texts)), time.thread_time() - started)

    async def _each_alone(
        self, texts: Sequence[str], failure: ApiError
    ) -> list[list[Entity] | ApiError]:
        """Find the texts that caused the failure. If all did, it is the request's."""
        worded = [index for index, text in enumerate(texts) if text.strip()]
        if len(worded) < 2:
            raise failure
        attempts = [await self._attempt([text]) for text in texts]
        if all(isinstance(attempts[index], ApiError) for index in worded):
            raise failure
        return [found if isinstance(found, ApiError) else found[0] for found in attempts]

    async def _attempt(self, texts: Sequence[str]) -> list[list[Entity]] | ApiError:
        """A failure is returned, and only a full queue is raised."""
        try:
            with self._holding(sum(map(len, texts))):
                return await self._run(texts)
        except OverloadedError as error:
            cause = "the queue holds all that can be done in time"
            raise overloaded(cause, error.seconds) from None
        except BackendError as error:
            logger.error("%s", error)
            return ApiError("inference_failed", str(error))
        except Exception as error:  # noqa: BLE001 (it is logged, and the client is told)
            return internal_error(error)

    @contextmanager
    def _holding(self, characters: int) -> Iterator[None]:
        seconds = self._python_pace.seconds_for(self._open_characters + characters)
        if self._open_characters and seconds > _SHARE_OF_DEADLINE_IN_PYTHON * self._deadline:
            raise OverloadedError(self._python_pace.seconds_for(characters))
        self._open_characters += characters
        try:
            yield
        finally:
            self._open_characters -= characters

    async def _run(self, texts: Sequence[str]) -> list[list[Entity]]:
        extractor, characters, arrived = self.extractor, sum(map(len, texts)), time.monotonic()

        def encode() -> EncodedTexts:
            if characters > _INLINE_CHARACTERS:
                # A word is at least a piece, so a full queue can refuse before the work of cutting.
                self._batcher.check_room(sum(len(text.split()) for text in texts))
            return extractor.encode(texts)

        def decode() -> list[list[Entity]]:
            found = [extractor.decode(scored) for scored in encoded.scored(logits)]
            for text, entities in zip(texts, found, strict=True):
                metrics.record_text(text, entities)
            return found

        encoded, encoding = await self._compute("encode", encode, characters)
        job = self._batcher.submit(encoded.rows, waited=time.monotonic() - arrived)
        logits = await asyncio.wrap_future(job)
        found, decoding = await self._compute("decode", decode, characters)
        self._python_pace.record(characters, encoding + decoding)
        return found

    async def _compute(self, stage: str, step: Callable[[], T], characters: int) -> tuple[T, float]:
        """The step's result, and the seconds of CPU that it took."""

        def timed() -> tuple[T, float]:
            started = time.thread_time()
            return step(), time.thread_time() - started

        with metrics.STAGE_SECONDS.labels(stage).time():
            if characters <= _INLINE_CHARACTERS:
                return timed()
            pool = self._for_large if characters > _LARGE_CHARACTERS else None
            return await asyncio.get_running_loop().run_in_executor(pool, timed)
