"""The built-in patterns. A regular expression proposes, and a library validates.

Each repeat is bounded, or can start at one place only, so that the time is linear in the text.
"""

import ipaddress
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from urllib.parse import urlsplit

import phonenumbers
import regex
from stdnum import iban, luhn

from surespan.errors import InputError
from surespan.rules.file import Builtin
from surespan.text.terms import UNSPACED, is_word_edge

Finder = Callable[[str], Iterator[tuple[int, int]]]

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_EMAIL = regex.compile(
    rf"(?V1)(?<![{_LETTER}_])[{_LETTER}_][{_LETTER}_.%+&'’\-]{{0,63}}+@"
    rf"(?:[{_LETTER}\-]{{1,63}}+\.){{1,8}}[{_LETTER}--\d]{{2,24}}+"
)
_URL = regex.compile(r"(?i)(?<![a-z0-9@.])(?:(?:https?|ftp)://|www\.)[^\s<>\"|“”«»、。（）「」]++")
_BRACKETS = {")": "(", "]": "[", "}": "{"}
_IPV4 = r"(?<![0-9]\.?)[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?!\.?[0-9])"
_IPV6 = rf"(?<![0-9a-f])(?:[0-9a-f]{{0,4}}:){{2,8}}(?:{_IPV4}|[0-9a-f]{{0,4}})"
_IP_ADDRESS = regex.compile(f"(?i){_IPV6}|{_IPV4}")
_GAP = r"(?:[\p{Zs}\-]|\r?\n)"
_IBAN = regex.compile(rf"(?i)(?<![a-z0-9])[a-z]{{2}}[0-9]{{2}}(?:{_GAP}?[a-z0-9]){{11,30}}")
# Cards are written whole or in their printed groups. Any other row of numbers would often pass.
_CARD = regex.compile(
    rf"(?<![0-9]|[0-9]\.)[2-6][0-9]{{3}}(?:[0-9]{{9,15}}|{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}"
    rf"|(?:{_GAP}[0-9]{{4}}){{2}}{_GAP}[0-9]{{1,4}}(?:{_GAP}[0-9]{{3}})?)"
)
_SHORTEST_NUMBER = 13
_WRAP = regex.compile(r"(?<=[\d)-] ?)\r?\n(?=[\d(])")
_SEVERAL_DIGITS = regex.compile(r"\d(?:\D{0,5}\d){3}")


def builtin_finder(name: Builtin, phone_regions: Sequence[str]) -> Finder:
    for region in phone_regions:
        if region not in phonenumbers.SUPPORTED_REGIONS:
            raise InputError(f"phone region {region!r} is unknown. Give one such as US or GB.")
    finders: dict[Builtin, Finder] = {
        "EMAIL": lambda text: (m.span() for m in _EMAIL.finditer(text if "@" in text else "")),
        "PHONE": partial(_phones, regions=phone_regions),
        "URL": _urls,
        "IP_ADDRESS": _ip_addresses,
        # Without the lists of each country's banks, which would miss a new one.
        "IBAN": partial(
            _numbers, pattern=_IBAN, is_valid=partial(iban.is_valid, check_country=False)
        ),
        "CREDIT_CARD": partial(_numbers, pattern=_CARD, is_valid=luhn.is_valid),
    }
    return finders[name]


def _phones(text: str, *, regions: Sequence[str]) -> Iterator[tuple[int, int]]:
    # The matcher is slow, and most texts have too few digits for any number.
    if not _SEVERAL_DIGITS.search(text):
        return
    # It reads no number across a line break. Unwrapped, two numbers can run together: try both.
    readings = {text: None, _WRAP.sub(lambda wrap: " " * len(wrap[0]), text): None}
    for reading, region in product(readings, regions or [phonenumbers.UNKNOWN_REGION]):
        # By default it gives up after so many numbers that are no phone's.
        for match in phonenumbers.PhoneNumberMatcher(reading, region, max_tries=sys.maxsize):
            is_in_brackets = match.raw_string[0] == "(" and ")" not in match.raw_string
            yield match.start + is_in_brackets, match.end


def _urls(text: str) -> Iterator[tuple[int, int]]:
    for match in _URL.finditer(text):
        url = match[0]
        unopened = {
            close: url.count(close) - url.count(open_) for close, open_ in _BRACKETS.items()
        }
        end = len(url)
        # The sentence's own punctuation, and a bracket that was opened before the address.
        while url[end - 1] in ".,;:!?'’*" or unopened.get(url[end - 1], 0) > 0:
            end -= 1
            if url[end] in unopened:
                unopened[url[end]] -= 1
        try:
            host = urlsplit(url[:end] if "://" in url[:8] else f"//{url[:end]}").hostname
        except ValueError:
            continue
        if host and host != "www":
            yield match.start(), match.start() + end


def _ip_addresses(text: str) -> Iterator[tuple[int, int]]:
    for match in _IP_ADDRESS.finditer(text, overlapped=True):
        written = match[0] if match[0].endswith("::") else match[0].removesuffix(":")
        start, end = match.start(), match.start() + len(written)
        try:
            ipaddress.ip_address(written)
        except ValueError:
            continue
        # With no digit it is more likely code, as in `a::b`.
        if any(map(str.isdigit, written)) and is_word_edge(text, start) and is_word_edge(text, end):
            yield start, end


def _numbers(
    text: str, *, pattern: regex.Pattern[str], is_valid: Callable[[str], bool]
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
