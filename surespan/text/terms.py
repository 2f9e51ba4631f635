"""Finding many terms in a text at once, as whole words, in time linear in the text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product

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
# Accents, and the letters whose stroke Unicode does not part from them.
_UNACCENTED = str.maketrans("øłđ", "old", "".join(map(chr, range(0x300, 0x370))))


def _fold_character(character: str, *, ignore_case: bool, ignore_accents: bool) -> str:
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
    folded = unicodedata.normalize("NFKD", _ALIKE.get(character, character))
    return folded.translate(_UNACCENTED) if ignore_accents else folded


_FOLDED = {
    (case, accents): Memo(partial(_fold_character, ignore_case=case, ignore_accents=accents))
    for case, accents in product([False, True], repeat=2)
}


def fold(text: str, *, ignore_case: bool = True, ignore_accents: bool = False) -> str:
    """Return the form in which two spellings of a term are equal."""
    return _folded(text, ignore_case, ignore_accents)[0].strip()


def _folded(text: str, ignore_case: bool, ignore_accents: bool) -> tuple[str, Sequence[int]]:
    """The folded text, and for each of its characters the offset that it came from."""
    if text.isascii() and not _IRREGULAR_SPACE.search(text):
        if ignore_case:
            text = text.lower()
        return text, range(len(text))
    forms = _FOLDED[ignore_case, ignore_accents]
    parts = list(map(forms.__getitem__, _FURTHER_SPACE.sub(_INVISIBLE, text)))
    sources = np.arange(len(text)).repeat(np.fromiter(map(len, parts), np.intp, len(text)))
    return "".join(parts), sources.data


class TermMatcher:
    """Matches terms whatever their Unicode form, kind of apostrophe or run of spaces.

    Args:
        terms: At least one, each from `fold` with the same options, and none empty.
        ignore_case: Whether `anna` matches `Anna`.
        ignore_accents: Whether `Muller` matches `Müller`.
    """

    def __init__(
        self, terms: Iterable[str], *, ignore_case: bool = True, ignore_accents: bool = False
    ) -> None:
        self._ignore_case = ignore_case
        self._ignore_accents = ignore_accents
        self._automaton = AhoCorasick(
            terms, store_patterns=False, implementation=Implementation.ContiguousNFA
        )

    def find(self, text: str, *, whole_words: bool = True) -> Iterator[tuple[int, int, int]]:
        """Yield the number, start and end of each term in `text`, overlapping ones included."""
        folded, sources = _folded(text, self._ignore_case, self._ignore_accents)
        for number, first, stop in self._automaton.find_matches_as_indexes(folded, True):
            start, end = sources[first], sources[stop - 1] + 1
            # One character can fold to several, as a syllable of Hangul does.
            is_whole = (first == 0 or sources[first - 1] < start) and (
                stop == len(folded) or sources[stop] >= end
            )
            if self._ignore_accents:
                # An accent that is written apart belongs to the last letter.
                while unicodedata.combining(text[end : end + 1] or " "):
                    end += 1
            is_word = not whole_words or (is_word_edge(text, start) and is_word_edge(text, end))
            if is_whole and is_word:
                yield number, start, end


def is_word_edge(text: str, offset: int) -> bool:
    """Whether a term may start or end at this offset of the text."""
    return not _INSIDE_A_WORD.match(text, offset)
