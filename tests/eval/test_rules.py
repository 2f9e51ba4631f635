"""Choosing case and context by F1, several corpora in one fit, and moving to the newest rules."""

from dataclasses import replace

import numpy as np
import pytest

from surespan import Example, Extractor, Span
from surespan.backends.backend import Backend
from surespan.backends.base import Output, Stage
from surespan.calibration.labels import fit_labels
from surespan.calibration.rules import choose_case_and_context
from surespan.calibration.scorer import Scorer
from surespan.corpus import Corpus, read_corpus
from surespan.corpus.writing import write_corpus
from surespan.eval.evaluate import evaluate
from tests.support import DEV, TRAIN, spans, tiny
from tests.support.vocabulary import tokenizer

CORPUS = read_corpus(DEV)


def test_a_new_run_has_the_new_rules_and_reports_the_f1_that_a_client_gets(on_pytorch):
    manifest = on_pytorch.manifest
    assert (manifest.sentence_rule, manifest.word_rule) == ("prose/2", "fine/3")
    assert (
        manifest.rules().items() >= choose_case_and_context(on_pytorch, [CORPUS], Scorer()).items()
    )
    assert manifest.case_rule or manifest.context_rule
    assert evaluate(on_pytorch, CORPUS).overall.f1 == pytest.approx(manifest.training.best.dev_f1)


class Spotter(Stage):
    """Tags the pieces that it was given as persons."""

    provider, max_batch_tokens = "test", 512

    def __init__(self, pieces):
        self.pieces = pieces

    def forward(self, pieces, *_):
        tags = np.isin(pieces, self.pieces) * tiny.TAGS.index("B-PER")
        return Output(9 * np.eye(len(tiny.TAGS), dtype=np.float32)[tags])


@pytest.mark.parametrize(
    ("learnt", "written", "lowercase", "expected"),
    [
        (["Helen"], "We met Helen", False, "vocabulary/1"),
        (["helen"], "we met helen", False, None),
        (["helen", "Helen"], "We met Helen", False, None),
        (["helen"], "We met Helen", True, None),
    ],
    ids=["cased", "trained on lower case", "trained on both", "uncased"],
)
def test_case_is_restored_only_for_a_model_that_gains(
    checkpoint, learnt, written, lowercase, expected
):
    pieces = tokenizer(lowercase)
    backend = Backend(Spotter([pieces.pieces(word)[0] for word in learnt]))
    extractor = Extractor(Extractor.load(checkpoint).manifest, pieces, backend)
    corpus = Corpus("dev", [Example(written, (Span(7, 12, "PER"),))] * 20)
    assert evaluate(extractor, corpus).overall.f1 == 1
    fit = fit_labels(extractor, corpus, method="none", choose_rules=True)
    assert fit.extractor.manifest.case_rule == expected
    assert fit.corpora[0].lower_case_f1 == ((0, 1) if expected else None)


def test_context_that_does_harm_stays_off(on_onnx):
    text = " ".join(read_corpus(TRAIN).texts[::2] + CORPUS.texts)
    alone = on_onnx.changed(context_rule=None)

    def chosen(labeller):
        [gold] = spans(labeller.extract([text]))
        corpus = replace(
            CORPUS, examples=[replace(CORPUS.examples[0], text=text, entities=tuple(gold))]
        )
        return choose_case_and_context(alone, [corpus], Scorer())["context_rule"]

    assert chosen(alone) is None
    assert chosen(alone.changed(context_rule="mentions/1")) == "mentions/1"


def test_each_corpus_is_judged_on_its_own_labels_and_left_out_in_turn(on_onnx):
    first = replace(CORPUS, examples=CORPUS.examples[:50])
    second = replace(CORPUS, examples=CORPUS.examples[50:]).relabelled(labels=["PER", "LOC"])
    plain = on_onnx.changed(calibration={})
    fit = fit_labels(plain, [first, second], method="temperature")
    for scores, corpus, other in zip(fit.corpora, (first, second), (second, first), strict=True):
        assert scores.before == evaluate(plain, corpus).overall
        elsewhere = fit_labels(plain, other, method="temperature").extractor
        assert scores.left_out.brier == pytest.approx(
            evaluate(elsewhere, corpus).overall.brier, abs=0.01
        )
        assert scores.left_out.brier != scores.after.brier
    assert fit.after.gold == first.labels.total() + second.labels.total()


def test_the_command_takes_several_files_each_with_its_labels(cli, bundle, tmp_path):
    renamed = tmp_path / "renamed.jsonl"
    write_corpus(CORPUS.relabelled(label_map={"PER": "person", "LOC": "city"}), renamed)
    with_labels = f"{renamed}::labels=PER+LOC,label_map=person=PER+city=LOC"
    result = cli(
        "calibrate", bundle, "--data", TRAIN, "--data", with_labels, "--out", tmp_path / "out"
    )
    assert result.code == 0, result.err
    assert "ECE if left out" in result.out
    entities = read_corpus(TRAIN).labels.total() + CORPUS.labels["PER"] + CORPUS.labels["LOC"]
    assert Extractor.load(tmp_path / "out").manifest.data["calibration"].entities == entities

    refused = cli(
        "calibrate", bundle, "--data", f"{renamed}::label_map=person", "--out", tmp_path / "b"
    )
    assert refused.code == 2
    assert "label_map has 'person'" in refused.err
