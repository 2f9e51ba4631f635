"""A corpus from its name, with its format told from its content."""

import logging
from collections.abc import Iterator, Sequence
from io import BufferedReader, BytesIO

from surespan.corpus.corpus import Corpus
from surespan.corpus.formats import hugging_face
from surespan.corpus.formats.columns import COLUMN_OPTIONS, column_examples
from surespan.corpus.formats.json_values import json_records, looks_like_json
from surespan.corpus.formats.records import RECORD_OPTIONS, record_examples
from surespan.corpus.lines import Line, decode_lines
from surespan.corpus.source import Located, Source
from surespan.errors import InputError
from surespan.files import PathName, check_readable

logger = logging.getLogger(__name__)

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
}


def read_corpus(path: PathName) -> Corpus:
    """Read any format in docs/data.md. The name may end in options, as `::word=2,tag=3`."""
    source = Source.named(path)
    found = list(_examples(source))
    notes = [note_text(remark, places) for remark, places in source.notes.items()]
    if not found:
        why = f"At {'; at '.join(notes)}." if notes else "Give a file with labelled text."
        raise InputError(f"{source.path} has no examples. {why}")
    for note in notes:
        logger.warning("%s, %s.", source.path, note)
    split = source.options.split
    return Corpus(
        f"{source.path}::split={split}" if split else str(source.path),
        [item.example for item in found],
        files=(source.path,) if source.path.is_file() else hugging_face.dataset_files(source),
        notes=source.notes,
        places={item.example: item.place for item in reversed(found)},
        own_words={item.example.text: item.words for item in found if item.words is not None},
    )


def note_text(remark: str, places: Sequence[str]) -> str:
    more = f", and {len(places) - 1} more like it" if len(places) > 1 else ""
    return f"{places[0]}: {remark}{more}"


def _examples(source: Source) -> Iterator[Located]:
    path, chosen = source.path, source.options.format
    if hugging_face.is_dataset(source):
        return hugging_face.dataset_examples(source)
    if not path.exists() and not path.suffix and len(path.parts) == 2 and not path.parent.exists():
        raise InputError(
            f"{path} does not exist. Check the path; if it is a data set on the hub, name its "
            f"split: {source.hint('split=train')}"
        )
    check_readable(path)
    content = path.read_bytes()
    if chosen == "datasets" or (chosen is None and content.startswith(hugging_face.FILE_STARTS)):
        return hugging_face.file_examples(content, source)
    lines = _lines(content, source)
    if chosen == "json" or (chosen is None and looks_like_json(lines)):
        source.allow_only(["encoding", *RECORD_OPTIONS], "JSON")
        return record_examples(json_records(lines, source), source)
    source.allow_only(["encoding", *COLUMN_OPTIONS], "columns")
    return column_examples(lines, source)


def _lines(content: bytes, source: Source) -> list[Line]:
    for start, kind in _NOT_TEXT.items():
        if content.startswith(start):
            raise InputError(f"{source.path} is {kind}.")
    stream: BufferedReader = BufferedReader(BytesIO(content))
    encoding = source.options.encoding
    remedy = f"Save the file as UTF-8, or name its encoding: {source.hint('encoding=cp1252')}"
    try:
        lines = list(decode_lines(stream, source.path, encoding=encoding, remedy=remedy))
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot read {source.path} as {encoding!r}: {error}. {remedy}") from None
    if number := next((number for number, line in lines if "\0" in line), None):
        raise source.error(
            number,
            "a NUL character, which is not text. If the file is UTF-16 with no byte order mark, "
            f"read {source.hint('encoding=utf-16-le')}",
        )
    return lines
