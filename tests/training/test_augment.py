from hypothesis import given, settings
from hypothesis import strategies as st

from surespan import Example, Span
from surespan.corpus import read_corpus
from surespan.training.augment import replace_mentions
from tests.support import DEV

EXAMPLES = read_corpus(DEV).examples


def mentions(example):
    return [(example.text[span.start : span.end], span.label) for span in example.entities]


def frame(example):
    text = example.text
    for span in reversed(example.entities):
        text = f"{text[: span.start]}<{span.label}>{text[span.end :]}"
    return text


@settings(max_examples=30)
@given(st.floats(0.01, 1), st.floats(1, 4), st.integers(0, 99))
def test_new_examples_are_old_frames_with_other_mentions_of_the_label(rate, size, seed):
    grown = replace_mentions(EXAMPLES, rate=rate, size=size, seed=seed)
    assert abs(len(grown) - size * len(EXAMPLES)) <= 0.51
    assert grown[: len(EXAMPLES)] == EXAMPLES
    known = {mention for example in EXAMPLES for mention in mentions(example)}
    originals = {frame(example): example for example in EXAMPLES}
    for example in grown[len(EXAMPLES) :]:
        assert set(mentions(example)) <= known
        assert example.text != originals[frame(example)].text


def test_the_seed_decides_the_result():
    first, again, other = (replace_mentions(EXAMPLES, rate=0.5, size=2, seed=s) for s in (1, 1, 2))
    assert first == again != other


def test_unspaced_text_at_rate_one():
    examples = [Example(f"{name}へ", (Span(0, len(name), "L"),)) for name in ("東京", "北海道")]
    assert set(replace_mentions(examples, rate=1, size=2, seed=0)[2:]) == set(examples)


def test_nothing_to_exchange_is_reported(caplog):
    examples = [Example("Rio", (Span(0, 3, "LOC"),))] * 2
    assert replace_mentions(examples, rate=1, size=2, seed=0) == examples
    assert "adds nothing" in caplog.text
