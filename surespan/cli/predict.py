import logging
from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.options import DeviceOption, ModelArgument, PrecisionOption, comma_list
from surespan.pipelines import predict as pipeline


def predict(
    model: ModelArgument,
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help='JSON Lines, with a "text" in each record.')
    ],
    out: Annotated[Path, typer.Option(help='The same records, with "entities" and "model".')],
    threshold: Annotated[
        float | None, typer.Option(help="The lowest confidence to keep. [default: the model's own]")
    ] = None,
    labels: Annotated[str | None, typer.Option(help="The labels to keep, as PER,LOC.")] = None,
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
) -> None:
    """Find the entities in every record of a file."""
    written = pipeline.predict(
        model,
        source,
        out=out,
        threshold=threshold,
        labels=comma_list(labels),
        precision=precision,
        device=device,
        progress=True,
    )
    logging.getLogger(__name__).info("Wrote %d records to %s.", written, out)
