"""Cutting a sentence into words, the units that get a tag. Words are made of whole graphemes."""

import unicodedata
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import regex

from surespan.text.abbreviations import ABBREVIATION

WordRule = Literal["fine/1", "treebank/1", "fine/2", "treebank/2", "fine/3"]
# All new work uses these. The older versions are there for stored models.
FINE: WordRule = "fine/3"
TREEBANK: WordRule = "treebank/2"

GRAPHEME = regex.compile(r"\X")
UNSPACED = r"[\p{L}&&[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Tibetan}\p{Line_Break=SA}]]"
_LETTER = rf"[\p{{L}}--{UNSPACED}]"
# Soft hyphens, zero-width spaces and direction marks: a reader sees one word around them.
_HIDDEN = r"\p{Cf}*+"
_WRAP = r"(?:\r\n|\n|\r)[ \t]*+"
_TERMINAL_COLOUR = r"\x1b\[[0-9;]{0,40}[mK]"
_INVISIBLE = r"[\s\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]"


# What treebank/2 parts, and what it leaves whole.
# "Carter1" and "Novak2,3", but not "MI5".
_FOOTNOTE = r"(?<=\p{L}\p{Ll}{2})\d{1,2}(?:,\d{1,2}){0,5}(?![\p{L}\p{N}\p{M}@_])"
_MAIL_ADDRESS = r"[a-zA-Z\d][a-zA-Z\d_.+\-]{0,63}+@(?:[a-zA-Z\d\-]{1,63}+\.){1,4}[a-zA-Z]{2,24}+"
# A stop joins only the parts of a domain or of a file's name. Some countries' codes are words too.
_GLUED_STOP = (
    r"\.(?=[a-z]{2})(?!(?:com|org|net|edu|gov|mil|int|info|biz|app|dev"
    r"|pdf|docx?|xlsx?|pptx?|txt|csv|html?|jpg|png|zip|exe"
    r"|(?!a[mnst]|b[ey]|[dgnst]o|[hmw]e|i[fnst]|my|o[fknr]|u[ps])[a-z]{2})\b)"
)
# "ex-Siemens", but not "al-Assad" or "anti-Soviet", which treebanks tag as one word.
_HYPHEN_BEFORE_NAME = (
    r"(?<=(?<![\p{L}\p{N}\-])\p{Ll}{2,30})"
    r"(?<!\b(?:a[dlrz]|e[ln]|u[lr]|anti|pro|post|pre|mid|neo|pan))-\p{Lu}|(?<=\b(?i:ex))-"
)
# "Carter-and", but not "Ki-moon", "Chicago-based" or "Stratford-upon-Avon".
_HYPHEN_AFTER_NAME = (
    r"(?<=\p{Lu}\p{L}{1,30})-(?!(?:based|bound|style|built|backed|owned|ruled|controlled|sponsored"
    r"|dominated|listed|registered|speaking)\b)"
    r"(?:\p{Ll}{5,}|a|and|but|or|the|she|it|we|you|they|who|is|was|has|had|will|to|for|from|with"
    r"|at|as|if|my|our|his|her|that|this|then|when|not|now|just|said|last)\b(?!-)"
)
# The halves of "Switzer-\nland" are joined later, if they make a word.
_GLUED = rf"{_GLUED_STOP}|{_HYPHEN_BEFORE_NAME}|{_HYPHEN_AFTER_NAME}|-{_WRAP}\p{{Ll}}"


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


def _treebank(*, unglued: bool) -> regex.Pattern[str]:
    """Compile the rule. `unglued` parts the words that a writer only left no space between."""
    apostrophe = "['’ʼ]"
    alphanumeric = rf"[[{_LETTER}\p{{Nd}}]--ʼ]"
    end = rf"(?!{alphanumeric}|\p{{M}})"
    clitic = rf"(?i:{apostrophe}(?:s|re|ve|ll|d|m)|n{apostrophe}t){end}"
    ends_run = clitic
    whole_words = [r"(?:https?://|www\.)[!#-&*-;=?-Z_a-z~]*[0-9A-Za-z/]"]
    if unglued:
        ends_run += f"|{_FOOTNOTE}"
        whole_words += [_MAIL_ADDRESS, _FOOTNOTE]
    run = _run_of(rf"(?!{ends_run}){alphanumeric}")
    initial = rf"(?={_LETTER})\X"
    dotted = rf"(?:{initial}\.){{2,8}}(?!{alphanumeric})|(?:{initial}\.){{1,8}}{initial}{end}"
    joint = (
        rf"[\-‐‑](?:{_WRAP})?|[&@_]|(?!{clitic}){apostrophe}"
        r"|(?<=\d)[.,:/](?=\d)|\.(?=[a-z]{2})"
    )
    abbreviation = rf"{ABBREVIATION}|(?=\p{{Lu}})\X"
    if unglued:
        abbreviation += rf"|{ABBREVIATION.lower()}|[a-z]"
        joint = rf"(?=[\p{{P}}ʼ])(?!{_GLUED})(?:{joint})"
    # A sentence's own full stop is a word, even after "Inc" or an initial.
    goes_on = r"""(?![\s"'”’)]*+\Z)"""
    return _compile(
        *whole_words,
        clitic,
        rf"(?:{abbreviation})\.(?!{initial}(?:\.|{end})|[a-z]){goes_on}",
        r"\d{1,3}\.(?=\s)(?<=\A\s*\d+\.)",
        r"[A-Z]{1,2}\$",
        rf"(?:{dotted}|{run})(?:(?:{joint})(?:{dotted}|{run}))*+",
        r"-{2,}+|\.{2,}+",
    )


# The "S." of "U.S." at a sentence's end, whose stop a model would otherwise give to the sentence.
_LAST_INITIAL = r"""(?<=(?<![\p{L}\p{N}])[A-Z]\.)[A-Z]\.(?=[\s"'”’)]*+\Z)"""
# A literal "\n" is no part of the name after it.
_ESCAPE = r"\\[nrt](?=[A-Z])"
_FINE = _compile(_run_of(_LETTER), _run_of(r"\p{Nd}"))
# From version 2 on, they also read character references and broken words, as `plain.py` describes.
_RULES: dict[WordRule, regex.Pattern[str]] = {
    "fine/1": _FINE,
    "fine/2": _FINE,
    "fine/3": _compile(_LAST_INITIAL, _ESCAPE, _run_of(rf"[{_LETTER}--ʼ]"), _run_of(r"\p{Nd}")),
    "treebank/1": _treebank(unglued=False),
    "treebank/2": _treebank(unglued=True),
}
_REST_OF_GRAPHEME = regex.compile(r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]")
# The two joiners change how Persian, Indic scripts and emoji are written, so they stay.
_UNSEEN = regex.compile(r"(?V1)[[\s\p{Cf}\p{Cs}]--[\u200c\u200d]]")
_LONGEST_UNSORTED = 200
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
        start = match.start()
        goes_on = words and words[-1].end == start and _REST_OF_GRAPHEME.match(sentence, start)
        # Version 1 ends a web address before the variation selector of its last digit.
        if match.lastgroup is None and (rule.endswith("/1") or not goes_on):
            continue
        # A few Indic letters form one grapheme with whatever follows, even a space.
        end = start + len(match[0].rstrip())
        if goes_on:
            words[-1] = Word(words[-1].start, end, words[-1].unspaced)
        else:
            words.append(Word(start, end, match.lastgroup == "unspaced"))
    return words


def spelling(word: str) -> str:
    """Spell a word as the tokenizer gets it: composed, with plain quotes and nothing hidden."""
    if word.isascii() and word.isalnum():
        return word
    return normalized("NFC", _UNSEEN.sub("", word)).translate(_PLAIN_PUNCTUATION)


def normalized(form: Literal["NFC", "NFKC"], word: str) -> str:
    """Normalise a word. `unicodedata` would take quadratic time to sort its combining marks."""
    if len(word) > _LONGEST_UNSORTED and not word.isascii():
        parted: Literal["NFD", "NFKD"] = "NFD" if form == "NFC" else "NFKD"
        decomposed = "".join(unicodedata.normalize(parted, character) for character in word)
        runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
        word = "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
    return unicodedata.normalize(form, word)
