"""Restoring the case of words whose case says nothing, for a model that relies on it.

The tokenizer's own vocabulary is the dictionary: it has `Helen` and no `helen`, and lists `bank`
near `Bank`. The numbers are log odds, chosen on the dev sets of CoNLL-2003, EWT and WNUT-17. Stored
models refer to them as `vocabulary/1`, so a change is a new version.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from surespan.text.memo import Memo
from surespan.text.pieces import PieceTokenizer

CaseRule = Literal["vocabulary/1"]

# Added to a word's odds of being a name: where a writer picked it out in capitals, and where a
# writer who does use capitals gave it none.
_PICKED_OUT = 2.5
_LEFT_LOWER = -2.8
_NEVER = -20.0
# Text with no capital at all is mostly chat, which has fewer names than news.
_ALL_LOWER = -0.3
# For a spelling that the writer uses nearby, and for two names side by side.
_SPELT_NEARBY = 3.0
_LINK, _USUAL_LINK = 1.5, 4.5
# At least this many characters on each side show how the writer spells a word.
_NEARBY = 1_500
# The most words of a heading, a name on a line of its own, or a short row.
_HEADING = 4
_LONGEST_ACRONYM = 5
_LONGEST_WORD = 40

_LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_INITIALS = regex.compile(r"(?:\p{L}\.)+\p{L}?")
_NOT_A_NAME = regex.compile(r"[@/]|\.\p{L}{2}|^n?['’]|^(?:a|ca|wo|nt)$")
_INSIDE_SENTENCE = regex.compile(r"(?<=\p{Ll},? \(?)\p{L}{2,}+")
_INFLECTIONS = ("s", "es", "d", "ed", "ing", "ly", "er", "ers", "al", "ness", "ment")
_COMMON_SUFFIX = regex.compile(
    r"(?:ed|ing|ly|tions?|ments?|ness|able|ive|ous|ful|less|ists?|ity|i[sz]e|ate)$"
)
# With a capital inside a sentence, these show that every word was given one.
_SMALL_WORDS = frozenset(["The", "To", "In", "And", "Of", "For", "With", "Is", "At", "On", "From"])
# Common words that often belong to the name after them, or to the name before them.
_OPENS_NAME = regex.compile(
    r"new|(?:north|south)(?:ern)?|east|west|united|great|saint|st\.|port|fort|lake|mount|air|world"
)
_CLOSES_NAME = regex.compile(
    r"city|street|road|avenue|house|bank|group|cup|open|exchange|university|college"
    r"|(?:inc|corp|co|ltd|llc|plc)\.?"
)
_BEFORE_OF = frozenset(["bank", "university", "college", "institute", "republic"])


class _Forms(NamedTuple):
    """A word as a common word and as a name, with the log odds that it is the name."""

    common: str
    name: str
    odds: float


class Spellings:
    """How a text spells its words inside sentences, where case is the writer's own choice."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._block = -1
        self._words: set[str] = set()

    def near(self, offset: int) -> set[str]:
        """Return the words that stand inside a sentence near this offset of the text."""
        if offset // _NEARBY != self._block:
            self._block = block = offset // _NEARBY
            nearby = self._text[max(block - 1, 0) * _NEARBY : (block + 2) * _NEARBY]
            self._words = set()
            if not nearby.islower():
                self._words.update(_INSIDE_SENTENCE.findall(nearby))
        return self._words


class CaseRestorer:
    """Respells words for one tokenizer. Threads may share it."""

    def __init__(self, tokenizer: PieceTokenizer) -> None:
        self._tokenizer = tokenizer
        self._forms = lru_cache(maxsize=2**16)(self._find_forms)
        self._looks = Memo(self._look_of)

    def changes(self, words: Sequence[str], spellings: Spellings, offset: int) -> dict[int, str]:
        """Return the new spelling of each word of a sentence that needs one, by its index.

        Args:
            words: The sentence's words.
            spellings: Those of the whole text.
            offset: Where the sentence starts in that text.
        """
        looks = list(map(self._looks.__getitem__, words))
        kinds = set(looks)
        # Most sentences use case as usual, which their words alone show.
        if "doubtful" not in kinds and "lower" in kinds and "capitalised" in kinds:
            return {}
        cased = {index: words[index] for index, look in enumerate(looks) if look != "no case"}
        priors = _priors_of_sentence(cased)
        is_whole = priors is not None
        if priors is None and "doubtful" in kinds:
            priors = dict(self._priors_of_stretches(cased))
        if not priors:
            return {}

        spelt = spellings.near(offset)
        changed = {}
        for indices in _consecutive_runs(sorted(priors)):
            forms = [self._forms_beside(words[index], spelt) for index in indices]
            names = _likeliest_names(forms, [priors[index] for index in indices])
            for index, form, is_name in zip(indices, forms, names, strict=True):
                word = form.name if is_name else form.common
                if is_whole and index == 0:
                    word = word[0].upper() + word[1:]
                if word != words[index]:
                    changed[index] = word
        return changed

    def _look_of(self, word: str) -> str:
        """How a word is written. Only a doubtful one can change in a sentence that uses case."""
        if word.lower() == word.upper() or len(word) > _LONGEST_WORD:
            return "no case"
        if word == "I":
            return "no sign"
        if word.isupper() and len(word) > 1:
            return "doubtful"
        if not word.islower():
            return "capitalised"
        if len(word) > 2 and not self._is_piece(word) and self._forms(word).odds > 1:
            return "doubtful"
        if word[0].islower():
            return "lower"
        return "no sign"

    def _priors_of_stretches(self, cased: dict[int, str]) -> Iterator[tuple[int, float]]:
        """Yield the words to decide again in a sentence that does use case."""
        capitals = {index for index, word in cased.items() if word.isupper() and len(word) > 1}
        for index, word in cased.items():
            if word.islower():
                if self._looks[word] == "doubtful":
                    yield index, _LEFT_LOWER
            elif index in capitals and (
                # Alone, a short or unknown word in capitals is likely to be an acronym.
                not capitals.isdisjoint((index - 1, index + 1))
                or (len(word) > 3 and self._is_known(word))
            ):
                yield index, _PICKED_OUT

    def _forms_beside(self, word: str, spelt: set[str]) -> _Forms:
        """A word's forms, given how words are `spelt` inside the sentences nearby."""
        common, name, odds = self._forms(word.lower())
        if (
            word.isupper()
            and len(word) <= _LONGEST_ACRONYM
            and word in spelt
            and not self._is_known(word)
        ):
            name = word
        if name not in (common, word) and name in spelt:
            odds += _SPELT_NEARBY
        if common in spelt and not word.islower():
            odds -= _SPELT_NEARBY
        return _Forms(common, name, odds)

    def _find_forms(self, word: str) -> _Forms:
        """The forms of a lower-case word."""
        if word == "i":
            return _Forms("I", "I", _NEVER)
        if word == "of":
            return _Forms(word, word, -2.5)
        if _INITIALS.fullmatch(word):
            return _Forms(word.upper(), word.upper(), 0)
        parts = _LETTERS.findall(word)
        if not parts or _NOT_A_NAME.search(word):
            return _Forms(word, word, _NEVER)
        if parts != [word]:
            # "jean-luc", "london-based" and "o'neal".
            main_part = parts[0]
            if len(main_part) <= 2:
                main_part = max(parts, key=len)
            return _Forms(word, _LETTERS.sub(self._spell_part, word), self._forms(main_part).odds)
        if len(word) == 1:
            return _Forms(word, word.upper(), -1.5)

        name = word.capitalize()
        rarity = self._tokenizer.rarity
        if self._is_piece(word.upper()) and rarity(word.upper()) < rarity(name):
            name = word.upper()
        return _Forms(word, name, self._odds(word, name))

    def _odds(self, word: str, name: str) -> float:
        rarity = self._tokenizer.rarity(word)
        gap = rarity - self._tokenizer.rarity(name)
        if self._is_piece(word) and self._is_piece(name):
            # A common word often has a capital only because it starts a sentence.
            return 1.1 * gap + 0.4 * rarity - 5.8
        if self._is_piece(word):
            return rarity - 16.5
        if self._is_piece(name):
            odds = 9.6 - 0.6 * (rarity - gap)
            penalty = 1.2
        else:
            odds = 0.3 + max(-3, min(gap, 3)) / 4
            penalty = 2.4
        signs_of_a_common_word = self._is_inflected(word) + bool(_COMMON_SUFFIX.search(word))
        return odds - penalty * signs_of_a_common_word

    def _is_inflected(self, word: str) -> bool:
        """Whether a word is a piece of the vocabulary with an English ending added."""
        for ending in _INFLECTIONS:
            if word[3:].endswith(ending):
                stem = word.removesuffix(ending)
                if self._is_piece(stem) or self._is_piece(f"{stem}e"):
                    return True
        return False

    def _spell_part(self, part: regex.Match[str]) -> str:
        forms = self._forms(part[0])
        if forms.odds > 0 or part.start() == 0:
            return forms.name
        return forms.common

    def _is_known(self, word: str) -> bool:
        return self._is_piece(word.lower()) or self._is_piece(word.capitalize())

    def _is_piece(self, word: str) -> bool:
        return len(self._tokenizer.pieces(word)) == 1


def _priors_of_sentence(cased: dict[int, str]) -> dict[int, float] | None:
    """Return a prior for each word to decide again, or None unless all have the same case."""
    words = [word for word in cased.values() if word != "I"]
    if all(map(str.islower, words)):
        return dict.fromkeys(cased, _ALL_LOWER)
    if len(words) > 1 and all(map(str.isupper, words)):
        # Restored, the two teams of a fixture such as "CHICAGO AT TORONTO" would read as places.
        if len(words) <= _HEADING + 1 and not {"AT", "V", "VS"}.isdisjoint(words[1:-1]):
            return {}
        if len(words) <= _HEADING:
            return dict.fromkeys(cased, _PICKED_OUT)
        return dict.fromkeys(cased, 0.0)
    is_title_case = len(words) > _HEADING and not any(word[0].islower() for word in words)
    if is_title_case and not _SMALL_WORDS.isdisjoint(words[1:]):
        return dict.fromkeys(cased, 0.0)
    return None


def _consecutive_runs(indices: list[int]) -> list[list[int]]:
    """Split rising indices wherever one is skipped."""
    runs: list[list[int]] = []
    for index in indices:
        if runs and runs[-1][-1] == index - 1:
            runs[-1].append(index)
        else:
            runs.append([index])
    return runs


def _likeliest_names(forms: Sequence[_Forms], priors: Sequence[float]) -> list[bool]:
    """Choose the names among neighbouring words with Viterbi's algorithm, as names come in runs."""
    links = [0.0]
    for left, right in pairwise(forms):
        links.append(_link(left.common, right.common))
    # The best score so far, if the last word is a common word and if it is a name.
    common = 0.0
    name = -float("inf")
    # For each word: whether the one before is a name, if it is itself common or a name.
    came_from = []
    for form, prior, link in zip(forms, priors, links, strict=True):
        came_from.append((name > common, name + link > common))
        common, name = max(common, name), max(common, name + link) + form.odds + prior
    names = [name > common]
    for before in reversed(came_from[1:]):
        names.append(before[names[-1]])
    return names[::-1]


def _link(left: str, right: str) -> float:
    """What it adds to the odds that two neighbours are both names."""
    if _OPENS_NAME.fullmatch(left) or _CLOSES_NAME.fullmatch(right):
        return _USUAL_LINK
    if right == "of" and left in _BEFORE_OF:
        return _USUAL_LINK
    return _LINK
