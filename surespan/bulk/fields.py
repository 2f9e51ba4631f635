"""Every text in a row's fields, at any depth, joined into one so that they are masked together."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from surespan.io.json_rows import Number
from surespan.redaction.styles import replaced
from surespan.spans import Span

DEEPEST = 100
_BETWEEN = "\n\n"
_LETTER = re.compile(r"[^\W\d_]")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+-]+Z?")
# pandas writes the integers of a column that has gaps with a .0.
_INTEGER = re.compile(r"-?\d+(\.0)?")
# A key such as `user_id` is most likely the name of a field, and the model is not asked about it.
_FIELD_NAME = re.compile(r"[a-z_$@][A-Za-z0-9_]{0,60}")


class TooDeepError(Exception):
    """A row is nested more than `DEEPEST` levels."""


class KeptFields:
    """The fields that pass unchanged, by names or dotted paths in any case."""

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = {path.strip().casefold(): path for path in paths}
        self._unseen = dict(self._paths)

    def has(self, path: str) -> bool:
        if not self._paths:
            return False
        key = path.strip().casefold()
        self._unseen.pop(key, None)
        return key in self._paths

    def unseen(self) -> list[str]:
        """Return the paths that `has` was never asked about."""
        return list(self._unseen.values())


@dataclass(slots=True)
class Leaf:
    """A string, an integer or a key in a row. `start` is its offset in the joined text."""

    column: str
    path: str
    text: str
    is_field_name: bool = False
    start: int = 0
    # In its own offsets.
    replacements: list[tuple[Span, str]] = field(default_factory=list)

    @property
    def has_words(self) -> bool:
        if self.is_field_name:
            return False
        return bool(_LETTER.search(self.text)) and not _TIMESTAMP.fullmatch(self.text)


class RowTexts:
    """A row's texts as one.

    The model reads `for_model`: the text columns, and then the other values with words. `joined`
    goes on with those that have none, such as numbers, which only the detectors and rules read.

    Args:
        fields: The row, as JSON values.
        text_columns: The fields that come first. Each holds a string or None.
        kept: The fields to leave out.
        labels: Values that are left out too, as they are in a column of entities.
        has_schema: Whether nested keys are a file's schema, and so no data.
    """

    def __init__(
        self,
        fields: Mapping[str, Any],
        text_columns: Sequence[str],
        kept: KeptFields,
        labels: Collection[str],
        *,
        has_schema: bool,
    ) -> None:
        self._kept, self._labels, self._has_schema = kept, labels, has_schema
        self._others = {name: value for name, value in fields.items() if name not in text_columns}
        self._nulls = [name for name in text_columns if fields[name] is None]
        self.texts = [Leaf(name, name, fields[name] or "") for name in text_columns]
        self.others: list[Leaf] = []
        for column, value in self._others.items():
            self._walk(value, column, column, self._collect)

        read = list(self.texts)
        unread: list[Leaf] = []
        for leaf in self.others:
            (read if leaf.has_words else unread).append(leaf)
        self._in_order = read + unread
        self.for_model = _BETWEEN.join(leaf.text for leaf in read)
        self.joined = _BETWEEN.join(leaf.text for leaf in self._in_order)
        self.parts: list[tuple[int, int]] = []
        start = 0
        for leaf in self._in_order:
            leaf.start = start
            self.parts.append((start, start + len(leaf.text)))
            start += len(leaf.text) + len(_BETWEEN)

    def masked(self, replacements: Sequence[tuple[Span, str]]) -> dict[str, Any]:
        """Share `joined`'s replacements among the leaves, and return the fields that change."""
        ends = [span.end for span, _ in replacements]
        for leaf in self._in_order:
            leaf.replacements = []
            for number in range(bisect_right(ends, leaf.start), len(ends)):
                span, placeholder = replacements[number]
                start, end = max(span.start - leaf.start, 0), span.end - leaf.start
                if start >= len(leaf.text):
                    break
                inside = Span(start, min(end, len(leaf.text)), span.label)
                leaf.replacements.append((inside, placeholder))

        def masked_text(leaf: Leaf) -> str:
            return replaced(leaf.text, leaf.replacements).text

        changed = {leaf.column for leaf in self.others if leaf.replacements}
        leaves = (leaf for leaf in self.others if leaf.column in changed)
        fields: dict[str, Any] = {leaf.column: masked_text(leaf) for leaf in self.texts}
        for column, value in self._others.items():
            if column in changed:
                fields[column] = self._walk(
                    value, column, column, lambda _: masked_text(next(leaves))
                )
        return fields | dict.fromkeys(self._nulls)

    def _collect(self, leaf: Leaf) -> str:
        self.others.append(leaf)
        return leaf.text

    def _walk(
        self, value: Any, column: str, path: str, change: Callable[[Leaf], str], depth: int = 0
    ) -> Any:
        """Copy a value, with what `change` gives for each leaf. A list adds nothing to a path."""
        if self._kept.has(path):
            return value
        if depth > DEEPEST:
            raise TooDeepError
        if isinstance(value, str) and value not in self._labels:
            return change(Leaf(column, path, value))
        if isinstance(value, Number) and _INTEGER.fullmatch(value.encoded_json):
            changed = change(Leaf(column, path, value.encoded_json))
            return value if changed == value.encoded_json else changed
        if isinstance(value, list):
            return [self._walk(item, column, path, change, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        members: dict[str, Any] = {}
        for number, (key, item) in enumerate(value.items(), start=1):
            name, inner = key, f"{path}.{key}"
            if not (self._has_schema or self._kept.has(inner)):
                name = change(Leaf(column, path, key, bool(_FIELD_NAME.fullmatch(key))))
                # Two masked keys can be equal.
                while name != key and (name in members or name in value):
                    name = f"{name} {number}"
            members[name] = self._walk(item, column, inner, change, depth + 1)
        return members
