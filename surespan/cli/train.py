from pathlib import Path
from typing import Annotated

import typer

from surespan.backends.base import Device
from surespan.pipelines import train as pipeline
from surespan.points import points
from surespan.training.config import Augmenter, Head, Loss, read_config


def train(
    train: Annotated[Path | None, typer.Option(help="CoNLL or JSON Lines to learn from.")] = None,
    dev: Annotated[Path | None, typer.Option(help="Picks the epoch and calibrates.")] = None,
    model: Annotated[str | None, typer.Option(help="An encoder's hub name or folder.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder.")] = None,
    loss: Annotated[Loss | None, typer.Option(help="[default: ce]")] = None,
    augment: Annotated[Augmenter | None, typer.Option(help="[default: none]")] = None,
    head: Annotated[Head | None, typer.Option(help="[default: tagger]")] = None,
    epochs: Annotated[int | None, typer.Option(help="At most this many. [default: 5]")] = None,
    lr: Annotated[float | None, typer.Option(help="[default: by the encoder's width]")] = None,
    batch_size: Annotated[int | None, typer.Option(help="[default: 32]")] = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    device: Annotated[Device | None, typer.Option(help="[default: auto]")] = None,
    config: Annotated[Path | None, typer.Option(help="A YAML recipe; flags override it.")] = None,
) -> None:
    """Fine-tune an encoder, keep its best epoch by dev F1, and calibrate it."""
    paths = {"train": train, "dev": dev, "model": model, "out": out}
    method = {"loss": loss, "augment": augment, "head": head}
    steps = {"epochs": epochs, "lr": lr, "batch_size": batch_size, "seed": seed, "device": device}
    settings = read_config(config, {**paths, **method, **steps})
    manifest = pipeline.train(settings, progress=True)
    assert manifest.training is not None
    best = manifest.training.epochs[manifest.training.best_epoch - 1]
    print(
        f"Wrote the run {settings.out}: epoch {best.epoch}, dev F1 {points(best.dev_f1)}, "
        f"calibration {manifest.calibration.method}."
    )
