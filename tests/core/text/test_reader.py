"""The shortcuts of the host path give what the plain rules give."""

import json
import re
from functools import cache
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surespan.text import layout, sentences
from surespan.text.memo import Memo
from surespan.text.pieces import PieceTokenizer
from surespan.text.plain import read_words
from surespan.text.reader import WordReader
from surespan.text.words import WordRule, split_words
from tests.support import ROOT, tiny
from tests.support.texts import FRAGMENTS, awkward_texts

MORE = [
    "Inc.",
    "12.",
    "Carter1",
    "land",
    "Switzer-",
    ">",
    "\n>",
    "&quot;",
    "”",
    "'",
    "é",
    "Я",
    ";",
    "x.com",
    *["(", ")", ",", ".", "www", "U", "74", "Hi", "\x1b[0m"],
]
SPACED = st.lists(st.sampled_from(FRAGMENTS + MORE * 3 + [" "] * 40), max_size=25).map("".join)


@cache
def reader(rule):
    return WordReader(rule, PieceTokenizer(tiny.tokenizer_json("wordpiece")))


@pytest.mark.parametrize("rule", get_args(WordRule))
@settings(max_examples=600)
@given(SPACED)
def test_stretch_by_stretch_gives_the_words_of_the_whole_sentence(rule, text):
    tokenizer, expected = reader(rule)._tokenizer, []
    for start, end, spelt, unspaced in read_words(text, rule, tokenizer):
        if unspaced:
            expected += [
                ((start + p.start, start + p.end), p.pieces) for p in tokenizer.divide(spelt)
            ]
        else:
            expected.append(((start, end), tokenizer.pieces(spelt)))
    starts, written, _, pieces = reader(rule).read(text, 0)
    assert all(map(text.startswith, written, starts))
    words = [(at, at + len(word)) for at, word in zip(starts, written, strict=True)]
    assert list(zip(words, pieces, strict=True)) == expected


@settings(max_examples=600)
@given(SPACED)
def test_a_quick_look_misses_no_stop_and_no_cell(text):
    if list(sentences._stops(text)):
        assert sentences.may_stop(text)
    if layout._RULED.search(text) or layout._WIDE_GAP.search(text):
        assert layout._may_part_cells(text)
    if text and layout.is_plain_line(text):
        assert list(layout.layout_breaks(text)) == [layout.Break(len(text))]


@pytest.mark.parametrize("rule", get_args(WordRule))
@settings(max_examples=300)
@given(SPACED)
def test_no_rule_tells_one_digit_from_another(rule, text):
    assert split_words(text, rule) == split_words(re.sub("[0-9]", "0", text), rule)


@pytest.mark.parametrize("lowercase", [False, True])
@given(st.text("abMKeliS019", min_size=1, max_size=120))
def test_word_piece_alone_gives_the_pieces_of_the_whole_tokenizer(lowercase, word):
    tokenizer = bert_tokenizer(lowercase)
    assert tokenizer._word_piece
    assert tokenizer.pieces(word) == tuple(tokenizer._encode(word).ids)


@cache
def bert_tokenizer(lowercase):
    stored = json.loads(tiny.tokenizer_json("wordpiece"))
    stored["normalizer"]["lowercase"] = lowercase
    return PieceTokenizer(json.dumps(stored))


def test_a_memo_holds_neither_long_words_nor_too_many():
    memo = Memo(len)
    assert (memo["x" * 1_000], len(memo)) == (1_000, 0)
    assert sum(memo[str(number)] for number in range(100_000)) == 488_890
    assert len(memo) < 40_000


@settings(max_examples=50)
@given(texts=st.lists(awkward_texts | st.just("Maria Keller met Keller. KELLER left"), max_size=6))
def test_decoding_gives_the_very_same_answer_alone_and_in_a_batch(on_onnx, texts):
    preset = json.loads((ROOT / "recipes" / "bert-base-NER.calibration.json").read_text())
    rules = {"case_rule": "vocabulary/1", "context_rule": "mentions/1"}
    extractor = on_onnx.changed(calibration=preset["calibration"], **rules)
    encoded, rng = extractor.encode(texts), np.random.default_rng(0)
    tags = len(extractor.manifest.tags)
    scored = encoded.scored(rng.normal(0, 3, (len(row), tags)).astype("f") for row in encoded.rows)
    assert extractor.decode_all(scored) == [extractor.decode_all([one])[0] for one in scored]
