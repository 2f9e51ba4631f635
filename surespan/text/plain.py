"""A sentence's words as a reader sees them, each with its place in the text as it is stored.

Version 2 of the word rules reads HTML's character references (`AT&amp;T`), skips the `>` that
begins a quoted line of mail, and rejoins a word that was broken at a line's end (`Switzer- land`).
"""

import html
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import regex

from surespan.text.memo import Memo
from surespan.text.pieces import PieceTokenizer
from surespan.text.words import WordRule, split_words

CHARACTER_REFERENCE = regex.compile(
    r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
)
_QUOTE_MARKS = regex.compile(r"(?<=[\r\n])>[> ]*+(?=\p{L})")
_BROKEN = regex.compile(r"[-‐]\s{1,80}+(?=\p{Ll})")
# No rule tells one digit from another, so all scores, dates and prices of one shape are cut alike.
_ALL_ZEROS = str.maketrans("123456789", "0" * 9)
_WORDS_BY_SHAPE = {rule: Memo(partial(split_words, rule=rule)) for rule in get_args(WordRule)}


class PlainWord(NamedTuple):
    """Where a word lies in its sentence, and the text that the tokenizer gets for it."""

    start: int
    end: int
    text: str
    unspaced: bool = False


def read_words(sentence: str, rule: WordRule, tokenizer: PieceTokenizer) -> list[PlainWord]:
    """Cut a sentence into words.

    Args:
        sentence: The sentence as it is stored.
        rule: The word rule.
        tokenizer: Its vocabulary decides whether two halves are one broken word.
    """
    if rule.endswith("/1"):
        return _split(sentence, rule)
    if ">" in sentence:
        sentence = _QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), sentence)
    if CHARACTER_REFERENCE.search(sentence):
        plain, place = _unescaped(sentence)
        words = []
        for word in _split(plain, rule):
            start, end = place(word.start), place(word.end)
            # The offsets of an unspaced run's parts are counted in its text.
            text = sentence[start:end] if word.unspaced else word.text
            words.append(PlainWord(start, end, text, word.unspaced))
    else:
        words = _split(sentence, rule)
    if _BROKEN.search(sentence):
        return _rejoin_broken_words(sentence, words, tokenizer)
    return words


def _split(sentence: str, rule: WordRule) -> list[PlainWord]:
    shape = sentence.translate(_ALL_ZEROS)
    words = []
    for word in _WORDS_BY_SHAPE[rule][shape]:
        text = sentence[word.start : word.end]
        words.append(PlainWord(word.start, word.end, text, word.unspaced))
    return words


def _unescaped(sentence: str) -> tuple[str, Callable[[int], int]]:
    """Return the sentence with its references read, and a function from its offsets to the old."""
    ends, shifts = [0], [0]

    def read(reference: regex.Match[str]) -> str:
        character = html.unescape(reference[0])
        if len(character) != 1:
            return reference[0]
        shifts.append(shifts[-1] + len(reference[0]) - 1)
        ends.append(reference.end() - shifts[-1])
        return character

    plain = CHARACTER_REFERENCE.sub(read, sentence)
    return plain, lambda offset: offset + shifts[bisect_right(ends, offset) - 1]


def _rejoin_broken_words(
    sentence: str, words: list[PlainWord], tokenizer: PieceTokenizer
) -> list[PlainWord]:
    """Join the halves of a broken word, where they are more common as one word than as two."""
    joined: list[PlainWord] = []
    for word in words:
        # The word between the two halves is the hyphen.
        if len(joined) > 1 and _are_halves(sentence, joined[-2], word, tokenizer):
            first = joined[-2]
            joined[-2:] = [PlainWord(first.start, word.end, first.text + word.text)]
        else:
            joined.append(word)
    return joined


def _are_halves(
    sentence: str, first: PlainWord, second: PlainWord, tokenizer: PieceTokenizer
) -> bool:
    if first.unspaced or not (first.text.isalpha() and second.text.isalpha()):
        return False
    gap = _BROKEN.match(sentence, first.end)
    if not gap or gap.end() != second.start:
        return False
    apart = tokenizer.rarity(first.text) + tokenizer.rarity(second.text)
    return tokenizer.rarity(first.text + second.text) < apart
