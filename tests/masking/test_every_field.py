"""What `redact` does with the other fields of a row, with text files and with encoded ones."""

import base64
import csv
import json
import quopri
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import Span
from surespan.bulk.fields import KeptFields, RowTexts
from tests.support import RELEASED, read_jsonl, write_jsonl

CARD = 4539148803436467


@pytest.fixture
def redact(cli, rules_file, tmp_path, monkeypatch):
    """The command, with a list in place of the model's labels so that every result is known."""
    monkeypatch.chdir(tmp_path)
    rules = rules_file(
        lists=[{"label": "PER", "terms": ["Zworn", "Quax"]}],
        patterns=[{"label": "CASE", "regex": r"^k\d+$"}],
    )
    model = RELEASED.with_name("v2") / "tagger-bundle"
    return lambda *given: cli("redact", model, *given, "--rules", rules, "--labels=EMAIL")


def test_the_model_masks_a_field_that_was_not_named(cli, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"body": "now", "sender": "to the A now"}])
    model, options = RELEASED.with_name("v2") / "tagger-bundle", ["--threshold=1", "--out=-"]
    result = cli("redact", model, source, "--text-field=body", *options)
    assert json.loads(result.out)["sender"] == "to the [PER] now"


def test_every_field_is_masked_at_any_depth_unless_it_is_kept(redact, tmp_path):
    row = {
        "id": 7,
        "case": "k12",
        "body": "Quax met Zworn",
        "sender": "Zworn <z@mail.example>",
        "card": CARD,
        "messages": [{"role": "Quax", "content": ["Quax", None, 1.5]}],
        "seen": {"Zworn": True, "Quax": False},
        "entities": [{"text": "Quax", "label": "PER"}],
        "owner": "Quax",
    }
    write_jsonl(tmp_path / "in.jsonl", [row])
    kept = ["--keep-field=messages.role", "--keep-field=Owner", "--keep-field=ownr"]
    result = redact("in.jsonl", "--text-field=body", "--style=pseudonym", "--out=-", *kept)
    assert result.code == 0
    assert "'ownr' names no field" in result.err
    masked = json.loads(result.out)
    assert masked == {
        "id": 7,
        "case": "[CASE_1]",
        "body": "[PER_1] met [PER_2]",
        "sender": "[PER_2] <[EMAIL_1]>",
        "card": "[CREDIT_CARD_1]",
        "messages": [{"role": "Quax", "content": ["[PER_1]", None, 1.5]}],
        "seen": {"[PER_2]": True, "[PER_1]": False},
        "entities": [{"text": "[PER_1]", "label": "PER"}],
        "owner": "Quax",
        "redactions": [
            {"start": 0, "end": 4, "label": "PER"},
            {"start": 9, "end": 14, "label": "PER"},
        ],
        "model": masked["model"],
    }


values = st.recursive(
    st.text("abX \n", max_size=5) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("pq"), inner),
)


@given(st.dictionaries(st.sampled_from("tuvw"), values), st.text("abX", max_size=5))
def test_each_replacement_lands_in_the_value_that_it_was_found_in(others, text):
    row = {**others, "text": text}
    texts = RowTexts(row, ["text"], KeptFields([]), (), has_schema=False)
    assert texts.joined.startswith(texts.for_model)
    found = [(Span(at, at + 1, "PER"), "<>") for at, c in enumerate(texts.joined) if c == "X"]
    assert row | texts.masked(found) == json.loads(json.dumps(row).replace("X", "<>"))


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_rows_with_no_text_field_need_no_option(redact, tmp_path, suffix):
    content = {"csv": "name,note\nZworn,ok\n", "jsonl": '{"name": "Zworn", "note": "ok"}\n'}
    (tmp_path / f"in.{suffix}").write_text(content[suffix])
    masked = json.loads(redact(f"in.{suffix}", "--out=-").out)
    assert (masked["name"], masked["note"]) == ("[PER]", "ok")
    assert masked["redactions"] == [{"start": 0, "end": 5, "label": "PER", "field": "name"}]


@pytest.mark.parametrize("content", ["Zworn,ok\nQuax,ok\n", "Zworn,ok\n"])
def test_a_first_row_does_not_pass_as_a_header(redact, tmp_path, content):
    (tmp_path / "in.csv").write_text(content)
    result = redact("in.csv", "--out=out.csv")
    assert (result.code, "--text-field" in result.err) == (2, True)
    assert "Zworn" not in result.err
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_keys_and_the_names_of_columns_are_masked(redact, tmp_path, suffix):
    row = {"text": "ok", "Zworn": "Quax", "Quax": 1, "z@mail.example": {"quax_n": 1, "n": 2}}
    write_jsonl(tmp_path / "in.jsonl", [row, row])
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "in.parquet")
    result = redact("in.jsonl", f"--out=out.{suffix}")
    written = (tmp_path / f"out.{suffix}").read_bytes().decode(errors="replace")
    assert all(name in written for name in ("[PER] 1", "[EMAIL] 2", "[PER] 3", "[PER]_n"))
    assert not any(name in (written + result.err).lower() for name in ("zworn", "quax", "z@"))
    redact("in.parquet", "--out=from.parquet")
    assert pq.read_schema(tmp_path / "from.parquet").names[1:4] == [
        "[PER] 1",
        "[PER] 2",
        "[EMAIL] 3",
    ]


def test_parquet_keeps_its_types_and_no_trace_of_a_name(redact, tmp_path):
    when = datetime(2020, 1, 2, 3, 4)
    columns = {
        "text": ["Quax", "ok"],
        "sender": pa.array(["Zworn", "ok"]).dictionary_encode(),
        "thread": [[{"by": "Zworn", "at": when, "n": 1}], []],
        "tags": pa.array([[("Zworn", "Quax")], None], pa.map_(pa.string(), pa.string())),
        "card": [CARD, 5],
        "raw": [b"Zworn", b""],
        "at": [when, when],
    }
    described = {"index_columns": [], "columns": [], "attributes": {"by": "Zworn"}}
    metadata = {"by": "Zworn", "pandas": json.dumps(described)}
    pq.write_table(pa.table(columns, metadata=metadata), tmp_path / "in.parquet")
    result = redact("in.parquet", "--out=out.parquet")
    assert "'raw' holds bytes" in result.err
    assert b"Zworn" not in (tmp_path / "out.parquet").read_bytes()
    assert pq.read_table(tmp_path / "out.parquet", columns=list(columns)).to_pydict() == {
        "text": ["[PER]", "ok"],
        "sender": ["[PER]", "ok"],
        "thread": [[{"by": "[PER]", "at": when, "n": 1}], []],
        "tags": [[("[PER]", "[PER]")], None],
        "card": [0, 5],
        "raw": [None, None],
        "at": [when, when],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_one_text_and_comes_back_as_text(redact, tmp_path, encoding):
    (tmp_path / "in.txt").write_bytes("Zworn wrote é.\r\n\r\nQuax read Zworn".encode(encoding))
    expected = "[PER_1] wrote é.\r\n\r\n[PER_2] read [PER_1]"
    for _ in range(2):
        assert redact("in.txt", "--style=pseudonym", "--out=masked.txt").code == 0
    assert (tmp_path / "masked.txt").read_bytes() == expected.encode()
    assert redact("in.txt", "--style=pseudonym", "--out=-").out == expected
    assert redact("in.txt", "--style=pseudonym", "--out=rows.csv").code == 0
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as rows:
        assert [row["text"] for row in csv.DictReader(rows)] == [expected]


@pytest.mark.parametrize("unit", ["lines", "paragraphs"])
def test_lines_and_paragraphs_keep_their_places_in_a_text(redact, tmp_path, unit):
    (tmp_path / "in.log").write_text("\nZworn\nok\n\n\nQuax\n")
    assert redact("in.log", "--format", unit, "--out=-").out == "\n[PER]\nok\n\n\n[PER]\n"


def test_rows_are_not_written_under_the_name_of_a_text(redact, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", [{"text": "Zworn"}])
    result = redact("in.jsonl", "--out=masked.txt")
    assert (result.code, ".jsonl" in result.err) == (2, True)


def test_encoded_files_are_left_out_and_named_and_a_files_name_is_masked(redact, tmp_path):
    body = ("Jürgen Zworn " * 9).encode()
    files = {
        "Zworn 1.eml": b"Content-Transfer-Encoding: BASE64\n\n" + base64.encodebytes(body),
        "2.eml": b"content-transfer-encoding: quoted-printable\n\n" + quopri.encodestring(body),
        "3.rtf": rb"{\rtf1\ansi J\'fcrgen Zw\b orn}",
        "Zworn 4.pdf": b"%PDF-1.7",
        "Zworn 5.txt": b"Quax",
    }
    (tmp_path / "mail").mkdir()
    for name, content in files.items():
        (tmp_path / "mail" / name).write_bytes(content)
    result = redact("mail", "--out=masked.jsonl")
    assert result.code == 1
    assert [name in result.err for name in files] == [True] * 4 + [False]
    *bad, good = read_jsonl(tmp_path / "masked.jsonl")
    assert [(row.get("text"), row["error"]["code"]) for row in bad] == [(None, "unreadable")] * 4
    assert (good["file"], good["text"]) == ("[PER] 5.txt", "[PER]")
    assert "Zw" not in (tmp_path / "masked.jsonl").read_text()

    assert redact("mail/3.rtf", "--out=masked.txt").code == 2
    assert not (tmp_path / "masked.txt").exists()
