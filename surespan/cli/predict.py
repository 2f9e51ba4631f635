from typing import Annotated

import typer

from surespan.cli.options import (
    DeviceOption,
    EffortOption,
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
    TextFieldOption,
    WorkersOption,
    comma_list,
    exit_if_incomplete,
)
from surespan.pipelines import predict as pipeline


def predict(
    model: ModelArgument,
    source: InputArgument,
    out: Annotated[
        str, typer.Option(help='The same rows, with "entities" and "model". - is stdout.')
    ],
    threshold: Annotated[
        float | None, typer.Option(help="The lowest confidence to keep. [default: the model's own]")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option(help="The labels to keep, as PER,LOC or EMAIL.")
    ] = None,
    near_misses: Annotated[
        bool, typer.Option("--near-misses", help="Add the likely spans that decoding left out.")
    ] = False,
    rules: RulesOption = None,
    effort: EffortOption = "balanced",
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    format: FormatOption = "auto",
    out_format: OutFormatOption = "auto",
    text_field: TextFieldOption = "text",
    encoding: EncodingOption = None,
    max_bad_rows: MaxBadRowsOption = None,
    review: Annotated[
        str | None, typer.Option(help="Write the most doubtful texts as Label Studio tasks.")
    ] = None,
    review_size: Annotated[int, typer.Option(help="How many texts --review gets.")] = 100,
    ray: RayOption = None,
    workers: WorkersOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Find the entities in every row of a file. Run it again to go on after a kill."""
    counts = pipeline.predict(
        model,
        source,
        out=out,
        threshold=threshold,
        labels=comma_list(labels),
        near_misses=near_misses,
        rules=rules,
        effort=effort,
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
        overwrite=overwrite,
    )
    exit_if_incomplete(counts.bad_rows, max_bad_rows)
