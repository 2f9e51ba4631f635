"""A span as other tools write it, checked against its text."""

from collections.abc import Iterable, Mapping, Sequence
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

_UNITS: dict[Offsets, str] = {
    "codepoint": "code points",
    "utf16": "UTF-16 units",
    "utf8": "UTF-8 bytes",
}
# Elsewhere an entity often ends inside a run of letters, as before a Korean particle.
_LETTER = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"
_INSIDE_WORD = regex.compile(rf"(?<={_LETTER}\p{{M}}?)(?:{_LETTER}|\p{{Mn}}(?<!\ufe0f))")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_SPACING = regex.compile(r"\s|\\n")
_Model = TypeVar("_Model", bound=BaseModel)


def _whole_number(value: Any) -> Any:
    """Read 3 from 3.0, as pandas writes it, or from "3", as a spreadsheet does."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and value.isdecimal():
        return int(value)
    return value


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
    """Return the marks as sorted spans in code points, or raise InputError if one does not fit.

    Args:
        marks: Spans of `text`, with the file's offsets.
        text: The example's text.
        source, place: The corpus and the place in it, for messages.
        units: What the offsets may count. The first that fits is taken, and the option wins.
    """
    if source.options.offsets:
        units = (source.options.offsets,)
    spans = set()
    for mark in marks:
        bounds = _first_fit(mark, text, units)
        if bounds is None:
            raise source.error(place, _problem(mark, text, units[0], source))
        spans.add(Span(*bounds, mark.label))
    return tuple(sorted(spans))


def best_fitting(versions: Iterable[str], marks: Sequence[Mark], units: tuple[Offsets, ...]) -> str:
    """Return the first version of a text that the most marks fit."""

    def fitting(text: str) -> int:
        return sum(_first_fit(mark, text, units) is not None for mark in marks)

    return max(versions, key=fitting)


def checked(
    model: type[_Model], value: Any, source: Source, place: str, remedy: str = "Export it again."
) -> _Model:
    """Validate another tool's object, or raise InputError with its place."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise source.error(place, f"{explain(error)}. {remedy}") from None


def refuse_doubtful_units(marks: Iterable[Mark], text: str, source: Source, place: str) -> None:
    """Refuse a span that is whole words only in UTF-16 units, in which browsers count."""
    if source.options.offsets:
        return
    for mark in marks:
        in_code_points = _fitted(mark, text, "codepoint")
        in_utf16 = _fitted(mark, text, "utf16")
        if in_code_points is None or in_utf16 is None or in_code_points == in_utf16:
            continue
        hint = source.hint("offsets=utf16")
        if _wholeness(text, in_utf16) > _wholeness(text, in_code_points):
            raise source.error(
                place,
                f"span {mark.start}..{mark.end} is {text[slice(*in_code_points)][:60]!r} in code "
                f"points and {text[slice(*in_utf16)][:60]!r} in UTF-16 units. Say which the file "
                f"counts: {hint}, or offsets=codepoint.",
            )
        if _UNSPACED.match(text, in_code_points[0]):
            source.note(
                place, f"counted an emoji as one character; if a browser counted, read {hint}"
            )


def cuts_a_word(text: str, bounds: Bounds) -> bool:
    """Tell whether a span starts or ends between two letters of a script that has spaces."""
    start, end = bounds
    return bool(_INSIDE_WORD.match(text, start) or _INSIDE_WORD.match(text, end))


def _wholeness(text: str, bounds: Bounds) -> int:
    """Return 2 for whole words, 1 for those with more at an edge, and 0 for a cut word."""
    start, end = bounds
    if cuts_a_word(text, bounds):
        return 0
    if not text[start].isalnum() or text[end - 1].isspace():
        return 1
    return 2


def code_points_by_offset(text: str, unit: Offsets) -> dict[int, int]:
    """Map each offset in `unit` that lies between two characters to its offset in code points."""
    code_points = {0: 0}
    offset = 0
    for count, character in enumerate(text, start=1):
        offset += length_in(unit, character)
        code_points[offset] = count
    return code_points


def _in_code_points(mark: Mark, text: str, unit: Offsets) -> Bounds | None:
    start, end = mark.start, mark.end
    if unit != "codepoint" and length_in(unit, text) != len(text):
        index = code_points_by_offset(text, unit)
        start, end = index.get(start, -1), index.get(end, -1)
    if not 0 <= start < end <= len(text):
        return None
    return start, end


def _fitted(mark: Mark, text: str, unit: Offsets) -> Bounds | None:
    """Return a mark's bounds in code points, if they lie in the text and cover the mark's copy."""
    bounds = _in_code_points(mark, text, unit)
    if bounds is None or mark.text is None:
        return bounds
    # Label Studio's copy of a span has its spaces collapsed, and a backslash and n for CR or LF.
    if _SPACING.sub("", text[slice(*bounds)]) != _SPACING.sub("", str(mark.text)):
        return None
    return bounds


def _first_fit(mark: Mark, text: str, units: Iterable[Offsets]) -> Bounds | None:
    for unit in units:
        if bounds := _fitted(mark, text, unit):
            return bounds
    return None


def _problem(mark: Mark, text: str, unit: Offsets, source: Source) -> str:
    span = f"span {mark.start}..{mark.end}"
    rule = f"Offsets count {_UNITS[unit]} from 0, and the end is excluded."
    for other, name in _UNITS.items():
        if _fitted(mark, text, other):
            rule += f" If these count {name}, read {source.hint(f'offsets={other}')}"
            break
    if bounds := _in_code_points(mark, text, unit):
        covered = text[slice(*bounds)][:60]
        return f'{span} covers {covered!r}, but its "text" is {str(mark.text)[:60]!r}. {rule}'
    return f"{span} is empty or lies outside a text of {len(text)} characters. {rule}"
