import numpy as np
import pytest

from surespan import Example, Extractor, InputError, Span
from surespan.calibration.labels import fit_labels
from surespan.calibration.preset import with_preset
from surespan.calibration.temperature import solve_temperature, tune_temperature
from surespan.confidence import log_softmax
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import evaluate
from tests.support import DEV, spans
from tests.support.outcomes import count_rows

CORPUS = read_corpus(DEV)


def labelled_by(extractor):
    found = spans(extractor.extract(CORPUS.texts))
    return Corpus(
        "model-labelled", [Example(t, tuple(s)) for t, s in zip(CORPUS.texts, found, strict=True)]
    )


@pytest.mark.parametrize("truth", [0.5, 2.5])
def test_the_search_recovers_a_known_temperature(truth, full_temperature_trials, monkeypatch):
    monkeypatch.setattr("surespan.calibration.temperature.TRIALS", full_temperature_trials)
    rng = np.random.default_rng(0)
    logits = rng.normal(scale=3, size=(20_000, 5)).astype(np.float32)
    tags = (log_softmax(logits, truth) + rng.gumbel(size=logits.shape)).argmax(axis=1)
    tuned = tune_temperature(logits, tags)
    assert tuned == pytest.approx(truth, rel=0.04)
    assert solve_temperature(logits, tags) == pytest.approx(tuned, rel=0.02)


@pytest.mark.parametrize("method", ["temperature", "span"])
def test_logits_are_computed_once_and_spans_do_not_change(on_onnx, monkeypatch, method):
    on_onnx = on_onnx.changed(case_rule=None)
    expected = spans(on_onnx.extract(CORPUS.texts))
    rows = count_rows(on_onnx.backend, monkeypatch)
    fit = fit_labels(on_onnx.changed(calibration={}), CORPUS, method=method)
    assert sum(rows) == len({tuple(row) for row in on_onnx.encode(CORPUS.texts).rows})
    assert fit.extractor.manifest.calibration.method == method
    assert fit.extractor.manifest.calibration.temperature > 1
    assert fit.after.ece < fit.before.ece
    assert spans(fit.extractor.extract(CORPUS.texts)) == expected


@pytest.mark.parametrize(("rule", "scheme"), [("fine/3", "iob1"), ("treebank/2", "iob2")])
def test_the_rules_that_suit_the_data_are_chosen(checkpoint, rule, scheme):
    extractor = Extractor.load(checkpoint)
    corpus = labelled_by(extractor.changed(word_rule=rule, scheme=scheme))
    chosen = fit_labels(extractor, corpus, method="none", choose_rules=True).extractor.manifest
    assert (chosen.word_rule, chosen.scheme) == (rule, scheme)


def test_data_with_no_mistake_leaves_the_calibration_as_it_was(on_onnx, caplog):
    def decoded_freely(example):
        [scored] = on_onnx.score([example.text])
        tags = on_onnx.head.targets(example.text, scored.sentences, example.entities).tags
        return all((a.argmax(axis=1) == b).all() for a, b in zip(scored.logits, tags, strict=True))

    flawless = Corpus("easy", list(filter(decoded_freely, labelled_by(on_onnx).examples)))
    assert fit_labels(on_onnx, flawless).extractor.manifest == on_onnx.manifest
    assert "left as it was: the model finds" in caplog.text
    assert "0 wrong" in caplog.text


@pytest.mark.parametrize(
    ("texts", "message"), [(3, "left as it was"), (12, "from the span calibrator to temperature")]
)
def test_little_data_falls_back_and_says_so(on_onnx, caplog, texts, message):
    few = Corpus("few", CORPUS.examples[:texts])
    fit = fit_labels(on_onnx.changed(calibration={}), few, method="span")
    assert fit.extractor.manifest.calibration.method == ("none" if texts == 3 else "temperature")
    assert message in caplog.text


def test_a_preset_gives_a_run_its_window_and_cannot_change_that_of_a_bundle(on_pytorch, on_onnx):
    preset = on_onnx.manifest.preset()
    assert with_preset(on_onnx.changed(calibration={}), preset).model_id == on_onnx.model_id
    window = preset.window.model_copy(update={"size": preset.window.size - 1})
    narrower = preset.model_copy(update={"window": window})
    assert with_preset(on_pytorch, narrower).manifest.window == window
    with pytest.raises(InputError, match="another window"):
        with_preset(on_onnx, narrower)


def test_an_entity_that_words_cannot_express_is_counted_as_a_miss(on_onnx):
    result = evaluate(on_onnx, Corpus("cut", [Example("Londoners", (Span(0, 6, "LOC"),))]))
    assert (result.inexpressible, result.overall.gold, result.overall.recall) == (1, 1, 0)
