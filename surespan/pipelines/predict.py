"""Bulk extraction from JSON Lines to JSON Lines."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import regex
from tqdm import tqdm

from surespan.artifacts.locate import ModelName
from surespan.backends.base import Device
from surespan.corpus.jsonl import parse_records
from surespan.corpus.lines import read_lines
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.files import check_file_target, check_readable, replacing_file

# Enough text for batches of even length, and little enough to keep memory flat.
_CHUNK_CHARACTERS = 200_000
_CHUNK_RECORDS = 2_000
# UTF-8 cannot hold a lone surrogate, and some readers take the others for line ends.
_NEEDS_ESCAPE = regex.compile(r"[\p{Cs}\x85\u2028\u2029]")


def predict(
    model: ModelName,
    source: Path,
    *,
    out: Path,
    threshold: float | None = None,
    labels: Collection[str] | None = None,
    precision: str = "auto",
    device: Device = "auto",
    progress: bool = False,
) -> int:
    """Write each record back, in order, with `entities` and `model` set. Returns their number."""
    check_readable(source)
    check_file_target(out)
    if out.is_file() and out.samefile(source):
        raise InputError(f"--out {out} is the input file. Write to another, so that it is kept.")
    extractor = Extractor.load(model, device=device, precision=precision)
    extractor.check_filters(threshold, labels)
    records = (record for _, record in parse_records(read_lines(source), source))
    written = 0
    shown = None if progress else True  # None: only on a terminal.
    with replacing_file(out) as stream, tqdm(unit="text", leave=False, disable=shown) as bar:
        for chunk in _chunks(records):
            texts = [record["text"] for record in chunk]
            found = extractor.extract(texts, threshold=threshold, labels=labels)
            for record, entities in zip(chunk, found, strict=True):
                record |= {"entities": list(map(asdict, entities)), "model": extractor.model_id}
                stream.write(_json_line(record))
            written += len(chunk)
            bar.update(len(chunk))
    return written


def _chunks(records: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    chunk: list[dict[str, Any]] = []
    characters = 0
    for record in records:
        chunk.append(record)
        characters += len(record["text"])
        if characters >= _CHUNK_CHARACTERS or len(chunk) >= _CHUNK_RECORDS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _json_line(record: dict[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"
