import json
import shutil

import pytest

from surespan.corpus import read_corpus
from tests.support import DEV, TRAIN, contents, write_jsonl


def test_inspect_prints_one_object(cli):
    result = cli("inspect", TRAIN, DEV, "--json")
    report = json.loads(result.out)
    labels = read_corpus(TRAIN).labels + read_corpus(DEV).labels
    assert (result.code, report["examples"], report["entities"]) == (0, 400, labels.total())
    assert report["labels"] == labels
    assert [part["examples"] for part in report["corpora"]] == [300, 100]
    assert "split_overlap" not in {problem["kind"] for problem in report["problems"]}


def test_inspect_keeps_a_users_text_as_text(cli, tmp_path):
    entity = {"start": 0, "end": 8, "label": "\x1b[2J"}
    path = write_jsonl(tmp_path / "a", [{"text": "\x1b[31m\nred", "entities": [entity]}])
    result = cli("inspect", path)
    assert result.code == 0
    assert r"line 1: '\x1b[31m\nre'" in result.out
    assert "\x1b" not in result.out + result.err


def test_inspect_lists_what_a_models_words_cannot_express(cli, tmp_path, checkpoint):
    spans = [{"start": 0, "end": 6, "label": "LOC"}, {"start": 14, "end": 17, "label": "PER"}]
    path = write_jsonl(tmp_path / "a", [{"text": "Londoners met Ann", "entities": spans}])
    problems = json.loads(cli("inspect", path, "--model", checkpoint, "--json").out)["problems"]
    [found] = [problem for problem in problems if problem["kind"] == "inexpressible_entities"]
    assert (found["count"], found["cases"]) == (1, ["line 1: 'London' ('LOC')"])


def test_convert_there_and_back(cli, tmp_path):
    assert cli("convert", DEV, "--out", tmp_path / "a.conll").code == 0
    assert cli("convert", tmp_path / "a.conll", "--out", tmp_path / "b").code == 0
    assert "\tB-PER\n" in (tmp_path / "a.conll").read_text(encoding="utf-8")
    assert read_corpus(tmp_path / "b").examples == read_corpus(DEV).examples


def test_a_split_is_seeded_and_keeps_documents_whole(cli, tmp_path):
    records = [{"text": f"text {n}", "entities": [], "document": n % 50} for n in range(100)]
    source, out = write_jsonl(tmp_path / "all", records), tmp_path / "split"

    def split(*options):
        assert cli("convert", source, "--out", out, *options).code == 0
        return {path.name: read_corpus(path).examples for path in out.iterdir()}

    parts = split("--split", "8:1:1")
    assert {name: len(part) for name, part in parts.items()} == {
        "train.jsonl": 80,
        "dev.jsonl": 10,
        "test.jsonl": 10,
    }
    assert len({example for part in parts.values() for example in part}) == 100
    assert sum(len({example.document for example in part}) for part in parts.values()) == 50
    assert split("--split", "0.8:0.1:0.1", "--seed", 0) == parts
    assert split("--split", "8:1:1", "--seed", 1, "--overwrite") != parts
    assert set(split("--split", "9:1", "--to", "conll", "--overwrite")) == {
        "train.conll",
        "dev.conll",
    }


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect nope", "nope does not exist"),
        ("inspect parts/dev.jsonl::tags=2", "'tags': no such field"),
        ("convert parts/dev.jsonl::format=json --out parts/dev.jsonl", "is the input file"),
        ("convert parts/dev.jsonl --out a.csv", "cannot write a corpus as .csv"),
        ("convert parts/dev.jsonl --out parts --split 9:1", "is the input file"),
        ("convert parts/dev.jsonl --out . --split 9:1", "would delete parts"),
        ("convert parts/dev.jsonl --out parts/dev.jsonl --split 9:1", "is a file"),
        ("convert parts/dev.jsonl --out new --split 80/20", "Give numbers with colons"),
        ("convert parts/dev.jsonl --out new --split 1", "has 1 shares"),
        ("convert parts/dev.jsonl --out new --split 1:0", "a share above 0"),
        ("convert parts/dev.jsonl --out new --split 1:nan", "a share above 0"),
        ("convert parts/dev.jsonl --out new --split 9999:1", "leaves a part empty"),
    ],
)
def test_refusals_change_nothing(cli, tmp_path, monkeypatch, command, message):
    (tmp_path / "parts").mkdir()
    shutil.copy(DEV, tmp_path / "parts")
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    result = cli(*command.split())
    assert (result.code, result.out, contents(tmp_path)) == (2, "", before)
    assert message in result.err
