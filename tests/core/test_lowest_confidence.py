"""The default threshold of the built-in models, here given to a tiny one."""

from itertools import chain
from statistics import median

import pytest

from surespan import Extractor
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.confidence import Threshold
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import evaluate
from surespan.integrations.presidio import SurespanRecognizer
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from tests.support import DEV, TRAIN, confidences
from tests.support.labels import saved

TEXTS = read_corpus(DEV).texts[:30]


@pytest.fixture
def lowest(on_onnx):
    """It drops half of the entities."""
    return median(confidences(on_onnx.extract(TEXTS)))


@pytest.fixture
def strict(on_onnx, lowest):
    return on_onnx.changed(lowest_confidence=dict.fromkeys(on_onnx.labels, lowest))


def with_goal(extractor, by_label):
    goal = Threshold(target_precision=0.9, confidence_level=0.95, per_label=True, by_label=by_label)
    calibration = extractor.manifest.calibration.model_copy(update={"threshold": goal})
    return extractor.changed(calibration=calibration)


def stored_with_lowest_confidence(folder):
    write_manifest(folder, read_manifest(folder).changed(lowest_confidence={"PER": 0.4}))
    return folder


def test_it_is_the_default_threshold_and_part_of_the_model_id(strict, on_onnx, lowest):
    assert strict.extract(TEXTS) == on_onnx.extract(TEXTS, threshold=lowest)
    assert strict.extract(TEXTS, threshold=0) == on_onnx.extract(TEXTS) != strict.extract(TEXTS)
    assert strict.model_id != on_onnx.model_id


def test_what_it_drops_comes_back_as_near_misses(strict, on_onnx, lowest):
    near = [each for each in chain(*strict.extract(TEXTS, near_misses=True)) if each.near_miss]
    dropped = [each for each in chain(*on_onnx.extract(TEXTS)) if each.confidence < lowest]
    assert {each.span for each in near} >= {each.span for each in dropped} != set()


def test_it_leaves_no_name_unmasked(strict, on_onnx):
    assert strict.redact(TEXTS) == on_onnx.redact(TEXTS)
    ours, whole = SurespanRecognizer(strict), SurespanRecognizer(on_onnx)
    for text in TEXTS:
        assert ours.analyze(text, None) == whole.analyze(text, None)


def test_a_precision_goal_replaces_it_for_the_labels_that_have_one(strict, on_onnx, lowest):
    model = with_goal(strict, {"PER": 0.0, "ORG": 1.0})
    assert model.thresholds() == {"PER": 0, "ORG": 1, "LOC": lowest, "MISC": lowest}
    ours = SurespanRecognizer(model)
    goal_alone = SurespanRecognizer(with_goal(on_onnx, {"PER": 0.0, "ORG": 1.0}))
    found = [ours.analyze(text, None) for text in TEXTS]
    assert found == [goal_alone.analyze(text, None) for text in TEXTS]
    assert "ORGANIZATION" not in {result.entity_type for result in chain(*found)}


def test_a_new_calibration_keeps_it(bundle, copy, tmp_path):
    calibrate(stored_with_lowest_confidence(copy(bundle)), data=TRAIN, out=tmp_path / "fitted")
    assert Extractor.load(tmp_path / "fitted").thresholds() == {"PER": 0.4}


def test_a_label_that_is_added_has_none(run, copy, tmp_path):
    start = stored_with_lowest_confidence(copy(run))
    items = saved(tmp_path / "items.jsonl", 40, marked=["ITEM"])
    config = TrainConfig(train=items, model=str(start), out=tmp_path / "grown", steps_per_epoch=1)
    grown = train(config)
    assert "ITEM" in grown.labels
    assert grown.thresholds == {"PER": 0.4}


def test_training_on_all_the_labels_keeps_it(run, copy, tmp_path):
    start = stored_with_lowest_confidence(copy(run))
    config = TrainConfig(train=TRAIN, model=str(start), out=tmp_path / "more", steps_per_epoch=1)
    assert train(config).thresholds == {"PER": 0.4}


def test_mc_dropout_is_scored_without_it(on_pytorch):
    model = on_pytorch.changed(lowest_confidence={"PER": 0.4})
    corpus = Corpus("some", read_corpus(DEV).examples[:20])
    assert evaluate(model, corpus, resamples=0).thresholds == {"PER": 0.4}
    assert evaluate(model, corpus, resamples=0, mc_dropout=2).thresholds == {}


def test_it_is_for_the_models_own_labels(on_onnx):
    with pytest.raises(ValueError, match="the thresholds are for other labels"):
        on_onnx.changed(lowest_confidence={"CITY": 0.4})
