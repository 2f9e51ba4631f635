"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from surespan.backends.base import Device

ModelArgument = Annotated[
    str,
    typer.Argument(help="A run, a bundle, a checkpoint folder, a hub name or a BentoML model tag."),
]
RunArgument = Annotated[str, typer.Argument(help="A run, a checkpoint folder or a hub name.")]
BundleArgument = Annotated[str, typer.Argument(help="A bundle's folder or BentoML model tag.")]
DataOption = Annotated[Path, typer.Option(help="Labelled text, as CoNLL or JSON Lines.")]
DeviceOption = Annotated[Device, typer.Option(help="auto takes a GPU if one really works.")]
PrecisionOption = Annotated[str, typer.Option(help="Which of a bundle's graphs to run.")]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON object, with metrics as fractions.")
]


def comma_list(value: str) -> list[str]:
    return [item.strip() for item in value.split(",")]
