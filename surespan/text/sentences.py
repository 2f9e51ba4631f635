"""Cutting a text into the sentences that a model sees one at a time.

No entity crosses a cut, while a missed cut only gives the model more context. So the rule cuts
where the evidence is good and otherwise leaves the decision to the model.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal

import regex

from surespan.text.abbreviations import ABBREVIATION, TITLE

SentenceRule = Literal["prose/1"]

# How far from a gap the rule looks. The bound keeps its time linear in the text.
_REACH = 120
_CLOSERS = r"""["'”’»\p{Pe}]"""
_OPENERS = r"""["'“‘«„¿¡\p{Ps}]"""
_LINE_END = regex.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
_GAP = regex.compile(r"(?P<full_width_stop>[。！？｡](?=[\p{L}\p{N}\p{Ps}]))|\s++")
_STOP = regex.compile(rf"(?r)[\p{{Sentence_Terminal}}…](?: ?{_CLOSERS}){{0,3}}\Z")
_TITLE_END = regex.compile(rf"(?r)\b{TITLE}\.\Z")
_ABBREVIATION_END = regex.compile(rf"(?r)(?:\b{ABBREVIATION}|\b\p{{L}}\p{{M}}*|\bNo)\.\Z")
_LIST_NUMBER_END = regex.compile(r"(?r)(?:^|[,;:])\s*\d{1,3}\.\Z")
_EXCLAIMED_NAME_END = regex.compile(r"(?r)\b\p{Lu}\p{L}*!\Z")
_OPEN_END = regex.compile(r"(?r)(?:[\p{L}\p{M}\xad,&/\p{Ps}]|\p{L}[-‐'’])\Z")
_SENTENCE_START = regex.compile(rf"{_OPENERS}{{0,3}}[\p{{Lu}}\p{{Lt}}\p{{Lo}}]")
_COMMON_START = regex.compile(
    rf"{_OPENERS}?(?:The|This|That|These|Those|There|They|She|It|We|You|But|However|In|On|At|If"
    r"|When|His|Her|Their|Our|Its|(?:He|A|An|I)(?= \p{Ll}))\b"
)
_BULLET = regex.compile(r"(?:[-*•‣◦–—#]+|\d{1,3}[.)])\s")
# "Channel 4", "MI5", "Yahoo!" and 'the "Mirror"' can all be the first part of a name.
_NAME_TAIL = regex.compile(r"""(?r)\b\p{Lu}\p{L}*(?: ?\d{1,4}|[!"”+])\Z""")
_PROSE_IN_CAPITALS = r"(?:THE|IN|TO|ON|FOR|WITH|BY|FROM|THAT|IS|WAS|HAS|HAD|SAID)(?!\S)"
_PROSE = regex.compile(rf"(?<!\S)(?:[\p{{Ll}}\p{{Lo}}]|{_PROSE_IN_CAPITALS})")
_NAME_WORD = rf"(?!{_PROSE_IN_CAPITALS})[\p{{Lu}}\p{{N}}&][^\s,;:]*+"
_PARTICLE = r"(?:of|the|for|and|on|upon|de[lnrs]?|d[aiou]s?|l[ae]s?|v[ao]n|y|al|el|bin|am)"
_HEADING = regex.compile(rf"\p{{Lu}}\S*+ (?:\S++ ){{0,4}}(?!{_PARTICLE}\Z)\p{{Ll}}{{3,}}")
_NAME_LINE = regex.compile(rf"{_NAME_WORD}(?: (?:{_PARTICLE} ){{0,2}}{_NAME_WORD}){{0,5}}")
_CASELESS_NAME_LINE = regex.compile(r"[\p{Lo}\p{Lm}\p{M}・]{1,10}+(?: [\p{Lo}\p{M}]{1,10}+)?")


def split_sentences(text: str, rule: SentenceRule = "prose/1") -> list[tuple[int, int]]:
    """The (start, end) of each sentence. Together they cover the text, white space included."""
    return list(pairwise(sorted({0, *_RULES[rule](text), len(text)})))


def _prose_cuts(text: str) -> Iterator[int]:
    for gap in _GAP.finditer(text):
        start, end = gap.span()
        if gap.lastgroup == "full_width_stop":
            yield end
        elif start and end < len(text):
            if gap[0] == " " and text[start - 1].isalnum():
                continue
            *above, before = _LINE_END.split(text[max(0, start - _REACH) : start])
            after, *below = _LINE_END.split(text[end : end + _REACH])
            line_ends = len(_LINE_END.findall(gap[0]))
            if (
                line_ends > 1
                or "\u2029" in gap[0]
                or _ends_sentence(before, after)
                or (line_ends == 1 and not _is_wrap(before, after, [*above[-1:], *below[:1]]))
            ):
                yield start


def _ends_sentence(before: str, after: str) -> bool:
    if not _STOP.search(before) or not _SENTENCE_START.match(after):
        return False
    if _TITLE_END.search(before) or _LIST_NUMBER_END.search(before):
        return False
    # "U.S. Army" and "Yahoo! Japan" go on; "in the U.S. The next day" does not.
    if _ABBREVIATION_END.search(before) or _EXCLAIMED_NAME_END.search(before):
        return bool(_COMMON_START.match(after))
    return True


def _is_wrap(line: str, next_line: str, around: list[str]) -> bool:
    """Whether one line end lies inside a sentence, and not after a heading or a list item."""
    if _BULLET.match(next_line):
        return False
    if next_line[:1].islower():
        return bool(_ABBREVIATION_END.search(line) or not _STOP.search(line))
    if not any(end.search(line) for end in (_OPEN_END, _ABBREVIATION_END, _NAME_TAIL)):
        return False
    if line[-1].isdigit() and any(other[-1:].isdigit() for other in (next_line, *around)):
        return False  # A column of figures.
    if _HEADING.fullmatch(line) and next_line[-1:].isdigit():
        return False
    if _STOP.search(next_line) or _TITLE_END.search(line) or line.rfind("(") > line.rfind(")"):
        return True
    if _is_list([line, next_line], around):
        return False
    return bool(_PROSE.search(line) or _PROSE.search(next_line) or _runs_on(line, next_line))


def _runs_on(line: str, next_line: str) -> bool:
    """Whether names with commas run on. Rows such as "Paris, France" have as many commas each."""
    first, second = line.count(", "), next_line.count(", ")
    return first > 2 or (0 < first != second and first + second > 1)


def _is_list(lines: list[str], around: list[str]) -> bool:
    """Whether the lines are names, one to a line. With "of" or "van", it takes a third line."""
    if all(_CASELESS_NAME_LINE.fullmatch(line.strip()) for line in lines):
        return True
    third = any(_NAME_LINE.fullmatch(other.strip()) or other.endswith(":") for other in around)
    return third and all(_NAME_LINE.fullmatch(line.strip()) for line in lines)


_RULES: dict[SentenceRule, Callable[[str], Iterator[int]]] = {"prose/1": _prose_cuts}
