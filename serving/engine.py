"""The Extractor's steps for many requests at once, with the backend behind one queue."""

import asyncio
import logging
import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from surespan.backends.onnx.session import OnnxBackend
from surespan.backends.references import PROBE_TEXTS
from surespan.errors import BackendError, InputError
from surespan.extractor import EncodedTexts, Extractor
from surespan.serving.admission import OverloadedError
from surespan.serving.batcher import Batcher
from surespan.serving.refusals import Refusal
from surespan.spans import Entity

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Cutting or decoding this much takes about a millisecond, which a change of thread would double.
_INLINE_CHARACTERS = 1_000
# Larger requests take turns on one thread, so that a burst of them holds up no smaller one.
_LARGE_CHARACTERS = 20_000


class Engine:
    def __init__(self, extractor: Extractor, *, deadline_seconds: float) -> None:
        self.extractor = extractor
        if isinstance(extractor.backend, OnnxBackend):
            extractor.backend.warm_up()
        self._batcher = Batcher(extractor.backend, deadline_seconds=deadline_seconds)
        self._for_large = ThreadPoolExecutor(1)
        # A full batch claims the memory, and gives the queue its first measure of speed.
        [row, *_] = extractor.encode(PROBE_TEXTS[1:2]).rows
        self._batcher.submit([row] * max(1, extractor.backend.piece_budget // len(row))).result()

    async def extract(
        self, texts: Sequence[str], threshold: float | None, labels: Collection[str] | None
    ) -> list[list[Entity]]:
        """As `Extractor.extract`. Cancelling it drops whatever has not run."""
        extractor, characters = self.extractor, sum(map(len, texts))
        inline = characters <= _INLINE_CHARACTERS

        async def compute(step: Callable[[], T]) -> T:
            if inline:
                return step()
            pool = self._for_large if characters > _LARGE_CHARACTERS else None
            return await asyncio.get_running_loop().run_in_executor(pool, step)

        def encode() -> EncodedTexts:
            if not inline:
                # A word is at least a piece, so a full queue can refuse before the work of cutting.
                self._batcher.check_room(sum(len(text.split()) for text in texts))
            return extractor.encode(texts)

        try:
            extractor.check_filters(threshold, labels)
            encoded = await compute(encode)
            logits = await asyncio.wrap_future(self._batcher.submit(encoded.rows))
        except OverloadedError as error:
            seconds = max(1, math.ceil(error.seconds))
            message = f"the queue holds all that can be done in time. Try again in {seconds} s."
            raise Refusal("overloaded", message, retry_after=seconds) from None
        except BackendError as error:
            logger.error("%s", error)
            raise Refusal("inference_failed", str(error)) from None
        except InputError as error:
            raise Refusal("invalid_request", str(error)) from None
        return await compute(
            lambda: [
                extractor.select(extractor.decode(scored), threshold, labels)
                for scored in encoded.scored(logits)
            ]
        )

    def close(self) -> None:
        self._batcher.close()
        self._for_large.shutdown()
