"""A sentence's words and their pieces, quickly: most stretches between spaces were seen before."""

import re
from functools import partial

from surespan.text.memo import Memo
from surespan.text.pieces import PieceTokenizer
from surespan.text.plain import read_words
from surespan.text.words import WordRule

Pieces = tuple[int, ...]
# A word's start and end in its stretch, its spelling and its pieces.
_Word = tuple[int, int, str, Pieces]

# A space that no word rule looks across, except to see that the sentence goes on. So none after
# a hyphen, a character reference or a quoted line's mark, and none before a closing mark.
_LETTERS = "À-ɏΆ-ҁ"
_PLAIN_SPACE = re.compile(rf" (?<=[!-,.-:<=?-~{_LETTERS}] )(?=[!#-%(*-~{_LETTERS}])")


class WordReader:
    """Gives the words of `read_words`, with an unspaced run divided. Threads may share it."""

    def __init__(self, rule: WordRule, tokenizer: PieceTokenizer) -> None:
        self._rule, self._tokenizer = rule, tokenizer
        # A word stands in for the rest of the sentence on each side that has any.
        self._whole, self._first, self._inner, self._last = (
            Memo(partial(self._read, before, after))
            for before, after in (("", ""), ("", " a"), ("a ", " a"), ("a ", ""))
        )

    def read(self, sentence: str, at: int) -> tuple[list[tuple[int, int]], list[str], list[Pieces]]:
        """Return each word's start and end, counted from `at`, its spelling and its pieces."""
        stretches = _PLAIN_SPACE.split(sentence)
        if len(stretches) == 1:
            known = [self._whole[sentence]]
        else:
            inner = map(self._inner.__getitem__, stretches[1:-1])
            known = [self._first[stretches[0]], *inner, self._last[stretches[-1]]]
        words, spellings, pieces = [], [], []
        for stretch, own in zip(stretches, known, strict=True):
            for start, end, spelling, own_pieces in own:
                words.append((at + start, at + end))
                spellings.append(spelling)
                pieces.append(own_pieces)
            at += len(stretch) + 1
        return words, spellings, pieces

    def _read(self, before: str, after: str, stretch: str) -> tuple[_Word, ...]:
        if stretch.isascii() and stretch.isalpha():
            return ((0, len(stretch), stretch, self._tokenizer.pieces(stretch)),)
        found = read_words(before + stretch + after, self._rule, self._tokenizer)
        words: list[_Word] = []
        for word in found[bool(before) : len(found) - bool(after)]:
            start, end = word.start - len(before), word.end - len(before)
            if word.unspaced:
                words += [
                    (
                        start + part.start,
                        start + part.end,
                        word.text[part.start : part.end],
                        part.pieces,
                    )
                    for part in self._tokenizer.divide(word.text)
                ]
            else:
                words.append((start, end, word.text, self._tokenizer.pieces(word.text)))
        return tuple(words)
