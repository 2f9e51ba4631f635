from collections import Counter, defaultdict
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from surespan import Extractor
from surespan.confidence import Threshold
from surespan.corpus import read_corpus
from surespan.eval.metrics import judge
from surespan.heads.tagger import Tagger
from surespan.pipelines.calibrate import calibrate
from surespan.tags import OUTSIDE, may_follow, read_model_tags
from surespan.text.batch import WordBatch
from tests.support import DEV, RELEASED, TRAIN
from tests.support.texts import candidates, sentence_at

TEXTS = read_corpus(DEV).texts


def words(count):
    return "Ab " * count, [(3 * at, 3 * at + 2) for at in range(count)]


def by_counting(tagger, names, scheme, logits):
    """Each span's probability, from every allowed sequence and the spans that it decodes to."""
    tags, shares = read_model_tags(names), softmax(logits.astype(np.float64), axis=1)
    text, places = words(len(logits))
    weights, whole = defaultdict(float), 0
    for path in product(range(len(names)), repeat=len(logits)):
        pairs = pairwise([OUTSIDE, *(tags[tag] for tag in path), OUTSIDE])
        if all(may_follow(a, b, scheme) for a, b in pairs):
            weight = shares[range(len(path)), path].prod()
            whole += weight
            certain = 50 * np.eye(len(names), dtype=np.float32)[list(path)]
            for found in candidates(tagger, text, sentence_at(text, places), certain):
                span = found.span
                weights[span.start // 3, span.end // 3 + 1, span.label] += weight
    return {span: weight / whole for span, weight in weights.items()}


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 3), min_size=1, max_size=2))
@pytest.mark.parametrize(
    ("prefixes", "scheme"), [("BI", "iob2"), ("BI", "iob1"), ("BIES", "iobes"), ("I", "io")]
)
def test_probabilities_are_the_sums_over_all_allowed_sequences(prefixes, scheme, seed, lengths):
    names = ["O", *(f"{prefix}-{label}" for label in ("PER", "LOC") for prefix in prefixes)]
    tagger, rng = Tagger(names, scheme), np.random.default_rng(seed)
    logits = [rng.normal(0, 2, (count, len(names))).astype(np.float32) for count in lengths]
    batch = WordBatch([(text, [sentence_at(text, places)]) for text, places in map(words, lengths)])
    expected, of_words, before = {}, np.zeros(sum(lengths)), 0
    for of_sentence in logits:
        for (first, stop, label), share in by_counting(
            tagger, names, scheme, of_sentence / 2
        ).items():
            of_words[before + first : before + stop] += share * (label == "PER")
            if share >= 0.01:
                expected[before + first, before + stop, label] = share
        before += len(of_sentence)

    *spans, shares = tagger.likely_spans(batch, logits, 2, 0.01)
    found = dict(zip(zip(*spans, strict=True), shares, strict=True))
    assert found == pytest.approx(expected, abs=1e-5)
    likely = tagger.likely_words(batch, logits, ["PER"], 2, 0)
    assert likely.probability == pytest.approx(of_words, abs=1e-5)


@pytest.fixture(params=["tagger", "mrc"])
def extractor(request, on_onnx):
    return on_onnx if request.param == "tagger" else Extractor.load(RELEASED / "mrc-bundle")


def test_they_come_beside_the_same_entities_and_are_bounded(extractor):
    texts = [*TEXTS, "", " ".join(TEXTS).replace(".", "")]
    found = extractor.extract(texts, near_misses=True)
    assert [[e for e in entities if not e.near_miss] for entities in found] == extractor.extract(
        texts
    )
    assert sum(entity.near_miss for entities in found for entity in entities) > 20
    for text, entities in zip(texts, found, strict=True):
        assert len({entity.span for entity in entities}) == len(entities)
        assert [entity.start for entity in entities] == sorted(entity.start for entity in entities)
        assert all(text[e.start : e.end] == e.text and 0 <= e.confidence <= 1 for e in entities)
        assert max(Counter(e.start for e in entities if e.near_miss).values(), default=0) <= 3
        assert all(("near_miss" in entity.as_dict()) == entity.near_miss for entity in entities)


def test_they_do_not_depend_on_the_batch(extractor):
    scored = extractor.score(TEXTS)
    query = extractor.selector(None, None, near_misses=True).query
    together = extractor.decoder.decode(scored, query)
    assert together == [extractor.decoder.decode([item], query)[0] for item in scored]


def test_nothing_is_computed_for_them_unless_they_are_asked_for(on_onnx, monkeypatch):
    monkeypatch.delattr("surespan.heads.tagger.Marginals")
    assert any(on_onnx.extract(TEXTS))
    with pytest.raises(NameError):
        on_onnx.extract(TEXTS, near_misses=True)


def test_a_callers_threshold_hides_them_and_a_stored_one_adds_to_them(on_onnx):
    every = on_onnx.extract(TEXTS, near_misses=True)
    kept = [[entity for entity in entities if entity.confidence >= 0.3] for entities in every]
    assert on_onnx.extract(TEXTS, near_misses=True, threshold=0.3) == kept != every

    by_label = dict.fromkeys(on_onnx.labels, 0.7)
    stored = Threshold(
        target_precision=0.9, confidence_level=0.95, per_label=False, by_label=by_label
    )
    calibration = on_onnx.manifest.calibration.model_copy(update={"threshold": stored})
    strict = on_onnx.changed(calibration=calibration)
    found = strict.extract(TEXTS, near_misses=True)
    assert [{e.span for e in entities} for entities in found] == [
        {e.span for e in entities} for entities in every
    ]
    assert [[e for e in entities if not e.near_miss] for entities in found] == strict.extract(TEXTS)


def test_their_own_calibrator_beats_the_heads_probability_on_other_text(checkpoint, tmp_path):
    fitted = calibrate(checkpoint, data=DEV, out=tmp_path / "run").extractor
    other = read_corpus(TRAIN)

    def ece(extractor):
        found = extractor.extract(other.texts[:200], near_misses=True)
        return (
            judge([[e for e in entities if e.near_miss] for entities in found], other.gold[:200])
            .scores()
            .ece
        )

    assert Extractor.load(tmp_path / "run").manifest.near_misses == fitted.manifest.near_misses
    assert ece(fitted) < ece(fitted.changed(near_misses=None)) / 2
