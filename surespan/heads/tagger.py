"""From word logits to spans, and from gold spans to the tags that a model should give."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from surespan.confidence import log_softmax
from surespan.confidence.candidates import Decoded, Evidence
from surespan.heads.base import (
    IGNORED,
    Likely,
    TemperatureTargets,
    are_nameable,
    barred_words,
    cell_borders,
    place_spans,
    sentence_borders,
)
from surespan.heads.chunking import Chunker, tag_pairs
from surespan.heads.context import MentionContext
from surespan.heads.marginals import Marginals
from surespan.heads.viterbi import Constraints, viterbi
from surespan.spans import Span
from surespan.tags import (
    OUTSIDE,
    ContextRule,
    Scheme,
    may_follow,
    model_labels,
    read_model_tags,
    tag_entity,
)
from surespan.text.batch import WordBatch, marked, ranges
from surespan.text.encoder import Sentence
from surespan.text.words import FINE, WordRule

# At a very low temperature, every allowed sequence could otherwise have a probability of 0.
_LOWEST_LOG = -200.0


@dataclass(frozen=True)
class Targets:
    """Gold tags `[words]` for each sentence, and the gold spans that tags cannot express."""

    tags: list[NDArray[np.intp]]
    inexpressible: list[Span]


class Tagger:
    """The head that gives each word a tag. A sentence's logits are `[words, tags]`.

    Args:
        names: The model's tags, in the order of its outputs.
        scheme: Which tags may follow which.
        word_rule: The rule that cuts the words, which decides what can never be in an entity.
        context_rule: Whether the mentions of one name inform each other.
    """

    def __init__(
        self,
        names: Sequence[str],
        scheme: Scheme,
        word_rule: WordRule = FINE,
        context_rule: ContextRule | None = None,
    ) -> None:
        read = read_model_tags(names)
        self._scheme = scheme
        self._word_rule = word_rule
        self._tags = [tag or OUTSIDE for tag in read]
        self._chunker = Chunker(self._tags)
        self._context = None
        if context_rule:
            self._context = MentionContext(names)
        self._ids = {tag: index for index, tag in enumerate(read) if tag}
        label_of_tag = np.array([tag.label for tag in self._tags])
        self._tags_of = {label: label_of_tag == label for label in model_labels(names)}
        real = np.array([tag is not None for tag in read])
        follows = tag_pairs(self._tags, lambda previous, tag: may_follow(previous, tag, scheme))
        follows &= real[:, None] & real[None, :]
        outside = self._ids[OUTSIDE]
        self._constraints = Constraints(follows[outside], follows, follows[:, outside])
        self._only_outside = np.full(len(read), -np.inf, dtype=np.float32)
        self._only_outside[outside] = 0

    def decode(self, batch: WordBatch, logits: Sequence[NDArray[np.float32]]) -> Decoded | None:
        """The spans of a batch, from each sentence's logits `[words, tags]`."""
        joined = allowed = self._in_context(batch, logits)
        barred = barred_words(batch.written, self._word_rule)
        if barred.any():
            allowed = np.where(barred[:, None], self._only_outside, joined)
        path = viterbi(allowed, batch.opens_cell, self._constraints)
        first, stop = self._chunker.chunks(path, batch.opens_cell)
        kept = are_nameable(batch, first.tolist(), stop.tolist())
        if not any(kept):
            return None
        first, stop = first[kept], stop[kept]

        # Each span's words, and the one on each side if its sentence has it.
        sentence = batch.sentence_of[first]
        low = np.maximum(first - 1, batch.firsts[sentence])
        high = np.minimum(stop + 1, batch.firsts[sentence] + batch.sizes[sentence])
        near, starts = ranges(low, high)
        inside = (near >= first.repeat(high - low)) & (near < stop.repeat(high - low))
        evidence = Evidence(joined[near], path[near], inside, starts, self._ids[OUTSIDE])
        return Decoded(
            first, stop, [self._tags[tag].label for tag in path[first].tolist()], evidence
        )

    def likely_spans(
        self,
        batch: WordBatch,
        logits: Sequence[NDArray[np.float32]],
        temperature: float,
        lowest: float,
    ) -> Likely:
        marginals = self._marginals(batch, logits, temperature)
        parts = []
        for label, tags in self._tags_of.items():
            first, stop, probability = marginals.of_spans(tags, self._chunker.continues, lowest)
            parts.append((label, first, stop, probability))
        return Likely.of(parts)

    def likely_words(
        self,
        batch: WordBatch,
        logits: Sequence[NDArray[np.float32]],
        labels: Sequence[str],
        temperature: float,
        lowest: float,
    ) -> Likely:
        """A word's probability is the sum over the labels, and its label is the likeliest."""
        tags = self._marginals(batch, logits, temperature).of_tags()
        by_label = np.empty((len(tags), len(labels)))
        for column, label in enumerate(labels):
            by_label[:, column] = (tags * self._tags_of[label]).sum(axis=1)
        total = by_label.sum(axis=1)
        words = marked(total >= lowest)
        likeliest = np.array(labels)[by_label[words].argmax(axis=1)]
        return Likely(words, words + 1, likeliest, total[words])

    def _in_context(
        self, batch: WordBatch, logits: Sequence[NDArray[np.float32]]
    ) -> NDArray[np.float32]:
        joined = np.concatenate(logits)
        if self._context:
            return self._context.adjust(batch, joined)
        return joined

    def _marginals(
        self, batch: WordBatch, logits: Sequence[NDArray[np.float32]], temperature: float
    ) -> Marginals:
        logs = log_softmax(self._in_context(batch, logits), temperature)
        logs = np.maximum(logs, _LOWEST_LOG)
        logs[barred_words(batch.written, self._word_rule)] = self._only_outside
        return Marginals(np.exp(logs), batch.opens_cell, self._constraints)

    def familiarity(
        self, batch: WordBatch, logits: Sequence[NDArray[np.float32]]
    ) -> NDArray[np.float64]:
        """The mean logit of O where it is the highest, or else the mean of the highest."""
        by_tag = np.concatenate(logits).T.copy()
        highest = by_tag.max(axis=0)
        is_outside = highest == by_tag[self._ids[OUTSIDE]]
        counted = is_outside | (batch.by_sentence(is_outside) == 0)[batch.sentence_of]
        return batch.by_sentence(highest * counted) / batch.by_sentence(counted)

    def targets(self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]) -> Targets:
        """Tag the words. Those under a span that `decode` could never return are IGNORED."""
        borders = sentence_borders(sentences)
        cells = cell_borders(sentences)
        tags = np.full(borders[-1], self._ids[OUTSIDE], dtype=np.intp)
        ignored = np.zeros(borders[-1], dtype=np.bool_)
        inexpressible = []
        tagged_until = 0
        # Of overlapping spans the first is kept, and of nested ones the outermost.
        for place in place_spans(text, sentences, spans, self._word_rule):
            span, first, stop = place.span, place.first, place.stop
            ids: list[int] = []
            if place.fits and tagged_until <= first:
                opens_cell = cells[bisect_left(cells, first)] == first
                previous = self._ids[OUTSIDE] if opens_cell else int(tags[first - 1])
                ids = self._entity_ids(stop - first, span.label, previous)
            if ids:
                tags[first:stop], tagged_until = ids, stop
            else:
                ignored[max(first, tagged_until) : stop] = True
                inexpressible.append(span)
        tags[ignored & (tags == self._ids[OUTSIDE])] = IGNORED
        by_sentence = [tags[first:stop] for first, stop in pairwise(borders)]
        return Targets(by_sentence, inexpressible)

    def inexpressible(
        self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]
    ) -> list[Span]:
        return self.targets(text, sentences, spans).inexpressible

    def temperature_targets(
        self,
        text: str,
        sentences: Sequence[Sentence],
        logits: Sequence[NDArray[np.float32]],
        spans: Sequence[Span],
        judged: Collection[str],
    ) -> Iterator[TemperatureTargets]:
        """Each word's tag. A gold O says nothing about a word given a label that is not judged."""
        unjudged = np.array([bool(tag.label) and tag.label not in judged for tag in self._tags])
        for tags, found in zip(self.targets(text, sentences, spans).tags, logits, strict=True):
            unknown = (tags == self._ids[OUTSIDE]) & unjudged[found.argmax(axis=1)]
            kept = (tags != IGNORED) & ~unknown
            yield found[kept], tags[kept]

    def average(self, passes: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        total = np.logaddexp.reduce(log_softmax(np.stack(passes)))
        return np.asarray(total - np.log(len(passes)), dtype=np.float32)

    def _entity_ids(self, length: int, label: str, previous_id: int) -> list[int]:
        """An entity's tag ids, or none if the model lacks one or it would merge with the last."""
        previous = self._tags[previous_id]
        tags = tag_entity(length, label, previous, self._scheme)
        merges = self._scheme == "io" and previous.label == label
        if merges or not all(tag in self._ids for tag in tags):
            return []
        return [self._ids[tag] for tag in tags]
