"""A corpus from its name, with its format told from its content."""

import gzip
import logging
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedReader, BytesIO

from surespan.corpus.corpus import Corpus
from surespan.corpus.encodings import GZIP_START, binary_kind, is_western
from surespan.corpus.formats import hugging_face
from surespan.corpus.formats.columns import COLUMN_OPTIONS, column_examples
from surespan.corpus.formats.json_values import json_records, looks_like_json
from surespan.corpus.formats.records import RECORD_OPTIONS, record_examples
from surespan.corpus.lines import Line, decode_lines
from surespan.corpus.source import Located, Source
from surespan.errors import InputError, first_line
from surespan.files import PathName, check_readable

logger = logging.getLogger(__name__)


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
    content = _unpacked(path.read_bytes(), source)
    if chosen == "datasets" or (chosen is None and content.startswith(hugging_face.FILE_STARTS)):
        return hugging_face.file_examples(content, source)
    lines = _lines(content, source)
    if chosen == "json" or (chosen is None and looks_like_json(lines)):
        source.allow_only(["encoding", *RECORD_OPTIONS], "JSON")
        return record_examples(json_records(lines, source), source)
    source.allow_only(["encoding", *COLUMN_OPTIONS], "columns")
    return column_examples(lines, source)


def _unpacked(content: bytes, source: Source) -> bytes:
    try:
        return gzip.decompress(content) if content.startswith(GZIP_START) else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        problem = f"cannot unpack {source.path} ({first_line(error)})"
        raise InputError(f"{problem}. Copy it again.") from None


def _lines(content: bytes, source: Source) -> list[Line]:
    if kind := binary_kind(content):
        raise InputError(f"{source.path} is {kind}. Save the sheet as CSV, or unpack the file.")
    stream: BufferedReader = BufferedReader(BytesIO(content))
    encoding = source.options.encoding
    # As CoNLL-2002 is, and CSV from a spreadsheet in western Europe or the Americas.
    if guessed := encoding is None and is_western(content):
        encoding = "cp1252"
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
    if guessed:
        number, line = next(item for item in lines if not item[1].isascii())
        source.note(number, f"took the file for cp1252, in which this is {line[:60]!r}")
    return lines
