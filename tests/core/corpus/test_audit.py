import pytest

from surespan import Example, Span
from surespan.corpus import Corpus
from surespan.corpus.audit import audit


def example(text, *spans):
    return Example(text, tuple(Span(*span) for span in spans))


CLEAN = [example(f"Ann has {number} cats.", (0, 3, "PER")) for number in range(20)]


def problems(*splits, **options):
    corpora = [Corpus(name, split) for name, split in zip(("train", "dev"), splits, strict=False)]
    return {(p.corpus, p.kind): (p.count, p.cases[0]) for p in audit(*corpora, **options).problems}


def test_counts():
    examples = [example("Ann Lee left.", (0, 7, "PER")), example("To Rio!", (3, 6, "LOC"))]
    result = audit(Corpus("train", examples), Corpus("dev", [example("Hi there")]))
    train, total = result.corpora[0][1], result.total
    assert (train.words, train.outside_words, train.outside_characters) == (7, 4, 10)
    assert (total.examples, total.without_entities, total.entities) == (3, 1, 2)
    assert (total.o_share, total.longest_in_words) == (6 / 9, 4)
    assert total.labels == {"LOC": 1, "PER": 1}


def test_a_clean_corpus_has_no_problems():
    assert problems([*CLEAN, CLEAN[0]], [example("Bo", (0, 2, "PER"))]) == {}


@pytest.mark.parametrize(
    ("added", "kind", "case"),
    [
        (example("Rio", (0, 3, "LOC")), "rare_labels", "'LOC' (1)"),
        (
            example(CLEAN[1].text),
            "conflicting_labels",
            "example 2 and example 21: 'Ann has 1 cats.'",
        ),
        (example("Bo\nis", (0, 3, "PER")), "white_space_at_edge", "example 21: 'Bo\\n' ('PER')"),
        (
            example("Bo Li", (0, 5, "PER"), (3, 5, "PER")),
            "overlapping_spans",
            "example 21: 'Li' ('PER')",
        ),
        (
            example("Anna 김수는", (0, 3, "PER"), (5, 7, "PER")),
            "inside_a_word",
            "example 21: 'Ann' ('PER')",
        ),
        (example(" "), "blank_texts", "example 21"),
    ],
)
def test_problems_in_one_corpus(added, kind, case):
    assert problems([*CLEAN, added]) == {("train", kind): (1, case)}


def test_problems_between_splits():
    dev = [example("ANN has 3 cats ."), example(CLEAN[0].text, (0, 3, "ORG"))]
    assert problems(CLEAN, dev) == {
        ("dev", "split_overlap"): (2, "example 1 (there, example 4): 'ANN has 3 cats .'"),
        ("dev", "conflicting_labels"): (1, "example 2 (there, example 1): 'Ann has 0 cats.'"),
        ("dev", "unseen_labels"): (1, "'ORG'"),
    }


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        *(("PER", other, True) for other in ("per", "PER ", "PERSON", "B-PER", "PRE", "ＰＥＲ")),
        ("creative-work", "Creative_Work", True),
        ("organisation", "organization", True),
        ("DRUG", "DRUGS", True),
        ("LOC", "LOCpart", False),
        ("DATE", "RATE", False),
        ("GRP", "GPE", False),
        ("level1", "level2", False),
        ("人名", "法人名", False),
        ("person-actor", "person-author", False),
    ],
)
def test_similar_labels(first, second, alike):
    found = problems([example("a b", (0, 1, first), (2, 3, second))])
    assert (("train", "similar_labels") in found) == alike


def test_the_log_has_counts_and_each_problem(caplog):
    caplog.set_level("INFO", logger="surespan")
    audit(Corpus("train", [*CLEAN, example("Rio", (0, 3, "LOC"))])).log()
    counts, rare = caplog.messages
    assert counts == "train: 21 examples, 21 entities."
    assert rare.startswith("train: Labels with fewer than 20 entities: 1.")
    assert rare.endswith("First: 'LOC' (1)")


def test_places_are_lines_and_the_readers_notes_are_problems(load):
    found = audit(load("Bo B-PER\n\nNew York B-LOC\n\nBo O\n")).problems
    cases = {problem.kind: problem.cases for problem in found}
    assert cases["reading"] == ["line 3"]
    assert cases["conflicting_labels"] == ["line 1 and line 5: 'Bo'"]
