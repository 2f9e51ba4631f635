"""Account and card numbers, which have check digits."""

from collections.abc import Callable, Iterator

import regex
from stdnum import iban, luhn

from surespan.text.terms import is_word_edge

_GAP = r"(?:[\p{Zs}\-]|\r?\n)"
_IBAN = regex.compile(rf"(?i)(?<![a-z0-9])[a-z]{{2}}[0-9]{{2}}(?:{_GAP}?[a-z0-9]){{11,30}}")
# Cards are written whole or in their printed groups. Any other row of numbers would often pass.
_CARD = regex.compile(
    rf"(?<![0-9]|[0-9]\.)[2-6][0-9]{{3}}(?:[0-9]{{9,15}}|{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}"
    rf"|(?:{_GAP}[0-9]{{4}}){{2}}{_GAP}[0-9]{{1,4}}(?:{_GAP}[0-9]{{3}})?)"
)
_SHORTEST_NUMBER = 13


def find_ibans(text: str) -> Iterator[tuple[int, int]]:
    """Find IBANs of the right length, form and check digits."""
    return _valid_numbers(text, _IBAN, _is_iban)


def find_cards(text: str) -> Iterator[tuple[int, int]]:
    """Find card numbers of 13 to 19 digits that pass Luhn's check."""
    return _valid_numbers(text, _CARD, luhn.is_valid)


def _is_iban(number: str) -> bool:
    # Without the lists of each country's banks, which would miss a new one.
    return iban.is_valid(number, check_country=False)


def _valid_numbers(
    text: str, pattern: regex.Pattern[str], is_valid: Callable[[str], bool]
) -> Iterator[tuple[int, int]]:
    """Find numbers with a check digit. A match may run on into the next words, and is cut back."""
    reached = 0
    for match in pattern.finditer(text, overlapped=True):
        start = match.start()
        if start < reached or not is_word_edge(text, start):
            continue
        for end in range(match.end(), start, -1):
            compact = "".join(filter(str.isalnum, text[start:end]))
            if len(compact) < _SHORTEST_NUMBER:
                break
            if text[end - 1].isalnum() and is_word_edge(text, end) and is_valid(compact):
                yield start, end
                reached = end
                break
