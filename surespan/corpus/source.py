"""A corpus's name, with the options that override what its content suggests.

Options travel in the name, as `train.csv::word=Token,tag=NE`, so every command and recipe that
takes a corpus takes them too.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError

from surespan.errors import InputError, explain
from surespan.io.files import PathName
from surespan.records import Record
from surespan.spans import Example, Offsets

Format = Literal["conll", "csv", "json", "datasets"]
Bounds = tuple[int, int]
# A record's place in its file, and the record.
Placed = tuple[str, Any]
Weight = Annotated[float, Field(gt=0, le=100)]

_FOR_EVERY_FORMAT = ("format", "labels", "label_map", "weight", "corrected")


class Options(Record):
    """The options after a corpus's name. The manual describes each."""

    format: Format | None = None
    encoding: str | None = None
    separator: Literal["tab", "space", "comma", "semicolon", "pipe"] | None = None
    word: str | None = None
    tag: str | None = None
    sentence: str | None = None
    document: str | None = None
    tag_names: str | None = None
    join: Literal["space", "none"] | None = None
    text: str | None = None
    spans: str | None = None
    start: str | None = None
    end: str | None = None
    label: str | None = None
    offsets: Offsets | None = None
    annotation: Literal["latest"] | None = None
    split: str | None = None
    config: str | None = None
    revision: str | None = None
    labels: str | None = None
    label_map: str | None = None
    weight: Weight | None = None
    corrected: Literal["true"] | None = None


@dataclass(frozen=True, slots=True)
class Located:
    """An example, where it was read, and the bounds of its words if the file gives them."""

    place: str
    example: Example
    words: tuple[Bounds, ...] | None = None


@dataclass(frozen=True)
class Source:
    """A corpus that is being read, and the notes that the user should see about it."""

    path: Path
    options: Options = field(default_factory=Options)
    # What was left out or repaired, with each place where it happened.
    notes: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def named(cls, name: PathName) -> Self:
        """Split a name into a path and its options, unless a file has that very name."""
        name = os.fspath(name)
        path, marker, written = name.rpartition("::")
        if not marker or os.path.lexists(name):
            return cls(Path(name))
        values: dict[str, str] = {}
        for item in written.split(","):
            key, _, value = item.partition("=")
            key, value = key.strip(), value.strip()
            if not value or key in values:
                raise InputError(
                    f"{name} has the option {item!r}. Give each once, as KEY=VALUE: "
                    f"{path}::word=2,tag=3"
                )
            values[key] = value
        try:
            return cls(Path(path), Options.model_validate(values))
        except ValidationError as error:
            known = ", ".join(Options.model_fields)
            raise InputError(f"{name}: {explain(error)}. The options are {known}.") from None

    def allow_only(self, keys: Collection[str], kind: str) -> None:
        """Refuse options that the format `kind` ignores, which would seem to fix a misreading."""
        if unused := sorted(self.options.model_fields_set - {*_FOR_EVERY_FORMAT, *keys}):
            raise InputError(
                f"{self.path} is read as {kind}, which has no option {unused[0]!r}. Remove it; "
                f"the options here are {', '.join(keys)}."
            )

    def error(self, place: str | int, problem: str) -> InputError:
        """Return an error about a place in the corpus, such as "record 3" or a line's number."""
        return InputError(f"{self.path}, {place_name(place)}: {problem}")

    def note(self, place: str | int, remark: str) -> None:
        """Record what the reader repaired or left out, to warn of it once at the end."""
        self.notes.setdefault(remark, []).append(place_name(place))

    def hint(self, options: str) -> str:
        """Write the corpus's name as a user would type it to add these options."""
        given = self.options.model_dump(exclude_none=True)
        kept = []
        for key, value in given.items():
            if f"{key}=" not in options:
                kept.append(f"{key}={value}")
        return f"{self.path}::{','.join([*kept, options])}"


def place_name(place: str | int) -> str:
    return f"line {place}" if isinstance(place, int) else place
