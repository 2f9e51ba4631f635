"""The steps of `gpu.py`, which gives this a folder for the models and the file to write."""

import logging
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import transformers

from surespan import Extractor, InputError
from surespan.artifacts.history import Parity
from surespan.artifacts.locate import Location, locate
from surespan.artifacts.manifest import FITTED
from surespan.backends import pytorch
from surespan.backends.base import Device, Rows, pad_pieces
from surespan.backends.loading import open_model
from surespan.backends.onnx.choice import GPU_PROVIDERS, check_device, precisions_here
from surespan.backends.references import largest_gap, reference_limit
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.eval.bench import device_report
from surespan.eval.bench.contender import Contender, Setting
from surespan.eval.bench.in_process import Measurement
from surespan.export.bundle import write_draft
from surespan.export.parity import ParityGate
from surespan.formatting import as_text, markdown_table
from surespan.io.outputs import check_output, marked
from surespan.pipelines.export import export
from surespan.pipelines.save import save_artifact
from surespan.pipelines.train import train
from surespan.training.augment.growing import new_examples
from surespan.training.config import AugmentConfig, TrainConfig
from surespan.training.engine.precision import has_bf16
from tests.support import DEV, TRAIN, tiny

logger = logging.getLogger("surespan.gpu")

REPORT = marked("report of benchmarks/gpu.py", rb"\A### .*\s+`python benchmarks/gpu.py` ")
EPOCHS = 10
# On the samples alone, one entity that rounding flips would pass fp16's limit for F1. So the gate
# gets this many times as much text, with other names in it.
GATE_GROWTH = 6
BERT_BASE = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "max_position_embeddings": 512,
}
# About the share of pieces that are in a name, in news.
SHARE_IN_NAMES = 0.15
# So that five contenders end within ten minutes, even if one or two hang.
SECONDS_FOR_A_CONTENDER = 120
ROWS_COMPARED = 256
GATE_CHECKS = ("agreement", "f1_loss", "ece_rise", "confidence_change")


class Report:
    """Markdown that is saved after each part, so that a later crash loses none of it."""

    def __init__(self, out: Path) -> None:
        self.failed = False
        self._out = out
        self._parts: list[str] = []
        self._started = time.monotonic()

    def add(self, part: str, *, replacing: str | None = None) -> None:
        """Add a part, and drop any earlier one that starts with `replacing`."""
        if replacing:
            self._parts = [old for old in self._parts if not old.startswith(replacing)]
        self._parts.append(part)
        self._out.write_text("\n\n".join(self._parts) + "\n", encoding="utf-8")
        print(part, end="\n\n", flush=True)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Record a step's failure and go on, as the next chance at a GPU may be far off."""
        logger.info("[%.0f s] %s.", time.monotonic() - self._started, name)
        try:
            yield
        except Exception as error:  # noqa: BLE001 (it is printed, and sets the exit code)
            traceback.print_exc()
            self.failed = True
            self.add(f"**FAILED: {name}.** {as_text(str(error))}")


def usable_devices() -> tuple[list[Device], list[str]]:
    """Return the GPU providers' devices that work here, and why each other one does not."""
    devices = []
    reasons = []
    for provider in GPU_PROVIDERS:
        try:
            check_device(provider.device)
        except InputError as error:
            reasons.append(str(error).removesuffix(" Or choose device 'cpu'."))
        else:
            devices.append(provider.device)
    return devices, reasons


def ways_to_run(devices: list[Device]) -> Iterator[tuple[Device, str]]:
    """Pair each device with each precision that it runs here."""
    for device in devices:
        for precision in precisions_here(device):
            yield device, precision


def train_tiny(folder: Path, device: Device, report: Report) -> Path:
    """Train a two-layer BERT on the samples, and return its run."""
    config = TrainConfig(
        train=TRAIN,
        dev=DEV,
        model=str(tiny.save_checkpoint(folder / "encoder", tags=None)),
        out=folder / f"run-{device}",
        loss="mom",
        augment="mr",
        epochs=EPOCHS,
        lr=2e-3,
        batch_size=8,
        device=device,
    )
    training = train(config).training
    assert training is not None
    where = "the CPU in fp32"
    if device == "cuda":
        precision = "bf16" if has_bf16(torch.device(device)) else "fp16"
        where = f"{torch.cuda.get_device_name()} in {precision}"
    f1 = training.epochs[training.best_epoch - 1].dev_f1
    report.add(
        f"A two-layer BERT was trained on `samples/` with MoM and mention replacement, on "
        f"{as_text(where)}. Its dev F1 is {100 * f1:.1f}."
    )
    return config.out


def check_parity(run: Path, folder: Path, devices: list[Device], report: Report) -> None:
    """Export a run, and hold each of its graphs to PyTorch on each device."""
    examples = read_corpus(TRAIN).examples + read_corpus(DEV).examples
    growth = AugmentConfig(augment="mr", augment_size=GATE_GROWTH)
    examples += new_examples(Corpus("samples", examples), growth, encoder=None)
    samples = Corpus("samples", examples)
    write_corpus(samples, folder / "samples.jsonl")
    bundle = folder / "bundle"
    export(run, data=folder / "samples.jsonl", out=bundle, precisions=["fp16"], device="cpu")

    gate = ParityGate(Extractor.load(run, "cpu"), samples)
    rows = [["against PyTorch, in points", "gate", "entities", *GATE_CHECKS]]
    for device, precision in ways_to_run(devices):
        with report.step(f"The parity gate in {precision} on {device}"):
            result = gate.check(locate(bundle), precision, device=device)
            rows.append([f"{precision} on {device}", *_gate_cells(result)])
            if not result.passed:
                raise InputError(result.failures())
    report.add(markdown_table(rows))


def _gate_cells(result: Parity) -> list[str]:
    cells = ["passed" if result.passed else "FAILED", str(result.entities)]
    for name in GATE_CHECKS:
        check = result.checks.get(name)
        cells.append(check.cells()[0] if check else "-")
    return cells


def make_bert_base(folder: Path, like: Extractor) -> tuple[Location, Location]:
    """Return a run and a bundle of BERT-base's shape, with the text rules and calibration `like`.

    Random weights find no entity surely enough to pass the gate, which is left out.
    """
    checkpoint = tiny.save_checkpoint(folder / "base-checkpoint", tags=None, **BERT_BASE)
    labels = dict(enumerate(like.manifest.tags))
    with pytorch.quiet_transformers():
        model = transformers.AutoModelForTokenClassification.from_pretrained(
            checkpoint, id2label=labels
        )
        _favour_no_entity(model, like)
        model.save_pretrained(checkpoint)

    source = locate(checkpoint)
    fitted = {name: getattr(like.manifest, name) for name in FITTED}
    original = Extractor.load(source, "cpu", warn=False).changed(**like.manifest.rules(), **fitted)
    manifest = save_artifact(original, source, folder / "base-run")
    run = locate(folder / "base-run")
    bundle = folder / "base-bundle"
    bundle.mkdir()
    write_draft(run, manifest, bundle, precisions=["fp32", "fp16"], exporter="transformers")
    return run, locate(bundle)


@torch.no_grad()
def _favour_no_entity(model: pytorch.Model, like: Extractor) -> None:
    """Make O as common as in real text, since decoding costs more for each entity."""
    pieces, mask = map(torch.from_numpy, pad_pieces(like.encode(read_corpus(DEV).texts[:32]).rows))
    logits = model(input_ids=pieces, attention_mask=mask).logits[mask > 0]
    outside = like.manifest.tags.index("O")
    others = [index for index in range(logits.shape[1]) if index != outside]
    margins = logits[:, others].amax(dim=1) - logits[:, outside]
    model.classifier.bias[outside] += margins.quantile(1 - SHARE_IN_NAMES)


def time_bert_base(folder: Path, tiny_run: Path, devices: list[Device], report: Report) -> None:
    """Time each provider, and the transformers pipeline, from texts to entities."""
    like = Extractor.load(tiny_run, "cpu")
    run, bundle = make_bert_base(folder, like)
    is_rehearsal = any(map(device_report.is_software, devices))
    count, rounds, most_seconds = device_report.TEXTS_FOR_A_GPU, 3, SECONDS_FOR_A_CONTENDER
    if is_rehearsal:
        count, rounds, most_seconds = device_report.TEXTS_FOR_SOFTWARE, 1, 3_600
    corpus = device_report.made_up_corpus(read_corpus(TRAIN).texts, count)
    rows = like.encode(corpus.texts).rows
    compare_full_batches(bundle, rows[:ROWS_COMPARED], devices, report)

    contenders = [device_report.our_contender(bundle, *way) for way in ways_to_run(devices)]
    peer = _pipeline(run, is_rehearsal=is_rehearsal)
    caption = (
        f"BERT-base's shape with random weights, on texts of {sum(map(len, rows)) / count:.0f} "
        "pieces. The pipeline has its best batch size."
    )
    if is_rehearsal:
        caption += " This is a rehearsal on a software driver, so the speeds are left out."
    results: dict[str, Measurement] = {}
    for contender in [*contenders, peer]:
        with report.step(f"Timing {contender.name}"):
            results[contender.name] = device_report.measure(
                contender, corpus, rounds=rounds, most_seconds=most_seconds
            )
            table = _speed_table(results, peer.name, hidden=is_rehearsal)
            report.add(f"{caption}\n\n{table}", replacing=caption)


def compare_full_batches(
    bundle: Location, rows: Rows, devices: list[Device], report: Report
) -> None:
    """Hold the logits to the CPU's, since a GPU may choose other kernels for large products."""
    expected = Extractor.load(bundle, "cpu", "fp32", warn=False).backend.run(rows).logits
    table = [["BERT-base's shape in full batches", "largest change in a logit", "limit"]]
    for device, precision in ways_to_run(devices):
        with report.step(f"Full batches in {precision} on {device}"):
            manifest, _, backend = open_model(bundle, device=device, precision=precision)
            gap = largest_gap(expected, backend.run(rows).logits)
            limit = reference_limit(manifest, precision)
            table.append([f"{precision} on {device}", f"{gap:.2g}", f"{limit:.2g}"])
            if gap > limit:
                raise InputError(f"a logit moves by {gap:.2g}, so its speed counts for nothing")
    report.add(markdown_table(table))


def _pipeline(run: Location, *, is_rehearsal: bool) -> Contender:
    device = pytorch.choose_device("auto")
    # A CPU only emulates fp16.
    precision = "fp16" if device == "cuda" or is_rehearsal else "fp32"
    setting = Setting(
        library="transformers", model=str(run.folder), device=device, precision=precision
    )
    return Contender(f"transformers {precision} on {device}, batched", setting, batch_size=8)


def _speed_table(results: dict[str, Measurement], peer: str, *, hidden: bool) -> str:
    header, *rows = device_report.speed_rows(results)
    for row, found in zip(rows, results.values(), strict=True):
        ratio = "-"
        if peer in results:
            ratio = f"{found.sentences_per_second / results[peer].sentences_per_second:.2f}"
        row.append(ratio)
        if hidden:
            row[1:] = ["ran"] * len(row[1:])
    return markdown_table([[*header, "times the pipeline"], *rows])


def run_steps(folder: Path, out: Path) -> int:
    """Write the models into `folder` and the report to `out`, and return the exit code."""
    check_output(out, REPORT)
    devices, reasons = usable_devices()
    if not devices and not torch.cuda.is_available():
        raise InputError(f"there is no GPU to run on: {' '.join(reasons)}")

    report = Report(out)
    report.add(
        f"### {as_text(device_report.describe_hardware(devices))}\n\n`python benchmarks/gpu.py` "
        f"with torch {torch.__version__}, transformers {transformers.__version__}, "
        f"{device_report.runtimes()}."
    )
    for reason in reasons:
        report.add(f"Left out: {as_text(reason)}")
    # Training on CUDA and the pipeline's speed are worth having even so.
    report.failed = not devices

    run = None
    # If training fails on CUDA, the other steps still need a model.
    for device in dict.fromkeys([pytorch.choose_device("auto"), "cpu"]):
        with report.step(f"Training on {device}"):
            run = train_tiny(folder, device, report)
            break
    if run:
        with report.step("Exporting"):
            check_parity(run, folder, devices, report)
        with report.step("Making a model of BERT-base's shape"):
            time_bert_base(folder, run, devices, report)
    return int(report.failed)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("surespan").setLevel(logging.INFO)
    transformers.logging.disable_progress_bar()
    try:
        sys.exit(run_steps(*map(Path, sys.argv[1:])))
    except InputError as problem:
        print(f"error: {problem}", file=sys.stderr)
        sys.exit(2)
