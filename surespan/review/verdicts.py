"""The verdict file: JSON Lines of texts, with a yes or no on some of the entities found in each."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from surespan.artifacts.manifest import Manifest
from surespan.confidence.efforts import Effort
from surespan.confidence.profile import Profile
from surespan.errors import InputError, explain
from surespan.io.files import check_readable, exclusive_lock, sha256_of, write_text
from surespan.io.json_rows import PLAIN, is_document, read_json_document, read_json_lines, to_json
from surespan.io.outputs import has_content
from surespan.io.text import open_input
from surespan.records import Fingerprint, digest
from surespan.spans import Span

# The answers that `calibrate --verdicts` needs.
FEWEST_TO_FIT = 10
_SHAPE = '{"text": "...", "entities": [{"start": 0, "end": 5, "label": "PER", "correct": true}]}'


class _Extensible(BaseModel):
    """Other programs write these files too, so their fields are kept."""

    model_config = ConfigDict(extra="allow", strict=True)


class Verdict(_Extensible):
    """A predicted span, and whether it is exactly right. `correct` is None until it is answered."""

    start: int = Field(ge=0)
    end: int
    label: str
    correct: bool | None
    skipped: bool = False
    # More than 1 where the input repeats a text. It is the verdict's weight.
    draws: int = Field(default=1, ge=1, le=1_000_000)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end, self.label)


class WholeText(_Extensible):
    """Whether the model marked every name in a text that was drawn as a whole."""

    correct: bool | None
    skipped: bool = False


class Population(_Extensible):
    """What a review drew from: the labels, or None for all, and the words of its input."""

    labels: list[str] | None
    # It has no entities, so that nothing in the file shows a confidence.
    profile: Profile
    effort: Effort = "balanced"


class VerdictRecord(_Extensible):
    """One line of a verdict file."""

    text: str
    entities: list[Verdict]
    nothing_missed: WholeText | None = None
    drawn_from: Population | None = None

    @model_validator(mode="after")
    def _spans_lie_in_the_text(self) -> Self:
        for verdict in self.entities:
            if not verdict.start < verdict.end <= len(self.text):
                raise ValueError(
                    f"the span {verdict.start} to {verdict.end} is not inside the text's "
                    f"{len(self.text)} code points"
                )
        return self


def read_verdicts(path: Path) -> list[VerdictRecord]:
    """Read a verdict file, as JSON Lines or as one JSON list. A bad line raises InputError."""
    check_readable(path)
    with open_input(path) as file:
        text = file.decode(None)
        rows = read_json_lines(text.stream, PLAIN)
        if is_document(text.head):
            rows = read_json_document(text.stream, PLAIN, name=file.name)
        records = []
        for row in rows:
            if row.error:
                raise InputError(f"{path}, {row.place}: {row.error.message}")
            try:
                records.append(VerdictRecord.model_validate(row.value))
            except ValidationError as error:
                problem = f"{path}, {row.place}: {explain(error)}"
                raise InputError(f"{problem}. A verdict file has lines like {_SHAPE}") from None
    return records


class VerdictFile:
    """A verdict file that other reviews may write too. Change `records` only while `locked`.

    `version` names the content that `records` were last read from or saved as.
    """

    def __init__(self, path: Path, *, source: Path) -> None:
        self.path = path
        self._source = source
        self.records: list[VerdictRecord] = []
        self.version = ""
        self._was_saved = False

    def locked(self) -> AbstractContextManager[None]:
        busy = f"another review is writing {self.path}. Try again once it has started."
        return exclusive_lock(self.path.resolve().with_name(f".{self.path.name}.lock"), busy=busy)

    def refresh(self) -> None:
        """Read the file again if it has changed. `records` is then a new list."""
        if not has_content(self.path):
            return
        version = sha256_of(self.path)
        if version != self.version:
            self.records = read_verdicts(self.path)
            self.version = version

    def save(self) -> None:
        """Replace the file in one step, so that a kill loses no earlier answer."""
        lines = [
            to_json(record.model_dump(exclude_defaults=True)) + "\n" for record in self.records
        ]
        # The file gets no wider access than its input. After the first save it has that access
        # itself, which spares a look at an input folder of any size.
        source = self._source
        if self._was_saved and self.path.exists():
            source = self.path
        write_text(self.path, "".join(lines), sources=[source])
        self.version = sha256_of(self.path)
        self._was_saved = True


def texts_in(records: Iterable[VerdictRecord]) -> list[str]:
    """Return the records' texts in order, each once."""
    return list(dict.fromkeys(record.text for record in records))


def verdicts_in(records: Iterable[VerdictRecord]) -> Iterator[tuple[str, Verdict]]:
    """Yield every verdict, answered or not, with its text."""
    for record in records:
        for verdict in record.entities:
            yield record.text, verdict


def drawn_in(records: Iterable[VerdictRecord]) -> set[tuple[str, Span]]:
    """Return the entities that the records ask about, each with its text."""
    return {(text, verdict.span) for text, verdict in verdicts_in(records)}


def check_effort(records: Iterable[VerdictRecord], manifest: Manifest, name: str) -> None:
    """Refuse answers that were drawn at another effort, whose entities and errors differ."""
    population = population_of(records)
    if population and len(manifest.stages) > 1 and population.effort != manifest.effort:
        raise InputError(
            f"{name} was drawn at effort {population.effort}, and says nothing of effort "
            f"{manifest.effort}. Add --effort {population.effort}, or review into another file."
        )


def population_of(records: Iterable[VerdictRecord]) -> Population | None:
    """Return what the review drew from. A file from another program may not say."""
    for record in records:
        if record.drawn_from:
            return record.drawn_from
    return None


def fingerprint(records: Iterable[VerdictRecord], *, first: int | None = None) -> Fingerprint:
    """Identify the answers that were given, or the `first` of them, without holding any text."""
    answered: list[Any] = []
    texts = set()
    for text, verdict in verdicts_in(records):
        if len(answered) == first:
            break
        if verdict.correct is not None:
            answered.append((text, verdict.start, verdict.end, verdict.label, verdict.correct))
            texts.add(text)
    return Fingerprint(sha256=digest(sorted(answered)), examples=len(texts), entities=len(answered))


def was_fitted_to(manifest: Manifest, records: Iterable[VerdictRecord]) -> bool:
    """Tell whether a model's calibration came from this review, now or before it was extended."""
    used = manifest.data.get("calibration")
    return used is not None and used == fingerprint(records, first=used.entities)
