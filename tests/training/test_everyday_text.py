"""The generated and the written text that the built-in models learn from."""

import random
import re
from collections import Counter
from itertools import chain

import pytest

from recipes.builtin.corpora import FURTHER_TEXTS, with_labelled_tags, with_more_capitals
from recipes.builtin.everyday import names
from recipes.builtin.everyday.grammar import LABELS, Writer, read_symbols
from recipes.builtin.written import read_line, written_texts
from surespan import Span
from surespan.artifacts.builtin import manifest_of
from surespan.corpus import Corpus
from surespan.text.words import FINE, split_words


@pytest.fixture(scope="module")
def examples():
    writer = Writer(seed=0)
    everyday = [writer.example() for _ in range(8_000)]
    return everyday + [writer.example("{further_text}") for _ in range(FURTHER_TEXTS)]


def test_the_recipe_gives_the_text_that_the_shipped_models_learnt_from(examples):
    learnt = manifest_of("default").data
    assert Corpus("everyday", examples[:8_000]).fingerprint() == learnt["train 6"]
    assert Corpus("further", examples[8_000:]).fingerprint() == learnt["train 7"]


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
    texts = [example.text for example in chain(examples, *written_texts().values())]
    words = set(re.findall(r"\w+", " ".join(texts).lower()))
    assert {"slack", "priya", "marchetti", "helen"} <= names.words_of_test_cases() - words


def test_held_out_people_are_others():
    seen, held_out = (Writer(seed=0, held_out=flag) for flag in (False, True))
    surnames = [{w.example("{PER:{last}}").text for _ in range(500)} for w in (seen, held_out)]
    assert surnames[0].isdisjoint(surnames[1])


def test_a_written_line_loses_its_marks():
    example = read_line("{PER:Zoë Abara} wrote:¶@{ORG:Fernway}'s in {LOC:東京}")
    assert example.text == "Zoë Abara wrote:\n@Fernway's in 東京"
    assert example.entities == (Span(0, 9, "PER"), Span(18, 25, "ORG"), Span(31, 33, "LOC"))


def test_every_written_line_is_well_marked():
    by_language = written_texts()
    assert len(by_language) == 34
    for example in chain(*by_language.values()):
        assert not re.search("[{}]", example.text), example
        for span in example.entities:
            name = example.text[span.start : span.end]
            assert name == name.strip(), example


@pytest.mark.parametrize(
    ("sign", "labels"), [("@", {"PER", "ORG", None}), ("#", {"PER", "ORG", "LOC", None})]
)
def test_a_tweet_gets_labelled_tags_and_keeps_its_entities(sign, labels):
    rest = f"{sign}Oslo, zz{sign}qq2.com, {sign}1 and Ada"
    tweet = read_line(f"{sign}qq1 met {{LOC:{sign}Oslo}}, zz{sign}qq2.com, {sign}1 and {{PER:Ada}}")
    writer = Writer(seed=0)
    found = set()
    for _ in range(100):
        new = with_labelled_tags(tweet, writer)
        tag, after = new.text.split(" met ")
        assert re.fullmatch(rf"{sign}\w+", tag)
        assert after == rest
        *of_tag, place, person = new.entities
        assert [new.text[span.start : span.end] for span in (place, person)] == ["Oslo", "Ada"]
        assert [(span.start, span.end) for span in of_tag] in ([], [(1, len(tag))])
        found.add(of_tag[0].label if of_tag else None)
    assert found == labels


def test_more_capitals_leave_the_names_and_the_offsets_alone():
    example = read_line("\ufb01rst {PER:van der berg} sold the \xe9tude to {ORG:acme} today")
    rng = random.Random(0)
    copies = [with_more_capitals(example, rng) for _ in range(100)]
    assert {copy.entities for copy in copies} == {example.entities}
    words = {word for copy in copies for word in copy.text.split()}
    assert words - set(example.text.split()) == {"Sold", "\xc9tude", "Today"}
