"""Opening the input, the model, the journal and the output of a bulk job, and running it."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from surespan.artifacts.locate import Location, ModelName, locate
from surespan.backends.base import Device
from surespan.bulk.answers import MakeEngine, in_process
from surespan.bulk.cluster import on_cluster
from surespan.bulk.earlier_output import TASKS, keep_receipt, output_of
from surespan.bulk.folders import check_outputs, open_source
from surespan.bulk.job import BulkJob, Task
from surespan.bulk.journal import Journal, work_folder
from surespan.bulk.reading import ReadOptions, suffix_of
from surespan.bulk.rows import chunks_of
from surespan.bulk.writing import OutputFormat, output_format, write_rows
from surespan.confidence.efforts import Effort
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
    effort: Effort = "balanced"
    max_bad_rows: int | None
    ray: str | None
    workers: int | None
    progress: bool

    def __post_init__(self) -> None:
        if self.max_bad_rows is not None and self.max_bad_rows < 0:
            raise InputError(f"--max-bad-rows is {self.max_bad_rows}. Give a number of at least 0.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers is {self.workers}. Give a number of at least 1.")
        if self.workers is not None and self.ray is None:
            raise InputError("--workers is for --ray. One process already uses every core.")


def run_job(
    model: ModelName,
    source: Path,
    out_name: PathName,
    make_task: Callable[[Extractor], T],
    options: JobOptions,
) -> tuple[BulkJob, T]:
    """Write a task's rows, and log how it went. A stopped run goes on from where it was.

    Args:
        model: As `Extractor.load` takes it.
        source: A file, a folder, or "-" for standard input.
        out_name: A file, or "-" for standard output.
        make_task: Gives the task, once the model is open.
        options: How to read, run and write.

    Returns:
        The job, which has the counts, and its task.
    """
    out = Path(out_name)
    out_format = output_format(out, options.out_format)
    rules = Rules.read(options.rules) if options.rules else None
    location = locate(model)
    targets = _checked_targets(source, out, location, rules, options)

    with ExitStack() as stack:
        opened = stack.enter_context(open_source(source, options.reading))
        extractor, make_engine = stack.enter_context(_open_model(location, rules, options))
        task = make_task(extractor)
        opened = task.prepared(opened)
        engine = make_engine(task.query)
        if task.layout.is_masked:
            out_format = _masked_format(out, options.out_format, is_prose=opened.is_prose)

        folder = journal = None
        if out != STANDARD and not is_stream(out):
            check_output(out_name, output_of(task.layout.list_name), overwrite=options.overwrite)
            folder = stack.enter_context(work_folder(out))
            journal = Journal(folder, extractor.model_id, task.query)
            engine = partial(journal.answered, engine=engine)
        job = BulkJob(
            name=input_name(source),
            extractor=extractor,
            task=task,
            max_bad_rows=options.max_bad_rows,
            protected=_protected(targets, overwrite=options.overwrite),
        )
        write_rows(
            job.run(engine(chunks_of(opened)), progress=options.progress),
            stack.enter_context(_open_output(out, source, folder)),
            out=out,
            format=out_format,
            source=opened,
            layout=task.layout,
            scratch=folder,
        )
        task.close()

    if journal:
        job.resumed = journal.resumed
        keep_receipt(out, task.layout.list_name)
    shown_as = "standard output" if out == STANDARD else str(out)
    job.report(shown_as, is_text=out_format == "text")
    _warn_of_drift(job, location, source, options)
    return job, task


def _checked_targets(
    source: Path, out: Path, location: Location, rules: Rules | None, options: JobOptions
) -> list[Path]:
    """List the files that the job writes, and refuse any that would replace one that it reads."""
    targets = []
    if out != STANDARD:
        targets.append(out)
    if options.review:
        targets.append(Path(options.review))
    files_read = list(location.model_files())
    if rules:
        files_read += rules.files
    check_outputs(source, targets, keep=files_read)
    if options.review:
        check_output(options.review, TASKS, overwrite=options.overwrite)
    return targets


def _protected(targets: list[Path], *, overwrite: bool) -> Path | None:
    """Return a target whose content would be lost if the input turned out to be empty."""
    if not overwrite:
        for target in targets:
            if has_content(target):
                return target
    return None


@contextmanager
def _open_model(
    location: Location, rules: Rules | None, options: JobOptions
) -> Iterator[tuple[Extractor, MakeEngine]]:
    if options.ray is None:
        extractor = Extractor.load(
            location, options.device, options.precision, effort=options.effort, rules=rules
        )
        yield extractor, partial(in_process, extractor)
        return
    with on_cluster(
        options.ray,
        location,
        device=options.device,
        precision=options.precision,
        effort=options.effort,
        workers=options.workers,
        rules=rules,
    ) as opened:
        yield opened


@contextmanager
def _open_output(out: Path, source: Path, folder: Path | None) -> Iterator[BinaryIO]:
    """Open standard output, or a draft that takes the place of `out` once it is whole."""
    if out == STANDARD:
        yield sys.stdout.buffer
        return
    draft = folder / "draft" if folder else None
    with atomic_binary_file(out, sources=[source], draft=draft) as stream:
        yield stream


def _masked_format(out: Path, asked: OutputFormat, *, is_prose: bool) -> str:
    """Choose the format of `redact`. Prose comes back as text, unless one of rows is named."""
    if is_prose:
        return output_format(out, asked, fallback="text")
    if asked == "auto" and suffix_of(out) == ".txt":
        raise InputError(
            f"the input is rows or a folder, and {out} names one text. End --out in .jsonl, .csv "
            "or .parquet."
        )
    return output_format(out, asked)


def _warn_of_drift(job: BulkJob, location: Location, source: Path, options: JobOptions) -> None:
    drift = job.drift()
    if drift and drift.familiar is False:
        flags = [
            *options.reading.flags(),
            *model_flags(options.precision, options.device, options.effort),
        ]
        logger.warning("%s", drift.message(review_arguments(location.name, source, flags)))
