"""A corpus's words with no model at hand: to count them, and to write them one to a line."""

import re
from collections.abc import Sequence

from surespan.corpus.corpus import Corpus
from surespan.corpus.source import Bounds
from surespan.text.words import GRAPHEME, TREEBANK, split_words

_BETWEEN_SPACES = re.compile(r"\S+")


def corpus_words(corpus: Corpus) -> list[Sequence[Bounds]]:
    """Return the start and end of each word, for each example.

    They are the file's words if it has any. Raw text is cut by the treebank rule, and into
    graphemes in scripts without spaces.
    """
    is_tokenized = _is_tokenized(corpus)
    words: list[Sequence[Bounds]] = []
    for text in corpus.texts:
        if corpus.file_words.get(text):
            words.append(corpus.file_words[text])
        elif is_tokenized:
            words.append([match.span() for match in _BETWEEN_SPACES.finditer(text)])
        else:
            words.append(_split_raw_text(text))
    return words


def _is_tokenized(corpus: Corpus) -> bool:
    """Tell whether every entity lies between spaces, as in text that was already cut into words."""
    for example in corpus.examples:
        padded = f" {example.text} "
        for span in example.entities:
            if not (padded[span.start].isspace() and padded[span.end + 1].isspace()):
                return False
    return bool(corpus.labels)


def _split_raw_text(text: str) -> list[Bounds]:
    words = []
    for word in split_words(text, TREEBANK):
        if word.unspaced:
            for grapheme in GRAPHEME.finditer(text, word.start, word.end):
                words.append(grapheme.span())
        else:
            words.append((word.start, word.end))
    return words
