"""The peak memory of `surespan predict` on some rows, and on ten times as many.

python benchmarks/predict_memory.py default --rows 1000 --formats jsonl:jsonl,csv:parquet
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples" / "train.jsonl"
# A child's peak starts at its parent's size, so a small process stands in between.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_input(path: Path, rows: int, padding: int) -> None:
    """Every row differs. Its other field is long, so that rows that were kept would show."""
    texts = [json.loads(line)["text"] for line in SAMPLES.read_text(encoding="utf-8").splitlines()]
    records = [
        {"id": n, "text": f"{texts[n % len(texts)]} {n}", "other": f"{n:08}" * (padding // 8)}
        for n in range(rows)
    ]
    if path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        # A reader holds a whole page. Pages end only after a batch, which is else 1,024 rows.
        table = pa.Table.from_pylist(records)
        pq.write_table(table, path, compression="none", write_batch_size=32)
        return
    with path.open("w", encoding="utf-8", newline="") as stream:
        if path.suffix == ".csv":
            csv.writer(stream).writerows([records[0].keys(), *(r.values() for r in records)])
        elif path.suffix == ".json":
            json.dump(records, stream)
        else:
            stream.writelines(json.dumps(record) + "\n" for record in records)


def peak_megabytes(model: str, rows: int, formats: str, padding: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        read, written = formats.split(":")
        source, out, review = (Path(name, n) for n in (f"in.{read}", f"out.{written}", "review"))
        write_input(source, rows, padding)
        command = ["-m", "surespan", "predict", model, source, "--out", out, "--review", review]
        measured = [sys.executable, "-c", MEASURE, sys.executable, *map(str, command)]
        printed = subprocess.run(measured, check=True, stdout=subprocess.PIPE).stdout
    return int(printed) / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--padding", type=int, default=4000, help="characters in the other field")
    parser.add_argument("--formats", default="jsonl:jsonl", help="pairs of INPUT:OUTPUT")
    asked = parser.parse_args()
    for formats in asked.formats.split(","):
        few, many = (
            peak_megabytes(asked.model, rows, formats, asked.padding)
            for rows in (asked.rows, 10 * asked.rows)
        )
        print(f"{formats}: {few:.0f} MiB, then {many:.0f} MiB ({many / few - 1:+.1%})", flush=True)


if __name__ == "__main__":
    main()
