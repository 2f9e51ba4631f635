"""JSON as rows: one value to a line, or the items of a list, which an object may wrap."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import simplejson

from surespan.errors import InputError, first_line
from surespan.io.limits import ROW
from surespan.io.rows import Row, RowError
from surespan.io.text import decoding_error, encodable, numbered_lines

_WRAPPERS = ("data", "examples", "records", "rows", "items", "sentences", "tasks", "documents")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_LINE_END = re.compile(r"\r*\n|\r")
# UTF-8 cannot hold a lone surrogate, and some readers take the others for line ends.
_NEEDS_ESCAPE = re.compile("[\ud800-\udfff\x85\u2028\u2029]")
_BLOCK = 2**16
# An error this near the end of what has been read may only be a value that is cut short.
_LONGEST_TOKEN = 12


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key, of which `json` would keep the last. For `object_pairs_hook`."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key[:40]!r} twice")
    return members


PLAIN = json.JSONDecoder(object_pairs_hook=unique_keys)
# For values that are only passed on: a float would round a long decimal, and overflow on 1e999.
Number = simplejson.RawJSON
EXACT = json.JSONDecoder(
    object_pairs_hook=unique_keys, parse_int=Number, parse_float=Number, parse_constant=Number
)
_SKIPPING = json.JSONDecoder(parse_int=str)


def to_json(value: Any) -> str:
    """Write a value as JSON that is valid UTF-8, and one line to every reader."""
    written = simplejson.dumps(value, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)


def is_document(head: str) -> bool:
    """Tell whether the first line leaves a list or an object open, unlike a row of JSON Lines."""
    first, _, rest = head.strip().partition("\n")
    first = first.rstrip()
    if first.startswith("["):
        return not (first.endswith("]") and rest)
    return first == "{" or bool(re.search(rf'"({"|".join(_WRAPPERS)})" ?: ?\[$', first))


def read_json_lines(stream: TextIO, decoder: json.JSONDecoder) -> Iterator[Row]:
    """Read a value from each line that is not blank. A bad line costs no other.

    Args:
        stream: The file's text.
        decoder: `PLAIN`, or `EXACT` to keep numbers as they are written.
    """
    for number, line in numbered_lines(stream):
        if line.strip():
            yield _parse(f"line {number}", line.rstrip("\r\n"), decoder)


def read_json_document(
    stream: TextIO, decoder: json.JSONDecoder, *, name: str, may_quote: bool = True
) -> Iterator[Row]:
    """Read values however they are spread over lines. A list stands for its items.

    Args:
        stream, decoder: As `read_json_lines` takes them.
        name: The file's, for messages.
        may_quote: Whether a message may show some of the file.

    Raises:
        InputError: The syntax is bad, since nothing marks where the next value starts.
    """
    buffer = ""
    start = 0  # Where the unread part of the buffer starts.
    line = 1
    at_end = False
    item: int | None = None  # The number of the last item, inside a list.
    while True:
        gap = _BETWEEN_VALUES.match(buffer, start)
        assert gap is not None
        line += len(_LINE_END.findall(gap[0]))
        start = gap.end()
        if item is None and buffer.startswith("[", start):
            item = 0
            start += 1
            continue
        if item is not None and buffer.startswith("]", start):
            item = None
            start += 1
            continue
        if at_end and start == len(buffer) and item is None:
            return
        place = f"line {line}"
        if item is not None:
            place += f", record {item + 1}"
        try:
            _, end = _SKIPPING.raw_decode(buffer, start)
        except (ValueError, RecursionError) as error:
            end = getattr(error, "pos", start)
            if "Unterminated" in str(error) and not at_end:
                end = len(buffer)
            if at_end or end < len(buffer) - _LONGEST_TOKEN:
                where = f"line {line + len(_LINE_END.findall(buffer, start, end))}"
                if may_quote:
                    where += f", near {buffer[max(start, end - 20) : end + 20]!r}"
                raise InputError(
                    f"{name}, line {line}: {_invalid(error)} on {where}. "
                    "Write one object a line, or one array of objects."
                ) from None
        if end - start > ROW.most:
            raise ROW.error(f"{name}, {place}")
        if not at_end and end >= len(buffer) - _LONGEST_TOKEN:
            held = len(buffer) - start
            more = stream.read(max(_BLOCK, min(held, ROW.most - held)))
            buffer = buffer[start:] + more
            start = 0
            at_end = not more
            continue
        if item is not None:
            item += 1
        yield _parse(place, buffer[start:end], decoder)
        line += len(_LINE_END.findall(buffer, start, end))
        start = end


def unwrap(row: Row, is_record: Callable[[dict[str, Any]], object]) -> list[Row] | None:
    """Return the rows inside a top-level object such as {"version": 1, "data": [...]}, or None.

    Args:
        row: A value of the file.
        is_record: Tells an object that is a record itself, whatever lists it has.
    """
    if "record" in row.place or not isinstance(row.value, dict) or is_record(row.value):
        return None
    lists = []
    for key in _WRAPPERS:
        if isinstance(row.value.get(key), list):
            lists.append(row.value[key])
    if len(lists) != 1:
        return None
    [items] = lists
    size = row.size // max(len(items), 1)
    rows = []
    for number, item in enumerate(items, start=1):
        rows.append(Row(f"{row.place}, record {number}", item, size))
    return rows


def _parse(place: str, written: str, decoder: json.JSONDecoder) -> Row:
    error = decoding_error(written)
    if error is None:
        try:
            return Row(place, decoder.decode(written), len(written))
        except (ValueError, RecursionError) as invalid:
            error = RowError("malformed", f"{_invalid(invalid)}. Write one object a line.")
    return Row(place, {}, len(written), error._replace(raw=encodable(written)))


def _invalid(error: Exception) -> str:
    detail = error.msg if isinstance(error, json.JSONDecodeError) else first_line(error)
    return f"not valid JSON ({detail.removesuffix(' at').removesuffix(' starting')})"
