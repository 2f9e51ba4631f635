"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from surespan.backends.base import Device
from surespan.bulk.reading import InputFormat
from surespan.bulk.writing import OutputFormat
from surespan.confidence.efforts import Effort
from surespan.config import as_list
from surespan.corpus import reading
from surespan.errors import GateError
from surespan.formatting import counted

ModelArgument = Annotated[
    str,
    typer.Argument(help="default, a run, a bundle, a checkpoint, a hub name or a BentoML tag."),
]
RunArgument = Annotated[str, typer.Argument(help="A run, a checkpoint folder or a hub name.")]
BundleArgument = Annotated[str, typer.Argument(help="default, a bundle or a BentoML model tag.")]
InputArgument = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="Text, a folder, JSON Lines, CSV, Parquet, or - for stdin."
    ),
]
FormatOption = Annotated[
    InputFormat, typer.Option(help="The input's. The last three say what one text is.")
]
TextFieldOption = Annotated[str, typer.Option(help="The field or column with the text.")]
EncodingOption = Annotated[
    str | None, typer.Option(help="Of an input with no byte order mark. [default: detected]")
]
OutFormatOption = Annotated[
    OutputFormat, typer.Option(help="auto goes by the name of --out, or else is jsonl.")
]
MaxBadRowsOption = Annotated[
    int | None,
    typer.Option(help="Accept this many bad rows, and stop at the next. [default: any exits 1]"),
]
RayOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on Ray: HOST:PORT, auto or local.")
]
WorkersOption = Annotated[
    int | None, typer.Option(help="Ray workers. [default: one for each GPU, or else core]")
]
RulesOption = Annotated[
    Path | None,
    typer.Option(metavar="YAML", help="Patterns, name lists and terms never to report."),
]
ResumeOption = Annotated[
    bool, typer.Option("--resume", help="Go on from a killed run's checkpoint, if it has one.")
]
MaxF1LossOption = Annotated[
    float | None,
    typer.Option(help="The points of F1 that stopping early may lose, such as 0.3."),
]
TeacherShareOption = Annotated[
    float | None,
    typer.Option(help="Or the share of the text for the last stage, such as 0.2."),
]
DataOption = Annotated[
    Path, typer.Option(help="Labelled text in any format. Options follow the name: a.csv::tag=3")
]
DeviceOption = Annotated[
    Device, typer.Option(help="auto takes CUDA if it works. webgpu is for any maker's GPU.")
]
PrecisionOption = Annotated[str, typer.Option(help="fp32, fp16, int8, or what the device prefers.")]
EffortOption = Annotated[
    Effort, typer.Option(help="For a model with exits or a student: how many stages may run.")
]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option(help="The only labels that the data has, as PER,LOC. Others are not judged."),
]
LabelMapOption = Annotated[
    list[str] | None,
    typer.Option(help="The data's labels as the model's: person=PER,city=LOC. =O drops one."),
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace what is not this command's own output.")
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON object, with metrics as fractions.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any other setting of a recipe. Repeatable."),
]


def exit_if_incomplete(bad_rows: int, accepted: int | None) -> None:
    """Raise GateError, which exits with 1, if rows are missing from an output.

    Args:
        bad_rows: How many are.
        accepted: The user's --max-bad-rows. The job has already stopped if there were more.
    """
    if bad_rows and accepted is None:
        raise GateError(
            f"the output is incomplete, with {counted(bad_rows, 'bad row')}. Fix the input, or "
            f"accept that with --max-bad-rows {bad_rows}."
        )


def comma_list(values: str | list[str] | None) -> list[str] | None:
    """Join the items of an option that may be repeated, each time with commas."""
    if values is None:
        return None
    if not isinstance(values, str):
        values = ",".join(values)
    return list(as_list(values))


def label_pairs(value: list[str] | None) -> dict[str, str]:
    """Read the values of --label-map, such as person=PER,city=LOC."""
    return reading.label_pairs(comma_list(value) or [], "--label-map", ",")
