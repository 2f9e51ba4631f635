"""Bulk extraction, from a file of any size to another."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from surespan.artifacts.locate import ModelName
from surespan.backends.base import Device
from surespan.bulk.label_studio import ReviewTasks
from surespan.bulk.predicting import Predicting
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.running import JobOptions, run_job
from surespan.bulk.writing import OutputFormat
from surespan.confidence.efforts import Effort
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import PathName
from surespan.io.text import STANDARD


@dataclass(frozen=True)
class PredictCounts:
    """The counts of a run. `resumed` are the rows that an earlier run had answered."""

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
    near_misses: bool = False,
    rules: PathName | None = None,
    effort: Effort = "balanced",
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
    overwrite: bool = False,
) -> PredictCounts:
    """Write each row back, in order, with `entities` and `model` set, and `error` on a bad one.

    Args:
        model: As `Extractor.load` takes it, with `rules`, `effort`, `precision` and `device`.
        source: A file, a folder, or "-" for standard input.
        out: A file, or "-" for standard output. A stopped run goes on from where it was.
        threshold, labels, near_misses: As `Extractor.extract` takes them.
        format, out_format: "auto" goes by the names, and for the input by its content too.
        text_field: The field or column that holds the text.
        encoding: That of an input with no byte order mark. None detects it.
        max_bad_rows: Raise InputError past this many.
        review, review_size: A file for this many of the most doubtful texts, for Label Studio.
        ray, workers: A Ray cluster's address, and how many workers to run there.
        progress: Whether to show a bar on a terminal, and elsewhere log a line now and then.
        overwrite: Whether to replace a file that is no earlier output of this job.

    Returns:
        The counts. A bad row raises nothing, so check `bad_rows`.
    """
    if review_size < 1:
        raise InputError(f"--review-size is {review_size}. Give a number of at least 1.")
    if review and (Path(review) == STANDARD or os.path.realpath(review) == os.path.realpath(out)):
        raise InputError(f"--review is {review}. Give it a file of its own.")
    options = JobOptions(
        reading=ReadOptions(format=format, text_field=text_field, encoding=encoding),
        out_format=out_format,
        review=review,
        overwrite=overwrite,
        rules=rules,
        device=device,
        precision=precision,
        effort=effort,
        max_bad_rows=max_bad_rows,
        ray=ray,
        workers=workers,
        progress=progress,
    )

    def make_task(extractor: Extractor) -> Predicting:
        tasks = None
        if review:
            tasks = ReviewTasks(Path(review), review_size, extractor.model_id, source=Path(source))
        select = extractor.selector(threshold, labels, near_misses=near_misses)
        return Predicting(extractor, select, text_field, tasks)

    job, task = run_job(model, Path(source), out, make_task, options)
    reviewed = len(task.review or ())
    return PredictCounts(job.rows, job.bad_rows, job.resumed, reviewed, job.extractor.model_id)
