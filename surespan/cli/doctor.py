import json
from typing import Annotated

import typer

from surespan.cli.options import JsonOption, OverwriteOption
from surespan.errors import GateError


def doctor(
    model: Annotated[str | None, typer.Argument(help="A bundle, whose references to run.")] = None,
    as_json: JsonOption = False,
    report: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Write parity and throughput here, as Markdown."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Say what this machine will run on, and why not on its GPU."""
    from surespan.pipelines import doctor as pipeline

    found = pipeline.doctor(model, report=report, overwrite=overwrite)
    lines = [f"ONNX Runtime {found.onnxruntime}"]
    if found.driver_cuda:
        lines.append(f"Driver: runs up to CUDA {found.driver_cuda}")
    for number, gpu in enumerate(found.gpus):
        size = f"{gpu['memory'] / 2**30:.0f} GiB"
        lines.append(f"GPU {number}: {gpu['name']}, {size}, compute capability {gpu['capability']}")
    lines += [f"{name}: {'found' if ok else 'MISSING'}" for name, ok in found.libraries.items()]
    lines.append(f"Runs on: {found.device}, with {found.provider}")
    if found.reference_limit:
        gap = f"{found.reference_gap:.2g}, of {found.reference_limit:.2g} allowed"
        lines.append(f"Precision: {found.precision}. The reference logits move by {gap}")
    lines += [f"Problem: {problem}." for problem in found.problems]
    print(json.dumps(found.as_dict()) if as_json else "\n".join(lines))
    if not found.can_run:
        raise GateError(f"{model} does not compute here what it did when it was made.")
