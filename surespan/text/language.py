"""Telling when a text is plainly not English. It names no language, and errs towards English."""

import logging
from collections.abc import Iterable
from functools import cache

import regex

logger = logging.getLogger(__name__)

_ENGLISH_WORDS = """
    the of and to in is was for that with on at by it as from are be this have has not you we i
    he she they will said a an or but my your
"""
# Common words of other languages in Latin letters, which English text has only inside names.
_OTHER_WORDS = """
    der das und ist nicht mit von ein eine für auf dem den sich wurde im zu bei nach ich wir
    le les des une est et dans pour sur avec qui que du au nous il
    el los las una por para con del en y se su es la de
    che della di è sono nel gli com não uma em foi ao os da
    het een van niet voor op zijn och att är för på det og er til ikke med av af
    w z się nie na że jest je ve bir için ile bu ja oli și în cu yang dan của và là
"""
_ENGLISH = frozenset(_ENGLISH_WORDS.split())
_OTHER = frozenset(_OTHER_WORDS.split())
_OTHER_SCRIPT = regex.compile(r"(?V1)[\p{L}--\p{Latin}]")
_LETTER = regex.compile(r"\p{L}")
_CHARACTERS_READ = 300
# Two can be the particles of a name, as in "van der Berg".
_FEWEST_WORDS = 3
_FEWEST_LETTERS = 8


def is_plainly_not_english(text: str) -> bool:
    """Judge a text by its start: by its script, or by its commonest words."""
    start = text[:_CHARACTERS_READ]
    if not start.isascii():
        others = len(_OTHER_SCRIPT.findall(start))
        if others >= _FEWEST_LETTERS and 2 * others > len(_LETTER.findall(start)):
            return True
    words = set(start.split())
    others = len(words & _OTHER)
    return others >= _FEWEST_WORDS and others > 2 * len(words & _ENGLISH)


def warn_unless_english(texts: Iterable[str]) -> None:
    """Say, once in a process, that `default` was given text in another language."""
    if any(map(is_plainly_not_english, texts)):
        _warn()


@cache
def _warn() -> None:
    logger.warning(
        "Some of this text is not English, and `default` misses many names in other languages. "
        "The model `multilingual` reads them."
    )
