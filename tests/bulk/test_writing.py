"""What is written is read back, by our readers and by other programs'."""

import csv
import json
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surespan import Entity
from surespan.bulk.rows import ADDED, InputRow, OutputRow
from surespan.io.json_rows import to_json
from surespan.io.text import encodable
from tests.support import read_jsonl, write_jsonl
from tests.support.bulk import MODEL, convert, read_rows, texts_of, write
from tests.support.texts import awkward_texts

cells = st.tuples(st.sampled_from(["", "", "=", "'", "''=", "-", " @", "1", ";"]), awkward_texts)
cells = cells.map("".join) | st.sampled_from(["-1", "'-1", "007", "'007", "TRUE", "text"])
names = cells.filter(lambda name: name.strip().casefold() not in ("text", *ADDED))
finite = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | finite | cells,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(cells, inner, max_size=2),
    max_leaves=3,
)


def through_json(value):
    """Which joins a pair of surrogates."""
    return json.loads(json.dumps(value))


def results_for(records):
    """Each text has an entity inside another."""
    for record in records:
        text = record["text"]
        found = [Entity(text[:end], "PER", 0, len(text[:end]), 1 / 3) for end in (2, 5) if text]
        yield OutputRow(InputRow("line 1", record, text, 1), [e.as_dict() for e in found], MODEL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


@settings(max_examples=60)
@given(st.lists(st.tuples(st.dictionaries(names, values, max_size=3), cells), max_size=3))
def test_json_lines_round_trip(folder, drawn):
    records = through_json([{**fields, "text": text} for fields, text in drawn])
    results = list(results_for(records))
    out = write(results, folder / "out.jsonl")
    assert read_jsonl(out) == [
        record | {"entities": result.answer, "model": MODEL}
        for record, result in zip(records, results, strict=True)
    ]
    assert texts_of(read_rows(out)) == [record["text"] for record in records]


@settings(max_examples=60)
@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
@given(column=names, drawn=st.lists(st.tuples(cells, cells), min_size=1, max_size=3))
def test_tables_round_trip(folder, name, column, drawn):
    records = [{encodable(column): encodable(a), "text": encodable(text)} for a, text in drawn]
    results = list(results_for(records))
    rows = read_rows(write(results, folder / name))
    for row, record, result in zip(rows, records, results, strict=True):
        assert {name: value for name, value in row.fields.items() if name not in ADDED} == record
        entities = row.fields["entities"]
        assert (
            json.loads(entities if isinstance(entities, str) else to_json(entities))
            == result.answer
        )


@settings(max_examples=60)
@given(st.lists(st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300), max_size=4))
def test_no_value_changes_on_its_way_into_parquet(folder, drawn):
    out = write(list(results_for({"n": n, "text": "\ud800"} for n in drawn)), folder / "n.parquet")
    table = pq.read_table(out).to_pydict()
    assert [json.loads(n) if isinstance(n, str) else n for n in table.get("n", [])] == drawn


def test_parquet_columns_get_the_narrowest_type_that_holds_them(tmp_path):
    first = {"int": 1, "float": 1, "bool": True, "mixed": 1, "big": 2**63 + 1, "text": "a"}
    second = {"float": 0.5, "mixed": "a", "late": {"a": [1]}, "text": "b"}
    out = convert(write_jsonl(tmp_path / "in", [first, second]), tmp_path / "out.parquet")
    table = pq.read_table(out).drop_columns(["text", *ADDED])
    assert [str(kind) for kind in table.schema.types] == [
        "int64",
        "double",
        "bool",
        *["string"] * 3,
    ]
    assert table["late"].to_pylist() == [None, '{"a": [1]}']


def test_other_fields_of_json_are_written_as_they_were(tmp_path):
    kept = '"a\\"": [1e999, {"model": 0.12345678901234567890}], "text": ""'
    (tmp_path / "in").write_text(f' {{"model": "{MODEL}", {kept} ,"entities":[1], "error": 1}}')
    expected = f'{{{kept}, "entities": [], "model": "{MODEL}"}}\n'
    assert convert(tmp_path / "in", tmp_path / "out").read_text() == expected


def test_a_users_own_model_and_error_move_aside(tmp_path):
    record = {"model": "Corolla", "error": "P0420", "input_error": 1, "text": "a"}
    [row] = read_jsonl(convert(write_jsonl(tmp_path / "in", [record]), tmp_path / "out"))
    moved = {"input_model": "Corolla", "input_input_error": "P0420", "input_error": 1}
    assert row == moved | {"text": "a", "entities": [], "model": MODEL}


@pytest.mark.parametrize("name", ["in.jsonl", "in.parquet"])
@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.parquet"])
def test_a_users_own_model_is_kept_beside_their_entities(tmp_path, name, out):
    record = {"text": "a", "entities": "gold", "model": "Corolla", "error": "P0420"}
    write_jsonl(tmp_path / "in.jsonl", [record])
    pq.write_table(pa.Table.from_pylist([record]), tmp_path / "in.parquet")
    [row] = read_rows(convert(tmp_path / name, tmp_path / out))
    names = ("input_model", "input_error", "model")
    assert [row.fields[name] for name in names] == ["Corolla", "P0420", MODEL]


TYPED = pa.table(
    {
        "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "UTC")),
        "day": [date(2024, 2, 1), None],
        "price": [Decimal("0.10"), Decimal("12345678901234567890.01")],
        "score": [0.5, float("inf")],
        "raw": [b"\xff", b""],
        "tags": [[{"a": 1}], []],
        "text": pa.array(["Ann", None]).dictionary_encode(),
    }
).replace_schema_metadata({"owner": "me"})


def test_parquet_to_parquet_keeps_every_type(tmp_path):
    pq.write_table(TYPED, tmp_path / "in", row_group_size=1)
    once = convert(tmp_path / "in", tmp_path / "once.parquet")
    table = pq.read_table(once)
    assert table.drop_columns(list(ADDED)).equals(pq.read_table(tmp_path / "in"), True)
    assert table["entities"].to_pylist() == [[], None]
    assert table["error"].to_pylist()[1]["message"].startswith("row 2: 'text' is null")
    assert pq.read_table(convert(once, tmp_path / "twice.parquet")).equals(table)


def test_parquet_values_as_json(tmp_path):
    pq.write_table(TYPED, tmp_path / "in")
    first, second = convert(tmp_path / "in", tmp_path / "out").read_text().splitlines()
    assert first.startswith(
        '{"at": "2023-11-14T22:13:20.123456789Z", "day": "2024-02-01", "price": 0.10, '
        '"score": 0.5, "raw": "/w==", "tags": [{"a": 1}], "text": "Ann"'
    )
    assert '"price": 12345678901234567890.01, "score": null' in second


def test_a_spreadsheet_gets_no_formula(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\u200b=1", "＝1"]
    values = ["007", "1/2", "-5", "1e5", "true"]
    records = [{"=name": cell, "text": cell} for cell in [*formulas, *values, "Ann = Bob"]]
    out = convert(write_jsonl(tmp_path / "in", records), tmp_path / "out.csv")
    assert out.read_bytes().startswith(b"\xef\xbb\xbf")
    with out.open(encoding="utf-8-sig", newline="") as stream:
        assert [row[:2] for row in csv.reader(stream)] == [
            ["'=name", "text"],
            *([f"'{cell}"] * 2 for cell in formulas),
            *([cell, f"'{cell}"] for cell in values),
            ["Ann = Bob"] * 2,
        ]


def test_a_table_comes_back_with_its_separator(tmp_path):
    (tmp_path / "in.csv").write_text("n;text\n-1,5;a\n")
    assert convert(tmp_path / "in.csv", tmp_path / "out.csv").read_bytes() == (
        b'"n";"text";"entities";"model";"error"\r\n"-1,5";"a";"[]";"0123456789abcdef";""\r\n'
    )
