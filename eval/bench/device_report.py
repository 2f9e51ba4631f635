"""A bundle's parity and throughput on this machine, as Markdown, without PyTorch or data."""

import random
import statistics
import time

from surespan.artifacts.locate import Location
from surespan.backends.base import Device
from surespan.backends.onnx.choice import choose_provider
from surespan.backends.references import PROBE_TEXTS
from surespan.eval.agreement import confidence_changes, span_agreement
from surespan.eval.bench.machine import describe_machine
from surespan.extractor import Extractor
from surespan.formatting import as_text, markdown_table, points

_TEXTS = 300
_SECONDS = 3
# A GPU needs this many copies of the texts for full batches.
_COPIES_FOR_A_GPU = 20


def device_report(bundle: Location, device: Device) -> str:
    """Compare each graph for the device with fp32 on the CPU, which the gate held to PyTorch."""
    provider = choose_provider(device)
    texts = _texts()
    timed_texts = texts * _COPIES_FOR_A_GPU if provider.is_gpu else texts
    on_cpu = Extractor.load(bundle, "cpu", "fp32")
    expected = on_cpu.extract(texts, threshold=0)
    rows = [["graph", "agreement", "mean confidence change", "largest", "sentences/s"]]
    for precision in provider.runnable(on_cpu.manifest.graphs):
        extractor = Extractor.load(bundle, device, precision)
        extractor.backend.warm_up()
        found = extractor.extract(texts, threshold=0)
        changes = confidence_changes(expected, found)
        mean = largest = None
        if changes:
            mean, largest = statistics.mean(changes), max(changes)
        agreement = span_agreement(expected, found)
        speed = f"{_speed(extractor, timed_texts):,.0f}"
        rows.append([precision, points(agreement), points(mean), points(largest), speed])

    machine = describe_machine()
    hardware = machine["cpu"]
    if provider.is_gpu:
        hardware = f"{machine['gpus'][0]} beside {hardware}"
    runtimes = []
    for name, version in machine["libraries"].items():
        if "onnxruntime" in name:
            runtimes.append(f"{name} {version}")
    pieces = sum(map(len, on_cpu.encode(texts).rows)) / len(texts)
    return (
        f"### {as_text(hardware)}\n\n`surespan doctor BUNDLE --report FILE` on "
        f"{as_text(on_cpu.manifest.base_model.name)}, with {', '.join(runtimes)}. Each graph is "
        f"held to fp32 on the CPU, in points out of 100, over {sum(map(len, expected))} entities "
        f"in {len(texts)} built-in texts of {pieces:.0f} pieces.\n\n{markdown_table(rows)}\n"
    )


def _texts() -> list[str]:
    """Cut the probe texts into stretches about as long as sentences of news."""
    words = " ".join(PROBE_TEXTS[1:]).replace(".", "").split()
    draw = random.Random(0)
    texts = []
    for _ in range(_TEXTS):
        start = draw.randrange(len(words))
        end = start + draw.randint(4, 26)
        texts.append(" ".join((2 * words)[start:end]) + ".")
    return texts


def _speed(extractor: Extractor, texts: list[str]) -> float:
    done, started = 0, time.perf_counter()
    while time.perf_counter() - started < _SECONDS:
        done += len(extractor.extract(texts))
    return done / (time.perf_counter() - started)
