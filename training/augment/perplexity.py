"""How natural texts read to a causal language model."""

import math
from collections.abc import Sequence

import torch
import transformers
from tqdm import tqdm

from surespan.artifacts.locate import Location
from surespan.backends import pytorch
from surespan.backends.base import Device, pad_pieces, plan_batches
from surespan.errors import InputError
from surespan.io.text import encodable

_MAX_BATCH_TOKENS = 512


class PerplexityScorer:
    def __init__(self, location: Location, device: Device = "auto") -> None:
        config = pytorch.load_config(location)
        causal = ("ForCausalLM", "LMHeadModel")
        if not any(name.endswith(causal) for name in config.architectures or ()):
            raise InputError(
                f"{location.name} is not a causal language model, so it gives no perplexity. "
                "Use one such as openai-community/gpt2."
            )
        with pytorch.reading(location):
            model: pytorch.Model = transformers.AutoModelForCausalLM.from_pretrained(
                location.folder, **pytorch.LOADING
            )
        self._model = model.to(pytorch.choose_device(device)).eval()
        tokenizer = pytorch.load_tokenizer(location)
        self._tokenizer = pytorch.with_offsets(tokenizer)
        embeddings = len(model.get_input_embeddings().weight)
        pytorch.check_vocabulary(location.name, self._tokenizer, embeddings)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        marks = (tokenizer.bos_token_id, tokenizer.eos_token_id)
        self._opening = [mark for mark in marks if mark is not None][:1]
        self._longest = min(pytorch.longest_input(model) or 1024, 1024)

    def __call__(self, texts: Sequence[str], *, progress: bool = False) -> float | None:
        """Return the perplexity over all pieces. Each text is read alone, a long one in parts."""
        rows = []
        for text in texts:
            encoded = self._tokenizer.encode(encodable(text), add_special_tokens=False)
            pieces = [*self._opening, *encoded.ids]
            starts = range(0, len(pieces) - 1, self._longest - 1)
            rows += [pieces[start : start + self._longest] for start in starts]
        total = 0.0
        batches = list(plan_batches([len(row) for row in rows], _MAX_BATCH_TOKENS))
        for batch in tqdm(batches, unit="batch", leave=False, disable=None if progress else True):
            total += self._loss([rows[index] for index in batch])
        return math.exp(total / sum(len(row) - 1 for row in rows)) if rows else None

    def _loss(self, rows: list[list[int]]) -> float:
        pieces, mask = (torch.from_numpy(a).to(self._model.device) for a in pad_pieces(rows))
        with torch.no_grad():
            logits = self._model(input_ids=pieces, attention_mask=mask).logits
        real = mask[:, 1:].bool()
        truth = pieces[:, 1:][real]
        return torch.nn.functional.cross_entropy(
            logits[:, :-1][real], truth, reduction="sum"
        ).item()
