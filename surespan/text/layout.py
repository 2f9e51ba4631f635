"""Where the layout of a text parts its words: at line ends, and between the cells of a row.

A line end starts a new sentence unless prose was wrapped there, and prose is wrapped only where the
next word would not have fitted. This is part of the sentence rule `prose/2`.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import regex

from surespan.text.stops import ABBREVIATION_END, BULLET, LINE_END, PARTICLE, REACH, STOP

# The lines of a proportional font differ in length by about a fifth.
_FULL = 0.8
# Prose is seldom wrapped narrower than this, and a name on a line of its own is seldom as long.
_WIDE = 45
# Justifying spreads spaces evenly. A gap that is this much wider than another parts two columns.
_UNEVEN = 3

_FIRST_WORD = regex.compile(r"\s*+(?:[\p{Han}\p{Hiragana}\p{Katakana}]|\S++)")
_SPACES = regex.compile(r"(?<=\S)[^\S\t]++(?=\S)")
_WIDE_GAP = regex.compile(r"(?<=\S)[^\S\t]{2,}+(?=\S)")
_RULED = regex.compile(r"[|│┃║]|(?<=\S) *+\t\s*+(?=\S)|(?<=\p{L})(?<!&\w{1,31})[,;](?=\p{Lu})")
_RULE_OR_COMMA = re.compile(r"[|│┃║,;](?:(?<![,;])|[^ \d])")
_PROSE = regex.compile(
    rf"(?<!\S)(?:(?!{PARTICLE}\b)\p{{Ll}}|(?:The|THE|IN|TO|WITH|BY|FROM|THAT|IS|WAS|HAS|SAID)\s)"
    r"|\p{Hiragana}|\p{Lo}(?:[\p{Lo}\p{M} ]){20}|(?:, [^,]{1,40}+){3}"
)
_STOP_INSIDE = regex.compile(r"\p{Sentence_Terminal}(?![\p{Ll}\p{Nd}])")
# A broken word, or a bracket that has just opened.
_OPEN_END = regex.compile(r"(?r)(?:\p{L}[-‐\xad]|\(\p{L}[\p{L} ]{0,20})\Z")
# A list of names that was wrapped inside one: ", Anna" and then "Weber (Sales), ".
_LIST_END = regex.compile(r"(?r)[,;(].*\p{L}\Z")
_SURNAME_START = regex.compile(r"\p{Lu}[\p{L}\-']{1,30}+(?:[,;]| [(<\d])")
_GREETING = regex.compile(
    r"(?i)\s*+(?:hi|hello|hey|dear|good \w+|(?:many )?thanks|thank you),?(?: \S++){1,3}"
)


class Break(NamedTuple):
    """An offset that no entity crosses. A cell's border keeps the context, and a cut does not."""

    offset: int
    is_cut: bool = True


def is_plain_line(text: str) -> bool:
    """Whether a text is one line with no break inside. Most short texts are."""
    if _may_part_cells(text) or text.endswith(" "):
        return False
    return not (text[-1:].isalpha() and _GREETING.fullmatch(text))


def _may_part_cells(line: str) -> bool:
    """A quick look, which misses no match of `_RULED` or `_WIDE_GAP`."""
    return "  " in line or not line.isprintable() or bool(_RULE_OR_COMMA.search(line))


def layout_breaks(text: str) -> Iterator[Break]:
    """Yield the borders of cells and the line ends that are not wraps, in order."""
    if text.isprintable():
        yield from _breaks_of_line(0, ["", "", text.rstrip(), "", ""])
        return
    around = deque([(0, "")] * 4, maxlen=5)
    for below in chain(_lines(text), [(0, "")] * 2):
        around.append(below)
        middle_start, _ = around[2]
        yield from _breaks_of_line(middle_start, [line for _, line in around])


def _breaks_of_line(start: int, lines: Sequence[str]) -> list[Break]:
    """The breaks of the middle one of five lines, which begins at `start`."""
    line = lines[2]
    has_gaps = _may_part_cells(line)
    is_row = has_gaps and _is_row(line)
    if not line or (not is_row and _is_wrapped(lines)):
        return []
    edges: set[int] = set()
    if is_row or (has_gaps and not (_PROSE.search(line) and STOP.search(line[-REACH:]))):
        for gap in chain(_RULED.finditer(line), _WIDE_GAP.finditer(line)):
            edges.update(gap.span())
    if line[-1].isalpha() and _GREETING.fullmatch(line):
        # The model is then shown a stop, without which it takes "Hi Tom" for one name.
        edges.add(len(line))
    breaks = [Break(start + edge, is_cut=False) for edge in sorted(edges)]
    breaks.append(Break(start + len(line)))
    return breaks


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line's start and its text, without white space at the end."""
    start = 0
    for line_end in LINE_END.finditer(text):
        yield start, text[start : line_end.start()].rstrip()
        start = line_end.end()
        if line_end[0] == "\u2029":
            yield start, ""
    yield start, text[start:].rstrip()


def _is_row(line: str) -> bool:
    if _RULED.search(line):
        return True
    if not _WIDE_GAP.search(line):
        return False
    widths = {len(gap[0]) for gap in _SPACES.finditer(line)}
    return max(widths) - min(widths) >= _UNEVEN


def _is_wrapped(lines: Sequence[str]) -> bool:
    """Whether the sentence on the middle one of five lines goes on in the next."""
    line = lines[2]
    following = lines[3].lstrip()
    if not following or BULLET.match(following) or _GREETING.fullmatch(line):
        return False
    end = line[-REACH:]
    if end.endswith(":") or (STOP.search(end) and not ABBREVIATION_END.search(end)):
        return False
    if _OPEN_END.search(end) or (following[0].islower() and not line.islower()):
        return True

    # Lines above a blank one belong to another paragraph, which may have another width.
    paragraph = lines if lines[1] else lines[2:]
    width = max(map(len, paragraph))
    next_word = _FIRST_WORD.match(following)
    if not next_word or len(line) + 1 + next_word.end() < _FULL * width:
        return False
    # The lines of a list or an address are about equally long too, so it takes signs of prose.
    reaches_stop = _STOP_INSIDE.search(following) or (
        _PROSE.search(following) and _STOP_INSIDE.search(lines[4])
    )
    goes_on_listing = _SURNAME_START.match(following) and _LIST_END.search(end)
    signs = [_PROSE.search(line), len(line) >= _WIDE, reaches_stop or goes_on_listing]
    return sum(map(bool, signs)) >= 2
