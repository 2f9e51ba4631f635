"""A damaged file gives rows or our own error, and whatever rows it gives can be written."""

import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surespan import InputError
from tests.support.bulk import convert, read_rows

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 300))
RECORDS = [{"id": n, "text": f'Zoë, "{n}"\n👍', "tags": [1.5, None]} for n in range(4)]
JSONL = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
CSV = "Title\n\nid,text,model\n" + '1,"Zoë, ""a""\r\n👍",x\n2,=b,\n' * 3
PIECES = [b'"', b",", b"\n", b"\r", b"\0", b"\xff", b"\\", b"\\ud800", b"[", b"{", b"}", b"]"]
PIECES += [b"\t", b";", b"text", b"1e999", b"NaN", b"\xef\xbb\xbf", b"\xff\xfe", b"[" * 2000]


def parquet():
    sink = pa.BufferOutputStream()
    table = pa.Table.from_pylist(RECORDS).append_column("at", pa.array(range(4), "timestamp[ns]"))
    pq.write_table(table, sink, compression="none", row_group_size=2, store_schema=False)
    return sink.getvalue().to_pybytes()


SEEDS = {
    "in.jsonl": JSONL.encode(),
    "in.json": json.dumps(RECORDS, indent=1).encode(),
    "in.csv": CSV.encode(),
    "in.tsv": CSV.replace(",", "\t").encode("utf-16"),
    "in.txt": "Zoë left.\n\nid,text\n".encode(),
    "in.gz": gzip.compress(JSONL.encode(), mtime=0),
    "in.parquet": parquet(),
}


def damaged(content, rng):
    for _ in range(rng.randint(0, 4)):
        at = rng.randrange(len(content) + 1)
        piece, cut = rng.choice(
            [(rng.randbytes(1), 1)] * 3 + [(rng.choice(PIECES), 0), (b"", rng.choice([1, 9, 999]))]
        )
        content = content[:at] + piece + content[at + cut :]
    return content


@pytest.mark.parametrize("name", SEEDS)
def test_damage_gives_only_our_own_errors(tmp_path, name):
    rng, source, written = random.Random(name), tmp_path / name, 0
    for _ in range(ROUNDS):
        source.write_bytes(damaged(SEEDS[name], rng))
        out = tmp_path / rng.choice(["out.jsonl", "out.csv", "out.parquet"])
        try:
            rows = read_rows(source)
            convert(source, out)
        except InputError:
            continue
        written += 1
        if out.suffix == ".jsonl":
            assert len([json.loads(line) for line in out.read_text().splitlines()]) == len(rows)
        elif out.suffix == ".parquet":
            assert pq.read_metadata(out).num_rows == len(rows)
    assert written > ROUNDS / 10
