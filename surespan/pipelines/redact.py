"""Masking the texts in a file of any size."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from surespan.artifacts.locate import ModelName
from surespan.backends.base import Device
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.redacting import Redacting
from surespan.bulk.running import JobOptions, run_job
from surespan.bulk.writing import OutputFormat
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import PathName
from surespan.redaction import Style
from surespan.redaction.redactor import Redactor

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RedactCounts:
    """The counts of a run. `resumed` are the rows that an earlier run had answered."""

    rows: int
    bad_rows: int
    resumed: int
    model: str


def redact(
    model: ModelName,
    source: PathName,
    *,
    out: PathName,
    labels: Collection[str] | None = None,
    keep: Collection[str] | None = None,
    style: Style = "label",
    threshold: float | None = None,
    rules: PathName | None = None,
    text_field: str | Sequence[str] | None = None,
    keep_field: str | Sequence[str] = (),
    precision: str = "auto",
    device: Device = "auto",
    format: InputFormat = "auto",
    out_format: OutputFormat = "auto",
    encoding: str | None = None,
    max_bad_rows: int | None = None,
    ray: str | None = None,
    workers: int | None = None,
    progress: bool = False,
    overwrite: bool = False,
) -> RedactCounts:
    """Write each row back, in order, with every field masked and `redactions` and `model` set.

    A bad row has an `error`, and none of its text. A text file is one text, and comes back as one.

    Args:
        labels, keep, style, threshold: As `Extractor.redact` takes them.
        text_field: The field that `redactions` describes, or several. None is `text`, or every
            field where the rows have no `text`.
        keep_field: A field that passes unchanged, or a path such as "messages.role", or several.
        model, source, out, and the rest: As `predict` takes them.

    Returns:
        The counts. A bad row raises nothing, so check `bad_rows`.
    """
    text_fields = _distinct(text_field or ())
    kept_fields = _distinct(keep_field)
    for key, name in text_fields.items():
        if key in kept_fields:
            raise InputError(f"{name!r} is a text field and is kept. Name it as one of the two.")
    options = JobOptions(
        reading=ReadOptions(
            format=format,
            text_field=next(iter(text_fields.values()), ReadOptions.text_field),
            encoding=encoding,
            may_quote=False,
            prose="document",
            needs_text=bool(text_fields),
        ),
        overwrite=overwrite,
        out_format=out_format,
        rules=rules,
        device=device,
        precision=precision,
        max_bad_rows=max_bad_rows,
        ray=ray,
        workers=workers,
        progress=progress,
    )

    def make_task(extractor: Extractor) -> Redacting:
        redactor = extractor.redactor(labels, keep=keep, style=style, threshold=threshold)
        _log_labels(redactor)
        _log_promise(extractor, redactor)
        return Redacting(
            extractor,
            redactor,
            text_fields=list(text_fields.values()),
            keep_fields=list(kept_fields.values()),
        )

    job, _ = run_job(model, Path(source), out, make_task, options)
    return RedactCounts(job.rows, job.bad_rows, job.resumed, job.extractor.model_id)


def _log_labels(redactor: Redactor) -> None:
    found = dict.fromkeys([*redactor.query.doubtful, *redactor.rules.labels])
    masked = [label for label in found if label not in redactor.keep]
    logger.info(
        "Masking %s; not %s.",
        ", ".join(masked) or "no label",
        ", ".join([*sorted(redactor.keep), "ages, jobs, health, amounts or timestamps"]),
    )


def _log_promise(extractor: Extractor, redactor: Redactor) -> None:
    """Say what share of names is known to be masked, if the model masks any label."""
    covered_labels = redactor.query.doubtful
    if not covered_labels:
        return
    # A name that the model takes for a kept label is not masked, so no goal holds.
    if redactor.keep.intersection(extractor.labels):
        covered_labels = ()
    logger.info("%s", extractor.decoder.masking.promise(covered_labels, redactor.query.lowest))


def _distinct(names: str | Sequence[str]) -> dict[str, str]:
    """Key the names of fields by the form in which two spellings are equal."""
    if isinstance(names, str):
        names = [names]
    return {name.strip().casefold(): name for name in names}
