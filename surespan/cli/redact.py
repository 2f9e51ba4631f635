from typing import Annotated

import typer

from surespan.cli.options import (
    DeviceOption,
    EncodingOption,
    FormatOption,
    InputArgument,
    MaxBadRowsOption,
    ModelArgument,
    OutFormatOption,
    OverwriteOption,
    PrecisionOption,
    RayOption,
    RulesOption,
    WorkersOption,
    comma_list,
    exit_if_incomplete,
)
from surespan.pipelines import redact as pipeline
from surespan.redaction import Style


def redact(
    model: ModelArgument,
    source: InputArgument,
    out: Annotated[
        str, typer.Option(help='The masked text, or rows with "redactions". - is stdout.')
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option(help="Only these of the model's labels, as PER,LOC. Detectors stay on."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="Labels to leave as they are, as LOC,URL.")
    ] = None,
    style: Annotated[
        Style, typer.Option(help="Write [PER], [REDACTED], or [PER_1] for each person.")
    ] = "label",
    threshold: Annotated[
        float | None,
        typer.Option(help="Mask words from this probability up. [default: the model's own]"),
    ] = None,
    rules: RulesOption = None,
    text_field: Annotated[
        list[str] | None,
        typer.Option(help='A field that "redactions" describes. Repeatable. [default: text]'),
    ] = None,
    keep_field: Annotated[
        list[str] | None,
        typer.Option(help="A field to leave unmasked, as id or messages.role. Repeatable."),
    ] = None,
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    format: FormatOption = "auto",
    out_format: OutFormatOption = "auto",
    encoding: EncodingOption = None,
    max_bad_rows: MaxBadRowsOption = None,
    ray: RayOption = None,
    workers: WorkersOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Mask names, contact details, addresses, dates, ids and secrets in every field of a file.

    It does not mask ages, jobs, health, amounts or timestamps.
    """
    counts = pipeline.redact(
        model,
        source,
        out=out,
        labels=comma_list(labels),
        keep=comma_list(keep),
        style=style,
        threshold=threshold,
        rules=rules,
        text_field=text_field,
        keep_field=keep_field or (),
        precision=precision,
        device=device,
        format=format,
        out_format=out_format,
        encoding=encoding,
        max_bad_rows=max_bad_rows,
        ray=ray,
        workers=workers,
        progress=True,
        overwrite=overwrite,
    )
    exit_if_incomplete(counts.bad_rows, max_bad_rows)
