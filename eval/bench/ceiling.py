"""How fast one worker could go if the model cost nothing."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from surespan.backends.base import Hidden, Ids, Output, Stage
from surespan.extractor import Extractor

_SECONDS = 1


@dataclass(frozen=True)
class Ceiling:
    sentences_per_cpu_second: float


class _Replay(Stage):
    """Runs each batch once, and gives the same logits from then on."""

    def __init__(self, real: Stage) -> None:
        self._real = real
        self._known: dict[tuple[int, bytes], Output] = {}
        self.provider = real.provider
        self.is_gpu = real.is_gpu
        self.precision = real.precision
        self.may_pad = real.may_pad
        self.continues = real.continues
        self.max_batch_tokens = real.max_batch_tokens

    def forward(self, pieces: Ids, mask: Ids, hidden: Hidden | None, _single: bool, /) -> Output:
        key = len(pieces), pieces.tobytes()
        if key not in self._known:
            self._known[key] = self._real.forward(pieces, mask, hidden, False)
        return self._known[key]


def measure_ceiling(real: Extractor, texts: Sequence[str]) -> Ceiling:
    """Time everything but the model, by replaying its logits for the same texts."""
    backend = real.backend.with_stages(lambda _, stage: _Replay(stage))
    extractor = Extractor(real.manifest, real.encoder.tokenizer, backend)
    extractor.extract(texts)
    done = 0
    started = time.thread_time()
    while time.thread_time() - started < _SECONDS:
        done += len(extractor.extract(texts))
    return Ceiling(done / (time.thread_time() - started))
