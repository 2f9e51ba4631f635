"""Everyday text with its entities, drawn from the grammar in the .txt files here.

A language model wrote the grammar, so the texts are model-labelled. In it:

    = name          starts a symbol. Each line below is one way to write it
    ; a; b; c       gives several ways on one line
    {name}          draws from a symbol
    {a|b|}          draws one of these, of which the last is empty
    {PER:...}       marks an entity, and likewise ORG, LOC and MISC
    {upper:...}     changes case, and likewise lower
    {joined:...}    leaves out spaces and marks
    {rows:,}        draws a table with this between its cells
    ¶ → %           a line end, a tab and a digit
"""

import random
import re
from collections.abc import Callable
from pathlib import Path

import regex

from recipes.builtin.everyday import names
from surespan import Example, Span

LABELS = ("PER", "ORG", "LOC", "MISC")
# Characters that the grammar's own syntax takes.
_LITERALS = {"pipe": "|", "open": "{", "close": "}", "semicolon": ";", "space": " ", "nothing": ""}
_BRACES = r"(?P<braces>\{(?:[^{}]++|(?&braces))*+\})"
_PART = regex.compile(rf"{_BRACES}|[^{{}}]+")
_BAR = regex.compile(rf"{_BRACES}(*SKIP)(*FAIL)|\|")
_OPERATOR = re.compile(rf"({'|'.join(LABELS)}|upper|lower|joined|rows):(.*)")
_CHANGES: dict[str, Callable[[str], str]] = {
    "upper": str.upper,
    "lower": str.lower,
    "joined": lambda written: re.sub(r"\W", "", written),
}

# Stretches of text, each with its label if it is an entity.
Stretches = list[tuple[str, str | None]]


def read_symbols() -> dict[str, list[str]]:
    """Return the ways to write each symbol."""
    symbols = {"town": names.towns(), "country": names.countries()}
    for path in sorted(Path(__file__).parent.glob("*.txt")):
        ways: list[str] = []
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("= "):
                ways = symbols[line.removeprefix("= ")] = []
            elif line.startswith("; "):
                ways += line.split("; ")[1:]
            elif line and not line.startswith("# "):
                ways.append(line)
    return symbols


class Writer:
    """Draws examples. None has a name that the tests of the built-in model use.

    Args:
        seed: Decides every draw.
        held_out: Use only the first names and surnames that training never sees.
        origin: One of `names.ORIGINS`. By default a third of the people have English names.
    """

    def __init__(self, seed: int, *, held_out: bool = False, origin: str | None = None) -> None:
        self._rng = random.Random(seed)
        self._symbols = read_symbols()
        self._origins = [origin] if origin else [*names.ORIGINS, "English", "English", "English"]
        self._people: dict[str, dict[str, list[str]]] = {}
        for locales in names.ORIGINS.values():
            for locale in locales:
                first, last = self._names_of(locale)
                self._people[locale] = {
                    "first": [name for name in first if names.is_held_out(name) == held_out],
                    "last": [name for name in last if names.is_held_out(name) == held_out],
                }
        self._person = self._draw_origin()

    def example(self, pattern: str = "{text}") -> Example:
        """Draw a text of any kind, or one that follows a line of the grammar."""
        while True:
            text = ""
            spans = []
            for written, label in self._expand(pattern):
                if label:
                    spans.append(Span(len(text), len(text) + len(written), label))
                text += written
            if not names.has_a_test_name(text):
                return Example(text, tuple(spans))

    def _names_of(self, locale: str) -> tuple[list[str], list[str]]:
        if f"{locale}_first" in self._symbols:
            return self._symbols[f"{locale}_first"], self._symbols[f"{locale}_last"]
        return names.people_of(locale)

    def _draw_origin(self) -> dict[str, list[str]]:
        locales = names.ORIGINS[self._rng.choice(self._origins)]
        return self._people[self._rng.choice(locales)]

    def _expand(self, pattern: str) -> Stretches:
        stretches: Stretches = []
        for part in _PART.finditer(pattern):
            if part[0].startswith("{"):
                stretches += self._expand_braces(part[0][1:-1])
            else:
                written = re.sub("%", lambda _: str(self._rng.randrange(10)), part[0])
                stretches.append((written.replace("¶", "\n").replace("→", "\t"), None))
        return stretches

    def _expand_braces(self, inside: str) -> Stretches:
        if operator := _OPERATOR.fullmatch(inside):
            return self._apply(operator[1], operator[2])
        if len(_choices(inside)) > 1 or inside.startswith("{"):
            return self._expand(self._rng.choice(_choices(inside)))
        if inside in _LITERALS:
            return [(_LITERALS[inside], None)]
        return self._expand(self._rng.choice(self._person.get(inside) or self._symbols[inside]))

    def _apply(self, operator: str, argument: str) -> Stretches:
        if operator == "rows":
            return self._table(argument)
        if operator in LABELS:
            self._person = self._draw_origin()
        stretches = self._expand(self._rng.choice(_choices(argument)))
        if operator in LABELS:
            return [("".join(written for written, _ in stretches), operator)]
        return [(_CHANGES[operator](written), label) for written, label in stretches]

    def _table(self, between: str) -> Stretches:
        cells = self._rng.sample(self._symbols["cell"], self._rng.randint(2, 5))
        if "," in between:
            # There "Keller, Maria" would be two cells.
            cells = [cell.replace("{full}", "{person}") for cell in cells]
        rows = [between.join(cells)] * self._rng.randint(1, 3)
        if self._rng.random() < 1 / 3:
            rows.insert(0, between.join(["{column_name}"] * len(cells)))
        return self._expand("¶".join(rows))


def _choices(pattern: str) -> list[str]:
    """Split at each bar that is outside any braces."""
    # The pattern's one group adds an item between each two.
    return _BAR.split(pattern)[::2]
