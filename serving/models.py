"""The models of a worker by name, each of which can be replaced between requests."""

import gc
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from surespan.backends.onnx.cpus import inference_threads, return_freed_memory
from surespan.extractor import Extractor
from surespan.serving import metrics
from surespan.serving.device import SharedDevice
from surespan.serving.engine import Engine
from surespan.serving.errors import ApiError
from surespan.serving.settings import Limits

_SECONDS_TO_LET_GO = 0.2


class ServedModels:
    """An engine for each name. The first is the default.

    Args:
        limits: The limits of each engine.
        worker: The worker's number in metrics, from 0.
        on_lost: Called when the device will run nothing more in this process.
    """

    def __init__(self, limits: Limits, *, worker: int, on_lost: Callable[[], None]) -> None:
        self.engines: dict[str, Engine] = {}
        self._limits = limits
        self._worker = worker
        self._on_lost = on_lost
        self._device = SharedDevice(inference_threads(), worker)
        self._gauges = metrics.ModelGauges(worker)
        self._requests: Counter[Engine] = Counter()
        self._changed = threading.Condition()

    @property
    def default(self) -> Engine:
        return next(iter(self.engines.values()))

    def are_full(self) -> bool:
        """Say whether every model would refuse a short request."""
        return all(engine.is_full for engine in self.engines.values())

    @contextmanager
    def using(self, name: str | None) -> Iterator[Engine]:
        """Give the model of that name, or the default, and keep it open until the block ends."""
        if name is not None and name not in self.engines:
            known = ", ".join(self.engines)
            raise ApiError(
                "invalid_request", f"no model is named {name!r:.60}. Choose from {known}."
            )
        with self._changed:
            engine = self.default if name is None else self.engines[name]
            self._requests[engine] += 1
        try:
            yield engine
        finally:
            with self._changed:
                self._requests[engine] -= 1
                self._changed.notify_all()

    def serve(self, name: str, extractor: Extractor) -> None:
        """Warm a model, and give it the name. One that had it is freed when its requests end."""
        default_name = next(iter(self.engines), name)
        engine = Engine(
            extractor,
            self._limits,
            worker=self._worker,
            on_lost=self._on_lost,
            device=self._device,
            name=name,
            is_default=name == default_name,
        )
        with self._changed:
            old = self.engines.get(name)
            self.engines[name] = engine
        self._gauges.show(name, extractor)
        if old:
            # In a list, as the thread would keep its arguments until it ends.
            threading.Thread(target=self._retire, args=([old],), daemon=True).start()
        else:
            _settle()

    def close(self) -> None:
        for engine in self.engines.values():
            engine.close()

    def _retire(self, old: list[Engine]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._requests[old[0]])
            del self._requests[old[0]]
        old.pop().close()
        # Its last request needs a moment to let go of it.
        time.sleep(_SECONDS_TO_LET_GO)
        _settle()


def _settle() -> None:
    """Free what can be. What is left stays, so the collector need not walk it again under load."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    return_freed_memory()
