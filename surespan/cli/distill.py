from pathlib import Path
from typing import Annotated, Literal

import typer

from surespan.cli.options import (
    DeviceOption,
    EncodingOption,
    FormatOption,
    MaxF1LossOption,
    OverwriteOption,
    ResumeOption,
    SetOption,
    TeacherShareOption,
    TextFieldOption,
)
from surespan.cli.tables import curve_table
from surespan.config import parse_overrides, validated
from surespan.errors import InputError
from surespan.pipelines import distill as pipeline
from surespan.training.distill.config import DEFAULT_STUDENT, DistillConfig


def distill(
    model: Annotated[str, typer.Argument(help="The teacher: default, a run or a checkpoint.")],
    texts: Annotated[Path, typer.Option(help="Unlabelled text, in any form that predict reads.")],
    out: Annotated[Path, typer.Option(help="The run's folder.")],
    dev: Annotated[
        Path | None, typer.Option(help="Labelled text that picks the rule and calibrates.")
    ] = None,
    train: Annotated[Path | None, typer.Option(help="Labelled text to learn from too.")] = None,
    student: Annotated[
        str, typer.Option(help="A small encoder's hub name or folder.")
    ] = DEFAULT_STUDENT,
    exits: Annotated[
        str | None,
        typer.Option(help="The quick way: add heads at these layers, as 4,6,8 or auto."),
    ] = None,
    max_f1_loss: MaxF1LossOption = None,
    teacher_share: TeacherShareOption = None,
    cache: Annotated[
        Path | None, typer.Option(help="Keep the teacher's outputs here, for later runs.")
    ] = None,
    resume: ResumeOption = False,
    format: FormatOption = "auto",
    text_field: TextFieldOption = "text",
    encoding: EncodingOption = None,
    device: DeviceOption = "auto",
    other: SetOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Make a model faster, with early exits or a small student for its easy sentences."""
    result = pipeline.distill(
        model,
        texts=texts,
        out=out,
        dev=dev,
        train=train,
        student=student,
        exits=_layers(exits),
        max_f1_loss=max_f1_loss,
        teacher_share=teacher_share,
        config=validated(DistillConfig, parse_overrides(other), what="settings"),
        cache=cache,
        resume=resume,
        format=format,
        text_field=text_field,
        encoding=encoding,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    print(curve_table(result.curve, "F1" if result.has_labels else "agreement"))
    if not result.has_labels:
        print("Agreement with the teacher is not F1: the teacher's own mistakes count as right.")
    print(f"Wrote the run {out}. `surespan export` makes it a bundle.")


def _layers(exits: str | None) -> list[int] | Literal["auto"] | None:
    if exits is None:
        return None
    if exits == "auto":
        return "auto"
    try:
        return sorted(int(layer) for layer in exits.split(","))
    except ValueError:
        raise InputError(
            f"--exits is {exits!r:.40}. Give layers, such as 4,6,8, or auto."
        ) from None
