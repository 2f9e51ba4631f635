import csv
import io
import json
import subprocess
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file, save_file

from surespan import Extractor
from surespan.bulk.answers import answer
from surespan.errors import BackendError
from surespan.pipelines.predict import predict
from tests.support import DEV, contents, read_jsonl, write_jsonl
from tests.support.bulk import numbered_records, start


def expected(extractor, texts, **filters):
    found = extractor.extract(texts, **filters)
    return [[pytest.approx(asdict(e), abs=1e-5) for e in entities] for entities in found]


def test_it_keeps_order_and_other_fields(cli, bundle, on_onnx, tmp_path, monkeypatch):
    monkeypatch.setattr("surespan.bulk.rows._CHUNK_ROWS", 7)
    records = [{"id": index, **record} for index, record in enumerate(read_jsonl(DEV))]
    records += [{"text": ""}, {"text": "\ud800 Lisbon\u2028é", "meta": {"a": [1, None]}}]
    source, out = write_jsonl(tmp_path / "in.jsonl", records), tmp_path / "out.jsonl"
    options = ["--threshold", 0.3, "--labels", "PER,LOC"]
    assert cli("predict", bundle, source, "--out", out, *options).code == 0
    found = expected(on_onnx, [r["text"] for r in records], threshold=0.3, labels=["PER", "LOC"])
    assert any(found)
    assert read_jsonl(out) == [
        record | {"entities": entities, "model": on_onnx.model_id}
        for record, entities in zip(records, found, strict=True)
    ]
    assert sorted(tmp_path.iterdir()) == [source, out]


def test_every_format_gives_the_same_entities(bundle, on_onnx, tmp_path):
    records = numbered_records(20)
    found = expected(on_onnx, [record["text"] for record in records])
    (tmp_path / "in").mkdir()
    for record in records:
        (tmp_path / "in" / f"{record['id']:02}.txt").write_text(record["text"], encoding="utf-8")
    names = ["in", "a.csv", "b.parquet", "c.parquet", "d.jsonl.gz", "e.jsonl"]
    for source, out in pairwise(names):
        assert predict(bundle, tmp_path / source, out=tmp_path / out).rows == 20
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert [json.loads(row["entities"]) for row in csv.DictReader(stream)] == found
    assert pq.read_table(tmp_path / "c.parquet")["entities"].to_pylist() == found
    assert [(row["file"], row["entities"]) for row in read_jsonl(tmp_path / "e.jsonl")] == [
        (f"{index:02}.txt", entities) for index, entities in enumerate(found)
    ]


def test_it_works_in_a_pipe(bundle, on_onnx, tmp_path):
    texts = [record["text"] for record in numbered_records(5)]
    pq.write_table(pa.table({"text": texts}), tmp_path / "in.parquet")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    process = start(bundle, "-", "--out", "-", "--out-format", "parquet", **pipes)
    printed, _ = process.communicate((tmp_path / "in.parquet").read_bytes())
    assert process.returncode == 0
    assert pq.read_table(io.BytesIO(printed))["entities"].to_pylist() == expected(on_onnx, texts)


def test_a_bad_row_is_recorded_in_its_place(cli, bundle, on_onnx, tmp_path):
    source, out = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    source.write_text('{"text": "Ann"}\n{"text": "Bob\n\n{"id": 3}\n{"text": "Eve"}\n')
    result = cli("predict", bundle, source, "--out", out)
    assert result.code == 1
    assert "in.jsonl, line 2: not valid JSON" in result.err
    first, broken, textless, last = read_jsonl(out)
    assert [first["entities"], last["entities"]] == expected(on_onnx, ["Ann", "Eve"])
    assert (broken["entities"], broken["error"]["raw"]) == (None, '{"text": "Bob')
    assert (textless["id"], textless["error"]["code"]) == (3, "no_text")
    assert textless["error"]["message"].startswith("line 4: ")

    before = out.read_bytes()
    result = cli("predict", bundle, source, "--out", out, "--max-bad-rows", 1)
    assert (result.code, out.read_bytes()) == (2, before)
    assert "line 4" in result.err
    assert cli("predict", bundle, source, "--out", out, "--max-bad-rows", 2).code == 0


def test_a_text_that_the_model_fails_on_costs_no_other(checkpoint, copy):
    broken = copy(checkpoint)
    weights = load_file(broken / "model.safetensors")
    sound = Extractor.load(checkpoint)
    [piece] = sound.encoder.tokenizer.pieces("#")
    weights["bert.embeddings.word_embeddings.weight"][piece] = np.nan
    save_file(weights, broken / "model.safetensors", metadata={"format": "pt"})
    extractor = Extractor.load(broken)
    first, failed, last = answer(extractor, ["Ann left", "Ticket #1", "Bob"])
    assert failed.code == "model_failed"
    found = [[asdict(entity) for entity in entities] for entities in (first, last)]
    assert found == expected(sound, ["Ann left", "Bob"], threshold=0)

    extractor.backend.stages[0].model.classifier.bias.data[:] = np.nan
    with pytest.raises(BackendError):
        answer(extractor, ["Ann left", "Bob"])


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_an_empty_input_gives_an_empty_output(cli, bundle, tmp_path, name):
    (tmp_path / "in.csv").write_text("id,text\n")
    result = cli("predict", bundle, tmp_path / "in.csv", "--out", tmp_path / name)
    assert (result.code, "in.csv has no rows" in result.err) == (0, True)
    assert predict(bundle, tmp_path / name, out=tmp_path / "again").rows == 0


def test_progress_is_logged_where_there_is_no_terminal(cli, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("surespan.bulk.job._SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr("surespan.bulk.rows._CHUNK_ROWS", 60)
    lines = cli("predict", bundle, DEV, "--out", tmp_path / "out").err.splitlines()
    assert lines[0].startswith("60 rows, 0 bad, ")
    assert lines[1] == "100 rows, 0 bad, 100% of the input."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("in --out in/out", "is in the input folder"),
        ("in --out out.xlsx", "cannot write .xlsx"),
        ("in --out out --review out", "a file of its own"),
        ("in/a --out out --review in/a", "is the input file"),
        ("in --out out --review r --review-size 0", "at least 1"),
        ("in --out out --workers 2", "is for --ray"),
        ("in --out out --encoding klingon", "'klingon' is unknown"),
        ("in --out out --encoding hex", "'hex' is unknown"),
        ("in --out out --format jsonl --overwrite", "no row of in can be used"),
    ],
)
def test_bad_options_change_nothing(cli, bundle, tmp_path, monkeypatch, options, message):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a").write_text("Ann")
    (tmp_path / "out").write_text("precious")
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    result = cli("predict", bundle, *options.split())
    assert (result.code, contents(tmp_path)) == (2, before)
    assert message in result.err


def test_a_row_that_exhausts_memory_is_named_and_costs_no_other(cli, bundle, tmp_path, monkeypatch):
    source, out, find = tmp_path / "in.txt", tmp_path / "out.jsonl", Extractor.find
    source.write_text(f"Ann left\n{'x' * 500}\nBob came\n")

    def with_little_memory(self, texts, query):
        if max(map(len, texts)) > 100:
            raise MemoryError
        return find(self, texts, query)

    monkeypatch.setattr(Extractor, "find", with_little_memory)
    assert (
        "line 2: memory ran out on a text of 500"
        in cli("predict", bundle, source, "--out", out).err
    )
    assert [row["entities"] is None for row in read_jsonl(out)] == [False, True, False]
