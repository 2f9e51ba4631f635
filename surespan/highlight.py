"""Spans highlighted in their text, as HTML for the report and for notebooks. Text stays text."""

import math
from collections.abc import Iterable, Sequence
from html import escape

import regex

from surespan.formatting import counted
from surespan.spans import Entity

UNPRINTABLE = regex.compile(r"(?![\t\n\r])[\p{Cs}\p{Cc}]")
# The classes keep a notebook from reading what lies between two dollar signs as mathematics.
_TEXT = (
    '<div class="text tex2jax_ignore mathjax_ignore" '
    'style="unicode-bidi: plaintext; white-space: pre-line; overflow-wrap: anywhere">{}</div>'
)
_MARK = '<mark style="background: #ffdfb8; color: #1c2128; border-radius: 3px; padding: 0 2px">'
_NOTE = ' <small style="white-space: nowrap"><bdi>{}</bdi></small>'
# A notebook stores what it shows.
_MOST_TEXTS = 20
_MOST_CHARACTERS = 10_000


def highlighted(text: str, marks: Iterable[tuple[int, int, str]]) -> str:
    """Draw a text with some stretches marked.

    Args:
        text: Any text.
        marks: The start and end of each, in order and not overlapping, and a note to put after it.
    """
    parts = []
    reached = 0
    for start, end, note in marks:
        parts += [escape(text[reached:start]), _MARK, escape(text[start:end])]
        if note:
            parts.append(_NOTE.format(escape(note)))
        parts.append("</mark>")
        reached = end
    parts.append(escape(text[reached:]))
    return UNPRINTABLE.sub("\ufffd", _TEXT.format("".join(parts)))


class Entities(list[Entity]):
    """A plain list of one text's entities, which a notebook shows in that `text`."""

    __slots__ = ("text",)

    def __init__(self, entities: Iterable[Entity] = (), text: str = "") -> None:
        super().__init__(entities)
        self.text = text

    def __reduce__(self) -> tuple[type, tuple[list[Entity]]]:
        """Pickle as a plain list, so that a cache of results does not hold the whole text."""
        return list, (list(self),)

    def _repr_html_(self) -> str:
        shown = [entity for entity in self if entity.end <= min(len(self.text), _MOST_CHARACTERS)]
        shown.sort(key=lambda entity: (entity.near_miss, entity.start, -entity.end))
        marks = []
        others = []
        reached = 0
        for entity in shown:
            if entity.near_miss or entity.start < reached:
                others.append(entity)
            else:
                marks.append((entity.start, entity.end, _note(entity)))
                reached = entity.end
        html = highlighted(self.text[:_MOST_CHARACTERS], marks)
        # Nested entities and near misses cannot be drawn in the same line.
        for entity in others:
            html += highlighted(f"Also: {entity.text}", [(6, 6 + len(entity.text), _note(entity))])
        if len(self.text) > _MOST_CHARACTERS:
            html += _left_out(len(self.text) - _MOST_CHARACTERS, "more character")
        return html


class EntitiesByText(list[list[Entity]]):
    """A plain list with the `Entities` of each text, of which a notebook shows the first."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        shown: Sequence[list[Entity]] = self[:_MOST_TEXTS]
        parts = []
        for entities in shown:
            if not isinstance(entities, Entities):
                # The caller has put something else in it, which a notebook then shows as text.
                return None
            parts.append(f'<div style="margin: 0.5em 0">{entities._repr_html_()}</div>')
        if len(self) > _MOST_TEXTS:
            parts.append(_left_out(len(self) - _MOST_TEXTS, "more text"))
        return "".join(parts) or None


def _note(entity: Entity) -> str:
    if entity.confidence is None:
        return f"{entity.label}, by a rule"
    # Rounding up would show a certainty that there is not.
    note = f"{entity.label} {math.floor(100 * entity.confidence) / 100:.2f}"
    return f"{note}, a near miss" if entity.near_miss else note


def _left_out(count: int, noun: str) -> str:
    return f"<div><small>… and {counted(count, noun)}</small></div>"
