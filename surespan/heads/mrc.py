"""The MRC head: one question for each label, answered by spans that may nest.

The pair scorer is an MLP with one hidden layer. Its first layer is linear in each of the two words,
so the model gives each word's share of it, and only the sum and the ReLU are left to do here. The
model thus stays a plain token classifier with one graph. The output weights are fixed, and half
are negative, which loses nothing, as a ReLU passes any positive scale through to the layer before.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from surespan.confidence.candidates import Decoded, Evidence
from surespan.heads.base import (
    IGNORED,
    Likely,
    TemperatureTargets,
    are_nameable,
    barred_words,
    place_spans,
    sentence_borders,
)
from surespan.spans import Span
from surespan.text.batch import WordBatch, ranges
from surespan.text.encoder import Sentence
from surespan.text.words import FINE, WordRule

WIDTH = 32
LONGEST_ENTITY = 64  # In words. It keeps the number of pairs linear in the text's length.

START, END, BREAK = 0, 1, 2
AS_FIRST, AS_LAST = slice(3, 3 + WIDTH), slice(3 + WIDTH, 3 + 2 * WIDTH)
OUTPUTS = ["start", "end", "break", *(f"{s}{i}" for s in ("first", "last") for i in range(WIDTH))]
PAIR_WEIGHTS = np.resize([1.0, -1.0], WIDTH) / np.sqrt(WIDTH)
# A span's start, end and pair.
_ODDS_OF_A_SPAN = 3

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
    """The MRC head. A sentence's logits are `[labels * words, passes * OUTPUTS]`.

    Args:
        labels: The labels, in the order in which they are asked about.
        word_rule: The rule that cuts the words, which decides what can never be in an entity.
    """

    def __init__(self, labels: Sequence[str], word_rule: WordRule = FINE) -> None:
        self._labels = list(labels)
        self._word_rule = word_rule

    def decode(self, batch: WordBatch, logits: Sequence[NDArray[np.float32]]) -> Decoded | None:
        """The spans whose start, end and pair each have a probability above one half."""
        barred = barred_words(batch.written, self._word_rule)
        found = []
        for opening, sentence_logits in zip(batch.firsts.tolist(), logits, strict=True):
            for first, stop, label, span_odds in self._spans(sentence_logits):
                first += opening
                stop += opening
                if barred[first:stop].any() or batch.opens_cell[first + 1 : stop].any():
                    continue
                if all(are_nameable(batch, [first], [stop])):
                    found.append((first, stop, label, span_odds))
        if not found:
            return None
        firsts, stops, labels, odds = zip(*found, strict=True)
        inside = np.concatenate([np.arange(len(row)) < _ODDS_OF_A_SPAN for row in odds])
        starts = np.cumsum([0, *map(len, odds[:-1])])
        two_classes = _two_classes(np.concatenate(odds))
        evidence = Evidence(two_classes, inside.astype(np.intp), inside, starts, outside=0)
        return Decoded(np.array(firsts), np.array(stops), list(labels), evidence)

    def _spans(self, logits: NDArray[np.float32]) -> Iterator[tuple[int, int, str, list[float]]]:
        """Yield one sentence's spans, each with its own log odds and then its rivals'."""
        outputs = self._by_label(logits)
        edges = _pooled(outputs[..., [START, END]], axis=2)
        found = []
        for label, marked in enumerate(edges > 0):
            if marked.any():
                firsts, lasts = pairs_of(*marked.T)
                scores = _pooled(pair_logits(outputs[label], firsts, lasts), axis=1)
                for pair in np.flatnonzero(scores > 0):
                    found.append((firsts[pair], lasts[pair], label, scores[pair]))
        for first, last, label, score in sorted(found):
            odds = [edges[label, first, 0], edges[label, last, 1], score]
            yield first, last + 1, self._labels[label], odds + _rivals(edges, label, first, last)

    def likely_spans(
        self,
        batch: WordBatch,
        logits: Sequence[NDArray[np.float32]],
        temperature: float,
        lowest: float,
    ) -> Likely:
        """A span's probability is the product of those of its start, its end and the pair."""
        parts = []
        for opening, sentence_logits in zip(batch.firsts.tolist(), logits, strict=True):
            outputs = self._by_label(sentence_logits)
            edges = _sigmoid(_pooled(outputs[..., [START, END]], axis=2) / temperature)
            for number, label in enumerate(self._labels):
                first, last = pairs_of(*(edges[number] >= lowest).T)
                pairs = _pooled(pair_logits(outputs[number], first, last), axis=1)
                product = edges[number, first, 0] * edges[number, last, 1]
                product *= _sigmoid(pairs / temperature)
                parts.append((label, opening + first, opening + last + 1, product))
        spans = Likely.of(parts)
        barred = np.append(0, barred_words(batch.written, self._word_rule).cumsum())
        cell = batch.opens_cell.cumsum()
        fits = barred[spans.first] == barred[spans.stop]
        fits &= cell[spans.first] == cell[spans.stop - 1]
        return spans.where(fits & (spans.probability >= lowest))

    def likely_words(
        self,
        batch: WordBatch,
        logits: Sequence[NDArray[np.float32]],
        labels: Sequence[str],
        temperature: float,
        lowest: float,
    ) -> Likely:
        """A word has the label and the probability of the likeliest span that covers it."""
        spans = self.likely_spans(batch, logits, temperature, lowest)
        spans = spans.where(np.isin(spans.labels, labels))
        spans = spans.where(np.argsort(-spans.probability, kind="stable"))
        words, places = np.unique(ranges(spans.first, spans.stop)[0], return_index=True)
        best = spans.where(np.arange(len(spans.first)).repeat(spans.stop - spans.first)[places])
        return Likely(words, words + 1, best.labels, best.probability)

    def familiarity(
        self, batch: WordBatch, logits: Sequence[NDArray[np.float32]]
    ) -> NDArray[np.float64]:
        """The mean size of the log odds that a word starts or ends an entity."""
        means = []
        for sentence_logits in logits:
            edges = self._by_label(sentence_logits)[..., [START, END]]
            means.append(np.abs(edges).mean())
        return np.array(means, dtype=np.float64)

    def targets(
        self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]
    ) -> tuple[list[MrcTargets], list[Span]]:
        """Each sentence's answers, and the inexpressible spans, whose words are IGNORED."""
        borders = sentence_borders(sentences)
        edges = np.zeros((len(self._labels), borders[-1], 2), dtype=np.intp)
        ignored = np.zeros(edges.shape, dtype=np.bool_)
        answers = []
        for first, stop in pairwise(borders):
            answers.append(MrcTargets(edges[:, first:stop], [set() for _ in self._labels]))
        inexpressible = []
        for place in place_spans(text, sentences, spans, self._word_rule):
            if place.span.label not in self._labels:
                inexpressible.append(place.span)
                continue
            label = self._labels.index(place.span.label)
            first, last = place.first, place.stop - 1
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
    if len(others):
        rivals.append(others.max())
    return rivals


def _pooled(logits: NDArray[np.floating], *, axis: int) -> NDArray[np.float64]:
    """The log odds of the mean probability along an axis."""
    odds = logits.astype(np.float64)
    if odds.shape[axis] == 1:
        return odds.squeeze(axis)
    yes = np.logaddexp.reduce(-np.logaddexp(0, -odds), axis=axis)
    no = np.logaddexp.reduce(-np.logaddexp(0, odds), axis=axis)
    return np.asarray(yes - no)


def _sigmoid(odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def _two_classes(odds: NDArray[np.floating]) -> NDArray[np.float32]:
    """Logits for no and yes, whose softmax is the sigmoid of the log odds at any temperature."""
    return np.column_stack([np.zeros(len(odds)), odds]).astype(np.float32)
