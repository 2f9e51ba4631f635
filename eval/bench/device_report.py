"""A bundle's parity and speed on this machine, as Markdown, without PyTorch or data.

`doctor --report` writes it, and `benchmarks/gpu.py` makes its table from the same parts.
"""

import random
import statistics
import threading
import time
from collections.abc import Mapping, Sequence

from surespan.artifacts.locate import Location
from surespan.backends.base import Device
from surespan.backends.onnx.choice import gpu_providers, precisions_here
from surespan.backends.references import PROBE_TEXTS
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.agreement import confidence_changes, span_agreement
from surespan.eval.bench.contender import Contender, Setting
from surespan.eval.bench.in_process import Measurement, race, start
from surespan.eval.bench.machine import describe_machine
from surespan.extractor import Extractor
from surespan.formatting import as_text, markdown_table, points
from surespan.spans import Example

_TEXTS = 300
# A GPU needs this many for full batches, and a software driver takes seconds for each.
TEXTS_FOR_A_GPU = 10_000
TEXTS_FOR_SOFTWARE = 10
_ROUNDS = 3
# A slow device gets only as many texts as it reads in about this time.
_SECONDS_FOR_A_ROUND = 4
_TEXTS_FOR_AN_ESTIMATE = 256
# Enough for several of a peer's largest batches.
_TEXTS_FOR_TUNING = 1_024


def device_report(bundle: Location, device: Device) -> str:
    """Compare each graph for the device with fp32 on the CPU, which the gate held to PyTorch."""
    on_cpu = Extractor.load(bundle, "cpu", "fp32")
    graphs = on_cpu.manifest.graphs
    precisions = [precision for precision in precisions_here(device) if precision in graphs]
    in_software = is_software(device)
    texts = made_up_corpus(PROBE_TEXTS[1:], TEXTS_FOR_SOFTWARE if in_software else _TEXTS).texts
    expected = on_cpu.extract(texts, threshold=0)
    rows = [["graph", "agreement", "mean confidence change", "largest"]]
    for precision in precisions:
        found = Extractor.load(bundle, device, precision).extract(texts, threshold=0)
        changes = confidence_changes(expected, found)
        mean = largest = None
        if changes:
            mean, largest = statistics.mean(changes), max(changes)
        agreement = span_agreement(expected, found)
        rows.append([precision, points(agreement), points(mean), points(largest)])

    speed = "A software driver's speed says nothing about a GPU, so it was not timed."
    if not in_software:
        speed = _speed_beside_the_cpu(bundle, device, precisions, list(graphs))
    pieces = sum(map(len, on_cpu.encode(texts).rows)) / len(texts)
    return (
        f"### {as_text(describe_hardware([device]))}\n\n`surespan doctor BUNDLE --report FILE` on "
        f"{as_text(on_cpu.manifest.base_model.name)}, with {runtimes()}. Each graph on {device} is "
        f"held to fp32 on the CPU, in points out of 100, over {sum(map(len, expected))} entities "
        f"in {len(texts)} built-in texts of {pieces:.0f} pieces.\n\n{markdown_table(rows)}\n\n"
        f"{speed}\n"
    )


def _speed_beside_the_cpu(
    bundle: Location, device: Device, precisions: list[str], graphs: list[str]
) -> str:
    """Time each precision, and for a GPU also what the CPU would run in its place."""
    ways = [(device, precision) for precision in precisions]
    if device != "cpu":
        ways.append(("cpu", next(name for name in precisions_here("cpu") if name in graphs)))
    results = {}
    for where, precision in ways:
        corpus = made_up_corpus(PROBE_TEXTS[1:], _TEXTS if where == "cpu" else TEXTS_FOR_A_GPU)
        contender = our_contender(bundle, where, precision)
        results[contender.name] = measure(contender, corpus)
    return markdown_table(speed_rows(results))


def our_contender(bundle: Location, device: Device, precision: str) -> Contender:
    """Return surespan as a contender, on one device and in one precision."""
    folder = str(bundle.folder.resolve())
    setting = Setting(library="surespan", model=folder, device=device, precision=precision)
    return Contender(f"surespan {precision} on {device}", setting)


def measure(
    contender: Contender, corpus: Corpus, *, rounds: int = _ROUNDS, most_seconds: float = 600
) -> Measurement:
    """Time a contender from texts to entities, while it has the machine to itself.

    Args:
        contender: One that is not running yet.
        corpus: The texts, of which a slow contender reads only the first.
        rounds: How often it reads them.
        most_seconds: After this it is stopped, and InputError is raised.
    """
    with contender:
        started = time.monotonic()
        deadline = threading.Timer(most_seconds, contender.stop)
        deadline.start()
        try:
            start(contender, corpus.texts[:_TEXTS_FOR_TUNING])
            first = corpus.texts[:_TEXTS_FOR_AN_ESTIMATE]
            [seconds] = contender.time([first]).seconds
            count = max(len(first), int(len(first) / seconds * _SECONDS_FOR_A_ROUND))
            sample = Corpus(corpus.name, corpus.examples[:count])
            return race([contender], sample, rounds)[contender.name]
        except InputError:
            if time.monotonic() - started >= most_seconds:
                raise InputError(f"{contender.name} took over {most_seconds:.0f} s.") from None
            raise
        finally:
            deadline.cancel()


def speed_rows(results: Mapping[str, Measurement]) -> list[list[str]]:
    """Return a header and a row for each contender. A device waits while no batch is with it."""
    rows = [["", "one sentence, ms", "full batches, sentences/s", "device waits for us, %"]]
    for name, found in results.items():
        latency = f"{found.latency.p50_ms:.1f}"
        speed = f"{found.sentences_per_second:,.0f}"
        rows.append([name, latency, speed, points(found.share_outside_runtime)])
    return rows


def made_up_corpus(sentences: Sequence[str], count: int) -> Corpus:
    """Join stretches of some sentences into texts about as long as sentences of news."""
    words = " ".join(sentences).replace(".", "").split()
    draw = random.Random(0)
    examples = []
    for _ in range(count):
        drawn = []
        # Two stretches, so that hardly any text repeats.
        for _ in range(2):
            first = draw.randrange(len(words))
            drawn += words[first : first + draw.randint(2, 13)]
        examples.append(Example(" ".join(drawn) + ".", ()))
    return Corpus("made-up texts", examples)


def is_software(device: Device) -> bool:
    """Tell whether a device's GPU is a driver that computes on the CPU."""
    for provider in gpu_providers(device):
        if any(gpu.is_software for gpu in provider.survey().gpus):
            return True
    return False


def describe_hardware(devices: Sequence[Device]) -> str:
    """Name the first GPU of each device with its driver, and the CPU."""
    parts = []
    for device in devices:
        for provider in gpu_providers(device):
            survey = provider.survey()
            driver = survey.driver or "not known"
            parts.append(f"{survey.gpus[0].name} on {device} (driver: {driver})")
    cpu: str = describe_machine()["cpu"]
    if not parts:
        return cpu
    return f"{' and '.join(parts)}, beside {cpu}"


def runtimes() -> str:
    """List ONNX Runtime's installed packages, with their versions."""
    listed = []
    for name, version in describe_machine()["libraries"].items():
        if "onnxruntime" in name:
            listed.append(f"{name} {version}")
    return ", ".join(listed)
