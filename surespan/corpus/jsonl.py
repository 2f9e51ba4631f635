"""The native format: one `{"text", "entities"}` object a line."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import regex
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from surespan.corpus.lines import line_error
from surespan.errors import explain, first_line
from surespan.spans import Example, Span

_SHAPE = '{"text": "...", "entities": [{"start": 0, "end": 5, "label": "PER"}]}'
_DECODER = json.JSONDecoder()
_COLON = regex.compile(r"\s*:\s*")
# UTF-8 cannot hold a lone surrogate, and some readers take the others for line ends.
_NEEDS_ESCAPE = regex.compile(r"[\p{Cs}\x85\u2028\u2029]")


class _Entity(BaseModel):
    model_config = ConfigDict(strict=True)

    start: int
    end: int
    label: str = Field(min_length=1)
    text: Any = None


class _Labels(BaseModel):
    model_config = ConfigDict(strict=True)

    entities: list[_Entity]
    document: str | int | None = None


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
    written = "{" + ", ".join(members) + "}"
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)


def parse_jsonl(lines: Iterable[tuple[int, str]], path: Path) -> Iterator[Example]:
    for number, _, record in parse_records(lines, path):
        try:
            labels = _Labels.model_validate(record)
        except ValidationError as error:
            raise line_error(path, number, f"{explain(error)}. Expected {_SHAPE}") from None
        for entity in labels.entities:
            if problem := _problem(entity, record["text"]):
                raise line_error(path, number, problem)
        spans = {Span(entity.start, entity.end, entity.label) for entity in labels.entities}
        document = None if labels.document in (None, "") else str(labels.document)
        fields = {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in record.items()
            if key != "text" and isinstance(value, str | int | float)
        }
        yield Example(record["text"], tuple(sorted(spans)), document, fields)


def _problem(entity: _Entity, text: str) -> str | None:
    place = f"span {entity.start}..{entity.end}"
    rule = "Offsets count code points from 0, and the end is excluded."
    if not 0 <= entity.start < entity.end <= len(text):
        return f"{place} is empty or lies outside a text of {len(text)} characters. {rule}"
    found = text[entity.start : entity.end]
    if entity.text is not None and entity.text != found:
        return f'{place} covers {found[:60]!r}, but its "text" is {str(entity.text)[:60]!r}. {rule}'
    return None
