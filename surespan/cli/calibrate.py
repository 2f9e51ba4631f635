from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.options import DeviceOption, ModelArgument
from surespan.cli.tables import points
from surespan.confidence import Method
from surespan.errors import InputError
from surespan.pipelines import calibrate as pipeline


def calibrate(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(help="A bundle gives a bundle, anything else a run.")],
    data: Annotated[
        Path | None, typer.Option(help="Labelled text that the model was not trained on.")
    ] = None,
    method: Annotated[Method | None, typer.Option(help="[default: temperature]")] = None,
    save_preset: Annotated[
        Path | None, typer.Option(help="Also write the fitted numbers to this JSON file.")
    ] = None,
    preset: Annotated[
        Path | None, typer.Option(help="Take the numbers from this file, and fit nothing.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Fit a model's confidence to labelled text."""
    if preset and not (data or method or save_preset):
        manifest = pipeline.apply_preset(model, preset=preset, out=out, device=device)
    elif data and not preset:
        fit = pipeline.calibrate(
            model,
            data=data,
            out=out,
            method=method or "temperature",
            save_preset=save_preset,
            device=device,
            progress=True,
        )
        manifest = fit.extractor.manifest
        print(
            f"On {data}: F1 {points(fit.after.f1)}, "
            f"ECE {points(fit.before.ece)} before and {points(fit.after.ece)} after."
        )
    else:
        raise InputError("give --data to fit a calibration, or --preset alone to apply one.")
    print(
        f"Wrote the {manifest.kind} {out}: temperature {manifest.calibration.temperature}, "
        f"{manifest.word_rule} words, {manifest.scheme} tags."
    )
