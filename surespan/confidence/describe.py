"""Reading from the text what a calibrator needs of each span: its surface features and traits."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from surespan.confidence.candidates import Candidates, Decoded, Traits
from surespan.text.batch import WordBatch, WordTests

# Signs of mail and chat, which edited prose seldom has: !, ?, @, #, two stops or a smiley. A
# pattern that opens with one class of characters is searched for several times as fast.
_INFORMAL = re.compile(r"[!?@#.:;](?:(?<![.:;])|(?<=\.)\.|(?<!\.)-?[()])")
_SYMBOL = regex.compile(r"\p{So}")
_PERSONAL = frozenset(["i", "me", "my", "you", "your", "we", "our", "u", "im"])

_AS_WRITTEN = WordTests(
    lambda word: word[0].islower(),
    lambda word: word[0].isdigit(),
    str.isupper,
    lambda word: not f"A{word}".isupper(),
    lambda word: word[0].isupper(),
)
_AS_SPELT = WordTests(str.islower, lambda word: word.lower() in _PERSONAL)


def describe(
    batch: WordBatch, found: Decoded, familiarity: NDArray[np.float64], skipped: NDArray[np.intp]
) -> Candidates:
    """Give a head's spans their offsets, text and features.

    Args:
        batch: The words of some texts.
        found: The spans that the head decoded in them.
        familiarity: The head's measure of each sentence, `[sentences]`.
        skipped: How many of the model's stages each sentence did without, `[sentences]`.
    """
    sentences = batch.sentence_of[found.first].tolist()
    starts = [batch.starts[first] for first in found.first.tolist()]
    ends = batch.ends((found.stop - 1).tolist())
    texts = []
    for sentence, start, end in zip(sentences, starts, ends, strict=True):
        texts.append(batch.texts[sentence][start:end])
    surface = _surface(batch, found)
    traits = _traits(batch, found, texts, familiarity)
    return Candidates(
        starts, ends, found.labels, texts, found.evidence, surface, traits, skipped[sentences]
    )


def _surface(batch: WordBatch, found: Decoded) -> NDArray[np.float64]:
    """Return the values of SURFACE_FEATURES, `[features, spans]`."""
    first, stop = found.first, found.stop
    sentence = batch.sentence_of[first]
    tests = _AS_WRITTEN(batch.written)
    starts_lower, has_capital = tests[0], tests[4]
    # How many words of each span's sentence pass each of the first four tests.
    lower, digit, upper, not_upper = batch.by_sentence(tests[:4])[:, sentence]
    characters = np.fromiter(map(len, batch.written), np.intp, len(batch.written))
    opening = batch.firsts[sentence]
    size = batch.sizes[sentence]
    # A sentence's first word has a capital in any case.
    capital_before = has_capital[first - 1] & (first > opening + 1)
    capital_after = has_capital.take(stop, mode="clip") & (stop < opening + size)
    return np.array(
        [
            np.log(stop - first),
            np.log(_by_span(characters, found)),
            np.log(_by_span(batch.piece_counts, found) / (stop - first)),
            starts_lower[first],
            capital_before | capital_after,
            (upper > 0) & (not_upper == 0),
            lower / size,
            digit / size,
        ]
    )


def _traits(
    batch: WordBatch, found: Decoded, texts: list[str], familiarity: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the fields of `Traits`, `[features, spans]`."""
    sentence = batch.sentence_of[found.first]
    words = found.stop - found.first
    numbers = sentence.tolist()
    is_lower, is_personal = _AS_SPELT(batch.spellings)
    informal = batch.by_sentence(is_personal) > 0
    for number in set(numbers):
        if _has_informal_signs(batch, number):
            informal[number] = True

    # Mentions count together if they have the same words, and lie in the same part of a text.
    names = []
    for number, text in zip(numbers, texts, strict=True):
        names.append((batch.parts[number], text.lower()))
    mentions = _occurrences(names)
    agreeing = _occurrences(list(zip(names, found.labels, strict=True)))
    traits = {
        "familiarity": familiarity[sentence],
        "informal": informal[sentence],
        "recased_share": _by_span(batch.recased, found) / words,
        "lower_share": _by_span(is_lower, found) / words,
        "capitals": list(map(str.isupper, texts)),
        "log_agreeing": np.log(agreeing),
        "disagreeing_share": 1 - agreeing / mentions,
    }
    return np.array([traits[name] for name in Traits._fields])


def _has_informal_signs(batch: WordBatch, number: int) -> bool:
    sentence = batch.sentences[number]
    end = sentence.starts[-1] + len(sentence.written[-1])
    text = batch.texts[number][sentence.starts[0] : end]
    if not text.isascii() and _SYMBOL.search(text):
        return True
    return "http" in text or _INFORMAL.search(text) is not None


def _occurrences(keys: Sequence[Hashable]) -> NDArray[np.intp]:
    """Count how often each of the keys occurs among them."""
    counts = Counter(keys)
    return np.array([counts[key] for key in keys])


def _by_span(counts: NDArray[np.intp] | NDArray[np.bool_], found: Decoded) -> NDArray[np.intp]:
    """Sum `[words]` over each span."""
    totals = counts.cumsum()
    return np.asarray(totals[found.stop - 1] - totals[found.first] + counts[found.first])
