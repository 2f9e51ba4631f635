import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from surespan.artifacts.history import Training
from surespan.backends.base import Device
from surespan.cli.options import OverwriteOption, ResumeOption, SetOption, comma_list
from surespan.config import parse_overrides
from surespan.formatting import points, printable
from surespan.heads.base import HeadName
from surespan.pipelines import train as pipeline
from surespan.training.config import BaseLoss, Loss, read_config


def train(
    train: Annotated[
        list[Path] | None, typer.Option(help="A corpus to learn from. Repeat it for several.")
    ] = None,
    dev: Annotated[
        list[Path] | None,
        typer.Option(help="Picks the epoch and calibrates. [default: a fifth of train]"),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="An encoder, or `default`, a run or a tagger to add to.")
    ] = None,
    replace_labels: Annotated[
        bool, typer.Option("--replace-labels", help="Drop the labels that only --model has.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="The run's folder.")] = None,
    head: Annotated[HeadName | None, typer.Option(help="mrc can nest. [default: tagger]")] = None,
    loss: Annotated[Loss | None, typer.Option(help="[default: ce]")] = None,
    mom_base: Annotated[BaseLoss | None, typer.Option(help="Under mom. [default: ce]")] = None,
    smoothing: Annotated[float | None, typer.Option(help="Label smoothing. [default: 0]")] = None,
    augment: Annotated[
        list[str] | None,
        typer.Option(help="lwtr, mr, sr, melm, case, or mr=3,case=1. [default: mr if small]"),
    ] = None,
    exits: Annotated[
        str | None,
        typer.Option(help="Layers at which an easy sentence may stop, as 4,6,8. [default: none]"),
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="At most. [default: by the data]")] = None,
    lr: Annotated[float | None, typer.Option(help="[default: by the encoder's width]")] = None,
    batch_size: Annotated[int | None, typer.Option(help="[default: by the data]")] = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    device: Annotated[Device | None, typer.Option(help="[default: auto]")] = None,
    resume: ResumeOption = False,
    report_to: Annotated[
        list[str] | None, typer.Option(help="tensorboard, mlflow or wandb.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A YAML recipe; flags override it.")] = None,
    other: SetOption = None,
    unlabelled: Annotated[
        Path | None,
        typer.Option(help="More of your text, as `predict` reads it, to self-train on."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Fine-tune a model, keep its best epoch by dev F1, and calibrate it."""
    # A launcher numbers its processes, and only the first needs to report.
    is_main = os.environ.get("RANK", "0") == "0"
    if not is_main:
        logging.getLogger("surespan").setLevel(logging.ERROR)
    overrides = parse_overrides(
        other,
        train=train,
        dev=dev,
        unlabelled=unlabelled,
        model=model,
        replace_labels=replace_labels or None,
        out=out,
        head=head,
        loss=loss,
        mom_base=mom_base,
        smoothing=smoothing,
        augment=comma_list(augment),
        exits=exits,
        epochs=epochs,
        lr=lr,
        batch_size=batch_size,
        seed=seed,
        device=device,
        # Without the flag, the recipe decides.
        resume=resume or None,
        report_to=comma_list(report_to),
    )
    settings = read_config(config, overrides)
    manifest = pipeline.train(settings, overwrite=overwrite, progress=is_main)
    assert manifest.training is not None
    best = manifest.training.best
    if is_main:
        print(
            f"Wrote the run {settings.out}: epoch {best.epoch}, dev F1 {points(best.dev_f1)}, "
            f"calibration {manifest.calibration.method}."
        )
        if manifest.training.taught_labels:
            print(_growth_text(manifest.training))


def _growth_text(training: Training) -> str:
    sentences = []
    for label, f1 in training.new_label_f1.items():
        score = "no dev entity to judge it by" if f1 is None else f"a dev F1 of {points(f1)}"
        sentences.append(f"{label} is new, with {score}.")
    kept = ", ".join(training.taught_labels)
    if training.agreement is None:
        sentences.append(f"It keeps {kept}, of which neither model finds any in the dev text.")
    else:
        sentences.append(
            f"It keeps {kept}: on the dev text, its agreement with the starting model is "
            f"{points(training.agreement)}."
        )
    return printable(" ".join(sentences))
