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
from surespan.serving.settings import Limits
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
    """Schedules the work of one model for many requests. It is warm once it is made.

    Args:
        extractor: The model.
        limits: The sizes that a request may have, its deadline and its longest wait.
        worker: The worker's number in metrics, from 0.
        on_lost: Called when the device will run nothing more in this process.
        device: The cores or the GPU, which the models of a worker share.
        name: The model's name in metrics.
        is_default: Whether it answers the requests that name no model.
    """

    def __init__(
        self,
        extractor: Extractor,
        limits: Limits,
        *,
        worker: int = 0,
        on_lost: Callable[[], None] = lambda: None,
        device: SharedDevice | None = None,
        name: str = "default",
        is_default: bool = True,
    ) -> None:
        self.extractor = extractor
        self._limits = limits
        self._on_lost = on_lost
        self._batcher = Batcher(
            extractor.backend,
            deadline_seconds=limits.deadline_seconds,
            max_wait_seconds=limits.max_wait_seconds,
            device=device,
            name=name,
        )
        self._shared_decoding = SharedDecoding(extractor)
        self._thread_for_large = ThreadPoolExecutor(1)
        self._open_characters = 0
        self._python_speed = ThroughputEstimator(limits.deadline_seconds)
        try:
            self._warm_up()
        except BaseException:
            self.close()
            raise
        # Only now, so that the metrics leave the warm-up out.
        self._batcher.stage_names = [stage.name for stage in extractor.manifest.stages]
        self._observe = metrics.Traffic(extractor, worker, name, is_default=is_default).record

    async def extract(
        self,
        texts: Sequence[str],
        *,
        threshold: float | None = None,
        labels: Collection[str] | None = None,
        near_misses: bool = False,
    ) -> Sequence[list[Entity] | ApiError]:
        """Do `Extractor.extract`, with its arguments. Cancelling drops whatever has not run.

        Returns:
            The entities of each text, or an ApiError for one that fails where others do not.

        Raises:
            ApiError: The request is wrong or too large, the queue is full, or every text failed.
        """
        with _as_invalid_request():
            select = self.extractor.selector(threshold, labels, near_misses=near_misses)
        return await self._answer(texts, select)

    async def redact(
        self,
        texts: Sequence[str],
        *,
        labels: Collection[str] | None = None,
        keep: Collection[str] | None = None,
        style: Style = "label",
    ) -> Sequence[Redacted | ApiError]:
        """Do `Extractor.redact`, with its arguments, and with the errors of `extract`."""
        with _as_invalid_request():
            mask = self.extractor.redactor(labels, keep=keep, style=style, threshold=None)
        return await self._answer(texts, mask)

    async def _answer(self, texts: Sequence[str], last_step: LastStep[T]) -> list[T | ApiError]:
        """Give a text that is too long its error, and run the others."""
        self._limits.check_request(texts)
        errors = [self._limits.too_long(text) for text in texts]
        accepted = [text for text, error in zip(texts, errors, strict=True) if error is None]
        found = iter(await self._isolating_failures(accepted, last_step))
        results: list[T | ApiError] = []
        for error in errors:
            if error is None:
                results.append(next(found))
            else:
                results.append(error)
        return results

    async def _isolating_failures(
        self, texts: Sequence[str], last_step: LastStep[T]
    ) -> Sequence[T | ApiError]:
        """Run texts together. If that fails, run each alone to find those that caused it."""
        together = await self._attempt(texts, last_step)
        if not isinstance(together, ApiError):
            return together
        texts_with_words = sum(1 for text in texts if text.strip())
        if texts_with_words < 2:
            raise together
        results: list[T | ApiError] = []
        any_answered = False
        for text in texts:
            alone = await self._attempt([text], last_step)
            if isinstance(alone, ApiError):
                results.append(alone)
                continue
            results.append(alone[0])
            if text.strip():
                any_answered = True
        if not any_answered:
            raise together
        return results

    @property
    def is_full(self) -> bool:
        """Whether a short request would be refused at once."""
        return self._batcher.is_full

    def close(self) -> None:
        """Finish the requests that were accepted, and stop the threads."""
        self._batcher.close()
        self._thread_for_large.shutdown()

    def _warm_up(self) -> None:
        """Claim the memory of a full batch, and take a first measure of each step's speed."""
        backend = self.extractor.backend
        text = PROBE_TEXTS[1]
        for stage in {*backend.stages, *self.extractor.for_masking.backend.stages}:
            stage.warm_up()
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
        arrived = time.monotonic()
        is_alone = self._open_characters == characters
        python_seconds = self._python_speed.seconds_for(self._open_characters)
        allowed_seconds = _SHARE_OF_DEADLINE_IN_PYTHON * self._limits.deadline_seconds
        if not is_alone and python_seconds > allowed_seconds:
            raise OverloadedError(self._python_speed.seconds_for(characters))

        model = self.extractor.answering(last_step.query)

        def encode() -> Extraction[T]:
            if characters > _INLINE_CHARACTERS:
                # A word is at least a piece, so a full queue can refuse before the work of cutting.
                self._batcher.check_room(sum(len(text.split()) for text in texts))
            return Extraction(self.extractor, model.encode(texts), last_step, self._observe)

        extraction, encoding = await self._compute("encode", encode, characters)
        waited = time.monotonic() - arrived
        job = self._batcher.submit(extraction.rows, routed_as=model.backend, waited=waited)
        if characters <= _INLINE_CHARACTERS:
            found, decoding = await self._shared_decoding.finish(extraction, job)
        else:
            decode = partial(extraction.finish, await asyncio.wrap_future(job))
            found, decoding = await self._compute("decode", decode, characters)
        self._python_speed.record(characters, encoding + decoding)
        return found

    async def _compute(self, stage: str, step: Callable[[], T], characters: int) -> tuple[T, float]:
        """Return the step's result, and the seconds of CPU that it took."""

        def timed() -> tuple[T, float]:
            started = time.thread_time()
            return step(), time.thread_time() - started

        with metrics.STAGE_SECONDS[stage].time():
            if characters <= _INLINE_CHARACTERS:
                return timed()
            pool = self._thread_for_large if characters > _LARGE_CHARACTERS else None
            return await asyncio.get_running_loop().run_in_executor(pool, timed)


@contextmanager
def _as_invalid_request() -> Iterator[None]:
    """Refuse wrong arguments before admission, so that what can never succeed is not retried."""
    try:
        yield
    except InputError as error:
        raise ApiError("invalid_request", str(error)) from None
