"""The adapter file (`artifacts/adapter.py`) of runs that were trained with `lora_rank`."""

from collections.abc import Mapping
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


def round_runs(
    runs: Mapping[Path, float], base: Path, adapter: Path, rounded: Path, rank: int
) -> None:
    """Write what a weighted mean of runs adds to their base, and the run that those two give.

    Args:
        runs: One or more, each with its share. They have the same exits, and heads that started
            alike, and are not yet calibrated. In the encoder, what the shares lack of 1 goes to
            the base. The heads are the runs' alone.
        base: The folder of the checkpoint that they all go back to.
        adapter: The file to write.
        rounded: The folder for the run whose weights are exactly the base and the adapter. It has
            the first run's record of training.
        rank: The adapter's. Where the change has a higher one, its weakest directions are lost.
    """
    before = load_file(base / TENSORS)
    total = sum(runs.values())
    trained: dict[str, Array] = {}
    for run, share in runs.items():
        manifest = read_manifest(run)
        if not (manifest.training and manifest.training.config.get("lora_rank")):
            raise InputError(f"{run} has no adapter to ship. Train it with lora_rank.")
        tensors = load_file(run / TENSORS)
        if manifest.exits:
            for name, values in load_file(run / EXITS_FILE).items():
                tensors[EXITS + name] = values
        for name, values in tensors.items():
            trained[name] = trained.get(name, 0) + values * (share / total)
    save_file(_changes(before, trained, rank, total), adapter)
    _write_merged(next(iter(runs)), Merged(base / TENSORS, adapter), rounded)


def _write_merged(run: Path, weights: Merged, out: Path) -> None:
    """Write a copy of a run that has other weights, with their hashes and reference logits."""
    earlier = read_manifest(run)
    with atomic_artifact(out, "run", overwrite=True) as draft:
        copy_files(earlier.files.keys() - {TENSORS, EXITS_FILE}, run, draft)
        weights.save(draft)
        model = pytorch.load_model(locate(draft))
        tokenizer = PieceTokenizer((draft / TOKENIZER).read_text(encoding="utf-8"))
        encoder = encoder_for(earlier, tokenizer)
        [last] = stage_references(encoder, pytorch.backend_of(model))
        manifest = earlier.last_stage_alone().changed(
            weights_sha256=pytorch.weights_sha256(model), references=last
        )
        if earlier.exits:
            exits = pytorch.Exits.load(locate(draft), model, earlier.exits)
            backend = Backend.of(pytorch.stages_of(model, exits), earlier.at("best").routing)
            *early, _ = stage_references(encoder, backend)
            layers = [*earlier.exits, model.config.num_hidden_layers]
            manifest = manifest.with_exits(layers, early, pytorch.weights_sha256(exits))
        write_manifest(draft, manifest)


def _changes(
    before: dict[str, Array], after: dict[str, Array], rank: int, scale: float
) -> dict[str, Array]:
    changes = {}
    for name, values in after.items():
        if name not in before:
            changes[name] = values.astype(np.float16)
        elif not np.allclose(values, before[name], rtol=1e-6, atol=0):
            if values.ndim != 2 or "embeddings" in name:
                raise InputError(f"{name} was trained too, and an adapter cannot hold it.")
            factors = _factors(scale * (values - before[name]), rank)
            for part, array in zip(PARTS, factors, strict=True):
                changes[name + part] = np.ascontiguousarray(array)
    return changes


def _factors(change: Array, rank: int) -> tuple[Array, Array, Array, Array]:
    """Return the arrays that PARTS names, for the strongest `rank` directions of a matrix."""
    with pytorch.seeded(0):
        # In fp32 the small singular values are lost beside the large.
        parts = torch.svd_lowrank(torch.from_numpy(change).double(), q=2 * rank)
    left, sizes, right = (part.numpy()[..., :rank] for part in parts)
    up, row_scales = _rounded(left * np.sqrt(sizes))
    down, column_scales = _rounded(right * np.sqrt(sizes))
    return up, down.T, row_scales, column_scales


def _rounded(factor: Array) -> tuple[Array, Array]:
    """Return a factor as int8 levels, and the scale of each row."""
    scales = (np.abs(factor).max(axis=1) / _LARGEST_LEVEL).astype(np.float32)
    scales[scales == 0] = 1
    return np.round(factor / scales[:, None]).astype(np.int8), scales
