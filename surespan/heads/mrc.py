"""The MRC head: one question for each label, answered by spans that may nest.

The pair scorer is an MLP with one hidden layer. Its first layer is linear in each of the two words,
so the model gives each word's share of it, and only the sum and the ReLU are left to do here. The
model thus stays a plain token classifier with one graph. The output weights are fixed, and half
are negative, which loses nothing, as a ReLU passes any positive scale through to the layer before.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.confidence import Candidate
from surespan.confidence.features import surfaces
from surespan.heads.base import (
    IGNORED,
    TemperatureTargets,
    barred_words,
    is_nameable,
    place_spans,
    sentence_borders,
)
from surespan.spans import Span
from surespan.text.encoder import Sentence
from surespan.text.words import WordRule

WIDTH = 32
LONGEST_ENTITY = 64  # In words. It keeps the number of pairs linear in the text's length.

START, END, BREAK = 0, 1, 2
AS_FIRST, AS_LAST = slice(3, 3 + WIDTH), slice(3 + WIDTH, 3 + 2 * WIDTH)
OUTPUTS = ["start", "end", "break", *(f"{s}{i}" for s in ("first", "last") for i in range(WIDTH))]
PAIR_WEIGHTS = np.resize([1.0, -1.0], WIDTH) / np.sqrt(WIDTH)

Indices = NDArray[np.intp]


def pairs_of(starts: NDArray[np.bool_], ends: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """The first and last word of every span from a marked start to a marked end, in order."""
    firsts, lasts = np.flatnonzero(starts), np.flatnonzero(ends)
    nearest = np.searchsorted(lasts, firsts)
    counts = np.searchsorted(lasts, firsts + LONGEST_ENTITY) - nearest
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(firsts, counts), lasts[np.repeat(nearest, counts) + steps]


def pair_logits(outputs: NDArray[np.float32], first: Indices, last: Indices) -> NDArray[np.float64]:
    """Score pairs `[pairs, ...]` from one question's outputs `[words, ..., OUTPUTS]`.

    Each word after the first takes off the softplus of its `break` output. The two edge words
    alone say little about whether they belong to one entity or to two of the same label.
    """
    hidden = np.maximum(outputs[first][..., AS_FIRST] + outputs[last][..., AS_LAST], 0)
    breaks = np.logaddexp(0, outputs[..., BREAK], dtype=np.float64).cumsum(axis=0)
    logits: NDArray[np.float64] = (hidden * PAIR_WEIGHTS).sum(axis=-1)
    logits -= breaks[last] - breaks[first]
    return logits


@dataclass(frozen=True)
class MrcTargets:
    """The gold of one sentence.

    `edges` `[labels, words, 2]` is 1 where an entity starts or ends, and otherwise 0 or IGNORED.
    `pairs` has the (first word, last word) of each label's entities.
    """

    edges: NDArray[np.intp]
    pairs: list[set[tuple[int, int]]]


class Mrc:
    """The MRC head. A sentence's logits are `[labels * words, passes * OUTPUTS]`."""

    def __init__(self, labels: Sequence[str], word_rule: WordRule = "fine/1") -> None:
        self._labels = list(labels)
        self._word_rule = word_rule

    def decode(
        self, text: str, sentence: Sentence, logits: NDArray[np.float32]
    ) -> Iterator[Candidate]:
        """The spans whose start, end and pair each have a probability above one half."""
        words, outputs = sentence.words, self._by_label(logits)
        edges = _pooled(outputs[..., [START, END]], axis=2)
        found = []
        for label, marked in enumerate(edges > 0):
            if marked.any():
                firsts, lasts = pairs_of(*marked.T)
                scores = _pooled(pair_logits(outputs[label], firsts, lasts), axis=1)
                found += [
                    (firsts[i], lasts[i], label, scores[i]) for i in np.flatnonzero(scores > 0)
                ]
        if not found:
            return
        found.sort()
        barred = barred_words(text, words, self._word_rule)
        written = [text[start:end] for start, end in words]
        described = surfaces(written, sentence.piece_counts, [(f[0], f[1] + 1) for f in found])
        for (first, last, label, score), surface in zip(found, described, strict=True):
            start, end = words[first][0], words[last][1]
            is_clear = bisect_right(barred, first - 1) == bisect_right(barred, last)
            in_one_cell = bisect_right(sentence.borders, first) == bisect_right(
                sentence.borders, last
            )
            if is_clear and in_one_cell and is_nameable(text, start, end):
                own = [edges[label, first, 0], edges[label, last, 1], score]
                odds = np.array([*own, *_rivals(edges, label, first, last)], dtype=np.float32)
                inside = np.arange(len(odds)) < len(own)
                yield Candidate(
                    span=Span(start, end, self._labels[label]),
                    text=text[start:end],
                    logits=_two_classes(odds),
                    tags=inside.astype(np.intp),
                    inside=inside,
                    outside=0,
                    surface=surface,
                )

    def familiarity(self, logits: NDArray[np.float32]) -> float:
        """The mean size of the log odds that a word starts or ends an entity."""
        return float(np.abs(self._by_label(logits)[..., [START, END]]).mean())

    def targets(
        self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]
    ) -> tuple[list[MrcTargets], list[Span]]:
        """Each sentence's answers, and the inexpressible spans, whose words are IGNORED."""
        borders = sentence_borders(sentences)
        edges = np.zeros((len(self._labels), borders[-1], 2), dtype=np.intp)
        ignored = np.zeros(edges.shape, dtype=np.bool_)
        answers = [
            MrcTargets(edges[:, first : first + len(sentence.words)], [set() for _ in self._labels])
            for first, sentence in zip(borders, sentences, strict=False)
        ]
        inexpressible = []
        for place in place_spans(text, sentences, spans, self._word_rule):
            if place.span.label not in self._labels:
                inexpressible.append(place.span)
                continue
            label, first, last = self._labels.index(place.span.label), place.first, place.stop - 1
            if place.fits and last - first < LONGEST_ENTITY:
                edges[label, first, 0] = edges[label, last, 1] = 1
                number = bisect_right(borders, first) - 1
                answers[number].pairs[label].add((first - borders[number], last - borders[number]))
            else:
                ignored[label, first : place.stop] = True
                inexpressible.append(place.span)
        edges[ignored & (edges == 0)] = IGNORED
        return answers, inexpressible

    def inexpressible(
        self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]
    ) -> list[Span]:
        return self.targets(text, sentences, spans)[1]

    def temperature_targets(
        self,
        text: str,
        sentences: Sequence[Sentence],
        logits: Sequence[NDArray[np.float32]],
        spans: Sequence[Span],
        judged: Collection[str],
    ) -> Iterator[TemperatureTargets]:
        """Every start and end, and the pairs of those that are predicted or gold."""
        for gold, found in zip(self.targets(text, sentences, spans)[0], logits, strict=True):
            for label, outputs in enumerate(self._by_label(found)[:, :, 0]):
                if self._labels[label] not in judged:
                    continue
                edges, truth = outputs[:, [START, END]], gold.edges[label]
                known = truth != IGNORED
                firsts, lasts = pairs_of(*(known & ((edges > 0) | (truth == 1))).T)
                right = [pair in gold.pairs[label] for pair in zip(firsts, lasts, strict=True)]
                odds = np.concatenate([edges[known], pair_logits(outputs, firsts, lasts)])
                yield _two_classes(odds), np.concatenate([truth[known], right]).astype(np.intp)

    def average(self, passes: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        # A pair's probability is known only once the pair is, so every pass is kept.
        return np.concatenate(passes, axis=1)

    def _by_label(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        """Reshape logits to `[labels, words, passes, OUTPUTS]`."""
        return logits.reshape(len(self._labels), len(logits) // len(self._labels), -1, len(OUTPUTS))


def _rivals(edges: NDArray[np.float64], label: int, first: int, last: int) -> list[float]:
    """The log odds of what else the span could be: a word longer, or of another label."""
    rivals = [*edges[label, max(first - 1, 0) : first, 0], *edges[label, last + 1 : last + 2, 1]]
    others = np.delete(np.minimum(edges[:, first, 0], edges[:, last, 1]), label)
    return [*rivals, others.max()] if len(others) else rivals


def _pooled(logits: NDArray[np.floating], *, axis: int) -> NDArray[np.float64]:
    """The log odds of the mean probability along an axis."""
    odds = logits.astype(np.float64)
    if odds.shape[axis] == 1:
        return odds.squeeze(axis)
    yes, no = (np.logaddexp.reduce(-np.logaddexp(0, sign * odds), axis=axis) for sign in (-1, 1))
    return np.asarray(yes - no)


def _two_classes(odds: NDArray[np.floating]) -> NDArray[np.float32]:
    """Logits for no and yes, whose softmax is the sigmoid of the log odds at any temperature."""
    return np.column_stack([np.zeros(len(odds)), odds]).astype(np.float32)
