"""What `convert` and `augment` may replace, and what their files hold."""

import json
import os

import pytest

from surespan.corpus import read_corpus
from tests.support import DEV, mode, read_jsonl, write_jsonl

COMMANDS = [["convert"], ["augment", "--method", "mr", "--method", "case"]]
each_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])


@pytest.fixture
def source(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", read_jsonl(DEV)[:20])


@each_command
def test_only_the_same_result_is_replaced_without_overwrite(cli, source, tmp_path, command):
    out = write_jsonl(tmp_path / "labels.jsonl", read_jsonl(DEV)[20:30])
    labels = out.read_bytes()
    refused = cli(*command, source, "--out", out)
    assert (refused.code, out.read_bytes()) == (2, labels)
    assert "--overwrite" in refused.err
    assert cli(*command, source, "--out", out, "--overwrite").code == 0
    assert read_corpus(out).examples[:20] == read_corpus(source).examples
    assert cli(*command, source, "--out", out).code == 0


@each_command
def test_an_empty_input_replaces_nothing(cli, source, tmp_path, command):
    (tmp_path / "empty.jsonl").touch()
    assert cli(*command, tmp_path / "empty.jsonl", "--out", source, "--overwrite").code == 2
    assert len(read_jsonl(source)) == 20


@pytest.mark.parametrize("other", [["--split", "8:1:1", "--seed", "1"], ["--split", "9:1"]])
def test_another_split_replaces_no_part(cli, source, tmp_path, other):
    command = ["convert", source, "--out", tmp_path / "parts"]
    for _ in range(2):
        assert cli(*command, "--split", "8:1:1").code == 0
    before = {path: path.read_bytes() for path in (tmp_path / "parts").iterdir()}
    assert cli(*command, *other).code == 2
    assert {path: path.read_bytes() for path in before} == before
    assert cli(*command, *other, "--overwrite").code == 0


@pytest.mark.parametrize("command", [*COMMANDS, ["convert", "--split", "1:1"]])
def test_an_output_is_no_more_open_than_its_source(cli, source, tmp_path, command):
    source.chmod(0o600)
    out = tmp_path / "out"
    assert cli(*command, source, "--out", out).code == 0
    assert {mode(path) & 0o077 for path in (out, *out.glob("*"))} == {0}


@each_command
def test_a_json_file_is_one_json_value(cli, source, tmp_path, command):
    assert cli(*command, source, "--out", tmp_path / "x.json").code == 0
    records = json.loads((tmp_path / "x.json").read_bytes())
    assert [record["text"] for record in records] == read_corpus(tmp_path / "x.json").texts


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((command, name) for command in COMMANDS for name in ("newdir/", "x.xml")),
        (["convert", "--to", "jsonl"], "x.csv"),
        (["convert", "--to", "jsonl"], "x.json"),
        (["convert", "--to", "conll"], "x.jsonl"),
    ],
)
def test_a_name_that_would_mislead_is_refused(cli, source, tmp_path, command, name):
    assert cli(*command, source, "--out", f"{tmp_path}{os.sep}{name}").code == 2
    assert list(tmp_path.iterdir()) == [source]


def test_one_example_is_counted_in_the_singular(cli, tmp_path):
    (tmp_path / "in.conll").write_text("Ann B-PER\nleft O\n")
    result = cli("convert", tmp_path / "in.conll", "--out", tmp_path / "out.jsonl")
    assert ": 1 example, 1 entity." in result.err
