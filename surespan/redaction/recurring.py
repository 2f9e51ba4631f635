"""Finding a name again: in another case, without its accents, or in a handle or a file's name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from surespan.redaction.marks import Mark
from surespan.spans import Entity
from surespan.tags import is_person
from surespan.text.pieces import PieceTokenizer
from surespan.text.reading import Reading
from surespan.text.terms import TermMatcher, fold, is_word_edge

# Each has its own cue or form wherever it is one, and "1998" may count something elsewhere.
_NOT_REPEATED = ("DATE",)
# A shorter name is part of too many other words.
_SHORTEST_INSIDE_A_WORD = 5
# In the log of a word's frequency. Past it, as for "john", the word is mostly a name.
_MOSTLY_A_NAME = 1.5
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})

_LETTERS_BEFORE = regex.compile(r"(?r)\p{Latin}{0,40}")
_LETTERS_AFTER = regex.compile(r"\p{Latin}{0,40}")
_CAPITAL_INSIDE = regex.compile(r"(?<=\p{Ll})\p{Lu}|(?<=\d)\p{L}|(?<=\p{L})\d")
_HANDLE_BEFORE = regex.compile(r"(?<=[@#_/\\=]|\w\.)")
_HANDLE_AFTER = regex.compile(r"[\d_@/\\]|\.\w")
# Where even an everyday word is a name: after a greeting or a request, or alone on its line.
_ADDRESSED = regex.compile(
    r"(?im)(?<=\b(?:hi|hey|hello|dear|thanks|thx|you|cheers|regards|best|sincerely|ask|tell|told|cc"
    r"|ping|mr|mrs|ms|dr)[,.:!\- ]{1,3}\s{0,2})\w+(?=[,.!?]|\s*$| (?:to|about|if|and|that)\b)"
    r"|^\w+(?=,|:|[ \t]*$)|\w+(?=['’]s\b| (?:said|says|told|wrote|called|asked)\b)"
)
_DETERMINER = regex.compile(r"(?i)(?<=\b(?:an?|the|my|your|his|its|our|their|this|any|every) )")


@dataclass(frozen=True)
class Recurrences:
    """Finds each place where a name, or a word of a person's name, stands again.

    Args:
        tokenizer: Its vocabulary shows the everyday words, so that "May" does not take "may".
    """

    tokenizer: PieceTokenizer

    def __call__(self, text: str, found: Sequence[Entity]) -> Iterator[Mark]:
        """Yield the marks, given what is to be masked in a text so far."""
        # By its folded form, the surest mark of each name.
        surest: dict[str, Mark] = {}
        spellings = set()
        for entity in found:
            mark = Mark.of(entity)
            for spelling, name in self._forms(entity):
                spellings.add(spelling)
                folded = fold(spelling, ignore_accents=True)
                if folded and (folded not in surest or surest[folded].score < mark.score):
                    surest[folded] = mark._replace(name=name)
        if not surest:
            return

        reading = Reading(text)
        sources = list(surest.values())
        matcher = TermMatcher(surest, ignore_accents=True)
        for number, start, end in matcher.find(reading.text, whole_words=False):
            source = sources[number]
            if span := self._name_at(reading.text, start, end, source.label, spellings):
                start, end = reading.written_span(*span)
                yield source._replace(start=start, end=end)
        if "\\" in text:
            # The backslash of CORP\nancy is no escape.
            for number, start, end in matcher.find(text):
                if text[start - 1 : start] == "\\" and not self._is_one_piece(text[start:end]):
                    yield sources[number]._replace(start=start, end=end)

    def _forms(self, entity: Entity) -> Iterator[tuple[str, str]]:
        """Yield each spelling to look for, and the name that it stands for if that is longer."""
        name = Reading(entity.text).text
        if entity.label in _NOT_REPEATED and entity.source == "rule":
            return
        if entity.near_miss:
            if self._stands_alone(name):
                yield name, ""
            return
        yield name, ""
        yield name.translate(_UMLAUTS), name
        if not is_person(entity.label):
            return
        words = [word.strip(',"()') for word in name.replace("-", " ").split()]
        for word in filter(self._stands_alone, words):
            yield word, word
            yield word.translate(_UMLAUTS), word
        if len(words) > 1:
            first, last = (regex.sub(r"\W", "", word) for word in (words[0], words[-1]))
            for glued in (first + last, last + first, first[:1] + last):
                if len(glued) >= _SHORTEST_INSIDE_A_WORD and not self._is_one_piece(glued.lower()):
                    yield glued, name

    def _name_at(
        self, text: str, start: int, end: int, label: str, spellings: set[str]
    ) -> tuple[int, int] | None:
        """Return what to mask where a name's letters stand, or None if they are another word."""
        spelling = text[start:end]
        is_someone = is_person(label)
        if is_word_edge(text, start) and is_word_edge(text, end):
            if spelling in spellings or not all(map(self._is_one_piece, spelling.split())):
                return start, end
            if is_someone:
                return (start, end) if self._is_used_as_name(text, start, end) else None
            return (start, end) if " " in spelling else None
        if not is_someone:
            return None
        if _is_inner_edge(text, start) and _is_inner_edge(text, end) and len(spelling) > 2:
            return start, end
        if len(spelling) < _SHORTEST_INSIDE_A_WORD:
            return None
        before = _LETTERS_BEFORE.match(text, 0, start)
        after = _LETTERS_AFTER.match(text, end)
        assert before is not None
        assert after is not None
        start, end = before.start(), after.end()
        if _is_in_handle(text, start, end) and not self._is_one_piece(text[start:end]):
            return start, end
        return None

    def _is_used_as_name(self, text: str, start: int, end: int) -> bool:
        """Judge a word in lower case that is a person's name here, and also an everyday word."""
        if _is_in_handle(text, start, end):
            return True
        if _DETERMINER.match(text, start):
            return False
        is_addressed = bool(_ADDRESSED.match(text, start))
        words = text[start:end].split()
        return is_addressed or not all(is_everyday(word, self.tokenizer) for word in words)

    def _stands_alone(self, word: str) -> bool:
        return sum(map(str.isalpha, word)) > 1 and not self._is_one_piece(word)

    def _is_one_piece(self, word: str) -> bool:
        return word.isalpha() and word.islower() and len(self.tokenizer.pieces(word)) == 1


def is_everyday(word: str, tokenizer: PieceTokenizer) -> bool:
    """Tell whether the vocabulary has a word in lower case, and not mostly as a name."""
    lower = word.lower()
    if not word.isalpha() or len(tokenizer.pieces(lower)) > 1:
        return False
    as_name = min(tokenizer.rarity(word), tokenizer.rarity(word.title()))
    return tokenizer.rarity(lower) - as_name < _MOSTLY_A_NAME


def _is_inner_edge(text: str, offset: int) -> bool:
    """Whether a word ends here, as one also does twice inside "annaLee2"."""
    return is_word_edge(text, offset) or bool(_CAPITAL_INSIDE.match(text, offset))


def _is_in_handle(text: str, start: int, end: int) -> bool:
    return bool(_HANDLE_BEFORE.match(text, start) or _HANDLE_AFTER.match(text, end))
