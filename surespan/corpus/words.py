"""A corpus's words with no model at hand: to count them, and to write them one to a line."""

import re
from collections.abc import Iterator, Sequence

from surespan.corpus.corpus import Corpus
from surespan.corpus.source import Bounds
from surespan.spans import Example
from surespan.text.words import GRAPHEME, split_words

_SPACED = re.compile(r"\S+")


def corpus_words(corpus: Corpus) -> list[Sequence[Bounds]]:
    """The file's own words, or else `treebank/1` words, with unspaced scripts in graphemes.

    Text whose entities all lie between spaces was cut into words already, and is not cut again.
    """
    cut_already = bool(corpus.labels) and all(map(_lies_between_spaces, corpus.examples))
    split = _at_spaces if cut_already else _by_rule
    return [corpus.own_words.get(text) or list(split(text)) for text in corpus.texts]


def _lies_between_spaces(example: Example) -> bool:
    text = f" {example.text} "
    return all((text[s.start] + text[s.end + 1]).isspace() for s in example.entities)


def _at_spaces(text: str) -> Iterator[Bounds]:
    return (match.span() for match in _SPACED.finditer(text))


def _by_rule(text: str) -> Iterator[Bounds]:
    for word in split_words(text, "treebank/1"):
        if word.unspaced:
            yield from (match.span() for match in GRAPHEME.finditer(text, word.start, word.end))
        else:
            yield word.start, word.end
