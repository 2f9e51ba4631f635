import json
from typing import TYPE_CHECKING, Annotated

import typer

from surespan.cli.options import DeviceOption, JsonOption, OverwriteOption
from surespan.errors import GateError

if TYPE_CHECKING:
    from surespan.pipelines.doctor import Diagnosis


def doctor(
    model: Annotated[str | None, typer.Argument(help="A bundle, whose references to run.")] = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
    report: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Write parity and throughput here, as Markdown."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Say what this machine will run on, and why not on its GPU."""
    # It imports ONNX Runtime, which --help need not wait for.
    from surespan.pipelines import doctor as pipeline

    found = pipeline.doctor(model, device=device, report=report, overwrite=overwrite)
    if as_json:
        print(json.dumps(found.as_dict()))
    else:
        _print_diagnosis(found)
        if device == "auto" and found.device == "cpu":
            print("For a GPU of any maker, try: surespan doctor --device webgpu")
    if not found.can_run:
        raise GateError(f"{model} does not compute here what it did when it was made.")


def _print_diagnosis(found: "Diagnosis") -> None:
    print(f"ONNX Runtime {found.onnxruntime}")
    if found.driver:
        print(f"Driver: {found.driver}")
    for number, gpu in enumerate(found.gpus):
        facts = [gpu["name"]]
        if gpu["memory"]:
            facts.append(f"{gpu['memory'] / 2**30:.0f} GiB")
        if gpu["capability"]:
            facts.append(f"compute capability {gpu['capability']}")
        print(f"GPU {number}: {', '.join(facts)}")
    for name, is_found in found.libraries.items():
        print(f"{name}: {'found' if is_found else 'MISSING'}")
    print(f"Runs on: {found.device}, with {found.provider}")
    if found.reference_limit:
        gap = f"{found.reference_gap:.2g}, of {found.reference_limit:.2g} allowed"
        print(f"Precision: {found.precision}. The reference logits move by {gap}")
    for problem in found.problems:
        print(f"Problem: {problem}.")
