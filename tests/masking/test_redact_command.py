import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surespan import Extractor, InputError
from surespan.errors import BackendError
from surespan.pipelines.redact import redact
from tests.support import contents, read_jsonl, write_jsonl
from tests.support.bulk import numbered_records

NAME = "Zworn"


@pytest.fixture
def listed(rules_file):
    return rules_file(lists=[{"label": "PER", "terms": [NAME]}])


def test_each_row_comes_back_as_python_gives_it(cli, bundle, on_onnx, tmp_path):
    records = numbered_records(40)
    source, out = write_jsonl(tmp_path / "in.jsonl", records), tmp_path / "out.jsonl"
    result = cli("redact", bundle, source, "--out", out, "--style", "pseudonym", "--labels", "PER")
    assert result.code == 0
    assert "no guarantee" in result.err
    expected = on_onnx.redact([r["text"] for r in records], labels=["PER"], style="pseudonym")
    assert any("[PER_1]" in own.text for own in expected)
    assert read_jsonl(out) == [
        {"id": number, **own.as_dict(), "model": on_onnx.model_id}
        for number, own in enumerate(expected)
    ]


BAD_ROWS = {
    "in.jsonl": [
        b'{"text": "%b", "entities": [{"text": "%b"}]}',
        b'{"text": "%b',
        b'{"body": "%b"}',
        b'{"text": ["%b"]}',
        b'{"%b": 1, "%b": 2}',
        b'"%b"',
        b'{"text": "%b \xff"}',
        b'{"text": "%b fails"}',
        b'{"entities": null, "model": "0123456789abcdef", "error": {"raw": "%b"}, "text": ""}',
    ],
    "in.csv": [
        b"id,text",
        b"1,%b",
        b"2,Hi, %b",
        b"%b",
        b"3,%b \xff",
        b"4,%b fails",
        b'5,"%b',
        b"%b,6",
    ],
    "wide.csv": [b"id,text,", b"1,%b", b"2,Hi, %b", b"3,%b \xff", b"4,%b fails"],
    "in.txt": [b"%b", b"%b \xff", b"%b fails"],
    "others.jsonl": [
        b'{"text": "%b"}',
        b'{"text": "\xff", "to": "%b"}',
        b'{"text": "fails", "to": ["%b"]}',
        b'{"text": 1, "to": {"%b": 1}}',
        b'{"text": "", "to": ' + b"[" * 200 + b'"%b"' + b"]" * 200 + b"}",
    ],
}


@pytest.mark.parametrize("name", BAD_ROWS)
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_no_name_reaches_the_output_or_the_log_from_a_row_that_fails(
    cli, bundle, listed, tmp_path, monkeypatch, name, suffix
):
    source, out, find = tmp_path / name, tmp_path / f"out.{suffix}", Extractor.find
    source.write_bytes(b"\n".join(BAD_ROWS[name]).replace(b"%b", NAME.encode()))

    def failing(self, texts, *query):
        if any("fails" in text for text in texts):
            raise BackendError("the model failed")
        return find(self, texts, *query)

    monkeypatch.setattr(Extractor, "find", failing)
    options = ["--rules", listed, "--encoding", "utf-8", *["--format=lines"] * (name == "in.txt")]
    result = cli("redact", bundle, source, "--out", out, *options)
    assert result.code == 1
    written = str(pq.read_table(out).to_pylist()) if suffix == "parquet" else out.read_text()
    assert all(mark in written for mark in ("[PER]", "undecodable", "model_failed"))
    assert NAME not in written + result.err + result.out
    assert ("3 cells, and the header has 2" in written) == (name == "in.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", f"{NAME},1\nAnn,2"),
        ("in.jsonl", f'{{"{NAME}": 1}}'),
        ("in.json", f'[{{"text": {NAME}}}]'),
    ],
)
def test_nor_from_a_file_that_is_refused(cli, bundle, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    result = cli("redact", bundle, tmp_path / name, "--out", tmp_path / "out.jsonl")
    assert result.code == 2
    assert NAME not in result.err
    assert not (tmp_path / "out.jsonl").exists()


def test_a_stopped_run_leaves_no_text_and_goes_on(bundle, listed, tmp_path, monkeypatch):
    monkeypatch.setattr("surespan.bulk.rows._CHUNK_ROWS", 10)
    records = [{"text": f"{NAME}: {own['text']}"} for own in numbered_records(29)]
    source, folder = write_jsonl(tmp_path / "in", [*records, {}]), tmp_path / "results"
    with pytest.raises(InputError, match="max-bad-rows"):
        redact(bundle, source, out=folder / "out", rules=listed, max_bad_rows=0)
    left = b"".join(contents(folder).values())
    assert b"PER" in left
    assert NAME.encode() not in left

    assert redact(bundle, source, out=folder / "out", rules=listed).resumed == 30
    assert redact(bundle, source, out=folder / "whole", rules=listed).resumed == 0
    assert (folder / "out").read_bytes() == (folder / "whole").read_bytes()


def test_answers_for_other_labels_are_not_taken_up(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("surespan.bulk.rows._CHUNK_ROWS", 10)
    source = write_jsonl(tmp_path / "in", [*numbered_records(29), {}])
    with pytest.raises(InputError, match="max-bad-rows"):
        redact(bundle, source, out=tmp_path / "out", labels=["LOC"], max_bad_rows=0)
    assert redact(bundle, source, out=tmp_path / "out", labels=["PER"]).resumed == 0


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_several_columns_share_their_pseudonyms(bundle, rules_file, tmp_path, suffix):
    rules = rules_file(lists=[{"label": "CLIENT", "terms": [NAME, "Quax"]}])
    columns = {"Subject": [f"Re: {NAME}", None], "body": [f"Quax, {NAME}", "Quax"], "n": [1, 2]}
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    out = tmp_path / f"out.{suffix}"
    options = {"labels": ["CLIENT"], "style": "pseudonym", "text_field": ["subject", "body"]}
    assert redact(bundle, tmp_path / "in.parquet", out=out, rules=rules, **options).bad_rows == 0
    if suffix == "csv":
        first, second = csv.DictReader(out.read_text("utf-8-sig").splitlines())
        first["redactions"] = json.loads(first["redactions"])
    else:
        first, second = pq.read_table(out).to_pylist()
    assert (first["Subject"], first["body"]) == ("Re: [CLIENT_1]", "[CLIENT_2], [CLIENT_1]")
    assert (second["Subject"] or None, second["body"]) == (None, "[CLIENT_1]")
    places = [(own["field"], own["start"], own["end"]) for own in first["redactions"]]
    assert places == [("Subject", 4, 9), ("body", 0, 4), ("body", 6, 11)]
