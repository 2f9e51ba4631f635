import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from surespan import Span
from surespan.confidence import Calibration
from surespan.heads.base import IGNORED
from surespan.heads.mrc import BREAK, END, LONGEST_ENTITY, OUTPUTS, START, WIDTH, Mrc, pairs_of
from surespan.text.words import split_words
from tests.support.nested import marked
from tests.support.texts import awkward_texts, candidates, sentence_at

HEAD = Mrc(["LOC", "ORG"])


def sentence_of(text):
    words = [(word.start, word.end) for word in split_words(text, "fine/1")]
    return sentence_at(text, words)


def outputs_for(words, starts, ends, pair=3.0):
    """`starts` and `ends` map (label, word) to log odds. Every pair gets the same."""
    logits = np.zeros((2, words, len(OUTPUTS)), dtype=np.float32)
    logits[..., [START, END]], logits[..., BREAK] = -4, -30
    logits[..., OUTPUTS.index("first0" if pair > 0 else "first1")] = abs(pair) * WIDTH**0.5
    for column, given_odds in ((START, starts), (END, ends)):
        for place, odds in given_odds.items():
            logits[(*place, column)] = odds
    return logits


def decode(text, logits):
    return list(candidates(HEAD, text, sentence_of(text), logits.reshape(-1, logits.shape[-1])))


def test_confidence_is_the_product_of_start_end_and_pair_at_one_temperature():
    logits = outputs_for(3, {(1, 0): 2, (0, 2): 1}, {(1, 2): 1.5, (0, 2): 4})
    found = decode("Bank of Kenya", logits)
    assert [candidate.span for candidate in found] == [Span(0, 13, "ORG"), Span(8, 13, "LOC")]
    calibration = Calibration(method="temperature", temperature=2)
    expected = expit(np.array([[2, 1.5, 3], [1, 4, 3]]) / 2).prod(axis=1)
    assert calibration.confidence(found) == pytest.approx(expected)


@pytest.mark.parametrize("weak", ["start", "end", "pair"])
def test_all_three_must_pass_one_half(weak):
    start, end, pair = (-0.1 if name == weak else 9 for name in ("start", "end", "pair"))
    assert not decode("Oslo", outputs_for(1, {(0, 0): start}, {(0, 0): end}, pair))


def test_a_break_parts_two_entities_of_one_label():
    edges = {(0, 0): 5, (0, 1): 5}
    logits = outputs_for(2, edges, edges)
    assert [c.text for c in decode("Lima Peru", logits)] == ["Lima", "Lima Peru", "Peru"]
    logits[0, 1, BREAK] = 4
    assert [c.text for c in decode("Lima Peru", logits)] == ["Lima", "Peru"]


def test_passes_are_averaged_as_probabilities():
    passes = [outputs_for(1, {(0, 0): s}, {(0, 0): 2}, p)[:, 0] for s, p in [(4, 5), (-1, -0.5)]]
    expected = expit([4, -1]).mean() * expit(2) * expit([5, -0.5]).mean()
    assert Calibration().confidence(decode("Oslo", HEAD.average(passes))) == pytest.approx(expected)


@given(st.integers(0, 2**32), st.integers(0, 150), st.floats(0, 1))
def test_pairs_are_all_those_of_a_start_and_a_near_end(seed, words, share):
    starts, ends = np.random.default_rng(seed).random((2, words)) < share
    marks = [(a, b) for a in np.flatnonzero(starts) for b in np.flatnonzero(ends)]
    expected = [(a, b) for a, b in marks if 0 <= b - a < LONGEST_ENTITY]
    assert list(zip(*pairs_of(starts, ends), strict=True)) == expected


@given(awkward_texts, st.integers(0, 2**32))
def test_whatever_is_decoded_can_be_learnt_and_the_reverse(text, seed):
    sentence = sentence_of(text)
    if not (words := sentence.words[:6]):
        return
    text, sentence = text[: words[-1][1]], sentence_at(text, words)
    rng = np.random.default_rng(seed)
    edges = {(label, word): rng.uniform(0.1, 9) for label in (0, 1) for word in range(len(words))}
    logits = outputs_for(len(words), edges, edges).reshape(-1, len(OUTPUTS))
    found = [candidate.span for candidate in candidates(HEAD, text, sentence, logits)]
    every = [
        Span(a, b, name) for a, _ in words for _, b in words if a < b for name in ("LOC", "ORG")
    ]
    assert found == sorted(set(every) - set(HEAD.inexpressible(text, [sentence], every)))


def test_an_inexpressible_entity_is_ignored_for_its_own_label_alone():
    example = marked("[ORG [LOC London]ers Club] won")
    [answers], lost = HEAD.targets(example.text, [sentence_of(example.text)], example.entities)
    assert lost == [Span(0, 6, "LOC")]
    assert answers.edges.tolist() == [[[IGNORED] * 2, [0, 0], [0, 0]], [[1, 0], [0, 1], [0, 0]]]
    assert answers.pairs == [set(), {(0, 1)}]


def test_a_temperature_is_fitted_to_the_judged_labels_alone():
    example = marked("[LOC Lima] Peru")
    logits = outputs_for(2, {(0, 0): 1}, {(0, 1): 2}).reshape(-1, len(OUTPUTS))
    sentences = [sentence_of(example.text)]
    [(odds, truth)] = HEAD.temperature_targets(
        example.text, sentences, [logits], example.entities, ["LOC"]
    )
    assert odds[:, 1] == pytest.approx([1, -4, -4, 2, 3, 3])
    assert truth.tolist() == [1, 1, 0, 0, 1, 0]


def test_no_entity_crosses_a_cell():
    text, logits = "Rio Oslo", outputs_for(2, {(0, 0): 9, (0, 1): 9}, {(0, 0): 9, (0, 1): 9})
    row = sentence_at(text, [(0, 3), (4, 8)], borders=[1])
    assert [found.text for found in decode(text, logits)] == ["Rio", "Rio Oslo", "Oslo"]
    assert [c.text for c in candidates(HEAD, text, row, logits.reshape(4, -1))] == ["Rio", "Oslo"]
    assert HEAD.inexpressible(text, [row], [Span(0, 8, "LOC")]) == [Span(0, 8, "LOC")]
