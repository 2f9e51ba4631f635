"""Bulk extraction from JSON Lines to JSON Lines."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from surespan.artifacts.locate import ModelName, locate
from surespan.backends.base import Device
from surespan.corpus.jsonl import parse_records, with_fields
from surespan.corpus.lines import read_lines
from surespan.extractor import Extractor
from surespan.files import PathName, check_file_target, check_readable, replacing_file

# Enough text for batches of even length, and little enough to keep memory flat.
_CHUNK_CHARACTERS = 200_000
_CHUNK_RECORDS = 2_000


def predict(
    model: ModelName,
    source: PathName,
    *,
    out: PathName,
    threshold: float | None = None,
    labels: Collection[str] | None = None,
    precision: str = "auto",
    device: Device = "auto",
    progress: bool = False,
) -> int:
    """Write each record back, in order, with `entities` and `model` set. Returns their number."""
    source, out = Path(source), Path(out)
    check_readable(source)
    location = locate(model)
    check_file_target(out, inputs=[source, *location.own_files()])
    extractor = Extractor.load(location, device=device, precision=precision)
    extractor.check_filters(threshold, labels)
    records = (
        (line, fields["text"]) for _, line, fields in parse_records(read_lines(source), source)
    )
    written = 0
    shown = None if progress else True  # None: only on a terminal.
    with replacing_file(out) as stream, tqdm(unit="text", leave=False, disable=shown) as bar:
        for chunk in _chunks(records):
            texts = [text for _, text in chunk]
            found = extractor.extract(texts, threshold=threshold, labels=labels)
            for (line, _), entities in zip(chunk, found, strict=True):
                answer = {"entities": list(map(asdict, entities)), "model": extractor.model_id}
                stream.write(with_fields(line, answer) + "\n")
            written += len(chunk)
            bar.update(len(chunk))
    return written


def _chunks(records: Iterable[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    """Group (line, text) pairs."""
    chunk: list[tuple[str, str]] = []
    characters = 0
    for record in records:
        chunk.append(record)
        characters += len(record[1])
        if characters >= _CHUNK_CHARACTERS or len(chunk) >= _CHUNK_RECORDS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
