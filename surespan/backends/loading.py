"""Opening a bundle, a run or a bare checkpoint as the parts that an Extractor needs."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.hub import WEIGHTS
from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import MANIFEST, STUDENT, TOKENIZER, Manifest
from surespan.backends.base import Backend, Device
from surespan.backends.cascade import CascadeBackend
from surespan.backends.references import (
    make_references,
    padding_changes_logits,
    reference_gap,
    reference_limit,
)
from surespan.confidence import log_softmax
from surespan.errors import InputError, check_choice, whole_message
from surespan.extras import require
from surespan.tags import read_model_tags
from surespan.text.encoder import Encoder
from surespan.text.pieces import PieceTokenizer

if TYPE_CHECKING:
    from surespan.backends.pytorch import TorchBackend


class Parts(NamedTuple):
    manifest: Manifest
    tokenizer: PieceTokenizer
    backend: Backend


class Origin(NamedTuple):
    """What another process needs to open the same model. `name` serves where `folder` is not."""

    name: str
    folder: Path
    device: Device
    gpu: int


def open_model(location: Location, *, device: Device, precision: str, gpu: int = 0) -> Parts:
    check_choice("device", device, get_args(Device))
    manifest = read_manifest(location.folder) if location.is_artifact else None
    precisions = chosen_precisions(location, manifest, precision)
    if manifest is None:
        return _open_checkpoint(location, device)

    tokenizer = _read_tokenizer(location, manifest)

    def open_graph(name: str, device: Device, precisions: list[str]) -> Backend:
        backend: Backend
        if manifest.kind == "run":
            backend = _torch_backend(location, device, is_student=name == STUDENT)
        else:
            from surespan.backends.onnx.choice import open_backend

            graphs = {p: location.folder / manifest.graphs[p][name] for p in precisions}
            backend = open_backend(graphs, device=device, window=manifest.window.size, gpu=gpu)
        described = manifest.cascade if manifest.cascade and name == STUDENT else manifest
        backend.may_pad = not padding_changes_logits(described.references, backend)
        return backend

    if not manifest.cascade:
        return Parts(manifest, tokenizer, open_graph(manifest.head, device, precisions))
    student = open_graph(STUDENT, device, precisions)
    open_teacher = partial(open_graph, manifest.head, student.device, [student.precision])
    both = CascadeBackend(student, open_teacher, manifest.cascade.threshold)
    return Parts(manifest, tokenizer, both)


def chosen_precisions(location: Location, manifest: Manifest | None, precision: str) -> list[str]:
    offered = list(manifest.graphs) if manifest and manifest.graphs else ["fp32"]
    if precision not in ("auto", *offered):
        raise InputError(
            f"{location.name} has no precision {precision!r}. Choose auto or {', '.join(offered)}."
        )
    return offered if precision == "auto" else [precision]


def check_references(location: Location, manifest: Manifest, backend: Backend) -> None:
    """Catch what hashes miss: an edited manifest, or a library that computes otherwise."""
    names = json.loads((location.folder / "config.json").read_bytes()).get("id2label", {})
    if names != {str(index): tag for index, tag in enumerate(manifest.tags)}:
        raise InputError(
            f"the {manifest.kind} {location.name} is damaged: the tags in {MANIFEST} are not those "
            f"of its config.json. {Manifest.remedy}"
        )
    gap = reference_gap(manifest, backend)
    limit = reference_limit(manifest, backend.precision)
    if gap > limit:
        libraries = ("transformers", "torch", "onnxruntime", "onnxruntime-gpu")
        made_with = [f"{n} {v}" for n, v in manifest.libraries.items() if n in libraries]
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


def _torch_backend(
    location: Location, device: Device, *, is_student: bool = False
) -> "TorchBackend":
    purpose = f"{location.name} is not a bundle, and opening it"
    require("torch", "transformers", extra="train", purpose=purpose)
    from surespan.backends import pytorch

    target = pytorch.choose_device(device)
    load = pytorch.load_student if is_student else pytorch.load_model
    return pytorch.TorchBackend(load(location).to(target))


def _open_checkpoint(location: Location, device: Device) -> Parts:
    """Describe a checkpoint that has no manifest, with the settings that most of them need."""
    _check_not_onnx(location)
    backend = _torch_backend(location, device)
    from surespan.backends import pytorch

    manifest, tokenizer = pytorch.describe(location, backend.model, word_rule="treebank/2")
    references = make_references(encoder_for(manifest, tokenizer), backend)
    manifest = manifest.changed(references=references)
    backend.may_pad = not padding_changes_logits(references, backend)
    if manifest.scheme == "iob2" and looks_like_iob1(manifest):
        manifest = manifest.changed(scheme="iob1")
    return Parts(manifest, tokenizer, backend)


def _check_not_onnx(location: Location) -> None:
    """Refuse a folder whose only weights are ONNX graphs, before asking for torch to open it."""
    folder = location.folder
    has_weights = any(any(folder.glob(pattern)) for pattern in WEIGHTS)
    if not has_weights and (any(folder.glob("*.onnx")) or any(folder.glob("onnx/*.onnx"))):
        raise InputError(
            f"{location.name} has an ONNX graph but no {MANIFEST}, and surespan runs only the "
            "graphs that it has exported and checked itself. Give the PyTorch checkpoint that the "
            "graph was made from, by its hub name or folder; `surespan export` makes a bundle of "
            f"that. If this is a damaged bundle, copy it again with its {MANIFEST}."
        )


def encoder_for(manifest: Manifest, tokenizer: PieceTokenizer) -> Encoder:
    return Encoder(
        tokenizer=tokenizer,
        sentence_rule=manifest.sentence_rule,
        word_rule=manifest.word_rule,
        case_rule=manifest.case_rule,
        window=manifest.window,
        questions=dict(sorted(manifest.descriptions.items())),
    )


def looks_like_iob1(manifest: Manifest) -> bool:
    """Whether B tags get little probability, as in IOB1, where they only part adjacent entities."""
    rows = [row for reference in manifest.references for row in reference.logits]
    mass = np.exp(log_softmax(np.array(rows, dtype=np.float32))).sum(axis=0)
    roles = np.array([tag.role if tag else "" for tag in read_model_tags(manifest.tags)])
    return bool(mass[roles == "B"].sum() < 0.1 * mass[roles == "I"].sum())
