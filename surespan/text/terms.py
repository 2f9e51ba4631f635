"""Finding many terms in a text at once, as whole words, in time linear in the text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import regex
from ahocorasick_rs import AhoCorasick, Implementation

from surespan.text.memo import Memo

# Scripts in which no space marks the end of a name. Korean adds its particles to one.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_INSIDE_A_WORD = regex.compile(rf"(?V1)(?<={_LETTER}\p{{M}}{{0,4}}){_LETTER}|(?<=\w)\p{{M}}")
_IRREGULAR_SPACE = re.compile(r"[^\S ]|  ")
_FURTHER_SPACE = re.compile(r"(?<=\s)\s")
_INVISIBLE = "\u200b"
_ALIKE = {"’": "'", "ʼ": "'", "‐": "-", "‑": "-"}


def _fold_character(character: str, *, ignore_case: bool) -> str:
    kind = unicodedata.category(character)
    if character.isspace():
        return " "
    if kind == "Cf":
        return ""
    if kind == "Cs":
        # The matcher takes no lone surrogate.
        return "\ufffd"
    if ignore_case:
        character = "i" if character in "İı" else character.casefold()
    return unicodedata.normalize("NFKD", _ALIKE.get(character, character))


_FOLDED = {case: Memo(partial(_fold_character, ignore_case=case)) for case in (False, True)}


def fold(text: str, *, ignore_case: bool = True) -> str:
    """Return the form in which two spellings of a term are equal."""
    return _folded(text, ignore_case)[0].strip()


def _folded(text: str, ignore_case: bool) -> tuple[str, Sequence[int]]:
    """The folded text, and for each of its characters the offset that it came from."""
    if text.isascii() and not _IRREGULAR_SPACE.search(text):
        if ignore_case:
            text = text.lower()
        return text, range(len(text))
    parts = list(map(_FOLDED[ignore_case].__getitem__, _FURTHER_SPACE.sub(_INVISIBLE, text)))
    sources = np.arange(len(text)).repeat(np.fromiter(map(len, parts), np.intp, len(text)))
    return "".join(parts), sources.data


class TermMatcher:
    """Matches terms whatever their Unicode form, kind of apostrophe or run of spaces.

    Args:
        terms: At least one, each from `fold` with the same `ignore_case`, and none empty.
        ignore_case: Whether `anna` matches `Anna`.
    """

    def __init__(self, terms: Iterable[str], *, ignore_case: bool = True) -> None:
        self._ignore_case = ignore_case
        self._automaton = AhoCorasick(
            terms, store_patterns=False, implementation=Implementation.ContiguousNFA
        )

    def find(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Yield the number, start and end of each term in `text`, overlapping ones included."""
        folded, sources = _folded(text, self._ignore_case)
        for number, first, stop in self._automaton.find_matches_as_indexes(folded, True):
            start, end = sources[first], sources[stop - 1] + 1
            # One character can fold to several, as a syllable of Hangul does.
            is_whole = (first == 0 or sources[first - 1] < start) and (
                stop == len(folded) or sources[stop] >= end
            )
            if is_whole and is_word_edge(text, start) and is_word_edge(text, end):
                yield number, start, end


def is_word_edge(text: str, offset: int) -> bool:
    """Whether a term may start or end at this offset of the text."""
    return not _INSIDE_A_WORD.match(text, offset)
