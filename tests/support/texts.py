"""Awkward text for property tests."""

import numpy as np
from hypothesis import strategies as st

from surespan.confidence.describe import describe
from surespan.text.batch import WordBatch
from surespan.text.encoder import Sentence

FRAGMENTS = [
    *["Maria", "Keller", "U.S.", "St.", "A.", "Jean-Luc", "AT&T", "'s", "’s", "n't", "500mg", "1."],
    *["東京都", "に行く", "ｶﾞ", "。", "กำลัง", "क्षि", "\u0d4e", "\u0600", "한국", "\u1100\u1161"],
    *[
        "e\u0301",
        "\u0301",
        "👍🏽",
        "👩\u200d🚀",
        "🇩🇪",
        "1\ufe0f\u20e3",
        "[SEP]",
        "</s>",
        "http://a.b",
    ],
    *[" ", " ", " ", "\n", "\r\n", "\n\n", "\t", "\xa0", "\u2028", "\u3000"],
    *["\xad", "\u200b", "\u200d", "\ufeff", "\x00", "\x1c", "\ud800", "\ue000", "\ufffd"],
    *'.,!?-"()&$|',
    *[
        "&amp;",
        "&nbsp;",
        "&#769;",
        "&#x6771;",
        "&bogus;",
        "  ",
        "ex-",
        "- ",
        "the",
        "PARIS",
        "ß",
        "İ",
    ],
]
awkward_texts = st.lists(st.sampled_from(FRAGMENTS) | st.characters(), max_size=40).map("".join)


def sentence_at(text, words, *, piece_counts=None, recased=(), borders=()):
    """A sentence with these words of a text, for a test that gives the logits itself."""
    return Sentence(
        starts=[start for start, _ in words],
        written=[text[start:end] for start, end in words],
        piece_counts=piece_counts or [1] * len(words),
        windows=[],
        spellings=[text[start:end] for start, end in words],
        recased=[index in recased for index in range(len(words))],
        borders=list(borders),
    )


def candidates(head, text, sentence, logits):
    batch = WordBatch([(text, [sentence])])
    found = head.decode(batch, [logits])
    if not found:
        return []
    return list(describe(batch, found, head.familiarity(batch, [logits]), np.zeros(1, int)))
