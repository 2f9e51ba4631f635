"""From word logits to spans, and from gold spans to the tags that a model should give."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
from numpy.typing import NDArray

from surespan.confidence import Candidate
from surespan.confidence.features import surfaces
from surespan.spans import Span
from surespan.tagger.tags import OUTSIDE, Scheme, chunks, may_follow, read_model_tags, tag_entity
from surespan.tagger.viterbi import Constraints, viterbi
from surespan.text.encoder import Sentence
from surespan.text.words import WordRule

# The target of a word that takes no part in a loss; the value is PyTorch's convention.
IGNORED = -100

_NAMEABLE = regex.compile(r"[^\p{P}\p{Sm}\p{Sk}\p{M}\p{C}\s]")
# Many vocabularies give an emoji or a huge word the same unknown piece as a foreign name.
_EMOJI = r"(?!\p{L})[\p{Extended_Pictographic}\p{Regional_Indicator}]"
_LONGEST_WORD = 100
# Unicode counts these two signs as emoji. A model trained here may have learnt them as parts of
# product names; a checkpoint trained on treebank words has seldom met one.
_SYMBOLS: dict[WordRule, regex.Pattern[str]] = {
    "fine/1": regex.compile(f"(?![®™]){_EMOJI}"),
    "treebank/1": regex.compile(_EMOJI),
}


@dataclass(frozen=True)
class Targets:
    """Gold tags `[words]` for each sentence, and the gold spans that tags cannot express."""

    tags: list[NDArray[np.intp]]
    inexpressible: list[Span]


class Tagger:
    def __init__(
        self, names: Sequence[str], scheme: Scheme, word_rule: WordRule = "fine/1"
    ) -> None:
        read = read_model_tags(names)
        self._scheme = scheme
        self._symbol = _SYMBOLS[word_rule]
        self._tags = [tag or OUTSIDE for tag in read]
        self._ids = {tag: index for index, tag in enumerate(read) if tag}
        real = np.array([tag is not None for tag in read])
        follows = np.array([[may_follow(a, b, scheme) for b in self._tags] for a in self._tags])
        follows &= real[:, None] & real[None, :]
        outside = self._ids[OUTSIDE]
        self._constraints = Constraints(follows[outside], follows, follows[:, outside])
        self._only_outside = np.full(len(read), -np.inf, dtype=np.float32)
        self._only_outside[outside] = 0

    def decode(
        self, text: str, sentence: Sentence, logits: NDArray[np.float32]
    ) -> Iterator[Candidate]:
        """The spans of one sentence, from its logits `[words, tags]`."""
        words = sentence.words
        allowed = logits
        if barred := self._barred(text, words):
            allowed = logits.copy()
            allowed[barred] = self._only_outside
        path = viterbi(allowed, self._constraints)
        found = chunks([self._tags[tag] for tag in path])
        written = [text[start:end] for start, end in words]
        described = surfaces(written, sentence.piece_counts, [chunk[:2] for chunk in found])
        for (first, stop, label), surface in zip(found, described, strict=True):
            start, end = words[first][0], words[stop - 1][1]
            if _NAMEABLE.search(text, start, end):
                near = np.arange(max(first - 1, 0), min(stop + 1, len(words)))
                yield Candidate(
                    span=Span(start, end, label),
                    text=text[start:end],
                    logits=logits[near],
                    tags=path[near],
                    inside=(near >= first) & (near < stop),
                    outside=self._ids[OUTSIDE],
                    surface=surface,
                )

    def targets(self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]) -> Targets:
        """Tag the words. Those under a span that `decode` could never return are IGNORED."""
        words = [word for sentence in sentences for word in sentence.words]
        starts, ends = [start for start, _ in words], [end for _, end in words]
        borders = np.cumsum([0, *(len(sentence.words) for sentence in sentences)]).tolist()
        tags = np.full(len(words), self._ids[OUTSIDE], dtype=np.intp)
        ignored = np.zeros(len(words), dtype=np.bool_)
        inexpressible = []
        tagged_until = 0
        # Of overlapping spans the first is kept, and of nested ones the outermost.
        for span in sorted(spans, key=lambda span: (span.start, -span.end)):
            first, stop = bisect_right(ends, span.start), bisect_left(starts, span.end)
            ids: list[int] = []
            if (
                tagged_until <= first < stop
                and (starts[first], ends[stop - 1]) == (span.start, span.end)
                and bisect_right(borders, first) == bisect_right(borders, stop - 1)
                and _NAMEABLE.search(text, span.start, span.end)
                and not self._barred(text, words[first:stop])
            ):
                opens_sentence = borders[bisect_left(borders, first)] == first
                previous = self._ids[OUTSIDE] if opens_sentence else int(tags[first - 1])
                ids = self._entity_ids(stop - first, span.label, previous)
            if ids:
                tags[first:stop], tagged_until = ids, stop
            else:
                ignored[max(first, tagged_until) : stop] = True
                inexpressible.append(span)
        tags[ignored & (tags == self._ids[OUTSIDE])] = IGNORED
        return Targets(np.split(tags, borders[1:-1]) if sentences else [], inexpressible)

    def _entity_ids(self, length: int, label: str, previous_id: int) -> list[int]:
        """Empty if the model lacks a needed tag, or the entity would merge with the last one."""
        previous = self._tags[previous_id]
        tags = tag_entity(length, label, previous, self._scheme)
        merges = self._scheme == "io" and previous.label == label
        if merges or not all(tag in self._ids for tag in tags):
            return []
        return [self._ids[tag] for tag in tags]

    def _barred(self, text: str, words: Sequence[tuple[int, int]]) -> list[int]:
        """The words that are never part of an entity."""
        return [
            index
            for index, (start, end) in enumerate(words)
            if end - start > _LONGEST_WORD or self._symbol.match(text, start)
        ]
