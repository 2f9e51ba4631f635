"""Switching to a replaced folder or a moved tag while the server runs."""

import json
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from surespan.artifacts.locate import Location, locate
from surespan.artifacts.manifest import MANIFEST, Manifest, is_edited
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.serving import metrics
from surespan.serving.models import ServedModels
from surespan.serving.sources import PinnedModels, Source

logger = logging.getLogger(__name__)

# A source must look the same twice, this far apart, so that a half-copied one is not loaded.
_SECONDS_BETWEEN_LOOKS = 0.5


class Watcher:
    """A thread that loads a changed model beside the old one, and keeps the old if that fails.

    Args:
        sources: The served models. Those that can change are watched.
        models: This worker's models, among which a changed one is replaced.
        load: Opens a model with the server's settings.
        pins: Where a new model is pinned for restarted workers. None if there is no supervisor.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        models: ServedModels,
        load: Callable[[Location], Extractor],
        pins: PinnedModels | None,
    ) -> None:
        self._models = models
        self._load = load
        self._pins = pins
        self._last_seen = {source: source.state() for source in sources if source.can_change}
        # Empty at first: a worker starts from a pinned model, and its source may have moved on.
        self._last_tried: dict[Source, object] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="surespan-watcher", daemon=True)
        for source in self._last_seen:
            for outcome in ("switched", "refused"):
                metrics.LOADS.labels(source.name, outcome)
        self._thread.start()

    def close(self) -> None:
        """Stop watching, and wait for a switch that has begun."""
        self._stopped.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS):
            for source, before in self._last_seen.items():
                state = source.state()
                self._last_seen[source] = state
                if state == before and state != self._last_tried.get(source):
                    self._try_to_switch(source, state)

    def _try_to_switch(self, source: Source, state: object) -> None:
        self._last_tried[source] = state
        served = self._models.engines[source.name].extractor.model_id
        try:
            self._switch(source)
        except Exception as error:  # noqa: BLE001 (whatever is wrong with it, the old one serves)
            # One that has changed again was still being written, and gets another try.
            if source.state() == state:
                metrics.LOADS.labels(source.name, "refused").inc()
                logger.error("%s is refused, and %s serves on: %s", source.model, served, error)

    def _switch(self, source: Source) -> None:
        location = locate(source.model)
        if not location.is_artifact:
            raise InputError(f"it has no {MANIFEST}. Put a bundle there.")
        path = location.folder / MANIFEST
        if Manifest.read(path) == self._models.engines[source.name].extractor.manifest:
            return
        if is_edited(json.loads(path.read_bytes())):
            raise InputError(f"its {MANIFEST} does not match its checksum. Write it again.")
        pinning: AbstractContextManager[Location] = nullcontext(location)
        if self._pins:
            pinning = self._pins.replacing(source, location)
        with pinning as pinned:
            extractor = self._load(pinned)
            self._models.serve(source.name, extractor)
        metrics.LOADS.labels(source.name, "switched").inc()
        logger.warning("%s is now the model %s.", source.name, extractor.model_id)
