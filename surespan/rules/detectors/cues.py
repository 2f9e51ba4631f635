"""What the detectors share: cue words before a value, and numbers that identify nobody."""

from collections.abc import Iterator

import regex

Spans = Iterator[tuple[int, int]]

# A cue may be a part of a key, as in DB_PASSWORD or userPassword.
CUE_START = r"(?:(?<![A-Za-z])|(?-i:(?<=[a-z])(?=[A-Z])))"
CUE_END = r"(?![a-z])"
# Between the words of a cue: "api key", "api_key" or "apiKey".
JOINT = r"[ _.\-]?"
# Between a key and its value, in JSON, YAML, a query, a form or markup.
ASSIGNS = r"""["'*]{0,2}[ \t]{0,8}(?:=>|[:=>])\*{0,2}[ \t]{0,30}"""
# Between a cue and a number in prose: a few words, or a line break.
FEW_WORDS = r"[^\d.!?]{0,24}?(?:\.[:\s]{1,3})?"

UUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
TIMESTAMP = r"\d{4}[-/]\d\d[-/]\d\d[T _]\d\d(?::\d\d){0,2}(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
# pandas writes whole numbers with a .0.
DECIMAL = r"(?<![\d.])\d{1,19}\.(?!0\b)\d{1,20}(?!\.?\d)"
_MACHINE_VALUE = regex.compile(rf"{UUID}|(?<!\d){TIMESTAMP}(?!\d)|{DECIMAL}")
_LONGEST_MACHINE_VALUE = 40
_COUNTS_A_THING = regex.compile(
    rf"(?ir){CUE_START}(?:(?:order|invoice|tracking|ticket|serial|sku|isbn|build|confirmation"
    rf"|timestamp|epoch|ts|at_ms|size|bytes|total)(?:{JOINT}(?:id|no|number))?"
    rf"|(?:transaction|request|trace|job|item){JOINT}(?:id|no|number))"
    r"""(?: is| was)?[\s"':=#.]{1,6}\Z"""
)
_CUE_REACH = 40


def values(pattern: regex.Pattern[str], text: str) -> Spans:
    """Yield where the group `value` lies in each match, each time that it repeats."""
    for match in pattern.finditer(text):
        yield from match.spans("value")


def digit_count(text: str) -> int:
    return sum(map(str.isdigit, text))


def is_other_number(text: str, start: int, end: int) -> bool:
    """Tell whether digits are part of a UUID, a timestamp or a decimal, or number an order."""
    reach = _LONGEST_MACHINE_VALUE
    for value in _MACHINE_VALUE.finditer(text, max(start - reach, 0), end + reach):
        if value.start() <= start and end <= value.end():
            return True
    is_bare = text[start:end].isdigit()
    return is_bare and bool(_COUNTS_A_THING.search(text, max(start - _CUE_REACH, 0), start))
