"""Which column holds the words, the tags, and the ids of sentences and documents."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from surespan.corpus.formats.columns.header import named_columns
from surespan.corpus.formats.columns.table import Table, word_rows
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.source import Source
from surespan.tags import parse_tag

Column = Sequence[str]

_PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "NC", "VC", "PC"}
_MOST = 0.8
_LAST_DIGITS = re.compile(r"\d+$")
_NUMBER = re.compile(r"\d+([-.]\d+)?")


@dataclass(frozen=True)
class Layout:
    """The column of each role. Columns count from 0 here, and from 1 for users."""

    word: int
    tag: int
    sentence: int | None
    document: int | None
    # The column that numbers each sentence's words.
    counter: int | None


def find_layout(table: Table, source: Source) -> Layout:
    rows = [row for row in word_rows(table.rows) if len(row.cells) == table.width]
    columns = list(zip(*(row.cells for row in rows), strict=True)) or [()] * table.width
    line = rows[0].number if rows else 1
    word, tag, sentence, document = (
        _given(table, role, source, line) for role in ("word", "tag", "sentence", "document")
    )
    header = table.header or []
    if word is None:
        word = _one_of(
            [c for c in named_columns(header, "word") if c != tag], "word", table, source, line
        )
    if tag is None:
        tag = _tag_column(columns, word, table, source, line)
    if word is None:
        others = [index for index in range(table.width) if index not in (tag, sentence, document)]
        word = next((index for index in others if not _is_id(columns[index])), None)
        word = next(reversed(others), tag) if word is None else word
    if word == tag:
        raise source.error(line, f"column {tag + 1} is given as both word and tag. Change one.")
    if len(rows) > 3 and set(columns[word]) in ({""}, {"-"}, {"_"}) and table.width > 2:
        raise source.error(
            line,
            f"column {word + 1} holds no words, only {columns[word][0]!r}. Fill them in, or name "
            f"the right column: {source.hint('word=COLUMN')}",
        )
    free = [index for index in range(table.width) if index not in (word, tag)]
    if document is None:
        document = next((c for c in named_columns(header, "document") if c in free), None)
    if sentence is None:
        sentence = next((c for c in named_columns(header, "sentence") if c in free), None)
    free = [index for index in free if index not in (sentence, document)]
    counter = next((index for index in free if _counts_words(columns[index])), None)
    if sentence is None:
        sentence = _unnamed_sentence_column({index: columns[index] for index in free}, table)
    return Layout(word, tag, sentence, document, counter)


def _given(table: Table, role: str, source: Source, line: int) -> int | None:
    name: str | None = getattr(source.options, role)
    if name is None:
        return None
    names = [cell.casefold() for cell in table.header or ()]
    if names.count(name.casefold()) == 1:
        return names.index(name.casefold())
    if name in map(str, range(1, table.width + 1)):
        return int(name) - 1
    known = f", or one of {', '.join(map(repr, table.header))}" if table.header else ""
    raise source.error(
        line, f"{role}={name} names no single column. Give 1 to {table.width}{known}."
    )


def _one_of(found: Sequence[int], role: str, table: Table, source: Source, line: int) -> int | None:
    if len(found) > 1:
        names = [
            f"{c + 1} ({table.header[c]!r:.30})" if table.header else f"{c + 1}" for c in found
        ]
        raise source.error(
            line,
            f"columns {' and '.join(names)} could each hold the {role}s. Say which: "
            f"{source.hint(f'{role}={found[0] + 1}')}",
        )
    return next(iter(found), None)


def _tag_column(
    columns: Sequence[Column], word: int | None, table: Table, source: Source, line: int
) -> int:
    counts = {index: Counter(column) for index, column in enumerate(columns) if index != word}
    found = [index for index, values in counts.items() if _holds_tags(values)]
    named = [index for index in named_columns(table.header or [], "tag") if index != word]
    for keep in (
        # A first column of "O" and "B-52" is still the words.
        lambda index: index > 0,
        lambda index: not _holds_phrases(counts[index]),
        lambda index: index in named,
        lambda index: set(counts[index]) != {"O"},
    ):
        found = list(filter(keep, found)) or found
    if found and _holds_phrases(counts[found[0]]) and (named or found[-1] < table.width - 1):
        # The entity tags are there, but as numbers or in a form that the reader will refuse.
        found = []
    if len(found) > 1 and all(
        _adds_nothing_outside(columns[found[0]], columns[c]) for c in found[1:]
    ):
        if any(set(counts[index]) != {"O"} for index in found[1:]):
            source.note(
                line, f"read the outer entities of column {found[0] + 1}, not those in them"
            )
        return found[0]
    tag = _one_of(found or named, "tag", table, source, line)
    filled = [index for index in counts if any(counts[index])] or list(counts)
    return tag if tag is not None else next(reversed(filled), 0)


def _holds_tags(values: Counter[str]) -> bool:
    """Whether most values are tags. An id such as s-17 only looks like one."""
    tags = sum(n for value, n in values.items() if is_tag(value) and not value[2:].isdecimal())
    return tags > 0 and 2 * tags >= values.total()


def _holds_phrases(values: Counter[str]) -> bool:
    """Whether the tags mark noun and verb phrases, as one column of CoNLL-2003 does."""
    phrases = sum(n for value, n in values.items() if parse_tag(value) and value[2:] in _PHRASES)
    return 2 * phrases > values.total() - values["O"]


def _adds_nothing_outside(outer: Column, inner: Column) -> bool:
    """Whether `inner` is a few entities nested in `outer`'s, as in GermEval, and no rival to it."""
    nested = [above != "O" for above, tag in zip(outer, inner, strict=True) if tag != "O"]
    return sum(nested) >= 0.95 * len(nested) and 2 * len(nested) <= sum(t != "O" for t in outer)


def _is_id(column: Column) -> bool:
    """Whether it numbers rows or names their sentences, with a few slips at most."""
    values = list(filter(None, column))
    if len(column) < 3:
        return set(values) <= {"0", "1", "2"}
    if _counts_words(column):
        return True
    endings = (_LAST_DIGITS.search(value[-9:]) for value in values)
    numbers = [int(ending[0]) for ending in endings if ending]
    if len(numbers) >= _MOST * len(values):
        falls = sum(before > now > 1 for before, now in pairwise(numbers))
        if falls <= (1 - _MOST) * len(numbers):
            return True
    return len(column) > 3 and len(list(groupby(values))) <= len(values) / 4


def _counts_words(column: Column) -> bool:
    """Whether it mostly counts up from 0 or 1. A treebank also has rows numbered 3-4 and 3.1."""
    if not column or not all(len(v) < 10 and _NUMBER.fullmatch(v) for v in set(column)):
        return False
    numbers = [int(value) for value in column if value.isdecimal()]
    steps = zip([-9, *numbers], numbers, strict=False)
    counted = all(now == before + 1 or now == numbers[0] <= 1 for before, now in steps)
    return counted and 2 * len(list(groupby(numbers))) > 1.8 * len(numbers) > len(column)


def _groups_rows(column: Column) -> bool:
    """Whether it has one id for each stretch of rows, repeated or written once."""
    runs = [value for value, _ in groupby(filter(None, column))]
    numbered = all(value[-1].isdecimal() for value in runs)
    return numbered and 1 < len(runs) == len(set(runs)) < len(column) and bool(column[0])


def _unnamed_sentence_column(columns: Mapping[int, Column], table: Table) -> int | None:
    """The finest id, if it divides the rows more finely than the blank lines do."""
    blocks = sum(filled for filled, _ in groupby(bool(row.cells) for row in table.rows))
    sizes = {index: len(set(column) - {""}) for index, column in columns.items()}
    ids = [index for index in columns if sizes[index] > blocks and _groups_rows(columns[index])]
    return max(ids, key=sizes.__getitem__, default=None)
