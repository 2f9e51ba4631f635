"""Extraction for many requests at once, with the backend behind one queue."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from surespan.backends.references import PROBE_TEXTS
from surespan.errors import BackendError, DeviceLostError, InputError, SlowPatternError
from surespan.extractor import Extraction, Extractor, LastStep
from surespan.redaction import Redacted, Style
from surespan.serving import metrics
from surespan.serving.admission import OverloadedError, ThroughputEstimator
from surespan.serving.batcher import Batcher
from surespan.serving.decoding import SharedDecoding
from surespan.serving.device import SharedDevice
from surespan.serving.errors import ApiError, internal_error, queue_is_full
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
    """Schedules an Extractor's work. It is warm once made, and `worker` numbers it in metrics.

    `on_lost` is called when the device will run nothing more in this process. The models of a
    worker share a `device`, and metrics know each by its `name`.
    """

    def __init__(
        self,
        extractor: Extractor,
        *,
        deadline_seconds: float,
        max_wait_seconds: float = math.inf,
        worker: int = 0,
        on_lost: Callable[[], None] = lambda: None,
        device: SharedDevice | None = None,
        name: str = "default",
        is_default: bool = True,
    ) -> None:
        self.extractor, self._on_lost = extractor, on_lost
        self._deadline = deadline_seconds
        self._batcher = Batcher(
            extractor.backend,
            deadline_seconds=deadline_seconds,
            max_wait_seconds=max_wait_seconds,
            device=device,
            name=name,
        )
        self._small = SharedDecoding(extractor)
        self._for_large = ThreadPoolExecutor(1)
        self._open_characters = 0
        self._python_speed = ThroughputEstimator(deadline_seconds)
        try:
            self._warm_up()
        except BaseException:
            self.close()
            raise
        self._observe = metrics.Traffic(extractor, worker, name, is_default=is_default).record

    async def extract(
        self,
        texts: Sequence[str],
        threshold: float | None,
        labels: Collection[str] | None,
        *,
        near_misses: bool = False,
    ) -> Sequence[list[Entity] | ApiError]:
        """As `Extractor.extract`, with an ApiError for a text that fails where others do not.

        Cancelling it drops whatever has not run.
        """
        with _as_invalid_request():
            select = self.extractor.selector(threshold, labels, near_misses=near_misses)
        return await self._answer(texts, select)

    async def redact(
        self,
        texts: Sequence[str],
        labels: Collection[str] | None,
        style: Style,
        keep: Collection[str] | None = None,
    ) -> Sequence[Redacted | ApiError]:
        """As `Extractor.redact`, in the way of `extract`."""
        with _as_invalid_request():
            mask = self.extractor.redactor(labels, keep=keep, style=style, threshold=None)
        return await self._answer(texts, mask)

    async def _answer(self, texts: Sequence[str], last_step: LastStep[T]) -> Sequence[T | ApiError]:
        found = await self._attempt(texts, last_step)
        if not isinstance(found, ApiError):
            return found
        # Find the texts that caused the failure. If all did, it is the request's.
        worded = [index for index, text in enumerate(texts) if text.strip()]
        if len(worded) < 2:
            raise found
        attempts = [await self._attempt([text], last_step) for text in texts]
        if all(isinstance(attempts[index], ApiError) for index in worded):
            raise found
        return [alone if isinstance(alone, ApiError) else alone[0] for alone in attempts]

    @property
    def is_full(self) -> bool:
        return self._batcher.is_full

    def close(self) -> None:
        self._batcher.close()
        self._for_large.shutdown()

    def _warm_up(self) -> None:
        """A full batch claims the memory, and each step gives a first measure of its speed."""
        backend, text = self.extractor.backend, PROBE_TEXTS[1]
        backend.warm_up()
        pieces = sum(map(len, self.extractor.start([text]).rows))
        texts = [text] * math.ceil(backend.max_batch_tokens / pieces)
        started = time.thread_time()
        extraction = self.extractor.start(texts)
        extraction.finish(self._batcher.submit(extraction.rows).result())
        self._python_speed.record(sum(map(len, texts)), time.thread_time() - started)

    async def _attempt(self, texts: Sequence[str], last_step: LastStep[T]) -> list[T] | ApiError:
        """Return a failure to run, and raise only a full queue."""
        characters = sum(map(len, texts))
        self._open_characters += characters
        try:
            return await self._run(texts, last_step, characters)
        except OverloadedError as error:
            raise queue_is_full(error.seconds) from None
        except BackendError as error:
            logger.error("%s", error)
            if isinstance(error, DeviceLostError):
                self._on_lost()
            return ApiError("inference_failed", str(error))
        except SlowPatternError as error:
            logger.error("%s", error)
            return ApiError("inference_failed", "a rule took too long. The log says which.")
        except Exception as error:  # noqa: BLE001 (it is logged, and the client is told)
            return internal_error(error)
        finally:
            self._open_characters -= characters

    async def _run(self, texts: Sequence[str], last_step: LastStep[T], characters: int) -> list[T]:
        arrived, seconds_for = time.monotonic(), self._python_speed.seconds_for
        limit = _SHARE_OF_DEADLINE_IN_PYTHON * self._deadline
        if self._open_characters > characters and seconds_for(self._open_characters) > limit:
            raise OverloadedError(seconds_for(characters))

        def encode() -> Extraction[T]:
            if characters > _INLINE_CHARACTERS:
                # A word is at least a piece, so a full queue can refuse before the work of cutting.
                self._batcher.check_room(sum(len(text.split()) for text in texts))
            return Extraction(
                self.extractor, self.extractor.encode(texts), last_step, self._observe
            )

        extraction, encoding = await self._compute("encode", encode, characters)
        job = self._batcher.submit(extraction.rows, waited=time.monotonic() - arrived)
        if characters <= _INLINE_CHARACTERS:
            found, decoding = await self._small.finish(extraction, job)
        else:
            decode = partial(extraction.finish, await asyncio.wrap_future(job))
            found, decoding = await self._compute("decode", decode, characters)
        self._python_speed.record(characters, encoding + decoding)
        return found

    async def _compute(self, stage: str, step: Callable[[], T], characters: int) -> tuple[T, float]:
        """The step's result, and the seconds of CPU that it took."""

        def timed() -> tuple[T, float]:
            started = time.thread_time()
            return step(), time.thread_time() - started

        with metrics.STAGE_SECONDS[stage].time():
            if characters <= _INLINE_CHARACTERS:
                return timed()
            pool = self._for_large if characters > _LARGE_CHARACTERS else None
            return await asyncio.get_running_loop().run_in_executor(pool, timed)


@contextmanager
def _as_invalid_request() -> Iterator[None]:
    """Arguments are checked before admission, so that what can never succeed is not retried."""
    try:
        yield
    except InputError as error:
        raise ApiError("invalid_request", str(error)) from None
