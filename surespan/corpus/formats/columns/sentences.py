"""A table's rows as sentences, with their documents and what their comments say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from surespan.corpus.formats.columns.cells import WordRow, quoting_problem
from surespan.corpus.formats.columns.comments import comment_values, sentence_fields
from surespan.corpus.formats.columns.layout import Layout, find_layout
from surespan.corpus.formats.columns.table import DOCUMENT_START, Table, is_comment, read_table
from surespan.corpus.formats.fields import DOCUMENT_KEYS
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.formats.tagged import TaggedSentence, tagged_examples
from surespan.corpus.source import Located, Source
from surespan.io.text import Line
from surespan.tags import parse_tag

COLUMN_OPTIONS = ("separator", "word", "tag", "sentence", "document", "tag_names", "join")

_OPENING_KEYS = {"id", "sent_id", "text", "newdoc", "newdoc id"}
_TOO_LONG = 300


@dataclass
class _Block:
    """The rows of a sentence, and the values of the comments above it."""

    rows: list[WordRow] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)


def column_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    table = read_table(lines, source)
    layout = find_layout(table, source)
    blocks = list(_blocks(table, layout, source))
    if layout.sentence is not None:
        blocks = list(_by_ids(blocks, layout, source))
    elif layout.counter is not None:
        blocks = _by_counter(blocks, layout.counter)
    sentences = list(_sentences(blocks, table, layout))
    _check_breaks(sentences, table, source)
    return tagged_examples(sentences, source)


def _blocks(table: Table, layout: Layout, source: Source) -> Iterator[_Block]:
    """Divide at blank lines, unless a column names the sentences."""
    _refuse_other_layouts(table, source)
    block = _Block()
    for row in table.rows:
        if row.cells and DOCUMENT_START not in row.cells:
            row = row if len(row.cells) == table.width else _mended(row, table, layout, source)
            if "\n" in row.cells[layout.word] or "\n" in row.cells[layout.tag]:
                raise source.error(row.number, quoting_problem("it runs into the next rows"))
            # A treebank's rows 3-4 and 3.1 are not words of the sentence.
            if layout.counter is None or row.cells[layout.counter].isdecimal():
                block.rows.append(row)
            continue
        values = {"newdoc": ""} if row.cells else comment_values(row.line)
        is_break = not is_comment(row) and layout.sentence is None
        if block.rows and (is_break or _OPENING_KEYS & set(values)):
            yield block
            block = _Block()
        block.values |= values
    if block.rows:
        yield block


def _refuse_other_layouts(table: Table, source: Source) -> None:
    """Refuse a whole sentence of wider rows. One such row may only be a word with a space."""
    for _, group in groupby(table.rows, key=lambda row: bool(row.cells)):
        first, *others = group
        if others and all(len(row.cells) > table.width for row in (first, *others)):
            raise source.error(first.number, _width_problem(first, table))


def _width_problem(row: WordRow, table: Table) -> str:
    return (
        f"{row.line[:60]!r} has {len(row.cells)} columns, where the others have {table.width}. "
        "Give every line the same columns."
    )


def _mended(row: WordRow, table: Table, layout: Layout, source: Source) -> WordRow:
    """A row of another width, if its word is empty or holds the separator."""
    cells, extra = row.cells, len(row.cells) - table.width
    if extra == -1 and layout.word == 0 and row.line[0] in " \t" and is_tag(cells[-1]):
        return row._replace(cells=["", *cells])
    if len(cells) == 1:
        raise source.error(
            row.number,
            f"{cells[0][:40]!r} has no tag. Give each line a word and its tag, or JSON with spans.",
        )
    parts = cells[layout.word : layout.word + extra + 1]
    word = (" " if table.separator == "\t" else table.separator).join(parts)
    mended = [*cells[: layout.word], word, *cells[layout.word + extra + 1 :]]
    if extra < 0 or any(map(parse_tag, parts[1:])) or not is_tag(mended[layout.tag]):
        raise source.error(row.number, _width_problem(row, table))
    source.note(row.number, "took a line's extra columns for part of its word")
    return row._replace(cells=mended)


def _by_ids(blocks: Sequence[_Block], layout: Layout, source: Source) -> Iterator[_Block]:
    """Divide blocks by the sentence column, whose id may be on a sentence's first row alone."""
    assert layout.sentence is not None
    seen: set[tuple[str, str]] = set()
    document = name = ""
    for block in blocks:
        parts: list[_Block] = []
        for row in block.rows:
            last = (document, name)
            name = row.cells[layout.sentence] or name
            if layout.document is not None:
                document = row.cells[layout.document] or document
            # A column that holds the sentence itself may repeat.
            if last != (document, name) in seen and name[-1:].isdecimal():
                raise source.error(
                    row.number,
                    f"sentence {name[:40]!r} comes back after another. Sort the rows by sentence, "
                    f"or if its id restarts, read {source.hint('document=COLUMN')}",
                )
            if (document, name) != last or not parts:
                parts.append(_Block(values={} if parts else block.values))
                seen.add((document, name))
            parts[-1].rows.append(row)
        seen.clear()
        yield from parts


def _by_counter(blocks: Sequence[_Block], counter: int) -> list[_Block]:
    """Divide blocks wherever the words' numbers start again, blank line or not."""
    first = blocks[0].rows[0].cells[counter] if blocks else None
    # Numbers that run on through the file say nothing against its blank lines.
    restarts = 2 * sum(block.rows[0].cells[counter] == first for block in blocks) > len(blocks)
    parts: list[_Block] = []
    for block in blocks:
        for index, row in enumerate(block.rows):
            if row.cells[counter] == first or (index == 0 and (block.values or not restarts)):
                parts.append(_Block(values={} if index else block.values))
            parts[-1].rows.append(row)
    return parts


def _sentences(blocks: Sequence[_Block], table: Table, layout: Layout) -> Iterator[TaggedSentence]:
    shared = _sentence_columns(blocks, table, layout)
    # Label Studio and others start any file with one -DOCSTART-, which groups nothing.
    starts = [block for block in blocks if {"newdoc", "newdoc id"} & set(block.values)]
    divided = len(starts) > 1 or (bool(starts) and starts[0] is not blocks[0])
    document, count = None, 0
    for block in blocks:
        values, first = dict(block.values), block.rows[0].cells
        if (values.pop("newdoc", None) is not None and divided) or "newdoc id" in values:
            count += 1
            document = values.pop("newdoc id", str(count)) or None
        elif not count:
            document = next(filter(None, map(values.get, DOCUMENT_KEYS)), document)
        if layout.document is not None:
            document = first[layout.document] or document
        yield TaggedSentence(
            [row.cells[layout.word] for row in block.rows],
            [row.cells[layout.tag] for row in block.rows],
            [row.number for row in block.rows],
            values.pop("text", None),
            document,
            {name: first[index] for index, name in shared.items()} | sentence_fields(values),
        )


def _sentence_columns(blocks: Sequence[_Block], table: Table, layout: Layout) -> dict[int, str]:
    """The named columns, such as a genre, that never change within a sentence."""
    used = (layout.word, layout.tag, layout.sentence, layout.document)
    return {
        index: name
        for index, name in enumerate(table.header or ())
        if name
        and index not in used
        and all(r.cells[index] in ("", b.rows[0].cells[index]) for b in blocks for r in b.rows)
    }


def _check_breaks(sentences: Sequence[TaggedSentence], table: Table, source: Source) -> None:
    tags = [tag for sentence in sentences for tag in sentence.tags]
    unnamed = table.header is None and tags and tags[0][:1].isalpha() and not is_tag(tags[0])
    if unnamed and tags.count(tags[0]) == 1 and any(t != "O" and parse_tag(t) for t in tags):
        raise source.error(
            sentences[0].place(),
            f"{tags[0][:40]!r} is not a tag such as 'O' or 'B-PER'. If this line is a header, "
            f"name its columns: {source.hint('word=NAME,tag=NAME')}",
        )
    run_on = len(sentences) == 1 and table.header and "." in sentences[0].words[:-1]
    if run_on or (len(sentences) == 1 and len(tags) > _TOO_LONG):
        remark = f"read all {len(tags)} words as one text, with no blank line or sentence column"
        source.note(sentences[0].place(), remark)
    if len(tags) == len(sentences):
        for sentence, (before, tag) in zip(sentences[1:], pairwise(tags), strict=True):
            if before[:2] == "B-" and tag[:2] in ("I-", "E-", "L-") and tag[2:] == before[2:]:
                raise source.error(
                    sentence.place(),
                    f"every word is a sentence by itself, though {tag!r:.40} continues the one "
                    "before. Leave blank lines only between sentences.",
                )
