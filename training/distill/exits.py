"""Training exits on a finished model, whose own weights do not change.

The model reads each sentence once. The heads then learn from its stored hidden states, which
takes little time beside that.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from surespan.backends import pytorch
from surespan.backends.base import Logits, Row, plan_batches
from surespan.extractor import Extractor
from surespan.spans import Example
from surespan.training.distill.config import DistillConfig
from surespan.training.distill.texts import Rewriter, whole_words
from surespan.training.distill.trainer import imitation_loss
from surespan.training.engine.precision import mixed_precision
from surespan.training.exits import check_exits
from surespan.training.rows import padded_tensors

# What the heads learn from unless the user says otherwise. The states of a word take 5 KB.
_PIECES = 200_000
# The share of those that is for copies with other names, if the texts could fill it all.
_COPY_SHARE = 0.3
_EPOCHS = 12
_LR = 2e-3
_WORDS_IN_AN_UPDATE = 512


def train_exits(
    teacher: Extractor,
    layers: Sequence[int],
    sentences: Sequence[str],
    config: DistillConfig,
    *,
    progress: bool,
) -> pytorch.Exits:
    """Train a head at each of some layers to give the logits of the model's own head.

    Args:
        teacher: A tagger with one stage, on PyTorch.
        layers: Those that get an exit.
        sentences: Unlabelled text, in random order.
        config: The settings. Those that it leaves out have other defaults than for a student.
        progress: Whether to show bars.
    """
    model = pytorch.model_of(teacher.backend)
    check_exits(layers, model)
    given = config.model_dump(exclude_unset=True)
    sample = teacher.encode(sentences[:1_000])
    pieces_in_a_sentence = sum(map(len, sample.rows)) / len(sample.texts)
    total = given.get("sentences", math.ceil(_PIECES / pieces_in_a_sentence))
    originals = sentences[: math.ceil(total * (1 - _COPY_SHARE)) if config.copies else total]
    copies = min(total - len(originals), config.copies * len(originals))

    with pytorch.seeded(config.seed):
        exits = pytorch.Exits(model, layers)
        states = _States(teacher, exits, mixed=config.mixed_precision)
        count = len(originals) + copies
        with tqdm(total=count, desc="Asking the model", unit="text", disable=not progress) as bar:
            labelled = states.add(originals, bar)
            words = whole_words(teacher, model.config.vocab_size)
            states.add(Rewriter(labelled, words, config.seed).new_texts(copies), bar)
        inputs, targets = torch.cat(states.inputs), torch.cat(states.targets)
        _fit(exits, inputs, targets, epochs=given.get("epochs", _EPOCHS), lr=config.lr or _LR)
    return exits


class _States:
    """What the exits read of each word, and what the model's own head makes of it."""

    _TEXTS_AT_A_TIME = 500

    def __init__(self, teacher: Extractor, exits: pytorch.Exits, *, mixed: bool) -> None:
        self._teacher = teacher
        self._exits = exits
        self._mixed = mixed
        # For each row, `[words, exits, width]` and `[words, tags]`.
        self.inputs: list[Tensor] = []
        self.targets: list[Tensor] = []

    def add(self, texts: Sequence[str], bar: "tqdm[Any]") -> list[Example]:
        """Run the model on texts, and return them with the entities that it finds."""
        labelled = []
        for start in range(0, len(texts), self._TEXTS_AT_A_TIME):
            encoded = self._teacher.encode(texts[start : start + self._TEXTS_AT_A_TIME])
            found = self._teacher.decode_all(encoded.scored(self._run(encoded.rows)))
            for (text, _), entities in zip(encoded.texts, found, strict=True):
                labelled.append(Example(text, tuple(entity.span for entity in entities)))
            bar.update(len(found))
        return labelled

    def _run(self, rows: Sequence[Row]) -> list[Logits]:
        backend = self._teacher.backend
        model = pytorch.model_of(backend)
        lengths = list(map(len, rows))
        by_row = {}
        for batch in plan_batches(lengths, backend.max_batch_tokens, may_pad=backend.may_pad):
            pieces, mask = padded_tensors([rows[index] for index in batch], model.device)
            with torch.no_grad(), mixed_precision(model.device, wanted=self._mixed):
                output = model(input_ids=pieces, attention_mask=mask, output_hidden_states=True)
            # bf16 has the range of fp32, which some encoders' states need.
            inputs = self._exits.inputs(output.hidden_states).permute(1, 2, 0, 3).bfloat16().cpu()
            logits = output.logits.float().cpu()
            for number, index in enumerate(batch):
                words = list(rows[index].positions)
                self.inputs.append(inputs[number, words])
                self.targets.append(logits[number, words])
                by_row[index] = logits[number, : lengths[index]].numpy()
        return [by_row[index] for index in range(len(rows))]


def _fit(exits: pytorch.Exits, inputs: Tensor, targets: Tensor, *, epochs: int, lr: float) -> None:
    """Train the heads on `inputs` `[words, exits, width]` and `targets` `[words, tags]`."""
    device = next(exits.parameters()).device
    optimizer = torch.optim.AdamW(exits.parameters(), lr=lr)
    updates = epochs * math.ceil(len(targets) / _WORDS_IN_AN_UPDATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, updates)
    for _ in range(epochs):
        for batch in torch.split(torch.randperm(len(targets)), _WORDS_IN_AN_UPDATE):
            logits = exits(inputs[batch].to(device, torch.float32).transpose(0, 1))
            loss = imitation_loss(logits, targets[batch].to(device).expand_as(logits))
            optimizer.zero_grad()
            (loss / len(batch)).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            schedule.step()
