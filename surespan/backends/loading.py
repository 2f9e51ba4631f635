"""Opening a bundle, a run or a bare checkpoint as the parts that an Extractor needs."""

import json
import logging
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.hub import WEIGHTS
from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import MANIFEST, TOKENIZER, Manifest
from surespan.artifacts.stages import StageSpec
from surespan.backends.backend import Backend
from surespan.backends.base import Device, Stage
from surespan.backends.references import (
    make_references,
    reference_gap,
    reference_limit,
    settle_padding,
)
from surespan.confidence import log_softmax
from surespan.confidence.efforts import Effort
from surespan.errors import InputError, check_choice, whole_message
from surespan.extras import require
from surespan.tags import read_model_tags
from surespan.text.encoder import Encoder
from surespan.text.pieces import PieceTokenizer

logger = logging.getLogger(__name__)


class Parts(NamedTuple):
    """The first arguments of an Extractor."""

    manifest: Manifest
    tokenizer: PieceTokenizer
    backend: Backend


class Origin(NamedTuple):
    """What another process needs to open the same model. `name` serves where `folder` is not."""

    name: str
    folder: Path
    device: Device
    gpu: int


def open_checked(
    location: Location, *, device: Device, precision: str, gpu: int = 0, effort: Effort = "balanced"
) -> Parts:
    """Open a model as `open_model` does, and refuse one that misses its reference logits.

    With precision "auto", a GPU whose fp16 misses them runs fp32, with a warning.
    """
    parts = open_model(location, device=device, precision=precision, gpu=gpu, effort=effort)
    if not location.is_artifact:
        return parts
    _check_tags(location, parts.manifest)
    try:
        _check_references(location, parts.manifest, parts.backend)
    except InputError as error:
        is_fp16_on_a_gpu = parts.backend.is_gpu and parts.backend.precision == "fp16"
        if precision != "auto" or not is_fp16_on_a_gpu:
            raise
        problem = str(error)
    else:
        return parts
    device = parts.backend.device
    # The GPU may not have room for both.
    del parts
    in_fp32 = open_checked(location, device=device, precision="fp32", gpu=gpu, effort=effort)
    logger.warning("Running in fp32, because fp16 failed: %s", problem)
    return in_fp32


def open_model(
    location: Location, *, device: Device, precision: str, gpu: int = 0, effort: Effort = "balanced"
) -> Parts:
    """Open a model with its files' hashes checked, but not what it computes.

    Args:
        location: A bundle, a run or a bare checkpoint.
        device, precision, gpu, effort: As `Extractor.load` takes them.
    """
    check_choice("device", device, get_args(Device))
    check_choice("effort", effort, get_args(Effort))
    if not location.is_artifact:
        chosen_precisions(location, None, precision)
        return _open_checkpoint(location, device)

    manifest = manifest_at(location, read_manifest(location.folder), effort)
    precisions = chosen_precisions(location, manifest, precision)
    tokenizer = _read_tokenizer(location, manifest)
    if manifest.exits:
        stages = _open_exits(location, manifest, device, precisions, gpu=gpu)
        settle_padding(manifest.references, stages)
        return Parts(manifest, tokenizer, Backend.of(stages, manifest.routing))

    open_stage = partial(_open_stage, location, manifest, gpu=gpu)
    first = open_stage(0, device, precisions)
    # The later stages follow the first, so that "auto" is settled once.
    later = []
    for index in range(1, len(manifest.stages)):
        later.append(partial(open_stage, index, first.device, [first.precision]))
    return Parts(manifest, tokenizer, Backend(first, later, manifest.routing))


def _open_stage(
    location: Location,
    manifest: Manifest,
    index: int,
    device: Device,
    precisions: list[str],
    *,
    gpu: int,
) -> Stage:
    """Open a stage that is a whole network: a model, or a student."""
    spec = manifest.stages[index]
    stage: Stage
    if manifest.kind == "run":
        _require_pytorch(location)
        from surespan.backends import pytorch  # It needs the [train] extra.

        target = pytorch.choose_device(device)
        stage = pytorch.TorchStage(pytorch.load_stage(location, spec).to(target))
    else:
        stage = _open_graph(location, manifest, spec, device, precisions, gpu=gpu)
    settle_padding(manifest.references_of(index), [stage])
    return stage


def _open_exits(
    location: Location, manifest: Manifest, device: Device, precisions: list[str], *, gpu: int
) -> list[Stage]:
    """Open all the stages of a model with exits, which masking needs under any threshold."""
    if manifest.kind == "run":
        _require_pytorch(location)
        from surespan.backends import pytorch  # It needs the [train] extra.

        target = pytorch.choose_device(device)
        model = pytorch.load_model(location).to(target)
        return pytorch.stages_of(model, pytorch.Exits.load(location, model, manifest.exits))
    stages = []
    for spec in manifest.stages:
        stages.append(_open_graph(location, manifest, spec, device, precisions, gpu=gpu))
        device, precisions = stages[0].device, [stages[0].precision]
    return stages


def _open_graph(
    location: Location,
    manifest: Manifest,
    spec: StageSpec,
    device: Device,
    precisions: list[str],
    *,
    gpu: int,
) -> Stage:
    from surespan.backends.onnx.choice import open_graph  # ONNX Runtime is slow to import.

    graphs = {name: location.folder / manifest.graphs[name][spec.graph] for name in precisions}
    return open_graph(graphs, device=device, window=manifest.window.size, gpu=gpu)


def manifest_at(location: Location, manifest: Manifest, effort: Effort) -> Manifest:
    """Return a stored manifest at an effort, unless that would drop its precision goal."""
    chosen = manifest.at(effort)
    goal, reached = manifest.calibration.threshold, chosen.calibration.threshold
    if goal and (not reached or reached.target_precision < goal.target_precision):
        raise InputError(
            f"{location.name} has a precision goal of {goal.target_precision:g}, and no threshold "
            f"that reaches it at effort {effort}. Choose effort balanced, or look for one with "
            "`surespan calibrate --data FILE --target-precision`."
        )
    return chosen


def chosen_precisions(location: Location, manifest: Manifest | None, precision: str) -> list[str]:
    """Return the precisions that a setting leaves to choose from, or raise InputError.

    Args:
        location, manifest: The model. A bare checkpoint has no manifest.
        precision: One of the model's, or "auto" for all of them.
    """
    offered = ["fp32"]
    if manifest and manifest.graphs:
        offered = list(manifest.graphs)
    if precision == "auto":
        return offered
    if precision not in offered:
        raise InputError(
            f"{location.name} has no precision {precision!r}. Choose auto or {', '.join(offered)}."
        )
    return [precision]


def _check_tags(location: Location, manifest: Manifest) -> None:
    names = json.loads((location.folder / "config.json").read_bytes()).get("id2label", {})
    if names != {str(index): tag for index, tag in enumerate(manifest.tags)}:
        raise InputError(
            f"the {manifest.kind} {location.name} is damaged: the tags in {MANIFEST} are not those "
            f"of its config.json. {Manifest.remedy}"
        )


def _check_references(location: Location, manifest: Manifest, backend: Backend) -> None:
    """Catch what hashes miss: an edited manifest, or a library that computes otherwise."""
    if manifest.for_masking().routing.threshold is not None:
        backend = backend.with_threshold(0)
    gap = reference_gap(manifest, backend)
    limit = reference_limit(manifest, backend.precision)
    if gap > limit:
        made_with = []
        for library, version in manifest.libraries.items():
            if library in ("transformers", "torch", "onnxruntime", "onnxruntime-gpu"):
                made_with.append(f"{library} {version}")
        raise InputError(
            f"{location.name} does not compute here what it did when it was made: its reference "
            f"logits move by {gap:.3g} in {backend.precision} on {backend.provider}, and the limit "
            f"is {limit:.3g}. Use the libraries that made it ({', '.join(made_with)}), choose "
            "another precision, or make it again."
        )


def _read_tokenizer(location: Location, manifest: Manifest) -> PieceTokenizer:
    try:
        stored = (location.folder / TOKENIZER).read_text(encoding="utf-8")
        return PieceTokenizer(stored, manifest.segmenter)
    except InputError:
        raise
    except Exception as error:  # tokenizers raises plain Exception.
        raise InputError(
            f"cannot read the {TOKENIZER} of {location.name} ({whole_message(error)}). "
            "Upgrade tokenizers, or make the model again."
        ) from error


def _require_pytorch(location: Location) -> None:
    purpose = f"{location.name} is not a bundle, and opening it"
    require("torch", "transformers", extra="train", purpose=purpose)


def _open_checkpoint(location: Location, device: Device) -> Parts:
    """Describe a checkpoint that has no manifest, with the settings that most of them need."""
    _check_not_onnx(location)
    _require_pytorch(location)
    from surespan.backends import pytorch  # It needs the [train] extra.

    target = pytorch.choose_device(device)
    stage = pytorch.TorchStage(pytorch.load_model(location).to(target))
    manifest, tokenizer = pytorch.describe(location, stage.model, word_rule="treebank/2")
    references = make_references(encoder_for(manifest, tokenizer), Backend(stage))
    manifest = manifest.changed(references=references)
    settle_padding(references, [stage])
    if manifest.scheme == "iob2" and looks_like_iob1(manifest):
        manifest = manifest.changed(scheme="iob1")
    return Parts(manifest, tokenizer, Backend(stage))


def _check_not_onnx(location: Location) -> None:
    """Refuse a folder whose only weights are ONNX graphs, before asking for torch to open it."""
    folder = location.folder
    for pattern in WEIGHTS:
        if any(folder.glob(pattern)):
            return
    if any(folder.glob("*.onnx")) or any(folder.glob("onnx/*.onnx")):
        raise InputError(
            f"{location.name} has an ONNX graph but no {MANIFEST}, and surespan runs only the "
            "graphs that it has exported and checked itself. Give the PyTorch checkpoint that the "
            "graph was made from, by its hub name or folder; `surespan export` makes a bundle of "
            f"that. If this is a damaged bundle, copy it again with its {MANIFEST}."
        )


def encoder_for(manifest: Manifest, tokenizer: PieceTokenizer) -> Encoder:
    """Return what cuts texts into rows by this manifest's rules."""
    return Encoder(
        tokenizer=tokenizer,
        sentence_rule=manifest.sentence_rule,
        word_rule=manifest.word_rule,
        case_rule=manifest.case_rule,
        window=manifest.window,
        questions=dict(sorted(manifest.descriptions.items())),
    )


def looks_like_iob1(manifest: Manifest) -> bool:
    """Tell whether B tags are improbable, as in IOB1, where they only part adjacent entities."""
    logits = np.concatenate([reference.logits for reference in manifest.references])
    probabilities = np.exp(log_softmax(logits.astype(np.float32))).sum(axis=0)
    by_role: dict[str, float] = defaultdict(float)
    for tag, probability in zip(read_model_tags(manifest.tags), probabilities, strict=True):
        if tag:
            by_role[tag.role] += float(probability)
    return by_role["B"] < 0.1 * by_role["I"]
