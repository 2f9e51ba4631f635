"""Which column holds the words, the tags, and the ids of sentences and documents.

An option decides, or else the header. Failing both, the tags are the column that holds entity
tags, and the words are the first of the others, or the second if the first numbers the words
or the sentences. What is still in doubt is an error that names the option.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from surespan.corpus.formats.columns.header import named_columns
from surespan.corpus.formats.columns.table import Table, is_word
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.source import Source
from surespan.errors import InputError

Column = Sequence[str]

_PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "NC", "VC", "PC"}
# A treebank also has rows numbered 3-4 and 3.1.
_WORD_NUMBER = re.compile(r"\d{1,9}([-.]\d+)?")


@dataclass(frozen=True)
class Layout:
    """The column of each role. Columns count from 0 here, and from 1 for users."""

    word: int
    tag: int
    sentence: int | None
    document: int | None
    # The column that numbers each sentence's words.
    word_number: int | None


class _Columns:
    """A table's values by column, and the errors about them."""

    def __init__(self, table: Table, source: Source) -> None:
        self.values: list[Column] = [()] * table.width
        self.first_line = 1
        rows: list[list[str]] = []
        for row in table.rows:
            if is_word(row) and len(row.cells) == table.width:
                if not rows:
                    self.first_line = row.number
                rows.append(row.cells)
        if rows:
            self.values = list(zip(*rows, strict=True))
        self.header = table.header or []
        self.source = source

    def given(self, role: str) -> int | None:
        """Return the column that the option `role` gives, by its name or number."""
        name: str | None = getattr(self.source.options, role)
        if name is None:
            return None
        names = [cell.casefold() for cell in self.header]
        if names.count(name.casefold()) == 1:
            return names.index(name.casefold())
        if re.fullmatch("[0-9]{1,4}", name) and 1 <= int(name) <= len(self.values):
            return int(name) - 1
        choices = f"1 to {len(self.values)}"
        if self.header:
            choices += f", or one of {', '.join(map(repr, self.header))}"
        raise self.error(f"{role}={name} names no single column. Give {choices}.")

    def named(self, role: str, *taken: int | None) -> list[int]:
        """Return the columns that the header names for a role, but for those `taken`."""
        return sorted(set(named_columns(self.header, role)).difference(taken))

    def others(self, *taken: int | None) -> list[int]:
        return sorted(set(range(len(self.values))).difference(taken))

    def only(self, found: Sequence[int], role: str) -> int | None:
        """Return the one column that was found for a role. Several are an error."""
        if len(found) < 2:
            return next(iter(found), None)
        names = []
        for index in found:
            if self.header:
                names.append(f"{index + 1} ({self.header[index]!r:.30})")
            else:
                names.append(f"{index + 1}")
        hint = self.source.hint(f"{role}={found[0] + 1}")
        raise self.error(
            f"columns {' and '.join(names)} could each hold the {role}s. Say which: {hint}"
        )

    def error(self, problem: str) -> InputError:
        return self.source.error(self.first_line, problem)


def find_layout(table: Table, source: Source) -> Layout:
    """Give each role its column, or raise InputError with the option that would settle it."""
    columns = _Columns(table, source)
    word = columns.given("word")
    tag = columns.given("tag")
    if word is None:
        word = columns.only(columns.named("word", tag), "word")
    if tag is None:
        tag = _tag_column(columns, word)
    if word == tag:
        raise columns.error(f"column {tag + 1} is given as both word and tag. Change one.")
    document = columns.given("document")
    if document is None:
        document = next(iter(columns.named("document", word, tag)), None)
    sentence = columns.given("sentence")
    if sentence is None:
        sentence = next(iter(columns.named("sentence", word, tag)), None)

    unused = columns.others(word, tag, sentence, document)
    word_number = None
    can_spare_one = len(unused) > (1 if word is None else 0)
    if can_spare_one and _numbers_words(columns.values[unused[0]]):
        word_number = unused.pop(0)
    elif can_spare_one and _numbers_sentences(columns.values[unused[0]]):
        ids = unused.pop(0)
        if sentence is None and not _has_blank_lines(table):
            sentence = ids
    if word is None:
        word = _word_column(columns, unused, table.separator)
    words = columns.values[word]
    if len(words) > 3 and set(words) in ({""}, {"-"}, {"_"}) and table.width > 2:
        raise columns.error(
            f"column {word + 1} holds no words, only {words[0]!r}. Fill them in, or name the "
            f"right column: {source.hint('word=COLUMN')}"
        )
    return Layout(word, tag, sentence, document, word_number)


def _word_column(columns: _Columns, unused: Sequence[int], separator: str) -> int:
    """Return the first unused column, unless it seems to hold something else than words."""
    source = columns.source
    if not unused:
        raise columns.error(f"no column is left for the words: {source.hint('word=COLUMN')}")
    first = unused[0]
    values = columns.values[first]
    if len(unused) > 1 and _looks_like_ids(values):
        raise columns.error(
            f"column {first + 1} looks like ids, not words. Name the column of the words, and add "
            f"sentence={first + 1} if those ids divide the sentences: "
            f"{source.hint(f'word={unused[1] + 1}')}"
        )
    if separator == "\t" and len(values) > 1 and all(" " in value for value in values):
        raise columns.error(
            f"every word holds a space, as {values[0]!r:.40} does. If that is right, give "
            f"word={first + 1}. If spaces divide columns too, read {source.hint('separator=space')}"
        )
    return first


def _tag_column(columns: _Columns, word: int | None) -> int:
    """Return the column of entity tags. Bare labels and numbers are in the last, or as named."""
    others = columns.others(word)
    named = columns.named("tag", word)
    found = [index for index in others if _holds_entity_tags(columns.values[index])]
    # A first column of "O" and "B-52" is still the words.
    if len(found) > 1 and found[0] == 0:
        del found[0]
    if set(found) & set(named):
        found = sorted(set(found) & set(named))
    with_entities = [index for index in found if set(columns.values[index]) != {"O"}]
    if found and not with_entities:
        return found[0]
    if len(with_entities) > 1:
        outer, *inner = with_entities
        if all(_is_nested(columns.values[index], columns.values[outer]) for index in inner):
            remark = f"read the outer entities of column {outer + 1}, not those in them"
            columns.source.note(columns.first_line, remark)
            return outer
    tag = columns.only(with_entities or named, "tag")
    if tag is not None:
        return tag
    for index in reversed(others):
        if any(columns.values[index]):
            return index
    return max(others, default=0)


def _holds_entity_tags(column: Column) -> bool:
    """Tell whether most values are tags, and not of phrases, such as CoNLL-2003's B-NP."""
    counts = Counter(column)
    tags = phrases = 0
    for value, count in counts.items():
        # An id such as s-17 only looks like a tag.
        if is_tag(value) and not value[2:].isdecimal():
            tags += count
            if value[2:] in _PHRASES:
                phrases += count
    return tags > 0 and 2 * tags >= len(column) and 2 * phrases <= len(column) - counts["O"]


def _is_nested(inner: Column, outer: Column) -> bool:
    """Tell whether `inner` only adds a few entities inside those of `outer`, as in GermEval."""
    inside = 0
    for inner_tag, outer_tag in zip(inner, outer, strict=True):
        if inner_tag != "O" and outer_tag != "O":
            inside += 1
    inner_words = len(inner) - inner.count("O")
    outer_words = len(outer) - outer.count("O")
    return inside >= 0.95 * inner_words and 2 * inner_words <= outer_words


def _numbers_words(column: Column) -> bool:
    """Tell whether it holds only numbers, which mostly go up by one."""
    if not column or not all(_WORD_NUMBER.fullmatch(value) for value in set(column)):
        return False
    numbers = [int(value) for value in column if value.isdecimal()]
    steps_up = sum(after == before + 1 for before, after in pairwise(numbers))
    return bool(numbers) and numbers[0] <= 1 and 2 * steps_up >= len(numbers) - 1


def _numbers_sentences(column: Column) -> bool:
    """Tell whether it has one id, such as 7 or s7, for each stretch of rows."""
    ids = [value for value, _ in groupby(filter(None, column))]
    are_numbered = all(value[-1].isdecimal() for value in ids)
    return are_numbered and 0 < len(ids) == len(set(ids)) < len(column) and bool(column[0])


def _has_blank_lines(table: Table) -> bool:
    """Tell whether the words come in several blocks."""
    blocks = [are_words for are_words, _ in groupby(table.rows, key=is_word)]
    return blocks.count(True) > 1


def _looks_like_ids(column: Column) -> bool:
    """Tell whether most values are empty, end in a digit, or repeat the one above."""
    ids = 0
    for above, value in pairwise(["", *column]):
        if not value or value[-1].isdecimal() or value == above:
            ids += 1
    return 2 * ids > len(column)
