"""The task of `redact`: each row with all its fields masked, or with none of its text."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from surespan.bulk.column_names import ColumnNames
from surespan.bulk.fields import DEEPEST, KeptFields, RowTexts, TooDeepError
from surespan.bulk.reading import ReadOptions, format_by_name
from surespan.bulk.rows import ADDED_BY_REDACT, Answer, BulkInput, InputRow, Layout, OutputRow
from surespan.bulk.text_field import missing_field
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.formatting import counted
from surespan.io.csv_lines import find_column
from surespan.io.csv_rows import QUOTING
from surespan.io.rows import RowError
from surespan.io.text import NAME_THE_ENCODING
from surespan.redaction.encoded import ENCODED, whole_encoding
from surespan.redaction.redactor import Redactor

logger = logging.getLogger(__name__)

# The readers' own messages may quote the row.
_MESSAGES = {
    "malformed": "the row is not one valid JSON object with each key once. Write one a line.",
    "undecodable": f"some bytes are not text in the file's encoding. {NAME_THE_ENCODING}",
}
_ITEM = ("start", "end", "label")
_STRING_TYPE = re.compile(r"(dictionary<values=)?(large_)?(string|null)")
# An Arrow type with bytes at any depth. A name that a colon follows is that of a nested field.
_BINARY_TYPE = re.compile(r"binary(?!\w*:)")
# With no text field named, `text` is looked for in this many rows.
_ROWS_SEARCHED = 100
_FIELDS_NAMED = 20
_NO_TEXT_FIELD = missing_field(None, ReadOptions.text_field)
_NO_HEADER = (
    "the first line looks like data, and a header is not masked as data is. Add a header, or mask "
    "the file as one text with --format document. If it is a header, name any of its columns with "
    "--text-field."
)


def _without_text(error: RowError) -> RowError:
    # What the reader of a table says about cells and quotes holds only counts.
    if error.code == "malformed" and error.message.endswith(QUOTING):
        return RowError(error.code, error.message)
    return RowError(error.code, _MESSAGES.get(error.code, error.message))


@dataclass(frozen=True, slots=True)
class _JoinedRow(InputRow):
    texts: RowTexts


class Redacting:
    """The `Task` that masks each row, and adds `redactions`.

    Args:
        extractor: The model.
        redactor: What to mask, and what to write in its place.
        text_fields: The fields that `redactions` describes. With none, that is `text`, or else
            every field.
        keep_fields: The fields, or dotted paths, that pass unchanged.
    """

    def __init__(
        self,
        extractor: Extractor,
        redactor: Redactor,
        *,
        text_fields: Sequence[str],
        keep_fields: Collection[str],
    ) -> None:
        self._model_id = extractor.model_id
        self._labels = frozenset(extractor.masked_labels)
        self._redactor = redactor
        self._text_fields = text_fields
        self._kept = KeptFields(keep_fields)
        self._names = ColumnNames(extractor, redactor, self._kept)
        self.query = redactor.query
        self.layout = Layout(ADDED_BY_REDACT, _ITEM, rename=self._names)
        self._has_schema = False
        self._binary_columns: list[str] = []
        # For the log: how many encoded stretches were masked, and in which other fields anything.
        self._encoded_count = 0
        self._other_fields_masked: list[str] = []

    def prepared(self, source: BulkInput) -> BulkInput:
        rows = source.rows
        if not self._text_fields:
            rows = self._look_for_text(source)
        if len(self._text_fields) != 1:
            self.layout = replace(self.layout, item=(*_ITEM, "field"))
        if self._text_fields:
            self.layout = replace(self.layout, text_fields=tuple(self._text_fields))
        if source.arrow_schema is not None:
            self._check_schema(source.arrow_schema)
        return replace(source, rows=map(self._joined, rows))

    def output(self, row: InputRow, answer: Answer) -> OutputRow:
        if isinstance(answer, RowError):
            return self._bad_row(row, answer)
        assert isinstance(row, _JoinedRow)
        texts = row.texts
        replacements = self._redactor.replacements(texts.joined, answer, texts.parts)
        masked = texts.masked(replacements) | dict.fromkeys(self._binary_columns)
        self._encoded_count += sum(span.label == ENCODED for span, _ in replacements)
        self._note_other_fields(texts)
        return OutputRow(row, self._redactions(texts), self._model_id, masked)

    def close(self) -> None:
        if self._other_fields_masked:
            names = ", ".join(f"{name!r:.40}" for name in self._other_fields_masked)
            logger.info("Masked values in %s. --keep-field lets a field pass unchanged.", names)
        if self._encoded_count:
            stretches = counted(self._encoded_count, "stretch", "stretches")
            logger.warning("Masked %s of encoded text, such as base64, unread.", stretches)
        for column in self._binary_columns:
            name = self._names(column)
            logger.warning("The column %r holds bytes, which cannot be read, and is null.", name)
        for path in self._kept.unseen():
            logger.warning("--keep-field %r names no field of any row. Check its spelling.", path)

    def _redactions(self, texts: RowTexts) -> list[dict[str, Any]]:
        """Describe what was masked in the text fields, or in every field if there is none."""
        redactions = []
        for leaf in texts.texts or texts.others:
            for span, _ in leaf.replacements:
                redaction = {"start": span.start, "end": span.end, "label": span.label}
                if "field" in self.layout.item:
                    redaction["field"] = self._names(leaf.column)
                redactions.append(redaction)
        return redactions

    def _note_other_fields(self, texts: RowTexts) -> None:
        for leaf in texts.others:
            if leaf.replacements and len(self._other_fields_masked) < _FIELDS_NAMED:
                name = self._names(leaf.column)
                if name not in self._other_fields_masked:
                    self._other_fields_masked.append(name)

    def _look_for_text(self, source: BulkInput) -> Iterator[InputRow]:
        """Take `text` as the text field if the first rows have one. Return all the rows."""
        usual = ReadOptions.text_field
        has_text = find_column(source.columns, usual) is not None
        first_rows = []
        if not has_text:
            for row in islice(source.rows, _ROWS_SEARCHED):
                first_rows.append(row)
                has_text = find_column(row.fields, usual) is not None
                if has_text:
                    break
        if has_text and not self._kept.has(usual):
            self._text_fields = [usual]
        elif not source.arrow_schema and not self._names.is_header(source.columns):
            raise InputError(_NO_HEADER)
        return chain(first_rows, source.rows)

    def _check_schema(self, schema: Any) -> None:
        """Check the text fields of a Parquet input, and note its columns of bytes."""
        self._has_schema = True
        for wanted in self._text_fields:
            column = find_column(schema.names, wanted)
            if column is None:
                raise InputError(missing_field(schema.names, wanted))
            arrow_type = str(schema.field(column).type)
            if not _STRING_TYPE.match(arrow_type):
                raise InputError(f"the column {column!r} holds {arrow_type}. Name one of strings.")
        for column in schema:
            if _BINARY_TYPE.search(str(column.type)) and not self._kept.has(column.name):
                self._binary_columns.append(column.name)

    def _joined(self, row: InputRow) -> InputRow:
        """Give a row the text that the model is to read, or an error that quotes none of it."""
        fields = self._fields_to_mask(row)
        # The reader's "no_text" is about one field, and we look at the fields again.
        error = None
        if isinstance(row.text, RowError) and row.text.code != "no_text":
            error = row.text

        text_columns: list[str] = []
        for wanted in self._text_fields:
            column = find_column(fields, wanted)
            if column is None:
                return replace(row, text=error or RowError("no_text", missing_field(None, wanted)))
            if isinstance(fields[column], str | None):
                text_columns.append(column)
            elif error is None:
                message = f"{wanted!r} is not a string. A text must be a string or null."
                error = RowError("no_text", message)
        try:
            texts = RowTexts(
                fields, text_columns, self._kept, self._labels, has_schema=self._has_schema
            )
        except TooDeepError:
            message = f"the row is nested more than {DEEPEST} levels deep. Flatten it."
            return replace(row, text=RowError("unreadable", message))
        if not self._text_fields and (problem := self._why_no_text(row, fields)):
            return replace(row, text=error or RowError("no_text", problem))

        if error is None:
            error = self._encoding_error(texts)
        text = error or texts.for_model
        return _JoinedRow(row.place, row.fields, text, row.size, texts, file=row.file)

    def _fields_to_mask(self, row: InputRow) -> Mapping[str, Any]:
        names = row.kept_names(self.layout.added)
        return {name: row.fields[name] for name in names if name not in self._binary_columns}

    def _why_no_text(self, row: InputRow, fields: Mapping[str, Any]) -> str | None:
        """Say why the data of a row with no text field may be in the names of its fields."""
        has_values = any(isinstance(value, str | list | dict) for value in fields.values())
        if not (has_values or self._has_schema):
            return _NO_TEXT_FIELD
        is_in_a_table = row.file and format_by_name(Path(row.file)) == "csv"
        if is_in_a_table and not self._names.is_header(fields):
            return _NO_HEADER
        return None

    def _encoding_error(self, texts: RowTexts) -> RowError | None:
        if ENCODED in self._redactor.keep:
            return None
        for leaf in texts.texts + texts.others:
            if encoding := whole_encoding(leaf.text):
                problem = f"its text is {encoding}, in which names cannot be found"
                return RowError("unreadable", f"{problem}. Save it as plain text.")
        return None

    def _bad_row(self, row: InputRow, error: RowError) -> OutputRow:
        """Write a bad row with only its numbers and the fields that are kept, such as an id."""
        error = _without_text(error)
        # A file's name may be a person's.
        if not self._kept.has("file"):
            row = replace(row, place=row.place.removeprefix(f"{row.file}, "))
        if isinstance(row, _JoinedRow):
            return OutputRow(row, error, self._model_id, self._blanks(row.texts))

        # If a text is not where it should be, it may be in any field, or be a field's name.
        kept = {name: row.fields[name] for name in row.fields if self._kept.has(name)}
        if self._has_schema:
            blanks = dict.fromkeys(row.fields.keys() - kept.keys())
            return OutputRow(row, error, self._model_id, blanks)
        return OutputRow(InputRow(row.place, kept, error, 0), error, self._model_id)

    def _blanks(self, texts: RowTexts) -> dict[str, None]:
        """Give null to each field of a bad row that could hold something to mask."""
        blanks = dict.fromkeys(self._binary_columns)
        for leaf in texts.texts:
            blanks[leaf.column] = None
        for leaf in texts.others:
            alone = [(0, len(leaf.text), leaf.key)]
            may_be_name = leaf.has_words or leaf.is_field_name
            if may_be_name or self._redactor.replacements(leaf.text, [], alone):
                blanks[leaf.column] = None
        return blanks
