"""Label-wise word replacement and synonym replacement (Dai and Adel, 2020)."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from surespan.corpus.corpus import LABELLED_FOR
from surespan.spans import Example
from surespan.text.plain import CHARACTER_REFERENCE
from surespan.text.words import GRAPHEME, TREEBANK, Word, split_words
from surespan.training.augment.edits import Edit, cased_like, some_of, span_edges
from surespan.training.augment.wordnet import WordNet

_WORD = regex.compile(r"[\p{L}\p{N}]")
# Japanese particles and endings, which are its stop words.
_HIRAGANA = regex.compile(r"\p{Hiragana}+")
_NEGATION = regex.compile(r"(?i)n['’ʼ]t")
# Without a dictionary: a stretch of one script, and Han in twos, the usual length of its words.
_UNSPACED_WORD = regex.compile(
    r"(?P<han>(?:(?=\p{Han})\X){1,2})"
    r"|(?P<hiragana>(?:(?=\p{Hiragana})\X)+)"
    r"|(?P<other>(?:(?![\p{Han}\p{Hiragana}])\X)+)"
)
# In graphemes.
_LONGEST_LOOKUP = 12


class _Tag(NamedTuple):
    """What two words must share for one to replace the other."""

    # For each span that covers the word, its label and whether the word begins it.
    places: tuple[tuple[str, bool], ...]
    # In unspaced text, the group of `_UNSPACED_WORD` that it matches.
    script: str | None
    # Outside every span, the labels that its corpus marks. It may be a name of any other.
    ruled_out: str | None


class _TaggedWord(NamedTuple):
    start: int
    end: int
    tag: _Tag


class WordReplacer:
    """Swaps a word for a training word with the same tag, drawn by frequency.

    Args:
        examples: Those whose words are drawn from.
        rate: Each word's chance to be swapped.
    """

    needs = "two different words with the same tag, besides stop words"

    def __init__(self, examples: Sequence[Example], rate: float) -> None:
        self._rate = rate
        pools: dict[_Tag, list[str]] = defaultdict(list)
        for example in examples:
            for start, end, tag in _tagged_words(example):
                pools[tag].append(example.text[start:end])
        self._pools = {tag: words for tag, words in pools.items() if len(set(words)) > 1}

    def can_change(self, example: Example) -> bool:
        return any(self._replaceable(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        return [self._edits(example, rng) for example in examples]

    def _replaceable(self, example: Example) -> Iterator[_TaggedWord]:
        for word in _tagged_words(example):
            if word.tag in self._pools:
                yield word

    def _edits(self, example: Example, rng: random.Random) -> list[Edit]:
        edits = []
        for start, end, tag in some_of(list(self._replaceable(example)), self._rate, rng):
            edits.append(Edit(start, end, rng.choice(self._pools[tag])))
        return edits


class SynonymReplacer:
    """Swaps a word for a synonym, which may be several words.

    Args:
        wordnet: Gives the synonyms.
        rate: The chance to be swapped, for each word that has any.
    """

    needs = "words that the WordNet knows; set `wordnet` to one for the corpus's language"

    def __init__(self, wordnet: WordNet, rate: float) -> None:
        self._wordnet = wordnet
        self._rate = rate

    def can_change(self, example: Example) -> bool:
        return any(self._replaceable(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        return [self._edits(example, rng) for example in examples]

    def _edits(self, example: Example, rng: random.Random) -> list[Edit]:
        edits = []
        for word in some_of(list(self._replaceable(example)), self._rate, rng):
            old = example.text[word.start : word.end]
            new = rng.choice(self._wordnet.synonyms(old))
            edits.append(Edit(word.start, word.end, cased_like(old, new)))
        return edits

    def _replaceable(self, example: Example) -> Iterator[Word]:
        for word in _words(example):
            if word.unspaced:
                yield from self._longest_matches(example.text, word)
            elif self._has_synonyms(example.text[word.start : word.end]):
                yield word

    def _longest_matches(self, text: str, run: Word) -> Iterator[Word]:
        """Yield the words with synonyms in an unspaced run, taking the longest at each point."""
        cuts = [run.start]
        for grapheme in GRAPHEME.finditer(text, run.start, run.end):
            cuts.append(grapheme.end())
        reached = run.start
        for index, start in enumerate(cuts):
            if start < reached:
                continue
            for end in reversed(cuts[index + 1 : index + 1 + _LONGEST_LOOKUP]):
                if self._has_synonyms(text[start:end]):
                    yield Word(start, end)
                    reached = end
                    break

    def _has_synonyms(self, word: str) -> bool:
        return not _is_stop_word(word) and bool(self._wordnet.synonyms(word))


def _words(example: Example) -> Iterator[Word]:
    """Yield the words that may be swapped whole. Unspaced runs are cut at the edges of spans."""
    text = example.text
    edges = sorted(span_edges(example))
    in_references = _offsets_in_references(text)
    for word in split_words(text, TREEBANK):
        inner_edges = [edge for edge in edges if word.start < edge < word.end]
        if word.unspaced:
            for start, end in pairwise([word.start, *inner_edges, word.end]):
                yield Word(start, end, unspaced=True)
            continue
        # Neither half of "can't", which is "ca" and "n't", is a word by itself.
        is_half = _NEGATION.match(text, word.start) or _NEGATION.match(text, word.end)
        # Nor is the "amp" of "&amp;", or the "ller" of "M&uuml;ller".
        is_escaped = not in_references.isdisjoint(range(word.start - 1, word.end + 1))
        if _WORD.match(text, word.start) and not (inner_edges or is_half or is_escaped):
            yield word


def _offsets_in_references(text: str) -> set[int]:
    """Return the offsets of all of HTML's character references, which the model reads as one."""
    offsets: set[int] = set()
    for reference in CHARACTER_REFERENCE.finditer(text):
        offsets.update(range(reference.start(), reference.end()))
    return offsets


def _tagged_words(example: Example) -> Iterator[_TaggedWord]:
    for word in _words(example):
        for start, end, script in _parts(example.text, word):
            if _is_stop_word(example.text[start:end]):
                continue
            places = []
            for span in example.entities:
                if span.start <= start and end <= span.end:
                    places.append((span.label, span.start == start))
            ruled_out = None if places else example.fields.get(LABELLED_FOR)
            yield _TaggedWord(start, end, _Tag(tuple(places), script, ruled_out))


def _parts(text: str, word: Word) -> Iterator[tuple[int, int, str | None]]:
    """Yield a word's start and end; or those of each part of an unspaced run, with its script."""
    if word.unspaced:
        for match in _UNSPACED_WORD.finditer(text, word.start, word.end):
            yield match.start(), match.end(), match.lastgroup
    else:
        yield word.start, word.end, None


def _is_stop_word(word: str) -> bool:
    return word.lower() in ENGLISH_STOP_WORDS or _HIRAGANA.fullmatch(word) is not None
