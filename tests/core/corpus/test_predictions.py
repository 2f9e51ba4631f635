"""`predict`'s output can train a model, and never judges one."""

import json

import pytest

from surespan import InputError
from surespan.corpus import read_corpus, write_corpus
from surespan.corpus.dev_set import hold_out
from surespan.pipelines.convert import convert
from surespan.pipelines.predict import predict
from surespan.spans import Span
from tests.support import DEV, read_jsonl, write_jsonl

MODEL = "0123456789abcdef"
ANN = {"text": "Ann", "label": "PER", "start": 0, "end": 3}
REFUSAL = "`predict`'s own output.*corrected=true"


@pytest.fixture(scope="module")
def found(bundle, tmp_path_factory):
    """A folder with `predict`'s output in each format, and its tasks for review."""
    folder = tmp_path_factory.mktemp("found")
    texts = [record["text"] for record in read_jsonl(DEV)[:20]]
    source = write_jsonl(
        folder / "in.jsonl", [{"text": text} for text in [*texts, f"- {texts[7]}"]]
    )
    for name in ("a.csv", "a.parquet"):
        predict(bundle, source, out=folder / name)
    predict(bundle, source, out=folder / "a.jsonl", review=folder / "tasks.json")
    return folder


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_predictions_are_read_but_are_not_gold(found, name):
    corpus = read_corpus(found / name)
    assert corpus.examples == read_corpus(found / "a.jsonl").examples
    assert len(corpus.predicted) == 21
    with pytest.raises(InputError, match=REFUSAL):
        corpus.require_gold()
    assert read_corpus(f"{found / name}::corrected=true").predicted == []


@pytest.mark.parametrize("command", ["evaluate", "calibrate"])
def test_a_model_is_not_judged_by_its_own_output(cli, bundle, found, tmp_path, command):
    out = ["--out", tmp_path / "new"] if command == "calibrate" else []
    result = cli(command, bundle, "--data", found / "a.jsonl", *out)
    assert result.code == 2
    assert "`predict`'s own output" in result.err


def test_tasks_that_nobody_answered_are_no_corpus(found):
    with pytest.raises(InputError, match="a prediction is not an annotation"):
        read_corpus(found / "tasks.json")


@pytest.mark.parametrize("name", ["copy.jsonl", "copy.json", "copy.conll"])
def test_a_converted_copy_is_no_gold_either(found, tmp_path, caplog, name):
    convert(found / "a.jsonl", out=tmp_path / name)
    assert "21 examples that `predict` labelled" in caplog.text
    with pytest.raises(InputError, match=REFUSAL):
        read_corpus(tmp_path / name).require_gold()


@pytest.mark.parametrize(
    ("record", "is_predicted"),
    [
        ({"entities": [{**ANN, "confidence": 1}], "model": MODEL}, True),
        ({"entities": [{**ANN, "confidence": 0.98765}]}, True),
        ({"entities": [{**ANN, "confidence": 0.9}], "model": "Corolla"}, False),
        ({"entities": [ANN], "model": MODEL}, False),
    ],
)
def test_a_persons_own_confidence_or_model_is_no_sign(load, record, is_predicted):
    assert bool(load([{"text": "Ann left", **record}]).predicted) == is_predicted


def test_failed_rows_and_near_misses_are_not_trained_on(load):
    near_miss = {"label": "ORG", "start": 0, "end": 8, "confidence": 0.1, "near_miss": True}
    rows = [
        {"text": "Ann left", "entities": [{**ANN, "confidence": 0.9}, near_miss], "model": MODEL},
        {"text": "Bob left", "entities": None, "model": MODEL, "error": {"code": "model_failed"}},
    ]
    corpus = load(rows)
    assert (corpus.gold, len(corpus.notes)) == ([(Span(0, 3, "PER"),)], 2)


def test_a_dev_set_is_held_out_of_a_persons_rows_alone(tmp_path):
    path = tmp_path / "mixed.jsonl"
    write_corpus(read_corpus(DEV), path)
    with path.open("a") as stream:
        for number in range(300):
            row = {"text": f"Ann left at {number}", "entities": [{**ANN, "confidence": 0.9}]}
            print(json.dumps({**row, "model": MODEL}), file=stream)
    train, dev = hold_out(read_corpus(path))
    assert (len(train.predicted), dev.predicted) == (300, [])
    assert dev.examples == hold_out(read_corpus(DEV))[1].examples
