"""The pipelines that surespan is compared with. Works with transformers 4.57 and 5."""

import math
from collections.abc import Sequence
from typing import Any

import onnxruntime
import torch
import transformers

from surespan.artifacts.locate import locate
from surespan.backends.onnx.cpus import inference_threads
from surespan.backends.pytorch import choose_device, quiet_transformers
from surespan.eval.bench.contender import Extract, Setting
from surespan.eval.bench.with_openvino import quantised_forward
from surespan.spans import Entity


def open_peer(setting: Setting) -> Extract:
    """Open a peer's pipeline. It is given its texts sorted by length, which suits its batches."""
    folder = str(locate(setting.model).folder)
    device = choose_device(setting.device)
    torch.set_num_threads(inference_threads())
    with quiet_transformers():
        if setting.library == "optimum":
            pipeline = _optimum(folder, device)
        else:
            pipeline = transformers.pipeline(model=folder, device=device, **_OPTIONS)
    if setting.precision == "fp16":
        pipeline.model.half()
    # A pipeline cuts a long text at its tokenizer's limit, and fails if that was never set.
    positions = getattr(pipeline.model.config, "max_position_embeddings", math.inf)
    pipeline.tokenizer.model_max_length = min(pipeline.tokenizer.model_max_length, positions)
    if setting.library == "openvino":
        pipeline.model.forward = quantised_forward(
            pipeline.model, pipeline.tokenizer, setting.texts
        )
        torch.set_num_threads(1)

    def extract(texts: Sequence[str], batch_size: int, threads: int | None) -> list[list[Entity]]:
        if threads:
            torch.set_num_threads(threads)
        order = list(range(len(texts)))
        if batch_size > 1:
            order.sort(key=lambda index: len(texts[index]))
        answers = pipeline([texts[index] for index in order], batch_size=batch_size)
        entities = []
        for _, answer in sorted(zip(order, answers, strict=True)):
            entities.append([_as_entity(found) for found in answer])
        return entities

    return extract


# "first" is the strategy with which a pipeline gives whole words, and its best F1.
_OPTIONS: dict[str, Any] = {"task": "token-classification", "aggregation_strategy": "first"}


def _as_entity(found: dict[str, Any]) -> Entity:
    score = float(found["score"])
    return Entity(found["word"], found["entity_group"], found["start"], found["end"], score)


def _optimum(folder: str, device: str) -> Any:
    """Open optimum's pipeline on the bundle's own fused fp32 graph."""
    # Only the extra [optimum] has it.
    from optimum.onnxruntime import ORTModelForTokenClassification, pipeline

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = inference_threads()
    # Only ONNX Runtime computes, and torch's idle threads would take time from it.
    torch.set_num_threads(1)
    model = ORTModelForTokenClassification.from_pretrained(
        folder,
        file_name="model.onnx",
        provider=f"{device.upper()}ExecutionProvider",
        session_options=options,
    )
    # Not AutoTokenizer: 4.57 lacks some of the classes that version 5 names.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    return pipeline(model=model, tokenizer=tokenizer, device=device, **_OPTIONS)
