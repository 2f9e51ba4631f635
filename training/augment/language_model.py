"""The masked language model behind MELM: its marker pieces, fine-tuning and best guesses."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import regex
import torch
import transformers
from tqdm import tqdm

from surespan.artifacts.locate import Location
from surespan.backends import pytorch
from surespan.backends.base import Device
from surespan.backends.japanese import segmenter_of
from surespan.errors import InputError
from surespan.text.pieces import PieceTokenizer
from surespan.text.words import UNSPACED
from surespan.training.engine.updates import plan_updates
from surespan.training.rows import padded_tensors

logger = logging.getLogger(__name__)

BATCH_SIZE = 16
# A piece is replaced only by one of its kind: unspaced script, other letters, or digits.
_KINDS = [
    regex.compile(f"(?V1){UNSPACED}+"),
    regex.compile(r"(?V1)[\p{L}\p{M}]+"),
    regex.compile(r"(?V1)\p{Nd}+"),
]


class NoHeadError(InputError):
    """The checkpoint has no trained masked-language-model head."""


class LanguageModel:
    """A masked language model that can be fine-tuned, and asked for its best guesses.

    Args:
        location: Its checkpoint.
        device: Where to run it.

    Raises:
        NoHeadError: If the checkpoint cannot fill masks.
    """

    def __init__(self, location: Location, device: Device) -> None:
        self._model = _load(location).to(pytorch.choose_device(device))
        original = pytorch.load_tokenizer(location)
        self._stored = pytorch.with_offsets(original)
        self.tokenizer = PieceTokenizer(self._stored.to_str(), segmenter_of(location))
        self.longest_input = pytorch.longest_input(self._model)
        if original.mask_token_id is None:
            raise NoHeadError(f"{location.name} has no mask piece. Set melm_model to another.")
        self.mask: int = original.mask_token_id
        self._special = set(original.all_special_ids)
        # A piece is spelt as it is after a word, since decoders treat the first one differently.
        self._anchor = list(self.tokenizer.pieces("a"))
        self._anchor_length = len(self._stored.decode(self._anchor, skip_special_tokens=False))
        size = self._model.get_input_embeddings().num_embeddings
        pytorch.check_vocabulary(location.name, self._stored, size)
        self._kinds = torch.tensor([self._kind(piece) for piece in range(size)])

    def is_word_piece(self, piece: int) -> bool:
        """Tell whether a piece holds letters or digits, and so may be masked."""
        return bool(self._kinds[piece])

    def spell(self, pieces: Sequence[int]) -> str | None:
        """Return one word's text, or None if its pieces do not spell it all."""
        text = "".join(self._decode(pieces).split())
        if "\ufffd" in text or self._special & set(pieces):
            return None
        return text

    def add_markers(self, names: Mapping[Any, str]) -> dict[Any, int]:
        """Add a piece for each key, with the mean embedding of its name, and return their ids."""
        size = len(self._kinds)
        with pytorch.quiet_transformers():
            table = self._model.resize_token_embeddings(size + len(names), mean_resizing=False)
        markers = {}
        for marker, (key, name) in enumerate(names.items(), start=size):
            pieces: list[int] = []
            for word in name.split():
                pieces += self.tokenizer.pieces(word)
            with torch.no_grad():
                table.weight[marker] = table.weight[pieces].mean(dim=0)
            markers[key] = marker
        return markers

    def fine_tune(
        self,
        rows: Sequence[list[int]],
        maskable: Sequence[list[int]],
        *,
        rate: float,
        epochs: int,
        lr: float,
        seed: int,
        progress: bool = False,
    ) -> None:
        """Teach the model to fill masks.

        Args:
            rows: Piece ids, with the opening and closing pieces.
            maskable: For each row, the positions that may be masked.
            rate: Each such position's chance to be masked, drawn afresh in each epoch.
            epochs: The number of passes over the rows.
            lr: AdamW's learning rate.
            seed: Decides the order of the rows.
            progress: Show a progress bar.
        """
        optimizer = torch.optim.AdamW(self._model.parameters(), lr=lr, fused=True)
        lengths = [len(row) for row in rows]
        # With None, tqdm draws on a terminal only.
        disable = None if progress else True
        self._model.train()
        for epoch in range(epochs):
            losses = []
            batches = plan_updates(lengths, BATCH_SIZE, seed=seed, epoch=epoch)
            for batch in tqdm(batches, desc="melm", leave=False, disable=disable):
                masked = [_draw_masks(maskable[index], rate) for index in batch]
                if not any(masked):
                    continue
                logits, truth = self._guess([rows[index] for index in batch], masked)
                loss = torch.nn.functional.cross_entropy(logits, truth)
                losses.append(loss.item())
                if not math.isfinite(losses[-1]):
                    raise InputError(f"melm's loss is NaN or infinite. Set melm_lr below {lr:g}.")
                optimizer.zero_grad()
                torch.autograd.backward(loss)
                torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
                optimizer.step()
            logger.info("melm epoch %d: loss %.3f.", epoch + 1, sum(losses) / max(len(losses), 1))
        self._model.eval()

    def best_guesses(
        self, rows: Sequence[list[int]], masked: Sequence[list[int]], count: int
    ) -> Iterator[list[int]]:
        """Yield, for each masked position, the likeliest pieces of the hidden piece's kind.

        Args:
            rows: Piece ids, with the opening and closing pieces.
            masked: For each row, the positions to mask, in order.
            count: The most guesses for one position.
        """
        for start in range(0, len(rows), BATCH_SIZE):
            batch = slice(start, start + BATCH_SIZE)
            with torch.no_grad():
                logits, truth = self._guess(rows[batch], masked[batch])
            without_markers = logits[:, : len(self._kinds)].cpu()
            other_kind = self._kinds[None, :] != self._kinds[truth.cpu(), None]
            best = without_markers.masked_fill(other_kind, -math.inf).topk(count)
            for pieces, scores in zip(best.indices, best.values, strict=True):
                yield pieces[scores.isfinite()].tolist()

    def _guess(
        self, rows: Sequence[list[int]], masked: Sequence[list[int]]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return logits `[masks, vocabulary]`, and the pieces `[masks]` that the masks hide."""
        pieces, attention = padded_tensors(rows, self._model.device)
        hidden = torch.zeros_like(attention, dtype=torch.bool)
        for row, positions in zip(hidden, masked, strict=True):
            row[positions] = True

        def keep_masks(_module: Any, _inputs: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[hidden][None]

        # Scoring the vocabulary at every position would cost more than the encoder does.
        with self._model.base_model.register_forward_hook(keep_masks):
            output = self._model(pieces.masked_fill(hidden, self.mask), attention_mask=attention)
        return output.logits[0], pieces[hidden]

    def _decode(self, pieces: Sequence[int]) -> str:
        whole = self._stored.decode([*self._anchor, *pieces], skip_special_tokens=False)
        return whole[self._anchor_length :]

    def _kind(self, piece: int) -> int:
        """Number a piece's kind by script and by whether it opens a word; 0 if it may not fill."""
        text = self._decode([piece])
        for number, kind in enumerate(_KINDS, 1):
            if piece not in self._special and kind.fullmatch(text.removeprefix(" ")):
                return 2 * number + text.startswith(" ")
        return 0


def _draw_masks(positions: list[int], rate: float) -> list[int]:
    return [position for position in positions if torch.rand(()) < rate]


def _load(location: Location) -> pytorch.Model:
    config = pytorch.load_config(location)
    missing = ["a head"]
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        with pytorch.reading(location):
            model, report = transformers.AutoModelForMaskedLM.from_pretrained(
                location.folder,
                output_loading_info=True,
                **pytorch.LOADING,
            )
        missing = sorted(report["missing_keys"])
    if missing:
        raise NoHeadError(
            f"{location.name} is not a masked language model: it lacks {missing[0]}. Set "
            "melm_model to one, such as google-bert/bert-base-multilingual-cased."
        )
    return model
