"""Corpora and bulk input read the same bytes the same way."""

import csv
import gzip
import io
import json
import random
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surespan import InputError
from surespan.corpus import read_corpus
from surespan.io import json_rows
from surespan.io.csv_lines import Dialect, split_records
from surespan.io.text import STANDARD, numbered_lines
from tests.support.bulk import read_rows, texts_of
from tests.support.texts import awkward_texts


@pytest.fixture
def file(tmp_path):
    def make(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return make


def jsonl(texts):
    return "".join(
        json.dumps({"text": t, "entities": []}, ensure_ascii=False) + "\n" for t in texts
    )


CODE_PAGES = {
    "cp1252": ["Er sagte „Grüß Gott“ zu Jürgen Müller.", "Sie fährt über Köln nach Zürich."],
    "cp1250": ["Jede na Jičín a pak do Přerova.", "Jiří Dvořák běží domů."],
    "cp1251": ["Иван Петров живёт в Москве.", "Он работает в большой компании."],
    "cp932": ["山田さんは東京に住んでいます。", "明日は大阪へ行きます。"],
    "gb18030": ["王先生住在北京，他在一家公司工作。", "明天我们去上海开会。"],
}


@pytest.mark.parametrize("encoding", CODE_PAGES)
@pytest.mark.parametrize("padding", [0, 3_000], ids=["early", "late"])
def test_a_code_page_is_detected_and_announced(file, caplog, encoding, padding):
    texts = [f"Row {number} is plain ASCII text." for number in range(padding)]
    texts += CODE_PAGES[encoding] * (1 + padding // 30)
    path = file("in.jsonl", jsonl(texts).encode(encoding))
    assert read_corpus(path).texts == texts == texts_of(read_rows(path))
    assert caplog.text.count(f"took the file for {encoding}") == 2


@pytest.mark.parametrize(
    ("content", "encoding", "text"),
    [
        ("Jede\tO\nna\tO\nJičín\tB-LOC\n", "cp1250", "Jede na Jičín"),
        ("Er O\nsagte O\n„ O\nMüller B-PER\n“ O\n", "cp1252", "Er sagte „ Müller “"),
    ],
)
def test_a_few_accents_among_tags_are_enough(file, content, encoding, text):
    assert read_corpus(file("in.conll", content.encode(encoding))).texts == [text]


@pytest.mark.parametrize(
    "words",
    [
        "El niño llegó a Málaga el miércoles por la mañana",
        "La società non ha ancora risposto perché il direttore è in viaggio",
        "Il a dit « à bientôt » à Hélène devant la mairie",
        "O João não vai à reunião em São Paulo",
    ],
)
def test_one_sentence_of_a_western_language_is_cp1252(file, words):
    content = "".join(f"{word} O\n" for word in words.split())
    assert read_corpus(file("in.conll", content.encode("cp1252"))).texts == [words]


def test_a_replacement_character_is_no_bad_byte(file, caplog):
    texts = ["It\ufffds Ann\ufffd\ufffd", "Zürich"]
    path = file("in.jsonl", jsonl(texts))
    assert read_corpus(path).texts == texts == texts_of(read_rows(path))
    assert not caplog.text


def test_a_character_across_the_end_of_a_pipes_first_block_is_no_bad_byte(monkeypatch):
    texts = ["a" * (2**16 - 2), "é Zürich"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(texts).encode())))
    assert texts_of(read_rows(STANDARD)) == texts


def test_one_bad_byte_in_utf_8_costs_only_its_row(file):
    path = file("in.jsonl", jsonl(["Zoë left.", "X", "Иван"]).encode().replace(b"X", b"\xff"))
    assert texts_of(read_rows(path)) == ["Zoë left.", "<undecodable>", "Иван"]
    with pytest.raises(InputError, match="line 2: byte 0xff is not UTF-8"):
        read_corpus(path)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("key", ["data", "records"])
def test_an_object_may_wrap_the_records(file, key, indent):
    records = [{"text": text, "entities": []} for text in ("one", "two")]
    path = file("in.json", json.dumps({"version": 1, key: records}, indent=indent))
    assert read_corpus(path).texts == ["one", "two"] == texts_of(read_rows(path))


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        (
            [{"items": [{"text": "no"}], "text": "a"}, {"items": [{"text": "no"}]}],
            ["a", "<no_text>"],
        ),
        ([{"items": ["sku"]}, {"text": "a"}, {"items": []}], ["<no_text>", "a", "<no_text>"]),
    ],
)
def test_a_row_with_a_list_of_its_own_is_no_wrapper(file, rows, texts):
    assert texts_of(read_rows(file("in.jsonl", "\n".join(map(json.dumps, rows))))) == texts


def test_only_a_top_level_object_wraps_a_corpus(file):
    record = {"words": ["Ann"], "tags": ["B-PER"]}
    assert read_corpus(file("a", json.dumps([record | {"items": [1]}]))).texts == ["Ann"]
    pages = "\n".join(json.dumps({"data": page}) for page in ([], [record]))
    assert read_corpus(file("b", pages)).texts == ["Ann"]


def test_a_first_line_that_is_cut_at_a_bracket_costs_no_other(file):
    path = file("in.jsonl", '{"text": "see [\n{"text": "a"}\n')
    assert texts_of(read_rows(path)) == ["<malformed>", "a"]


@pytest.mark.parametrize("layout", ["{}\n{}\n", "[{},\n{}]"])
def test_a_repeated_key_is_a_bad_row(file, layout):
    good, twice = '{"text": "a", "entities": []}', '{"text": "b", "entities": [], "text": "c"}'
    path = file("in.json", layout.format(twice, good))
    rows = read_rows(path)
    assert (texts_of(rows), rows[0].text.raw) == (["<malformed>", "a"], twice)
    with pytest.raises(InputError, match=r"line 1.*the key 'text' twice"):
        read_corpus(path)


@pytest.mark.parametrize(
    "content",
    [
        "Call, text, or email us\nAnn, our manager, lives in Leeds, England\nBob, too, works\n",
        "Call, text, or email us\nAnn, our manager, lives here\n",
        "Call, text, email\n",
        "Voice; text; video\nWe do all three.\n",
        "call,text,email\nAll of these reach us.\nSo does a letter.\n",
    ],
)
def test_prose_that_says_text_between_commas_is_prose(file, caplog, content):
    assert texts_of(read_rows(file("in.txt", content))) == content.splitlines()
    assert "in.txt as prose" in caplog.text


@pytest.mark.parametrize(
    ("content", "announced"),
    [
        ("id,text\n1,Ann left\n", "a table"),
        ("id, text\n1, Ann left\n", "a table"),
        ("ticket id\ttext\n1\tAnn left\n", "a table"),
        ('{"text": "Ann left"}\n', "JSON"),
    ],
)
def test_a_guessed_format_is_announced(file, caplog, content, announced):
    assert texts_of(read_rows(file("in.txt", content))) == ["Ann left"]
    assert f"in.txt as {announced}" in caplog.text


@pytest.mark.parametrize(
    "layout", ["{n},{text}", "{text},{n}", "{n};{text};", "{n}, {text}", "{text}"]
)
def test_two_stray_quotes_are_named_by_their_lines(file, caplog, layout):
    texts = {n: f"Ann wrote review {n}" for n in range(1, 13)}
    texts |= {3: '"Great service', 10: 'The screen is 27"'}
    lines = [layout.format(n="id", text="text")]
    lines += [layout.format(n=n, text=text) for n, text in texts.items()]
    assert len(read_rows(file("in.csv", "\n".join(lines)))) == 5
    assert "in.csv, lines 4 to 11: " in caplog.text


def test_mail_in_a_cell_gets_no_warning(file, caplog):
    mail = "Hi Ann,\n\nwe sold 1,200 of them, as planned.\nThanks, and see you,\nBob"
    assert texts_of(read_rows(file("in.csv", f'id,text\n1,"{mail}"\n'))) == [mail]
    assert not caplog.text


def test_rows_that_each_reopen_a_quote_are_parsed_a_bounded_number_of_times():
    parsed = Counter()

    def counting(lines, **options):
        return real(((parsed.update([line]), line)[1] for line in lines), **options)

    real, lines = csv.reader, [f'{n},a 27","cut off\n' for n in range(300)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv, "reader", counting)
        records = list(split_records(numbered_lines(lines), Dialect(",", padded=False)))
    assert [(record.written, record.cells) for record in records] == [(r, None) for r in lines]
    assert max(parsed.values()) <= 3


@settings(max_examples=100)
@given(
    st.lists(st.lists(awkward_texts, min_size=2, max_size=2), max_size=4), st.sampled_from(",;|")
)
def test_what_csv_writes_is_split_into_the_same_cells(rows, separator):
    written = io.StringIO(newline="")
    csv.writer(written, delimiter=separator).writerows(rows)
    written.seek(0)
    records = split_records(enumerate(written, start=1), Dialect(separator, padded=False))
    assert [record.cells for record in records] == rows


@pytest.mark.parametrize("block", [1, 5, 64])
def test_a_document_gives_the_same_values_and_lines_wherever_its_blocks_end(monkeypatch, block):
    monkeypatch.setattr(json_rows, "_BLOCK", block)
    rng = random.Random(block)
    for _ in range(100):
        choices = [-1.5e-7, 12345678901234567, 'é👍"]', None, True, {"a": [1, {"b": "\n"}]}, [[]]]
        values = rng.choices(choices, k=rng.randrange(6))
        items = [json.dumps(value, indent=rng.choice([None, 1])) for value in values]
        text = "[\n" + ",\n".join(items) + "\n]"
        rows = json_rows.read_json_document(io.StringIO(text), json_rows.PLAIN, name="in")
        starts = [2 + sum(item.count("\n") + 1 for item in items[:n]) for n in range(len(items))]
        places = [f"line {line}, record {n}" for n, line in enumerate(starts, start=1)]
        assert [(row.place, row.value) for row in rows] == list(zip(places, values, strict=True))


@pytest.mark.parametrize("saved", [bytes, gzip.compress])
def test_standard_input_is_left_open(monkeypatch, saved):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved(b"Ann left\n"))))
    assert texts_of(read_rows(STANDARD)) == ["Ann left"]
    assert not sys.stdin.closed
