"""The rows of a bulk job: as they are read, in chunks for the model, and as they are written."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from surespan.io.rows import RowError
from surespan.spans import Entity

# The fields that `predict` adds to each row, and those that `redact` does.
ADDED = ("entities", "model", "error")
ADDED_BY_REDACT = ("redactions", "model", "error")
ADDED_IF_UNCALIBRATED = ("entities", "calibrated", "model", "error")
MODEL_ID = re.compile(r"[0-9a-f]{16}")
# A text's entities, or why it has none.
Answer = list[Entity] | RowError

# Enough text for batches of even length, and little enough to keep memory flat and a kill cheap.
# A stored journal matches only the same chunks, so these must not change.
_CHUNK_CHARACTERS = 100_000
_CHUNK_ROWS = 1_000
_CHUNK_SIZE = 1_000_000


@dataclass(frozen=True, slots=True)
class InputRow:
    """A row's fields, and its text or why it has none. `place` and `size` are as in `Row`."""

    place: str
    fields: Mapping[str, Any]
    text: str | RowError
    size: int
    # Its file in a folder, which `place` then starts with.
    file: str | None = field(default=None, kw_only=True)

    def kept_names(self, added: Sequence[str]) -> dict[str, str]:
        """Map each field that passes through to its name in the output."""
        model = self.fields.get("model")
        model_is_ours = isinstance(model, str) and bool(MODEL_ID.fullmatch(model))
        return kept_names(self.fields, added, model_is_ours=model_is_ours)

    def kept_fields(self, added: Sequence[str] = ADDED) -> dict[str, Any]:
        """Return the fields that pass through, under their names in the output."""
        return {new: self.fields[old] for old, new in self.kept_names(added).items()}


@dataclass(frozen=True, kw_only=True)
class BulkInput:
    """An input's rows, and what its output should copy from it."""

    rows: Iterator[InputRow]
    # The columns that are known before any row is read.
    columns: Collection[str] = ()
    separator: str | None = None
    byte_order_mark: bool = True
    arrow_schema: Any = None
    # Whether it is one file of plain text.
    is_prose: bool = False
    # How much has been read after this many rows, from 0 to 1, where that is known.
    share: Callable[[int], float | None] = lambda _: None


@dataclass(frozen=True)
class Chunk:
    """The rows that go through the model together. The same input always gives the same chunks."""

    rows: list[InputRow]
    share: float | None

    @property
    def texts(self) -> list[str]:
        return [row.text for row in self.rows if isinstance(row.text, str)]


@dataclass(frozen=True)
class Layout:
    """What a job's output holds besides the input's fields."""

    added: tuple[str, ...] = ADDED
    # The fields of one entity or redaction.
    item: tuple[str, ...] = Entity.__slots__
    text_fields: tuple[str, ...] = ("text",)
    # What a field of the input is called in the output.
    rename: Callable[[str], str] = str

    @property
    def list_name(self) -> str:
        """The field with a row's answer: "entities" or "redactions"."""
        return self.added[0]

    @property
    def is_masked(self) -> bool:
        """Whether the job replaces the input's values."""
        return self.added == ADDED_BY_REDACT


@dataclass(frozen=True, slots=True)
class OutputRow:
    """A row with the items of its list or its error. `replaced` has new values for its fields."""

    row: InputRow
    answer: list[dict[str, Any]] | RowError
    model: str
    replaced: Mapping[str, Any] = field(default_factory=dict)

    def added(self, layout: Layout) -> dict[str, Any]:
        """Return the fields that the job adds. A bad row's list is null, and never just empty."""
        added: dict[str, Any] = {layout.list_name: self.answer}
        if "calibrated" in layout.added:
            added["calibrated"] = False
        added["model"] = self.model
        if isinstance(self.answer, RowError):
            added[layout.list_name] = None
            message = f"{self.row.place}: {self.answer.message}"
            added["error"] = {"code": self.answer.code, "message": message}
            if self.answer.raw is not None:
                added["error"]["raw"] = self.answer.raw
        return added

    def fields(self, layout: Layout) -> dict[str, Any]:
        """Return the whole row as it is written."""
        fields = {}
        for old_name, new_name in self.row.kept_names(layout.added).items():
            if old_name in self.replaced:
                fields[layout.rename(new_name)] = self.replaced[old_name]
            else:
                fields[layout.rename(new_name)] = self.row.fields[old_name]
        return fields | self.added(layout)


OutputChunks = Iterable[list[OutputRow]]


def chunks_of(source: BulkInput) -> Iterator[Chunk]:
    """Cut an input into chunks, each of which ends with the row that reaches a limit."""
    rows: list[InputRow] = []
    characters = size = rows_read = 0
    for row in source.rows:
        rows.append(row)
        rows_read += 1
        size += row.size
        if isinstance(row.text, str):
            characters += len(row.text)
        if characters >= _CHUNK_CHARACTERS or len(rows) >= _CHUNK_ROWS or size >= _CHUNK_SIZE:
            yield Chunk(rows, source.share(rows_read))
            rows = []
            characters = size = 0
    if rows:
        yield Chunk(rows, source.share(rows_read))


def ends_as_ours(columns: Sequence[str], list_name: str) -> bool:
    """Tell whether a table ends in the columns of a job whose list is `list_name`."""
    for ending in (ADDED, ADDED_IF_UNCALIBRATED, ADDED_BY_REDACT):
        if ending[0] == list_name and tuple(columns[-len(ending) :]) == ending:
            return True
    return False


def kept_names(
    names: Collection[str], added: Sequence[str], *, model_is_ours: bool
) -> dict[str, str]:
    """Map each input field that passes through to its name in the output.

    What an earlier job wrote does not pass, and `predict` replaces any `entities`. Any other field
    with a name in `added` is the user's, and gets the prefix `input_`.

    Args:
        names: The input's fields.
        added: The fields that this job adds.
        model_is_ours: Whether the input's `model` looks as an earlier job would have written it.
    """
    is_ours = model_is_ours and ("entities" in names or "redactions" in names)
    dropped = {"entities"}.intersection(added)
    if is_ours:
        dropped.update(added)
        # The `entities` beside an earlier `redactions` is the user's.
        if "redactions" not in names:
            dropped.add("entities")
        if ("entities", "calibrated") in pairwise(names):
            dropped.add("calibrated")
    kept = {name: name for name in names if name not in dropped}
    for name in added:
        while name in kept and kept[name] in names:
            kept[name] = f"input_{kept[name]}"
    return kept
