"""The records of a JSON file, each with its line: one to a line, or in an array."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from surespan.corpus.lines import Line
from surespan.corpus.source import Source
from surespan.errors import first_line

Placed = tuple[str, Any]

_START = re.compile(r"""\{\s*(["'][^\n]*:|\}|\Z)|\[\s*(\{|\[\s*"|"[^\n]*",|\]\s*\Z|\Z)""")
_LATE_START = re.compile(r'(?!# )(.*\n){1,3}(\[\s*)?\{\s*"\w+": ?["\d{\[]')
_WORD_AND_TAG = re.compile(r'[^\t\n]*\t(O|B-[^"\n]+)(\n|\Z)')
_SPACE = re.compile(r"\s*")
_WRAPPERS = ("data", "examples", "records", "rows", "items", "sentences", "tasks", "documents")


def looks_like_json(lines: Sequence[Line]) -> bool:
    opening = "\n".join(line[:2000] for _, line in lines[:200]).strip()
    # Under a title or a code fence it is still JSON, and its error should say so.
    return bool(_START.match(opening) or _LATE_START.match(opening)) and not _WORD_AND_TAG.match(
        opening
    )


def json_records(lines: Sequence[Line], source: Source) -> Iterator[Placed]:
    scanner = _Scanner("\n".join(line for _, line in lines), source)
    while scanner.peek():
        if scanner.peek() == "[" and not scanner.at_pair():
            yield from scanner.elements()
        else:
            yield from _unwrapped(f"line {scanner.line}", scanner.value())


def _unwrapped(place: str, value: Any) -> Iterator[Placed]:
    """An object such as {"version": 1, "data": [...]} stands for the records in it."""
    bare = isinstance(value, dict) and not {"text", "tokens"} & set(value)
    lists = [value[key] for key in _WRAPPERS if bare and isinstance(value.get(key), list)]
    if len(lists) == 1:
        yield from ((f"{place}, record {n}", record) for n, record in enumerate(lists[0], 1))
    else:
        yield place, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key[:40]!r} twice")
    return members


class _Scanner:
    """Steps from value to value, since `json.loads` does not say where each one was."""

    _DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
    _PAIR = re.compile(r'\[\s*"')

    def __init__(self, content: str, source: Source) -> None:
        self._content, self._source = content, source
        self._position = self._counted = 0
        self.line = 1

    def peek(self) -> str:
        """Move to the next character that is not a space, and return it."""
        space = _SPACE.match(self._content, self._position)
        assert space is not None
        self._position = space.end()
        self.line += self._content.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._content[self._position : self._position + 1]

    def at_pair(self) -> bool:
        """Whether this array is one record, as spaCy's ["text", {"entities": ...}] is."""
        return bool(self._PAIR.match(self._content, self._position))

    def value(self) -> Any:
        try:
            value, self._position = self._DECODER.raw_decode(self._content, self._position)
        except json.JSONDecodeError as error:
            detail = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        except (ValueError, RecursionError) as error:
            detail = first_line(error)
        else:
            return value
        raise self._invalid(detail)

    def elements(self) -> Iterator[Placed]:
        self._position += 1
        count = 0
        while self.peek() != "]":
            count += 1
            yield f"line {self.line}, record {count}", self.value()
            if self.peek() == ",":
                self._position += 1
            elif self.peek() != "]":
                raise self._invalid(f"no comma or closing bracket after record {count}")
        self._position += 1

    def _invalid(self, detail: str) -> Exception:
        remedy = "Write one object a line, or one array of objects."
        return self._source.error(self.line, f"not valid JSON ({detail}). {remedy}")
