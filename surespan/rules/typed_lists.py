"""Terms as people type them: bulleted, numbered, quoted, between commas, or surname first."""

import logging
import re
from collections.abc import Sequence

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


def with_given_name_first(terms: Sequence[str]) -> list[str]:
    """Add `Maria Keller` for each `Keller, Maria`."""
    added = []
    for term in terms:
        parts = _SUFFIX.sub("", term).split(",") if "," in term else []
        if len(parts) == 2 and not any(map(str.isdigit, term)):
            surname, given = (part.strip() for part in parts)
            added.append(f"{given} {surname}")
    return [*terms, *added]


def with_bare_names(terms: Sequence[str]) -> list[str]:
    """Add `Ann Lee` for `a) **Ann Lee** (HR)`, and both names of `Ann Lee and Bo Ek.`."""
    added = []
    for term in terms:
        bare = _DECORATION.sub("", term)
        names = bare.split(" and ")
        if not all(" " in name for name in names):
            names = [bare]
        added += [name for name in names if name != term and any(map(str.isalpha, name))]
    return [*terms, *added]


def typed_terms(lines: Sequence[Line], name: str) -> list[str]:
    """Read one term from each line of the file `name`, or one run of terms between separators."""
    filled = [(number, line.strip()) for number, line in lines if line.strip()]
    filled = [line for line in filled if not _HEADING.fullmatch(line[1])]
    numbers = [number for number, _ in filled]
    texts = _without_numbers([_BULLET.sub("", text) for _, text in filled])
    items = list(map(_items, texts))
    if any(len(found) == 1 and _is_surname_first(found[0]) for found in items):
        # Beside `Keller, Maria`, the line `van Dijk, Anna Lena` is one name too.
        items = [
            [_without_end(text)] if len(found) == 2 and _is_surname_first(text) else found
            for text, found in zip(texts, items, strict=True)
        ]
    several = [index for index, found in enumerate(items) if len(found) > 1]
    if several and all(text[-1:] in f",{_SEPARATORS}" for text in texts[:-1]):
        return _items(_LEAD_IN.sub("", " ".join(texts)))
    is_table = any("\t" in texts[index] for index in several)
    if is_table or (several and len(several) >= _STRAY_SHARE * len(texts)):
        raise InputError(
            f"{name}, line {numbers[several[0]]}: {texts[several[0]][:80]!r} could be one term, "
            f"{len(items[several[0]])} terms or a table's row. Write one term on each line, in "
            "quotes if it has commas, or name a table's `column`."
        )
    if several:
        logger.warning(
            "%s, line %d: read %r as one term. If it is several, give each a line.",
            name,
            numbers[several[0]],
            texts[several[0]][:80],
        )
    for index in several:
        if not _QUOTED.fullmatch(_without_end(texts[index])):
            items[index] = [_without_end(texts[index])]
    return [term for found in items for term in found]


def _is_surname_first(text: str) -> bool:
    return bool(_SURNAME_FIRST.fullmatch(_SUFFIX.sub("", _without_end(text))))


def _without_numbers(texts: list[str]) -> list[str]:
    """Take off the numbers of a numbered list, but not a street's or a telephone's."""
    matches = [_NUMBER.match(text) for text in texts]
    found = [match for match in matches if match]
    numbers = [int(match["number"]) for match in found]
    if all(match["bare"] for match in found):
        is_numbered = len(texts) > 1 and numbers == list(range(1, len(texts) + 1))
    else:
        counts_up = len(numbers) > 1 and numbers[1] == numbers[0] + 1
        is_numbered = 2 * len(found) > len(texts) and (counts_up or numbers[0] <= 1)
    if not is_numbered:
        return texts
    return [text[m.end() :] if m else text for text, m in zip(texts, matches, strict=True)]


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
    separator = next((own for own in _SEPARATORS if own in line), None)
    if separator is None and not _has_commas_between_terms(line):
        return [line]
    dialect = Dialect(separator or ",", padded=True)
    [record] = split_records([(1, line)], dialect)
    items = []
    for cell in record.cells or line.split(dialect.separator):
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
