from pathlib import Path
from typing import Annotated

import typer

from surespan.bulk.writing import OutputFormat
from surespan.cli.options import (
    DeviceOption,
    EncodingOption,
    FormatOption,
    InputArgument,
    ModelArgument,
    PrecisionOption,
    TextFieldOption,
    comma_list,
)
from surespan.pipelines import predict as pipeline


def predict(
    model: ModelArgument,
    source: InputArgument,
    out: Annotated[
        Path, typer.Option(help='The same rows, with "entities" and "model". - is stdout.')
    ],
    threshold: Annotated[
        float | None, typer.Option(help="The lowest confidence to keep. [default: the model's own]")
    ] = None,
    labels: Annotated[str | None, typer.Option(help="The labels to keep, as PER,LOC.")] = None,
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    format: FormatOption = "auto",
    out_format: Annotated[
        OutputFormat, typer.Option(help="auto goes by the name of --out, or else is jsonl.")
    ] = "auto",
    text_field: TextFieldOption = "text",
    encoding: EncodingOption = None,
    max_bad_rows: Annotated[
        int | None, typer.Option(help="Fail past this many bad rows. [default: no limit]")
    ] = None,
    review: Annotated[
        Path | None, typer.Option(help="Write the least certain texts as Label Studio tasks.")
    ] = None,
    review_size: Annotated[int, typer.Option(help="How many texts --review gets.")] = 100,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on Ray: HOST:PORT, auto or local.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Ray workers. [default: one for each GPU, or else core]")
    ] = None,
) -> None:
    """Find the entities in every row of a file. Run it again to go on after a kill."""
    pipeline.predict(
        model,
        source,
        out=out,
        threshold=threshold,
        labels=comma_list(labels),
        precision=precision,
        device=device,
        format=format,
        out_format=out_format,
        text_field=text_field,
        encoding=encoding,
        max_bad_rows=max_bad_rows,
        review=review,
        review_size=review_size,
        ray=ray,
        workers=workers,
        progress=True,
    )
