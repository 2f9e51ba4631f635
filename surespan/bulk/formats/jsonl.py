"""JSON Lines, and JSON documents that are a list of records."""

import json
import re
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from surespan.bulk.formats.decoding import bad_row, numbered_lines, undecodable
from surespan.bulk.results import Results
from surespan.bulk.rows import Fields, Json, Problem, Row, Value, as_json, text_in
from surespan.corpus.encodings import escaped
from surespan.errors import InputError, first_line

# Numbers stay text, as Python refuses an integer of over 4,300 digits.
_DECODER = json.JSONDecoder(parse_int=Json, parse_float=Json)
_COLON = re.compile(r"\s*:\s*")
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_LINE_BREAK = re.compile(r"[\r\n]\s*")
_BLOCK = 2**16
# An error this near the end of what has been read may only be a value that is cut short.
_LONGEST_TOKEN = 12


def read_json(stream: TextIO, *, head: str, name: str, text_field: str) -> Iterator[Row]:
    """`head` is the start of the stream, which is still unread."""
    records = _document_records(stream, name) if _is_document(head) else numbered_lines(stream)
    for number, written in records:
        if written.strip():
            yield _row(f"line {number}", written.rstrip("\r\n"), text_field)


def write_jsonl(results: Results, stream: BinaryIO) -> None:
    for chunk in results:
        stream.writelines(json_line(result.fields()) for result in chunk)
        stream.flush()


def json_line(fields: Fields) -> bytes:
    written = ", ".join(f"{_written(name)}: {_written(value)}" for name, value in fields.items())
    return ("{" + escaped(written) + "}\n").encode()


def members(written: str) -> dict[str, Value]:
    """The fields of a valid JSON object."""
    fields: dict[str, Value] = {}
    end = 0
    while (start := written.find('"', end)) >= 0:
        name, end = _DECODER.raw_decode(written, start)
        colon = _COLON.match(written, end)
        assert colon is not None
        value, end = _DECODER.raw_decode(written, colon.end())
        if not isinstance(value, str):
            value = Json(_LINE_BREAK.sub(" ", written[colon.end() : end]))
        fields[name] = value
    return fields


def _written(value: Value) -> str:
    return (value if isinstance(value, Json) else as_json(value)).written


def _row(place: str, written: str, text_field: str) -> Row:
    if problem := undecodable(written):
        return bad_row(place, problem, written)
    try:
        record = _DECODER.decode(written)
        fields = members(written) if isinstance(record, dict) else None
    except (ValueError, RecursionError) as error:
        problem = Problem("malformed", f"{_invalid(error)}. Write one object a line.")
        return bad_row(place, problem, written)
    if isinstance(record, str):
        fields = {text_field: record}
    if fields is None:
        problem = Problem("malformed", f'not an object. Write {{"{text_field}": "..."}}.')
        return bad_row(place, problem, written)
    return Row(place, fields, text_in(fields, text_field), len(written))


def _invalid(error: Exception) -> str:
    detail = error.msg if isinstance(error, json.JSONDecodeError) else first_line(error)
    return f"not valid JSON ({detail.removesuffix(' at').removesuffix(' starting')})"


def _is_document(head: str) -> bool:
    """A list, or objects that are spread over lines."""
    first, _, rest = head.strip().partition("\n")
    if first.startswith("["):
        return not (first.rstrip().endswith("]") and rest)
    return first.strip() == "{"


def _document_records(stream: TextIO, name: str) -> Iterator[tuple[int, str]]:
    """(line number, record as written). Nothing marks where to go on after an error in these."""
    held, start, number, in_list, ended = "", 0, 1, False, False
    while True:
        gap = _BETWEEN_RECORDS.match(held, start)
        assert gap is not None
        number, start = number + gap[0].count("\n"), gap.end()
        if held.startswith("]" if in_list else "[", start):
            in_list, start = not in_list, start + 1
            continue
        if ended and start == len(held) and not in_list:
            return
        try:
            _, end = _DECODER.raw_decode(held, start)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "pos", start)
            cut_short = at >= len(held) - _LONGEST_TOKEN or "Unterminated" in str(error)
            if ended or not cut_short:
                line = number + held.count("\n", start, at)
                raise InputError(
                    f"{name}, line {line}: {_invalid(error)}. Mend it, or write one object a "
                    "line, so that a bad one can be passed over."
                ) from None
        else:
            if ended or end < len(held) - _LONGEST_TOKEN:
                yield number, held[start:end]
                number, start = number + held.count("\n", start, end), end
                continue
        more = stream.read(max(_BLOCK, len(held) - start))
        held, start, ended = held[start:] + more, 0, not more
