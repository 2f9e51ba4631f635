"""How much of the gold mentions a redaction hides, and how much else."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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
    def of(
        cls, corpus: Corpus, labels: Sequence[str], masked: Iterable[Iterable[Stretch]]
    ) -> "Cover":
        """Judge what is `masked` in each text. It does not matter under which label."""
        mentions, examples, of_mentions, of_words, word_examples = [], [], [], [], []
        for number, (example, stretches) in enumerate(zip(corpus.examples, masked, strict=True)):
            level, is_gold = [0.0] * len(example.text), bytearray(len(example.text))
            for start, end, score in sorted(stretches, key=lambda stretch: stretch[2]):
                level[start:end] = [score] * (end - start)
            for space in _SPACE.finditer(example.text):
                level[space.start() : space.end()] = [np.inf] * len(space[0])
            for span in example.entities:
                if span.label in labels:
                    mentions.append(span)
                    examples.append(number)
                    of_mentions.append(min(level[span.start : span.end]))
                    is_gold[span.start : span.end] = b"\1" * (span.end - span.start)
            for word in _WORD.finditer(example.text):
                if 1 not in is_gold[word.start() : word.end()]:
                    of_words.append(max(level[word.start() : word.end()]))
                    word_examples.append(number)
        return cls(
            mentions,
            np.array(examples, dtype=np.intp),
            np.array(of_mentions),
            np.array(of_words),
            np.array(word_examples, dtype=np.intp),
        )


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
        """The first leak of each name with how often it leaks, the most often first."""
        first = {(leak.text, leak.label): leak for leak in reversed(self.leaks)}
        times = Counter((leak.text, leak.label) for leak in self.leaks)
        return [(first[name], own) for name, own in times.most_common(count)]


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
    """Score the spans that any system masked in each text against the mentions with `labels`."""
    cover = Cover.of(corpus, labels, ([(s.start, s.end, 1) for s in own] for own in redactions))
    is_masked = cover.of_mentions > 0
    label_of = np.array([span.label for span in cover.mentions], dtype=np.str_)
    leaks = []
    for index in np.flatnonzero(~is_masked):
        span, number = cover.mentions[index], cover.example[index]
        text = corpus.examples[number].text[span.start : span.end]
        left = "".join(
            "#" if any(own.start <= at < own.end for own in redactions[number]) else character
            for at, character in enumerate(text, span.start)
        )
        leaks.append(Leak(corpus.place(number), text, left, span.label, span.start, span.end))
    return MaskingScores(
        labels=list(labels),
        threshold=threshold,
        mentions=len(is_masked),
        masked_share=float(is_masked.mean()) if len(is_masked) else None,
        interval=share_interval(is_masked, corpus.document_numbers()[cover.example]),
        by_label={
            own: float(is_masked[label_of == own].mean()) for own in sorted(set(label_of.tolist()))
        },
        over_masking=float((cover.of_words > 0).mean()) if len(cover.of_words) else None,
        leaks=leaks,
    )
