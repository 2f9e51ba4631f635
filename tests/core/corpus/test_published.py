"""Public corpora load with no options, and give the counts in their SOURCE.md."""

import re

import pytest

from surespan.corpus import read_corpus, write_corpus
from surespan.corpus.audit import audit
from surespan.corpus.splits import split_corpus
from tests.support import DEV, TRAIN

FILES = {
    "conll2003": ["eng.testa", "test.txt", "train.txt", "valid.txt"],
    "multiconer": [
        f"{name}.conll" for name in ("de_dev", "en_dev", "en_train", "es_dev", "hi_dev")
    ],
    "uner": ["de_pud-ud-test.iob2", "en_ewt-ud-dev.iob2", "en_ewt-ud-test.iob2"],
    "wnut17": ["emerging.dev.conll", "emerging.test.annotated", "wnut17train.conll"],
}


@pytest.mark.parametrize(("folder", "name"), [(f, name) for f in FILES for name in FILES[f]])
def test_column_files(corpora, folder, name):
    corpus = read_corpus(corpora / folder / name)
    counts = audit(corpus).total
    published = (corpora / folder / "SOURCE.md").read_text(encoding="utf-8")
    row = re.search(rf"^\| {name} \| [\d,]+ (\| .*)$", published, re.MULTILINE)[1]
    assert row == (
        f"| {counts.examples:,} | {counts.words:,} | {counts.entities:,} | {counts.o_share:.1%} "
        f"| {counts.longest_in_words} |"
    )
    labels = ", ".join(f"{label} {count:,}" for label, count in counts.labels.items())
    assert f"- {name}: {labels}\n" in published
    assert not corpus.notes


def test_stockmark(corpora):
    corpus = read_corpus(corpora / "stockmark" / "ner.json")
    counts = audit(corpus).total
    assert (counts.examples, counts.without_entities, counts.documents) == (5343, 484, 5235)
    assert (counts.entities, counts.characters, counts.longest_in_characters) == (
        13185,
        308374,
        296,
    )
    assert round(counts.outside_characters / counts.characters, 3) == 0.72
    assert sorted(counts.labels.values()) == [1009, 1051, 1108, 1180, 1215, 2157, 2485, 2980]
    assert list(map(len, split_corpus(corpus, (8, 1, 1), seed=0))) == [4274, 535, 534]


def test_iob1_and_iob2_copies_of_conll_dev_are_the_same(corpora):
    iob1, iob2 = (read_corpus(corpora / "conll2003" / name) for name in ("eng.testa", "valid.txt"))
    assert iob1.examples == iob2.examples
    assert iob1.document_numbers().max() + 1 == 216


@pytest.mark.parametrize("name", ["wnut17/emerging.dev.conll", "uner/de_pud-ud-test.iob2"])
def test_odd_words_and_raw_text_survive_conll(corpora, tmp_path, name):
    corpus = read_corpus(corpora / name)
    write_corpus(corpus, tmp_path / "a.conll")
    assert read_corpus(tmp_path / "a.conll").examples == corpus.examples


def test_the_web_treebank_has_its_genres(corpora):
    genres = read_corpus(corpora / "uner" / "en_ewt-ud-dev.iob2").field_values("genre")
    names = ["answers", "email", "newsgroup", "reviews", "weblog"]
    assert list(map(genres.count, names)) == [419, 523, 274, 554, 231]


def test_the_samples_are_distinct_and_cover_the_four_labels():
    train, dev = read_corpus(TRAIN), read_corpus(DEV)
    assert len({*train.texts, *dev.texts}) == 400
    assert set(train.labels) == set(dev.labels) == {"PER", "ORG", "LOC", "MISC"}
