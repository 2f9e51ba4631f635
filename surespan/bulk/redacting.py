"""The task of `redact`: each row with all its fields masked, or with none of its text."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from surespan.bulk.column_names import ColumnNames
from surespan.bulk.fields import DEEPEST, KeptFields, RowTexts, TooDeepError
from surespan.bulk.reading import ReadOptions, format_by_name, missing_field
from surespan.bulk.rows import ADDED_BY_REDACT, Answer, BulkInput, InputRow, Layout, OutputRow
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
    "malformed": "the row is not one valid JSON object with each key once, or else has not one "
    f"cell for each column or follows a quote that is not closed. In a table: {QUOTING}",
    "undecodable": f"some bytes are not text in the file's encoding. {NAME_THE_ENCODING}",
}
_ITEM = ("start", "end", "label")
# With no text field named, `text` is looked for in this many rows.
_ROWS_SEARCHED = 100
_FIELDS_NAMED = 20
_NO_TEXT_FIELD = missing_field(None, ReadOptions.text_field)
_NO_HEADER = (
    "the first line looks like data, and a header is not masked as data is. Add a header, or mask "
    "the file as one text with --format document. If it is a header, name any of its columns with "
    "--text-field."
)


@dataclass(frozen=True, slots=True)
class _JoinedRow(InputRow):
    texts: RowTexts


class Redacting:
    """Masks every field but those in `keep_fields`.

    `redactions` describes the `text_fields`. With none named, that is `text`, or else every field.
    """

    def __init__(
        self,
        extractor: Extractor,
        redactor: Redactor,
        text_fields: Sequence[str],
        keep_fields: Collection[str],
    ) -> None:
        self._extractor, self._redactor, self._text_fields = extractor, redactor, text_fields
        self._kept, self._labels = KeptFields(keep_fields), frozenset(extractor.masked_labels)
        self._names = ColumnNames(extractor, redactor, self._kept)
        self.query, self.layout = redactor.query, Layout(ADDED_BY_REDACT, _ITEM, rename=self._names)
        self._has_schema = False
        self._binary_columns: list[str] = []
        self._encoded = 0
        self._also_masked: dict[str, None] = {}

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
            return self._left_out(row, answer)
        assert isinstance(row, _JoinedRow)
        texts = row.texts
        replacements = self._redactor.replacements(texts.joined, answer, texts.parts)
        self._encoded += sum(span.label == ENCODED for span, _ in replacements)
        masked = texts.masked(replacements) | dict.fromkeys(self._binary_columns)
        if len(self._also_masked) < _FIELDS_NAMED:
            changed = (self._names(leaf.column) for leaf in texts.others if leaf.replacements)
            self._also_masked.update(dict.fromkeys(changed))
        items: list[dict[str, Any]] = []
        for leaf in texts.texts or texts.others:
            named = {"field": self._names(leaf.column)} if "field" in self.layout.item else {}
            items += [asdict(span) | named for span, _ in leaf.replacements]
        return OutputRow(row, items, self._extractor.model_id, masked)

    def close(self) -> None:
        if self._also_masked:
            names = ", ".join(f"{name!r:.40}" for name in islice(self._also_masked, _FIELDS_NAMED))
            logger.info("Masked values in %s. --keep-field lets a field pass unchanged.", names)
        if self._encoded:
            stretches = counted(self._encoded, "stretch", "stretches")
            logger.warning("Masked %s of encoded text, such as base64, unread.", stretches)
        for column in map(self._names, self._binary_columns):
            logger.warning("The column %r holds bytes, which cannot be read, and is null.", column)
        for path in self._kept.unseen():
            logger.warning("--keep-field %r names no field of any row. Check its spelling.", path)

    def _look_for_text(self, source: BulkInput) -> Iterator[InputRow]:
        """Take `text` as the text field if the first rows have one. Return all the rows."""
        usual, seen = ReadOptions.text_field, []
        has_text = find_column(source.columns, usual) is not None
        for row in () if has_text else islice(source.rows, _ROWS_SEARCHED):
            seen.append(row)
            if has_text := find_column(row.fields, usual) is not None:
                break
        if has_text and not self._kept.has(usual):
            self._text_fields = [usual]
        elif not all(map(self._names.is_heading, source.columns)) and not source.arrow_schema:
            raise InputError(_NO_HEADER)
        return chain(seen, source.rows)

    def _check_schema(self, schema: Any) -> None:
        self._has_schema = True
        for wanted in self._text_fields:
            column = find_column(schema.names, wanted)
            if column is None:
                raise InputError(missing_field(schema.names, wanted))
            kind = str(schema.field(column).type)
            if not re.match(r"(dictionary<values=)?(large_)?(string|null)", kind):
                raise InputError(f"the column {column!r} holds {kind}. Name one of strings.")
        for column in schema:
            is_binary = re.search(r"binary(?!\w*:)", str(column.type))
            if is_binary and not self._kept.has(column.name):
                self._binary_columns.append(column.name)

    def _joined(self, row: InputRow) -> InputRow:
        """Give a row the text that the model is to read, or an error that quotes none of it."""
        fields = self._fields_to_mask(row)
        columns: list[str] = []
        error = row.text if isinstance(row.text, RowError) and row.text.code != "no_text" else None
        for wanted in self._text_fields:
            column = find_column(fields, wanted)
            if column is None:
                return replace(row, text=error or RowError("no_text", missing_field(None, wanted)))
            if isinstance(fields[column], str | None):
                columns.append(column)
            else:
                message = f"{wanted!r} is not a string. A text must be a string or null."
                error = error or RowError("no_text", message)
        try:
            texts = RowTexts(fields, columns, self._kept, self._labels, has_schema=self._has_schema)
        except TooDeepError:
            message = f"the row is nested more than {DEEPEST} levels deep. Flatten it."
            return replace(row, text=RowError("unreadable", message))
        if not self._text_fields:
            has_values = any(isinstance(value, str | list | dict) for value in fields.values())
            if not (has_values or self._has_schema):
                return replace(row, text=error or RowError("no_text", _NO_TEXT_FIELD))
            is_in_a_table = row.file and format_by_name(Path(row.file)) == "csv"
            if is_in_a_table and not all(map(self._names.is_heading, fields)):
                return replace(row, text=error or RowError("no_text", _NO_HEADER))
        text = error or self._encoding_error(texts) or texts.for_model
        return _JoinedRow(row.place, row.fields, text, row.size, texts, file=row.file)

    def _fields_to_mask(self, row: InputRow) -> Mapping[str, Any]:
        names = row.kept_names(self.layout.added)
        return {name: row.fields[name] for name in names if name not in self._binary_columns}

    def _encoding_error(self, texts: RowTexts) -> RowError | None:
        for leaf in () if ENCODED in self._redactor.keep else (*texts.texts, *texts.others):
            if encoding := whole_encoding(leaf.text):
                problem = f"its text is {encoding}, in which names cannot be found"
                return RowError("unreadable", f"{problem}. Save it as plain text.")
        return None

    def _left_out(self, row: InputRow, error: RowError) -> OutputRow:
        """Write a bad row with its numbers and the fields that are kept, such as an id."""
        error = RowError(error.code, _MESSAGES.get(error.code, error.message))
        # A file's name may be a person's.
        place = row.place
        if not self._kept.has("file"):
            place = place.removeprefix(f"{row.file}, ")
        if not isinstance(row, _JoinedRow):
            # If a text is not where it should be, it may be in any field, or be a field's name.
            kept = {name: row.fields[name] for name in row.fields if self._kept.has(name)}
            if self._has_schema:
                blank = dict.fromkeys(row.fields.keys() - kept.keys())
                return OutputRow(replace(row, place=place), error, self._extractor.model_id, blank)
            return OutputRow(InputRow(place, kept, error, 0), error, self._extractor.model_id)
        blank = dict.fromkeys(self._binary_columns)
        for leaf in row.texts.texts:
            blank[leaf.column] = None
        for leaf in row.texts.others:
            if leaf.has_words or leaf.is_field_name or self._redactor.replacements(leaf.text, []):
                blank[leaf.column] = None
        return OutputRow(replace(row, place=place), error, self._extractor.model_id, blank)
