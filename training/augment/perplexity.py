"""How natural texts read to a causal language model."""

import math
from collections.abc import Sequence

import torch
import transformers
from tqdm import tqdm

from surespan.artifacts.locate import Location
from surespan.backends import pytorch
from surespan.backends.base import Device, plan_batches
from surespan.errors import InputError
from surespan.io.text import encodable
from surespan.training.rows import padded_tensors

_MAX_BATCH_TOKENS = 512


class PerplexityScorer:
    """Scores texts with a causal language model.

    Args:
        location: The model's checkpoint.
        device: Where to run it.
    """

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
        # With a piece before it, a text's first piece is scored too.
        self._opening = []
        if tokenizer.bos_token_id is not None:
            self._opening.append(tokenizer.bos_token_id)
        elif tokenizer.eos_token_id is not None:
            self._opening.append(tokenizer.eos_token_id)
        self._longest = min(pytorch.longest_input(model) or 1024, 1024)

    def __call__(self, texts: Sequence[str], *, progress: bool = False) -> float | None:
        """Return the perplexity over all pieces, or None if there are none.

        Args:
            texts: Each is read alone, and a long one in parts.
            progress: Show a progress bar.
        """
        rows = []
        for text in texts:
            encoded = self._tokenizer.encode(encodable(text), add_special_tokens=False)
            pieces = self._opening + encoded.ids
            # Parts overlap by one piece, since a row's first is not scored.
            for start in range(0, len(pieces) - 1, self._longest - 1):
                rows.append(pieces[start : start + self._longest])
        if not rows:
            return None
        lengths = [len(row) for row in rows]
        batches = list(plan_batches(lengths, _MAX_BATCH_TOKENS))
        total = 0.0
        for batch in tqdm(batches, unit="batch", leave=False, disable=None if progress else True):
            total += self._summed_loss([rows[index] for index in batch])
        scored_pieces = sum(lengths) - len(rows)
        return math.exp(total / scored_pieces)

    def _summed_loss(self, rows: list[list[int]]) -> float:
        pieces, mask = padded_tensors(rows, self._model.device)
        with torch.no_grad():
            logits = self._model(input_ids=pieces, attention_mask=mask).logits
        # The logits at each position are a guess at the next piece.
        is_real = mask[:, 1:].bool()
        guesses = logits[:, :-1][is_real]
        truth = pieces[:, 1:][is_real]
        return torch.nn.functional.cross_entropy(guesses, truth, reduction="sum").item()
