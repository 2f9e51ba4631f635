"""Bulk extraction, from a file of any size to another."""

import logging
import os
import sys
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from surespan.artifacts.locate import Location, ModelName, locate
from surespan.backends.base import Device
from surespan.bulk.answers import in_process
from surespan.bulk.cluster import on_cluster
from surespan.bulk.folders import check_outputs, open_source
from surespan.bulk.job import BulkJob
from surespan.bulk.journal import Journal, work_folder
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.review import Review
from surespan.bulk.rows import chunks_of
from surespan.bulk.writing import OutputFormat, output_format, write_rows
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import (
    PathName,
    atomic_binary_file,
    is_stream,
)
from surespan.io.text import STANDARD, input_name

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PredictCounts:
    """The counts of a run. `resumed` are the rows that an earlier run had answered."""

    rows: int
    bad_rows: int
    resumed: int
    reviewed: int
    model: str


Summary = PredictCounts  # Its released name.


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
) -> PredictCounts:
    """Write each row back, in order, with `entities` and `model` set, and `error` on a bad one.

    Args:
        model: As `Extractor.load` takes it, with `precision` and `device`.
        source: A file, a folder, or "-" for standard input.
        out: A file, or "-" for standard output. A stopped run goes on from where it was.
        threshold, labels: As `Extractor.extract` takes them.
        format, out_format: "auto" goes by the names, and for the input by its content too.
        text_field: The field or column that holds the text.
        encoding: That of an input with no byte order mark. None detects it.
        max_bad_rows: Raise InputError past this many.
        review, review_size: A file for this many of the least certain texts, for Label Studio.
        ray, workers: A Ray cluster's address, and how many workers to run there.
    """
    source, out = Path(source), Path(out)
    review_path = None if review is None else Path(review)
    reading = ReadOptions(format=format, text_field=text_field, encoding=encoding)
    written_as = output_format(out, out_format)
    _check_counts(max_bad_rows, review_size, workers, ray)
    location = locate(model)
    _check_paths(source, out, review_path, location)

    with ExitStack() as stack:
        opened = stack.enter_context(open_source(source, reading))
        if ray is None:
            extractor = Extractor.load(location, device=device, precision=precision)
            engine = in_process(extractor)
        else:
            extractor, engine = stack.enter_context(
                on_cluster(ray, location, device, precision, workers)
            )
        extractor.check_filters(threshold, labels)

        folder, journal = None, None
        if out != STANDARD and not is_stream(out):
            folder = stack.enter_context(work_folder(out))
            journal = Journal(folder, extractor.model_id)
            engine = partial(journal.answered, engine=engine)
        doubts = (
            None if review_path is None else Review(review_path, review_size, extractor.model_id)
        )
        job = BulkJob(
            name=input_name(source),
            extractor=extractor,
            threshold=threshold,
            labels=labels,
            max_bad_rows=max_bad_rows,
            review=doubts,
        )
        chunks = job.run(engine(chunks_of(opened)), progress=progress)
        if out == STANDARD:
            stream = sys.stdout.buffer
        else:
            stream = stack.enter_context(atomic_binary_file(out, draft=folder and folder / "draft"))
        write_rows(
            chunks,
            stream,
            out=out,
            format=written_as,
            source=opened,
            text_field=text_field,
            scratch=folder,
        )
        if doubts is not None:
            doubts.write(labels or extractor.labels)

    job.report("standard output" if out == STANDARD else str(out))
    drift = job.drift()
    if drift and drift.familiar is False:
        arguments = [location.name, str(source), "--out", "verdicts.jsonl", *reading.flags()]
        logger.warning("%s", drift.message(arguments))
    resumed = journal.resumed if journal else 0
    return PredictCounts(job.rows, job.bad_rows, resumed, len(doubts or ()), extractor.model_id)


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
    if review == STANDARD or (
        review is not None and os.path.realpath(review) == os.path.realpath(out)
    ):
        raise InputError(f"--review is {review}. Give it a file of its own.")
    targets = [path for path in (out, review) if path is not None and path != STANDARD]
    check_outputs(source, targets, keep=location.own_files())
