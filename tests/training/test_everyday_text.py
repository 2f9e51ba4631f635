"""The generated text that the built-in models learn from."""

import re
from collections import Counter

import pytest

from recipes.builtin.everyday import names
from recipes.builtin.everyday.grammar import LABELS, Writer, read_symbols
from surespan.artifacts.builtin import manifest_of
from surespan.corpus import Corpus
from surespan.text.words import FINE, split_words


@pytest.fixture(scope="module")
def examples():
    writer = Writer(seed=0)
    return [writer.example() for _ in range(8_000)]


def test_the_recipe_gives_the_text_that_the_shipped_models_learnt_from(examples):
    assert Corpus("everyday", examples).fingerprint() == manifest_of("default").data["train 5"]


def test_entities_lie_on_words_and_no_syntax_is_left(examples):
    labels = Counter()
    for example in examples[:1_500]:
        words = split_words(example.text, FINE)
        assert not re.search(r"[¶→%]|\{\w+[:}|]", example.text)
        for span in example.entities:
            labels[span.label] += 1
            assert span.start in {word.start for word in words}, example
            assert span.end in {word.end for word in words}, example
    assert set(labels) == set(LABELS)


def test_every_symbol_can_be_written():
    writer = Writer(seed=1)
    for symbol in read_symbols():
        assert writer.example(f"{{{symbol}}}.").text


def test_no_name_of_the_test_cases_occurs(examples):
    words = set(re.findall(r"\w+", " ".join(example.text for example in examples).lower()))
    assert {"slack", "priya", "marchetti", "helen"} <= names.words_of_test_cases() - words


def test_held_out_people_are_others():
    seen, held_out = (Writer(seed=0, held_out=flag) for flag in (False, True))
    surnames = [{w.example("{PER:{last}}").text for _ in range(500)} for w in (seen, held_out)]
    assert surnames[0].isdisjoint(surnames[1])
