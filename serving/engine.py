"""The Extractor's steps for many requests at once, with the backend behind one queue."""

import asyncio
import logging
import math
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from surespan.backends.onnx.session import OnnxBackend
from surespan.backends.references import PROBE_TEXTS
from surespan.errors import BackendError, InputError
from surespan.extractor import Extractor
from surespan.serving.batcher import Batcher, OverloadedError
from surespan.serving.refusals import Refusal
from surespan.spans import Entity

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Cutting or decoding this much takes about a millisecond, which a change of thread would double.
_INLINE_CHARACTERS = 1_000
# Leaves time for decoding, and for a measured speed that was too hopeful.
_SHARE_OF_DEADLINE = 0.8


class Engine:
    def __init__(self, extractor: Extractor, *, deadline_seconds: float) -> None:
        self.extractor = extractor
        if isinstance(extractor.backend, OnnxBackend):
            extractor.backend.warm_up()
        self._batcher = Batcher(
            extractor.backend, most_seconds=_SHARE_OF_DEADLINE * deadline_seconds
        )
        # A full batch claims the memory, and gives the queue its first measure of speed.
        [row, *_] = extractor.encode(PROBE_TEXTS[1:2]).rows
        self._batcher.submit([row] * max(1, extractor.backend.piece_budget // len(row))).result()

    async def extract(
        self, texts: Sequence[str], threshold: float | None, labels: Collection[str] | None
    ) -> list[list[Entity]]:
        """As `Extractor.extract`. Cancelling it drops whatever has not run."""
        extractor, inline = self.extractor, sum(map(len, texts)) <= _INLINE_CHARACTERS

        async def compute(step: Callable[[], T]) -> T:
            return step() if inline else await asyncio.to_thread(step)

        try:
            extractor.check_filters(threshold, labels)
            if not inline:
                # A guess from below, so that a full queue refuses before the work of cutting.
                self._batcher.check_room(sum(text.count(" ") for text in texts) // 2)
            encoded = await compute(lambda: extractor.encode(texts))
            logits = await asyncio.wrap_future(self._batcher.submit(encoded.rows))
        except OverloadedError as error:
            seconds = math.ceil(error.seconds)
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
