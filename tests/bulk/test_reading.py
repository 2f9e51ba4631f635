import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surespan import InputError
from surespan.bulk.folders import open_folder
from surespan.bulk.reading import ReadOptions
from tests.support import read_jsonl
from tests.support.bulk import MODEL, convert, read_rows, texts_of

TEXTS = ["Zoë left, for Lisbon.", 'He said "no"; 👍🏽']
CSV = 'id,text\n1,"Zoë left, for Lisbon."\n2,"He said ""no""; 👍🏽"\n'
RECORDS = [{"id": str(number), "text": text} for number, text in enumerate(TEXTS, 1)]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


@pytest.fixture
def file(tmp_path):
    def make(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return make


SAVED = {
    "plain": str.encode,
    "marked": lambda content: content.encode("utf-8-sig"),
    "utf-16": lambda content: content.encode("utf-16"),
    "crlf": lambda content: content.replace("\n", "\r\n").encode(),
    "cr": lambda content: content.replace("\n", "\r").encode(),
    "blank lines": lambda content: content.replace("\n", "\n \n\n").encode(),
    "no last line end": lambda content: content.rstrip().encode(),
    "gzip": lambda content: gzip.compress(content.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    "content",
    [CSV, JSONL, json.dumps(RECORDS), json.dumps(RECORDS, indent=2), "\n".join(TEXTS) + "\n"],
    ids=["csv", "jsonl", "list", "indented", "lines"],
)
def test_the_format_is_told_from_the_content_however_it_was_saved(file, content, saved):
    assert texts_of(read_rows(file("in", SAVED[saved](content)))) == TEXTS


@pytest.mark.parametrize(
    "content",
    [
        'id;text\n1;Zoë left, for Lisbon.\n2;"He said ""no""; 👍🏽"\n',
        'id\ttext\n1\tZoë left, for Lisbon.\n2\tHe said "no"; 👍🏽\n',
        'id, "text"\n1, "Zoë left, for Lisbon."\n2, "He said ""no""; 👍🏽"\n',
        "sep=,\n" + CSV,
        "Text\nExported by,Ann\n\n" + CSV,
        "Tickets,\n" + CSV + ",\n",
        CSV.replace("\n", ",\n").replace("text,", "text"),
    ],
)
def test_tables_as_spreadsheets_write_them(file, content):
    assert [dict(row.fields) for row in read_rows(file("in.csv", content))] == RECORDS


def test_a_cell_that_says_text_is_not_a_header(file):
    path = file("in.csv", "kind,body\ntext,Ann left\nimage,Bob left\n")
    with pytest.raises(InputError, match=r"named 'text' \(it has 'kind', 'body'\)"):
        read_rows(path)
    assert texts_of(read_rows(path, text_field=" Body")) == ["Ann left", "Bob left"]


def test_columns_of_one_name_are_all_kept(file):
    [row] = read_rows(file("in.csv", "a,text,a,,\n1,2,3,4,5\n"))
    assert row.fields == {"a": "1", "text": "2", "a_3": "3", "": "4", "_5": "5"}


def test_a_bad_row_of_a_table_costs_no_other(file):
    content = b'id,text\n1,"open\n2,two\n3,"a\nb"\n4,a,b\n5\n6,Zo\xeb\n7,"open\n8,last'
    rows = read_rows(file("in.csv", content), encoding="utf-8")
    bad, lost = "<malformed>", "<undecodable>"
    assert texts_of(rows) == [bad, "two", "a\nb", bad, bad, lost, bad, "last"]
    assert [row.place for row in rows[2:5]] == ["line 4", "line 6", "line 7"]
    assert (rows[0].text.raw, rows[5].fields) == ('1,"open', {"id": "6", "text": "Zo\ufffd"})
    assert read_rows(file("in.csv", content), encoding="cp1252")[5].text == "Zoë"


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('1\t"Go home.\n2\tNow.\n3\tPlease."\n', ['"Go home.', "Now.", 'Please."']),
        ('1\t"Go home.\nNow."\n', ["Go home.\nNow."]),
        ('1\t"Go home.\n\tNow."\n', ["Go home.\n\tNow."]),
        ('"1"\t"Go home.\n2\tNow."\n', ["Go home.\n2\tNow."]),
    ],
)
def test_a_quotation_over_whole_rows_of_tabs_does_not_join_them(file, rows, texts):
    assert texts_of(read_rows(file("in.tsv", "id\ttext\n" + rows))) == texts


def test_a_bad_line_of_json_costs_no_other(file):
    lines = [b"[1]", b'{"text": "a', b'{"text": null}', b'{"body": ""}', b'{"text": "\xff"}']
    lines += [b"[" * 100_000, b'"bare"', b'{"n": %b, "Text": "last"}' % (b"9" * 5000)]
    assert texts_of(read_rows(file("in.jsonl", b"\n".join(lines)), encoding="utf-8")) == [
        *["<malformed>", "<malformed>", "<no_text>", "<no_text>", "<undecodable>", "<malformed>"],
        *["bare", "last"],
    ]


@pytest.mark.parametrize("block", [1, 7, 2**16])
def test_a_list_is_read_the_same_wherever_its_blocks_end(file, monkeypatch, block):
    monkeypatch.setattr("surespan.io.json_rows._BLOCK", block)
    records = [{"n": [-1.5e-7, True, None] * n, "text": "é👍" * n} for n in range(20)]
    path = file("in.json", json.dumps([*records, 123456789], indent=1))
    *rows, last = read_jsonl(convert(path, path.with_name("out")))
    assert rows == [record | {"entities": [], "model": MODEL} for record in records]
    assert last["error"]["raw"] == "123456789"


def test_paragraphs_and_documents_keep_their_line_ends(file):
    path = file("in.txt", "Maria\r\nKeller\r\n \r\n\r\nleft\r\n")
    rows = read_rows(path, format="paragraphs")
    assert [(row.place, row.text) for row in rows] == [
        ("line 1", "Maria\r\nKeller"),
        ("line 5", "left"),
    ]
    assert texts_of(read_rows(path, format="document")) == [path.read_bytes().decode()]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.json", '[{"text": "a"},\n{"text" "b"}]', "line 2: not valid JSON"),
        ("in.json", '[{"text": "a"},\n', "not valid JSON"),
        ("in.xlsx", b"PK\x03\x04abc", "a workbook"),
        ("in.txt", "no mark at all".encode("utf-16-le"), "--encoding utf-16-le"),
        ("in.csv", b"text,caf\xe9\n\xc3\xa9,b", "--encoding cp1252"),
        ("in.gz", gzip.compress(JSONL.encode(), mtime=0)[:-9], "cannot unpack"),
        ("in.parquet", CSV, "as Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(file(name, content))


def test_parquet_needs_a_column_of_strings(tmp_path):
    pq.write_table(pa.table({"text": [1], "raw": [b"\xff"], "kind": ["a"]}), tmp_path / "in")
    with pytest.raises(InputError, match="'text' holds int64"):
        read_rows(tmp_path / "in")
    assert texts_of(read_rows(tmp_path / "in", text_field="raw")) == ["<undecodable>"]


def test_a_folder_gives_its_files_in_order(file, tmp_path):
    file("b/c.txt", '{"text": "one"}\n\ntwo\n')
    file("a.md", "Zoë".encode("utf-16"))
    file("d.pdf", "%PDF-1.7")
    file("e.jsonl", JSONL)
    file(".git/config", "hidden")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / "f").symlink_to(tmp_path / "gone")
    rows = list(open_folder(tmp_path, ReadOptions()).rows)
    assert [(row.fields["file"], text) for row, text in zip(rows, texts_of(rows), strict=True)] == [
        ("a.md", "Zoë"),
        ("b/c.txt", '{"text": "one"}\n\ntwo\n'),
        ("d.pdf", "<unreadable>"),
        *(("e.jsonl", text) for text in TEXTS),
        ("f", "<unreadable>"),
    ]


def test_a_folder_of_parquet_is_one_table(file, tmp_path):
    pq.write_to_dataset(pa.Table.from_pylist(RECORDS), tmp_path, partition_cols=["id"])
    file("_SUCCESS", "")
    file("_committed_42", "{}")
    assert [dict(row.fields) for row in open_folder(tmp_path, ReadOptions()).rows] == RECORDS
    pq.write_table(pa.table({"text": ["a"]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match=r"other\.parquet are not those of the files before"):
        list(open_folder(tmp_path, ReadOptions()).rows)
