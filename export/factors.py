"""The adapter file (`artifacts/adapter.py`) of runs that were trained with `lora_rank`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from surespan.artifacts.adapter import EXITS, PARTS, TENSORS, Array, Merged
from surespan.artifacts.folder import atomic_artifact, copy_files, read_manifest, write_manifest
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import TOKENIZER
from surespan.artifacts.stages import EXITS_FILE
from surespan.backends import pytorch
from surespan.backends.backend import Backend
from surespan.backends.loading import encoder_for
from surespan.backends.references import stage_references
from surespan.errors import InputError
from surespan.text.pieces import PieceTokenizer

_LARGEST_LEVEL = 127


def round_runs(runs: Sequence[Path], base: Path, adapter: Path, rounded: Path, rank: int) -> None:
    """Write what the mean of some runs adds to their base, and the run that those two give.

    Args:
        runs: One or more with the same exits and seed, not yet calibrated. Their adapters are
            merged into their weights, and the factors are found again here.
        base: The folder of the checkpoint that they were trained from.
        adapter: The file to write.
        rounded: The folder for the run whose weights are exactly the base and the adapter. It has
            the first run's record of training.
        rank: The adapter's. Under the sum of the runs' ranks, the weakest directions are lost.
    """
    manifests = [read_manifest(run) for run in runs]
    whole_rank = 0
    trained: dict[str, Array] = {}
    for run, manifest in zip(runs, manifests, strict=True):
        own_rank = manifest.training.config.get("lora_rank") if manifest.training else None
        if not own_rank or not manifest.exits:
            raise InputError(f"{run} has no adapter to ship. Train it with lora_rank and exits.")
        whole_rank += own_rank
        heads = {EXITS + name: values for name, values in load_file(run / EXITS_FILE).items()}
        for name, values in (load_file(run / TENSORS) | heads).items():
            trained[name] = trained.get(name, 0) + values / len(runs)
    save_file(_changes(load_file(base / TENSORS), trained, rank, whole_rank), adapter)

    run, manifest = runs[0], manifests[0]
    with atomic_artifact(rounded, "run", overwrite=True) as draft:
        copy_files(manifest.files.keys() - {TENSORS, EXITS_FILE}, run, draft)
        Merged(base / TENSORS, adapter).save(draft)
        model = pytorch.load_model(locate(draft))
        exits = pytorch.Exits.load(locate(draft), model, manifest.exits)
        tokenizer = PieceTokenizer((draft / TOKENIZER).read_text(encoding="utf-8"))
        backend = Backend.of(pytorch.stages_of(model, exits), manifest.at("best").routing)
        *early, last = stage_references(encoder_for(manifest, tokenizer), backend)
        layers = [*manifest.exits, model.config.num_hidden_layers]
        plain = manifest.last_stage_alone().changed(
            weights_sha256=pytorch.weights_sha256(model), references=last
        )
        write_manifest(draft, plain.with_exits(layers, early, pytorch.weights_sha256(exits)))


def _changes(
    before: dict[str, Array], after: dict[str, Array], rank: int, whole_rank: int
) -> dict[str, Array]:
    changes = {}
    for name, values in after.items():
        if name not in before:
            changes[name] = values.astype(np.float16)
        elif not np.allclose(values, before[name], rtol=1e-6, atol=0):
            if values.ndim != 2 or "embeddings" in name:
                raise InputError(f"{name} was trained too, and an adapter cannot hold it.")
            factors = _factors(values - before[name], rank, whole_rank)
            for part, array in zip(PARTS, factors, strict=True):
                changes[name + part] = np.ascontiguousarray(array)
    return changes


def _factors(change: Array, rank: int, whole_rank: int) -> tuple[Array, Array, Array, Array]:
    """Return the arrays that PARTS names, for a matrix whose rank is at most `whole_rank`."""
    with pytorch.seeded(0):
        # In fp32 the small singular values are lost beside the large.
        parts = torch.svd_lowrank(torch.from_numpy(change).double(), q=whole_rank)
    left, sizes, right = (part.numpy()[..., :rank] for part in parts)
    up, row_scales = _rounded(left * np.sqrt(sizes))
    down, column_scales = _rounded(right * np.sqrt(sizes))
    return up, down.T, row_scales, column_scales


def _rounded(factor: Array) -> tuple[Array, Array]:
    """Return a factor as int8 levels, and the scale of each row."""
    scales = (np.abs(factor).max(axis=1) / _LARGEST_LEVEL).astype(np.float32)
    scales[scales == 0] = 1
    return np.round(factor / scales[:, None]).astype(np.int8), scales
