"""Deciding which masked spans of a text stand for the same person or thing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import regex

from surespan.redaction.marks import TITLE, Masked
from surespan.tags import is_person
from surespan.text.reading import Reading
from surespan.text.terms import fold

_SEXES = {"mr": "m", "sir": "m", "lord": "m", "herr": "m"}
_SEXES |= dict.fromkeys(["mrs", "ms", "miss", "lady", "dame", "frau"], "f")
_TITLE = regex.compile(TITLE)
_WORD = regex.compile(r"\w+(?:'\w+)*")
# A country code or a trunk zero stands before these.
_DIGITS_OF_A_LINE = 9
_NUMBERS = ("IBAN", "CREDIT_CARD", "ID")
# A word that more people share picks out none of them.
_MOST_NAMESAKES = 50
# Between the parts of `Robert "Bob" Smith`, or before `(Bob)`.
_OPENS_NICKNAME = regex.compile(r""" \\?["“'‘(]""")
_CLOSES_NICKNAME = regex.compile(r"""\\?["”'’)] ?""")


class _Person(NamedTuple):
    words: frozenset[str]
    # "m" or "f" if a title says so.
    sex: str

    def fits(self, fuller: "_Person") -> bool:
        """Whether this can be a shorter way to name another, as "Mr J. Smith" is for John Smith."""
        known = fuller.words | {word[0] for word in fuller.words}
        has_less = self.words <= known and (self.words != fuller.words or not self.sex)
        return self != fuller and has_less and {self.sex, fuller.sex} != {"m", "f"}


def identities(text: str, masked: Sequence[Masked]) -> list[Hashable]:
    """Return a value for each span, which is equal for those that should share a pseudonym."""
    people = _people(text, masked)
    fullest = _fullest_names(set(people.values()))
    found: list[Hashable] = []
    for index, (span, name) in enumerate(masked):
        if index in people:
            found.append(fullest[people[index]])
        elif span.label == "PHONE":
            found.append(regex.sub(r"\D", "", name)[-_DIGITS_OF_A_LINE:] or name)
        elif span.label in _NUMBERS:
            found.append(regex.sub(r"\W", "", name))
        else:
            found.append(name)
    return found


def _people(text: str, masked: Sequence[Masked]) -> dict[int, _Person]:
    """Read each span that names a person, by its index. A nickname joins the name around it."""
    people = {}
    for index, (span, name) in enumerate(masked):
        if is_person(span.label):
            title = _TITLE.match(Reading(text[span.start : span.end]).text)
            sex = _SEXES.get(title[0].rstrip(". \n").lower(), "") if title else ""
            words = frozenset(_WORD.findall(fold(name, ignore_accents=True)))
            people[index] = _Person(words.difference(_SEXES) or frozenset([name]), sex)

    for index in list(people):
        span = masked[index].span
        closing = _CLOSES_NICKNAME.match(text, span.end)
        is_one_word = len(people[index].words) == 1
        if index - 1 not in people or not closing or not is_one_word:
            continue
        if _OPENS_NICKNAME.fullmatch(text, masked[index - 1].span.end, span.start):
            parts = [index - 1, index]
            if index + 1 in people and masked[index + 1].span.start == closing.end():
                parts.append(index + 1)
            words = frozenset().union(*(people[part].words for part in parts))
            if len(words) <= _MOST_NAMESAKES:
                people |= dict.fromkeys(parts, _Person(words, people[index - 1].sex))
    return people


def _fullest_names(people: set[_Person]) -> dict[_Person, _Person]:
    """Give each name the one fuller name that it fits, or itself if it fits none or several."""
    with_word = defaultdict(list)
    for person in people:
        for word in person.words:
            with_word[word].append(person)

    fitting: dict[_Person, list[_Person]] = {}
    for person in people:
        namesakes = with_word[max(sorted(person.words), key=len)]
        fitting[person] = []
        if len(namesakes) <= _MOST_NAMESAKES:
            fitting[person] = [other for other in namesakes if person.fits(other)]

    fullest = {}
    short_names = defaultdict(list)
    for person, fuller in fitting.items():
        ends = [other for other in fuller if not fitting[other]]
        fullest[person] = ends[0] if len(ends) == 1 else person
        short_names[fullest[person]].append(person)
    # John Smith is Mr Smith or Mrs Smith, and nothing here says which.
    for names in short_names.values():
        if _has_both_sexes(names):
            fullest |= {person: person for person in names}
    return fullest


def _has_both_sexes(names: Iterable[_Person]) -> bool:
    return {person.sex for person in names} >= {"m", "f"}
