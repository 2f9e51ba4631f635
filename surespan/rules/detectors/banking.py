"""Account and card numbers, which have check digits."""

from collections.abc import Callable

import regex
from stdnum import iban, luhn

from surespan.rules.detectors.cues import (
    CUE_END,
    CUE_START,
    FEW_WORDS,
    JOINT,
    Spans,
    is_other_number,
    values,
)
from surespan.text.terms import is_word_edge

_GAP = r"(?:[\p{Zs}\-]|(?<=\d)\.(?=\d{4})|\r?\n)"
_IBAN = regex.compile(rf"(?i)(?<![a-z0-9])[a-z]{{2}}[0-9]{{2}}(?:{_GAP}?[a-z0-9]){{11,30}}")
# Cards are written whole or in their printed groups. Any other row of numbers would often pass.
_CARD = regex.compile(
    rf"(?<![0-9]|[0-9]\.)[2-6][0-9]{{3}}(?:[0-9]{{9,15}}|{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}"
    rf"|(?:{_GAP}[0-9]{{4}}){{2}}{_GAP}[0-9]{{1,4}}(?:{_GAP}[0-9]{{3}})?)"
)
_SHORTEST_NUMBER = 13
_EXPIRY = regex.compile(r" [01]\d/\d\d(?: \d{3,4})?\b(?!/)")
# After a cue, a mistyped digit or any grouping is no reason to leave a number.
_CUED_CARD = regex.compile(
    rf"{CUE_START}(?i:card|cc|visa|mastercard|amex|pan)(?i:{JOINT}(?:number|num|no))?{CUE_END}"
    rf"{FEW_WORDS}(?P<value>\d{{4}}(?:[ .\-]\d{{4}}){{3}}|\d(?:[ .\-]?\d){{11,18}})(?!\d)"
)
_CUED_IBAN = regex.compile(
    rf"\b(?i:iban){CUE_END}{FEW_WORDS}"
    rf"(?P<value>[A-Za-z]{{2}}\d\d(?: ?(?=[A-Z]{{0,4}} ?\d)[A-Z\d]{{1,4}}+){{3,8}})"
)


def find_ibans(text: str) -> Spans:
    """Find IBANs of the right length, form and check digits, and any after the cue "IBAN"."""
    yield from _valid_numbers(text, _IBAN, _is_iban)
    yield from values(_CUED_IBAN, text)


def find_cards(text: str) -> Spans:
    """Find card numbers of 13 to 19 digits that pass Luhn's check, and any after a cue."""
    for start, end in _valid_numbers(text, _CARD, luhn.is_valid):
        if not is_other_number(text, start, end):
            expiry = _EXPIRY.match(text, end)
            yield start, expiry.end() if expiry else end
    yield from values(_CUED_CARD, text)


def _is_iban(number: str) -> bool:
    # Without the lists of each country's banks, which would miss a new one.
    return iban.is_valid(number, check_country=False)


def _valid_numbers(
    text: str, pattern: regex.Pattern[str], is_valid: Callable[[str], bool]
) -> Spans:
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
