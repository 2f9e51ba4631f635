"""MC dropout: the mean probabilities of several passes with dropout on."""

from collections.abc import Sequence
from dataclasses import replace

from tqdm import trange

from surespan.backends.references import largest_gap
from surespan.errors import InputError
from surespan.extractor import Extractor, ScoredText, sentence_logits

PASSES = 20


def score_with_dropout(
    extractor: Extractor, texts: Sequence[str], *, passes: int, seed: int, progress: bool = False
) -> list[ScoredText]:
    """Score texts by the mean of several passes.

    Args:
        extractor: A run or a checkpoint with no student. Any exits are passed by.
        texts: Texts of any length.
        passes: How many times the model runs; 2 or more.
        seed: One seed gives one result on one machine.
        progress: Whether to show a bar on a terminal.
    """
    if extractor.manifest.kind != "run":
        raise InputError("MC dropout needs PyTorch, and a bundle has no dropout. Give the run.")
    if extractor.manifest.cascade:
        raise InputError("MC dropout is for one model, and this is a cascade. Give its teacher.")
    if passes < 2:
        raise InputError(f"MC dropout averages passes, and {passes} is too few. Give 2 or more.")
    from surespan.backends import pytorch  # It needs the [train] extra.

    model = pytorch.model_of(extractor.backend)
    noisy = pytorch.model_alone(extractor.backend, dropout=True)
    encoded = extractor.encode(texts)
    runs: list[list[ScoredText]] = []
    try:
        with pytorch.seeded(seed):
            for _ in trange(passes, unit="pass", leave=False, disable=None if progress else True):
                runs.append(encoded.scored(noisy.run(encoded.rows).logits))
                if len(runs) == 2:
                    _check_they_differ(*runs)
    finally:
        model.eval()
    return [_average(extractor, text_passes) for text_passes in zip(*runs, strict=True)]


def _check_they_differ(first: list[ScoredText], second: list[ScoredText]) -> None:
    first_logits = sentence_logits(first)
    if first_logits and largest_gap(first_logits, sentence_logits(second)) == 0:
        raise InputError(
            "the model has no dropout, so every pass is the same. Leave --mc-dropout "
            "out, or train from an encoder whose config.json sets a dropout rate."
        )


def _average(extractor: Extractor, text_passes: Sequence[ScoredText]) -> ScoredText:
    """Average the passes over one text, sentence by sentence."""
    by_pass = [scored.logits for scored in text_passes]
    by_sentence = zip(*by_pass, strict=True)
    averaged = [extractor.head.average(sentence_passes) for sentence_passes in by_sentence]
    return replace(text_passes[0], logits=averaged)
