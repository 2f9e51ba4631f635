import json

import pytest

from surespan import Entity, Span
from surespan.corpus import read_corpus, write_corpus
from surespan.eval.word_tags import seqeval_scores, word_tags
from tests.support import DEV


def test_a_word_takes_the_span_over_its_first_character():
    spans = [Span(0, 7, "A"), Span(4, 7, "nested"), Span(8, 10, "A"), Span(13, 15, "inside")]
    assert word_tags([0, 4, 8, 12], spans) == ["B-A", "I-A", "B-A", "O"]


def test_a_worked_example(tmp_path):
    (tmp_path / "a").write_text("Ann B-PER\nLee I-PER\nleft O\nOslo-based B-LOC\nAcme B-ORG\n")
    predicted = [Entity("Ann", "PER", 0, 3, 1), Entity("Oslo", "LOC", 13, 17, 1)]
    scores = seqeval_scores(read_corpus(tmp_path / "a"), [predicted])
    assert scores == pytest.approx({"precision": 1 / 2, "recall": 1 / 3, "f1": 2 / 5})


def test_evaluate_reports_it_only_for_words_and_tags(cli, bundle, tmp_path):
    write_corpus(read_corpus(DEV), tmp_path / "dev.conll")
    tagged, spans = (
        json.loads(cli("evaluate", bundle, "--data", data, "--json").out)
        for data in (tmp_path / "dev.conll", DEV)
    )
    assert spans["seqeval"] is None
    assert tagged["seqeval"]["f1"] == pytest.approx(tagged["f1"], abs=0.03)
    assert "seqeval, strict" in cli("evaluate", bundle, "--data", tmp_path / "dev.conll").out
