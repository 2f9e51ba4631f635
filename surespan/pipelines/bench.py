"""A bundle and labelled text to a comparison of speed."""

import logging
import shutil
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import ModelName, locate
from surespan.artifacts.manifest import Manifest
from surespan.backends.base import Device
from surespan.corpus import Corpus, read_corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.io.files import PathName
from surespan.io.text import encodable

if TYPE_CHECKING:
    from surespan.eval.bench.contender import Contender
    from surespan.eval.bench.in_process import Measurement
    from surespan.eval.bench.over_http import Service

logger = logging.getLogger(__name__)

BASELINE = "transformers, defaults"


@dataclass(frozen=True)
class Benchmark:
    machine: dict[str, Any]
    provider: str
    sentences: int
    contenders: dict[str, "Measurement"]
    # How many times as long the fastest graph takes for ten times the text.
    tenfold_cost: float
    http: "Service | None"


def bench(
    bundle: ModelName,
    *,
    data: PathName,
    run: str | None = None,
    sample: int = 400,
    rounds: int = 3,
    peers: bool = True,
    optimum_python: PathName | None = None,
    http: bool = True,
    device: Device = "auto",
) -> Benchmark:
    """Time a bundle beside the transformers pipeline, on the same texts.

    Args:
        data, sample: A corpus, and how many of its texts to use.
        run: The bundle's model for the transformers pipeline; by default, its hub checkpoint.
        rounds: How many turns each contender gets.
        peers, optimum_python: Whether to run transformers, and the Python that has optimum.
        http: Whether to load a server on loopback too.
    """
    require("aiohttp", extra="eval", purpose="benchmarking")
    if peers:
        require("torch", "transformers", extra="train", purpose="benchmarking without --no-peers")
    from surespan.eval.bench import in_process, over_http
    from surespan.eval.bench.contender import Contender, Setting
    from surespan.eval.bench.machine import describe_machine

    if min(sample, rounds) < 1:
        raise InputError(f"sample is {sample} and rounds {rounds}. Give at least 1 for each.")
    if optimum_python and not shutil.which(optimum_python):
        raise InputError(f"{optimum_python} is not a program. Give an environment's bin/python.")
    corpus, location = _sample(read_corpus(data), sample), locate(bundle)
    manifest = read_bundle(location)
    if peers and manifest.head == "mrc":
        raise InputError("the transformers pipeline cannot run the MRC head. Add --no-peers.")
    corpus.require_labels_within(manifest.labels)
    backend = Extractor.load(location, device=device).backend
    provider, device = backend.provider, backend.device
    precisions = dict.fromkeys([backend.precision, "fp32"])
    del backend

    ours = Setting(library="surespan", model=str(location.folder.resolve()), device=device)
    contenders = [
        Contender(f"surespan {name}", ours.model_copy(update={"precision": name}))
        for name in precisions
    ]
    if peers:
        contenders += _peers(contenders[-1], run or _checkpoint(manifest), optimum_python)
    with ExitStack() as stack:
        for contender in contenders:
            logger.info("Starting %s.", contender.name)
            stack.enter_context(contender).time([corpus.texts[:8]])
            if contender.batch_size > 1:
                in_process.choose_batch_size(contender, corpus.texts)
        results = in_process.race(contenders, corpus, rounds)
        singles = in_process.single_texts(corpus.texts, rounds)
        return Benchmark(
            machine=describe_machine(),
            provider=provider,
            sentences=len(corpus.examples),
            contenders=results,
            tenfold_cost=in_process.tenfold_cost(contenders[0], corpus.texts),
            http=over_http.measure_service(contenders[0], corpus.texts, singles) if http else None,
        )


def _sample(corpus: Corpus, size: int) -> Corpus:
    """Choose evenly spaced examples, and none whose text a peer or JSON cannot take."""
    usable = [e for e in corpus.examples if e.text.strip() and e.text == encodable(e.text)]
    if not usable:
        raise InputError(f"{corpus.name} has only blank texts. Give some sentences.")
    chosen = np.linspace(0, len(usable) - 1, min(size, len(usable))).astype(int)
    return replace(corpus, examples=[usable[index] for index in chosen])


def _checkpoint(manifest: Manifest) -> str:
    base = manifest.base_model
    if manifest.training or not base.revision:
        raise InputError(
            "the transformers pipeline needs the model that this bundle was exported from. Name "
            "it with --run, or leave the peers out with --no-peers."
        )
    return f"{base.name}@{base.revision}"


def _peers(ours: "Contender", run: str, optimum_python: PathName | None) -> list["Contender"]:
    """List the peers. A batch size above 1 marks those whose best size is to be found."""
    folder = str(locate(run).folder.resolve())
    theirs = ours.setting.model_copy(update={"library": "transformers", "model": folder})
    peers = [
        replace(ours, name=BASELINE, setting=theirs),
        replace(ours, name="transformers, batched", setting=theirs, batch_size=8),
    ]
    if python := optimum_python or (find_spec("optimum") and sys.executable):
        optimum = ours.setting.model_copy(update={"library": "optimum"})
        name = "optimum, batched"
        peers.append(replace(ours, name=name, setting=optimum, batch_size=8, python=str(python)))
    return peers
