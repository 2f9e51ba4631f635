"""A span as other tools write it, checked against its text."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Annotated, Any, TypeVar

import regex
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from surespan.corpus.source import Bounds, Source
from surespan.errors import explain
from surespan.spans import Offsets, Span, length_in
from surespan.text.terms import UNSPACED

_UNITS = {"codepoint": "code points", "utf16": "UTF-16 units", "utf8": "UTF-8 bytes"}
# Elsewhere an entity often ends inside a run of letters, as before a Korean particle.
_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_INSIDE_WORD = regex.compile(rf"(?<={_LETTER}\p{{M}}?)(?:{_LETTER}|\p{{Mn}}(?<!\ufe0f))")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_SPACING = regex.compile(r"\s|\\n")
_Model = TypeVar("_Model", bound=BaseModel)


def _whole_number(value: Any) -> Any:
    """Read 3 from 3.0, as pandas writes it, or from "3", as a spreadsheet does."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return int(value) if isinstance(value, str) and value.isdecimal() else value


Offset = Annotated[int, BeforeValidator(_whole_number)]


class Strict(BaseModel):
    """Another tool's object: its other fields are ignored, and ours are never coerced."""

    model_config = ConfigDict(strict=True)


class Mark(Strict):
    """A span in our form, Prodigy's, either of Doccano's, or Stockmark's."""

    start: Offset = Field(
        validation_alias=AliasChoices("start", "start_offset", AliasPath("span", 0))
    )
    end: Offset = Field(validation_alias=AliasChoices("end", "end_offset", AliasPath("span", 1)))
    label: str = Field(pattern=r"\S", validation_alias=AliasChoices("label", "type"))
    text: Any = None

    @model_validator(mode="before")
    @classmethod
    def _in_our_form(cls, value: Any) -> Any:
        if isinstance(value, list) and len(value) == 3:
            return dict(zip(("start", "end", "label"), value, strict=True))
        if not isinstance(value, Mapping):
            raise ValueError("a span is an object, or [start, end, label]")
        pair = value.get("span")
        if isinstance(pair, list):
            if len(pair) != 2:
                raise ValueError('a "span" is [start, end]')
            return {"text": value.get("name"), **value}
        return value


def spans_of(
    marks: Iterable[Mark], text: str, source: Source, place: str, *, units: tuple[Offsets, ...]
) -> tuple[Span, ...]:
    """The marks in code points, by the first of `units` that fits. The user's option wins."""
    units = (source.options.offsets,) if source.options.offsets else units
    spans = set()
    for mark in marks:
        bounds = next(filter(None, (_fitted(mark, text, unit) for unit in units)), None)
        if bounds is None:
            raise source.error(place, _problem(mark, text, units[0], source))
        spans.add(Span(*bounds, mark.label))
    return tuple(sorted(spans))


def best_fitting(versions: Iterable[str], marks: Sequence[Mark], units: tuple[Offsets, ...]) -> str:
    """The first version of a text that the most marks fit."""

    def fitting(text: str) -> int:
        return sum(any(_fitted(mark, text, unit) for unit in units) for mark in marks)

    return max(versions, key=fitting)


def checked(
    model: type[_Model], value: Any, source: Source, place: str, remedy: str = "Export it again."
) -> _Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise source.error(place, f"{explain(error)}. {remedy}") from None


def refuse_doubtful_units(marks: Iterable[Mark], text: str, source: Source, place: str) -> None:
    """Refuse a span that is whole words only in UTF-16 units, in which browsers count."""
    if source.options.offsets:
        return
    for mark in marks:
        ours, theirs = (_fitted(mark, text, unit) for unit in ("codepoint", "utf16"))
        if ours and theirs and _wholeness(text, theirs) > _wholeness(text, ours):
            raise source.error(
                place,
                f"span {mark.start}..{mark.end} is {text[slice(*ours)][:60]!r} in code points and "
                f"{text[slice(*theirs)][:60]!r} in UTF-16 units. Say which the file counts: "
                f"{source.hint('offsets=utf16')}, or offsets=codepoint.",
            )
        if ours and theirs and ours != theirs and _UNSPACED.match(text, ours[0]):
            hint = source.hint("offsets=utf16")
            source.note(
                place, f"counted an emoji as one character; if a browser counted, read {hint}"
            )


def cuts_a_word(text: str, bounds: Bounds) -> bool:
    return any(_INSIDE_WORD.match(text, at) for at in bounds)


def _wholeness(text: str, bounds: Bounds) -> int:
    """2 for whole words, 1 for those with more at an edge, and 0 for a cut word."""
    start, end = bounds
    if cuts_a_word(text, bounds):
        return 0
    return 2 if text[start].isalnum() and not text[end - 1].isspace() else 1


def code_points_by_offset(text: str, unit: Offsets) -> dict[int, int]:
    sizes = (length_in(unit, character) for character in text)
    return {offset: at for at, offset in enumerate(accumulate(sizes, initial=0))}


def _in_code_points(mark: Mark, text: str, unit: Offsets) -> Bounds | None:
    start, end = mark.start, mark.end
    if unit != "codepoint" and length_in(unit, text) != len(text):
        index = code_points_by_offset(text, unit)
        start, end = index.get(start, -1), index.get(end, -1)
    return (start, end) if 0 <= start < end <= len(text) else None


def _fitted(mark: Mark, text: str, unit: Offsets) -> Bounds | None:
    bounds = _in_code_points(mark, text, unit)
    if bounds is None or mark.text is None:
        return bounds
    # Label Studio's copy of a span has its spaces collapsed, and a backslash and n for CR or LF.
    sides = (_SPACING.sub("", own) for own in (text[slice(*bounds)], str(mark.text)))
    return bounds if len(set(sides)) == 1 else None


def _problem(mark: Mark, text: str, unit: Offsets, source: Source) -> str:
    span = f"span {mark.start}..{mark.end}"
    rule = f"Offsets count {_UNITS[unit]} from 0, and the end is excluded."
    others: tuple[Offsets, ...] = ("codepoint", "utf16", "utf8")
    if fitting := next((other for other in others if _fitted(mark, text, other)), None):
        rule += f" If these count {_UNITS[fitting]}, read {source.hint(f'offsets={fitting}')}"
    if bounds := _in_code_points(mark, text, unit):
        covered = text[slice(*bounds)][:60]
        return f'{span} covers {covered!r}, but its "text" is {str(mark.text)[:60]!r}. {rule}'
    return f"{span} is empty or lies outside a text of {len(text)} characters. {rule}"
