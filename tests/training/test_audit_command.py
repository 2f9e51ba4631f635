"""Finding wrong labels."""

import csv
import json
import random
from dataclasses import replace

import pytest

from surespan import Example, Span
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.training.folds import FOLDS, fold_numbers
from tests.support import read_jsonl
from tests.support.labels import examples

QUICK = ["--set", "steps_per_epoch=25", "--set", "lr=5e-3"]


@pytest.fixture
def faulty(tmp_path):
    """A corpus, and by line the kind, gold label and true span of each fault in it."""
    made, faults = examples(150, seed=0), {}
    for index, kind in {10: "label", 50: "edge", 90: "missed", 120: "no entity"}.items():
        true, *others = made[index].entities
        wrong = {
            "label": [replace(true, label="PER" if true.label != "PER" else "LOC")],
            "edge": [replace(true, start=0)],
            "missed": [],
            "no entity": [true, Span(len(made[index].text) - 3, len(made[index].text), "ORG")],
        }[kind]
        made[index] = replace(made[index], entities=tuple(sorted(wrong + others)))
        faults[index + 1] = kind, true
    made[10] = replace(made[10], text=made[10].text + " =1+1")
    write_corpus(made, tmp_path / "faulty.jsonl")
    return tmp_path / "faulty.jsonl", faults


def test_planted_faults_come_first_with_their_lines(cli, faulty, encoder, tmp_path):
    data, faults = faulty
    done = cli("audit", data, "--model", encoder, "--out", tmp_path / "found.jsonl", *QUICK)
    assert done.code == 0, done.err
    rows = read_jsonl(tmp_path / "found.jsonl")
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    assert {row["line"] for row in rows[:4]} == set(faults)
    for row in rows[:4]:
        kind, true = faults[row["line"]]
        assert (row["file"], row["kind"]) == (str(data), kind)
        assert row["text"][row["start"] : row["end"]] == row["span"]
        suggested = row["suggested_start"], row["suggested_end"], row["suggested"]
        expected = (None,) * 3 if kind == "no entity" else (true.start, true.end, true.label)
        assert suggested == expected
        assert (row["label"] is None) == (kind == "missed")
    assert "line 91: " in done.out
    assert "may be a missed" in done.out


def test_tasks_keep_every_label_and_a_table_runs_no_formula(cli, faulty, encoder, tmp_path):
    data, _ = faulty
    gold = read_corpus(data).examples
    write_corpus([replace(one, text="=" + one.text[1:]) for one in gold], data)
    for name in ("tasks.json", "found.csv"):
        assert cli("audit", data, "--model", encoder, "--out", tmp_path / name, *QUICK).code == 0
    rows = list(csv.DictReader((tmp_path / "found.csv").read_text("utf-8-sig").splitlines()))
    assert rows
    assert all(row["text"].startswith("'=") for row in rows)

    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    assert all("may be" in task["data"]["hint"] for task in tasks)
    submitted = [{"data": task["data"], "annotations": task["predictions"]} for task in tasks]
    (tmp_path / "export.json").write_text(json.dumps(submitted))
    assert set(read_corpus(tmp_path / "export.json").examples) < set(read_corpus(data).examples)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "found.xlsx"], "End the name in .jsonl or .csv"),
        (["--out", "DATA"], "faulty.jsonl"),
        (["--out", "OTHER"], "is not an audit's rows"),
        (["--set", "dev=x"], "has no setting 'dev'"),
    ],
)
def test_a_bad_request_is_refused_before_any_training(cli, faulty, tmp_path, arguments, message):
    write_corpus(examples(1, seed=0), tmp_path / "other.jsonl")
    paths = {"DATA": faulty[0], "OTHER": tmp_path / "other.jsonl"}
    done = cli("audit", faulty[0], "--model", "unused", *(paths.get(x, x) for x in arguments))
    assert (done.code, message in done.err) == (2, True), done.err


def test_too_few_texts_are_refused(cli, encoder, tmp_path):
    write_corpus(examples(1, seed=0) * 9, tmp_path / "one.jsonl")
    done = cli("audit", tmp_path / "one.jsonl", "--model", encoder)
    assert (done.code, "too few distinct texts" in done.err) == (2, True)


@pytest.mark.parametrize("seed", range(10))
def test_no_document_and_no_text_is_in_two_folds(seed):
    rng = random.Random(seed)
    made = [Example(f"text {n}", document=str(rng.randrange(30))) for n in range(100)]
    made += [Example(f"TEXT  {n}") for n in range(10)]
    numbers = fold_numbers(Corpus("data", made))
    assert set(numbers) == set(range(FOLDS))
    assert numbers[100:] == numbers[:10]
    documents = [example.document for example in made[:100]]
    assert len(set(zip(documents, numbers, strict=False))) == len(set(documents))
