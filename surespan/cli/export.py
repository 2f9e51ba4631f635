from pathlib import Path
from shlex import join
from typing import Annotated

import typer

from surespan.cli.options import DataOption, DeviceOption, OverwriteOption, RunArgument, comma_list
from surespan.cli.tables import parity_tables
from surespan.export.exporters import Exporter
from surespan.pipelines import export as pipeline


def export(
    run: RunArgument,
    data: DataOption,
    out: Annotated[Path, typer.Option(help="The bundle's folder.")],
    precision: Annotated[
        list[str] | None,
        typer.Option(help="Graphs that must pass, of fp32,fp16,int8. [default: each that passes]"),
    ] = None,
    exporter: Annotated[
        Exporter, typer.Option(help="optimum needs the [optimum] extra.")
    ] = "transformers",
    store: Annotated[
        str | None, typer.Option(help="Also add the bundle to BentoML's model store by this name.")
    ] = None,
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Export to ONNX, and keep the bundle only if it answers as PyTorch does on the data."""
    manifest = pipeline.export(
        run,
        data=data,
        out=out,
        precisions=comma_list(precision),
        exporter=exporter,
        store=store,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    print(parity_tables(manifest.parity))
    print(f"Wrote the bundle {out}, with {', '.join(manifest.graphs)}.")
    if not manifest.is_calibrated:
        command = join(["surespan", "calibrate", str(out), "--data", str(data), "--out", str(out)])
        print(
            "It is uncalibrated, so its confidences are raw scores. Fit them to labelled text that "
            f"the model was not trained on. If this data is such text, run: {command}"
        )
