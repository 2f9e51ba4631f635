import webbrowser
from typing import Annotated

import typer

from surespan.cli.options import (
    DeviceOption,
    EffortOption,
    EncodingOption,
    FormatOption,
    InputArgument,
    ModelArgument,
    OverwriteOption,
    PrecisionOption,
    TextFieldOption,
    comma_list,
)
from surespan.formatting import table
from surespan.pipelines import review as pipeline


def review(
    model: ModelArgument,
    source: InputArgument,
    out: Annotated[
        str, typer.Option(metavar="PATH", help="The verdict file. One that exists is resumed.")
    ],
    count: Annotated[
        int | None, typer.Option(help=f"How many entities, in all. [default: {pipeline.COUNT}]")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option(help="The labels to draw, as PER,LOC.")
    ] = None,
    recall: Annotated[
        int, typer.Option(help="Also ask of this many whole texts whether a name was missed.")
    ] = 0,
    seed: Annotated[int, typer.Option(help="Of the draw.")] = 0,
    no_page: Annotated[
        bool, typer.Option("--no-page", help="Only write --out, and judge the answers it has.")
    ] = False,
    port: Annotated[int, typer.Option(help="The page's, on loopback. 0 takes a free one.")] = 0,
    format: FormatOption = "auto",
    text_field: TextFieldOption = "text",
    encoding: EncodingOption = None,
    effort: EffortOption = "balanced",
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Answer yes or no to a sample of entities, and learn whether the confidence holds."""
    outcome = pipeline.review(
        model,
        source,
        out=out,
        count=count,
        labels=comma_list(labels),
        recall=recall,
        seed=seed,
        page=not no_page,
        port=port,
        open_page=_open_page,
        format=format,
        text_field=text_field,
        encoding=encoding,
        effort=effort,
        precision=precision,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    assessment = outcome.assessment
    # Figures in the middle of a review could sway the rest. With no page, a program answers.
    if assessment.groups and (no_page or not outcome.open):
        print(f"{assessment.headline} {assessment.explanation}\n\n{table(outcome.rows())}\n")
        print(" ".join(outcome.notes()))
    print(f"{out} is saved. {outcome.advice}\n  {outcome.next_command}")


def _open_page(address: str) -> None:
    print(f"The review is at {address}\nCtrl-C stops it, and keeps your answers.", flush=True)
    webbrowser.open(address)
