"""Calendar dates and years. A timestamp is left, unless it is a date of birth."""

import regex

from surespan.rules.detectors.cues import CUE_END, CUE_START, FEW_WORDS, JOINT, Spans, values

_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_MONTH = rf"(?i:{_MONTHS})\b"
# With no year, "5 may fail" and "march 3 miles" are no dates.
_CLEAR_MONTH = rf"(?!ma[ry]|dec\b){_MONTH}"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?i:st|nd|rd|th)?\b"
_YEAR = r"(?:1[89]|20)\d\d(?!\d)"
_AND = r"(?:, | and | to | ?[-/] ?)"
_WITH_YEAR = (
    rf"(?:{_DAY}(?: {_MONTH})?{_AND}){{0,4}}"
    rf"{_DAY}(?:\.|\s(?:day )?of)?\s{_MONTH}[.,]{{0,2}}\s{_YEAR}"
    rf"|{_MONTH}\.?\s{_DAY}(?:{_AND}{_DAY})?(?:,\s?|\s){_YEAR}"
    rf"|{_CLEAR_MONTH}(?:[.,]| of)?\s{_YEAR}"
    rf"|{_DAY} {_CLEAR_MONTH} '?\d\d\b(?![:.]\d| \p{{Ll}}{{4}})"
    rf"|\d\d?[-/]?(?i:{_MONTHS})[-/]?(?:{_YEAR}|\d\d\b)"
)
_WITHOUT_YEAR = rf"{_DAY}(?: of)? {_CLEAR_MONTH}|{_CLEAR_MONTH}\.? (?:the )?{_DAY}(?![.:]\d)"
_NUMERIC = (
    rf"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?:{_YEAR}|(?<!\.)\d\d|(?<=\d\d\.\d\d\.)\d\d)"
    rf"|{_YEAR}(?P<mark>[-/.])(?P<a>\d\d?)(?P=mark)(?P<b>\d\d?)"
)
_DATE = regex.compile(
    rf"(?<![\p{{L}}\d]|\d[-/.:])(?:{_WITH_YEAR}|{_WITHOUT_YEAR}|(?:{_NUMERIC})(?![-/.]?\d))"
    r"|(?:19|20)\d\d年\d\d?月\d\d?日"
)
_TIME_AFTER = regex.compile(r",?[ T:_]{1,2}\d\d?:\d\d:\d\d|(?<=\d{4}.\d\d.\d\d)[T _]\d\d\b")
_VERSION_BEFORE = regex.compile(r"(?i)(?<=\b(?:v|version|release|build)[\s:=]{0,3}|==)")
_YEARS = regex.compile(
    r"\b(?i:in|since|from|until|till|between|during|before|after|around|of|by|year|born|early|late"
    rf"|mid|spring|summer|autumn|winter)[\s\-](?P<value>{_YEAR}(?:{_AND}{_YEAR}){{0,5}})"
    r"(?![\w%]|[-/.,:]\d|(?<=00) (?!was|has)[a-z]{1,20}s\b"
    r"| (?:ms|km|kg|[KMG]B|users|people|rows|items|words|euros|dollars)\b)"
)
_BIRTH = regex.compile(
    rf"{CUE_START}(?i:d\.?o\.?b|born|birth(?:{JOINT}(?:date|day|year))?){CUE_END}{FEW_WORDS}"
    r"(?P<value>\d{1,4}(?:[-/. ]\d{1,4}){2}|\d\d?/\d{1,4}|\d{6,13}|(?:19|20)\d\d"
    r"|\d\d?\.? (?:de )?\p{L}{3,12} (?:de )?\d{4})(?!\d)"
)


def find_dates(text: str) -> Spans:
    """Find dates in figures or with an English month, and years after a word such as "in"."""
    for date in _DATE.finditer(text):
        if date["a"] and not _is_day_and_month(int(date["a"]), int(date["b"])):
            continue
        if not (_TIME_AFTER.match(text, date.end()) or _VERSION_BEFORE.match(text, date.start())):
            yield date.span()
    yield from values(_YEARS, text)
    yield from values(_BIRTH, text)


def _is_day_and_month(one: int, other: int) -> bool:
    """Either may be the month."""
    return 1 <= min(one, other) <= 12 and max(one, other) <= 31
