import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from surespan.backends.base import Device
from surespan.cli.options import OverwriteOption, ResumeOption, SetOption, comma_list
from surespan.config import parse_overrides
from surespan.formatting import points
from surespan.heads.base import HeadName
from surespan.pipelines import train as pipeline
from surespan.training.config import BaseLoss, Loss, read_config


def train(
    train: Annotated[Path | None, typer.Option(help="A corpus to learn from.")] = None,
    dev: Annotated[
        Path | None,
        typer.Option(help="Picks the epoch and calibrates. [default: a fifth of train]"),
    ] = None,
    model: Annotated[str | None, typer.Option(help="An encoder's hub name or folder.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder.")] = None,
    head: Annotated[HeadName | None, typer.Option(help="mrc can nest. [default: tagger]")] = None,
    loss: Annotated[Loss | None, typer.Option(help="[default: ce]")] = None,
    mom_base: Annotated[BaseLoss | None, typer.Option(help="Under mom. [default: ce]")] = None,
    smoothing: Annotated[float | None, typer.Option(help="Label smoothing. [default: 0]")] = None,
    augment: Annotated[
        list[str] | None,
        typer.Option(help="lwtr, mr, sr, melm, case, or several: mr,sr. [default: mr if small]"),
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
    """Fine-tune an encoder, keep its best epoch by dev F1, and calibrate it."""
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
        out=out,
        head=head,
        loss=loss,
        mom_base=mom_base,
        smoothing=smoothing,
        augment=comma_list(augment),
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
