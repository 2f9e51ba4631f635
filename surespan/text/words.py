"""Cutting a sentence into words, the units that get a tag. Words are made of whole graphemes."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

import regex

from surespan.text.abbreviations import ABBREVIATION

WordRule = Literal["fine/1", "treebank/1"]

GRAPHEME = regex.compile(r"\X")
UNSPACED = r"[\p{L}&&[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Tibetan}\p{Line_Break=SA}]]"
_LETTER = rf"[\p{{L}}--{UNSPACED}]"
# Soft hyphens, zero-width spaces and direction marks: a reader sees one word around them.
_HIDDEN = r"\p{Cf}*+"
_WRAP = r"(?:\r\n|\n|\r)[ \t]*+"
_TERMINAL_COLOUR = r"\x1b\[[0-9;]{0,40}[mK]"
_INVISIBLE = r"[\s\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]"


def _run_of(first_character: str) -> str:
    grapheme = rf"(?={first_character})\X"
    return rf"{grapheme}(?:(?:\xad{_WRAP}|{_HIDDEN}){grapheme})*+"


def _compile(*words: str) -> regex.Pattern[str]:
    # Flags are spelt out because \X counts back to the start of a run of them, in quadratic time.
    alternatives = "|".join([*words, r"\p{Regional_Indicator}{1,2}"])
    return regex.compile(
        rf"{_TERMINAL_COLOUR}|(?={_INVISIBLE})\X"
        rf"|(?P<unspaced>{_run_of(UNSPACED)})|(?P<word>{alternatives}|\X)",
        regex.VERSION1,
    )


def _treebank() -> regex.Pattern[str]:
    apostrophe = "['’ʼ]"
    alphanumeric = rf"[[{_LETTER}\p{{Nd}}]--ʼ]"
    end = rf"(?!{alphanumeric}|\p{{M}})"
    clitic = rf"(?i:{apostrophe}(?:s|re|ve|ll|d|m)|n{apostrophe}t){end}"
    run = _run_of(rf"(?!{clitic}){alphanumeric}")
    initial = rf"(?={_LETTER})\X"
    dotted = rf"(?:{initial}\.){{2,8}}(?!{alphanumeric})|(?:{initial}\.){{1,8}}{initial}{end}"
    joint = (
        rf"[\-‐‑](?:{_WRAP})?|[&@_]|(?!{clitic}){apostrophe}"
        r"|(?<=\d)[.,:/](?=\d)|\.(?=[a-z]{2})"
    )
    # A sentence's own full stop is a word, even after "Inc" or an initial.
    goes_on = r"""(?![\s"'”’)]*+\Z)"""
    return _compile(
        r"(?:https?://|www\.)[!#-&*-;=?-Z_a-z~]*[0-9A-Za-z/]",
        clitic,
        rf"(?:{ABBREVIATION}|(?=\p{{Lu}})\X)\.(?!{initial}(?:\.|{end})|[a-z]){goes_on}",
        r"\d{1,3}\.(?=\s)(?<=\A\s*\d+\.)",
        r"[A-Z]{1,2}\$",
        rf"(?:{dotted}|{run})(?:(?:{joint})(?:{dotted}|{run}))*+",
        r"-{2,}+|\.{2,}+",
    )


_RULES: dict[WordRule, regex.Pattern[str]] = {
    "fine/1": _compile(_run_of(_LETTER), _run_of(r"\p{Nd}")),
    "treebank/1": _treebank(),
}
_REST_OF_GRAPHEME = regex.compile(r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]")
# The two joiners change how Persian, Indic scripts and emoji are written, so they stay.
_UNSEEN = regex.compile(r"(?V1)[[\s\p{Cf}\p{Cs}]--[\u200c\u200d]]")
_PLAIN_PUNCTUATION = str.maketrans("‘’ʼ“”„‐‑", "'''\"\"\"--")


@dataclass(frozen=True, slots=True)
class Word:
    """Where a word lies. An `unspaced` one is a run that the tokenizer's pieces will divide."""

    start: int
    end: int
    unspaced: bool = False


def split_words(sentence: str, rule: WordRule) -> list[Word]:
    """Cut a sentence into words, which hold every visible character."""
    words: list[Word] = []
    for match in _RULES[rule].finditer(sentence):
        if match.lastgroup is None:
            continue
        start = match.start()
        # A few Indic letters form one grapheme with whatever follows, even a space.
        end = start + len(match[0].rstrip())
        if words and words[-1].end == start and _REST_OF_GRAPHEME.match(sentence, start):
            words[-1] = Word(words[-1].start, end, words[-1].unspaced)
        else:
            words.append(Word(start, end, match.lastgroup == "unspaced"))
    return words


def spelling(word: str) -> str:
    """The word as the tokenizer gets it: composed, with plain quotes and nothing hidden."""
    return unicodedata.normalize("NFC", _UNSEEN.sub("", word)).translate(_PLAIN_PUNCTUATION)
