"""A bundle and labelled text to a comparison of speed."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import ModelName, locate
from surespan.backends.base import Device
from surespan.corpus import read_corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.io.files import PathName, write_text
from surespan.io.outputs import check_output

if TYPE_CHECKING:
    from surespan.eval.bench.ceiling import Ceiling
    from surespan.eval.bench.in_process import Measurement
    from surespan.eval.bench.over_http import Service


@dataclass(frozen=True)
class Benchmark:
    machine: dict[str, Any]
    provider: str
    sentences: int
    contenders: dict[str, "Measurement"]
    # How many times as long the fastest graph takes for ten times the text.
    tenfold_cost: float
    http: "Service | None"
    ceiling: "Ceiling"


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
    tune_on: PathName | None = None,
    plot: PathName | None = None,
    device: Device = "auto",
    overwrite: bool = False,
) -> Benchmark:
    """Time a bundle beside the transformers pipeline, on the same texts.

    Args:
        bundle: The model.
        data, sample: A corpus, and how many of its texts to use.
        run: The bundle's model for the transformers pipeline; by default, its own weights if
            it is built in or from the hub.
        rounds: How many turns each contender gets.
        peers, optimum_python: Whether to run transformers, and the Python that has optimum.
        http: Whether to load a server on loopback too.
        tune_on: The corpus on which the peers' settings are chosen, in place of `data`.
        plot: An SVG file for F1 against speed.
        device: Where every contender runs. The peers have no WebGPU, and take CUDA or the CPU.
        overwrite: Whether `plot` may replace a file that is no such plot.
    """
    require("aiohttp", "matplotlib", extra="eval", purpose="benchmarking")
    if peers:
        require("torch", "transformers", extra="train", purpose="benchmarking without --no-peers")
    from surespan.eval.bench import in_process, over_http
    from surespan.eval.bench.ceiling import measure_ceiling
    from surespan.eval.bench.contender import Contender, Setting, peers_of
    from surespan.eval.bench.machine import describe_machine
    from surespan.eval.bench.plot import SPEED_PLOT, speed_plot

    if min(sample, rounds) < 1:
        raise InputError(f"sample is {sample} and rounds {rounds}. Give at least 1 for each.")
    if optimum_python and not shutil.which(optimum_python):
        raise InputError(f"{optimum_python} is not a program. Give an environment's bin/python.")
    corpus, location = in_process.even_sample(read_corpus(data), sample), locate(bundle)
    for_peers = read_corpus(tune_on) if tune_on else corpus
    for_peers = in_process.even_sample(for_peers, in_process.TEXTS_FOR_TUNING)
    if plot:
        inputs = [*corpus.files, *for_peers.files, *location.model_files()]
        check_output(plot, SPEED_PLOT, inputs=inputs, overwrite=overwrite)
    manifest = read_bundle(location)
    if peers and manifest.head == "mrc":
        raise InputError("the transformers pipeline cannot run the MRC head. Add --no-peers.")
    corpus.require_labels_within(manifest.labels)
    extractor = Extractor.load(location, device=device)
    provider, device = extractor.backend.provider, extractor.backend.device
    precisions = dict.fromkeys([extractor.backend.precision, "fp32"])
    ceiling = measure_ceiling(extractor, corpus.texts)
    del extractor

    ours = Setting(library="surespan", model=str(location.folder.resolve()), device=device)
    contenders = [
        Contender(f"surespan {name}", ours.model_copy(update={"precision": name}))
        for name in precisions
    ]
    fastest, exact = contenders[0], contenders[-1]
    if len(manifest.stages) > 1:
        for effort in ("fast", "best"):
            setting = fastest.setting.model_copy(update={"effort": effort})
            contenders.append(Contender(f"{fastest.name}, effort {effort}", setting))
    if peers:
        contenders += peers_of(exact, manifest, run, optimum_python, for_peers.texts)
    with ExitStack() as stack:
        for contender in contenders:
            in_process.start(stack.enter_context(contender), for_peers.texts)
        results = in_process.race(contenders, corpus, rounds)
        if plot:
            write_text(Path(plot), speed_plot(results))
        singles = in_process.single_texts(corpus.texts, rounds)
        return Benchmark(
            machine=describe_machine(device),
            provider=provider,
            sentences=len(corpus.examples),
            contenders=results,
            tenfold_cost=in_process.tenfold_cost(fastest, corpus.texts),
            http=over_http.measure_service(fastest, corpus.texts, singles) if http else None,
            ceiling=ceiling,
        )
