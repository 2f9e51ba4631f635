"""A bundle's parity and throughput on this machine, as Markdown, without PyTorch or data."""

import random
import time

from surespan.artifacts.locate import Location
from surespan.backends.base import Device
from surespan.backends.onnx.choice import PREFERRED
from surespan.backends.references import PROBE_TEXTS
from surespan.eval.bench.machine import describe_machine
from surespan.eval.metrics import judge
from surespan.extractor import Extractor
from surespan.formatting import as_text, markdown_table, points

_TEXTS = 300
_SECONDS = 3
# Enough for full batches, in each call that is timed.
_COPIES = {"cpu": 1, "cuda": 20}


def device_report(bundle: Location, device: Device) -> str:
    """Compare each graph for the device with fp32 on the CPU, which the gate held to PyTorch."""
    texts, on_cpu = _texts(), Extractor.load(bundle, "cpu", "fp32")
    expected = on_cpu.extract(texts, threshold=0)
    rows = [["graph", "agreement", "mean confidence change", "largest", "sentences/s"]]
    for precision in (own for own in PREFERRED[device] if own in on_cpu.manifest.graphs):
        extractor = Extractor.load(bundle, device, precision)
        extractor.backend.warm_up()
        found = extractor.extract(texts, threshold=0)
        agreement = judge(found, ([e.span for e in own] for own in expected)).scores().f1
        changes = [
            abs(ours.confidence - theirs.confidence)
            for own, other in zip(found, expected, strict=True)
            for ours in own
            for theirs in other
            if ours.span == theirs.span
        ]
        moved = (sum(changes) / len(changes), max(changes)) if changes else (None, None)
        speed = _speed(extractor, texts * _COPIES[device])
        rows.append([precision, points(agreement), *map(points, moved), f"{speed:,.0f}"])

    machine = describe_machine()
    hardware = (
        machine["cpu"] if device == "cpu" else f"{machine['gpus'][0]} beside {machine['cpu']}"
    )
    pieces = sum(map(len, on_cpu.encode(texts).rows)) / len(texts)
    libraries = ", ".join(f"{n} {v}" for n, v in machine["libraries"].items() if "onnxruntime" in n)
    return (
        f"### {as_text(hardware)}\n\n`surespan doctor BUNDLE --report FILE` on "
        f"{as_text(on_cpu.manifest.base_model.name)}, with {libraries}. Each graph is held to "
        f"fp32 on the CPU, in points out of 100, over {sum(map(len, expected))} entities in "
        f"{len(texts)} built-in texts of {pieces:.0f} pieces.\n\n{markdown_table(rows)}\n"
    )


def _texts() -> list[str]:
    """Stretches of the probe texts, about as long as sentences of news."""
    words, draw = " ".join(PROBE_TEXTS[1:]).replace(".", "").split(), random.Random(0)
    starts = (draw.randrange(len(words)) for _ in range(_TEXTS))
    return [" ".join((2 * words)[start : start + draw.randint(4, 26)]) + "." for start in starts]


def _speed(extractor: Extractor, texts: list[str]) -> float:
    done, started = 0, time.perf_counter()
    while time.perf_counter() - started < _SECONDS:
        done += len(extractor.extract(texts))
    return done / (time.perf_counter() - started)
