"""A table's rows as sentences, with their documents and what their comments say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from unicodedata import normalize

from surespan.corpus.formats.columns.cells import WordRow, quoting_problem
from surespan.corpus.formats.columns.comments import comment_values, sentence_fields
from surespan.corpus.formats.columns.layout import Layout, find_layout
from surespan.corpus.formats.columns.table import Table, is_word, read_table
from surespan.corpus.formats.fields import DOCUMENT_KEYS, first_key
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.formats.tagged import TaggedSentence, tagged_examples
from surespan.corpus.source import Located, Source
from surespan.errors import InputError
from surespan.io.text import Line
from surespan.tags import parse_tag

COLUMN_OPTIONS = ("separator", "word", "tag", "sentence", "document", "tag_names", "join")

# The comments that start a sentence, even with no blank line above them.
_OPENING_KEYS = {"id", "sent_id", "text", "newdoc", "newdoc id"}
_LONGEST_SENTENCE = 300


@dataclass
class _Block:
    """The rows of a sentence, and the values of the comments above it."""

    rows: list[WordRow] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)


def column_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    """Read a file with one word to a row."""
    table = read_table(lines, source)
    layout = find_layout(table, source)
    blocks = list(_blocks(table, layout))
    for block in blocks:
        block.rows = _checked_rows(block.rows, table, layout, source)
    if layout.sentence is not None:
        blocks = list(_by_sentence_id(blocks, layout.sentence, layout.document, source))
    elif layout.word_number is not None:
        blocks = _by_word_number(blocks, layout.word_number)
    sentences = list(_sentences(blocks, table, layout))
    if table.header is None:
        _refuse_unknown_header(sentences, source)
    if layout.sentence is None:
        _note_missing_breaks(sentences, table, source)
    _refuse_single_words(sentences, source)
    return tagged_examples(sentences, source)


def _blocks(table: Table, layout: Layout) -> Iterator[_Block]:
    """Divide at opening comments, and at blank lines unless a column names the sentences."""
    block = _Block()
    for row in table.rows:
        if is_word(row):
            if not _is_contraction(row, layout):
                block.rows.append(row)
            continue
        values = {"newdoc": ""} if row.cells else comment_values(row.line)
        is_break = layout.sentence is None and not row.line.startswith("#")
        if block.rows and (is_break or _OPENING_KEYS & set(values)):
            yield block
            block = _Block()
        block.values |= values
    if block.rows:
        yield block


def _is_contraction(row: WordRow, layout: Layout) -> bool:
    """Tell whether this is a treebank's row 3-4 or 3.1, which is no word of the sentence."""
    if layout.word_number is None or layout.word_number >= len(row.cells):
        return False
    number = row.cells[layout.word_number]
    return not number.isdecimal() and number.replace("-", "").replace(".", "").isdecimal()


def _checked_rows(
    rows: Sequence[WordRow], table: Table, layout: Layout, source: Source
) -> list[WordRow]:
    """Return a block's rows, each with the table's width."""
    # One wider row may have a word with a space. A whole sentence of them has another layout.
    if len(rows) > 1 and all(len(row.cells) > table.width for row in rows):
        raise _width_error(rows[0], table, source)
    checked = []
    for row in rows:
        if len(row.cells) != table.width:
            row = _with_whole_word(row, table, layout, source)
        if "\n" in row.cells[layout.word] or "\n" in row.cells[layout.tag]:
            raise source.error(row.number, quoting_problem("it runs into the next rows", source))
        checked.append(row)
    return checked


def _with_whole_word(row: WordRow, table: Table, layout: Layout, source: Source) -> WordRow:
    """Repair a row of another width, if its word is empty or holds the separator."""
    cells = row.cells
    extra = len(cells) - table.width
    if extra == -1 and layout.word == 0 and row.line[0] in " \t" and is_tag(cells[-1]):
        return row._replace(cells=["", *cells])
    if len(cells) == 1:
        raise source.error(
            row.number,
            f"{cells[0][:40]!r} has no tag. Give each line a word and its tag, or JSON with spans.",
        )
    end = layout.word + extra + 1
    parts = cells[layout.word : end]
    word = table.separator.join(parts).replace("\t", " ").strip(" ")
    cells = [*cells[: layout.word], word, *cells[end:]]
    if extra < 0 or any(parse_tag(part) for part in parts[1:]) or not is_tag(cells[layout.tag]):
        raise _width_error(row, table, source)
    source.note(row.number, "took a line's extra columns for part of its word")
    return row._replace(cells=cells)


def _width_error(row: WordRow, table: Table, source: Source) -> InputError:
    return source.error(
        row.number,
        f"{row.line[:60]!r} has {len(row.cells)} columns, where the others have {table.width}. "
        "Give every line the same columns.",
    )


def _by_sentence_id(
    blocks: Sequence[_Block], sentence_column: int, document_column: int | None, source: Source
) -> Iterator[_Block]:
    """Divide blocks by the sentence column, whose id may be on a sentence's first row alone."""
    document = sentence = ""
    for block in blocks:
        seen: set[tuple[str, str]] = set()
        part = _Block(values=block.values)
        for row in block.rows:
            previous = (document, sentence)
            # A full-width 1 is the same id as 1.
            sentence = normalize("NFKC", row.cells[sentence_column]) or sentence
            if document_column is not None:
                document = row.cells[document_column] or document
            key = (document, sentence)
            if key != previous and part.rows:
                # A column that holds the sentence's text, and not a number, may repeat.
                if key in seen and sentence[-1:].isdecimal():
                    raise source.error(
                        row.number,
                        f"sentence {sentence[:40]!r} comes back after another. Sort the rows by "
                        f"sentence, or if its id restarts, read {source.hint('document=COLUMN')}",
                    )
                yield part
                part = _Block()
            seen.add(key)
            part.rows.append(row)
        yield part


def _by_word_number(blocks: Sequence[_Block], column: int) -> list[_Block]:
    """Divide blocks wherever the words' numbers start again, and ignore a stray blank line."""
    if not blocks:
        return []
    first = blocks[0].rows[0].cells[column]
    # Numbers that run on through the file say nothing against its blank lines.
    restarts = sum(block.rows[0].cells[column] == first for block in blocks)
    blank_lines_decide = 2 * restarts <= len(blocks)
    sentences: list[_Block] = []
    for block in blocks:
        opening, *rest = block.rows
        if opening.cells[column] == first or block.values or blank_lines_decide:
            sentences.append(_Block(values=block.values))
        sentences[-1].rows.append(opening)
        for row in rest:
            if row.cells[column] == first:
                sentences.append(_Block())
            sentences[-1].rows.append(row)
    return sentences


def _sentences(blocks: Sequence[_Block], table: Table, layout: Layout) -> Iterator[TaggedSentence]:
    field_columns = _field_columns(blocks, table, layout)
    # Label Studio and others start any file with one -DOCSTART-, which groups nothing.
    has_documents = any({"newdoc", "newdoc id"} & set(block.values) for block in blocks[1:])
    document = None
    document_count = 0
    for block in blocks:
        values = dict(block.values)
        starts_document = values.pop("newdoc", None) is not None and has_documents
        if starts_document or "newdoc id" in values:
            document_count += 1
            document = values.pop("newdoc id", str(document_count)) or None
        elif not document_count and (key := first_key(DOCUMENT_KEYS, values)):
            document = values[key] or document
        first_cells = block.rows[0].cells
        if layout.document is not None:
            document = first_cells[layout.document] or document

        sentence = TaggedSentence(text=values.pop("text", None), document=document)
        fields = {name: first_cells[index] for index, name in field_columns.items()}
        sentence.fields = fields | sentence_fields(values)
        for row in block.rows:
            sentence.words.append(row.cells[layout.word])
            sentence.tags.append(row.cells[layout.tag])
            sentence.places.append(row.number)
        yield sentence


def _field_columns(blocks: Sequence[_Block], table: Table, layout: Layout) -> dict[int, str]:
    """Return the named columns, such as a genre, that never change within a sentence."""
    used = (layout.word, layout.tag, layout.sentence, layout.document)
    columns = {}
    for index, name in enumerate(table.header or ()):
        if name and index not in used and not _varies_in_a_sentence(blocks, index):
            columns[index] = name
    return columns


def _varies_in_a_sentence(blocks: Sequence[_Block], column: int) -> bool:
    for block in blocks:
        for row in block.rows:
            if row.cells[column] not in ("", block.rows[0].cells[column]):
                return True
    return False


def _refuse_unknown_header(sentences: Sequence[TaggedSentence], source: Source) -> None:
    """Refuse a first row whose tag is a name that occurs nowhere else, above real tags."""
    if not sentences:
        return
    first = sentences[0].tags[0]
    if not first[:1].isalpha() or is_tag(first):
        return
    tags = []
    for sentence in sentences:
        tags += sentence.tags
    if tags.count(first) == 1 and any(tag != "O" and parse_tag(tag) for tag in tags):
        raise source.error(
            sentences[0].place(),
            f"{first[:40]!r} is not a tag such as 'O' or 'B-PER'. If this line is a header, "
            f"name its columns: {source.hint('word=NAME,tag=NAME')}",
        )


def _note_missing_breaks(sentences: Sequence[TaggedSentence], table: Table, source: Source) -> None:
    """Warn of a spreadsheet, or a long file, that nothing divides into sentences."""
    if len(sentences) != 1:
        return
    length = len(sentences[0].words)
    if table.header or length > _LONGEST_SENTENCE:
        source.note(
            sentences[0].place(),
            f"read all {length} words as one text, with no blank line between sentences; if a "
            f"column tells them apart, read {source.hint('sentence=COLUMN')}",
        )


def _refuse_single_words(sentences: Sequence[TaggedSentence], source: Source) -> None:
    """Refuse a file that has a blank line after every word, even inside an entity."""
    if any(len(sentence.words) > 1 for sentence in sentences):
        return
    for previous, sentence in pairwise(sentences):
        before, tag = previous.tags[0], sentence.tags[0]
        if before[:2] == "B-" and tag[:2] in ("I-", "E-", "L-") and tag[2:] == before[2:]:
            raise source.error(
                sentence.place(),
                f"every word is a sentence by itself, though {tag!r:.40} continues the one "
                "before. Leave blank lines only between sentences.",
            )
