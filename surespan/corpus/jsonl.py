"""JSON Lines as a stream, for files that are never read whole."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import regex

from surespan.corpus.lines import line_error
from surespan.errors import first_line

_SHAPE = '{"text": "...", "entities": [{"start": 0, "end": 5, "label": "PER"}]}'
_DECODER = json.JSONDecoder()
_COLON = regex.compile(r"\s*:\s*")
# UTF-8 cannot hold a lone surrogate, and some readers take the others for line ends.
_NEEDS_ESCAPE = regex.compile(r"[\p{Cs}\x85\u2028\u2029]")


def parse_records(
    lines: Iterable[tuple[int, str]], path: Path
) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Stream (line number, line, object), where each object has a string `text`."""
    for number, line in lines:
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            detail = (
                f"{error.msg}, column {error.colno}"
                if isinstance(error, json.JSONDecodeError)
                else first_line(error)
            )
            problem = f"not valid JSON ({detail}). Write one object a line: {_SHAPE}"
            raise line_error(path, number, problem) from None
        if not isinstance(record, dict) or not isinstance(record.get("text"), str):
            raise line_error(path, number, f'expected an object with a string "text": {_SHAPE}')
        yield number, line, record


def with_fields(line: str, fields: Mapping[str, Any]) -> str:
    """A line that `parse_records` took, with some fields set and the others exactly as written.

    Decoding and encoding the others would round long decimals, and make 1e999 invalid JSON.
    """
    members = []
    position = 0
    while (start := line.find('"', position)) >= 0:
        key, position = _DECODER.raw_decode(line, start)
        colon = _COLON.match(line, position)
        assert colon is not None
        _, position = _DECODER.raw_decode(line, colon.end())
        if key not in fields:
            members.append(line[start:position])
    members.append(json.dumps(fields, ensure_ascii=False)[1:-1])
    return one_line("{" + ", ".join(members) + "}")


def one_line(written: str) -> str:
    """JSON that any reader takes for one line of UTF-8."""
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)
