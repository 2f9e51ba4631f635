"""The model's share of a job on Ray Data. Reading, writing and the journal stay on the driver.

Workers get the same chunks as one process would, so the answers, their order and resuming are
the same, and the cluster needs no shared storage.
"""

import json
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import ray
import ray.data
from ray.data.exceptions import ExecutionTimeoutError
from ray.exceptions import RayError

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import MANIFEST
from surespan.backends.base import Device
from surespan.backends.onnx.provider import Provider
from surespan.bulk.answers import answer, pack, unpack
from surespan.bulk.rows import Answer, Chunk
from surespan.confidence.efforts import Effort
from surespan.decoder import ENTITIES, Query
from surespan.errors import InputError, SurespanError
from surespan.extractor import Extractor

logger = logging.getLogger(__name__)

# Chunks for each worker in a round. The driver holds a round's rows, and each round starts its
# workers anew, so a round should take minutes.
_ROUND_ON_A_CORE = 16
_ROUND_ON_A_GPU = 128


@dataclass(frozen=True)
class _Model:
    """A bundle for workers. `files` are in the object store, for one that lacks `folder`."""

    folder: Path
    manifest: bytes
    files: dict[str, "ray.ObjectRef[bytes]"]
    device: Device
    precision: str
    effort: Effort
    model_id: str
    query: Query


class RayEngine:
    """An `AnswerChunks` that runs on the cluster that this process has joined.

    Args:
        location: The bundle.
        extractor: That bundle on the driver, at the workers' precision.
        query: What to ask the model.
        provider: What runs the graphs. Each worker has one core, or one GPU if it needs that.
        workers: The most to run. None is as many as the cluster has room for.
    """

    def __init__(
        self,
        location: Location,
        extractor: Extractor,
        query: Query = ENTITIES,
        *,
        provider: Provider,
        workers: int | None,
    ) -> None:
        self._on_gpu = provider.is_gpu
        resource, self._round = "CPU", _ROUND_ON_A_CORE
        if provider.is_gpu:
            resource, self._round = "GPU", _ROUND_ON_A_GPU
        available = int(ray.cluster_resources().get(resource, 0))
        if workers is None and not available:
            raise InputError(
                f"the Ray cluster has no {resource} now. Add a node that has, or give --workers "
                "if the cluster grows on demand."
            )
        self._workers = workers or available
        folder = location.folder.resolve()
        files = {name: ray.put((folder / name).read_bytes()) for name in extractor.manifest.files}
        self._model = _Model(
            folder=folder,
            manifest=(folder / MANIFEST).read_bytes(),
            files=files,
            device=provider.device,
            precision=extractor.backend.precision,
            effort=extractor.manifest.effort,
            model_id=extractor.model_id,
            query=query,
        )
        logger.info("Running on Ray, with up to %d workers on a %s each.", self._workers, resource)

    def __call__(self, chunks: Iterator[Chunk]) -> Iterator[tuple[Chunk, list[Answer]]]:
        while held := list(islice(chunks, self._workers * self._round)):
            try:
                replies = self._replies(held)
                for number, (chunk, reply) in enumerate(zip(held, replies, strict=True)):
                    if reply["failure"]:
                        raise InputError(f"on a Ray worker: {reply['failure']}")
                    assert reply["number"] == number
                    yield chunk, unpack(reply["answers"].encode(), chunk.texts)
            except (RayError, ExecutionTimeoutError) as error:
                cause = str(error).strip().rpartition("\n")[2][:300]
                raise InputError(
                    f"the job failed on Ray ({cause}). Check that each node has this version of "
                    "surespan and enough memory, and run the command again."
                ) from None
            held.clear()

    def _replies(self, chunks: list[Chunk]) -> Iterator[dict[str, Any]]:
        # As JSON, since Arrow's strings cannot hold a lone surrogate.
        items = [{"number": n, "texts": json.dumps(chunk.texts)} for n, chunk in enumerate(chunks)]
        dataset = ray.data.from_items(items, override_num_blocks=len(items))
        dataset.context.execution_options.preserve_order = True
        dataset.context.enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        # A pool that may be smaller still runs when other jobs hold some of the cluster.
        pool = ray.data.ActorPoolStrategy(
            min_size=1,
            initial_size=min(self._workers, len(items)),
            max_size=self._workers,
            max_tasks_in_flight_per_actor=2,
        )
        answered = dataset.map(
            _Worker,
            fn_constructor_args=(self._model,),
            compute=pool,
            num_cpus=1,
            num_gpus=int(self._on_gpu),
        )
        batches: Iterable[Any] = answered.iter_batches(
            batch_size=None, batch_format="pyarrow", prefetch_batches=0
        )
        for batch in batches:
            yield from batch.to_pylist()


class _Worker:
    def __init__(self, model: _Model) -> None:
        os.environ["SURESPAN_THREADS"] = "1"
        self._model = model
        self._extractor: Extractor | None = None

    def __call__(self, item: dict[str, Any]) -> dict[str, Any]:
        """Answer a chunk. Our errors go back as data, as Ray would wrap them in tracebacks."""
        reply = {"number": item["number"], "answers": "", "failure": ""}
        try:
            if self._extractor is None:
                self._extractor = _load(self._model)
            answers = answer(self._extractor, json.loads(item["texts"]), self._model.query)
            reply["answers"] = pack(answers).decode()
        except SurespanError as error:
            reply["failure"] = str(error)
        return reply


def _is_on_this_node(model: _Model) -> bool:
    manifest = model.folder / MANIFEST
    return os.access(manifest, os.R_OK) and manifest.read_bytes() == model.manifest


def _load(model: _Model) -> Extractor:
    """Open the bundle where the driver has it, or else from Ray's object store."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = model.folder
        if not _is_on_this_node(model):
            folder = Path(scratch)
            (folder / MANIFEST).write_bytes(model.manifest)
            for name, content in model.files.items():
                (folder / name).write_bytes(ray.get(content))
        extractor = Extractor.load(folder, model.device, model.precision, effort=model.effort)
    if extractor.model_id != model.model_id:
        raise InputError(
            f"the model's id is {extractor.model_id} here and {model.model_id} on the driver. "
            "Install the same version of surespan on each node."
        )
    return extractor
