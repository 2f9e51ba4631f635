"""A sentence's words and their pieces, quickly: most stretches between spaces were seen before."""

import re
from functools import partial
from itertools import accumulate, chain
from typing import Any

from surespan.text.memo import Memo
from surespan.text.pieces import PieceTokenizer
from surespan.text.plain import PlainWord, read_words
from surespan.text.words import WordRule

Pieces = tuple[int, ...]
# Each word's start, its text as written, its spelling and its pieces.
Words = tuple[list[int], list[str], list[str], list[Pieces]]
# A stretch is remembered as one flat tuple, so that a sentence's fields are slices. Each word has
# its start in the stretch, the distance to the next word's, and the other three fields of `Words`.
_FIELDS = 5

# A space that no word rule looks across, except to see that the sentence goes on. So none after
# a hyphen, a character reference or a quoted line's mark, and none before a closing mark.
_LETTERS = "À-ɏΆ-ҁ"
_PLAIN_SPACE = re.compile(rf" (?<=[!-,.-:<=?-~{_LETTERS}] )(?=[!#-%(*-~{_LETTERS}])")
# A word or a number, and the marks around it. Every rule parts these alike.
_SIMPLE = re.compile(r"(\(?)([A-Za-z]+|[0-9]+)(\)?)([,.]?)")


class WordReader:
    """Gives the words of `read_words`, with an unspaced run divided. Threads may share it."""

    def __init__(self, rule: WordRule, tokenizer: PieceTokenizer) -> None:
        self._rule = rule
        self._tokenizer = tokenizer
        # A word stands in for the rest of the sentence on each side that has any.
        self._whole = Memo(partial(self._read, "", ""))
        self._first = Memo(partial(self._read, "", " a"))
        self._inner = Memo(partial(self._read, "a ", " a"))
        self._last = Memo(partial(self._read, "a ", ""))

    def read(self, sentence: str, at: int) -> Words:
        """Cut a sentence that starts at offset `at` of its text."""
        stretches = _PLAIN_SPACE.split(sentence)
        if len(stretches) == 1:
            first = self._whole[sentence]
            rest = []
        else:
            first = self._first[stretches[0]]
            rest = [*map(self._inner.__getitem__, stretches[1:-1]), self._last[stretches[-1]]]
        fields = [*first, *chain.from_iterable(rest)]
        # Every stretch but the first opens with a word.
        if first:
            at += first[0]
        else:
            at += len(stretches[0]) + 1
        starts = list(accumulate(fields[1::_FIELDS], initial=at))[:-1]
        return starts, fields[2::_FIELDS], fields[3::_FIELDS], fields[4::_FIELDS]

    def _read(self, before: str, after: str, stretch: str) -> tuple[Any, ...]:
        if stretch.isascii() and stretch.isalpha():
            return 0, len(stretch) + 1, stretch, stretch, self._tokenizer.pieces(stretch)
        words: list[tuple[int, int, str, Pieces]] = []
        for start, end, text, unspaced in self._split(before, after, stretch):
            if unspaced:
                for part in self._tokenizer.divide(text):
                    spelling = text[part.start : part.end]
                    words.append((start + part.start, start + part.end, spelling, part.pieces))
            else:
                words.append((start, end, text, self._tokenizer.pieces(text)))
        starts = [word[0] for word in words]
        starts.append(len(stretch) + 1)
        fields: list[Any] = []
        for (start, end, spelling, pieces), following in zip(words, starts[1:], strict=True):
            fields += start, following - start, stretch[start:end], spelling, pieces
        return tuple(fields)

    def _split(self, before: str, after: str, stretch: str) -> list[PlainWord]:
        words = []
        simple = _SIMPLE.fullmatch(stretch)
        # Inside a sentence, a stop may belong to an abbreviation.
        if simple and not (after and stretch.endswith(".")):
            for group, text in enumerate(simple.groups(), start=1):
                if text:
                    words.append(PlainWord(simple.start(group), simple.end(group), text))
            return words

        found = read_words(before + stretch + after, self._rule, self._tokenizer)
        # The stand-in words are no part of the stretch.
        if after:
            found = found[:-1]
        if before:
            found = found[1:]
        for start, end, text, unspaced in found:
            words.append(PlainWord(start - len(before), end - len(before), text, unspaced))
        return words
