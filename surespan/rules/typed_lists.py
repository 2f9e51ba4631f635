"""Terms as people type them: bulleted, numbered, quoted, between commas, or surname first."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from surespan.errors import InputError
from surespan.io.csv_lines import Dialect, split_records
from surespan.io.text import Line

logger = logging.getLogger(__name__)

_HEADING = re.compile(r"#+ .*|.*:|[-=*_]{3,}|```\w*|[\[\]]")
_BULLET = re.compile(r"^(?:[-*+–—>]\s+|[-*](?=[^\W\d])|[•·◦▪‣●○■\uf0b7]\s*)(?:\[[ xX]\]\s+)?")
_NUMBER = re.compile(r"\(?(?P<number>\d{1,7})(?:[.):]\s*(?=[^\d\s])|[.):]\s+|(?P<bare>\s+(?:- )?))")
_QUOTE = "[\"'`“”„‘’‚«»「」]"
_QUOTED = re.compile(rf"\[?\s*{_QUOTE}(?P<inside>.*){_QUOTE}\s*\]?")
_BETWEEN_QUOTED = re.compile(rf"{_QUOTE}\s*+[,;、]?\s*{_QUOTE}(?=[^\s,;])")
_SEPARATORS = ";|、，；"
# What follows a comma inside one name.
_SUFFIX = re.compile(
    r",\s*(?i:jr|sr|ii|iii|iv|esq|ph\.?d|m\.?d|inc|ltd|llc|llp|plc|corp|co|l\.?p|n\.?a|s\.?a|d\.?c)"
    r"\.?(?=,|$)"
)
_SURNAME_FIRST = re.compile(r'[^,;|"\t]+, [^,;|"\t]+')
_LEAD_IN = re.compile(r"^[^,;:]{1,40}:\s+")
_AND = re.compile(r"^(?:and|or|&)\s+")
_DECORATION = re.compile(
    r"^\(?(?:[a-z]\) |\d{1,7}[.)] ?)(?=[^\W\d]|\*)|\*\*|(?<=\S) +(?:<[^<>]*>$|\([^()]*\)$|# .*)"
    r"|(?<=[a-z]{4})\.$"
)
# A few company names in a long list look like several terms, and are not.
_STRAY_SHARE = 1 / 3


@dataclass
class _ListLine:
    """A line without its bullet or number, and the terms that it holds if it is a list itself."""

    number: int
    text: str
    items: list[str]


def with_given_name_first(terms: Sequence[str]) -> list[str]:
    """Add `Maria Keller` for each `Keller, Maria`."""
    added = []
    for term in terms:
        if "," not in term or any(map(str.isdigit, term)):
            continue
        parts = _SUFFIX.sub("", term).split(",")
        if len(parts) == 2:
            surname, given = parts
            added.append(f"{given.strip()} {surname.strip()}")
    return [*terms, *added]


def with_bare_names(terms: Sequence[str]) -> list[str]:
    """Add `Ann Lee` for `a) **Ann Lee** (HR)`, and both names of `Ann Lee and Bo Ek.`."""
    added = []
    for term in terms:
        bare = _DECORATION.sub("", term)
        names = bare.split(" and ")
        if not all(" " in name for name in names):
            names = [bare]
        for name in names:
            if name != term and any(map(str.isalpha, name)):
                added.append(name)
    return [*terms, *added]


def typed_terms(lines: Sequence[Line], name: str) -> list[str]:
    """Read one term from each line, or one run of terms between separators.

    Args:
        lines: A file's lines with their numbers.
        name: What messages call the file.

    Raises:
        InputError: Many lines could each be one term, several, or a table's row.
    """
    listed = _list_lines(lines)
    _join_surnames_first(listed)
    ambiguous = [line for line in listed if len(line.items) > 1]
    if ambiguous:
        is_one_run = all(line.text[-1:] in f",{_SEPARATORS}" for line in listed[:-1])
        if is_one_run:
            run = " ".join(line.text for line in listed)
            return _items(_LEAD_IN.sub("", run))
        _report_ambiguous(ambiguous, len(listed), name)

    terms = []
    for line in listed:
        if len(line.items) > 1 and not _QUOTED.fullmatch(_without_end(line.text)):
            terms.append(_without_end(line.text))
        else:
            terms += line.items
    return terms


def _list_lines(lines: Sequence[Line]) -> list[_ListLine]:
    """Drop blank lines and headings, and take the bullets or numbers off the others."""
    numbers = []
    texts = []
    for number, line in lines:
        text = line.strip()
        if text and not _HEADING.fullmatch(text):
            numbers.append(number)
            texts.append(_BULLET.sub("", text))
    if _is_numbered(texts):
        texts = [_without_number(text) for text in texts]
    numbered = zip(numbers, texts, strict=True)
    return [_ListLine(number, text, _items(text)) for number, text in numbered]


def _join_surnames_first(listed: list[_ListLine]) -> None:
    """Take a line such as `van Dijk, Anna Lena` for one name, if another is `Keller, Maria`."""
    if not any(len(line.items) == 1 and _is_surname_first(line.items[0]) for line in listed):
        return
    for line in listed:
        if len(line.items) == 2 and _is_surname_first(line.text):
            line.items = [_without_end(line.text)]


def _report_ambiguous(ambiguous: list[_ListLine], line_count: int, name: str) -> None:
    """Refuse a list with many lines that could be several terms, and warn of one with a few."""
    first = ambiguous[0]
    is_table = any("\t" in line.text for line in ambiguous)
    if is_table or len(ambiguous) >= _STRAY_SHARE * line_count:
        raise InputError(
            f"{name}, line {first.number}: {first.text[:80]!r} could be one term, "
            f"{len(first.items)} terms or a table's row. Write one term on each line, in "
            "quotes if it has commas, or name a table's `column`."
        )
    logger.warning(
        "%s, line %d: read %r as one term. If it is several, give each a line.",
        name,
        first.number,
        first.text[:80],
    )


def _is_surname_first(text: str) -> bool:
    return bool(_SURNAME_FIRST.fullmatch(_SUFFIX.sub("", _without_end(text))))


def _is_numbered(texts: list[str]) -> bool:
    """Tell a numbered list from one of streets or telephone numbers."""
    numbers = []
    has_punctuation = False
    for text in texts:
        if match := _NUMBER.match(text):
            numbers.append(int(match["number"]))
            if not match["bare"]:
                has_punctuation = True
    if not has_punctuation:
        return len(texts) > 1 and numbers == list(range(1, len(texts) + 1))
    counts_up = len(numbers) > 1 and numbers[1] == numbers[0] + 1
    return 2 * len(numbers) > len(texts) and (counts_up or numbers[0] <= 1)


def _without_number(text: str) -> str:
    if match := _NUMBER.match(text):
        return text[match.end() :]
    return text


def _without_end(text: str) -> str:
    return text.rstrip(f", {_SEPARATORS}")


def _items(line: str) -> list[str]:
    """Split a line into the terms that it would hold if it were a list by itself."""
    line = _without_end(line)
    if "\t" in line:
        return [cell for cell in line.split("\t") if cell.strip()]
    if quoted := _QUOTED.fullmatch(line):
        items = _BETWEEN_QUOTED.split(quoted["inside"])
        # Unless a bare term stands between two that are quoted.
        if not any('",' in item for item in items):
            return items
    if line.startswith("[") and line.endswith("]") and "," in line:
        line = line[1:-1]
    for separator in _SEPARATORS:
        if separator in line:
            return _split(line, separator)
    if _has_commas_between_terms(line):
        return _split(line, ",")
    return [line]


def _split(line: str, separator: str) -> list[str]:
    """Split at a separator, but not inside quotes or before a suffix such as `Inc.`."""
    [record] = split_records([(1, line)], Dialect(separator, padded=True))
    items: list[str] = []
    for cell in record.cells or line.split(separator):
        if items and _SUFFIX.fullmatch(f",{cell}"):
            items[-1] += f", {cell}"
        elif cell.strip():
            items.append(_AND.sub("", cell.strip()))
    return items


def _has_commas_between_terms(line: str) -> bool:
    """Tell a list from `Keller, Maria`, `Acme, Inc.` and `1,000 Islands`."""
    if "," not in line:
        return False
    parts = re.split(r"(?<!\d),|,(?!\d{3}\b)", _SUFFIX.sub("", line))
    if len(parts) != 2:
        return len(parts) > 2
    is_tight = not parts[1].startswith(" ")
    return is_tight or '"' in line or all(len(part.split()) > 1 for part in parts)
