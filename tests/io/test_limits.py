"""Each reader stops at its limit, and reads no further."""

import gzip
import io
import json
import sys
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surespan import InputError
from surespan.config import Config, parse_overrides
from surespan.corpus import read_corpus
from surespan.io import limits
from surespan.io.stored import Stored
from surespan.io.text import STANDARD, open_input, read_text
from surespan.rules import Rules
from tests.support.bulk import read_rows, texts_of

MOST = 200_000
LONG, LINES = "a" * 5 * MOST, "a few words\n" * MOST


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    for limit in (limits.ROW, limits.STORED):
        monkeypatch.setattr(limit, "most", MOST)
    monkeypatch.setattr(limits.CORPUS, "most", 10 * MOST)


def cut_off(path, content):
    """Pack a file without its end, so that a reader that goes on to there gives another error."""
    path.write_bytes(gzip.compress(content.encode(), 1)[:-8])
    return path


@pytest.mark.parametrize(
    ("format", "content", "place"),
    [
        ("lines", "short\n{long}", "line 2"),
        ("paragraphs", "short\n\n{lines}", "line 3"),
        ("document", "{lines}", "in.gz"),
        ("jsonl", '{{"text": "a"}}\n{{"text": "{long}"}}', "line 2"),
        ("jsonl", '[{{"text": "a"}}, {{"text": "{long}"}}]', "record 2"),
        ("csv", "id,text\n1,{long}", "line 2"),
        ("csv", 'id,text\n1,"{lines}"', "from the quote on line 2"),
    ],
)
def test_a_row_past_the_limit_stops_the_reading(tmp_path, format, content, place):
    path = cut_off(tmp_path / "in.gz", content.format(long=LONG, lines=LINES))
    with pytest.raises(InputError, match=f"{place}: over 200,000 characters, the limit for a row"):
        read_rows(path, format=format, encoding="utf-8")


def test_guessing_the_encoding_stops_inside_such_a_row_too(tmp_path):
    with pytest.raises(InputError, match="the limit for a row"):
        read_rows(cut_off(tmp_path / "in.txt.gz", LONG))


def test_a_list_on_one_line_may_be_longer_than_a_row(tmp_path):
    texts = ["a" * (MOST - 50), *["b" * 1000] * 500]
    path = tmp_path / "in.json"
    path.write_text(json.dumps([{"text": text, "entities": []} for text in texts]))
    assert texts_of(read_rows(path)) == texts == read_corpus(path).texts


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize("read", [read_rows, read_corpus])
def test_a_parquet_cell_past_the_limit_is_refused(tmp_path, read, rows):
    table = pa.table({"text": [*"a" * (rows - 1), LONG]})
    pq.write_table(table, tmp_path / "in.parquet", compression="zstd")
    with pytest.raises(InputError, match=f"row {rows}: over 200,000"):
        read(tmp_path / "in.parquet")


@pytest.mark.parametrize(
    ("content", "thing"),
    [('{{"text": "{long}', "a row"), ("<a><TEXT>{long}", "a row"), ("{lines}", "a corpus")],
)
def test_a_corpus_past_a_limit_is_refused(tmp_path, content, thing):
    path = cut_off(tmp_path / "in.gz", content.format(long=LONG, lines=LINES))
    with pytest.raises(InputError, match=f"the limit for {thing}"):
        read_corpus(f"{path}::encoding=utf-8")


def test_a_docbin_is_measured_before_spacy_unpacks_it(tmp_path):
    (tmp_path / "in.spacy").write_bytes(zlib.compress(LINES.encode()))
    with pytest.raises(InputError, match="the limit for a corpus"):
        read_corpus(tmp_path / "in.spacy")


def test_standard_input_a_name_list_and_a_stored_file_have_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LINES.encode())))
    with pytest.raises(InputError, match="standard input: over"), open_input(STANDARD) as file:
        read_text(file, None, "")
    (tmp_path / "big").write_text(LINES)
    (tmp_path / "rules.yaml").write_text("lists: [{label: PER, file: big}]")
    for read in (
        lambda: Rules.read(tmp_path / "rules.yaml"),
        lambda: Stored.read(tmp_path / "big"),
    ):
        with pytest.raises(InputError, match="big: over 200,000"):
            read()


def aliases(levels, *, merged=False):
    lines = ["a0: &a0 {x: lol}"]
    for n in range(levels):
        repeated = ", ".join([f"*a{n}"] * 9)
        value = f"{{<<: [{repeated}]}}" if merged else f"[{repeated}]"
        lines.append(f"a{n + 1}: &a{n + 1} {value}")
    return "\n".join(lines)


@pytest.mark.parametrize(
    "content",
    [aliases(9), aliases(9, merged=True), "a: &a [*a]", "#" * 10_000_001],
    ids=["lists", "merges", "loop", "long"],
)
def test_settings_past_the_limit_are_refused(tmp_path, monkeypatch, content):
    monkeypatch.setattr(limits.ROW, "most", 10**8)
    (tmp_path / "recipe.yaml").write_text(content)
    with pytest.raises(InputError, match="over 10,000,000 characters, the limit for settings"):
        Config(tmp_path / "recipe.yaml")


def test_aliases_under_the_limit_give_a_short_message(tmp_path):
    nested = "[&a0 [a, a, a, a, a, a]"
    for n in range(5):
        nested += f", &a{n + 1} [{', '.join([f'*a{n}'] * 6)}]"
    (tmp_path / "rules.yaml").write_text(f"builtin: [{nested}]]")
    with pytest.raises(InputError, match="bad rules") as error:
        Rules.read(tmp_path / "rules.yaml")
    assert len(str(error.value)) < 1000


@pytest.mark.parametrize(
    "pairs",
    [["lr=1", "lr=2"], ["gates.a=1", "gates={b: 2}"], ["gates={a: 1}", "gates.a=2"]],
)
def test_no_setting_replaces_another_in_silence(pairs):
    with pytest.raises(InputError, match="Give each setting once"):
        parse_overrides(pairs)


@pytest.mark.parametrize("content", ["a: {b: 1, b: 2}", "a: {<<: {b: 1}, <<: {b: 2}}"])
def test_a_repeated_key_is_refused(tmp_path, content):
    (tmp_path / "recipe.yaml").write_text(content)
    with pytest.raises(InputError, match="line 1 repeats"):
        Config(tmp_path / "recipe.yaml")
