"""Label-wise word replacement and synonym replacement (Dai and Adel, 2020)."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from surespan.spans import Example
from surespan.text.words import GRAPHEME, Word, split_words
from surespan.training.augment.edits import Edit, cased_like, some_of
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
_LONGEST_LOOKUP = 12

# A word's place in each span that covers it, and its kind of script.
_Tag = tuple[tuple[tuple[str, bool], ...], str | None]


class WordReplacer:
    """Swaps a word for a training word with the same tag, drawn by frequency."""

    needs = "two different words with the same tag, besides stop words"

    def __init__(self, examples: Sequence[Example], rate: float) -> None:
        self._rate = rate
        pools: dict[_Tag, list[str]] = defaultdict(list)
        for example in examples:
            for start, end, tag in _tagged_words(example):
                pools[tag].append(example.text[start:end])
        self._pools = {tag: words for tag, words in pools.items() if len(set(words)) > 1}

    def can_change(self, example: Example) -> bool:
        return any(tag in self._pools for *_, tag in _tagged_words(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        found = ([w for w in _tagged_words(e) if w[2] in self._pools] for e in examples)
        return [
            [
                Edit(start, end, rng.choice(self._pools[tag]))
                for start, end, tag in some_of(words, self._rate, rng)
            ]
            for words in found
        ]


class SynonymReplacer:
    """Swaps a word for a synonym, which may be several words."""

    needs = "words that the WordNet knows; set `wordnet` to one for the corpus's language"

    def __init__(self, wordnet: WordNet, rate: float) -> None:
        self._wordnet = wordnet
        self._rate = rate

    def can_change(self, example: Example) -> bool:
        return any(self._known(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        def edit(text: str, word: Word) -> Edit:
            old = text[word.start : word.end]
            new = rng.choice(self._wordnet.synonyms(old))
            return Edit(word.start, word.end, cased_like(old, new))

        return [
            [edit(e.text, word) for word in some_of(list(self._known(e)), self._rate, rng)]
            for e in examples
        ]

    def _known(self, example: Example) -> Iterator[Word]:
        """Yield the words with synonyms; in an unspaced run, the longest at each point."""
        text = example.text
        for word in _words(example):
            cuts = [word.start, word.end]
            if word.unspaced:
                cuts[1:] = [g.end() for g in GRAPHEME.finditer(text, word.start, word.end)]
            reached = word.start
            for index, start in enumerate(cuts):
                for end in reversed(cuts[index + 1 : index + 1 + _LONGEST_LOOKUP]):
                    found = text[start:end]
                    if start >= reached and not _is_stop(found) and self._wordnet.synonyms(found):
                        yield Word(start, end)
                        reached = end


def _words(example: Example) -> Iterator[Word]:
    """Words that no span's edge cuts, less punctuation. Unspaced runs are cut at those edges."""
    text = example.text
    edges = sorted({edge for span in example.entities for edge in (span.start, span.end)})
    for word in split_words(text, "treebank/1"):
        cuts = [word.start, *(edge for edge in edges if word.start < edge < word.end), word.end]
        if word.unspaced:
            yield from (Word(start, end, unspaced=True) for start, end in pairwise(cuts))
        # Neither half of "can't", which is "ca" and "n't", is a word by itself.
        elif any(_NEGATION.match(text, cut) for cut in cuts):
            continue
        elif len(cuts) == 2 and _WORD.match(text, word.start):
            yield word


def _tagged_words(example: Example) -> Iterator[tuple[int, int, _Tag]]:
    text = example.text
    for word in _words(example):
        parts: list[tuple[int, int, str | None]] = [(word.start, word.end, None)]
        if word.unspaced:
            matches = _UNSPACED_WORD.finditer(text, word.start, word.end)
            parts = [(match.start(), match.end(), match.lastgroup) for match in matches]
        for start, end, script in parts:
            if not _is_stop(text[start:end]):
                over = (s for s in example.entities if s.start <= start and end <= s.end)
                yield start, end, (tuple((s.label, s.start == start) for s in over), script)


def _is_stop(word: str) -> bool:
    return word.lower() in ENGLISH_STOP_WORDS or _HIRAGANA.fullmatch(word) is not None
