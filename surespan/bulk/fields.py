"""Every text in a row's fields, at any depth, joined into one so that they are masked together."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from surespan.io.json_rows import Number
from surespan.redaction.styles import Replacement, replaced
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
        """Tell whether a field is kept, and note that the input has it."""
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
    text: str
    is_field_name: bool = False
    # The path of its field, which may say what the text is.
    key: str = ""
    start: int = 0
    # In the offsets of `text`.
    replacements: list[Replacement] = field(default_factory=list)

    @property
    def has_words(self) -> bool:
        """Whether the model should read it."""
        if self.is_field_name:
            return False
        return bool(_LETTER.search(self.text)) and not _TIMESTAMP.fullmatch(self.text)

    def masked_text(self) -> str:
        return replaced(self.text, self.replacements).text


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
        self._kept = kept
        self._labels = labels
        self._has_schema = has_schema
        self._fields = fields
        # The leaves of the text columns, and those of all other columns.
        self.texts = []
        for name in text_columns:
            # "text" would be a cue for a phone number.
            self.texts.append(Leaf(name, fields[name] or "", key="" if name == "text" else name))
        self.others: list[Leaf] = []
        for column, value in fields.items():
            if column not in text_columns:
                self._walk(value, column, column, self._collect)

        with_words = list(self.texts)
        without_words = []
        for leaf in self.others:
            if leaf.has_words:
                with_words.append(leaf)
            else:
                without_words.append(leaf)
        self._in_order = with_words + without_words
        self.for_model = _BETWEEN.join(leaf.text for leaf in with_words)
        self.joined = _BETWEEN.join(leaf.text for leaf in self._in_order)
        # The start and end of each leaf in `joined`, and its key.
        self.parts: list[tuple[int, int, str]] = []
        start = 0
        for leaf in self._in_order:
            leaf.start = start
            self.parts.append((start, start + len(leaf.text), leaf.key))
            start += len(leaf.text) + len(_BETWEEN)

    def masked(self, replacements: Sequence[Replacement]) -> dict[str, Any]:
        """Hand each leaf its replacements, and return the fields that change.

        Args:
            replacements: In order, and in the offsets of `joined`.
        """
        self._share_out(replacements)
        fields: dict[str, Any] = {}
        for leaf in self.texts:
            is_null = self._fields[leaf.column] is None
            fields[leaf.column] = None if is_null else leaf.masked_text()
        for column, group in groupby(self.others, lambda leaf: leaf.column):
            leaves = list(group)
            if any(leaf.replacements for leaf in leaves):
                fields[column] = self._masked_value(column, iter(leaves))
        return fields

    def _share_out(self, replacements: Sequence[Replacement]) -> None:
        """Cut each span to the leaves that it touches, in their offsets."""
        ends = [span.end for span, _ in replacements]
        for leaf in self._in_order:
            leaf.replacements = []
            for number in range(bisect_right(ends, leaf.start), len(ends)):
                span, placeholder = replacements[number]
                start = max(span.start - leaf.start, 0)
                if start >= len(leaf.text):
                    break
                end = min(span.end - leaf.start, len(leaf.text))
                leaf.replacements.append((Span(start, end, span.label), placeholder))

    def _masked_value(self, column: str, leaves: Iterator[Leaf]) -> Any:
        """Copy a column's value. This walk meets its `leaves` in the order of the first."""
        value = self._fields[column]
        return self._walk(value, column, column, lambda _: next(leaves).masked_text())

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
            return change(Leaf(column, value, key=path))
        if isinstance(value, Number) and _INTEGER.fullmatch(value.encoded_json):
            changed = change(Leaf(column, value.encoded_json, key=path))
            return value if changed == value.encoded_json else changed
        if isinstance(value, list):
            return [self._walk(item, column, path, change, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        members: dict[str, Any] = {}
        for number, (key, item) in enumerate(value.items(), start=1):
            item_path = f"{path}.{key}"
            new_key = key
            if not (self._has_schema or self._kept.has(item_path)):
                is_field_name = bool(_FIELD_NAME.fullmatch(key))
                new_key = change(Leaf(column, key, is_field_name))
                # Two masked keys can be equal.
                while new_key != key and (new_key in members or new_key in value):
                    new_key = f"{new_key} {number}"
            members[new_key] = self._walk(item, column, item_path, change, depth + 1)
        return members
