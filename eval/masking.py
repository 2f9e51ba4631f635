"""How much of the gold mentions a redaction hides, and how much else."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray

from surespan.corpus import Corpus
from surespan.eval.sampling import Interval, share_interval
from surespan.extractor import Extractor, ScoredText
from surespan.redaction.marks import merged
from surespan.spans import Span
from surespan.text.terms import UNSPACED

# Not the model's own words, so that any two systems are charged alike.
_WORD = regex.compile(rf"(?V1)[{UNSPACED}]|[\w--[{UNSPACED}]]+")
_SPACE = regex.compile(r"\s+")

# The start and end of a stretch, and the highest threshold at which it is masked.
Stretch = tuple[int, int, float]


@dataclass(frozen=True)
class Cover:
    """The highest threshold at which each mention is wholly masked, and each other word at all."""

    mentions: list[Span]
    example: NDArray[np.intp]
    of_mentions: NDArray[np.float64]
    of_words: NDArray[np.float64]
    word_example: NDArray[np.intp]

    @classmethod
    def of(cls, corpus: Corpus, labels: Sequence[str], masked: Iterable[Iterable[Stretch]]) -> Self:
        """Judge what is masked in a corpus. It does not matter under which label.

        Args:
            corpus: The texts and their gold spans.
            labels: Those whose mentions are to be masked. Any other word is not.
            masked: For each text, its masked stretches.
        """
        mentions, examples, of_mentions = [], [], []
        of_words, word_examples = [], []
        for number, (example, stretches) in enumerate(zip(corpus.examples, masked, strict=True)):
            level = _levels(example.text, stretches)
            in_mention = [False] * len(example.text)
            for span in example.entities:
                if span.label in labels:
                    mentions.append(span)
                    examples.append(number)
                    of_mentions.append(min(level[span.start : span.end]))
                    in_mention[span.start : span.end] = [True] * (span.end - span.start)
            for word in _WORD.finditer(example.text):
                if not any(in_mention[word.start() : word.end()]):
                    of_words.append(max(level[word.start() : word.end()]))
                    word_examples.append(number)
        return cls(
            mentions,
            np.array(examples, dtype=np.intp),
            np.array(of_mentions),
            np.array(of_words),
            np.array(word_examples, dtype=np.intp),
        )


def _levels(text: str, stretches: Iterable[Stretch]) -> list[float]:
    """Return the highest threshold at which each character is masked. Spaces always are."""
    level = [0.0] * len(text)
    for start, end, score in sorted(stretches, key=lambda stretch: stretch[2]):
        level[start:end] = [score] * (end - start)
    for space in _SPACE.finditer(text):
        level[space.start() : space.end()] = [np.inf] * len(space[0])
    return level


@dataclass(frozen=True)
class Leak:
    """A gold mention of which something is left. `left` has a # for each masked character."""

    place: str
    text: str
    left: str
    label: str
    start: int
    end: int


@dataclass(frozen=True)
class MaskingScores:
    """What is masked of the gold mentions with `labels`, and of the other words."""

    labels: list[str]
    threshold: float | None
    mentions: int
    # The share of the mentions that is wholly masked, with its 95% interval.
    masked_share: float | None
    interval: Interval | None
    by_label: dict[str, float]
    # The share of the words outside those mentions that is masked.
    over_masking: float | None
    leaks: list[Leak]

    def commonest_leaks(self, count: int) -> list[tuple[Leak, int]]:
        """Return the first leak of each name with how often it leaks, the most often first."""
        by_name = defaultdict(list)
        for leak in self.leaks:
            by_name[leak.text, leak.label].append(leak)
        commonest = sorted(by_name.values(), key=len, reverse=True)[:count]
        return [(leaks[0], len(leaks)) for leaks in commonest]


def measure_masking(
    extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus, labels: Sequence[str]
) -> MaskingScores:
    """Score what `redact` masks of a corpus on the model's word alone, with no detector or rule."""
    mask = extractor.redactor(labels, threshold=None)
    found = extractor.decoder.decode(scored, mask.query)
    redactions = []
    for text, entities in zip(corpus.texts, found, strict=True):
        redactions.append([masked.span for masked in merged(text, mask.marks(text, entities))])
    return score_redactions(corpus, labels, redactions, mask.query.lowest)


def score_redactions(
    corpus: Corpus,
    labels: Sequence[str],
    redactions: Sequence[Sequence[Span]],
    threshold: float | None = None,
) -> MaskingScores:
    """Score the spans that any system masked against a corpus's mentions.

    Args:
        corpus: The texts and their gold spans.
        labels: Those whose mentions are to be masked.
        redactions: For each text, the masked spans.
        threshold: The one that they were masked at, to record with the scores.
    """
    masked = []
    for spans in redactions:
        masked.append([(span.start, span.end, 1.0) for span in spans])
    cover = Cover.of(corpus, labels, masked)
    is_masked = cover.of_mentions > 0

    label_of = np.array([span.label for span in cover.mentions], dtype=np.str_)
    by_label = {}
    for label in np.unique(label_of).tolist():
        by_label[label] = float(is_masked[label_of == label].mean())
    leaks = []
    for index in np.flatnonzero(~is_masked):
        number = cover.example[index]
        leaks.append(_leak(corpus, number, cover.mentions[index], redactions[number]))
    return MaskingScores(
        labels=list(labels),
        threshold=threshold,
        mentions=len(is_masked),
        masked_share=_share(is_masked),
        interval=share_interval(is_masked, corpus.document_numbers()[cover.example]),
        by_label=by_label,
        over_masking=_share(cover.of_words > 0),
        leaks=leaks,
    )


def _leak(corpus: Corpus, example: int, mention: Span, redactions: Sequence[Span]) -> Leak:
    text = corpus.examples[example].text[mention.start : mention.end]
    left = list(text)
    for span in redactions:
        for offset in range(max(span.start, mention.start), min(span.end, mention.end)):
            left[offset - mention.start] = "#"
    place = corpus.place(example)
    return Leak(place, text, "".join(left), mention.label, mention.start, mention.end)


def _share(is_masked: NDArray[np.bool_]) -> float | None:
    if not len(is_masked):
        return None
    return float(is_masked.mean())
