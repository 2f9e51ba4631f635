"""Email addresses and phone numbers."""

import sys
from collections.abc import Iterator, Sequence

import phonenumbers
import regex

from surespan.errors import InputError
from surespan.text.terms import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_EMAIL = regex.compile(
    rf"(?V1)(?<![{_LETTER}_])[{_LETTER}_][{_LETTER}_.%+&'’\-]{{0,63}}+@"
    rf"(?:[{_LETTER}\-]{{1,63}}+\.){{1,8}}[{_LETTER}--\d]{{2,24}}+"
)
_WRAP = regex.compile(r"(?<=[\d)-] ?)\r?\n(?=[\d(])")
_SEVERAL_DIGITS = regex.compile(r"\d(?:\D{0,5}\d){3}")


def find_emails(text: str) -> Iterator[tuple[int, int]]:
    """Find addresses whose domain has a dot."""
    if "@" in text:
        for match in _EMAIL.finditer(text):
            yield match.span()


def check_regions(regions: Sequence[str]) -> None:
    """Raise InputError unless each is a country code that `find_phones` knows, such as GB."""
    for region in regions:
        if region not in phonenumbers.SUPPORTED_REGIONS:
            raise InputError(f"phone region {region!r} is unknown. Give one such as US or GB.")


def find_phones(text: str, *, regions: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Find numbers with a + and a country code, and the national numbers of some `regions`."""
    # The matcher is slow, and most texts have too few digits for any number.
    if not _SEVERAL_DIGITS.search(text):
        return
    yield from _matched_phones(text, regions)
    # It reads no number across a line break. Unwrapped, two numbers can run together: try both.
    unwrapped = _WRAP.sub(lambda wrap: " " * len(wrap[0]), text)
    if unwrapped != text:
        yield from _matched_phones(unwrapped, regions)


def _matched_phones(text: str, regions: Sequence[str]) -> Iterator[tuple[int, int]]:
    for region in regions or [phonenumbers.UNKNOWN_REGION]:
        # By default it gives up after so many numbers that are no phone's.
        for match in phonenumbers.PhoneNumberMatcher(text, region, max_tries=sys.maxsize):
            start = match.start
            # A bracket that the number does not close is the sentence's.
            if match.raw_string.startswith("(") and ")" not in match.raw_string:
                start += 1
            yield start, match.end
