"""Bulk extraction, from a file of any size to another."""

import logging
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import Location, ModelName, locate
from surespan.backends.base import Device
from surespan.bulk.answers import Engine, in_process, paired
from surespan.bulk.cluster import connected
from surespan.bulk.folders import open_folder
from surespan.bulk.journal import Journal, work_folder
from surespan.bulk.progress import Progress
from surespan.bulk.reading import InputFormat, ReadOptions, open_file
from surespan.bulk.review import Review, labeling_config
from surespan.bulk.rows import Answer, InputRow, OutputRow, chunks_of
from surespan.bulk.writing import OutputFormat, output_format, write_rows
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import (
    PathName,
    atomic_binary_file,
    check_file_target,
    check_readable,
    is_stream,
)
from surespan.io.rows import RowError
from surespan.io.text import STANDARD, input_name

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """`rows` counts all that were written, and `resumed` those that an earlier run had answered."""

    rows: int
    bad_rows: int
    resumed: int
    reviewed: int
    model: str


def predict(
    model: ModelName,
    source: PathName,
    *,
    out: PathName,
    threshold: float | None = None,
    labels: Collection[str] | None = None,
    precision: str = "auto",
    device: Device = "auto",
    format: InputFormat = "auto",
    out_format: OutputFormat = "auto",
    text_field: str = "text",
    encoding: str | None = None,
    max_bad_rows: int | None = None,
    review: PathName | None = None,
    review_size: int = 100,
    ray: str | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Summary:
    """Write each row back, in order, with `entities` and `model` set, and `error` on a bad one.

    "-" is standard input or output. A run that was stopped goes on from where it was.
    """
    source, out = Path(source), Path(out)
    review_path = None if review is None else Path(review)
    reading = ReadOptions(format=format, text_field=text_field, encoding=encoding)
    written_as = output_format(out, out_format)
    _check_counts(max_bad_rows, review_size, workers, ray)
    location = locate(model)
    _check_paths(source, out, review_path, location)

    with ExitStack() as stack:
        if source.is_dir() and source != STANDARD:
            opened = open_folder(source, reading)
        else:
            opened = stack.enter_context(open_file(source, reading))
        if ray is None:
            extractor = Extractor.load(location, device=device, precision=precision)
            engine = in_process(extractor)
        else:
            extractor, engine = _on_ray(stack, location, ray, device, precision, workers)
        extractor.check_filters(threshold, labels)

        folder = (
            None if out == STANDARD or is_stream(out) else stack.enter_context(work_folder(out))
        )
        journal = Journal(folder, extractor.model_id) if folder else None
        doubts = None if review_path is None else Review(review_size, extractor.model_id)
        tally = Progress(input_name(source), max_bad_rows=max_bad_rows, shown=progress)

        def result(row: InputRow, found: Answer) -> OutputRow:
            if not isinstance(found, RowError):
                if doubts is not None:
                    doubts.consider(row, extractor.select(found, 0, labels))
                found = extractor.select(found, threshold, labels)
            return OutputRow(row, found, extractor.model_id)

        def results() -> Iterator[list[OutputRow]]:
            chunks = chunks_of(opened)
            for chunk, answers in journal.answered(chunks, engine) if journal else engine(chunks):
                done = [result(row, found) for row, found in paired(chunk, answers)]
                tally.add(done, chunk.share)
                yield done
            tally.check_any_good()

        with tally, _opened_for_writing(out, folder) as stream:
            write_rows(
                results(),
                stream,
                out=out,
                format=written_as,
                source=opened,
                text_field=text_field,
                scratch=folder,
            )
            if doubts is not None and review_path is not None:
                doubts.write(review_path)

    tally.report("standard output" if out == STANDARD else str(out))
    if doubts is not None:
        logger.info(
            "Wrote the %d least certain texts to %s. Their Label Studio project needs:\n%s",
            len(doubts),
            review_path,
            labeling_config(labels or extractor.labels),
        )
    resumed = journal.resumed if journal else 0
    return Summary(tally.rows, tally.bad_rows, resumed, len(doubts or ()), extractor.model_id)


def _check_counts(
    max_bad_rows: int | None, review_size: int, workers: int | None, ray: str | None
) -> None:
    counts = {"max-bad-rows": (max_bad_rows, 0), "review-size": (review_size, 1)}
    for name, (count, least) in {**counts, "workers": (workers, 1)}.items():
        if count is not None and count < least:
            raise InputError(f"--{name} is {count}. Give a number of at least {least}.")
    if workers is not None and ray is None:
        raise InputError("--workers is for --ray. One process already uses every core.")


def _check_paths(source: Path, out: Path, review: Path | None, location: Location) -> None:
    inputs = location.own_files()
    if source == STANDARD:
        if sys.stdin.isatty():
            logger.info("ReadOptions standard input. End it with Ctrl-D.")
    elif not source.is_dir():
        check_readable(source)
        inputs.append(source)
    if review == STANDARD or (
        review is not None and os.path.realpath(review) == os.path.realpath(out)
    ):
        raise InputError(f"--review is {review}. Give it a file of its own.")
    for target in (path for path in (out, review) if path is not None and path != STANDARD):
        check_file_target(target, inputs=inputs)
        if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"{target} is in the input folder, and would be read. Write elsewhere."
            )


def _on_ray(
    stack: ExitStack,
    location: Location,
    address: str,
    device: Device,
    precision: str,
    workers: int | None,
) -> tuple[Extractor, Engine]:
    """The driver opens the model too, on its CPU, for its id, labels and thresholds."""
    manifest = read_bundle(location)
    stack.enter_context(connected(address))
    from surespan.bulk.on_ray import RayEngine, worker_device

    device = worker_device(device, precision)
    if device == "cuda" and precision == "auto":
        precision = "fp16" if "fp16" in manifest.graphs else "fp32"
    extractor = Extractor.load(location, device="cpu", precision=precision)
    return extractor, RayEngine(location, extractor, device=device, workers=workers)


def _opened_for_writing(out: Path, folder: Path | None) -> AbstractContextManager[BinaryIO]:
    if out == STANDARD:
        return nullcontext(sys.stdout.buffer)
    return atomic_binary_file(out, draft=folder and folder / "draft")
