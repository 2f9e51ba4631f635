"""Email addresses and phone numbers."""

import sys
from collections.abc import Sequence

import phonenumbers
import regex

from surespan.errors import InputError
from surespan.rules.detectors.cues import (
    CUE_END,
    CUE_START,
    FEW_WORDS,
    JOINT,
    Spans,
    digit_count,
    is_other_number,
    values,
)
from surespan.text.terms import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_AT = (
    r"(?:@(?:\r?\n)?| ?[\[({](?i:at)[\])}] ?| @ (?=[\w\-]{1,63}+\.(?:com|org|net)\b)"
    r"| (?:at|AT) (?!(?:the|an?|this|that) )(?=[\w\-]{1,63}+ (?:dot|DOT) )"
    r"| at (?=(?:gmail|outlook|hotmail|yahoo|icloud)\.))"
)
_DOT = r"(?:\.| ?[\[({](?i:dot|\.)[\])}] ?| (?:dot|DOT) )"
_EMAIL = regex.compile(
    rf"(?V1)(?<![{_LETTER}_])[{_LETTER}_][{_LETTER}_.%+&'’\-]{{0,63}}+"
    rf"(?: (?:dot|DOT) {_LETTER}{{1,30}}+){{0,2}}{_AT}"
    rf"(?:[{_LETTER}\-]{{1,63}}+{_DOT}){{1,8}}(?P<ending>[{_LETTER}--\d]{{2,24}}+)"
)
_MAY_HAVE_EMAIL = regex.compile(r"(?i)@|[\[({]at[\])}]| dot | at [a-z]{5,7}\.")
# These end the names of files and units, and of no domain.
_NO_DOMAIN = regex.compile(r"png|jpe?g|gif|svg|webp|pdf|js|css|json|tgz|service|socket|timer")

_WRAP = regex.compile(r"(?<=[\d)-] ?)\r?\n(?=[\d(])")
_SEVERAL_DIGITS = regex.compile(r"\d(?:\D{0,5}\d){3}")
_NUMBER = (
    r"(?:\+ ?)?(?:\(\+?\d{1,5}\)|\d{1,15}+)"
    r"(?:[ .\-]?\(\d{1,5}\)|(?:[ .\-]|(?<=\))|(?<=\b0\d{1,4})/)\d{1,12}+){0,14}+"
)
_CUE = (
    r"(?:tel|telephone|telefon|téléphone|teléfono|tél|phone|mobile|mob|cell|cellphone|fax|whatsapp"
    rf"|landline|msisdn|sms|call|ring|dial|text|reach|contact|hotline)(?:{JOINT}(?:number|num|no))?"
    r"|(?:my|her|his|their) number|(?:[tmpf]|ph|office|direct|home|work)(?=\.?:)"
)
_LIKELY_PHONE = regex.compile(
    rf"{CUE_START}(?i:{_CUE}){CUE_END}{FEW_WORDS}(?<![\p{{Latin}}$£€#])(?P<value>{_NUMBER})"
    rf"(?:(?: or | ?/ ?)(?P<value>{_NUMBER})){{0,3}}"
    # With a country code, or in groups after a trunk zero.
    rf"|(?<![\p{{Latin}}\d+.\-/:]|\d )"
    rf"(?=\+[1-9](?:[ ().\-]{{0,2}}\d){{8}}|\(?0\d{{1,4}}\)?[ .\-/](?:[ .\-]?\d){{6}})"
    rf"(?P<value>{_NUMBER})"
    r"|(?<![\w\-])(?P<value>(?:\([2-9]\d\d\) ?|[2-9]\d\d-)\d{3}-\d{4})(?![\w\-])"
)
_DATE_OR_AMOUNT = regex.compile(
    r"(?:\d\d?[-./]\d\d?[-./](?:19|20)\d\d|(?:19|20)\d\d[-./]\d\d[-./]\d\d)\b"
    r"|\+?\d+\.\d+$|\d{1,3}(?:\.\d{1,3}){3}$|(?:19|20)\d\d-(?:19|20)\d\d$"
)
_SCORES_OR_PRICES = regex.compile(r"\d-\d \d-\d|\d+\.\d+ \d+\.\d")
_EXTENSION = regex.compile(r"(?i) ?(?:x|ext\.?|extension) ?\d{1,6}\b")
_DIGITS_OF_A_PHONE = range(7, 16)
_DIGIT_WORD = (
    r"(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|double|triple|hundred"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b"
)
_SPOKEN = regex.compile(
    rf"(?i)\b(?!one.? two.? three.? four){_DIGIT_WORD}(?:[ ,\-]{{1,3}}{_DIGIT_WORD}){{6,}}+"
)


def find_emails(text: str) -> Spans:
    """Find addresses whose domain has a dot, even as "[at]" and "[dot]"."""
    if _MAY_HAVE_EMAIL.search(text):
        for match in _EMAIL.finditer(text):
            if not _NO_DOMAIN.fullmatch(match["ending"]):
                yield match.span()
            elif match[0].rpartition("@")[2].count(".") > 1:
                # An address in a file's name.
                yield match.start(), match.start("ending") - 1


def check_regions(regions: Sequence[str]) -> None:
    """Raise InputError unless each is a country code that `find_phones` knows, such as GB."""
    for region in regions:
        if region not in phonenumbers.SUPPORTED_REGIONS:
            raise InputError(f"phone region {region!r} is unknown. Give one such as US or GB.")


def find_phones(text: str, *, regions: Sequence[str]) -> Spans:
    """Find the valid numbers of some `regions`, and any with a +, a trunk zero or a cue."""
    for spoken in _SPOKEN.finditer(text):
        yield spoken.span()
    # The matcher is slow, and most texts have too few digits for any number.
    if not _SEVERAL_DIGITS.search(text):
        return
    for start, end in values(_LIKELY_PHONE, text):
        number = text[start:end]
        if digit_count(number) in _DIGITS_OF_A_PHONE and not _DATE_OR_AMOUNT.match(number):
            extension = _EXTENSION.match(text, end)
            yield start, extension.end() if extension else end
    yield from _matched_phones(text, regions)
    # It reads no number across a line break. Unwrapped, two numbers can run together: try both.
    unwrapped = _WRAP.sub(lambda wrap: " " * len(wrap[0]), text)
    if unwrapped != text:
        yield from _matched_phones(unwrapped, regions)


def _matched_phones(text: str, regions: Sequence[str]) -> Spans:
    for region in regions or [phonenumbers.UNKNOWN_REGION]:
        # By default it gives up after so many numbers that are no phone's.
        for match in phonenumbers.PhoneNumberMatcher(text, region, max_tries=sys.maxsize):
            start = match.start
            # A bracket that the number does not close is the sentence's.
            if match.raw_string.startswith("(") and ")" not in match.raw_string:
                start += 1
            is_scores = _SCORES_OR_PRICES.match(text, start)
            if not (is_scores or is_other_number(text, start, match.end)):
                yield start, match.end
