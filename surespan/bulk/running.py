"""Opening the input, the model, the journal and the output of a bulk job, and running it."""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from surespan.artifacts.locate import ModelName, locate
from surespan.backends.base import Device
from surespan.bulk.answers import AnswerChunks, in_process
from surespan.bulk.cluster import on_cluster
from surespan.bulk.folders import check_outputs, open_source
from surespan.bulk.job import BulkJob, Task
from surespan.bulk.journal import Journal, work_folder
from surespan.bulk.own_output import TASKS, keep_receipt, output_of
from surespan.bulk.reading import ReadOptions, suffix_of
from surespan.bulk.rows import ADDED_BY_REDACT, chunks_of
from surespan.bulk.writing import OutputFormat, output_format, write_rows
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import PathName, atomic_binary_file, is_stream
from surespan.io.outputs import check_output, has_content
from surespan.io.text import STANDARD, input_name
from surespan.review.commands import model_flags, review_arguments
from surespan.rules import Rules

logger = logging.getLogger(__name__)

T = TypeVar("T", bound=Task)


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """The options that `predict` and `redact` share, which `pipelines.predict` describes."""

    reading: ReadOptions
    out_format: OutputFormat
    # The file of Label Studio tasks, which the task itself writes.
    review: PathName | None = None
    overwrite: bool
    rules: PathName | None
    device: Device
    precision: str
    max_bad_rows: int | None
    ray: str | None
    workers: int | None
    progress: bool

    def __post_init__(self) -> None:
        counts = {"max-bad-rows": (self.max_bad_rows, 0), "workers": (self.workers, 1)}
        for name, (count, least) in counts.items():
            if count is not None and count < least:
                raise InputError(f"--{name} is {count}. Give a number of at least {least}.")
        if self.workers is not None and self.ray is None:
            raise InputError("--workers is for --ray. One process already uses every core.")


def run_job(
    model: ModelName,
    source: Path,
    out_name: PathName,
    make_task: Callable[[Extractor], T],
    options: JobOptions,
) -> tuple[BulkJob, T]:
    """Write the task's rows, and log how it went. A stopped run goes on from where it was."""
    out = Path(out_name)
    written_as = output_format(out, options.out_format)
    rules = Rules.read(options.rules) if options.rules else None
    location = locate(model)
    targets = [Path(path) for path in (out, options.review) if path and path != STANDARD]
    check_outputs(source, targets, keep=[*location.own_files(), *(rules.files if rules else ())])
    if options.review:
        check_output(options.review, TASKS, overwrite=options.overwrite)

    with ExitStack() as stack:
        opened = stack.enter_context(open_source(source, options.reading))
        if options.ray is None:
            extractor = Extractor.load(location, options.device, options.precision, rules=rules)
            engine_for: Callable[..., AnswerChunks] = partial(in_process, extractor)
        else:
            extractor, engine_for = stack.enter_context(
                on_cluster(
                    options.ray, location, options.device, options.precision, options.workers, rules
                )
            )
        task = make_task(extractor)
        opened, engine = task.prepared(opened), engine_for(query=task.query)

        list_name = task.layout.added[0]
        if task.layout.added == ADDED_BY_REDACT:
            written_as = _masked_format(out, options.out_format, is_prose=opened.is_prose)

        folder, journal = None, None
        if out != STANDARD and not is_stream(out):
            check_output(out_name, output_of(list_name), overwrite=options.overwrite)
            folder = stack.enter_context(work_folder(out))
            journal = Journal(folder, extractor.model_id, task.query)
            engine = partial(journal.answered, engine=engine)
        job = BulkJob(
            name=input_name(source),
            extractor=extractor,
            task=task,
            max_bad_rows=options.max_bad_rows,
            protected=None if options.overwrite else next(filter(has_content, targets), None),
        )
        chunks = job.run(engine(chunks_of(opened)), progress=options.progress)
        if out == STANDARD:
            stream = sys.stdout.buffer
        else:
            draft = folder and folder / "draft"
            stream = stack.enter_context(atomic_binary_file(out, sources=[source], draft=draft))
        write_rows(
            chunks,
            stream,
            out=out,
            format=written_as,
            source=opened,
            layout=task.layout,
            scratch=folder,
        )
        task.close()

    if journal:
        job.resumed = journal.resumed
        keep_receipt(out, list_name)
    job.report("standard output" if out == STANDARD else str(out), is_text=written_as == "text")
    drift = job.drift()
    if drift and drift.familiar is False:
        flags = [*options.reading.flags(), *model_flags(options.precision, options.device)]
        logger.warning("%s", drift.message(review_arguments(location.name, source, flags)))
    return job, task


def _masked_format(out: Path, asked: OutputFormat, *, is_prose: bool) -> str:
    """Prose comes back as text, unless a format of rows is named."""
    if asked == "auto" and not is_prose and suffix_of(out) == ".txt":
        raise InputError(
            f"the input is rows or a folder, and {out} names one text. End --out in .jsonl, .csv "
            "or .parquet."
        )
    return output_format(out, asked, other="text" if is_prose else "jsonl")
