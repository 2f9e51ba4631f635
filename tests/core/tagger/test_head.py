import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import InputError, Span
from surespan.confidence import Calibration
from surespan.heads.base import IGNORED
from surespan.heads.tagger import Tagger
from surespan.tags import model_labels, possible_schemes
from tests.support.texts import candidates, sentence_at


def names(prefixes):
    return ["O", *(f"{prefix}-{label}" for label in ("PER", "LOC") for prefix in prefixes)]


def sentence_of(text, start=0, end=None, borders=()):
    words = re.compile(r"\S+").finditer(text, start, end or len(text))
    places = [word.span() for word in words]
    return sentence_at(text, places, borders=borders)


def decode(tags, scheme, text, wanted):
    """`wanted` gives each word's logits by tag; the others are zero."""
    logits = np.array([[row.get(tag, 0) for tag in tags] for row in wanted], dtype=np.float32)
    return list(candidates(Tagger(tags, scheme), text, sentence_of(text), logits))


TEXT = "Ann Lee Bo saw Rio de Janeiro"
SPANS = [Span(0, 7, "PER"), Span(8, 10, "PER"), Span(15, 29, "LOC")]


@pytest.mark.parametrize(
    ("prefixes", "scheme", "tagged"),
    [
        ("BI", "iob2", "B-PER I-PER B-PER O B-LOC I-LOC I-LOC"),
        ("BI", "iob1", "I-PER I-PER B-PER O I-LOC I-LOC I-LOC"),
        ("BIES", "iobes", "B-PER E-PER S-PER O B-LOC I-LOC E-LOC"),
        ("BILU", "iobes", "B-PER L-PER U-PER O B-LOC I-LOC L-LOC"),
    ],
)
def test_each_scheme_both_ways(prefixes, scheme, tagged):
    tags = names(prefixes)
    found = decode(tags, scheme, TEXT, [{tag: 9} for tag in tagged.split()])
    assert [entity.span for entity in found] == SPANS
    [targets] = Tagger(tags, scheme).targets(TEXT, [sentence_of(TEXT)], SPANS).tags
    assert [tags[target] for target in targets] == tagged.split()


@pytest.mark.parametrize("tags", [names("I"), ["O", "PER", "LOC"]])
def test_io_cannot_part_adjacent_entities(tags):
    outside, person, place = ({tag: 9} for tag in tags)
    found = decode(tags, "io", TEXT, [*[person] * 3, outside, *[place] * 3])
    assert [entity.span for entity in found] == [Span(0, 10, "PER"), SPANS[2]]
    assert Tagger(tags, "io").targets(TEXT, [sentence_of(TEXT)], SPANS).inexpressible == [SPANS[1]]


@pytest.mark.parametrize(
    ("prefixes", "scheme"), [("BI", "iob2"), ("BI", "iob1"), ("BIES", "iobes")]
)
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from(["PER", "LOC", None])), min_size=1))
def test_any_spans_survive_being_tagged_and_decoded(prefixes, scheme, runs):
    text, spans = "", []
    for length, label in runs:
        if label:
            spans.append(Span(len(text), len(text) + 2 * length - 1, label))
        text += "w " * length
    tags = names(prefixes)
    [targets] = Tagger(tags, scheme).targets(text, [sentence_of(text)], spans).tags
    found = decode(tags, scheme, text, [{tags[target]: 9} for target in targets])
    assert [entity.span for entity in found] == spans


def test_the_scheme_overrules_a_forbidden_best_tag():
    wanted = [{"B-PER": 5}, {"I-LOC": 4, "I-PER": 3}]
    assert [e.span for e in decode(names("BI"), "iob2", "Ann Lee", wanted)] == [Span(0, 7, "PER")]
    unclosed = [{"B-PER": 5, "S-PER": 4}]
    assert [e.span for e in decode(names("BIES"), "iobes", "Ann", unclosed)] == [Span(0, 3, "PER")]


@pytest.mark.parametrize(
    ("prefixes", "scheme", "tagged"),
    [
        ("BI", "iob2", "B-LOC B-LOC"),
        ("BI", "iob1", "I-LOC I-LOC"),
        ("BIES", "iobes", "S-LOC S-LOC"),
        ("I", "io", "I-LOC I-LOC"),
    ],
)
def test_no_entity_crosses_a_cell(prefixes, scheme, tagged):
    text, tags = "Rio Oslo", names(prefixes)
    tagger, sentence = Tagger(tags, scheme), sentence_of(text, borders=[1])
    apart, whole = [Span(0, 3, "LOC"), Span(4, 8, "LOC")], [Span(0, 8, "LOC")]
    joined = tagger.targets(text, [sentence_of(text)], whole).tags[0]
    logits = 5 * np.eye(len(tags), dtype=np.float32)[joined] + [4 * ("LOC" in tag) for tag in tags]
    assert [found.span for found in candidates(tagger, text, sentence_of(text), logits)] == whole
    assert [found.span for found in candidates(tagger, text, sentence, logits)] == apart
    assert [tags[tag] for tag in tagger.targets(text, [sentence], apart).tags[0]] == tagged.split()
    assert tagger.inexpressible(text, [sentence], whole) == whole


def test_a_filler_output_is_never_decoded():
    found = decode([*names("BI"), "[PAD]"], "iob2", "Ann", [{"[PAD]": 9, "B-PER": 1}])
    assert [entity.span.label for entity in found] == ["PER"]


def test_confidence_is_the_product_of_tag_probabilities_at_the_temperature():
    wanted = [{"B-PER": 2 * math.log(16)}, {"I-PER": 2 * math.log(6)}]
    found = decode(names("BI"), "iob2", "Ann Lee", wanted)
    calibration = Calibration(method="temperature", temperature=2)
    assert calibration.confidence(found) == pytest.approx([16 / 20 * 6 / 10])


def test_punctuation_alone_and_emoji_are_never_entities():
    wanted = [{"B-LOC": 9}, {"I-LOC": 9}, {"B-LOC": 9}, {"I-LOC": 9}, {"B-PER": 9}]
    found = decode(names("BI"), "iob2", '" ! Oslo 😍 🇩🇪', wanted)
    assert [entity.text for entity in found] == ["Oslo"]


@pytest.mark.parametrize(("rule", "expected"), [("fine/1", "Intel ®"), ("treebank/1", "Intel")])
def test_a_trade_mark_sign_joins_an_entity_only_under_the_fine_rule(rule, expected):
    text = "Intel ® " + "x" * 101
    logits = 9 * np.eye(5, dtype=np.float32)[[1, 2, 2]]
    found = candidates(Tagger(names("BI"), "iob2", rule), text, sentence_of(text), logits)
    assert [entity.text for entity in found] == [expected]


def test_spans_that_tags_cannot_express_are_reported_and_not_taught_as_outside():
    text = "Annlee saw Bank of Rio in New York now"
    sentences = [sentence_of(text, 0, 29), sentence_of(text, 29)]
    in_word, nested, crossing = Span(0, 3, "PER"), Span(19, 22, "LOC"), Span(26, 34, "LOC")
    spans = [in_word, Span(11, 22, "PER"), nested, crossing]
    targets = Tagger(names("BI"), "iob2").targets(text, sentences, spans)
    assert targets.inexpressible == [in_word, nested, crossing]
    expected = [[IGNORED, 0, 1, 2, 2, 0, IGNORED], [IGNORED, 0]]
    assert [tags.tolist() for tags in targets.tags] == expected


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (names("BI"), ["iob2", "iob1"]),
        (["O", "I-PER", "I-LOC", "B-LOC"], ["iob1"]),
        (names("BILU"), ["iobes"]),
        (names("I"), ["io"]),
        (["O", "PER"], ["io"]),
    ],
)
def test_schemes_from_tag_names(tags, expected):
    assert possible_schemes(tags) == expected


@pytest.mark.parametrize(
    "tags", [["B_PER", "I_PER"], ["PER-B", "PER-I"], ["b-PER", "i-PER"], ["B-PER", "I-PER", "X"]]
)
def test_other_spellings_of_tags(tags):
    assert (model_labels(["O", *tags]), possible_schemes(["O", *tags])[0]) == (["PER"], "iob2")


def test_a_bare_label_may_look_like_a_tag():
    assert model_labels(["O", "E_MAIL", "PHONE"]) == ["E_MAIL", "PHONE"]


@pytest.mark.parametrize(
    "tags", [["LABEL_0", "LABEL_1"], ["NOUN", "VERB"], names("IE"), ["O", "LOC", "B-PER", "I-PER"]]
)
def test_other_outputs_are_refused(tags):
    with pytest.raises(InputError, match=tags[1]):
        possible_schemes(tags)
