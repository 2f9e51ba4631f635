"""What masking leaves in place, so that a text can still be read and parsed."""

from collections.abc import Collection, Iterator

import regex

from surespan.heads.base import is_nameable
from surespan.rules.detectors.cues import DECIMAL, TIMESTAMP, UUID

_PLACEHOLDER = regex.compile(r"\[(?P<label>[^\[\]\s]{1,60}?)(?:_[0-9]+)?\](?:[,;|\"]+(?=\[))?")
# The model may take these for names where they stand beside one.
_NO_NAME = regex.compile(
    rf"\b(?:{UUID}|{TIMESTAMP}|{DECIMAL}|true|false|null"
    r"|(?i:hi|hello|hey|dear|thanks|cheers|regards|sincerely)"
    r"|(?i:tel|phone|fax|mobile|mob|e-?mail|attn|cc|bcc|re|fwd?|id)(?=\.?:)"
    r"|(?i:dob|ssn|mrn|iban|password|username)|(?<=--)[a-z]{2,20}|[a-z]{1,20}(?==)"
    r"|(?<=\w\.)(?:pdf|docx?|xlsx?|pptx?|txt|csv|jpe?g|png|zip|json|html|log)"
    r"|(?:Mon|Tues?|Wed|Thu(?:rs)?|Fri|Sat|Sun)(?=[,.]? (?:\d|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug"
    r"|Sep|Oct|Nov|Dec)\b))"
    r"|(?<!\b(?!On|By|Due|Next|Last|Every)\p{Lu}\w{1,20} )"
    r"(?:Mon|Tues?|Wed|Thu(?:rs)?|Fri)(?! \p{Lu}))\b"
)
# A quote with JSON's marks around it, a cell's border, and a line's end before a row of cells.
_DELIMITER = regex.compile(
    r'(?:[ ,\[\]{}]{0,8}\\{0,7}+"[ ,:\[\]{}]{0,8}|[\t|]|\\{1,2}[nrt](?!\p{Ll})'
    r"|(?<!&#?\w{1,8}(?=;))[,;](?! )(?:\r?\n)?|(?<=\d)(?:[\]}]|, (?=\d+[,\]]))"
    r"|\r?\n(?=[^\n,;\t]{0,80}(?:[,;]\S|\t)))++"
)
_KEY_BEFORE_NUMBER = regex.compile(r'(?<=(?P<quote>\\{0,7}")\s{0,2}[:,][\[\d,.\-\s]{0,400})')
_NUMBER = regex.compile(r"(?<![\d.])-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?=\s*[,}\]])")
_REACH = 90

Stretch = tuple[int, int]


def placeholders(text: str, labels: Collection[str]) -> list[Stretch]:
    """List what an earlier masking wrote, such as [PER] or [PER_1]."""
    if "[" not in text:
        return []
    return [found.span() for found in _PLACEHOLDER.finditer(text) if found["label"] in labels]


def no_names(text: str) -> list[Stretch]:
    """List the greetings, field names, weekdays, and values such as timestamps and UUIDs."""
    return [found.span() for found in _NO_NAME.finditer(text)]


def between_delimiters(text: str, start: int, end: int, *, is_secret: bool) -> Iterator[Stretch]:
    """Cut a stretch into the parts that can be replaced without a change to the text's form.

    A part with only symbols is left, unless it is of a secret.
    """
    parts = []
    # A delimiter may begin before the stretch, and what follows the stretch may make it one.
    for delimiter in _DELIMITER.finditer(text, max(start - _REACH, 0), end + _REACH):
        if delimiter.start() < end and delimiter.end() > start:
            parts.append((start, delimiter.start()))
            start = delimiter.end()
    if not parts:
        yield start, end
        return
    for first, stop in [*parts, (start, end)]:
        part = text[first:stop]
        if part.strip() and (is_secret or is_nameable(text, first, stop)):
            yield stop - len(part.lstrip()), first + len(part.rstrip())


def with_json_number(text: str, start: int, end: int) -> tuple[int, int, str]:
    """Widen a stretch to the JSON number that it is, and give the quote for its placeholder.

    Any other stretch stays as it is, and needs no quote.
    """
    number = _NUMBER.match(text, start)
    if not number or number.end() < end or not (key := _KEY_BEFORE_NUMBER.match(text, start)):
        return start, end, ""
    if text[start - 1] == "-":
        start -= 1
    return start, number.end(), key["quote"]
