import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from surespan import Span
from surespan.calibration.methods import fit_method
from surespan.calibration.sample import joined
from surespan.calibration.temperature import solve_temperature
from surespan.confidence import Calibration, SpanModel
from surespan.confidence.candidates import Candidates, Decoded
from surespan.confidence.describe import describe
from surespan.confidence.features import (
    SCORE_FEATURES,
    SURFACE_FEATURES,
    TRAIT_FEATURES,
    Traits,
    span_features,
)
from surespan.heads.tagger import Tagger
from surespan.text.batch import WordBatch
from tests.support.outcomes import sample_with
from tests.support.texts import candidates, sentence_at


def fitted(sample, method="auto"):
    return fit_method(sample, method, fallback=Calibration(), search=solve_temperature)


@pytest.fixture
def ann_lee():
    text = "met Ann Lee 7"
    chances = np.array([[0.9, 0.05, 0.05], [0.1, 0.8, 0.1], [0.3, 0.2, 0.5], [0.6, 0.2, 0.2]])
    sentence = sentence_at(text, [(0, 3), (4, 7), (8, 11), (12, 13)], piece_counts=[1, 1, 2, 1])
    tagger = Tagger(["O", "B-PER", "I-PER"], "iob2")
    return list(candidates(tagger, text, sentence, np.log(chances).astype(np.float32)))


def test_the_features_of_a_worked_example(ann_lee):
    """Stored calibrators depend on these values: a change needs a new version of the features."""
    logs = {"span": 0.4, "not_span": 0.6, "neighbours": 0.54, "not_neighbours": 0.46}
    logs |= {"not_both": 1 - 0.4 * 0.54, "outside": 0.3, "weakest_logit": 0.5}
    logs |= {"log_words": 2, "log_characters": 6, "log_pieces_per_word": 1.5}
    expected = {name: math.log(value) for name, value in logs.items()}
    expected |= {"starts_lower": 0, "capital_beside": 0, "sentence_upper": 0}
    expected |= {"sentence_lower_share": 0.25, "sentence_digit_share": 0.25}
    expected |= {"odds_over_0": 0, "odds_over_2": 0, "odds_over_4": 0}
    found = {name: values[0] for name, values in span_features(ann_lee, 1.0).items()}
    assert found == pytest.approx(expected, abs=1e-6)
    # At this temperature the two words have 64/66 and 25/38.
    sharp = span_features(ann_lee, 0.5)
    assert sharp["odds_over_0"] == pytest.approx([math.log(1600 / (66 * 38 - 1600))])
    assert sharp["odds_over_2"] == [0]


def test_the_traits_of_a_worked_example(ann_lee):
    """As above, for the features that span/2 adds."""
    text = "met Ann Lee 7? ANN LEE, ann lee"
    words = [match.span() for match in re.finditer(r"\w+|\S", text)]
    sentences = [sentence_at(text, words[:5]), sentence_at(text, words[5:], recased=[0])]
    edges = np.array([[1, 5, 8], [3, 7, 10]])
    decoded = Decoded(*edges, ["PER", "PER", "LOC"], Candidates.of(ann_lee * 3).evidence)
    described = describe(
        WordBatch([(text, sentences)]), decoded, np.array([9.0, 12.0]), np.zeros(2, int)
    )
    found = span_features(described, 1.0, usual_familiarity=10)
    odds = math.log(0.4 / 0.6) - 3
    assert {name: found[name].tolist() for name in TRAIT_FEATURES} == {
        "familiarity": [-1, 2, 2],
        "informal": [1, 0, 0],
        "recased_share": [0, 0.5, 0],
        "lower_share": [0, 0, 1],
        "capitals": [0, 1, 0],
        "log_agreeing": [math.log(2), math.log(2), 0],
        "disagreeing_share": pytest.approx([1 / 3, 1 / 3, 2 / 3]),
        "odds": pytest.approx([odds] * 3),
        "odds_by_familiarity": pytest.approx([-odds, 2 * odds, 2 * odds]),
        "odds_if_informal": pytest.approx([odds, 0, 0]),
    }


def test_it_learns_that_one_label_fails_on_unfamiliar_text():
    def sample_and_chance(size, seed):
        sample, chance = sample_with(size, seed=seed)
        rng = np.random.default_rng(seed + 100)
        labels, familiarity = rng.choice(["X", "Y"], size), rng.normal(10, 1, size)
        chance = special.expit(special.logit(chance) + 1.5 * (labels == "Y") * (familiarity - 10))
        candidates = [
            replace(candidate, span=Span(0, 1, str(label)), traits=Traits(familiarity=value))
            for candidate, label, value in zip(sample.candidates, labels, familiarity, strict=True)
        ]
        return replace(sample, candidates=candidates, correct=rng.random(size) < chance), chance

    chosen = fitted(sample_and_chance(4000, 0)[0]).calibration
    fresh, chance = sample_and_chance(2000, 1)
    slopes = chosen.span.label_weights["familiarity"]
    assert slopes["Y"] - slopes["X"] == pytest.approx(1.5, abs=0.4)
    assert np.abs(chosen.confidence(fresh.candidates) - chance).mean() < 0.03


def test_a_small_corpus_counts_as_much_as_a_large_one():
    large, small = sample_with(4000, seed=0)[0], sample_with(400, seed=1)[0]
    wrong = replace(small, correct=np.zeros(400, dtype=bool), document=small.document + 400)
    both = joined([large, wrong], [1, 1])
    confidence = fitted(both, "span").calibration.confidence(large.candidates)
    assert confidence.mean() == pytest.approx(large.correct.mean() / 2, abs=0.03)


def test_a_span_model_adds_to_the_log_odds(ann_lee):
    weights = dict.fromkeys(SCORE_FEATURES + SURFACE_FEATURES, 0.0) | {"log_words": 1.0}
    model = SpanModel(bias=math.log(3), weights=weights, label_biases={"PER": math.log(0.5)})
    odds = 0.4 / 0.6 * 2 * 3 * 0.5
    calibration = Calibration(method="span", features="span/1", span=model)
    assert calibration.confidence(ann_lee) == pytest.approx([odds / (1 + odds)])


def test_it_learns_what_a_temperature_cannot():
    sample, _ = sample_with(4000, seed=0, temperature=1.5, lower_case_penalty=2)
    fresh, chance = sample_with(2000, seed=1, temperature=1.5, lower_case_penalty=2)
    chosen = fitted(sample).calibration
    assert chosen.method == "span"
    assert chosen.span.weights["starts_lower"] == pytest.approx(-2, abs=0.25)
    stored = Calibration.model_validate_json(chosen.model_dump_json())
    assert np.abs(stored.confidence(fresh.candidates) - chance).mean() < 0.02
    plain = fitted(sample, "temperature").calibration
    assert np.abs(plain.confidence(fresh.candidates) - chance).mean() > 0.15


@pytest.mark.parametrize("seed", range(3))
def test_auto_does_no_harm_to_a_calibrated_model(seed):
    chosen = fitted(sample_with(400, seed=seed)[0]).calibration
    fresh, chance = sample_with(2000, seed=9)
    assert np.abs(chosen.confidence(fresh.candidates) - chance).mean() < 0.03


def test_a_held_out_confidence_ignores_the_truth_of_its_own_document():
    sample, _ = sample_with(2000, seed=0, temperature=2)
    in_document = sample.document == 7
    flipped = sample.correct ^ in_document
    other = replace(sample, correct=flipped, word_tags=flipped.astype(int))
    before, after = (fitted(s, "temperature").held_out for s in (sample, other))
    assert (before[in_document] == after[in_document]).all()
    assert (before != after).mean() > 0.5


def test_with_little_data_an_earlier_calibrator_is_adjusted_and_not_thrown_away():
    base = fitted(sample_with(4000, seed=0, lower_case_penalty=2)[0]).calibration
    few, _ = sample_with(80, seed=1, lower_case_penalty=2)
    fresh, chance = sample_with(2000, seed=2, lower_case_penalty=2)
    adjusted = fit_method(few, "auto", fallback=base, base=base).calibration
    errors = [
        np.abs(calibration.confidence(fresh.candidates) - chance).mean()
        for calibration in (adjusted, fitted(few).calibration)
    ]
    assert adjusted != base
    assert errors[0] < errors[1] / 2


def test_a_feature_that_only_recognises_a_corpus_gets_no_weight():
    """Each corpus has its own share of digits, which says nothing of how hard another is."""
    digits = SURFACE_FEATURES.index("sentence_digit_share")
    parts = []
    for seed, (share, temperature) in enumerate([(0, 1), (0.7, 4), (1, 1.5)]):
        sample, _ = sample_with(1_500, seed=seed, temperature=temperature, lower_case_penalty=2)
        marked = []
        for candidate in sample.candidates:
            surface = (*candidate.surface[:digits], share, *candidate.surface[digits + 1 :])
            marked.append(replace(candidate, surface=surface))
        document = sample.document + 1_000 * seed
        parts.append(replace(sample, candidates=marked, document=document, word_document=document))
    sample, corpora = joined(parts, [1, 1, 1]), [part.documents for part in parts]
    options = {"fallback": Calibration(), "search": solve_temperature}
    pooled = fit_method(sample, "span", **options).calibration.span.weights
    apart = fit_method(sample, "span", corpora=corpora, **options).calibration.span.weights
    assert abs(pooled["sentence_digit_share"]) > 0.1
    assert apart["sentence_digit_share"] == 0
    assert apart["starts_lower"] < -1


def test_a_label_that_only_recognises_a_corpus_gets_no_weight():
    """Each corpus has one label, which says nothing of how hard another with that label is."""
    parts = []
    for seed, (label, temperature) in enumerate([("A", 1), ("B", 4), ("A", 4), ("B", 1.5)]):
        sample, _ = sample_with(1_000, seed=seed, temperature=temperature)
        marked = [replace(each, span=Span(0, 1, label)) for each in sample.candidates]
        document = sample.document + 1_000 * seed
        parts.append(replace(sample, candidates=marked, document=document, word_document=document))
    sample, corpora = joined(parts, [1] * 4), [part.documents for part in parts]
    options = {"fallback": Calibration(), "search": solve_temperature}
    pooled = fit_method(sample, "span", **options).calibration.span
    apart = fit_method(sample, "span", corpora=corpora, **options).calibration.span
    assert pooled.weights_for("A") != pooled.weights_for("B")
    assert apart.weights_for("A") == apart.weights_for("B")
